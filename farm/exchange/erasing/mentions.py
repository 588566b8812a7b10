"""Where a text names an erased creator, and where it only may."""

import re
import unicodedata
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterable, Iterator, Mapping
from itertools import accumulate
from typing import NamedTuple

from classifiers.language import detect
from farm.exchange.erasing.spellings import Spelling, fold, fold_letter
from farm.store.manifest import MASK

Finder = Callable[[str], Iterable[tuple[int, int, Spelling]]]
"""Gives the start and end of each spelling in a folded text."""

_LOOK_BACK = 60
_PROFILE_LINK = re.compile(
    r"(?:tiktok\.com|instagram\.com|instagr\.am|youtube\.com|facebook\.com|twitter\.com|\bx\.com"
    r"|threads\.net|twitch\.tv|linktr\.ee|\bt\.me)/(?:c/|user/|stories/)?@?$"
)
_REST_OF_A_LINK = re.compile(r"(?:[/?]\S*)?")
_IN_A_HASHTAG, _IN_A_HANDLE = re.compile(r"#\w*$"), re.compile(r"@[\w.]*\w[._]?$")
# These scripts put no space between words, or none before a particle.
_UNSPACED = re.compile(r"[\u0e00-\u0eff\u1000-\u11ff\u1780-\u17ff\u2e80-\u9fff]")

_ORIGINAL = r"(?:origin|orijin|orygin|оригин|asli|オリシ|原声|原聲)[^-]* - "
_BY = r" (?:by|de|von|par) "
_BEFORE_A_CREDIT = re.compile(rf"(?: by |{_ORIGINAL}(?:\S+{_BY})?|origin\w*(?: \w+)?{_BY})@?$")
_AFTER_A_CREDIT = re.compile(r" [·•] ")
HANDLE_AND_NAME = re.compile(rf"{_ORIGINAL}([\w.]+){_BY}(.+)")
"""A folded sound's title, as in "original sound - HANDLE by NAME"."""


class Mention(NamedTuple):
    """A stretch of text. One that is not `sure` may be an ordinary word."""

    start: int
    end: int
    sure: bool


def finder(spellings: Mapping[str, Spelling]) -> Finder:
    patterns = {
        re.compile(f"(?=({' +'.join(map(re.escape, text.split(' ')))}))"): (text.split(" ")[0], own)
        for text, own in spellings.items()
    }

    def find(folded: str) -> Iterator[tuple[int, int, Spelling]]:
        for pattern, (first_word, spelling) in patterns.items():
            if first_word in folded:
                yield from ((*match.span(1), spelling) for match in pattern.finditer(folded))

    return find


class Mentions:
    """Finds some creators' names. `others` are the folded names of all other creators.

    Unless the run is in `english`, no word is taken for a name because English lacks it.
    """

    def __init__(self, finders: list[Finder], others: set[str], *, english: bool) -> None:
        self._finders, self._others, self._english = finders, others, english
        self._lengths = set(map(len, others))

    def find(self, text: str, *, sound: bool = False, posted: bool = True) -> list[Mention]:
        """In order. A bare word counts only in what was `posted`, and never in an app's words."""
        folded, mentions = fold(text), []
        candidates = [one for find in self._finders for one in find(folded)]
        if not candidates:
            return []
        places = list(accumulate((len(fold_letter(char)) for char in text), initial=0))
        masks = {match.start() for match in re.finditer(re.escape(MASK), folded)}
        for start, end, spelling in candidates:
            if masks.intersection(range(start - len(MASK) + 1, end)):
                continue
            first, last = bisect_right(places, start) - 1, bisect_left(places, end)
            sure = self._is_sure(folded, start, end, spelling, text[first:last], sound)
            if sure is None or self._is_another(folded, start, end, spelling):
                continue
            if _PROFILE_LINK.search(folded, max(start - _LOOK_BACK, 0), start):
                link = _REST_OF_A_LINK.match(folded, end)
                last = bisect_left(places, link.end() if link else end)
            # Whatever is invisible after the last letter goes with it.
            last = bisect_right(places, places[last]) - 1
            mentions.append(Mention(first, last, sure or (posted and "bare" in spelling.sure)))
        return sorted(mentions)

    def _is_sure(
        self, folded: str, start: int, end: int, spelling: Spelling, written: str, sound: bool
    ) -> bool | None:
        """None if this is no mention at all, but part of another word or of another handle."""
        name, before = folded[start:end], folded[max(start - _LOOK_BACK, 0) : start]
        after, sure = folded[end : end + _LOOK_BACK], spelling.sure
        if sound and _is_credit(before, after):
            return "handle" in sure
        ends = _ends_here(name, after)
        if before.endswith("@") or _PROFILE_LINK.search(before):
            another_handle = after[:1] == "." and _is_letter(after[1:2])
            return None if another_handle else ends and "handle" in sure
        if _IN_A_HANDLE.search(before):
            return None
        starts = _ends_here(name[::-1], before[::-1])
        if not any(map(str.isalnum, name)):
            alone = not (before[-1:] + after[:1]).strip()
            return False if alone or unicodedata.category(name[0]) == "So" else None
        if _IN_A_HASHTAG.search(before):
            if "hashtag" not in sure:
                return None if starts is None or ends is None else False
            if name[-1].isdigit() and after[:1].isdigit():
                return None
        elif starts is None or ends is None:
            return None
        elif not (starts and ends):
            return False
        if "anywhere" in sure or ("capitals" in sure and _has_capitals(written)):
            return True
        rest = f"{folded[:start]} {folded[end:]}"
        return "english" in sure and self._english and detect(rest) in ("en", None)

    def _is_another(self, folded: str, start: int, end: int, spelling: Spelling) -> bool:
        """Whether another creator's name stands here, as "Jo Real" does beside "Jo"."""
        least = end - start + (not spelling.guessed)
        return any(
            (name := folded[start : start + length]) in self._others
            and _ends_here(name, folded[start + length : start + length + 2])
            for length in self._lengths
            if least <= length <= len(folded) - start
        )


def masked(text: str, mentions: Iterable[Mention]) -> str:
    kept, done = [], 0
    for start, end, sure in sorted(mentions):
        if sure and start >= done:
            kept.append(text[done:start])
        done = max(done, end) if sure else done
    return MASK.join([*kept, text[done:]])


def _is_credit(before: str, after: str) -> bool:
    if not before:
        return bool(_AFTER_A_CREDIT.match(after))
    is_handle = before.endswith(" - ") and re.match(_BY, after)
    return bool(_BEFORE_A_CREDIT.search(before) and (not after or is_handle))


def _ends_here(name: str, after: str) -> bool | None:
    """None if the word goes on, and False if it may."""
    last, following = name[-1], after[:1]
    if not _is_letter(last):
        return following in " ,:;)" or (following in ".!?" and following != last)
    if _is_letter(following):
        unspaced = [bool(_UNSPACED.match(char)) for char in (last, following)]
        return not all(unspaced) if any(unspaced) else None
    return not (following in (".", "-") and _is_letter(after[1:2]))


def _is_letter(char: str) -> bool:
    return bool(char) and (char.isalnum() or char == "_" or unicodedata.category(char)[0] == "M")


def _has_capitals(written: str) -> bool:
    """On every word, and not on every letter, as in a caption that shouts."""
    return written.istitle() or (written[0].isupper() and written.split()[-1].istitle())
