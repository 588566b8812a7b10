"""YAML with every value kept as typed, and the line that it stood on.

YAML's own guesses would turn the serial 0123456 into a number and the lab `no` into false.
Here every scalar is text until a field's type converts it.
"""

import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import yaml

from farm.base.errors import InputError, shorten
from farm.base.inputs.text import read_text

Place = tuple[str | int, ...]

_MAX_BYTES = 2**21
_MAX_DEPTH = 20
_MAX_VALUES = 200_000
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


def read_yaml(path: Path) -> YamlFile:
    text = read_text(path, limit=_MAX_BYTES).translate(_SPACES)
    file = YamlFile(path)
    try:
        root = yaml.compose(_without_loose_tabs(text), Loader=yaml.BaseLoader)
    except yaml.MarkedYAMLError as error:
        mark = error.problem_mark
        problem = error.problem or ""
        if "'\\t'" in problem:
            problem = "a tab, where YAML allows only spaces"
        elif error.context and error.context_mark:
            problem += f" ({error.context} from line {error.context_mark.line + 1})"
        line = f", line {mark.line + 1}" if mark else ""
        raise InputError(f"{path}{line}: not valid YAML: {problem}.") from error
    except yaml.reader.ReaderError as error:
        line = f", line {text.count(chr(10), 0, error.position) + 1}"
        raise InputError(f"{path}{line}: holds a control character. Remove it.") from error
    except RecursionError:
        raise InputError(f"{path}: not valid YAML: nested more than {_MAX_DEPTH} deep.") from None
    file.data = None if root is None else _convert(root, (), file)
    return file


def _without_loose_tabs(text: str) -> str:
    """Make spaces of tabs after a line's indentation, where they cannot change its meaning."""
    lines = []
    for line in text.split("\n"):
        content = line.lstrip(" \t")
        indentation = line[: len(line) - len(content)] if content[:1] not in ("", "#") else ""
        lines.append(indentation + content.replace("\t", " "))
    return "\n".join(lines)


def _convert(node: yaml.Node, place: Place, file: YamlFile) -> Any:
    file.lines.setdefault(place, node.start_mark.line + 1)
    if len(place) > _MAX_DEPTH or len(file.lines) > _MAX_VALUES:
        raise file.error(
            place, f"expands to more than {_MAX_VALUES:,} values or {_MAX_DEPTH} levels."
        )
    if isinstance(node, yaml.ScalarNode):
        return _scalar(node)
    if isinstance(node, yaml.SequenceNode):
        return [_convert(child, (*place, i), file) for i, child in enumerate(node.value)]
    mapping: dict[str, Any] = {}
    merged: dict[str, Any] = {}
    for key_node, value_node in node.value:
        line = key_node.start_mark.line + 1
        key = _scalar(key_node) if isinstance(key_node, yaml.ScalarNode) else None
        if key is None:
            raise InputError(f"{file.path}, line {line}: a key must be a word.")
        if (*place, key) in file.lines:
            raise InputError(
                f"{file.path}, line {line}: '{shorten(key)}' is given twice, here and on line "
                f"{file.lines[*place, key]}. Keep one."
            )
        file.lines[*place, key] = line
        value = _convert(value_node, (*place, key), file)
        if key == "<<" and isinstance(value, dict):
            merged = value
        else:
            mapping[key] = value
    return merged | mapping


def _scalar(node: yaml.ScalarNode) -> str | None:
    text: str = node.value
    if node.style:
        return text
    if text in _NULLS:
        return None
    quoted = _CURLY_QUOTED.fullmatch(text)
    return quoted[1] if quoted else text
