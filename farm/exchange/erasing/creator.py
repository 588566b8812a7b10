"""The traces of erased creators in a run's rows and records, and what takes the place of each."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import lru_cache
from typing import Any

from classifiers.detector import words_of
from farm.exchange.erasing.erased_list import ErasedCreator
from farm.exchange.erasing.mentions import HANDLE_AND_NAME, Mention, Mentions, finder, masked
from farm.exchange.erasing.spellings import Spelling, fold, fold_name, is_ordinary, spellings_of
from farm.store.columns import COLUMNS, OTHER_COLUMNS, Privacy
from farm.store.manifest import MASK, STAND_IN, Manifest

Values = Mapping[str, Any]
"""A row, a journal's record, or a part of one."""

_PRIVACY = {column.name: column.privacy for column in COLUMNS}
"""By column. A journal's key has its column's name, apart from those below."""
_PRIVACY |= {"url": Privacy.POST, "card": Privacy.TEXT}
_PRIVACY |= dict.fromkeys(("error", "reason", "detail", "message"), Privacy.ERROR)
_PRIVACY["unit"] = Privacy.OPEN  # It names an account's phone, and never a creator.
_NESTED = ("readings", "marks", "next")
_POSTED = [
    name
    for name, privacy in _PRIVACY.items()
    if privacy in (Privacy.TEXT, Privacy.SOUND, Privacy.PRIVATE) and name != OTHER_COLUMNS
]

# Shorter texts are everyone's: "#fyp", "wait for it".
_OPENING = 20
_LINK_OR_ID = re.compile(r"\S*(?:://|@|\w\.\w+/)\S*|\d{15,}")


def without_erasable(record: Values) -> dict[str, Any]:
    """What no erasure changes, by which two copies of a record are known to be one."""
    return {
        key: value
        for key, value in record.items()
        if value is not None
        and key not in (*_NESTED, "files", "crc")
        and _PRIVACY.get(key, Privacy.OPEN) in (Privacy.OPEN, Privacy.MODEL)
    }


