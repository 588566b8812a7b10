"""A session's journal without a creator, and the evidence that goes with their posts."""

import html
import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from farm.data.folder import RunFolder
from farm.data.journal import stamped
from farm.data.records import checked, read_session
from farm.erasing.creator import Creator

_SHOWN_IN_A_DUMP = re.compile(r'\b(?:text|content-desc|hint)="([^"]+)"')


@dataclass
class ErasedJournal:
    """A journal without a creator. `own` are their steps, and `touched` also those that name them.

    `evidence` holds the paths, in the run and without their endings, of the screens that must go.
    """

    records: list[dict[str, Any]] = field(default_factory=list)
    own: set[int] = field(default_factory=set)
    touched: set[int] = field(default_factory=set)
    evidence: set[str] = field(default_factory=set)

    def content(self) -> bytes:
        return "".join(f"{line}\n" for line in map(stamped, self.records)).encode()


def dumps_that_show(folder: RunFolder, creator: Creator) -> set[str]:
    """A dump also holds the posts before and after the one on screen."""
    stems = set()
    for dump in (folder.path / "evidence").rglob("*.xml"):
        shown = _SHOWN_IN_A_DUMP.findall(dump.read_text(encoding="utf-8", errors="replace"))
        if creator.appears_in(html.unescape("\n".join(shown))):
            stems.add(stem(dump.relative_to(folder.path).as_posix()))
    return stems


def stem(name: str) -> str:
    return name.rpartition(".")[0]


def erase_journal(path: Path, creator: Creator, dumps: set[str]) -> ErasedJournal:
    records: list[dict[str, Any]] = [dict(record) for record in read_session(path)]
    erased = ErasedJournal()
    erased.own = {r["step"] for r in records if r["type"] == "seen" and creator.made(r["author"])}
    for record in records:
        new = creator.without(record, own=record.get("step") in erased.own)
        if "step" in record and new | {"next": None} != record | {"next": None}:
            erased.touched.add(record["step"])
        erased.records.append(_without_absent_keys(new))
    latest = -1
    for record in erased.records:
        latest = record["step"] if record["type"] == "seen" else latest
        if "files" in record:
            # A screen that stopped the phone may lie over the last post seen, or over the next.
            steps = {record["step"]} if "step" in record else {latest, latest + 1}
            stems = set(map(stem, record["files"]))
            if steps & erased.touched or stems & dumps:
                erased.evidence |= stems
                record["files"] = {}
    return erased


def _without_absent_keys(record: dict[str, Any]) -> dict[str, Any]:
    """In `scored`, what a post lacks is left out, since some of its keys cannot be null."""
    if record["type"] == "scored":
        record = {key: value for key, value in record.items() if value is not None}
    checked(record)
    return record
