"""The types of the functions' parameters, and what the command line needs to know of each."""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from os import PathLike
from pathlib import Path

from farm.errors import InputError

AnyPath = str | PathLike[str]
Paths = AnyPath | Sequence[AnyPath]
Words = str | Sequence[str]
"""One value or several. On the command line, an option that may be repeated."""
StepRange = str | Sequence[int]
"""A first and a last step: a pair, or text like "100-599"."""


@dataclass(frozen=True)
class Help:
    """A parameter's line in `--help`. `aliases` are further flags for it."""

    text: str
    _: KW_ONLY
    aliases: tuple[str, ...] = ()
    metavar: str | None = None
    panel: str | None = None

    def __repr__(self) -> str:
        return repr(self.text)


def optional_path(path: AnyPath | None) -> Path | None:
    return None if path is None else Path(path)


def path_list(paths: Paths) -> list[Path]:
    return [Path(paths)] if isinstance(paths, str | PathLike) else [Path(path) for path in paths]


def word_list(words: Words | None) -> list[str]:
    return [words] if isinstance(words, str) else list(words or ())


def check_count(flag: str, value: int | None, least: int, most: int) -> None:
    if value is not None and (value not in range(least, most + 1) or isinstance(value, float)):
        raise InputError(f"{flag} must be a whole number from {least} to {most:,}, not {value!r}.")
