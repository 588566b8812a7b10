"""A profile's regular expressions, matched so that no pattern and no text can hang a phone.

They are written for Python's `re`, which cannot be stopped. The library `regex` can, so it does
the matching, with each pattern spelt so that it means there what it means to `re`.
"""

import re
import time
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache, cached_property, lru_cache
from itertools import chain, takewhile
from re import _parser  # type: ignore[attr-defined]
from typing import Any, TypeVar

import regex
from pydantic_core import core_schema

from farm.base.errors import InputError, shorten
from farm.base.inputs import limits

T = TypeVar("T")

_TEXTS_REMEMBERED = 256
_seconds_left: ContextVar[list[float]] = ContextVar("seconds_left")

_REPEATS = ("MAX_REPEAT", "MIN_REPEAT")
_MANY = 10
_TRIAL_LENGTH = 300

# To `re`, a word has ½ and no combining accent. To `regex` it is the other way round.
_WORD = r"\p{L}\p{N}_"
_NOT_WORD = r"\p{M}\p{S}\p{Z}\p{C}\p{Pd}\p{Ps}\p{Pe}\p{Pi}\p{Pf}\p{Po}‿⁀⁔︳︴﹍﹎﹏＿"
_SPELT_IN_A_SET = {r"\w": _WORD, r"\W": _NOT_WORD, "[": r"\["}
_SPELT = {
    r"\w": f"[{_WORD}]",
    r"\W": f"[^{_WORD}]",
    r"\b": f"(?(?<=[{_WORD}])(?![{_WORD}])|(?=[{_WORD}]))",
    r"\B": f"(?(?<=[{_WORD}])(?=[{_WORD}])|(?![{_WORD}]))",
    "{": r"\{",
}
_TOKEN = re.compile(
    r"\\N\{.*?\}|\\.|\(\?#.*?\)|\{(?:\d+|\d*,\d*)\}|\{|\[(?P<set>\^?\]?(?:\\.|[^\]])*+)\]", re.S
)
_TOKEN_IN_A_SET = re.compile(r"\\.|\[", re.S)


class SlowPatternError(InputError):
    """A pattern was stopped, so what the screen shows is not known."""


@contextmanager
def time_limit(share: float = 1) -> Iterator[None]:
    """The matches inside have this share of the limit, in processor time: waiting is free."""
    before = _seconds_left.set([share * limits.MATCHING_S])
    try:
        yield
    finally:
        _seconds_left.reset(before)


class LabelPattern:
    """One label of a profile. `label_pattern` makes it, so equal ones are the same object."""

    def __init__(self, pattern: str) -> None:
        self.pattern = pattern
        try:
            with warnings.catch_warnings(action="ignore"):
                self.parsed = _parser.parse(pattern)
        except (re.error, OverflowError, RecursionError) as error:
            raise ValueError(f"should be a valid regular expression: {error}.") from None
        self.groups: int = self.parsed.state.groups - 1
        in_any_case = self.parsed.state.flags & re.IGNORECASE
        self._starts = ("",) if in_any_case else tuple(_starts(self.parsed))
        # Most of a screen's texts were on the screen before it.
        self.fullmatch = lru_cache(_TEXTS_REMEMBERED)(self._fullmatch)
        self.match = lru_cache(_TEXTS_REMEMBERED)(self._match)

    def __repr__(self) -> str:
        return f"label_pattern({self.pattern!r})"

    def __reduce__(self) -> tuple[Any, ...]:
        return label_pattern, (self.pattern,)

    @classmethod
    def __get_pydantic_core_schema__(cls, *_: Any) -> core_schema.CoreSchema:
        def validated(given: Any) -> LabelPattern:
            if not isinstance(pattern := getattr(given, "pattern", given), str):
                raise ValueError("should be a regular expression, in quotes.")
            return label_pattern(pattern)

        as_text = core_schema.plain_serializer_function_ser_schema(lambda label: label.pattern)
        return core_schema.no_info_plain_validator_function(validated, serialization=as_text)

    def _fullmatch(self, text: str) -> regex.Match[str] | None:
        # A match with a time limit costs ten times as much as this look at the first letters.
        if not text.startswith(self._starts):
            return None
        return self._in_time(self._compiled.fullmatch, text)

    def _match(self, text: str) -> regex.Match[str] | None:
        return self._in_time(self._compiled.match, text)

    def find_all(self, text: str) -> list[regex.Match[str]]:
        finditer = self._compiled.finditer
        return self._in_time(lambda *given, **options: list(finditer(*given, **options)), text)

    def _in_time(self, matching: Callable[..., T], text: str) -> T:
        left, began = _seconds_left.get(None) or [limits.MATCHING_S], time.thread_time()
        try:
            # The library counts the whole process's time, so other threads are kept waiting.
            return matching(text, concurrent=False, timeout=max(left[0], 0))
        except (TimeoutError, MemoryError):
            raise SlowPatternError(
                f"the profile's pattern '{shorten(self.pattern)}' is too slow on a text of "
                f"{len(text):,} characters, and was stopped. Make it simpler."
            ) from None
        finally:
            left[0] -= time.thread_time() - began

    @cached_property
    def length(self) -> int:
        """Its characters, with classes and counted repeats written out: `a{5}` has five."""
        return _length(self.parsed) + len(self._respelt) - len(self.pattern)

    @cached_property
    def _respelt(self) -> str:
        in_ascii = self.parsed.state.flags & re.ASCII
        return self.pattern if in_ascii else _TOKEN.sub(_spelt, self.pattern)

    @cached_property
    def _compiled(self) -> regex.Pattern[str]:
        # The library writes counted repeats out, and cannot be stopped while it does.
        if self.length > limits.PROFILE_CHARACTERS:
            raise SlowPatternError(f"the profile's pattern '{shorten(self.pattern)}' is too long.")
        return regex.compile(self._respelt, regex.VERSION0)

    def fault(self) -> str | None:
        """Why it is likely to be stopped on some screen, if that can be told beforehand."""
        if any(map(_repeats_a_repeat, _parts(self.parsed))):
            return "repeats a part that repeats itself, like (a+)+, which can take hours to match"
        try:
            for text in _hard_texts(self.parsed):
                self._in_time(self._compiled.fullmatch, text)
        except SlowPatternError:
            return f"takes too long to match a text of {_TRIAL_LENGTH} characters"
        except (regex.error, RecursionError) as error:
            return f"is no valid regular expression ({error})"
        return None


