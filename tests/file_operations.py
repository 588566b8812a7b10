"""Watching what this process does to the files of one folder, and failing it at a chosen point.

An audit hook cannot be taken off again, so a watch is only ever set `in_a_fork`.
"""

# Paths are plain strings here, since pathlib took a tenth of all the time.
# ruff: noqa: PTH109, PTH115, PTH116, PTH118

import errno
import io
import os
import pickle
import resource
import signal
import stat
import sys
import threading
import traceback
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cache

import pyarrow as pa
import pytest

from farm.base import files

_EVENTS = {
    # An audit event, and the places of its path and of the folder that this is relative to.
    "os.mkdir": (0, 2),
    "os.rename": (1, 3),
    "os.link": (1, 3),
    "os.symlink": (1, 2),
    "os.remove": (0, 1),
    "os.rmdir": (0, 1),
    "os.chmod": (0, 2),
    "os.chown": (0, 3),
    "os.truncate": (0, None),
    "sqlite3.connect": (0, None),
}
_WRITING = os.O_WRONLY | os.O_RDWR | os.O_CREAT
_MAKING = ("create", "mkdir", "link", "symlink")
_FIRST_BYTE = b"{"
_PATIENCE_S = 120

_watching = []


@dataclass(frozen=True)
class Operation:
    """A `write` stands for all that goes into a file from its `offset` on.

    `connect` stands for all that SQLite does to the score cache, under its own transactions.
    """

    kind: str
    path: str
    offset: int = 0

    def __str__(self):
        return f"{self.kind} {self.path}"


class Watch:
    """Lists the operations, and strikes at the one that is number `at` among its points."""

    def __init__(self, folder, at=None):
        self.folder, self.at = str(folder.resolve()), at
        self.operations, self.points, self.struck = [], 0, None
        self._one, self._opened = threading.RLock(), None

    def is_point(self, operation):
        return False

    def strike(self, operation):
        pass

    def allow(self, operation):
        pass

    def make_room(self):
        pass

    @contextmanager
    def on(self):
        watch, usual_open, usual_file = self, io.open, pa.OSFile

        class Unbuffered(io.FileIO):
            def write(self, data):
                watch.meet("write", self.fileno(), offset=os.fstat(self.fileno()).st_size)
                return super().write(data)

            def truncate(self, size):
                if size != os.fstat(self.fileno()).st_size:
                    watch.meet("truncate", self.fileno())
                return super().truncate(size)

        def open_file(file, mode="r", buffering=-1, *others, **options):
            if buffering == 0 and "r" not in mode:
                return Unbuffered(file, mode, opener=options.get("opener"))
            return usual_open(file, mode, buffering, *others, **options)

        def arrow_file(path, mode="r"):
            if "r" not in mode:
                self._opening(path, rewritten=True)
            return usual_file(path, mode)

        _listen()
        signal.alarm(_PATIENCE_S)
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(io, "open", open_file)
            patch.setattr(files, "FileIO", Unbuffered)
            patch.setattr(pa, "OSFile", arrow_file)
            # Only a power cut could show whether it was really done.
            patch.setattr(os, "fsync", lambda descriptor: self.meet("fsync", descriptor))
            _watching.append(self)
            try:
                yield self
            finally:
                _watching.clear()
                self.make_room()

    def hear(self, event, arguments):
        if event in _EVENTS:
            path, within = (None if place is None else arguments[place] for place in _EVENTS[event])
            if not (event == "os.chmod" and _mode(path) == arguments[1]):
                self.meet(event.partition(".")[2], path, within)
        elif event == "open" and arguments[2] & _WRITING and not isinstance(arguments[0], int):
            path, mode, flags = arguments
            # A file with its own opener is announced twice, the second time with no mode.
            again = mode is None and os.fspath(path) == self._opened
            self._opened = mode and os.fspath(path)
            if not again:
                self._opening(path, rewritten=mode and flags & os.O_TRUNC)

    def _opening(self, path, *, rewritten):
        self.meet("open" if os.path.lexists(path) else "create", path)
        if rewritten:
            self.meet("write", path)

    def meet(self, kind, path, within=None, *, offset=0):
        path = _absolute(path, within)
        if not f"{path}/".startswith(f"{self.folder}/"):
            return
        # Making a folder that is there and removing a file that is not are no operations.
        if kind in ("mkdir", "remove") and os.path.lexists(path) == (kind == "mkdir"):
            return
        with self._one:
            operation = Operation(kind, path[len(self.folder) + 1 :] or ".", offset)
            is_point = self.is_point(operation)
            self.operations.append(operation)
            self.points += is_point
            if is_point and self.at in (None, self.points):
                self.struck = operation
                self.strike(operation)
            self.allow(operation)


