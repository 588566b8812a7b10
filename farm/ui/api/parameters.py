"""The types of the functions' parameters, and the one place where arguments are converted."""

import os
from collections.abc import Callable, Iterator, Sequence
from dataclasses import KW_ONLY, dataclass
from functools import partial
from inspect import Parameter, signature
from os import PathLike
from pathlib import Path
from types import UnionType
from typing import Annotated, Any, Literal, TypeVar, Union, get_args, get_origin

from farm.base.errors import InputError, shorten, suggest
from farm.base.named_paths import named_paths

T = TypeVar("T")

AnyPath = Path | Any
"""The function gets a `Path`. `Any` lets its callers give a string, which `bind` converts."""
Paths = Sequence[Path] | Any
"""One path or several. The function gets a list."""
Words = Sequence[str]
"""One value or several. The function gets a list, and the command's option may be repeated."""
StepRange = str | Sequence[int]
"""A first and a last step: a pair, or text like "100-599"."""


@dataclass(frozen=True)
class Help:
    """A parameter's line in `--help`.

    `aliases` are further flags for it. `within` is the least and the most of a whole number,
    and `alone` is the number that its flag means by itself, as True does from Python.
    """

    text: str
    _: KW_ONLY
    aliases: tuple[str, ...] = ()
    metavar: str | None = None
    panel: str | None = None
    within: tuple[int, int] | None = None
    alone: int | None = None

    def __repr__(self) -> str:
        return repr(self.text)


Run = Annotated[AnyPath, Help("The run's folder.")]
CampaignFile = Annotated[AnyPath, Help("The campaign file.")]
InventoryFile = Annotated[AnyPath, Help("The inventory file.")]
OptionalInventory = Annotated[
    AnyPath | None, Help("The inventory file. By default inventory.yaml, if there is one.")
]
Force = Annotated[bool, Help("Replace a file that may hold somebody's work.")]
Phones = Annotated[Words, Help("Only this serial or account. May be repeated.")]
ProfileFile = Annotated[AnyPath | None, Help("A file with your changes to the app's profile.")]

USUAL_INVENTORY = Path("inventory.yaml")


def parameters(function: Callable[..., object]) -> Iterator[Parameter]:
    """The function's parameters, with one for each key of its `**options: Unpack[...]`."""
    for parameter in signature(function).parameters.values():
        if parameter.kind is Parameter.VAR_KEYWORD:
            [options] = get_args(parameter.annotation)
            for name, annotation in options.__annotations__.items():
                yield Parameter(name, Parameter.KEYWORD_ONLY, annotation=annotation, default=None)
        else:
            yield parameter


def flag(name: str) -> str:
    return f"--{name.replace('_', '-')}"


def alternatives(kind: object) -> tuple[object, ...]:
    """The types that a union allows, or else the one type."""
    return get_args(kind) if get_origin(kind) in (Union, UnionType) else (kind,)


def bind(function: Callable[..., T], /, *arguments: Any, **options: Any) -> Callable[[], T]:
    """The call, with its arguments checked and converted. None leaves an option at its default."""
    annotations = {parameter.name: parameter.annotation for parameter in parameters(function)}
    for name in options.keys() - annotations:
        raise InputError(f"'{name}' is no option of this function. {suggest(name, annotations)}")
    signature(function).bind(*arguments, **options)
    given = dict(zip(annotations, arguments, strict=False)) | options
    converted = {n: _converted(n, v, annotations[n]) for n, v in given.items() if v is not None}
    return partial(_call, function, converted)


def _call(function: Callable[..., T], arguments: dict[str, Any]) -> T:
    listed = {n: value if isinstance(value, list) else [value] for n, value in arguments.items()}
    paths = {n: [one for one in values if isinstance(one, Path)] for n, values in listed.items()}
    before = named_paths.set(paths)
    try:
        return function(**arguments)
    finally:
        named_paths.reset(before)


def _converted(name: str, value: Any, annotation: object) -> Any:
    kind, help = get_args(annotation)
    kinds, is_single = alternatives(kind), isinstance(value, str | PathLike)
    if help.alone and value is True:
        return help.alone
    if help.within:
        least, most = help.within
        if isinstance(value, float) or value not in range(least, most + 1):
            raise InputError(
                f"{flag(name)} must be a whole number from {least:,} to {most:,}, not {value!r}."
            )
    if get_origin(kind) is Literal and value not in get_args(kind):
        hint = suggest(str(value), get_args(kind))
        raise InputError(f"{flag(name)}: '{shorten(str(value))}' is unknown. {hint}")
    if Words in kinds:
        return [value] if is_single else list(value)
    if Sequence[Path] in kinds:
        if not (paths := [as_path(value)] if is_single else list(map(as_path, value))):
            raise InputError(f"{name}: name at least one path.")
        return paths
    # Anything else in a path's place is a table in memory.
    return as_path(value) if Path in kinds and is_single else value


def as_path(value: str | PathLike[str]) -> Path:
    """No shell has expanded `~` in a call from Python, or in `--out=~/report.html`."""
    return Path(os.path.expanduser(value))  # noqa: PTH111
