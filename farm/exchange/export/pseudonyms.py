"""Keyed pseudonyms for creators, posts, and the people and links named in text."""

import hashlib
import os
import re
import secrets
import unicodedata
from collections.abc import Callable
from contextlib import suppress
from functools import lru_cache, partial
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

from farm.base import files
from farm.base.errors import InputError
from farm.base.inputs.text import read_bytes
from farm.exchange.export.names import (
    NamePattern,
    all_bare_letters,
    bare_letters,
    plain_name,
    spellings,
)
from farm.store.columns import Privacy, names_of, with_column

_IDENTITIES = (Privacy.CREATOR, Privacy.SOUND, Privacy.POST, Privacy.ITEM)
# The same for everyone: an advertiser's name may be kept, and must not lead to a pseudonym.
_OWN_NAME = "[creator]"
_KEY_FILE = "export.key"
# `\w` lacks the combining marks and joiners that many scripts write within a word. Those past the
# first plane are slow to test, so they are looked for only after an at sign.
_MARKS = [char for char in map(chr, range(0x20000)) if unicodedata.category(char)[0] == "M"]
_WORD = r"\w\u200c\u200d" + "".join(mark for mark in _MARKS if mark <= "\uffff")
_HANDLE = _WORD + "".join(mark for mark in _MARKS if mark > "\uffff")
_NAMING = re.compile(
    r"(?P<link>(?:https?://|www\.)\S+|(?<![\w.@-])(?:[a-z0-9-]+\.)+[a-z]{2,6}/\S+)"
    rf"|(?P<mail>(?<![{_WORD}.+-])[{_WORD}.+-]+@(?:[a-z0-9-]+\.)+[a-z]{{2,}}\b)"
    rf"|[@＠](?P<user>[{_HANDLE}.]*[{_HANDLE}])"
    r"|(?P<post>(?<!\d)\d{19}(?!\d))",
    re.IGNORECASE,
)
# Arrow finds the few texts that could hold any of those far faster than `re` reads them all.
_MAY_NAME = r"(?i)[@＠/]|www\.|\d{19}"


def run_key(run: Path) -> bytes:
    """The run's own secret. It stays behind, so exports of one run agree and none can be undone."""
    path = run / _KEY_FILE
    if not path.exists():
        draft = run / f".{_KEY_FILE}.{os.getpid()}"
        try:
            draft.touch(mode=0o600)
            draft.write_text(secrets.token_hex(32))
            files.sync(draft)
        except OSError as error:
            raise InputError(
                f"{path}: the key to the pseudonyms cannot be stored ({error.strerror}). Export "
                "from a copy of the run that you can write to."
            ) from error
        # A link fails if another export has just made the key. Not every disk has links.
        with suppress(OSError):
            os.link(draft, path)
        draft.unlink() if path.exists() else draft.rename(path)
    key = read_bytes(path, limit=2**20).strip()
    if not re.fullmatch(rb"[0-9a-f]{64}", key):
        raise InputError(f"{path}: damaged. Restore it, or remove it to get new pseudonyms.")
    return key


def with_pseudonyms(steps: pa.Table, key: bytes, *, advertisers: bool) -> pa.Table:
    """With `advertisers`, an ad keeps its author's name.

    Its other pseudonyms then differ from those of the same sound or post outside an ad, which
    would tie that name to a creator's pseudonym.
    """
    keyed = hashlib.blake2b(key=key, digest_size=8)

    def pseudonym(kind: str, value: str) -> str:
        digest = keyed.copy()
        digest.update(f"{kind} {value}".encode())
        return f"{kind}_{digest.hexdigest()}"

    def in_text(match: re.Match[str]) -> str:
        """Mentions and links keep their form, so that scoring drops them as it did in the run."""
        if match["link"]:
            return f"https://{pseudonym('link', match['link'])}.invalid"
        if match["post"]:
            return pseudonym("post", match["post"])
        return "@" + pseudonym("user", (match["user"] or match["mail"]).casefold())

    masked = _without_own_names(steps)
    masked = changed(masked, Privacy.TEXT, partial(_NAMING.sub, in_text), only=_MAY_NAME)
    is_ad = pc.fill_null(pc.equal(steps["kind"], "ad"), False)
    for kind in _IDENTITIES:
        masked = changed(masked, kind, named := partial(pseudonym, kind))
        if advertisers:
            ads = steps if kind is Privacy.CREATOR else changed(masked, kind, named)
            for column in names_of(kind):
                masked = with_column(masked, column, pc.if_else(is_ad, ads[column], masked[column]))
    return masked


def _without_own_names(steps: pa.Table) -> pa.Table:
    """A creator's name in their own text would undo the pseudonym beside it."""
    authors, sounds = steps["author"].to_pylist(), steps["sound"].to_pylist()
    names = list(map(_names_of, authors, sounds))
    for column in names_of(Privacy.TEXT):
        if steps[column].null_count == len(steps):
            continue
        letters = all_bare_letters(steps[column])
        named = [
            row
            for row, (text, own) in enumerate(zip(letters, names, strict=True))
            if text is not None and any(core in text for core in own.values())
        ]
        if named:
            texts = steps[column].to_pylist()
            for row in named:
                texts[row] = _outside_mentions(NamePattern(names[row]), texts[row])
            steps = with_column(steps, column, texts)
    return steps


@lru_cache(maxsize=2**16)
def _names_of(author: str | None, sound: str | None) -> dict[str, str]:
    """Each spelling, with its letters alone."""
    forms = spellings(author, sound) if author and plain_name(author) else ()
    return {name: bare_letters(name) for name in forms}


def _outside_mentions(name: NamePattern, text: str) -> str:
    """Mentions and links get pseudonyms of their own, which must agree between posts."""
    parts, end = [], 0
    for match in _NAMING.finditer(text):
        parts += [name.sub(_OWN_NAME, text[end : match.start()]), match[0]]
        end = match.end()
    return "".join([*parts, name.sub(_OWN_NAME, text[end:])])


def changed(
    steps: pa.Table, privacy: Privacy, change: Callable[[str], str], *, only: str | None = None
) -> pa.Table:
    """In the columns of that class, change each distinct text once, or those that match `only`."""
    for column in (name for name in names_of(privacy) if steps[name].null_count < len(steps)):
        encoded = steps[column].combine_chunks().dictionary_encode()
        texts = encoded.dictionary
        chosen = pc.match_substring_regex(texts, only) if only else None
        some = texts if chosen is None else texts.filter(chosen)
        new = pa.array(list(map(change, some.to_pylist())), pa.string())
        texts = new if chosen is None else pc.replace_with_mask(texts, chosen, new)
        steps = with_column(steps, column, texts.take(encoded.indices))
    return steps
