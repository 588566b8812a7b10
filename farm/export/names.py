"""Finding a creator's name in text, however it is written there."""

import re
import unicodedata
from collections.abc import Iterable

# Under this many characters, a name matches only as a whole word, or "Al" would be in "always".
_SHORT_NAME = 6


def plain_name(name: str | None) -> str:
    """A name as it is compared: without its case, its spacing or a leading at sign."""
    folded = unicodedata.normalize("NFKC", name or "").casefold()
    return " ".join(folded.split()).removeprefix("@")


def squashed(name: str | None) -> str:
    """What a display name and the handle made from it have in common."""
    return "".join(filter(str.isalnum, plain_name(name)))


def spellings(author: str, sound: str | None) -> set[str]:
    """A post's author as shown, without a slogan after the name, and as their own sound has it."""
    found, sound = {author}, sound or ""
    if sound.endswith(f" {author}"):
        # "original sound - HANDLE by NAME", in any language.
        found.update(re.findall(r"- (\S+) \S+ $", sound.removesuffix(author)))
    short = re.split(r"[|•·(]| [-–] ", author)[0].strip()
    return found | {short} if len(squashed(short)) >= _SHORT_NAME else found


def name_pattern(names: Iterable[str]) -> re.Pattern[str]:
    """It also matches a name as a handle or a hashtag: Jo Real, @jo.real and #joreal."""
    every = {form for name in names for form in (name.removeprefix("@"), plain_name(name)) if form}
    longest_first = sorted(every, key=lambda name: (-len(name), name))
    return re.compile("|".join(map(_pattern, longest_first)), re.IGNORECASE)


def _pattern(name: str) -> str:
    letters = [char for char in name if char.isalnum() or unicodedata.category(char)[0] == "M"]
    if not any(map(str.isalnum, letters)):
        return re.escape(name)
    spelt = r"[ ._\-]?".join(map(re.escape, letters))
    if len(letters) < _SHORT_NAME:
        spelt = f"(?<![a-z0-9]){spelt}(?![a-z0-9])"
    elif letters[-1].isdigit():
        spelt += r"(?!\d)"
    return spelt if name.isalnum() else f"(?<![a-z0-9]){re.escape(name)}(?![a-z0-9])|{spelt}"