class Creators:
    """All whom a run has erased, or is to erase. `survey` must see its posts before anything else.

    `aliases` give the stand-in that a folded name, a fingerprint or another stand-in already has
    in some copy of the run. `recorded` are erasures whose names are known only by their hashes.
    """

    def __init__(
        self, manifest: Manifest, recorded: Sequence[ErasedCreator], aliases: Mapping[str, str] = {}
    ) -> None:
        self.listed = [one.model_copy(deep=True) for one in recorded]
        self.authors = Counter[str]()
        """How many steps each has, by the name that is stored."""
        self.texts = set[str]()
        """All that the creators posted, and each text of others that named them."""
        self.replaced: dict[str, str] = {}
        """What has become of each of those that no step has any more."""
        self.sought = list(recorded)
        """Those whose hashes are tried on every text, which is slow."""
        self._manifest, self._aliases = manifest, aliases
        self._spellings: dict[str, Spelling] = {}
        self._fingerprints: dict[str, str] = {}
        self._by_opening: dict[str, list[str]] = defaultdict(list)
        self._lost_words, self._kept_words = set[str](), set[str]()
        self._of = lru_cache(None)(self._listed_as)
        self.mentions = lru_cache(2**16)(self._mentions_in)

    def add(self, name: str, handles: Iterable[str] = (), *, bare: bool = False) -> ErasedCreator:
        """Someone who was erased before keeps their place in the list."""
        if (one := self._listed_as(name)) is None:
            self.listed.append(one := ErasedCreator())
            one.name = one.new_stand_in(fold_name(name), self._manifest.digest)
            one.author = self._aliases.get(fold_name(name), one.name)
        for written in (name, *handles):
            self._add_spellings(one, written, bare=bare)
        return one

    def _add_spellings(self, one: ErasedCreator, name: str, *, bare: bool) -> None:
        for text, spelling in spellings_of(name).items():
            own = Spelling(spelling.sure | {"bare"}, spelling.guessed) if bare else spelling
            self._spellings[text] = one.add(text, own)
            if own.sure - {"handle"}:
                self._lost_words |= words_of(text) | words_of(name)

    def _listed_as(self, author: str) -> ErasedCreator | None:
        name = fold_name(author)
        return next((one for one in self.listed if one.hashed(name) == one.name), None)

    def has_name(self, name: str) -> bool:
        return self._of(name) is not None

    def made(self, author: str | None) -> bool:
        """Also if the name has its stand-in already, since a step may have gone on since then."""
        return bool(author and (STAND_IN.fullmatch(author) or self._of(author)))

    def stand_in(self, author: str) -> str:
        erased = one.author if (one := self._of(author)) else author
        return self._aliases.get(erased, erased)

    def survey(self, posts: Iterable[tuple[str | None, Values]]) -> None:
        """Take in each row, or each record that has a post's words, with that post's author."""
        others_texts, sounds = set[int](), set[str]()
        for author, post in posts:
            texts = list(filter(None, map({**post, **post.get("readings", {})}.get, _POSTED)))
            self.authors.update(filter(None, [post.get("author")]))
            sounds.update(filter(None, [post.get("sound")]))
            if author and self.made(author):
                self.texts.update(texts)
                if seen := post.get("fingerprint"):
                    self._fingerprints[seen] = self._new_fingerprint(author, seen)
            else:
                others_texts.update(map(hash, texts))
        self.replaced = {text: MASK for text in self.texts if hash(text) not in others_texts}
        for text in self.texts:
            self._by_opening[text[:_OPENING]] += [text] * _is_more_than_a_phrase(text)
        for credit in filter(None, (HANDLE_AND_NAME.search(fold(sound)) for sound in sounds)):
            if one := self._of(credit[2]):
                self._add_spellings(one, credit[1], bare=False)
        others = {fold_name(author) for author in self.authors if not self.made(author)}
        finders = [finder(self._spellings), *(one.find for one in self.sought)]
        classifier = self._manifest.campaign.classifier
        english = {classifier.language, *classifier.languages} == {"en"}
        self._mentions = Mentions(finders, others, english=english)

    def _new_fingerprint(self, author: str, fingerprint: str) -> str:
        """Alike for like posts, so that counts of repeats stay the same."""
        one = self._of(author)
        if one and not (fingerprint in self._aliases or STAND_IN.fullmatch(fingerprint)):
            fingerprint = one.new_stand_in(fingerprint, self._manifest.digest)
        return self._aliases.get(fingerprint, fingerprint)

    def _mentions_in(self, text: str, sound: bool = False, posted: bool = True) -> list[Mention]:
        return self._mentions.find(text, sound=sound, posted=posted)

    def named_in(self, text: str, *, sound: bool = False, posted: bool = False) -> bool:
        return any(mention.sure for mention in self.mentions(text, sound, posted))

    def show_in(self, text: str) -> bool:
        """Whether a line of ours names them, or quotes the opening of a text that is erased."""
        openings = (text[start : start + _OPENING] for start in range(len(text) - _OPENING + 1))
        quoted = (own for opening in openings for own in self._by_opening.get(opening, ()))
        return self.named_in(text) or any(own in self.replaced for own in quoted)

    def are_quoted_by(self, example: str) -> bool:
        """An example of a post may also be a short text of theirs, or any part of a longer one."""
        is_part = _is_more_than_a_phrase(example) and any(example in own for own in self.replaced)
        return is_part or example in self.replaced or self.show_in(example)

    def words_to_forget(self) -> set[str]:
        """Those of their names, and any unusual word that only they used."""
        theirs = {word for text in self.replaced for word in words_of(text)} - self._kept_words
        return self._lost_words - self._kept_words | {w for w in theirs if not is_ordinary(w)}

    def without(self, values: Values, *, own: bool, named: bool = False) -> dict[str, Any]:
        """A row or a record without them. Its post is their `own`, or has `named` them already."""
        named = named or any(
            self.named_in(text, sound=key == "sound", posted=True) for key, text in posted(values)
        )
        return {key: self._value(key, value, own, named) for key, value in values.items()}

    def _value(self, key: str, value: Any, own: bool, named: bool) -> Any:
        if key in _NESTED:
            kept = self.without(value, own=own, named=named)
            return {name: part for name, part in kept.items() if part is not None}
        if key == OTHER_COLUMNS and value:
            # Nothing says what they hold, so none stays beside the creator's own post.
            return None if own else [(name, self._other_cell(text, named)) for name, text in value]
        privacy = _PRIVACY.get(key, Privacy.OPEN)
        if not isinstance(value, str) or privacy in (Privacy.OPEN, Privacy.MODEL):
            return value
        if privacy is Privacy.ITEM:
            # A step's records also name the item that came next.
            return self._fingerprints.get(value, value)
        if privacy is Privacy.ERROR:
            # The kind of error stays known, since an analysis counts it.
            error = _LINK_OR_ID.sub(MASK, value) if own else value
            return masked(error, self.mentions(error, False, False))
        if own:
            return self.stand_in(value) if privacy is Privacy.CREATOR else None
        return self._of_another(key, value, named) if _is_readable(key) else value

    def _other_cell(self, text: str, named: bool) -> str:
        """A cell that is all of their name, or all of a text of theirs, is no chance likeness."""
        is_theirs = self.has_name(text) or (text in self.replaced and _is_more_than_a_phrase(text))
        return MASK if is_theirs else self._of_another(OTHER_COLUMNS, text, named)

    def _of_another(self, key: str, text: str, named: bool) -> str:
        """Like words in another's post are taken for theirs only if that post names them."""
        copies = self._copies(text) if named and key != "sound" else ()
        new = masked(text, [*self.mentions(text, key == "sound", True), *copies])
        if new != text:
            self.texts.add(text)
            self.replaced[text] = new
        self._kept_words |= words_of(new)
        return new

    def _copies(self, text: str) -> Iterator[Mention]:
        for start in range(len(text) - _OPENING + 1):
            for own in self._by_opening.get(text[start : start + _OPENING], ()):
                if text.startswith(own, start):
                    yield Mention(start, start + len(own), sure=True)


def posted(values: Values) -> Iterator[tuple[str, str]]:
    """The texts of a row or a record that a creator wrote or said, by their keys."""
    for key, value in values.items():
        if key in _NESTED:
            yield from posted(value)
        elif key == OTHER_COLUMNS:
            yield from ((key, text) for _, text in value or ())
        elif value and _is_readable(key):
            yield key, value


def _is_readable(key: str) -> bool:
    return key in _POSTED and not key.endswith("_embedding")


def _is_more_than_a_phrase(text: str) -> bool:
    return len(" ".join(word for word in text.split() if word[0] not in "#@")) >= _OPENING
