"""What the cells of another tool's table mean. A ValueError says what is wrong with one."""

import math
import re
import unicodedata
from collections.abc import Callable, Iterable, Mapping
from functools import partial
from typing import Any

from farm.base.inputs.missing import MISSING
from farm.base.inputs.table import Table
from farm.config.items import DISCLOSURES, KINDS, Disclosure
from farm.store.steps.categories import NO_CATEGORY, folded, tidy

Reader = Callable[[str], Any]

NAMES = ("account", "arm", "lab", "group", "unit")
TEXTS = ("author", "sound", "caption", "full_caption", "transcript")
SCORES = ("topic", "sentiment")
MARKS = {"is_ad": "video_is_ad ad is_sponsored sponsored", "is_live": "live"}
"""The flags that overrule a row's kind, and their other headers."""
ALL_OR_NONE = ("unit", "wave")
"""If some accounts have one of these, nothing says which others belong together."""
TOTAL = re.compile(r"\s*((grand )?totals?|sum|summe|gesamt|totaal|totale):?\s*", re.IGNORECASE)

_TRUE = ("true", "t", "yes", "y", "1", "1.0", "wahr", "vrai", "verdadero", "ja", "oui", "sí")
_FALSE = ("false", "f", "no", "n", "0", "0.0", "falsch", "faux", "falso", "nein", "non")
# As R, pandas, Excel and databases write no value. In another case, it may be a real word.
_NO_TEXT = ("NA", "#N/A", "NaN", "nan", "NULL", "null", "\\N")
_OTHER_KINDS = {"image": "photo", "carousel": "photo", "advert": "ad", "livestream": "live"}
_AS_FLOAT = re.compile(r"\d[.,]?\d*[eE]\+?\d\d|\d{16,}[.,]\d*")
_SPREADSHEET_ERROR = re.compile(r"#(DIV/0!|NAME\?|NULL!|NUM!|REF!|VALUE!)")
_NOT_IN_A_LINE = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028\u2029\ud800-\udfff]")
_LONGEST_POST_S = 3600
_LONGEST_NAME = 200


def readers(table: Table) -> dict[str, Reader]:
    """For each of our columns but the time, what reads a cell that is not empty."""
    count = partial(_whole, table)
    return {
        **dict.fromkeys(NAMES, name),
        "account": lambda text: None if text.casefold() in MISSING else name(text),
        "unit": lambda text: None if text.casefold() in MISSING else name(tidy(text)),
        "category": _category,
        **dict.fromkeys(TEXTS, lambda text: None if text in _NO_TEXT else text),
        **dict.fromkeys(SCORES, partial(_between, table, 1, "is outside 0 to 1")),
        **dict.fromkeys(("is_ad", "is_live", "liked", "simulated"), flag),
        **dict.fromkeys(("step", "wave", "likes", "comments", "bookmarks", "shares"), count),
        "phase": lambda text: name(text).casefold(),
        "language": lambda text: None if text.casefold() in MISSING else name(text),
        "item_id": _item_id,
        "kind": _kind,
        "disclosure": _disclosure,
        "duration_s": partial(
            _between, table, _LONGEST_POST_S, "is not 0 to 3,600 seconds, as a post's length is"
        ),
        "dwell_s": partial(_between, table, 86_400, "is not 0 to 86,400 seconds"),
    }


def name(text: str) -> str:
    if _SPREADSHEET_ERROR.search(text):
        raise ValueError("is a spreadsheet's error, not a value")
    if len(text) > _LONGEST_NAME or _NOT_IN_A_LINE.search(text):
        raise ValueError(f"is not one line of at most {_LONGEST_NAME} characters")
    return unicodedata.normalize("NFC", text)


def bare(name: str) -> str:
    """The same for two names that differ only in letter case or in spaces."""
    return " ".join(name.casefold().split())


def usual_spellings(counts: Mapping[str, int]) -> dict[str, str]:
    """The names that differ from a commoner one only in letter case or spaces, each with that."""
    usual: dict[str, str] = {}
    names = sorted(filter(None, counts), key=lambda name: (-counts[name], name))
    return {name: one for name in names if (one := usual.setdefault(bare(name), name)) != name}


def kind_of(kind: str | None, is_ad: bool | None, is_live: bool | None) -> str:
    return "ad" if is_ad else "live" if is_live else kind or "video"


def spellings(*headers: str) -> list[str]:
    """Each of these headers, also without its underscores."""
    return list(dict.fromkeys(n for name in headers for n in (name, name.replace("_", ""))))


def joined(parts: Iterable[str], *, whole: bool) -> str:
    """One name from several cells, which no other cells give. Empty unless it has what it needs:
    every part if it must be `whole`, or else one."""
    cells = (unicodedata.normalize("NFKC", part) for part in parts)
    known = ["" if cell.casefold() in MISSING else tidy(cell) for cell in cells]
    if not (all if whole else any)(known):
        return ""
    return "+".join(part.replace("\\", "\\\\").replace("+", "\\+") for part in known)


def _category(text: str) -> str | None:
    return None if folded(text) in NO_CATEGORY else name(tidy(text))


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


def flag(text: str) -> bool | None:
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


def _disclosure(text: str) -> Disclosure | None:
    if (word := text.casefold()) in MISSING or word in _FALSE:
        return None
    if word in _TRUE or re.match("paid|sponsor|branded", word):
        return "paid_partnership"
    if not word.startswith("promot"):
        raise ValueError(f"is neither true nor false, and none of {', '.join(DISCLOSURES)}")
    return "promotional"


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
