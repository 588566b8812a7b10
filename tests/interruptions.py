"""Interrupting a call at each of its file operations, and judging what the next command finds."""

import gc
import io
import os
import random
import re
import sqlite3
import tempfile
import threading
import zipfile
from contextlib import closing, contextmanager
from dataclasses import replace
from functools import lru_cache
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from farm.audit.analysis import findings
from farm.audit.labels import sheet
from farm.audit.report.page import writing
from farm.base.errors import FeedauditError
from farm.device.session.pacing import Pacer
from farm.fleet.rehearsal import rehearsal
from farm.store.staged import DECIDED
from tests.every_command import Call
from tests.file_operations import EveryKill, FullDisk, Kill, in_a_fork, read_tree, write_tree

COLLECTING = ("run", "resume")
"""These keep each step as it is taken, and `resume` goes on from any point between."""

_CHANCE = re.compile(
    rb"\d{4}-\d\d-\d\d[T ]\d\d:\d\d[\d:.]*"  # a date and time
    rb"|\b[12]\d{9}\.\d+"  # seconds since 1970
    rb"|\b[0-9a-f]{64}\b"  # the hash of a file with a time in it, which `verify` checks
    rb"|seed: \d+"
)
_NO_DATA = re.compile(r"^cache/|^state/outputs/|\.lock$|/status\.json$|/judge\.jsonl$")
_LOCK = re.compile(r"[./]lock$|/\.live-")
_LINGERING_S = 1
_MEMORY = "/dev/shm"
_NO_ROOM = re.compile(
    r"No space left|File too large|disk is full|disk I/O error|unable to open"
    r"|Your earlier answers are saved"  # A labeller is never told the cause.
)


def _is_hidden(name):
    return name.startswith(".") or "/." in name


@lru_cache(maxsize=4096)
def _meaning(suffix, content):
    """A file's content, apart from times."""
    try:
        if suffix == "parquet":
            content = str(pq.read_table(pa.BufferReader(content)).to_pylist()).encode()
        elif suffix in ("xlsx", "zip"):
            book = zipfile.ZipFile(io.BytesIO(content))
            content = b"".join(map(book.read, book.namelist()))
    except (pa.ArrowException, OSError, zipfile.BadZipFile):
        return b"damaged"
    return _CHANCE.sub(b"", content)


def data_of(tree):
    """Each file's meaning. Drafts, locks, receipts, a run's status and the cache are no data.

    Nor is a judge's log, which grows with each reply. The answers that it leads to are.
    """
    return {
        name: _meaning(name.rpartition(".")[2], content)
        for name, (_, content) in tree.items()
        if not (content is None or _is_hidden(name) or _NO_DATA.search(name))
    }


def _differing(files, others):
    return sorted(n for n in files.keys() | others.keys() if files.get(n) != others.get(n))


def outline(tree):
    """All that a next command could tell apart: the data, and which drafts there are."""
    drafts = (re.match(r"(.*/)?\.[^/]*(/[^/.][^/]*)?", n) for n in tree if _is_hidden(n))
    names = {re.sub(r"-\w{8}\b", "", draft[0]) for draft in drafts if not _LOCK.search(draft[0])}
    cache = {(name, len(tree[name][1] or b"")) for name in tree if name.startswith("cache/")}
    return frozenset([*data_of(tree).items(), *names, *cache])


