"""The views and likes in the file that TikTok gives a user of their own data.

The file also holds private messages and IP addresses, so nothing else in it is kept or quoted.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import timedelta
from pathlib import Path
from typing import Any

from farm.base.errors import InputError
from farm.base.inputs.json_lines import Record, as_text
from farm.exchange.importing.rejected import Rejected
from farm.exchange.importing.values import moment

_MOST_VIEWS = 1_000_000
_SECTIONS = ("activity", "your activity", "likes and favorites")
_VIEWS = ("video browsing history", "watch history")
_POST_ID = re.compile(r"/(?P<kind>video|photo|v)/(?P<id>\d{6,20})(?!\d)")
_LIKES = "like list"
_OTHER_LISTS = re.compile(r"like|favou?rite|share|comment|post", re.IGNORECASE)
# A view and its like are logged apart, so the like may be dated a little before it.
_SLACK = timedelta(minutes=1)


@dataclass(frozen=True, kw_only=True)
class History:
    """A user's `views`, oldest first. `numbers` has each one's place in the platform's list."""

    views: list[Record]
    numbers: list[int]
    unused: list[Rejected]
    notes: list[str] = field(default_factory=list)


def read_history(path: Path, data: Any) -> History | None:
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
    check_views(path, len(seen))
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
        unused.append(Rejected(file=path, place=f"like {number}", problem=problem, whole_row=False))
    return History(views=[views[number] for number in numbers], numbers=numbers, unused=unused)


def refuse_other_lists(path: Path) -> None:
    """On its own, a list of likes looks just like a list of views."""
    if _OTHER_LISTS.match(path.name):
        raise InputError(f"{path}: by its name, this lists no views. Give the whole export.")


def check_views(path: Path, count: int) -> None:
    if count > _MOST_VIEWS:
        raise InputError(f"{path}: its {count:,} views are over the limit of {_MOST_VIEWS:,}.")


def _is_a_view(entry: Any) -> bool:
    return (
        isinstance(entry, dict)
        and len(entry) == 2
        and all(_under(entry, *names) is not None for names in (["date"], ["link", "videolink"]))
    )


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
        if not isinstance(entry, dict):
            place, problem = f"{what} {number}", "not a JSON object"
            unused.append(
                Rejected(file=path, place=place, problem=problem, whole_row=what == "view")
            )
            continue
        post = _POST_ID.search(as_text(_under(entry, "link", "videolink")))
        if post is None and what == "view":
            place, problem = f"view {number}", "holds no post's id"
            unused.append(
                Rejected(file=path, place=place, column="link", problem=problem, whole_row=False)
            )
        time = as_text(_under(entry, "date")).removesuffix(" UTC") + " UTC"
        kind = "photo" if post and post["kind"] == "photo" else "video"
        yield number, {"time": time, "item_id": post["id"] if post else "", "kind": kind}
