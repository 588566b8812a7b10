"""One creator's traces: which values are theirs, and what takes the place of each."""

import hashlib
import re
import secrets
import unicodedata
from collections.abc import Iterable, Mapping
from typing import Any

from farm.data.columns import COLUMNS, Privacy, names_of

MASK = "[erased]"

# Under this many characters, a name is masked only as a whole word, or "Al" would spoil "always".
_SHORT_NAME = 6
# With fewer plain words, the same caption under another name is no copy: "#fyp", "wait for it".
_WORDS_OF_A_COPY = 4

_PRIVACY = {column.name: column.privacy for column in COLUMNS}
"""By column. A journal's key has its column's name, apart from those below."""
_PRIVACY |= {"url": Privacy.POST, "card": Privacy.TEXT}
_PRIVACY |= dict.fromkeys(("error", "reason", "detail", "message"), Privacy.ERROR)

_READABLE = (Privacy.TEXT, Privacy.SOUND, Privacy.ERROR, Privacy.PRIVATE)


def plain_name(name: str | None) -> str:
    """A name as it is compared: without its case, its spacing or a leading at sign."""
    folded = unicodedata.normalize("NFKC", name or "").casefold()
    return " ".join(folded.split()).removeprefix("@")


def squashed(name: str | None) -> str:
    """What a display name and the handle made from it have in common."""
    return "".join(filter(str.isalnum, plain_name(name)))


class Creator:
    """Known by their `posts`, as rows or records, and by any further `handles`."""

    def __init__(self, posts: Iterable[Mapping[str, Any]], handles: Iterable[str] = ()) -> None:
        names, words, spellings = set[str](), set[str](), set(handles)
        self._items = set[str | None]()
        for post in posts:
            names.add(post["author"])
            self._items.add(post.get("fingerprint"))
            words.update(filter(None, map(post.get, names_of(Privacy.TEXT))))
            # Their own sound's title gives the handle that goes with the display name.
            title = rf"- (\S+) \S+ {re.escape(post['author'])}$"
            spellings.update(re.findall(title, post.get("sound") or ""))
        self._names = set(map(plain_name, names))
        spellings = names | set(map(plain_name, spellings | names))
        patterns = map(_pattern, sorted(spellings, key=len, reverse=True))
        self._named = re.compile("|".join(patterns), re.IGNORECASE)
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


def _pattern(name: str) -> str:
    """It also matches the name as a handle or a hashtag: Jo Real, @jo.real and #joreal."""
    letters = [char for char in name if char.isalnum() or unicodedata.category(char)[0] == "M"]
    if not letters:
        return re.escape(name)
    spelt = r"[ ._\-]?".join(map(re.escape, letters))
    if len(letters) < _SHORT_NAME:
        spelt = f"(?<![a-z0-9]){spelt}(?![a-z0-9])"
    elif letters[-1].isdigit():
        spelt += r"(?!\d)"
    return spelt if name.isalnum() else f"{re.escape(name)}(?![a-z0-9])|{spelt}"


def _is_distinctive(text: str) -> bool:
    words = [word for word in text.split() if word[0] not in "#@"]
    # Some scripts put no space between words.
    return len(words) >= _WORDS_OF_A_COPY or len("".join(words)) >= 5 * _WORDS_OF_A_COPY
