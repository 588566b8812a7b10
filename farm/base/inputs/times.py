"""Times as logs and spreadsheets spell them. A ValueError says what is wrong with one."""

import re
from collections.abc import Callable, Iterable
from contextlib import suppress
from datetime import UTC, date, datetime, timedelta
from functools import partial

from farm.base.errors import shorten
from farm.base.inputs.missing import MISSING

_MONTHS = "january february march april may june july august september october november december"
_MONTH_NUMBERS = {
    spelling: number
    for number, name in enumerate(_MONTHS.split(), 1)
    for spelling in (name, name[:3], name[:4])
}
_COMPACT = re.compile(r"(\d{8})[-_ T]?(\d{6})")
_UNIX = re.compile(r"(\d{10})(\d{3}|\d{6}|\d{9})?(?:[.,](\d*))?")
_DATE = re.compile(r"(\d{1,4}|[A-Za-z]+)([./ -]) ?(\d\d?|[A-Za-z]+)[.,/ -] ?(\d{1,4})(?![\d:])")
_CLOCK = re.compile(r",?[ T]+(\d\d?)((?::\d\d){1,2}(?:[.,]\d+)?)\s?([AaPp][Mm])?(.*)")
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_SAY_HOW = "Say how it is written, like --time-format '%d/%m/%Y %H:%M'"


class _UnclearOrderError(ValueError):
    """Such as 01/03/2025, in a column where no day is after the 12th."""


def time_reader(column: Iterable[str], time_format: str | None) -> Callable[[str], datetime | None]:
    """`moment` for one column, whose other dates may show whether the day or the month is first."""
    dates = (day for day in map(_DATE.match, column) if day and len(day[1]) < 3)
    pairs = {(int(d[1]), int(d[3])) for d in dates if (d[1] + d[3]).isdecimal()}
    shown = {first > 12 for first, second in pairs if (first > 12) != (second > 12)}
    return partial(
        moment, time_format=time_format, day_first=shown.pop() if len(shown) == 1 else None
    )


def moment(text: str, time_format: str | None, day_first: bool | None = None) -> datetime | None:
    """With no zone unless the text gives one."""
    if text.casefold() in MISSING:
        return None
    try:
        if time_format:
            when = datetime.strptime(text, time_format)
        elif compact := _COMPACT.fullmatch(text):
            when = datetime.fromisoformat("T".join(compact.groups()))
        elif unix := _UNIX.fullmatch(text):
            micro = ((unix[2] or "") + (unix[3] or "")).ljust(6, "0")[:6]
            when = _EPOCH + timedelta(seconds=int(unix[1]), microseconds=int(micro))
        else:
            when = datetime.fromisoformat(re.sub(r" ?(UTC|GMT)$", "Z", _as_iso(text, day_first)))
    except _UnclearOrderError:
        raise ValueError(f"could have the day or the month first. {_SAY_HOW}") from None
    except (ValueError, KeyError, re.error):
        if time_format:
            raise ValueError("does not fit --time-format") from None
        raise ValueError(f"is not a time in a known form. {_SAY_HOW}") from None
    if not 2000 <= when.year < 2200:
        raise ValueError("is not a time in this century")
    return when


def calendar_day(given: object) -> date:
    """A date that the user names, in any spelling that leaves no doubt. A month is its 1st."""
    text = str(given).strip()
    with suppress(ValueError):
        if when := moment(f"{text}-01" if re.fullmatch(r"\d{4}-\d\d?", text) else text, None):
            return when.date()
    raise ValueError(f"should be a date such as 2026-04-01, not '{shorten(text)}'.")


def _as_iso(text: str, day_first: bool | None) -> str:
    if (parts := _DATE.match(text)) is None:
        return text
    first, mark, second, last = parts.groups()
    if len(first) == 4 and first.isdecimal():
        year, month, day = first, second, last
    elif len(last) != 4:
        raise ValueError
    elif first.isalpha() or second.isalpha():
        year, (month, day) = last, ((first, second) if first.isalpha() else (second, first))
    # Between dots, the day comes first wherever dates are written so.
    elif day_first or (day_first is None and mark == "."):
        year, month, day = last, second, first
    elif day_first is None:
        raise _UnclearOrderError
    else:
        year, month, day = last, first, second
    number = _MONTH_NUMBERS[month.casefold()] if month.isalpha() else int(month)
    return f"{year}-{number:02}-{int(day):02}{_on_24_hours(text[parts.end() :])}"


def _on_24_hours(text: str) -> str:
    if (clock := _CLOCK.fullmatch(text)) is None:
        return text
    hour, minutes, half, zone = clock.groups()
    number = int(hour) % 12 + 12 * (half.casefold() == "pm") if half else int(hour)
    return f"T{number:02}{minutes}{zone}"
