"""The watch history that TikTok gives a user, as JSON or as text in the account's language.

The data also holds searches, private messages and IP addresses, so nothing else is kept or quoted.
"""

import re
from collections.abc import Iterator
from datetime import timedelta
from pathlib import Path
from typing import Any

from farm.base.errors import InputError
from farm.base.inputs import limits
from farm.base.inputs.json_lines import Record, as_text
from farm.base.inputs.table import from_records
from farm.base.inputs.times import moment
from farm.exchange.importing.source_file import Rejected, SourceFile

_LABEL = r"[^:：,;\t\n]{1,30}[:：]"
_BLANK_LINES = r"\n(?:[ \t\r]*+\n)*+"
_FIRST_ENTRY = re.compile(rf"\s*{_LABEL} *\d.*{_BLANK_LINES}{_LABEL} *(https?://.*)")

# Only its name tells a short list of views from one of likes, favourites or shares.
named_views = re.compile(r"((video )?(browsing|watch) history|kijkgeschiedenis)\.txt").fullmatch
named_likes = re.compile(
    r"(like[ -]?(list|liste|lijst)|.*(gefällt mir|me gusta|j.aime).*)\.txt"
).fullmatch
named_other_list = re.compile(
    r"like|share|comment|post|repost|herplaats|.*(favou?ri|preferit|gefällt mir|me gusta|j.aime)"
).match

_GUESSED = "views were guessed"
_GUESS_NOTE = "Of the export's lists of posts, the longest was taken for the watch history."

_SECTIONS = ("activity", "your activity", "likes and favorites")
_VIEWS = ("video browsing history", "watch history")
_POST_ID = re.compile(r"/(?P<kind>video|photo|v)/(?P<id>\d{6,20})(?!\d)")
_LINK = ("link", "videolink")
_LIKES = "like list"
# A view and its like are logged apart, so the like may be dated a little before it.
_SLACK = timedelta(minutes=1)

_TIKTOK_NOTE = (
    "TikTok's data export has no captions, so there is nothing to score. It does not mark ads, or "
    "say which views came from the For You feed. Only views and likes were taken."
)


def lists_links(start: str) -> bool:
    """Whether a text begins with a labelled date and a labelled link, whatever the labels say."""
    return bool(_FIRST_ENTRY.match(start))


def lists_posts(start: str) -> bool:
    return lists_links(start) and bool(_POST_ID.search(start))


def from_text(
    path: Path, views: str, likes: str | None, *, guessed: bool = False
) -> dict[str, Any]:
    """The text files in the shape of the JSON. Which of them has the views may be `guessed`."""

    def entries(text: str) -> list[dict[str, str]]:
        if not (first := re.match(_LABEL, text := text.lstrip())):
            return []
        limits.check(path, text.count(first[0]), limits.VIEWS, "views")
        label = re.escape(first[0])
        entry = rf"^{label}(.*){_BLANK_LINES}(?:(?!{label}){_LABEL}(.*))?"
        return [
            {"Date": date.strip(), "Link": link.strip()}
            for date, link in re.findall(entry, text + "\n", re.MULTILINE)
        ]

    activity = {"Watch History": {"VideoList": entries(views)}}
    if likes is not None:
        activity["Like List"] = {"ItemFavoriteList": entries(likes)}
    return {"Activity": activity, _GUESSED: guessed}


def is_export(data: Any) -> bool:
    sections = (_under(data, name) for name in (*_SECTIONS, *_VIEWS))
    return any(isinstance(section, dict) for section in sections) or bool(_under(data, "videolist"))


