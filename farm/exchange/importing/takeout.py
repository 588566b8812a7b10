"""The views in Google Takeout's YouTube history. Searches and other activity are never quoted."""

import re
from pathlib import Path
from typing import Any

from farm.base.inputs.json_lines import Record, as_text
from farm.exchange.importing.rejected import Rejected
from farm.exchange.importing.tiktok_data import History

_VIDEO = re.compile(r"https?://[\w.]*youtube\.com/(?:watch\?v=|shorts/)([\w-]+)")
# Takeout puts a verb around each title, in the account's language.
_WATCHED = re.compile(
    r"(?:Watched|Vous avez regardé|Has visto|Viste|Hai guardato|Assistiu a|Obejrzano:)\s(.*)"
    r"|(.*)\s(?:angesehen|bekeken)",
    re.DOTALL,
)
_OTHER_LANGUAGE = (
    "Takeout wrote some titles in a language whose word for 'Watched' is not known here, so that "
    "word is still in their captions."
)


def read_takeout(path: Path, document: Any) -> History | None:
    """None if this is some other kind of document."""
    first = document[:20] if isinstance(document, list) else []
    if not any(_is_activity(entry) and _is_googles(entry) for entry in first):
        return None
    problems = {number: _why_no_view(entry) for number, entry in enumerate(document, 1)}
    videos = [number for number, problem in problems.items() if problem is None]
    no_verb = [n for n in videos if not _WATCHED.fullmatch(as_text(document[n - 1]["title"]))]
    # "My Activity" also lists likes and dislikes, which only their verb tells from views.
    known_language = len(no_verb) <= 0.9 * len(videos)
    if known_language:
        problems |= dict.fromkeys(no_verb, "a like or another action, not a view")
    views = {n: _view(document[n - 1]) for n in videos if problems[n] is None}
    unused = [
        Rejected(file=path, place=f"entry {number}", problem=problem)
        for number, problem in problems.items()
        if problem
    ]
    notes = [] if known_language else [_OTHER_LANGUAGE]
    # Takeout lists the newest first, which settles the order of views at the same time.
    numbers = sorted(views, reverse=True)
    return History(views=[views[n] for n in numbers], numbers=numbers, unused=unused, notes=notes)


def _is_activity(entry: Any) -> bool:
    return isinstance(entry, dict) and {"header", "title", "time"} <= entry.keys()


def _is_googles(entry: Record) -> bool:
    return "products" in entry or "YouTube" in as_text(entry["header"])


def _why_no_view(entry: Any) -> str | None:
    if not _is_activity(entry):
        return "not an entry of the history"
    if entry["header"] != "YouTube":
        return "not from YouTube itself, but from YouTube Music or another product"
    address = as_text(entry.get("titleUrl"))
    removed = not address and _WATCHED.fullmatch(as_text(entry["title"]))
    if removed or _VIDEO.match(address):
        return None
    return "a search, not a view" if "search_query" in address else "not a view of a video"


def _view(entry: Record) -> Record:
    video, title = _VIDEO.match(as_text(entry.get("titleUrl"))), as_text(entry["title"])
    if watched := _WATCHED.fullmatch(title):
        title = watched[1] or watched[2] or ""
    return {
        "time": entry["time"],
        "item_id": video[1] if video else "",
        "kind": "ad" if "Google" in _first_name(entry.get("details")) else "video",
        # A video that has gone has a sentence, or its address, in place of a title.
        "caption": title if video and not _VIDEO.search(title) else "",
        "author": _first_name(entry.get("subtitles")),
    }


def _first_name(entries: Any) -> str:
    first = entries[0] if isinstance(entries, list) and entries else None
    return as_text(first.get("name")) if isinstance(first, dict) else ""
