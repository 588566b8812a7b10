"""The views and likes in the file that TikTok gives a user of their own data.

The file also holds private messages and IP addresses, so nothing else in it is kept or quoted.
"""

import re
import zipfile
import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import timedelta
from itertools import compress
from pathlib import Path, PurePosixPath
from typing import Any

from farm.errors import InputError
from farm.importing.rejected import Rejected
from farm.importing.values import moment
from farm.inputs.json_lines import Record, as_text, looks_like_json, parse
from farm.inputs.text import read_bytes, read_lines, read_text

_MAX_BYTES = 2**30
_FILES = ("user_data.json", "user_data_tiktok.json")
_SECTIONS = ("activity", "your activity", "likes and favorites")
_VIEWS = ("video browsing history", "watch history")
_POST_ID = re.compile(r"/(?P<kind>video|photo|v)/(?P<id>\d{6,20})(?!\d)")
_DATA_FILE = re.compile(r"user_data.*\.json")
_LIKES = "like list"
# A view and its like are logged apart, so the like may be dated a little before it.
_SLACK = timedelta(minutes=1)
_AS_JSON = "Ask TikTok for the data again, and choose JSON as the file format."


@dataclass(frozen=True, kw_only=True)
class History:
    """`views` are oldest first, and `numbers` has each one's place in TikTok's list."""

    views: list[Record]
    numbers: list[int]
    unused: list[Rejected]


def read_history(path: Path) -> History | None:
    """None if this is some other kind of file."""
    data = _document(path)
    sections = [_under(data, name) for name in _SECTIONS]
    if not any(isinstance(section, dict) for section in sections):
        return None
    seen = _listed(path, sections, _VIEWS, "videolist")
    if not seen:
        raise InputError(
            f"{path}: this TikTok data export has no watch history. It may have been cleared or "
            "paused, or left out of the request."
        )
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


def _just_before(like: Record, view: Record) -> bool:
    try:
        liked, seen = moment(like["time"], None), moment(view["time"], None)
    except ValueError:
        return False
    return bool(liked and seen and seen - liked <= _SLACK)


def _document(path: Path) -> Any:
    try:
        if path.is_dir():
            found = [file for name in _FILES for file in sorted(path.glob(name))]
            return parse(read_text(found[0], limit=_MAX_BYTES)) if found else None
        if read_bytes(path, size=4) == b"PK\3\4":
            return _zipped(path)
        if not (looks_like_json(path) and _one_object(path)):
            return None
        return parse(read_text(path, limit=_MAX_BYTES))
    except ValueError as error:
        raise InputError(f"{path}: not valid JSON, or cut short: {error}.") from error


def _one_object(path: Path) -> bool:
    """As against JSON Lines, where the second line begins an object as the first does."""
    lines = (line for line in read_lines(path, errors="replace") if line.strip())
    return next(lines).lstrip().startswith("{") and not next(lines, "").startswith("{")


def _zipped(path: Path) -> Any:
    try:
        with zipfile.ZipFile(path) as archive:
            members = [m for m in archive.infolist() if "__MACOSX" not in m.filename]
            names = [PurePosixPath(member.filename).name.casefold() for member in members]
            if {"workbook.xml", "workbook.bin", "content.xml"} & set(names):
                return None
            found = list(compress(members, map(_DATA_FILE.fullmatch, names)))
            if len(found) > 1:
                raise InputError(f"{path}: holds {len(found)} data exports. Unzip it first.")
            if not found:
                texts = any(name.endswith("history.txt") for name in names)
                advice = _AS_JSON if texts else "If it holds tables, unzip it first."
                raise InputError(f"{path}: holds no {' or '.join(_FILES)}. {advice}")
            if found[0].file_size > _MAX_BYTES:
                raise InputError(f"{path}: over the limit of {_MAX_BYTES // 2**20} MB unpacked.")
            with archive.open(found[0]) as file:
                return parse(file.read(_MAX_BYTES))
    except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError) as error:
        raise InputError(f"{path}: cannot be unpacked ({error}).") from error


def _under(value: Any, *names: str) -> Any:
    """Keys have changed their case from one version of the file to the next."""
    if not isinstance(value, dict):
        return None
    return next((found for key, found in value.items() if key.casefold() in names), None)


def _listed(path: Path, sections: list[Any], names: tuple[str, ...], key: str) -> list[Any]:
    found: Any = next(filter(None, (_under(_under(s, *names), key) for s in sections)), [])
    if not isinstance(found, list):
        raise InputError(f"{path}: its {names[-1]} is not a list, so its shape is unknown.")
    return found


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
