"""Taking erased creators out of a run's files, as part of one change to its folder."""

import os
import re
from collections import Counter, defaultdict, deque
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import pyarrow as pa

from classifiers.cache import default_folder, erase_from_cache
from classifiers.errors import ClassifierError
from farm.audit.labels.judging import log as judge_log
from farm.audit.labels.store import REPLIES
from farm.base.errors import FeedauditError, InputError
from farm.exchange.erasing import erased_list
from farm.exchange.erasing.creator import Creators, Values
from farm.exchange.erasing.dumps import DumpReader
from farm.exchange.erasing.findings import Erased
from farm.exchange.erasing.mentions import masked
from farm.exchange.erasing.outputs import OutputEraser
from farm.exchange.erasing.sheets import SheetEraser, item_codes
from farm.store.folder import RunFolder
from farm.store.journal import stamped
from farm.store.manifest import FILE_NAME, STAND_IN, Erasure, Manifest
from farm.store.parts import as_table, count_rows, read_parts, replace_steps, stream_steps
from farm.store.pathway import Pathway
from farm.store.rebuild import rebuild
from farm.store.records import checked, read_session
from farm.store.seal import Reason, close_seal, read_seal, write_seal
from farm.store.staged import Change, is_staged
from farm.virtual import VirtualLab, read_impressions, without_posts

_SCREEN = re.compile(
    r"evidence/\w+/(\d{6,}|stop-\d+)\.(xml|jpg|small\.jpg)|spool/\w+-\d{6,}\.(wav|jpg)"
)
# What the run itself wrote, and either holds no creator or is dealt with by its kind.
_OWN = re.compile(
    r"(manifest|seal|events|orders|erased)\.json|order-log\.jsonl|export\.key|(.*/)?\.?\w*\.lock"
    r"|\..*\.lock|steps/part-\d+\.parquet|(journals|spool)/s\d+\.jsonl|profiles/.*\.json"
    r"|labels/((draw-[\d-]+|replaced)/)*(sample|answers(-\d+)?|validation)\.json"
    rf"|virtual/lab\d+/[^/]*\.jsonl?|{_SCREEN.pattern}"
)
# Snapshots only save time, and a crash or damage left the rest. Errors may quote part of a text.
_DISPENSABLE = re.compile(
    r"(journals|spool|virtual/lab\d+)/[^/]*\.(snapshot|damaged)|\.steps-(new|old)/.*"
    r"|(journals|spool|steps|evidence/\w+|virtual/lab\d+)/\.[^/]*\.tmp"
    r"|\.(manifest|events|status)\.json\.tmp|errors\.log|status\.json"
)
_LINKED_FOLDERS = ("evidence/*/*", "journals/*", "spool/*", "virtual/*/*")


def stem(name: str) -> str:
    return name.partition(".")[0]


def _is_closed(path: Path) -> bool:
    return os.path.isdir(path) and not os.access(path, os.R_OK | os.X_OK)  # noqa: PTH112


