"""Telling a text's language, what a model can read of it, and what to ask in it."""

import functools
import re
import unicodedata
from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

import regex

from classifiers.cleaning import hashtags, prose, with_hashtags

# Dialects and small languages are left out: they take short captions from their neighbours.
_NAMES = (
    "ar Arabic,bg Bulgarian,bn Bengali,ca Catalan,cs Czech,da Danish,de German,el Greek,"
    "en English,es Spanish,et Estonian,fa Persian,fi Finnish,fr French,he Hebrew,hi Hindi,"
    "hr Croatian,hu Hungarian,id Indonesian,it Italian,ja Japanese,ko Korean,lt Lithuanian,"
    "lv Latvian,mr Marathi,ms Malay,nl Dutch,no Norwegian,pl Polish,ps Pashto,pt Portuguese,"
    "ro Romanian,ru Russian,sk Slovak,sl Slovene,sr Serbian,sv Swedish,sw Swahili,ta Tamil,"
    "te Telugu,th Thai,tl Tagalog,tr Turkish,uk Ukrainian,ur Urdu,vi Vietnamese,zh Chinese,"
    "am Amharic,az Azerbaijani,ga Irish,gu Gujarati,hy Armenian,is Icelandic,ka Georgian,"
    "kk Kazakh,km Khmer,kn Kannada,lo Lao,mk Macedonian,ml Malayalam,mt Maltese,my Burmese,"
    "ne Nepali,pa Punjabi,si Sinhala,so Somali,sq Albanian,uz Uzbek"
)
LANGUAGES = dict(sorted((entry[:2], entry[3:]) for entry in _NAMES.split(",")))
"""The names of the languages that can be told, by ISO 639-1 code."""

_FEWEST_BYTES = 10
_CONFIDENCE = 0.5
_LONGEST = 2000
# At these odds 86% of real captions in other languages are told from English, and 0.4% of English
# ones are lost. `detect` needs more words, and would tell 73%.
_FOREIGN_ODDS = 20
_WORD, _LATIN = regex.compile(r"\p{L}[\p{L}\p{M}'’]*"), regex.compile(r"\p{Latin}")
_ALIASES = {name.casefold(): code for code, name in LANGUAGES.items()} | {
    "nb": "no",
    "fil": "tl",
    "iw": "he",
    "in": "id",
}


@dataclass(frozen=True)
class Phrases:
    """One language's hypothesis for a topic, and its stock hashtags.

    Sentiment is asked in English: hypotheses in the text's own language did no better.
    """

    topic: str
    stock_hashtags: tuple[str, ...]


PHRASES = {
    "en": Phrases("This text is about {}.", ()),
    "de": Phrases(
        "In diesem Text geht es um {}.",
        ("fürdichseite", "fürdichpage", "fuerdich", "fd", "fds", "tiktokdeutschland"),
    ),
    "fr": Phrases(
        "Ce texte parle de {}.",
        ("pourtoii", "pourtoiii", "pourtoipage", "prt", "percer", "abonnetoi", "tiktokfrance"),
    ),
    "es": Phrases(
        "Este texto trata de {}.",
        ("paratii", "paratiii", "paratipage", "tendencia", "hazmeviral", "ponmeenparati"),
    ),
}


def language_code(name: str) -> str:
    """The code of a locale such as de-AT, or of a language's English name."""
    code = re.split(r"[-_]", name.strip().casefold())[0]
    return _ALIASES.get(code, code)


def detect(text: str) -> str | None:
    """The text's language. None if it has too few words, besides hashtags, to be sure."""
    words = prose(text)[:_LONGEST]
    if len("".join(filter(str.isalpha, words)).encode()) < _FEWEST_BYTES:
        return None
    code, confidence = _likeliest(words)
    return code if confidence >= _CONFIDENCE else None


def readable_part(text: str, languages: Collection[str]) -> str:
    """What a model that knows these languages can read of a text. With none, it knows any.

    Hashtags in Latin letters always stay: they are too short to tell their language, and captions
    in every language have English ones.
    """
    if _is_foreign(prose(text), languages):
        text = hashtags(text)
    return with_hashtags(text, lambda tag: _is_latin(tag) or not _is_foreign(tag, languages))


def _is_foreign(words: str, languages: Collection[str]) -> bool:
    # Emoji and ornamental letters would pass for rare scripts.
    plain = unicodedata.normalize("NFKC", words[:_LONGEST])
    words = " ".join(_WORD.findall(plain))
    if not (languages and words) or _likeliest(words)[0] in languages:
        return False
    chances = dict(_identifier().rank(words))
    return bool(max(chances.values()) > _FOREIGN_ODDS * max(map(chances.__getitem__, languages)))


def _is_latin(tag: str) -> bool:
    return bool(_LATIN.search(unicodedata.normalize("NFKC", tag)))


# Each of a post's scores asks about the same words.
@functools.lru_cache(maxsize=64)
def _likeliest(words: str) -> tuple[str, float]:
    code, confidence = _identifier().classify(words)
    return str(code), confidence


@functools.cache
def _identifier() -> Any:
    from py3langid.langid import MODEL_FILE, LanguageIdentifier

    identifier = LanguageIdentifier.from_model_file(MODEL_FILE, norm_probs=True)
    identifier.set_languages(list(LANGUAGES))
    # That leaves the table column by column in memory, and a text reads it row by row.
    identifier.nb_ptc = identifier.nb_ptc.copy(order="C")
    return identifier