class Kill(Watch):
    """Kills the process before the operation, or after the first byte of a write."""

    def is_point(self, operation):
        """A sync changes no file, so a kill just after it is the same as one just before it."""
        after_a_sync = self.operations and self.operations[-1].kind == "fsync"
        return operation.kind == "write" or not after_a_sync

    def strike(self, operation):
        if operation.kind != "write":
            os.kill(os.getpid(), signal.SIGKILL)
        # The kernel ends the process as it writes past the limit, in Python or in a library.
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        _limit_files(operation.offset + 1)

    def on(self):
        signal.signal(signal.SIGXFSZ, signal.SIG_DFL)
        return super().on()


class EveryKill(Kill):
    """Notes the files that `Kill` would leave at each point, and lets the process go on.

    A killed process tidies nothing, so it leaves just what the kernel holds at that moment.
    """

    def __init__(self, folder):
        super().__init__(folder)
        self.left = []

    on = Watch.on

    def strike(self, operation):
        tree = self._settled_tree()
        if operation.kind == "write":
            mode, content = tree.get(operation.path, (0o644, b""))
            tree[operation.path] = mode, content[: operation.offset] + _FIRST_BYTE
        self.left.append((operation, tree))

    def _settled_tree(self):
        """Another thread may be in the middle of an operation, but can begin no other."""
        before = None
        while True:
            with suppress(FileNotFoundError):
                tree = read_tree(self.folder)
                if tree == before or threading.active_count() == 1:
                    return tree
                before = tree


class FullDisk(Watch):
    """From the operation on, nothing can be made, and the kernel refuses every write."""

    full = False

    def is_point(self, operation):
        return operation.kind in (*_MAKING, "write", "connect", "fsync", "rename")

    def strike(self, operation):
        self.full = True
        _limit_files(operation.offset + 1 if operation.kind == "write" else 0)
        if operation.kind in ("fsync", "rename"):
            raise _no_space(operation)

    def allow(self, operation):
        if self.full and operation is not self.struck:
            _limit_files(0)
        if self.full and operation.kind in _MAKING:
            raise _no_space(operation)

    def make_room(self):
        with self._one:
            self.full = False
            _limit_files(resource.RLIM_INFINITY)


@cache
def _listen():
    sys.addaudithook(lambda event, arguments: _watching and _watching[0].hear(event, arguments))


def _no_space(operation):
    return OSError(errno.ENOSPC, os.strerror(errno.ENOSPC), operation.path)


def _limit_files(size):
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, resource.RLIM_INFINITY))


def _mode(path):
    return stat.S_IMODE(os.stat(_absolute(path)).st_mode)


def _absolute(path, within=None):
    if isinstance(path, int):
        return os.readlink(f"/proc/self/fd/{path}")
    start = os.getcwd() if within in (None, -1) else _absolute(within)
    return os.path.normpath(os.path.join(start, os.fsdecode(path)))


def read_tree(folder):
    """Each path's mode, and its bytes or None for a folder."""
    tree, waiting = {}, [""]
    while waiting:
        within = waiting.pop()
        for entry in list(os.scandir(f"{folder}/{within}")):
            name, mode = within + entry.name, stat.S_IMODE(entry.stat().st_mode)
            if entry.is_dir():
                tree[name] = mode, None
                waiting.append(f"{name}/")
            else:
                with io.FileIO(entry) as file:
                    tree[name] = mode, _shared(file.read())
    return tree


@cache
def _shared(content):
    """Hundreds of trees hold the same files."""
    return content


def write_tree(folder, wanted, present):
    for name in sorted(present, reverse=True):
        if present[name][1] is not None and present[name] != wanted.get(name):
            (folder / name).unlink()
        elif name not in wanted:
            (folder / name).rmdir()
    for name, (mode, content) in sorted(wanted.items()):
        if present.get(name) != (mode, content):
            path = folder / name
            path.mkdir(exist_ok=True) if content is None else path.write_bytes(content)
            path.chmod(mode)


def in_a_fork(work):
    """What `work` returns there, or None if the fork was killed."""
    reading, writing = os.pipe()
    if not (child := os.fork()):
        try:
            signal.signal(signal.SIGALRM, signal.SIG_DFL)
            os.umask(0o022)
            with os.fdopen(writing, "wb") as pipe:
                try:
                    pickle.dump((work(), None), pipe)
                except BaseException:
                    pickle.dump((None, traceback.format_exc()), pipe)
        finally:
            os._exit(0)
    os.close(writing)
    with os.fdopen(reading, "rb") as pipe:
        answer = pipe.read()
    status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    if -status in (signal.SIGKILL, signal.SIGXFSZ):
        return None
    assert status == 0, f"the command hung or crashed, with status {status}"
    result, failure = pickle.loads(answer)
    assert failure is None, failure
    return result
