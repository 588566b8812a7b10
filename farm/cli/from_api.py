"""Commands made from the functions of `farm.api`, whose signatures declare their options."""

from collections.abc import Callable, Iterator
from inspect import Parameter, Signature, signature
from pathlib import Path
from typing import Annotated, Any, get_args

import typer

from farm.api import Result
from farm.api.parameters import AnyPath, Help, Paths, StepRange, Words
from farm.cli.detach import DetachFlag, detach
from farm.cli.options import JsonFlag
from farm.terminal import say, say_json

_TYPES: dict[object, object] = {
    AnyPath: Path,
    AnyPath | None: Path | None,
    Paths: list[Path],
    StepRange | None: str | None,
    Words | None: list[str] | None,
}


def command(function: Callable[..., Result], *, detachable: bool = False) -> Callable[..., None]:
    """A command that calls the function and prints its result.

    Positional parameters become arguments, except `out`. All others become options.
    """

    def call(as_json: bool, detached: bool = False, **given: Any) -> None:
        # A live run is resumed by a message to it, which needs no process of its own.
        if detached and not ("run" in given and _is_live(given["run"])):
            detach(given.get("run") or given["out"], as_json)
        else:
            show(function(**given), as_json)

    flags = {"as_json": JsonFlag, "detached": DetachFlag} if detachable else {"as_json": JsonFlag}
    parameters = [
        *map(_for_typer, _parameters(function)),
        *(_option(name, annotation, False) for name, annotation in flags.items()),
    ]
    call.__signature__ = Signature(parameters)  # type: ignore[attr-defined]
    call.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    call.__doc__ = function.__doc__
    return call


def show(result: Result, as_json: bool) -> None:
    if as_json:
        say_json(result.to_dict())
    else:
        say(*str(result).split("\n"))
    if not result.ok:
        raise typer.Exit(1)


def _is_live(run: Path) -> bool:
    from farm.run.control import is_live

    return is_live(run)


def _parameters(function: Callable[..., Result]) -> Iterator[Parameter]:
    for parameter in signature(function).parameters.values():
        if parameter.kind is Parameter.VAR_KEYWORD:
            [options] = get_args(parameter.annotation)
            yield from (_option(name, kind, None) for name, kind in options.__annotations__.items())
        else:
            yield parameter


def _option(name: str, annotation: object, default: object) -> Parameter:
    return Parameter(name, Parameter.KEYWORD_ONLY, annotation=annotation, default=default)


def _for_typer(parameter: Parameter) -> Parameter:
    kind, help = get_args(parameter.annotation)
    assert isinstance(help, Help)
    if parameter.kind is Parameter.KEYWORD_ONLY or parameter.name == "out":
        declared = typer.Option(
            f"--{parameter.name.replace('_', '-')}",
            *help.aliases,
            help=help.text,
            metavar=help.metavar,
            rich_help_panel=help.panel,
            case_sensitive=False,
        )
    else:
        declared = typer.Argument(help=help.text, metavar=help.metavar)
    return _option(parameter.name, Annotated[_TYPES.get(kind, kind), declared], parameter.default)
