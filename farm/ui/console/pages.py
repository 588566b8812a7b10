"""What all pages share: the runs that are shown, the templates, and reading a request."""

import re
import shlex
import threading
from collections.abc import Callable, Hashable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from typing import Any, TypeVar
from urllib.parse import parse_qsl

import jinja2
from starlette.concurrency import run_in_threadpool
from starlette.requests import Request
from starlette.responses import HTMLResponse, RedirectResponse, Response
from starlette.routing import Route

from farm.base.errors import FeedauditError, InputError
from farm.base.terminal import duration
from farm.config.plan import Assignment
from farm.fleet.run.overview import without_arms
from farm.store.manifest import FILE_NAME, Manifest, read_manifest
from farm.store.orders import LOG_FILE
from farm.store.steps.dataset import open_dataset
from farm.ui.console.access import Key

T = TypeVar("T")

_MOST_FORM_BYTES = 2**20
_TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader("farm.ui.console"),
    autoescape=True,
    auto_reload=False,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_TEMPLATES.globals |= {"watcher": None, "refusal": ""}
_TEMPLATES.filters |= {"duration": duration, "count": "{:,}".format}
_TEMPLATES.filters["quoted"] = lambda word: shlex.quote(str(word))


class ShownRun:
    """A run's folder, under a `name` that is safe in an address. Any thread may use it.

    `starting` is true while a `resume` that the console began has yet to get under way.
    `failed_start` has the `attempts` when the last one failed, and why it did.
    `last_press` is the latest button that was obeyed, with who pressed it and when.
    """

    def __init__(self, path: Path, name: str, *, hide_arms: bool) -> None:
        self.path, self.name, self.url = path.absolute(), name, f"/runs/{name}"
        self._hide_arms = hide_arms
        self.starting = False
        self.failed_start: tuple[Hashable, str] | None = None
        self.last_press: tuple[Hashable, float] = (None, 0.0)
        self.obeying = threading.Lock()
        self._kept: dict[str, tuple[Hashable, Any]] = {}
        self._locks: dict[str, threading.Lock] = {}

    @property
    def manifest(self) -> Manifest:
        return self.cached("manifest", self.stamp(FILE_NAME), lambda: read_manifest(self.path))

    @property
    def finished(self) -> bool:
        return self.manifest.state == "finished"

    @property
    def blind(self) -> bool:
        """Whether its arms and results are hidden. They never are once it is finished."""
        return self._hide_arms and not self.finished

    @property
    def negative(self) -> bool:
        """Whether the study steers towards negative posts, or tracks them."""
        campaign = self.manifest.campaign
        goals = [*map(campaign.goal_of, (None, *campaign.arms)), *campaign.track.values()]
        return any(goal.sentiment == "negative" for goal in goals)

    @property
    def contents(self) -> Hashable:
        """A stamp of every file that an analysis or its integrity check may read."""
        return self.data, self.labels

    @property
    def data(self) -> Hashable:
        """The part of that stamp that labelling leaves alone."""
        return self._stamp_of("[!.]*", "steps/*")

    @property
    def labels(self) -> Hashable:
        return self._stamp_of("labels/*")

    def _stamp_of(self, *patterns: str) -> Hashable:
        paths = (path for pattern in patterns for path in self.path.glob(pattern))
        return self.stamp(*sorted(str(path) for path in paths if path.is_file()))

    @property
    def warning(self) -> str | None:
        """That a finished run has failed its integrity check, if it has."""
        if not self.finished:
            return None
        return self.cached("warning", self.data, lambda: open_dataset(self.path).warning)

    @property
    def attempts(self) -> Hashable:
        """A stamp that changes when anyone resumes the run."""
        return self.stamp("status.json", LOG_FILE)

    def told(self, text: str, *, watcher: bool = False) -> str:
        """An error as a page may show it."""
        try:
            campaign, blind = self.manifest.campaign, self.blind
        except (FeedauditError, OSError):
            campaign, blind = None, self._hide_arms
        return without_arms(text, campaign) if blind or watcher else text

    def session(self, session_id: str) -> Assignment:
        for assignment in self.manifest.sessions:
            if assignment.session_id == session_id:
                return assignment
        raise NotFoundError(f"The run {self.name} has no such account.")

    def stamp(self, *names: str) -> Hashable:
        """A value that changes whenever one of these files of the run does."""
        stamps = []
        for name in names:
            with suppress(OSError):
                status = (self.path / name).stat()
                stamps.append((name, status.st_ino, status.st_ctime_ns, status.st_size))
        return tuple(stamps)

    def cached(self, what: str, stamp: Hashable, compute: Callable[[], T]) -> T:
        """The value from last time, unless the stamp has changed."""
        with self._locks.setdefault(what, threading.Lock()):
            if what not in self._kept or self._kept[what][0] != stamp:
                self._kept[what] = (stamp, compute())
            value: T = self._kept[what][1]
            return value


class NotFoundError(InputError):
    """An address names something that is not there."""


class Console:
    """What one console shows. Each run goes by its folder's name, numbered where two have the same.

    The `note` stands above the rack. `label_at` is the address for labellers' links, if any.
    """

    def __init__(
        self, paths: Sequence[Path], key: Key, note: str, *, hide_arms: bool, label_at: str
    ) -> None:
        self.key, self.note, self.label_at, self.runs = key, note, label_at, dict[str, ShownRun]()
        for path in dict.fromkeys(path.resolve() for path in paths):
            stem = "-".join(re.findall(r"[A-Za-z0-9_]+", path.name)) or "run"
            names = (f"{stem}-{number}" if number > 1 else stem for number in count(1))
            name = next(name for name in names if name not in self.runs)
            self.runs[name] = ShownRun(path, name, hide_arms=hide_arms)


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
    def watcher(self) -> str | None:
        """The visitor's name, if they came by a watcher's link."""
        name: str | None = self.request.state.watcher
        return name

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
    return dict(parse_qsl(body.decode(errors="replace"), keep_blank_values=True))


def page(template: str, status: int = 200, **values: Any) -> Response:
    text = _TEMPLATES.get_template(f"{template}.html").render(**values)
    return HTMLResponse(text.encode(errors="replace"), status)


def go_to(url: str) -> Response:
    return RedirectResponse(url, 303)