@cache
def label_pattern(pattern: str) -> LabelPattern:
    """Raises ValueError for what is no regular expression."""
    return LabelPattern(pattern)


def _spelt(token: re.Match[str]) -> str:
    if token["set"] is None:
        return _SPELT.get(token[0], token[0])
    return f"[{_TOKEN_IN_A_SET.sub(lambda t: _SPELT_IN_A_SET.get(t[0], t[0]), token['set'])}]"


def _inner(argument: Any) -> Iterator[Any]:
    """The patterns directly inside one part of a parsed pattern."""
    if isinstance(argument, _parser.SubPattern):
        yield argument
    elif isinstance(argument, tuple | list):
        for one in argument:
            yield from _inner(one)


def _parts(parsed: Any) -> Iterator[tuple[Any, Any]]:
    """Each operation in it, at any depth, with its argument."""
    for operation, argument in parsed:
        yield operation, argument
        for inner in _inner(argument):
            yield from _parts(inner)


def _starts(parsed: Any) -> Iterator[str]:
    """Every text that it matches begins with one of these."""
    letters = [chr(code) for _, code in takewhile(lambda part: part[0].name == "LITERAL", parsed)]
    match [(operation.name, argument) for operation, argument in parsed[:1]]:
        case [("BRANCH", (_, branches))]:
            yield from chain.from_iterable(map(_starts, branches))
        case [("SUBPATTERN", (_, 0, 0, inner))]:
            yield from _starts(inner)
        case [("FAILURE", _) | ("ASSERT_NOT", (_, _parser.SubPattern(data=[])))]:
            return
        case _:
            yield "".join(letters)


def _length(parsed: Any) -> int:
    total = 0
    for operation, argument in parsed:
        times = max(argument[0], 1) if operation.name.endswith("REPEAT") else 1
        total += times * max(sum(map(_length, _inner(argument))), 1)
    return total


def _repeats_a_repeat(part: tuple[Any, Any]) -> bool:
    operation, argument = part
    return operation.name in _REPEATS and argument[1] > _MANY and _is_a_repeat(argument[2])


def _is_a_repeat(parsed: Any) -> bool:
    """Whether it can match by one long repeat alone, all its other parts being optional."""
    needed = [part for part in parsed if _parser.SubPattern(parsed.state, [part]).getwidth()[0]]
    for operation, argument in (needed or parsed) if len(needed) < 2 else ():
        if operation.name in _REPEATS and argument[1] - argument[0] > _MANY:
            return True
        transparent = operation.name in (*_REPEATS, "SUBPATTERN", "BRANCH")
        if transparent and any(map(_is_a_repeat, _inner(argument))):
            return True
    return False


def _hard_texts(parsed: Any) -> Iterator[str]:
    """Texts that nearly match: the pattern's own letters, one short piece many times, and more."""
    own = "".join(chr(code) for operation, code in _parts(parsed) if operation.name == "LITERAL")
    start = next(_starts(parsed), "")
    rest = own.removeprefix(start)
    for piece in dict.fromkeys([*rest[:3], rest[:20], "a", "1", " ", "a "]):
        text = start + (piece * _TRIAL_LENGTH)[:_TRIAL_LENGTH]
        yield from (f"{text}\n", f"{text}\n{rest}")
