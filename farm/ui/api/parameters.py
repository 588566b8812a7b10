"""The types of the functions' parameters, and the one place where arguments are converted."""

import os
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import KW_ONLY, dataclass
from datetime import date
from functools import partial
from inspect import Parameter, signature
from numbers import Real
from os import PathLike
from pathlib import Path
from types import UnionType
from typing import Annotated, Any, Literal, TypeVar, Union, get_args, get_origin

from farm.base.errors import FeedauditError, InputError, in_words, shorten, suggest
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
    and `alone` is the number that its flag means by itself, as True does from Python. With
    `tables`, Python may give a table in memory in place of a path.
    """

    text: str
    _: KW_ONLY
    aliases: tuple[str, ...] = ()
    metavar: str | None = None
    panel: str | None = None
    within: tuple[int, int] | None = None
    alone: int | None = None
    tables: bool = False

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
    """The function's parameters, with one for each key of its `**options: Unpack[...]`.

    A `*parameter` becomes one that takes a list.
    """
    for parameter in signature(function).parameters.values():
        if parameter.kind is Parameter.VAR_KEYWORD:
            [options] = get_args(parameter.annotation)
            for name, annotation in options.__annotations__.items():
                yield Parameter(name, Parameter.KEYWORD_ONLY, annotation=annotation, default=None)
        elif parameter.kind is Parameter.VAR_POSITIONAL:
            help = get_args(parameter.annotation)[1]
            several = Annotated[Paths, help]
            yield Parameter(
                parameter.name, Parameter.POSITIONAL_ONLY, annotation=several, default=()
            )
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
    given = signature(function).bind_partial(*arguments).arguments | options
    converted = {n: _converted(n, v, annotations[n]) for n, v in given.items() if v is not None}
    signature(function).bind(*arguments, **options)
    for parameter in parameters(function):
        if parameter.name in given.keys() - converted and parameter.default is Parameter.empty:
            raise InputError(f"{parameter.name} is needed, and is None.")
    return partial(_call, function, converted)


def _call(function: Callable[..., T], arguments: dict[str, Any]) -> T:
    listed = {n: value if isinstance(value, list) else [value] for n, value in arguments.items()}
    paths = {n: [one for one in values if isinstance(one, Path)] for n, values in listed.items()}
    before = named_paths.set(paths)
    in_order, named = [], dict(arguments)
    for place, rest in enumerate(declared := list(signature(function).parameters.values())):
        if rest.kind is Parameter.VAR_POSITIONAL:
            in_order = [
                *(named.pop(one.name) for one in declared[:place]),
                *named.pop(rest.name, ()),
            ]
    try:
        return function(*in_order, **named)
    except OSError as error:
        raise FeedauditError(in_words(error)) from error
    finally:
        named_paths.reset(before)


def _converted(name: str, value: Any, annotation: object) -> Any:
    kind, help = get_args(annotation)
    kinds, value = alternatives(kind), _plain(value)
    if help.alone and value is True:
        return help.alone
    if help.tables and Sequence[Path] in kinds:
        return [_converted(name, one, Annotated[AnyPath, help]) for one in _listed(value)]
    if help.tables and not isinstance(value, str | bytes | PathLike):
        if not _is_table(value):
            problem = f"Give a path, an Arrow table or a pandas frame, not {_described(value)}."
            raise InputError(f"{name}: {problem}")
        return value
    if Path in kinds:
        return _path(name, value)
    if Sequence[Path] in kinds:
        if not (paths := [_path(name, one) for one in _listed(value)]):
            raise InputError(f"{name}: name at least one path.")
        return paths
    if Words in kinds:
        return [_scalar(name, one, str) for one in _listed(value)]
    if Sequence[int] in kinds and not isinstance(value, str):
        return [_scalar(name, one, int) for one in _listed(value)]
    if get_origin(kinds[0]) is Literal:
        if (word := _scalar(name, value, str)) not in get_args(kinds[0]):
            hint = suggest(word, get_args(kinds[0]))
            raise InputError(f"{flag(name)}: '{shorten(word)}' is unknown. {hint}")
        return word
    if help.within:
        least, most = help.within
        if type(value) is not int or not least <= value <= most:
            raise InputError(
                f"{flag(name)} must be a whole number from {least:,} to {most:,}, not "
                f"{_described(value)}."
            )
    return _scalar(name, value, kinds[0])


def _plain(value: Any) -> Any:
    """Python's own value for one of numpy's."""
    return value.item() if getattr(value, "ndim", None) == 0 else value


def _is_table(value: Any) -> bool:
    return hasattr(value, "columns")


def _listed(value: Any) -> list[Any]:
    several = isinstance(value, Iterable) and not isinstance(value, str | bytes | Mapping)
    return list(map(_plain, value)) if several and not _is_table(value) else [value]


def _path(name: str, value: Any) -> Path:
    if _is_table(value):
        raise InputError(f"{name} must be a path. Save the table as Parquet or CSV, and name that.")
    text = os.fsdecode(value) if isinstance(value, str | bytes | PathLike) else ""
    if not text or "\0" in text:
        raise InputError(f"{name} must be a path, not {_described(value)}.")
    return as_path(text)


def _scalar(name: str, value: Any, kind: Any) -> Any:
    """As the command line would take it. So a number is also a name, such as that of the arm 0."""
    if kind is bool and isinstance(value, int) and value in (0, 1):
        return bool(value)
    if kind is not bool and isinstance(value, str | Real | PathLike | date):
        with suppress(ValueError):
            return kind(os.fspath(value) if isinstance(value, PathLike) else str(value))
    wanted = {bool: "True or False", int: "a whole number", float: "a number", str: "text"}[kind]
    raise InputError(f"{flag(name)} must be {wanted}, not {_described(value)}.")


def _described(value: Any) -> str:
    simple = value is None or isinstance(value, str | Real)
    return shorten(repr(value)) if simple else f"a {type(value).__name__}"


def as_path(value: str | PathLike[str]) -> Path:
    """No shell has expanded `~` in a call from Python, or in `--out=~/report.html`."""
    return Path(os.path.expanduser(value))  # noqa: PTH111
