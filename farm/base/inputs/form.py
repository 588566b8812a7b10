"""Checking a YAML file against a pydantic model, with errors in a user's words."""

import os
import unicodedata
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Any, ClassVar, TypeVar, get_args

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    StringConstraints,
    ValidationError,
    ValidationInfo,
    model_validator,
)
from pydantic_core import ErrorDetails

from farm.base.errors import InputError, shorten, suggest
from farm.base.inputs.yaml_file import Place, YamlFile


class FormError(ValueError):
    """A validator's complaint, about a `place` inside the part that it checks."""

    def __init__(self, message: str, *place: str | int) -> None:
        super().__init__(message)
        self.place: Place = place


class _UnknownWordError(FormError):
    """It looks for a near match only when it is shown: a file may have thousands of these."""

    def __init__(self, what: str, word: str, known: Iterable[str], *place: str) -> None:
        super().__init__(f"unknown {what} '{shorten(word)}'.", *place)
        self._word, self._known = shorten(word.strip()), known

    def __str__(self) -> str:
        return f"{self.args[0]} {suggest(self._word, self._known)}"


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
            if key in cls.REPLACED:
                raise FormError(f"unknown key '{key}'. {cls.REPLACED[key]}", key)
            if key not in fields:
                raise _UnknownWordError("key", key, fields, key)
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
            raise _UnknownWordError(what, str(value), known)
        return word

    return BeforeValidator(check)


def beside(folder: Path, name: str | Path) -> Path:
    """The file that a form in this folder names."""
    # Unlike Path's, this leaves a name such as ~app.yaml as it is.
    return folder / os.path.expanduser(str(name).strip())  # noqa: PTH111


@contextmanager
def at_place(*place: str | int) -> Iterator[None]:
    """In a validator, give the line of this place to a complaint about a file that it names."""
    try:
        yield
    except InputError as error:
        raise FormError(str(error), *place) from error


def from_file(read: Callable[[Path], object]) -> BeforeValidator:
    """A form's file may name another in place of this value. A manifest holds what was read."""

    def value(given: Any, info: ValidationInfo) -> Any:
        if not (info.context and isinstance(given, str)):
            return given
        with at_place():
            return read(beside(info.context["folder"], given))

    return BeforeValidator(value)


OR_ONE = BeforeValidator(lambda given: given if isinstance(given, list | tuple) else [given])
"""For a list, in place of which its only entry may be written."""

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
