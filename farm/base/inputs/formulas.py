"""The apostrophes that keep a spreadsheet from running an export's text, put in and taken out."""

import pyarrow as pa
import pyarrow.compute as pc

# A spreadsheet that expects semicolons or tabs starts a new cell in the middle of a text. Text
# that has apostrophes there already gets one more, so that taking one away always restores it.
_CELL_START, _FORMULA = r"(^|[;\t\r\n])", r"""([ "']*[=+\-@＝＋－＠])"""


def escaped(texts: pa.Array) -> pa.Array:
    return pc.replace_substring_regex(texts, _CELL_START + _FORMULA, r"\1'\2")


def unescaped(texts: pa.Array) -> pa.Array:
    if not pc.any(pc.match_substring(texts, "'")).as_py():
        return texts
    return pc.replace_substring_regex(texts, f"{_CELL_START}'{_FORMULA}", r"\1\2")