def read_tiktok(path: Path, data: Any) -> SourceFile | None:
    """None if this is some other kind of document. The list of views may come on its own."""
    alone = _under(_under(data, *_VIEWS) or data, "videolist") or data
    if isinstance(alone, list) and alone and all(map(_is_a_view, alone[:20])):
        refuse_other_lists(path)
        data = {"Activity": {"Watch History": {"VideoList": alone}}}
    sections = [_under(data, name) for name in _SECTIONS]
    if not any(isinstance(section, dict) for section in sections):
        return None
    seen = _listed(path, sections, _VIEWS, "videolist")
    if not seen:
        raise InputError(
            f"{path}: this TikTok data export has no watch history. It may have been cleared or "
            "paused, or left out of the request."
        )
    limits.check(path, len(seen), limits.VIEWS, "views")
    unused: list[Rejected] = []
    views = dict(_entries(path, seen, "view", unused))
    # TikTok lists the newest first, which settles the order of views in the same second.
    dates = [view["time"] for view in views.values()]
    numbers = sorted(views, reverse=dates[:1] >= dates[-1:])
    of_post: dict[str, list[Record]] = {}
    for number in numbers:
        of_post.setdefault(views[number]["item_id"], []).append(views[number])
    if any(_under(section, _LIKES) is not None for section in sections):
        for view in views.values():
            view["liked"] = False
    liked = _listed(path, sections, (_LIKES,), "itemfavoritelist")
    for number, like in _entries(path, liked, "like", unused):
        problem = "a like of a post that is not in the watch history"
        if candidates := like["item_id"] and of_post.get(like["item_id"]):
            earlier = [view for view in candidates if view["time"] <= like["time"]]
            if earlier or _just_before(like, candidates[0]):
                (earlier[-1] if earlier else candidates[0])["liked"] = True
                continue
            problem = "a like from before its post's first view in the watch history"
        unused.append(Rejected(path, f"like {number}", problem, whole_row=False))
    table = from_records(path, "view", ((number, views[number]) for number in numbers))
    notes = [_TIKTOK_NOTE, _GUESS_NOTE] if data.get(_GUESSED) else [_TIKTOK_NOTE]
    return SourceFile("TikTok data export", table, unused, notes, has_ads=False)


def refuse_other_lists(path: Path) -> None:
    """On its own, a list of likes looks just like a list of views."""
    if named_other_list(path.name.casefold()):
        raise InputError(f"{path}: by its name, this lists no views. Give the whole export.")


def _is_a_view(entry: Any) -> bool:
    return None not in (_under(entry, "date"), _under(entry, *_LINK)) and len(entry) == 2


def _just_before(like: Record, view: Record) -> bool:
    try:
        liked, seen = moment(like["time"], None), moment(view["time"], None)
    except ValueError:
        return False
    return bool(liked and seen and seen - liked <= _SLACK)


def _under(value: Any, *names: str) -> Any:
    """Keys have changed their case from one version of the file to the next."""
    if not isinstance(value, dict):
        return None
    return next((inner for key, inner in value.items() if key.casefold() in names), None)


def _listed(path: Path, sections: list[Any], names: tuple[str, ...], key: str) -> list[Any]:
    entries: Any = next(filter(None, (_under(_under(s, *names), key) for s in sections)), [])
    if not isinstance(entries, list):
        raise InputError(f"{path}: its {names[-1]} is not a list, so its shape is unknown.")
    return entries


def _entries(
    path: Path, entries: list[Any], what: str, unused: list[Rejected]
) -> Iterator[tuple[int, Record]]:
    for number, entry in enumerate(entries, 1):
        place = f"{what} {number}"
        if not isinstance(entry, dict):
            unused.append(Rejected(path, place, "not a JSON object", whole_row=what == "view"))
            continue
        post = _POST_ID.search(as_text(_under(entry, *_LINK)))
        if post is None and what == "view":
            unused.append(Rejected(path, place, "holds no post's id", "link", whole_row=False))
        time = as_text(_under(entry, "date")).removesuffix(" UTC") + " UTC"
        kind = "photo" if post and post["kind"] == "photo" else "video"
        yield number, {"time": time, "item_id": post["id"] if post else "", "kind": kind}