class Eraser:
    """Works on the files as `change` has them so far. A `preview` only counts, and writes nothing.

    Whatever it has done once, it would not do again.
    """

    def __init__(
        self, change: Change, manifest: Manifest, creators: Creators, *, preview: bool = False
    ) -> None:
        self._change, self._manifest, self._creators = change, manifest, creators
        self._folder, self._preview = RunFolder(change.folder), preview
        self._journals = {
            assignment.session_id: copies
            for assignment in manifest.sessions
            if (copies := self._copies(assignment.session_id))
        }
        # The steps, by session, that are theirs, that change, and that may name them.
        self._own: dict[str, set[int]] = defaultdict(set)
        self._touched: dict[str, set[int]] = defaultdict(set)
        self._doubtful: dict[str, set[int]] = defaultdict(set)
        self._authors_by_id = {} if self._journals else dict(self._imported_ids())
        self.erased = Erased()
        creators.survey(self._posts())

    def stage(self, screens: Iterable[str] = ()) -> Erased:
        """`screens` is further evidence to remove: paths in the run, without their endings."""
        files = self._files()
        self._screens = {*screens, *self._dumps_that_show(files)}
        for session_id, copies in self._journals.items():
            self._erase_journals(session_id, copies)
        if not self._journals:
            tables = self._erased_rows()
            deque(tables, 0) if self._preview else replace_steps(self._change, tables)
        for session_id, steps in self._touched.items():
            self.erased.steps += len(steps & self._own[session_id])
            self.erased.mentions += len(steps - self._own[session_id])
            steps |= self._own[session_id]
        self.erased.doubtful = sum(map(len, self._doubtful.values()))
        self._remove_screens(files)
        self._virtual_labs()
        self._words = self._creators.words_to_forget()
        self._other_files(files)
        return self.erased

    def clear_cache(self) -> None:
        """Before the change is decided: with the texts gone from the run, nothing leads here."""
        creators, agreed = self._creators, not self._preview
        try:
            self.erased.cache_entries = erase_from_cache(
                default_folder(), creators.texts, creators.named_in, agreed=agreed
            )
        except ClassifierError as error:
            raise FeedauditError(f"{error} The run is left as it is.") from error

    def close(self, reason: Reason) -> Manifest:
        """Record the erasures, derive the steps again, and seal them."""
        change, manifest = self._change, self._recorded()
        if detector := manifest.campaign.classifier.detector:
            manifest = manifest.with_detector(detector.without(self._words))
        manifest = manifest.without_quotes(self._creators.are_quoted_by)
        if not self._journals:
            return close_seal(change, manifest, reason)
        manifest = rebuild(change, manifest, reason, at_least=count_rows(self._folder))
        if not manifest.closed and (seal := read_seal(RunFolder(change.draft))):
            # Its earlier closings are of journals that will no longer be there.
            write_seal(change, seal, closings=[])
        return manifest

    def _recorded(self) -> Manifest:
        """Each listed erasure counts all steps that have its stand-in now, in whichever part."""
        creators, steps = self._creators, Counter[str]()
        for author, count in creators.authors.items():
            steps[creators.stand_in(author)] += count
        times = {one.time for one in creators.listed}
        erasures = [erasure for erasure in self._manifest.erasures if erasure.time not in times]
        latest = {creators.stand_in(one.author): one.time for one in creators.listed}
        erasures += [Erasure(time=time, steps=steps[author]) for author, time in latest.items()]
        if creators.listed:
            listed = erased_list.as_bytes(creators.listed)
            self._write(self._folder.path / erased_list.FILE_NAME, listed)
        erasures.sort(key=lambda erasure: erasure.time)
        return self._manifest.model_copy(update={"erasures": erasures})

    def _write(self, path: Path, content: bytes) -> None:
        if not self._preview:
            self._change.write(path, content)

    def _remove(self, path: Path) -> None:
        if (drafted := self._change.current(path)) != path:
            drafted.unlink(missing_ok=True)
        self._change.removed.add(path)

    def _files(self) -> dict[str, Path]:
        """By their names in the run, with any folder that is closed to us.

        One of its folders may be a link to another disk.
        """
        run, draft = self._folder.path, self._change.draft
        names = {
            path.relative_to(top).as_posix()
            for top in (run, draft)
            for pattern in ("**/*", *_LINKED_FOLDERS)
            for path in top.glob(pattern)
            if not is_staged(top, path) and (os.path.isfile(path) or _is_closed(path))  # noqa: PTH113
        }
        return {name: run / name for name in sorted(names)}

    def _copies(self, session_id: str) -> list[Path]:
        """The longer first. After a crash, that may be either."""
        places = self._folder.journal(session_id), self._folder.spool(session_id)
        sizes = {p: now.stat().st_size for p in places if (now := self._change.current(p)).exists()}
        return sorted(sizes, key=lambda path: -sizes[path])

    def _imported_ids(self) -> Iterator[tuple[str, str]]:
        for steps in read_parts(self._folder, ["item_id", "author"]).to_batches():
            for row in steps.to_pylist():
                if row["item_id"] and self._creators.made(row["author"]):
                    yield row["item_id"], row["author"]

    def _author(self, values: Values) -> str | None:
        """Another tool may have logged a post's author in only some of its rows."""
        return values.get("author") or self._authors_by_id.get(values.get("item_id", ""))

    def _posts(self) -> Iterator[tuple[str | None, Values]]:
        if not self._journals:
            for steps in stream_steps(self._folder):
                yield from ((self._author(row), row) for row in steps.to_pylist())
        for longer, *_ in self._journals.values():
            authors: dict[int, str | None] = {}
            for record in read_session(self._change.current(longer)):
                if record["type"] == "seen":
                    authors[record["step"]] = record["author"]
                if record["type"] == "seen" or record["type"] == "scored":
                    yield authors.get(record["step"]), record

    def _dumps_that_show(self, files: dict[str, Path]) -> Iterator[str]:
        reader = DumpReader(self._creators, self._manifest.campaign.profile())
        for name, path in files.items():
            is_dump = name.endswith(".xml") and _SCREEN.fullmatch(name)
            if is_dump and reader.shows_them(self._change.current(path)):
                yield stem(name)

    def _erased_values(self, session_id: str, values: Values, named: set[int]) -> dict[str, Any]:
        """`named` has the steps that earlier records of the same copy have changed."""
        creators, step = self._creators, values.get("step")
        if step is None:
            return creators.without(values, own=False)
        if creators.made(self._author(values)):
            self._own[session_id].add(step)
        own = step in self._own[session_id]
        new = creators.without(values, own=own, named=step in named)
        if new | {"next": None} != {**values, "next": None}:
            named.add(step)
            self._touched[session_id].add(step)
        if self.erased.add_examples(creators, values, own=own):
            self._doubtful[session_id].add(step)
        return new

    def _erased_rows(self) -> Iterator[pa.Table]:
        """An import has no journals."""
        for steps in stream_steps(self._folder):
            rows = steps.to_pylist()
            yield as_table([self._erased_values(row["session_id"], row, set()) for row in rows])

    def _erase_journals(self, session_id: str, copies: list[Path]) -> None:
        done: dict[bytes, bytes] = {}
        for path in copies:
            content = self._change.current(path).read_bytes()
            if content not in done:
                done[content] = self._erased_journal(session_id, path, content)
            if done[content] != content:
                self._write(path, done[content])

    def _erased_journal(self, session_id: str, path: Path, content: bytes) -> bytes:
        """A record that does not change keeps its bytes."""
        before, named = list(read_session(self._change.current(path))), set[int]()
        after = [self._erased_values(session_id, record, named) for record in before]
        touched, latest, lines = self._touched[session_id], -1, []
        for old, new, line in zip(before, after, content.split(b"\n"), strict=False):
            latest = new["step"] if new["type"] == "seen" else latest
            if stems := set(map(stem, new.get("files", ()))):
                # A screen that stopped the phone may lie over the last post seen, or over the next.
                steps = {new["step"]} if "step" in new else {latest, latest + 1}
                if steps & touched or stems & self._screens:
                    self._screens |= stems
                    new["files"] = {}
            if new["type"] == "scored" and "item_id" in new and new["item_id"] is None:
                del new["item_id"]
            lines.append(line if new == old else stamped(checked(new)).encode())
        self._check_resumable(session_id, after)
        return b"".join(line + b"\n" for line in lines)

    def _may_replay(self) -> bool:
        return self._manifest.state != "finished" and not self._manifest.merged

    def _check_resumable(self, session_id: str, records: list[Any]) -> None:
        (assignment,) = (a for a in self._manifest.sessions if a.session_id == session_id)
        if not (self._may_replay() and self._manifest.lab(assignment.lab).virtual):
            return
        pathway = Pathway()
        for record in records:
            pathway.apply(record)
        if pathway.on_screen and pathway.on_screen.number in self._touched[session_id]:
            raise InputError(
                f"{self._folder.path}: the virtual phone of account '{assignment.account}' still "
                "shows this creator's post, so nothing was changed. Resume the run first."
            )

    def _remove_screens(self, files: dict[str, Path]) -> None:
        folder = self._folder
        # A crash can leave a step's files on disk before its journal names them.
        self._screens |= {
            place(session_id, step, "").relative_to(folder.path).as_posix()
            for session_id, steps in self._touched.items()
            for step in steps
            for place in (folder.evidence, folder.captured)
        }
        for name, path in files.items():
            if stem(name) in self._screens and _SCREEN.fullmatch(name):
                self._remove(path)
                self.erased.files_removed += 1

    def _virtual_labs(self) -> None:
        manifest, creators = self._manifest, self._creators
        places = {
            lab.name: place
            for position, lab in enumerate(manifest.labs)
            if self._change.current(place := self._folder.virtual_lab(position)).exists()
        }
        shown, new_ids = set(), next(iter(creators.listed), erased_list.ErasedCreator())
        for assignment in manifest.sessions:
            if (steps := self._own[assignment.session_id]) and assignment.lab in places:
                lab = self._change.current(places[assignment.lab])
                ledger = read_impressions(lab, assignment.device)
                shown |= {ledger[step].item_id for step in steps if step < len(ledger)}

        def new_id(item_id: str) -> str:
            # An unfinished lab replays its ledgers, so it needs the ids that it made up.
            keep = self._may_replay() or STAND_IN.fullmatch(item_id)
            return item_id if keep else new_ids.hashed(item_id)

        for place in places.values() if not self._preview else ():
            for path, content in without_posts(
                self._change.current(place),
                shown,
                made=lambda handle: creators.named_in(f"@{handle}"),
                masked=lambda text: masked(text, creators.mentions(text, False, True)),
                new_id=new_id,
            ):
                self._write(place / path.name, content)
            if self._may_replay():
                self._check_replay(self._change.current(place))

    def _check_replay(self, lab: Path) -> None:
        """A world that ranks posts by their words would serve others without the creator's."""
        try:
            with VirtualLab(lab):
                pass
        except FeedauditError as error:
            raise InputError(
                f"{self._folder.path}: its virtual lab could not go on without this creator's "
                "words, so nothing was changed. Finish the run first."
            ) from error

    def _other_files(self, files: dict[str, Path]) -> None:
        run, erased = self._folder.path, self.erased
        codes = (item_codes(run, self._manifest, steps) for steps in (self._own, self._touched))
        outputs = OutputEraser(self._creators, SheetEraser(self._creators, *codes), self._words)
        exports = tuple(n.removesuffix(FILE_NAME) for n in files if n.endswith(f"/{FILE_NAME}"))
        unknown = []
        for name, path in files.items():
            if _DISPENSABLE.fullmatch(name):
                self._remove(path)
            elif _OWN.fullmatch(name):
                continue
            elif name == REPLIES:
                kept = judge_log.erased_log(path, self._touched, self._creators.are_quoted_by)
                if kept != path.read_bytes():
                    self._write(path, kept)
                    erased.edited.append(name)
            elif name.startswith(exports) or not (edit := outputs.edit(path)):
                unknown.append(name)
            else:
                if not edit.new:
                    self._remove(path)
                    erased.removed.append(name)
                elif edit.new != edit.old:
                    self._write(path, edit.new)
                    erased.edited.append(name)
                if edit.in_remarks:
                    unknown.append(name)
        for name in unknown:
            if outputs.is_erased_picture(files[name]):
                self._remove(files[name])
                erased.files_removed += 1
            else:
                erased.unchecked.append(name)
