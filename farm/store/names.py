"""Finding a creator's name in text, however it is written there."""

import re
import unicodedata
from bisect import bisect_left, bisect_right
from collections.abc import Collection, Iterable
from functools import cache, lru_cache
from itertools import accumulate

MARKS = [char for char in map(chr, range(0x20000)) if unicodedata.category(char)[0] == "M"]
WORD = r"\w\u200c\u200d" + "".join(mark for mark in MARKS if mark <= "\uffff")
"""For a character class. `\\w` lacks the marks and joiners that many scripts write in a word."""

_WORD_OR_HASHTAG = re.compile(f"(#?)([{WORD}]+)")
# Under this many characters, a name matches only as a whole word, or "Al" would be in "always".
_SHORT_NAME = 6
_OFFICIAL = re.compile(r"(?i)[\s._]*off?i[cz]i[ae]l+e?$")
_BETWEEN_LETTERS = r"[\s._\-'’&]{0,3}"
# With the selectors that follow an emoji. Other marks are the vowels of their scripts.
_ACCENTS = re.compile(r"[\u0300-\u036f\ufe00-\ufe0f]")


def plain_name(name: str | None) -> str:
    """A name as it is compared: without its case, its spacing or a leading at sign."""
    folded = unicodedata.normalize("NFKC", name or "").casefold()
    return " ".join(folded.split()).removeprefix("@")


def squashed(name: str | None) -> str:
    """What a display name and the handle made from it have in common."""
    return "".join(filter(str.isalnum, plain_name(name)))


def spellings(author: str, sound: str | None) -> set[str]:
    """A post's author as shown, without "official" or a slogan, and as their own sound has it."""
    forms, sound = {author}, sound or ""
    if sound.endswith(f" {author}"):
        # "original sound - HANDLE by NAME", in any language.
        forms.update(re.findall(r"- (\S+) \S+ $", sound.removesuffix(author)))
    forms.add(author.replace("&", "and"))
    short = _OFFICIAL.sub("", re.split(r"[|•·(]| [-–] ", author)[0].strip())
    return forms | {short} if len(squashed(short)) >= _SHORT_NAME else forms


class NamePattern:
    """A pattern for some names, which also matches them as handles, hashtags and in other letters.

    So "Zoé Real" is found in @zoe.real and #ZoeReal, and in bold or wide letters.
    """

    def __init__(self, names: Iterable[str]) -> None:
        every = {form for name in names for form in (name.removeprefix("@"), plain_name(name))}
        longest_first = sorted(filter(_folded, every), key=lambda name: (-len(name), name))
        self._pattern = re.compile("|".join(map(_pattern, longest_first)) or "(?!)")

    def spans(self, text: str) -> list[tuple[int, int]]:
        """Where each name starts and ends in the text."""
        matches = list(self._pattern.finditer(_folded(text)))
        if not matches:
            return []
        starts = list(accumulate((len(_fold(char)) for char in text), initial=0))
        # A mark that follows the last letter goes with it.
        return [
            (
                bisect_right(starts, match.start()) - 1,
                bisect_right(starts, starts[bisect_left(starts, match.end())]) - 1,
            )
            for match in matches
        ]


class KnownNames:
    """Many names, of which a text holds few. This finds them far faster than a pattern for each.

    A short name or an everyday word says nothing in somebody else's post, so it is not found.
    """

    def __init__(self, names: Iterable[str]) -> None:
        self._names = {name for name in map(_bare, names) if len(name) >= _SHORT_NAME}
        self._lengths: dict[str, set[int]] = {}
        for name in self._names:
            self._lengths.setdefault(name[:_SHORT_NAME], set()).add(len(name))

    def possibly_in(self, text: str, own: Iterable[str]) -> frozenset[str]:
        """Those that the text may hold, and any of the `own` names, however plain."""
        words = _words(text)
        letters = "".join(word for _, word in words)
        starts = list(accumulate((len(word) for _, word in words), initial=0))
        names = {name for name in own if _bare(name) in letters}
        for start, (hashtag, _) in zip(starts, words, strict=False):
            for length in self._lengths.get(letters[start : start + _SHORT_NAME], ()):
                name = letters[start : start + length]
                whole = name in self._names and (hashtag or start + length in starts)
                if whole and not is_everyday_word(name):
                    names.add(name)
        return frozenset(names)


def is_everyday_word(word: str) -> bool:
    return word in english_words()


def english_words() -> Collection[str]:
    """From the most frequent."""
    import wordninja

    words: Collection[str] = wordninja.DEFAULT_LANGUAGE_MODEL._wordcost
    return words


def _words(text: str) -> list[tuple[str, str]]:
    """Each word, after its `#` if it has one."""
    return _WORD_OR_HASHTAG.findall(_folded(text).replace("_", " "))


@lru_cache(maxsize=2**16)
def _bare(name: str) -> str:
    return "".join(word for _, word in _words(name))


@cache
def _fold(char: str) -> str:
    """Without its case, accent or style. An invisible character gives nothing."""
    kind = unicodedata.category(char)
    if kind == "Cf":
        return ""
    plain = char if kind[0] == "S" else unicodedata.normalize("NFKD", char)
    return unicodedata.normalize("NFC", _ACCENTS.sub("", plain.casefold())).replace("ı", "i")


def _folded(text: str) -> str:
    return text.lower() if text.isascii() else "".join(map(_fold, text))


def _letters(name: str) -> str:
    return "".join(c for c in name if c.isalnum() or unicodedata.category(c)[0] == "M")


def _pattern(name: str) -> str:
    whole, letters = re.escape(_folded(name)), _folded(_letters(name))
    if not any(map(str.isalnum, letters)):
        return whole
    spelt = _BETWEEN_LETTERS.join(map(re.escape, letters))
    if len(letters) < _SHORT_NAME:
        spelt = f"(?<![a-z0-9]){spelt}(?![a-z0-9])"
    elif letters[-1].isdigit():
        spelt += r"(?!\d)"
    return spelt if name.isalnum() else f"(?<![a-z0-9]){whole}(?![a-z0-9])|{spelt}"
