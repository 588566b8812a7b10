"""What a function returns: the same facts for a program and for a reader."""

import html
import json
import sys
from collections.abc import Callable, Iterable, Mapping
from contextvars import ContextVar
from typing import Any

from farm.base.errors import shorten
from farm.base.terminal import printable, say


class Result:
    """The outcome of a command. `print(result)` gives its text, and `to_dict()` its `--json`.

    It holds only plain values, so it can be pickled and read where nothing else is imported.
    If it is not `ok`, the command prints it and exits with status 1.
    """

    def __init__(
        self, title: str, data: Mapping[str, Any], lines: Iterable[str], *, ok: bool = True
    ) -> None:
        self.ok = ok
        self.title = printable(title)
        self._json = json.dumps(data)
        self._lines = [printable(line) for line in lines]

    def to_dict(self) -> dict[str, Any]:
        """A new copy of what the command prints with `--json`."""
        return dict(json.loads(self._json))

    def __str__(self) -> str:
        return "\n".join(self._lines)

    def __repr__(self) -> str:
        return f"<feedaudit.Result: {shorten(self.title, 160)}>"

    def _repr_html_(self) -> str:
        # Notebooks look for mathematics between dollar signs, except in `pre`.
        style = "white-space: pre-wrap; overflow-wrap: anywhere; max-width: 110ch"
        title, text = html.escape(self.title), html.escape(str(self))
        return f'<pre style="{style}"><strong>{title}</strong>\n\n{text}</pre>'


def _as_progress(news: Result | str) -> None:
    say(news.title if isinstance(news, Result) else news, to=sys.stderr, fold=False)


listener: ContextVar[Callable[[Result | str], None]] = ContextVar("listener", default=_as_progress)
"""Whoever hears `announce`. The command line sets it, to print on standard output."""


def announce(news: Result | str) -> None:
    """Give the user a line or a result now, because the function will not return for a while."""
    listener.get()(news)
