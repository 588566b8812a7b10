"""A scorer that looks for keywords and hashtags."""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from itertools import chain

from classifiers.errors import ScorerError
from classifiers.scorer import NOT_CONTENT, Content, Scorer

# Cyrillic and Greek letters that pass for Latin ones, and Latin small capitals.
_LOOK_ALIKES = str.maketrans(
    "аеіјорсухѕԁһАВЕІЈКМНОРСТУХЅαιονρυΑΒΕΖΗΙΚΜΝΟΡΤΥΧ",
    "aeijopcyxsdhABEIJKMHOPCTYXSaiovpuABEZHIKMNOPTYX",
)
_PLAIN_LATIN = str.maketrans("ᴀʙᴄᴅᴇꜰɢʜɪᴊᴋʟᴍɴᴏᴘǫʀꜱᴛᴜᴠᴡʏᴢıłøđ’‘ʼ", "abcdefghijklmnopqrstuvwyzilod'''")
# Accents of Latin, Greek and Cyrillic, the optional vowels of Hebrew and Arabic, and what cannot be
# seen. In other scripts a mark is part of the spelling.
_IGNORED = re.compile(
    "[\u0300-\u036f\u0591-\u05bd\u05bf\u05c1\u05c2\u0640\u064b-\u065f\u0670\u00ad\u200b-\u200f"
    "\u202a-\u202e\u2060-\u2069\ufe00-\ufe0f\ufeff\U0001f3fb-\U0001f3ff]"
)
# Thai, Lao, Burmese, Khmer, Japanese and Chinese have no spaces. Korean joins particles to a word.
_UNSPACED = re.compile(
    "[\u0e00-\u0eff\u1000-\u109f\u1100-\u11ff\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af"
    "\U00020000-\U0003ffff]"
)
_LATIN = re.compile("[a-zA-Z]")
# What the app writes after a caption that it has cut short. Other tools' tables keep it.
_CUT_SHORT = re.compile(r"(?:…|\.\.\.) ?(?:more|plus|mehr|más)$")
# People hide a letter with a star, as in "s*d". Any other star is punctuation.
_STARS = re.compile(r"(?<![\w*])\*+|\*+(?![\w*])")
# Punctuation that only joins the parts of a word or shortens it, as in "self-harm" and "dr. who".
_JOINING = re.compile(r"(?<=\S)[-‐–_&·・־״׳་](?=\S)|(?<=\w)\.(?![*.])|#(?=\S)|['*]")


def _folded(text: str) -> str:
    def latin(word: re.Match[str]) -> str:
        """Only in a word with Latin letters, so that no Russian word passes for an English one."""
        return word[0].translate(_LOOK_ALIKES) if _LATIN.search(word[0]) else word[0]

    if text.isascii():
        return text.lower()
    # NFKD would turn these into letters, which would then lengthen the word before them.
    text = unicodedata.normalize("NFKD", re.sub("[™℠]", " ", text))
    text = re.sub(r"\w+", latin, _IGNORED.sub("", text))
    return unicodedata.normalize("NFC", text.casefold().translate(_PLAIN_LATIN))


def _tokens(text: str) -> list[str]:
    """Words, with the # of a hashtag and each symbol as a token. Where a script has no spaces,
    each character is one."""
    parts = []
    for char in _folded(text):
        kind = unicodedata.category(char)
        alone = char == "#" or kind == "So" or (char > "\u0dff" and _UNSPACED.match(char))
        parts.append(f" {char} " if alone else char if kind[0] in "LMN" or char == "*" else " ")
    return "".join(parts).split()


def pattern_of(keyword: str) -> str:
    """What a keyword matches among a text's tokens. Raises ScorerError."""
    if re.search(r"(?<!\w)@\w|://|\bwww\.", keyword):
        raise ScorerError(
            f"the keyword '{keyword}' looks like a handle or a link. A keyword may name a topic, "
            "never a creator or a post"
        )
    words = [tokens for word in keyword.split() if (tokens := _tokens(word))]
    if not "".join(chain(*words)).strip("#*"):
        raise ScorerError(f"the keyword '{keyword}' has no letter, digit or emoji in it")
    if problem := _misread(keyword):
        raise ScorerError(f"the keyword '{keyword}' {problem}")
    phrase = " ".join(map(_joined, words))
    # A hashtag runs a phrase together. Elsewhere, "the rapist" must not find "therapist".
    hashtag = _joined(token for token in chain(*words) if token != "#")
    return phrase if len(words) == 1 else f"{phrase}|# {hashtag}"


def _misread(keyword: str) -> str | None:
    """Why a keyword would find something other than its writer means."""
    if len(words := keyword.split()) > 1 and {"OR", "AND", "NOT"} & {*words}:
        return "is a search query. Put commas between keywords, or write a phrase in small letters"
    if re.search(r"(?<!\S)[-–−]\w", keyword):
        return "has a minus, but a keyword cannot exclude posts"
    rest = _JOINING.sub("", _folded(keyword))
    signs = [char for char in rest if char == "#" or not (char.isspace() or _tokens(char))]
    if {*signs} & {*"\\^[]{}"} or ".*" in keyword:
        return "looks like a regular expression. The only pattern is a star, as in cat*"
    if signs and signs[0] in "|/,":
        return f"has '{signs[0]}'. Give each keyword by itself, or write a phrase with spaces"
    return f"has '{signs[0]}', and only words and emoji are searched for" if signs else None


def _joined(tokens: Iterable[str]) -> str:
    return " ?".join("[^ ]*".join(map(re.escape, re.split(r"\*+", token))) for token in tokens)


class Keywords(Scorer):
    """1 for a post with any of the keywords, and 0 for the others.

    `cat` matches that word and the hashtag #cat, `#cat` only the hashtag, and `cat*` any word that
    begins so. Case, accents and look-alike letters make no difference.
    """

    def __init__(self, keywords: Iterable[str]) -> None:
        patterns = list(map(pattern_of, [keywords] if isinstance(keywords, str) else keywords))
        if not patterns:
            raise ScorerError("there are no keywords")
        self._any = re.compile(f" (?:{'|'.join(patterns)})(?= )")

    def score(self, posts: Sequence[Content]) -> list[float]:
        return [float(self._matches(post)) for post in posts]

    def _matches(self, post: Content) -> bool:
        parts = (_CUT_SHORT.sub("", post.caption), post.transcript, post.screen_text)
        words = (_tokens(_STARS.sub(" ", NOT_CONTENT.sub(" ", part))) for part in parts if part)
        return any(self._any.search(f" {' '.join(own)} ") for own in words)
