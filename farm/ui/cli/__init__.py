"""The `feedaudit` command, made from the signatures of the functions in `farm.ui.api`."""

import json
import re
import sys
from collections.abc import Callable, Sequence
from contextlib import suppress
from inspect import Parameter, Signature
from itertools import pairwise
from pathlib import Path
from typing import Annotated, Any, NoReturn, get_args

import typer
from typer.core import TyperCommand

from farm.base import error_log
from farm.base.errors import InputError, in_words
from farm.base.terminal import say
from farm.ui.api import CLUSTER_COMMANDS, COMMANDS
from farm.ui.api.parameters import Help, Words, alternatives, as_path, bind, flag, parameters
from farm.ui.api.result import Result, listener
from farm.ui.cli.detach import detach

_JSON = Annotated[bool, Help("Print one JSON object, and nothing else.")]
_DETACH = Annotated[bool, Help("Go on in the background, once the run is under way.")]
_DETACHABLE = ("run", "resume")
_TYPED_AS: dict[object, object] = {
    Path: Path,
    Sequence[Path]: list[Path],
    Words: list[str],
    str: str,
}
"""What the command line gives for a parameter that allows one of these types, in this order."""
# A table's row, or a command to copy.
_NEVER_FOLDED = re.compile(r"\S  |^(Next:)? +feedaudit ")
_NUMBER = re.compile(r"-?\d+")


def _add_command(app: typer.Typer, function: Callable[..., Result], panel: str | None) -> None:
    """Positional parameters become arguments, except `out`."""
    detachable = function.__name__ in _DETACHABLE

    def call(**given: Any) -> None:
        printer = _Printer(as_json=given.pop("json"), watching=given.get("watch", False))
        # A live run is resumed by a message to it, which needs no process of its own.
        run = detachable and given.pop("detach") and as_path(given.get("run") or given["out"])
        if run and not ("run" in given and _is_live(run)):
            printer.show(detach(run))
        elif not printer.follow(bind(function, **given)):
            raise typer.Exit(1)

    flags = {"json": _JSON, "detach": _DETACH} if detachable else {"json": _JSON}
    own = [Parameter(n, Parameter.KEYWORD_ONLY, annotation=flags[n], default=False) for n in flags]
    declared = list(map(_for_typer, [*parameters(function), *own]))
    call.__signature__ = Signature(declared)  # type: ignore[attr-defined]
    call.__annotations__ = {parameter.name: parameter.annotation for parameter in declared}
    name = function.__name__.rstrip("_").removeprefix("cluster_")
    helps = {flag(one.name): get_args(one.annotation)[1] for one in parameters(function)}

    class Command(TyperCommand):
        def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
            """typer has no option whose number may be left out."""
            words = []
            for word, following in pairwise([*args, ""]):
                alone = word in helps and not _NUMBER.fullmatch(following) and helps[word].alone
                words.append(f"{word}={alone}" if alone else word)
            return super().parse_args(ctx, words)

    app.command(name, cls=Command, help=function.__doc__, rich_help_panel=panel)(call)


def _is_live(run: Path) -> bool:
    from farm.fleet.run.control import is_live

    return is_live(run)


def _for_typer(parameter: Parameter) -> Parameter:
    kind, help = get_args(parameter.annotation)
    typed = next((_TYPED_AS[one] for one in _TYPED_AS if one in alternatives(kind)), kind)
    if parameter.kind is Parameter.KEYWORD_ONLY or parameter.name == "out":
        on = flag(parameter.name)
        # A switch that may be left open can be set either way.
        names = f"{on}/--no{on[1:]}" if kind == bool | None else on
        declared = typer.Option(
            names,
            *help.aliases,
            help=help.text,
            metavar=help.metavar,
            rich_help_panel=help.panel,
            case_sensitive=False,
        )
    else:
        declared = typer.Argument(help=help.text, metavar=help.metavar)
    default = None if parameter.default == () else parameter.default
    annotation = Annotated[typed, declared]  # type: ignore[valid-type]
    return Parameter(parameter.name, Parameter.KEYWORD_ONLY, annotation=annotation, default=default)


class _Printer:
    """One command's output, as text or JSON. When `watching`, each result replaces the last."""

    def __init__(self, *, as_json: bool, watching: bool) -> None:
        self._as_json, self._watching = as_json, watching
        self._shown: Result | None = None

    def follow(self, job: Callable[[], Result]) -> bool:
        """Print what the job announces and what it returns. Return whether all is well."""
        before = listener.set(self.show)
        try:
            result = job()
        except KeyboardInterrupt:
            if self._watching:
                return True
            raise
        finally:
            listener.reset(before)
        if result is not self._shown:
            self.show(result)
        return result.ok

    def show(self, news: Result | str) -> None:
        if isinstance(news, str):
            say(news, to=sys.stderr if self._as_json else None)
            return
        self._shown = news
        if self._as_json:
            indent = None if self._watching else 2
            print(json.dumps(news.to_dict(), indent=indent, allow_nan=False), flush=True)
            return
        if self._watching and sys.stdout.isatty():
            print("\x1b[H\x1b[2J", end="")
        for line in str(news).split("\n") if str(news) else ():
            say(line, fold=not _NEVER_FOLDED.search(line))


app = typer.Typer(no_args_is_help=True, pretty_exceptions_enable=False)
for _panel, _functions in COMMANDS.items():
    for _function in _functions:
        _add_command(app, _function, _panel)
_cluster = typer.Typer(no_args_is_help=True, help="Join several hosts into one cluster.")
for _subcommand in CLUSTER_COMMANDS:
    _add_command(_cluster, _subcommand, None)
app.add_typer(_cluster, name="cluster", rich_help_panel="Run")


def _print_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        say(f"feedaudit {version('feedaudit')}")
        raise typer.Exit


@app.callback()
def _root(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Print the version.")
    ] = False,
) -> None:
    """Randomised audits of short-video recommenders."""


def main() -> None:
    """Exit with 0 when done, 2 for bad input, and 1 for anything else."""
    error_log.start(next(filter(error_log.is_run, map(Path, sys.argv[1:])), None))
    try:
        app(prog_name="feedaudit")
    except InputError as error:
        _fail(str(error), 2)
    except OSError as error:
        _fail(in_words(error), 1)
    except Exception as error:
        _fail(error_log.explain(error), 1)
    except SystemExit as ending:
        # typer turns Ctrl-C into this status.
        if ending.code == 130:
            _fail("Interrupted.", 1)
        raise


def _fail(message: str, status: int) -> NoReturn:
    with suppress(OSError):
        say(*f"feedaudit: {message}".split("\n"), to=sys.stderr)
    sys.exit(status)
