"""YAML with every value kept as typed, and the line that it stood on.

YAML's own guesses would turn the serial 0123456 into a number and the lab `no` into false.
Here every scalar is text until a field's type converts it.
"""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import yaml

from farm.base.errors import InputError, shorten
from farm.base.inputs import limits
from farm.base.inputs.text import read_text

Place = tuple[str | int, ...]

# Tabs cannot change the meaning of a comment, a blank line, or what follows the indentation.
_LOOSE_TABS = re.compile(r"^[ \t]*+(?:#.*|$)|[^ \t\n].*", re.MULTILINE)
_TOO_DEEP = f"nested more than {limits.YAML_LEVELS} deep, which is the limit"
_NULLS = ("", "~", "null", "Null", "NULL")
# No-break spaces come with text pasted from a web page, and YAML does not count them as spaces.
_SPACES = str.maketrans({"\u00a0": " ", "\u202f": " ", "\u200b": None})
_CURLY_QUOTED = re.compile("[“„‘](.*)[”“’]")


@dataclass
class YamlFile:
    """A file's values, and the line of each."""

    path: Path
    data: Any = None
    lines: dict[Place, int] = field(default_factory=dict)

    def error(self, place: Place, message: str) -> InputError:
        """An error that names the line of `place`, or of the nearest thing that holds it."""
        while place and place not in self.lines:
            place = place[:-1]
        line = f", line {self.lines[place]}" if place else ""
        return InputError(f"{self.path}{line}: {message}")


def read_yaml(
    path: Path, limit: int = limits.YAML_BYTES, values: int = limits.YAML_VALUES
) -> YamlFile:
    """It may have `limit` bytes and so many `values`, with its aliases written out."""
    text = read_text(path, limit=limit).translate(_SPACES)
    text = _LOOSE_TABS.sub(_as_spaces, text) if "\t" in text else text
    if control := yaml.reader.Reader.NON_PRINTABLE.search(text):
        number = text.count("\n", 0, control.start()) + 1
        raise InputError(f"{path}, line {number}: holds a control character. Remove it.")
    try:
        return _Builder(path, text, limit, values).build()
    except yaml.MarkedYAMLError as error:
        mark = error.problem_mark
        problem = error.problem or ""
        if mark and text[mark.index : mark.index + 1] == "\t":
            problem = "a tab, where YAML allows only spaces"
        elif "nesting depth" in problem:
            problem = _TOO_DEEP
        elif error.context and error.context_mark:
            problem += f" ({error.context} from line {error.context_mark.line + 1})"
        line = f", line {mark.line + 1}" if mark else ""
        raise InputError(f"{path}{line}: not valid YAML: {problem}.") from error


def _as_spaces(tabbed: re.Match[str]) -> str:
    return tabbed[0].replace("\t", " ")


class _Anchored(NamedTuple):
    """What an alias stands for, and how much each use of it adds."""

    value: Any
    values: int
    characters: int
    levels: int


class _Builder:
    """Builds the values as the parser meets them, and so stops as soon as a limit is passed."""

    def __init__(self, path: Path, text: str, limit: int, values: int) -> None:
        self._file, self._limit, self._most_values = YamlFile(path), limit, values
        self._next: Callable[[], Any] = yaml.CBaseLoader(text).get_event
        self._anchors: dict[str, _Anchored] = {}
        self._values = self._characters = self._deepest = 0

    def build(self) -> YamlFile:
        for event in iter(self._next, None):
            if isinstance(event, yaml.NodeEvent):
                if self._values:
                    raise self._error(event, "a second document begins here. Remove the `---`.")
                self._file.data = self._value(event, ())
        return self._file

    def _value(self, event: Any, place: Place) -> Any:
        self._file.lines.setdefault(place, _line(event))
        if isinstance(event, yaml.AliasEvent):
            if (anchored := self._anchors.get(name := str(event.anchor))) is None:
                problem = f"*{shorten(name)} stands for nothing above. Put text in quotes."
                raise self._error(event, problem)
            self._count(event, anchored.values, anchored.characters, len(place) + anchored.levels)
            return anchored.value
        if not event.anchor:
            return self._written(event, place)
        values, characters, deepest = self._values, self._characters, self._deepest
        self._deepest = 0
        value = self._written(event, place)
        self._anchors[event.anchor] = _Anchored(
            value, self._values - values, self._characters - characters, self._deepest - len(place)
        )
        self._deepest = max(deepest, self._deepest)
        return value

    def _written(self, event: Any, place: Place) -> Any:
        if isinstance(event, yaml.ScalarEvent):
            self._count(event, 1, len(event.value), len(place))
            return _scalar(event)
        self._count(event, 1, 0, len(place))
        if isinstance(event, yaml.MappingStartEvent):
            return self._mapping(place)
        return [self._value(entry, (*place, n)) for n, entry in enumerate(self._inside())]

    def _mapping(self, place: Place) -> dict[str, Any]:
        mapping: dict[str, Any] = {}
        merged: dict[str, Any] = {}
        lines = self._file.lines
        for event in self._inside():
            if not isinstance(event, yaml.ScalarEvent) or (key := _scalar(event)) is None:
                raise self._error(event, "a key must be a word.")
            if first := lines.get((*place, key)):
                problem = f"'{shorten(key)}' is given twice, here and on line {first}. Keep one."
                raise self._error(event, problem)
            lines[*place, key] = _line(event)
            self._characters += len(key)
            value = self._value(self._next(), (*place, key))
            if key == "<<" and isinstance(value, dict):
                merged = value
            else:
                mapping[key] = value
        return merged | mapping

    def _inside(self) -> Iterator[Any]:
        while not isinstance(event := self._next(), yaml.CollectionEndEvent):
            yield event

    def _count(self, event: Any, values: int, characters: int, level: int) -> None:
        self._values += values
        self._characters += characters
        if level > self._deepest:
            self._deepest = level
        if level > limits.YAML_LEVELS:
            raise self._error(event, f"{_TOO_DEEP}.")
        if self._values > self._most_values:
            raise self._error(event, f"over the limit of {self._most_values:,} values.")
        if self._characters > self._limit:
            most = limits.in_words(self._limit)
            raise self._error(event, f"its aliases expand to over the limit of {most}.")

    def _error(self, event: Any, problem: str) -> InputError:
        return InputError(f"{self._file.path}, line {_line(event)}: {problem}")


def _line(event: Any) -> int:
    return int(event.start_mark.line) + 1


def _scalar(event: yaml.ScalarEvent) -> str | None:
    text: str = event.value
    if event.style:
        return text
    if text in _NULLS:
        return None
    quoted = _CURLY_QUOTED.fullmatch(text)
    return quoted[1] if quoted else text
