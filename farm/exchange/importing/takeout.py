"""The YouTube history that Google Takeout gives a user, in the account's language.

It may also hold searches, which are neither kept nor quoted.
"""

import re
from collections import Counter
from itertools import takewhile
from pathlib import Path
from typing import Any, NamedTuple

from farm.base.inputs.json_lines import Record, as_text, inside
from farm.base.inputs.table import from_records
from farm.exchange.importing.source_file import Rejected, SourceFile

_VIDEO = re.compile(r"https?://[\w.]*youtube\.com/(?:watch\?v=|shorts/)([\w-]+)")
_SEARCH = "search_query"
# With fewer titles, a word that they share may be their own.
_LEAST_TITLES = 5
_NOTE = (
    "Google Takeout does not say which views were Shorts, or which the feed had chosen. A video's "
    "title is taken for its caption."
)
_OTHER_LANGUAGE = (
    "Takeout wrote some titles in a language whose word for 'Watched' is not known here, so that "
    "word is still in their captions."
)


class _Verb(NamedTuple):
    """What Takeout puts `before` and `after` the title of a video that was watched."""

    before: str
    after: str = ""

    def title_in(self, text: str) -> str | None:
        fits = text.startswith(self.before) and text.endswith(self.after)
        return text.removeprefix(self.before).removesuffix(self.after) if fits else None


_VERBS = (
    *map(_Verb, ("Watched ", "Vous avez regardé ", "Has visto ", "Viste ", "Hai guardato ")),
    *map(_Verb, ("Assistiu a ", "Obejrzano: ", "Pinanood ang ", "Đã xem ", "观看了 ")),
    _Verb("Je hebt naar ", " gekeken"),
    _Verb("Je hebt ", " bekeken"),
    *(_Verb("", after) for after in (" angesehen", " bekeken", " adlı videoyu izlediniz")),
    *(_Verb("", after) for after in (" を視聴しました", " 을(를) 시청했습니다")),
)


def is_history(document: Any) -> bool:
    first = document[:20] if isinstance(document, list) else []
    return any(_is_activity(entry) and _is_googles(entry) for entry in first)


def fitness(document: Any) -> int:
    """2 for a watch history, 1 if it has searches too, and 0 for anything else.

    A search history also lists the ads that were watched.
    """
    entries = list(filter(_is_activity, document)) if is_history(document) else []
    searches = any(_SEARCH in as_text(entry.get("titleUrl")) for entry in entries)
    views = [entry for entry in entries if entry["header"] == "YouTube" and _video_id(entry)]
    return int(not all(map(_is_ad, views))) if searches else 2 * bool(views)


def read_takeout(path: Path, document: Any) -> SourceFile | None:
    """None if this is some other kind of document."""
    if not is_history(document):
        return None
    titles = [_title(entry) for entry in document if _is_activity(entry) and _video_id(entry)]
    known = 10 * sum(_without_verb(title, _VERBS) is not None for title in titles) >= len(titles)
    verbs = _VERBS if known else _shared_verb(set(titles))
    problems = {number: _why_no_view(entry, verbs) for number, entry in enumerate(document, 1)}
    unused = [Rejected(path, f"entry {n}", problem) for n, problem in problems.items() if problem]
    # Takeout lists the newest first, which settles the order of views at the same time.
    views = ((n, _view(document[n - 1], verbs)) for n in reversed(problems) if not problems[n])
    notes = [_NOTE] if verbs else [_NOTE, _OTHER_LANGUAGE]
    return SourceFile("Takeout history", from_records(path, "view", views), unused, notes)


def _shared_verb(titles: set[str]) -> tuple[_Verb, ...]:
    """In any language, the verb is the words with which nearly all titles begin or end."""

    def shared_start(texts: list[str]) -> str:
        ((word, count),) = Counter(text.partition(" ")[0] for text in texts).most_common(1)
        if count < max(_LEAST_TITLES, 0.8 * len(texts)):
            return ""
        alike = (text.split(" ")[:-1] for text in texts if text.partition(" ")[0] == word)
        shared = takewhile(lambda words: len(set(words)) == 1, zip(*alike, strict=False))
        return "".join(f"{words[0]} " for words in shared)

    verb = _Verb(shared_start(sorted(titles)), shared_start([t[::-1] for t in titles])[::-1])
    return (verb,) if any(verb) else ()


def _without_verb(title: str, verbs: tuple[_Verb, ...]) -> str | None:
    return next((own for verb in verbs if (own := verb.title_in(title)) is not None), None)


def _title(entry: Record) -> str:
    return as_text(entry["title"]).replace("\u00a0", " ")


def _video_id(entry: Record) -> str:
    return video[1] if (video := _VIDEO.match(as_text(entry.get("titleUrl")))) else ""


def _is_activity(entry: Any) -> bool:
    return isinstance(entry, dict) and {"header", "title", "time"} <= entry.keys()


def _is_googles(entry: Record) -> bool:
    return "products" in entry or "YouTube" in as_text(entry["header"])


def _is_ad(entry: Record) -> bool:
    """Every language's "From Google Ads" has the company's name."""
    return "Google" in as_text(entry.get("details"))


def _why_no_view(entry: Any, verbs: tuple[_Verb, ...]) -> str | None:
    if not _is_activity(entry):
        return "not an entry of the history"
    if entry["header"] != "YouTube":
        return "not from YouTube itself, but from YouTube Music or another product"
    address, title = as_text(entry.get("titleUrl")), _title(entry)
    if _video_id(entry):
        # "My Activity" also lists likes and dislikes, which only their verb tells from views.
        is_view = not verbs or _without_verb(title, verbs) is not None
        return None if is_view else "a like or another action, not a view"
    # A video that has gone has no address, and a sentence with the verb somewhere in it.
    if not address and any((verb.after or verb.before) in title for verb in verbs):
        return None
    return "a search, not a view" if _SEARCH in address else "not a view of a video"


def _view(entry: Record, verbs: tuple[_Verb, ...]) -> Record:
    video, title = _video_id(entry), _without_verb(_title(entry), verbs) if verbs else _title(entry)
    return {
        "time": entry["time"],
        "item_id": video,
        "kind": "ad" if _is_ad(entry) else "video",
        # Or it has its address in place of a title.
        "caption": title if video and not _VIDEO.search(title or "") else "",
        "author": inside(entry, "subtitles", 0, "name"),
    }
