"""Finding a creator's name in text, however it is written there."""

import re
import unicodedata
from bisect import bisect_left, bisect_right
from collections.abc import Iterable
from functools import cache
from itertools import accumulate

import pyarrow as pa
import pyarrow.compute as pc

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

    def sub(self, mask: str, text: str) -> str:
        matches = list(self._pattern.finditer(_folded(text)))
        if not matches:
            return text
        starts = list(accumulate((len(_fold(char)) for char in text), initial=0))
        kept, end = [], 0
        for match in matches:
            kept.append(text[end : bisect_right(starts, match.start()) - 1])
            # A mark that follows the last letter goes with it.
            end = bisect_right(starts, starts[bisect_left(starts, match.end())]) - 1
        return mask.join([*kept, text[end:]])


def bare_letters(name: str) -> str:
    """What `all_bare_letters` must hold for a text that has this name in it."""
    letters = _folded(_letters(name))
    return "".join(filter(str.isalnum, unicodedata.normalize("NFKD", letters)))


def all_bare_letters(texts: pa.ChunkedArray) -> list[str | None]:
    """Few texts hold a name, and these show which far faster than a pattern for each name."""
    texts = pc.utf8_lower(pc.utf8_normalize(texts, "NFKD"))
    for letter in "ßςı":
        texts = pc.replace_substring(texts, letter, _fold(letter))
    return list(pc.replace_substring_regex(texts, r"[^\pL\pN]", "").to_pylist())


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