class Trial:
    """One call in a workspace of its own, with the states that it leads from and to."""

    def __init__(self, workspace, call, patch):
        self.workspace, self.folder = workspace.prepare(call), workspace.path
        self.call = replace(call, visit=_showing_errors(call.visit))
        self.collects, self.judged, self.watch = call.command in COLLECTING, {}, None
        _with_the_same_keys(patch)
        _without_computing_twice(patch)
        self._make_room_when_asked(patch)
        self.tree = self.old_tree = read_tree(self.folder)
        self.workspace.call(call)
        self.tree = self.new_tree = read_tree(self.folder)
        self.old, self.new = data_of(self.old_tree), data_of(self.new_tree)
        self.runs = self._touched(self.new_tree)
        self.status_again = self._attempt(self.call).returncode
        self.twice = data_of(self.tree)
        self._restore(self.old_tree)
        self.old_verdicts = {run: self._verify(run) for run in self.runs}
        self._restore(self.old_tree)

    def sweep(self):
        """The numbers of kills and of full disks that were tried, and the faults that they show."""

        def work():
            gc.freeze()
            kills, full_disks, faults = self.every_kill(), 0, []
            for operation, left in kills:
                faults += [f"killed at {operation}: {fault}" for fault in self._faults(left)]
            while kills:
                done = self._watched(FullDisk(self.folder, full_disks + 1))
                if not (operation := self.watch.struck):
                    break
                found, full_disks = self._faults(self.tree, done), full_disks + 1
                faults += [f"disk full at {operation}: {fault}" for fault in found]
            return len(kills), full_disks, faults

        return in_a_fork(work)

    def every_kill(self):
        self._watched(EveryKill(self.folder))
        return self.watch.left

    def kill(self, at):
        """The files that a process leaves when it is really killed at this point."""
        self.tree = read_tree(self.folder)
        assert in_a_fork(lambda: self._watched(Kill(self.folder, at))) is None
        return read_tree(self.folder)

    def _watched(self, watch):
        self._restore(self.old_tree)
        self.watch, threads = watch, set(threading.enumerate())
        with watch.on():
            done = self.workspace.attempt(self.call)
            # A command's end would also end these, and the locks that a traceback still holds.
            for thread in set(threading.enumerate()) - threads if self.collects else ():
                thread.join(_LINGERING_S)
            gc.collect()
        self.tree = read_tree(self.folder)
        return done

    def _make_room_when_asked(self, patch):
        """A run waits for a person to free some space."""
        wait_for_room = Pacer._wait_for_room

        def make_room(pacer):
            self.watch.make_room()
            pacer.poll_s = 0.001
            wait_for_room(pacer)

        patch.setattr(Pacer, "_wait_for_room", make_room)

    def _restore(self, tree):
        write_tree(self.folder, tree, self.tree)
        self.tree = dict(tree)
        # A change that was decided knows its own folder, and would take this one for a copy.
        for name in (name for name in tree if name.endswith(f"/{DECIDED}")):
            (mode, content), path = tree[name], self.folder / name
            content = re.sub(rb'(?<="inode": )\d+', b"%d" % path.parent.stat().st_ino, content)
            path.write_bytes(content)
            self.tree[name] = mode, content

    def _attempt(self, call):
        done = self.workspace.attempt(call)
        self.tree = read_tree(self.folder)
        return done

    def _verify(self, run):
        return self._attempt(Call(f"verify {run}")).returncode

    def _touched(self, tree):
        """The runs, imports and exports that are not as they were."""
        changed = _differing(tree, self.old_tree)
        tops = {name.partition("/")[0] for name in changed if not _LOCK.search(name)}
        return sorted(top for top in tops if f"{top}/manifest.json" in self.new_tree)

    def _faults(self, left, done=None):
        succeeded = done is not None and done.returncode == self.call.status
        if (key := (succeeded, outline(left))) not in self.judged:
            judge = self._faults_in_resuming if self.collects else self._faults_in_going_on
            self._restore(left)
            self.judged[key] = list(judge(left, succeeded))
        return [*self._faults_in_the_answer(done), *self._open_to_others(left), *self.judged[key]]

    def _faults_in_the_answer(self, done):
        if done is None:
            return
        said = done.stderr.rpartition("feedaudit: ")[2].strip()
        if "Traceback" in done.stderr or "unexpected" in done.stderr:
            yield f"the error is not a plain one: {said}"
        elif done.returncode != self.call.status and not _NO_ROOM.search(done.stderr):
            yield f"the error does not say that the disk is full: {said}"

    def _open_to_others(self, tree):
        def is_open(tree, name):
            places = [name, *map(str, Path(name).parents[:-1])]
            return name in tree and all(tree[place][0] & 0o077 for place in places)

        for name in _differing(tree, self.old_tree):
            if is_open(tree, name) and tree[name][1] and not is_open(self.old_tree, name):
                yield f"other users can read {name}"

    def _not_whole(self, *states, apart_from=()):
        """A run, an import or an export must be in one of the states, as must any other file."""
        present = data_of(self.tree)
        apart = [_differing(present, state) for state in states]

        def whole(name):
            top = name.partition("/")[0]
            is_a_report = name.endswith((".html", ".svg"))
            return top if top in self.runs and not is_a_report else name

        wrong = set.intersection(*({*map(whole, names)} for names in apart)) - set(apart_from)
        for one in sorted(wrong):
            own = ([name for name in names if whole(name) == one][:4] for names in apart)
            yield f"{one} is not whole, but differs in {' or in '.join(map(str, own))}"

    def _faults_in_going_on(self, left, succeeded):
        for run in self._touched(left):
            if self._verify(run) not in (self.old_verdicts.get(run), 0):
                yield f"`verify {run}` fails"
        states = [self.new] if succeeded else [self.old, self.new]
        yield from (f"after `verify`, {fault}" for fault in self._not_whole(*states))

        self._restore(left)
        done = self._attempt(self.call)
        if done.returncode not in (self.call.status, self.status_again):
            yield f"the same command then fails: {done.stderr.strip()[-300:]}"
            return
        yield from (f"after the same command, {f}" for f in self._not_whole(self.new, self.twice))
        yield from self._leftovers()

    def _faults_in_resuming(self, left, succeeded):
        [run] = self.runs
        if not succeeded:
            done = self._attempt(Call(f"resume {run}"))
            if "not a run" in done.stderr:
                done = self._attempt(self.call)
            if done.returncode:
                yield f"it cannot go on: {done.stderr.strip()[-300:]}"
                return
        done = self._attempt(Call(f"verify {run}"))
        if done.returncode or "Final hash" not in done.stdout:
            yield f"the run is not finished and sound: {done.stdout}{done.stderr}"
        for name, (_, content) in left.items():
            if re.fullmatch(rf"{run}/(spool|journals)/\w+\.jsonl", name):
                records = content[: content.rfind(b"\n") + 1]
                if not self.tree[name][1].startswith(records):
                    yield f"{name} has lost records"
        yield from self._not_whole(self.new, apart_from=[run])
        yield from self._leftovers()

    def _leftovers(self):
        hidden = (name for name in self.tree if _is_hidden(name) and not _LOCK.search(name))
        if drafts := [name for name in hidden if self.tree[name][1] and name not in self.new_tree]:
            yield f"drafts are left over: {drafts[:4]}"
        for name in (name for name in self.tree if name.endswith(".sqlite")):
            if self.tree[name] != self.old_tree.get(name):
                with closing(sqlite3.connect(self.folder / name)) as database:
                    if database.execute("PRAGMA integrity_check").fetchone() != ("ok",):
                        yield f"{name} is damaged"
        self.tree = read_tree(self.folder)


