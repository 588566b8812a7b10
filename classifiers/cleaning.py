"""AutoLike's text cleaning, hashtags read as words, and the rule for text with nothing in it."""

import re
import unicodedata
from collections.abc import Callable, Collection
from functools import lru_cache
from itertools import groupby

# Vowel signs of Indic and other scripts are not \w, so a tag runs to white space or punctuation.
_HASHTAG = re.compile(r"#([^\s#@.,!?;:()\[\]\"'…]+)")
_MENTION_OR_LINK = re.compile(r"@[\w.]+|https?://\S+")
# Tags that ask for reach or name the editing app, and say nothing about the post.
_STOCK = re.compile(
    r"f+y+p+\w*|fy|f+o+r+(?:y+o+u+|u+|you\w*|upage)|4(?:u|you)(?:page)?|(?:go)?viral\w*"
    r"|trend(?:ing)?|tiktok(?:viral)?|capcut\w*|xy[zbca]+|blowthisup|explore(?:page)?"
    r"|parati|pourtoi|f[uü]rdich"
)
# More of them, with their usual misspellings, and tags that are no word at all.
_FILLER = re.compile(
    r"f[pv]*y[pvy]*[シツ]?|fvp|[tp]y[pf]|fo[ur]*y[ou]*(?:page)?|foru(?:you)?(?:page)?|for|crzgf"
    r"|(?=\w*x)(?=\w*z)[xyzabc]{4,}(?:fyp\w*)?|parati+|pourtoi+(?:page)?|pentrutine|xuhuong|rek"
    r"|ke[sş]fet|(?:video|makethis|makeme|get)viral\w*|vira|vairal|blow(?:this|it)?up\w*|tiktokuni"
    r"|tr[ae]a?nding\w*|dontletthisflop|makemefamous|unfre+z\w*|growmyaccount|1millionaudition\w*"
    r"|creatorsearchinsights|template(?:capcut|foryou)|\d+[km]|[a-z]|\w*([a-z])\1{5}\w*"
)
# Cyrillic letters that pass for Latin ones, used to slip a stock tag past filters.
_LOOK_ALIKES = str.maketrans("аеіорсухѕ", "aeiopcyxs")
_TAG_ENDING = re.compile(r"(?i)(?<=\w{3})(?:(?:of|on|de)?_?tik_?tok|tok|fyp.?)$")
_SHORT_WORDS = re.compile(r"(?i)\d+|[ai]|a[mnst]|[bhmw]e|[bm]y|[dgnst]o|i[fnst]|o[fnr]|u[ps]|tv")
# What a hierarchy dump leaves of emoji, and of a hashtag that the screen cut off.
_DEBRIS = re.compile(r"(?<!\.)(?:\.\.)+(?!\.)|#|[\u200b-\u200d\ufe0f\ufffd]")
_LONGEST_TAG = 100
_SURROGATE = re.compile("[\ud800-\udfff]")
_LINK = re.compile(r"(?i)(?:https?://|\bwww\.)\S+|\b[\w-]+(?:\.[\w-]+)*\.[a-z]{2,}/\S+")
_MENTION = re.compile(r"[@＠]\w(?:[\w.]*\w)?")
UNTITLED = re.compile(
    r"(?i)\W*(original (sound|audio)|originalton|son original|sonido original|som original)\b"
)
"""A sound that the app has named after the post's creator."""
# How the apps join a sound's title to its author, in the languages of their profiles.
_SOUND_AUTHOR = re.compile(r"(?s)(?:(?:^|\s)(?:[-–—]|by|par|von|de|por)\s|[·•@]).*")


def anonymous(text: str | None) -> str:
    """The text with `@user` for each mention and `http` for each link, as tweet models expect."""
    return _MENTION.sub("@user", _LINK.sub("http", _SURROGATE.sub("", text or ""))).strip()


def sound_title(sound: str | None) -> str:
    """A sound's title without its author, who may be the post's creator."""
    return "" if not sound or UNTITLED.match(sound) else anonymous(_SOUND_AUTHOR.sub("", sound))


