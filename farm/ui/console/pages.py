"""What all pages share: the console's settings, templates, and reading a form."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any
from urllib.parse import parse_qsl

import jinja2
from starlette.concurrency import run_in_threadpool
from starlette.requests import Request
from starlette.responses import HTMLResponse, RedirectResponse, Response
from starlette.routing import Route

from farm.base.errors import InputError
from farm.base.terminal import duration
from farm.ui.console.access import Key
from farm.ui.console.runs import NotFoundError, ShownRun

_MOST_FORM_BYTES = 2**20
_TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader("farm.ui.console"),
    autoescape=True,
    auto_reload=False,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_TEMPLATES.filters |= {"duration": duration, "count": "{:,}".format}


@dataclass(frozen=True)
class Console:
    """What one console shows. The `note` stands above the rack."""

    runs: dict[str, ShownRun]
    key: Key
    note: str


@dataclass(frozen=True)
class Visit:
    """One request. `fields` are those of its form, or else of its query."""

    request: Request
    fields: dict[str, str]

    @property
    def console(self) -> Console:
        console: Console = self.request.app.state.console
        return console

    @property
    def run(self) -> ShownRun:
        if (run := self.console.runs.get(self.part("run"))) is None:
            raise NotFoundError("This console shows no such run.")
        return run

    def part(self, name: str) -> str:
        """A named part of the address."""
        return str(self.request.path_params[name])


def route(method: str, path: str, answer: Callable[[Visit], Response]) -> Route:
    """A route whose `answer` runs in a thread, since it reads files."""

    async def endpoint(request: Request) -> Response:
        fields = await _form(request) if method == "POST" else dict(request.query_params)
        return await run_in_threadpool(answer, Visit(request, fields))

    return Route(path, endpoint, methods=[method])


async def _form(request: Request) -> dict[str, str]:
    body = b""
    async for chunk in request.stream():
        body += chunk
        if len(body) > _MOST_FORM_BYTES:
            raise InputError("This form holds more than 1 MB. Nothing was changed.")
    return dict(parse_qsl(body.decode(errors="replace")))


def page(template: str, status: int = 200, **values: Any) -> Response:
    text = _TEMPLATES.get_template(f"{template}.html").render(**values)
    return HTMLResponse(text.encode(errors="replace"), status)


def go_to(url: str) -> Response:
    return RedirectResponse(url, 303)