def _showing_errors(visit):
    """A console's page of error counts as its command's error."""

    def visiting(address):
        try:
            visit(address)
        except AssertionError as error:
            raise FeedauditError(re.sub(r"<.*?>|\s+", " ", str(error))) from None

    return visiting


def _with_the_same_keys(patch):
    """So that two exports have the same pseudonyms. A draft's name, being short, stays random."""
    usual = os.urandom

    def urandom(size):
        return bytes(n % 256 for n in range(size)) if size >= 8 else usual(size)

    patch.setattr(os, "urandom", urandom)
    patch.setattr(random, "_urandom", urandom)


def _without_computing_twice(patch):
    """These take most of a command's time and write no file, so their first answer is kept."""

    def remember(module, name, key):
        answers, work = {}, getattr(module, name)

        def remembered(first, *others, **options):
            if key(first) not in answers:
                answers[key(first)] = work(first, *others, **options)
            return answers[key(first)]

        patch.setattr(module, name, remembered)

    remember(findings, "analyse", str)
    remember(rehearsal, "rehearse", type)
    remember(writing, "Figures", lambda found: id(found.study))
    remember(sheet, "blind_picture", lambda row: (row.item, row.screenshot))


@contextmanager
def trial(workspace, call):
    """In memory if it can be, where a file operation costs a third as much."""
    place = tempfile.TemporaryDirectory(dir=_MEMORY if os.access(_MEMORY, os.W_OK) else None)
    with place, pytest.MonkeyPatch.context() as patch:
        yield Trial(workspace.copy(Path(place.name, "trial")), call, patch)
