"""Reading a YAML file into a pydantic model, with errors in a user's words that name the line.

YAML's own guesses would turn the serial 0123456 into a number and the lab `no` into false.
Here every scalar is text until a field's type converts it.
"""

import os
import re
import unicodedata
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Any, ClassVar, TypeVar, get_args

import yaml
from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    StringConstraints,
    ValidationError,
    model_validator,
)
from pydantic_core import ErrorDetails

from farm.base.errors import InputError, shorten, suggest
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


class FormError(ValueError):
    """A validator's complaint, about a `place` inside the part that it checks."""

    def __init__(self, message: str, *place: str | int) -> None:
        super().__init__(message)
        self.place: Place = place


class Form(BaseModel):
    """A part of a file that users write. Unknown keys are errors; an empty value is no value."""

    # Built on first use, since a phone's actor gets its forms filled in and starts sooner so.
    model_config = ConfigDict(frozen=True, allow_inf_nan=False, defer_build=True)

    FORMAT: ClassVar[int] = 1
    """The newest that can be read, of a form that has a key `format`."""

    REPLACED: ClassVar[dict[str, str]] = {}
    """What to write in place of each key that is no longer taken."""

    @model_validator(mode="before")
    @classmethod
    def _known_keys(cls, data: Any) -> Any:
        if not isinstance(data, dict):
            return data
        fields, stated = cls.model_fields, str(data.get("format"))
        # A newer format may have keys that this one would call misspelt.
        if "format" in fields and stated.isdecimal() and float(stated) > cls.FORMAT:
            problem = f"format {shorten(stated)} is newer than this feedaudit. Upgrade feedaudit."
            raise FormError(problem, "format")
        for key in data:
            if key not in fields:
                hint = cls.REPLACED.get(key) or suggest(key, fields)
                raise FormError(f"unknown key '{shorten(key)}'. {hint}", key)
        # Where None is a value, it is kept, or a stored one would turn into a later default.
        return {
            key: value
            for key, value in data.items()
            if value is not None or type(None) in get_args(fields[key].annotation)
        }


def _printable(text: str) -> str:
    if any(unicodedata.category(char) in ("Cc", "Cs", "Zl", "Zp") for char in text):
        raise ValueError("must be one line of printable text.")
    # An accent can be stored in two ways, and a name decides seeds and the digest.
    return unicodedata.normalize("NFC", text)


Name = Annotated[
    str,
    StringConstraints(strip_whitespace=True, min_length=1, max_length=200),
    AfterValidator(_printable),
]


def one_of(what: str, choices: Iterable[str]) -> BeforeValidator:
    """Accept one of `choices` in any case, and suggest the near one for anything else."""
    known = list(choices)

    def check(value: Any) -> str:
        word = str(value).strip().casefold()
        if word not in known:
            raise FormError(f"unknown {what} '{shorten(str(value))}'. {suggest(word, known)}")
        return word

    return BeforeValidator(check)


def beside(folder: Path, name: str | Path) -> Path:
    """The file that a form in this folder names."""
    # Unlike Path's, this leaves a name such as ~app.yaml as it is.
    return folder / os.path.expanduser(str(name).strip())  # noqa: PTH111


F = TypeVar("F", bound=Form)


def fill(form: type[F], file: YamlFile) -> F:
    """Validate the file. Paths in it are relative to its folder."""
    if file.data is None:
        raise file.error((), "the file is empty.")
    try:
        context = {"folder": file.path.absolute().parent, "name": file.path.stem}
        return form.model_validate(file.data, context=context)
    except ValidationError as error:
        raise file.error(*_describe(error.errors()[0])) from error


def _describe(error: ErrorDetails) -> tuple[Place, str]:
    place = error["loc"]
    name = ".".join(part for part in place if isinstance(part, str)) or "the file"
    cause = error.get("ctx", {}).get("error")
    if isinstance(cause, FormError):
        return place + cause.place, str(cause)
    if isinstance(cause, ValueError):
        return place, f"{name} {cause}"
    if error["type"] == "missing":
        return place, f"'{name}' is missing."
    if error["type"] in ("model_type", "dict_type"):
        wanted = "should be `key: value` pairs"
    elif error["type"] in ("list_type", "tuple_type"):
        wanted = "should be a list, with a `- ` before each entry"
    elif error["type"].startswith("int_"):
        wanted = "should be a whole number"
    elif error["type"] == "float_parsing":
        wanted = "should be a number such as 0.5"
    elif error["type"] == "too_short":
        return place, f"{name} is empty."
    else:
        wanted = "should" + error["msg"].partition("should")[2]
    given = error["input"]
    return place, f"{name} {wanted}" + (
        f", not '{shorten(given)}'." if isinstance(given, str) else "."
    )
