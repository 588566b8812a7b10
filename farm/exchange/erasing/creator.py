"""One creator's traces in rows, journals and dumps, and what takes the place of each."""

import hashlib
import html
import re
import secrets
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from farm.store.columns import COLUMNS, Privacy, names_of
from farm.store.folder import RunFolder
from farm.store.journal import stamped
from farm.store.names import NamePattern, plain_name, spellings, squashed
from farm.store.records import checked, read_session

MASK = "[erased]"

# With fewer plain words, the same caption under another name is no copy: "#fyp", "wait for it".
_WORDS_OF_A_COPY = 4

_PRIVACY = {column.name: column.privacy for column in COLUMNS}
"""By column. A journal's key has its column's name, apart from those below."""
_PRIVACY |= {"url": Privacy.POST, "card": Privacy.TEXT}
_PRIVACY |= dict.fromkeys(("error", "reason", "detail", "message"), Privacy.ERROR)

_READABLE = (Privacy.TEXT, Privacy.SOUND, Privacy.ERROR, Privacy.PRIVATE)
_SHOWN_IN_A_DUMP = re.compile(r'\b(?:text|content-desc|hint)="([^"]+)"')


class Creator:
    """A person to erase, known by their `posts`, as rows or records, and any further `handles`."""

    def __init__(self, posts: Iterable[Mapping[str, Any]], handles: Iterable[str] = ()) -> None:
        names, words, written = set[str](), set[str](), set(handles)
        self._items = set[str | None]()
        for post in posts:
            names.add(post["author"])
            self._items.add(post.get("fingerprint"))
            words.update(filter(None, map(post.get, names_of(Privacy.TEXT))))
            written |= spellings(post["author"], post.get("sound"))
        self._names, self._named = set(map(plain_name, names)), NamePattern(written)
        own = sorted(filter(_is_distinctive, words), key=len, reverse=True)
        self._copied = re.compile("|".join(map(re.escape, own))) if own else None
        # It is never stored, so no replacement can be traced back.
        self._key = secrets.token_bytes(32)

    def made(self, author: str | None) -> bool:
        return plain_name(author) in self._names

    def has_handle(self, handle: str) -> bool:
        return squashed(handle) in map(squashed, self._names)

    def masked(self, text: str) -> str:
        return self._named.sub(MASK, self._copied.sub(MASK, text) if self._copied else text)

    def appears_in(self, text: str) -> bool:
        return self.masked(text) != text

    def replacement(self, value: str) -> str:
        """Alike for like values, so that counts of creators and of repeats stay the same."""
        return "erased-" + hashlib.blake2b(value.encode(), key=self._key, digest_size=8).hexdigest()

    def without(self, values: dict[str, Any], *, own: bool) -> dict[str, Any]:
        """A row or a record without the creator. It is `own` if it is of one of their posts."""
        return {key: self._value(key, value, own) for key, value in values.items()}

    def _value(self, key: str, value: Any, own: bool) -> Any:
        if key in ("readings", "marks", "next"):
            kept = self.without(value, own=own)
            return {name: part for name, part in kept.items() if part is not None}
        privacy = _PRIVACY.get(key, Privacy.OPEN)
        if not isinstance(value, str) or privacy in (Privacy.OPEN, Privacy.MODEL):
            return value
        if privacy is Privacy.ITEM:
            # A step's records also name the item that came next.
            return self.replacement(value) if value in self._items else value
        if not own:
            readable = privacy in _READABLE and not key.endswith("_embedding")
            return self.masked(value) if readable else value
        if privacy is Privacy.CREATOR:
            return self.replacement(plain_name(value))
        # That there was an error stays known. Its words may quote the post's link.
        return MASK if privacy is Privacy.ERROR else None


def _is_distinctive(text: str) -> bool:
    words = [word for word in text.split() if word[0] not in "#@"]
    # Some scripts put no space between words.
    return len(words) >= _WORDS_OF_A_COPY or len("".join(words)) >= 5 * _WORDS_OF_A_COPY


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
