"""A user's own policy, named as `module:Class`.

Modules that lie beside the campaign are copied into it, so that the manifest fixes them and a
worker needs no file. A module with an installed one's name is never copied, so none is hidden.
"""

import ast
import importlib
import importlib.util
import io
import json
import re
import sys
import threading
import tokenize
import traceback
from collections.abc import Mapping
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

import agents
from farm.base.errors import FeedauditError, InputError, suggest
from farm.base.host import OUR_PACKAGES
from farm.base.inputs import limits

IMPORT_PATH = re.compile(r"((?!\d)\w+(?:\.(?!\d)\w+)*):((?!\d)\w+)")

_FOLDER = "feedaudit-policy-"
_INSIDE = re.compile(rf".*{_FOLDER}\w+.")
_LOCK = threading.Lock()


def sources_beside(folder: Path, module: str) -> dict[str, str]:
    """The files in `folder` that importing `module` would load, by their relative paths."""
    top = module.partition(".")[0]
    if _file(folder, module) and _installed(folder, top):
        raise InputError(f"'{top}' is also the name of an installed module. Rename yours.")
    sources: dict[str, str] = {}
    wanted = [module]
    while wanted:
        name = wanted.pop()
        if not name or _installed(folder, name.partition(".")[0]):
            continue
        wanted.append(name.rpartition(".")[0])
        if (file := _file(folder, name)) is None or file in sources:
            continue
        if (folder / file).stat().st_size > limits.SMALL_TEXT_BYTES:
            most = limits.in_words(limits.SMALL_TEXT_BYTES)
            raise InputError(f"{file} is over the limit of {most}. Install it as a package.")
        try:
            with tokenize.open(folder / file) as stream:
                sources[file] = stream.read()
            wanted += _imports(ast.parse(sources[file], file), file.split("/")[:-1])
        except (SyntaxError, ValueError, RecursionError, MemoryError) as error:
            raise InputError(f"{file} is not valid Python: {error}.") from error
    return dict(sorted(sources.items()))


def _file(folder: Path, module: str) -> str | None:
    stem = module.replace(".", "/")
    return next((f for f in (f"{stem}/__init__.py", f"{stem}.py") if (folder / f).is_file()), None)


def _installed(folder: Path, top: str) -> bool:
    if top == "__main__":
        return True
    spec = importlib.util.find_spec(top)
    if spec is None or _is_copy(spec):
        return False
    places = [*(spec.submodule_search_locations or [spec.origin or ""])]
    ours = top in OUR_PACKAGES
    return ours or not any(Path(place).resolve().parent == folder.resolve() for place in places)


def _imports(tree: ast.AST, package: list[str]) -> list[str]:
    names = []
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            names += [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            above = package[: len(package) - node.level + 1] if node.level else []
            parts = [*above, node.module] if node.module else above
            names += [".".join([*parts, alias.name]) for alias in node.names]
    return names


@cache
def _written(sources: tuple[tuple[str, str], ...]) -> TemporaryDirectory[str]:
    """The copied modules in a folder of their own, which lasts as long as this process."""
    folder = TemporaryDirectory(prefix=_FOLDER)
    for name, source in sources:
        encoding, _ = tokenize.detect_encoding(io.BytesIO(source.encode()).readline)
        (file := Path(folder.name, name)).parent.mkdir(parents=True, exist_ok=True)
        file.write_text(source, encoding)
    return folder


def _use(sources: Mapping[str, str]) -> None:
    """Put these modules on the import path, in place of any other campaign's."""
    folder = _written(tuple(sources.items())).name
    if folder not in sys.path:
        for name, module in list(sys.modules.items()):
            if _is_copy(vars(module or object).get("__spec__")):
                del sys.modules[name]
        sys.path[:] = [folder, *(entry for entry in sys.path if _FOLDER not in str(entry))]


def _is_copy(spec: object) -> bool:
    # A package's path is worked out afresh when it is read, but its repr is not.
    return _FOLDER in repr(spec)


def policy_class(path: str, sources: Mapping[str, str]) -> type[agents.Policy]:
    """Import the class. This runs the user's code."""
    module_name, _, name = path.partition(":")
    try:
        with _LOCK:
            _use(sources)
            module = importlib.import_module(module_name)
    except ModuleNotFoundError as error:
        raise InputError(
            f"policy {path}: there is no module '{error.name}' beside the campaign or installed."
        ) from error
    except (Exception, SystemExit) as error:
        raise InputError(failure(path, error)) from error
    named = getattr(module, name, None)
    if not _is_policy(named):
        others = [other for other, value in vars(module).items() if _is_policy(value)]
        hint = f" {suggest(name, others)}" if others else ""
        raise InputError(f"policy {path}: '{name}' is no subclass of agents.Policy.{hint}")
    return named  # type: ignore[return-value]


def _is_policy(value: object) -> bool:
    return isinstance(value, type) and issubclass(value, agents.Policy) and value != agents.Policy


def failure(path: str, error: BaseException) -> str:
    """What went wrong in a user's code, and on which of its lines."""
    frames = traceback.extract_tb(error.__traceback__)
    own = [frame for frame in frames if _FOLDER in frame.filename]
    place = f" ({_INSIDE.sub('', own[-1].filename)}, line {own[-1].lineno})" if own else ""
    return f"policy {path}{place}: {type(error).__name__}: {str(error).rstrip('.')}."


class Guarded(agents.Policy):
    """A user's policy, held to what is on offer: a second tap would undo a like."""

    def __init__(self, path: str, inner: agents.Policy) -> None:
        super().__init__(inner.goal, rng=inner.rng)
        self._path, self._inner = path, inner

    def choose(self, observation: agents.Observation) -> agents.Bundle:
        try:
            chosen = self._inner.act(observation)
            if not isinstance(chosen, tuple | list):
                raise TypeError(f"choose must return a tuple of actions, not {chosen!r}")
            wanted = set(map(agents.Action, chosen)) - {agents.Action.SKIP}
        except Exception as error:
            raise FeedauditError(failure(self._path, error)) from error
        return observation.allowed(tuple(action for action in agents.Action if action in wanted))

    def state(self) -> dict[str, Any]:
        return self._inner.state()

    def restore(self, state: dict[str, Any]) -> None:
        self._inner.restore(state)


def check_resumable(path: str, first: agents.Policy, second: agents.Policy) -> None:
    """Try two like policies on made-up items, before an account depends on either."""
    offers = frozenset(map(agents.Action, ("skip", "watch", "like", "bookmark")))
    items = [
        agents.Observation(
            topic=topic if first.goal.topic else None, sentiment=sentiment, available=offers
        )
        for topic, sentiment in np.random.default_rng(0).random((400, 2)).tolist()
    ]
    try:
        for item in items[:137]:
            first.act(item)
        second.restore(json.loads(json.dumps(first.state(), allow_nan=False)))
        alike = all(first.act(item) == second.act(item) for item in items[137:])
    except FeedauditError as error:
        raise InputError(str(error)) from error
    except Exception as error:
        raise InputError(failure(path, error)) from error
    if not alike:
        raise InputError(
            f"policy {path} acts differently after restore(state()), so a run could not be "
            "resumed. Keep all that it remembers in state(), and draw only from self.rng."
        )
