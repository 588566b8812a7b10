"""Calling a function in a child process, which has its own modules, signals and environment."""

import os
import pickle
import signal
import subprocess
import sys
import tempfile
import threading
from collections.abc import Callable
from contextlib import suppress
from functools import wraps
from importlib.util import find_spec
from pathlib import Path
from typing import Any, ParamSpec, TypeVar

from farm.base.errors import FeedauditError
from farm.ui.api.parameters import bind

P = ParamSpec("P")
T = TypeVar("T")

_ROOT = Path(__file__).resolve().parents[1]
_GENERIC_NAMES = ("agents", "classifiers", "stats")
_PROGRAM = "import sys, feedaudit._child as child; child.serve(int(sys.argv[1]))"


def public(function: Callable[P, T], *, in_child: bool | None = None) -> Callable[P, T]:
    """The function as users call it: with its arguments converted, here or in a child process.

    Unless `in_child` says, it runs in a child only if the caller has, say, a stats.py of its own.
    One process can hold only one module of a name, and the caller's must stay the caller's.
    """

    @wraps(function)
    def call(*arguments: P.args, **options: P.kwargs) -> T:
        job = bind(function, *arguments, **options)
        here = all(map(_is_ours, _GENERIC_NAMES)) if in_child is None else not in_child
        result: T = job() if here else _call(job)
        return result

    return call


def _is_ours(name: str) -> bool:
    """Whether `import name` gives our package. Nothing is imported to find out."""
    if name in sys.modules:
        file = getattr(sys.modules[name], "__file__", None)
    else:
        file = spec.origin if (spec := find_spec(name)) else None
    return file is not None and Path(file).resolve().parent == _ROOT / name


def _call(job: Callable[[], Any]) -> Any:
    with tempfile.TemporaryFile() as exchange:
        pickle.dump(job, exchange)
        exchange.seek(0)
        with subprocess.Popen(
            # -P keeps the working folder, which may hold a stats.py, off the import path.
            [sys.executable, "-P", "-c", _PROGRAM, str(exchange.fileno())],
            env=os.environ | {"PYTHONPATH": _import_path(), "PYTHONIOENCODING": "utf-8"},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            encoding="utf-8",
            errors="replace",
            pass_fds=[exchange.fileno()],
            # Otherwise Ctrl-C would reach it twice, and the second quits without parking.
            start_new_session=True,
        ) as child:
            interrupted = _follow(child)
        exchange.seek(0)
        if child.returncode:
            outcome = FeedauditError(f"feedaudit's process ended with status {child.returncode}.")
        else:
            outcome = pickle.load(exchange)
    if interrupted:
        raise KeyboardInterrupt(*outcome.args if isinstance(outcome, FeedauditError) else ())
    if isinstance(outcome, BaseException):
        raise outcome
    return outcome


def _import_path() -> str:
    """PYTHONPATH, without the folders whose modules would replace ours."""

    def hides_ours(folder: Path) -> bool:
        files = (folder / f for n in _GENERIC_NAMES for f in (f"{n}.py", f"{n}/__init__.py"))
        return folder.resolve() != _ROOT and any(file.is_file() for file in files)

    folders = os.environ.get("PYTHONPATH", "").split(os.pathsep)
    return os.pathsep.join(folder for folder in folders if not hides_ours(Path(folder)))


def _follow(child: "subprocess.Popen[str]") -> bool:
    """Show the child's progress until it ends, pass interrupts on, and say if there was one."""
    assert child.stdout is not None
    interrupted = False
    while True:
        try:
            for line in child.stdout:
                # In a notebook, this stream is the cell's output.
                print(line, end="", file=sys.stderr, flush=True)
            child.wait()
        except KeyboardInterrupt:
            interrupted = True
            child.send_signal(signal.SIGINT)
        else:
            return interrupted


def serve(descriptor: int) -> None:
    """The child's side: read the job from this file, and leave its outcome there."""
    from farm.base import error_log

    error_log.start(None)
    # A notebook ignores this signal between cells, and a child inherits that.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    threading.Thread(target=_stop_with_parent, daemon=True).start()
    with os.fdopen(descriptor, "r+b") as exchange:
        try:
            outcome = pickle.load(exchange)()
        except (FeedauditError, OSError, KeyboardInterrupt) as error:
            outcome = error
        except Exception as error:
            # The parent may be unable to import the error's own class.
            outcome = FeedauditError(error_log.explain(error))
        signal.signal(signal.SIGINT, signal.SIG_IGN)
        exchange.seek(0)
        pickle.dump(outcome, exchange, protocol=pickle.HIGHEST_PROTOCOL)


def _stop_with_parent() -> None:
    """Standard input ends when the parent does. A run then parks its phones, as for `stop`."""
    with suppress(OSError):
        os.read(0, 1)
    os.kill(os.getpid(), signal.SIGTERM)
