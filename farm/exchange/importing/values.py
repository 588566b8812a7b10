"""What the cells of another tool's table mean. A ValueError says what is wrong with one."""

import math
import re
import unicodedata
from collections.abc import Callable, Iterable
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from functools import partial
from typing import Any

import ftfy

from farm.base.inputs.table import MISSING, Table
from farm.config.items import KINDS

Reader = Callable[[str], Any]

NAMES = ("account", "arm", "lab", "group")
TEXTS = ("author", "sound", "caption", "full_caption", "transcript")
SCORES = ("topic", "sentiment")

_TRUE = ("true", "t", "yes", "y", "1", "1.0", "wahr", "vrai", "verdadero", "ja", "oui", "sí")
_FALSE = ("false", "f", "no", "n", "0", "0.0", "falsch", "faux", "falso", "nein", "non")
# As R, pandas, Excel and databases write no value. In another case, it may be a real word.
_NO_TEXT = ("NA", "#N/A", "NaN", "nan", "NULL", "null", "\\N")
_OTHER_KINDS = {"image": "photo", "carousel": "photo", "advert": "ad", "livestream": "live"}
_AS_FLOAT = re.compile(r"\d[.,]?\d*[eE]\+?\d\d|\d{16,}[.,]\d*")
_COMPACT_TIME = re.compile(r"(\d{8})[-_ T]?(\d{6})")
_YEAR_FIRST = re.compile(r"(\d{4})[/.](\d\d)[/.](\d\d)")
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_LONGEST_POST_S = 3600
_LONGEST_NAME = 200


def readers(table: Table, time_format: str | None) -> dict[str, Reader]:
    """For each of our columns, what reads a cell that is not empty."""
    count = partial(_whole, table)
    return {
        **dict.fromkeys(NAMES, name),
        "account": lambda text: None if text.casefold() in MISSING else name(text),
        **dict.fromkeys(TEXTS, lambda text: None if text in _NO_TEXT else text),
        **dict.fromkeys(SCORES, partial(_between, table, 1, "is outside 0 to 1")),
        **dict.fromkeys(("is_ad", "is_live", "liked", "simulated"), _flag),
        **dict.fromkeys(("step", "wave", "likes", "comments", "bookmarks", "shares"), count),
        "phase": lambda text: name(text).casefold(),
        "language": lambda text: None if text.casefold() in MISSING else name(text),
        "time": partial(moment, time_format=time_format),
        "item_id": _item_id,
        "kind": _kind,
        "duration_s": partial(
            _between, table, _LONGEST_POST_S, "is not 0 to 3,600 seconds, as a post's length is"
        ),
        "dwell_s": partial(_between, table, 86_400, "is not 0 to 86,400 seconds"),
    }


def name(text: str) -> str:
    if len(text) > _LONGEST_NAME or any(
        unicodedata.category(char) in ("Cc", "Cs", "Zl", "Zp") for char in text
    ):
        raise ValueError(f"is not one line of at most {_LONGEST_NAME} characters")
    return unicodedata.normalize("NFC", text)


def _between(table: Table, most: float, problem: str, text: str) -> float | None:
    # A score has no thousands, and between semicolons a comma is the decimal mark.
    number = table.number(text, fractions=most <= 1 or (table.separator == ";" and "," in text))
    if number < 0 or number > most:
        raise ValueError(problem)
    return None if math.isnan(number) else number


def _whole(table: Table, text: str) -> int | None:
    # Among whole numbers, the mark that is not the file's decimal one can only part thousands.
    marks = " \u00a0\u202f" + {",": ",", ";": "."}.get(table.separator, "")
    if grouped := re.fullmatch(rf"[1-9]\d{{0,2}}([{marks}])\d{{3}}(\1\d{{3}})*", text):
        text = text.replace(grouped[1], "")
    if math.isnan(number := table.number(text)):
        return None
    if not (0 <= number < 2**53 and number.is_integer()):
        raise ValueError("is not a whole number, 0 or more")
    return int(number)


def _flag(text: str) -> bool | None:
    if (word := text.casefold()) in MISSING:
        return None
    if word not in _TRUE + _FALSE:
        raise ValueError("is neither true nor false")
    return word in _TRUE


def _kind(text: str) -> str | None:
    if (word := _OTHER_KINDS.get(text.casefold(), text.casefold())) in MISSING:
        return None
    if word not in KINDS:
        raise ValueError(f"is none of {', '.join(KINDS)}")
    return word


ROUNDED = "was rounded, as a spreadsheet or a float rounds a long id"


def _item_id(text: str) -> str | None:
    # People keep an id from a spreadsheet's rounding by writing '123 or ="123".
    text = text.removeprefix("'").removeprefix("=").strip('"')
    if _AS_FLOAT.fullmatch(text):
        raise ValueError(ROUNDED)
    return None if text.casefold() in MISSING else name(text)


def looks_rounded(item_id: str) -> bool:
    """A spreadsheet keeps 15 digits. One real id in some thousands ends like that too."""
    return item_id.isdecimal() and len(item_id) > 17 and not item_id[15:].strip("0")


def moment(text: str, time_format: str | None) -> datetime | None:
    """With no zone unless the text gives one."""
    if text.casefold() in MISSING:
        return None
    try:
        if time_format:
            when = datetime.strptime(text, time_format)
        elif compact := _COMPACT_TIME.fullmatch(text):
            when = datetime.fromisoformat("T".join(compact.groups()))
        elif unix := re.fullmatch(r"(\d{10})(\d{3}|\d{6}|\d{9})?(?:[.,](\d*))?", text):
            micro = ((unix[2] or "") + (unix[3] or "")).ljust(6, "0")[:6]
            when = _EPOCH + timedelta(seconds=int(unix[1]), microseconds=int(micro))
        else:
            iso = re.sub(r" ?(UTC|GMT)$", "Z", _YEAR_FIRST.sub(r"\1-\2-\3", text))
            when = datetime.fromisoformat(iso)
    except (ValueError, re.error):
        if time_format:
            raise ValueError("does not fit --time-format") from None
        raise ValueError(
            "is not a year-first or Unix time. Say how it is written, like "
            "--time-format '%d/%m/%Y %H:%M'"
        ) from None
    if not 2000 <= when.year < 2200:
        raise ValueError("is not a time in this century")
    return when


def repairs(texts: Iterable[str]) -> dict[str, str]:
    """Those of a file's texts that were once read in the wrong encoding, each as it was meant."""
    meant = {text: ftfy.fix_encoding(text) for text in set(texts) if not text.isascii()}
    # ftfy overlooks emoji and Cyrillic read as MacRoman: a quarter of one published audit's texts.
    undone = {}
    for text in meant:
        with suppress(UnicodeError):
            undone[text] = text.encode("mac-roman").decode()
    # Two letters can spell a character by chance. Three hardly do, and four never.
    plain = any(max(own) > "\u07ff" or own == meant[text] for text, own in undone.items())
    usual = plain and 2 * len(undone) > len(meant)
    meant |= {t: ftfy.fix_encoding(u) for t, u in undone.items() if usual or max(u) > "\uffff"}
    return {text: fixed for text, fixed in meant.items() if fixed != text}
