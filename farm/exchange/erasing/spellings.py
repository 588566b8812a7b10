"""The ways to write one creator's name, and where each of them can be nothing but that name."""

import re
import unicodedata
from dataclasses import dataclass
from functools import cache
from typing import Literal

from classifiers.cleaning import clean
from farm.store.names import english_words, is_everyday_word

Place = Literal["handle", "anywhere", "english", "capitals", "hashtag", "bare"]
"""Where a spelling is taken for the person.

handle    after an at sign, in a profile's link, or in a sound's credit
anywhere  as a word of its own, since no language has such a word
english   as a word of English text, since English has no such word
capitals  with a capital on each of its words
hashtag   also within a hashtag, if one of the three above holds
bare      even where it may be an ordinary word, since the user asked for that
"""

_COMMON_WORDS = 10_000
_NEWER_THAN_THE_WORD_LIST = {
    *("instagram", "facebook", "snapchat", "whatsapp", "selfie", "hashtag", "vlogger"),
    *("influencer", "skincare", "mukbang", "unboxing", "storytime", "livestream"),
}
_SLOGAN = re.compile(r"[|•·(]| [-–] |[\s._]off?i[cz]i[ae]l+e?$")
_TELLING_NUMBER = re.compile(r"(?!(?:19|20)\d\d$)\d{3,}")


@dataclass(frozen=True)
class Spelling:
    """All about a spelling but its letters. One that is `guessed` may be another creator's name."""

    sure: frozenset[Place]
    guessed: bool = False


@cache
def fold_letter(char: str) -> str:
    """Without its case or style. An invisible character gives nothing."""
    kind = unicodedata.category(char)
    if char.isspace():
        return " "
    if kind == "Cf" or "\ufe00" <= char <= "\ufe0f":
        return ""
    plain = char if kind[0] == "S" else unicodedata.normalize("NFKD", char)
    return unicodedata.normalize("NFD", plain.casefold())


def fold(text: str) -> str:
    return (
        text.lower() if text.isascii() and text.isprintable() else "".join(map(fold_letter, text))
    )


def fold_name(name: str | None) -> str:
    """A name as it is compared: without its case, its spacing or a leading at sign."""
    folded = " ".join(fold(name or "").split())
    return folded.removeprefix("@") or folded or (name or "").strip()


def spellings_of(name: str) -> dict[str, Spelling]:
    """The folded name. A display name also gives its words, and the handles made from them."""
    whole = fold_name(name)
    spellings: dict[str, Spelling] = {}
    if not re.fullmatch(r"[\w.]*", whole):
        core = re.sub(r"^[\W_]+|[^\w\u0300-\u036f]+$", "", _SLOGAN.split(whole)[0])
        for form in {core, _without_accents(core)} if len(core) >= 3 else ():
            spellings |= _made_from(form)
    return spellings | {whole: Spelling(frozenset(_sure_without_a_sign(whole) | {"handle"}))}


def _made_from(core: str) -> dict[str, Spelling]:
    words, sure = core.split(), _sure_without_a_sign(core)
    if len(words) < 2 or len(core) < 6:
        return {core: Spelling(frozenset(sure and sure | {"handle"}), guessed=True)}
    unusual = "english" in sure or any(map(_TELLING_NUMBER.fullmatch, words))
    spellings = {core: Spelling(frozenset(sure | {"handle"}), guessed=True)}
    for handle in (between.join(words) for between in ("", ".", "_", "-")):
        own = _sure_without_a_sign(handle) if unusual else set()
        spellings[handle] = Spelling(frozenset(own | {"handle"}), guessed=True)
    return spellings


def _sure_without_a_sign(spelling: str) -> set[Place]:
    plain = _without_accents(spelling)
    words = re.findall(r"[^\W_]+", plain)
    letters = "".join(words)
    if not any(map(str.isalpha, letters)):
        return set()
    if re.fullmatch(r"[\w.]+", plain) and not plain.strip(".").isalpha():
        # Not "mp3" or "e.g.", nor "_dog_", as some write a word that they stress.
        unusual = len(letters) >= (3 if "_" in plain.strip("_") else 5)
        if unusual and not plain.strip("._").isalpha():
            return {"anywhere", "hashtag"}
    sure: set[Place] = set()
    unknown = [word for word in words if word.isascii() and not is_ordinary(word)]
    if len(letters) >= 6 and any(len(word) >= 4 and word.isalpha() for word in unknown):
        sure |= {"english"} if _is_a_phrase(letters[:100]) else {"english", "hashtag"}
    if len(words) > 1 and " " in plain and len(letters) >= 6 and not all(map(_is_common, words)):
        sure.add("capitals")
    return sure


def is_ordinary(word: str) -> bool:
    """Whether English has this folded word."""
    return is_everyday_word(word) or word in _NEWER_THAN_THE_WORD_LIST or clean(f"#{word}") is None


def _is_common(word: str) -> bool:
    if word.isdigit():
        return not _TELLING_NUMBER.fullmatch(word)
    return _ranks().get(word, _COMMON_WORDS) < _COMMON_WORDS


@cache
def _is_a_phrase(letters: str) -> bool:
    """Such as "doglover", which as a hashtag is everyone's."""
    cuts = (cut for cut in range(3, min(len(letters), 20) + 1) if _is_common(letters[:cut]))
    return not letters or any(_is_a_phrase(letters[cut:]) for cut in cuts)


@cache
def _ranks() -> dict[str, int]:
    return {word: rank for rank, word in enumerate(english_words())}


def _without_accents(folded: str) -> str:
    return re.sub(r"(?<=[a-z])[\u0300-\u036f]+", "", folded)