def clean(text: str | None, *, topic: str | None = None, stock: Collection[str] = ()) -> str | None:
    """Drop stock hashtags, any further ones in `stock`, and the hashtag that spells the topic.

    Returns None if no word or emoji is left, apart from mentions and links. Such text must
    not be scored: BART gives empty text 0.72 for negative sentiment.
    """
    if not text:
        return None
    dropped = {_fold(tag) for tag in (*stock, *([topic] if topic else []))}

    def keep(match: re.Match[str]) -> str:
        tag = _fold(match[1])
        return " " if tag in dropped or _STOCK.fullmatch(tag) else match[0]

    return _unless_empty(" ".join(_HASHTAG.sub(keep, _SURROGATE.sub("", text)).split()))


def as_words(text: str | None, *, stock: Collection[str] = (), english: bool = True) -> str | None:
    """Clean the text, drop mentions and links, and write its hashtags as a list of words.

    Run-together words are split by an English dictionary, so only in text that may be `english`.
    """
    if (cleaned := clean(text, stock=stock)) is None:
        return None
    cleaned = _MENTION_OR_LINK.sub(" ", cleaned)
    cleaned = _HASHTAG.sub(lambda match: f" {_words(match[1], english)}, ", cleaned)
    cleaned = " ".join(unicodedata.normalize("NFKC", _DEBRIS.sub(" ", cleaned)).split())
    return _unless_empty(
        re.sub(r" ?,(?: ,)*(?: ([,.:;!?]))?", lambda m: m[1] or ",", cleaned).strip(" ,")
    )


def prose(text: str) -> str:
    """The text without hashtags, mentions and links, which say little about its language."""
    return " ".join(_HASHTAG.sub(" ", _MENTION_OR_LINK.sub(" ", _SURROGATE.sub("", text))).split())


def with_hashtags(text: str, keeps: Callable[[str], bool]) -> str:
    """The text with only the hashtags that `keeps` accepts, and none that is mere filler."""

    def keep(match: re.Match[str]) -> str:
        return match[0] if not _FILLER.fullmatch(_fold(match[1])) and keeps(match[1]) else " "

    return _HASHTAG.sub(keep, text)


def hashtags(text: str) -> str:
    return " ".join(match[0] for match in _HASHTAG.finditer(_MENTION_OR_LINK.sub(" ", text)))


def fullest_text(caption: str | None, full_caption: str | None, transcript: str | None) -> str:
    """The text behind an item's final scores."""
    return " ".join(part for part in (full_caption or caption, transcript) if part)


def _unless_empty(text: str) -> str | None:
    rest = _MENTION_OR_LINK.sub("", text).replace("\ufffd", "")
    said = any(char.isalpha() or unicodedata.category(char) == "So" for char in rest)
    return text if said else None


@lru_cache(maxsize=2**16)
def _words(tag: str, english: bool) -> str:
    import wordninja

    tag = _TAG_ENDING.sub("", unicodedata.normalize("NFKC", tag))
    if (latin := tag.translate(_LOOK_ALIKES)).isascii() and any(map(str.isascii, tag)):
        tag = latin
    if english and tag.isascii() and len(tag) <= _LONGEST_TAG:
        words: list[str] = []
        for short, run in groupby(wordninja.split(tag), key=lambda word: len(word) < 5):
            parts = list(run)
            # Scraps show a name or another language, which the model reads better whole.
            scraps = any(len(part) < 3 and not _SHORT_WORDS.fullmatch(part) for part in parts)
            words += ["".join(parts)] if short and scraps else parts
        return " ".join(words)
    return re.sub(r"(?<=[a-z])(?=[A-Z][a-z])|_", " ", tag)


def _fold(tag: str) -> str:
    folded = unicodedata.normalize("NFKC", tag).casefold().translate(_LOOK_ALIKES)
    return "".join(char for char in folded if char.isalnum())
