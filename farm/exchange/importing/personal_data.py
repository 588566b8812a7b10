"""The watch history that TikTok or Google gives a user, as a file, an archive or a folder.

The data also holds searches, private messages and IP addresses, so nothing else is kept or quoted.
"""

import re
import zipfile
import zlib
from collections.abc import Iterator
from datetime import timedelta
from pathlib import Path, PurePosixPath
from typing import Any

from farm.base.errors import InputError
from farm.base.inputs import limits
from farm.base.inputs.json_lines import Record, as_text, inside, is_one_document, parse, read_json
from farm.base.inputs.table import from_records
from farm.base.inputs.text import first_bytes, read_start, read_text
from farm.base.inputs.times import moment
from farm.exchange.importing.source_file import Rejected, SourceFile

_JSON = re.compile(r"user_data.*\.json|watch-history\.json")
_VIEWS_AS_TEXT = re.compile(r"(?:video )?(?:browsing|watch) history\.txt")
_LIKES_AS_TEXT = "like list.txt"
_ENTRY = re.compile(r"^Date:(.*)\n(?:[ \t\r]*+\n)*+(?:(?:Video ?)?Link:(.*))?", re.MULTILINE)
_WORKBOOK = {"workbook.xml", "workbook.bin", "content.xml"}
_ASK_FOR_JSON = "Ask Google Takeout for it again, and choose JSON as the format of the history."

_SECTIONS = ("activity", "your activity", "likes and favorites")
_VIEWS = ("video browsing history", "watch history")
_POST_ID = re.compile(r"/(?P<kind>video|photo|v)/(?P<id>\d{6,20})(?!\d)")
_LINK = ("link", "videolink")
_LIKES = "like list"
_OTHER_LISTS = re.compile(r"like|favou?rite|share|comment|post", re.IGNORECASE)
# A view and its like are logged apart, so the like may be dated a little before it.
_SLACK = timedelta(minutes=1)

_TIKTOK_NOTE = (
    "TikTok's data export has no captions, so there is nothing to score. It does not mark ads, or "
    "say which views came from the For You feed. Only views and likes were taken."
)

_VIDEO = re.compile(r"https?://[\w.]*youtube\.com/(?:watch\?v=|shorts/)([\w-]+)")
# Takeout puts a verb around each title, in the account's language.
_WATCHED = re.compile(
    r"(?:Watched|Vous avez regardé|Has visto|Viste|Hai guardato|Assistiu a|Obejrzano:)\s(.*)"
    r"|(.*)\s(?:angesehen|bekeken)",
    re.DOTALL,
)
_TAKEOUT_NOTE = (
    "Google Takeout does not say which views were Shorts, or which the feed had chosen. A video's "
    "title is taken for its caption."
)
_OTHER_LANGUAGE = (
    "Takeout wrote some titles in a language whose word for 'Watched' is not known here, so that "
    "word is still in their captions."
)


def read_document(path: Path) -> Any:
    """The JSON in it, with TikTok's text files in the shape of its JSON. None for other files."""
    try:
        if path.is_dir():
            files = {file: file.name for file in sorted(path.rglob("*")) if file.is_file()}
            return _among(path, files, lambda file: read_text(file, limit=limits.JSON_BYTES))
        if first_bytes(path, 4) == b"PK\3\4":
            return _zipped(path)
        if is_one_document(path):
            return read_json(path)
    except ValueError as error:
        raise InputError(f"{path}: not valid JSON, or cut short: {error}.") from error
    start = read_start(path).lstrip()
    if start[:15].casefold().startswith(("<html", "<!doctype html")):
        raise InputError(f"{path}: this is a web page. If it is a YouTube history: {_ASK_FOR_JSON}")
    if not ((first := _ENTRY.match(start + "\n")) and first[2]):
        return None
    _refuse_other_lists(path)
    return _as_json(path, read_text(path, limit=limits.JSON_BYTES), None)


def _zipped(path: Path) -> Any:
    def unpacked(member: zipfile.ZipInfo) -> str:
        if member.file_size > limits.ZIPPED_BYTES:
            limit = limits.in_words(limits.ZIPPED_BYTES)
            raise InputError(f"{path}: over the limit of {limit} unpacked. Unzip it first.")
        # Python unpacks the other kinds without any limit.
        if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
            raise InputError(f"{path}: it is not packed in the usual way. Unzip it first.")
        # Unlike read(), this unpacks no more than the archive claims to hold.
        with archive.open(member) as file:
            return file.read(member.file_size).decode("utf-8-sig", "replace")

    try:
        with zipfile.ZipFile(path) as archive:
            members = (m for m in archive.infolist() if "__MACOSX" not in m.filename)
            names = {member: PurePosixPath(member.filename).name for member in members}
            if _WORKBOOK & set(names.values()):
                return None
            if (document := _among(path, names, unpacked)) is None:
                raise InputError(
                    f"{path}: holds no watch history, such as user_data.json or "
                    "watch-history.json. Unzip it, and give the file that has the views."
                )
            return document
    except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError) as error:
        raise InputError(f"{path}: cannot be unpacked ({error}).") from error


def _among(path: Path, names: dict[Any, str], read: Any) -> Any:
    def named(pattern: str | re.Pattern[str]) -> list[Any]:
        return [file for file, name in names.items() if re.fullmatch(pattern, name.casefold())]

    documents, views, likes = named(_JSON), named(_VIEWS_AS_TEXT), named(_LIKES_AS_TEXT)
    if len(histories := documents or views) > 1:
        raise InputError(f"{path}: holds {len(histories)} data exports. Give each on its own.")
    if documents:
        return parse(read(documents[0]), path)
    if views:
        return _as_json(path, read(views[0]), read(likes[0]) if likes else None)
    if named("watch-history.html"):
        raise InputError(f"{path}: its history is a web page. {_ASK_FOR_JSON}")
    return None


def _as_json(path: Path, views: str, likes: str | None) -> dict[str, Any]:
    def entries(text: str) -> list[dict[str, str]]:
        limits.check(path, text.count("Date:"), limits.VIEWS, "views")
        return [
            {"Date": date.strip(), "Link": link.strip()}
            for date, link in _ENTRY.findall(text + "\n")
        ]

    activity = {"Watch History": {"VideoList": entries(views)}}
    if likes is not None:
        activity["Like List"] = {"ItemFavoriteList": entries(likes)}
    return {"Activity": activity}


def read_tiktok(path: Path, data: Any) -> SourceFile | None:
    """None if this is some other kind of document. The list of views may come on its own."""
    alone = _under(_under(data, *_VIEWS) or data, "videolist") or data
    if isinstance(alone, list) and alone and all(map(_is_a_view, alone[:20])):
        _refuse_other_lists(path)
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
    return SourceFile("TikTok data export", table, unused, [_TIKTOK_NOTE])


def _refuse_other_lists(path: Path) -> None:
    """On its own, a list of likes looks just like a list of views."""
    if _OTHER_LISTS.match(path.name):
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


def read_takeout(path: Path, document: Any) -> SourceFile | None:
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
    unused = [Rejected(path, f"entry {n}", problem) for n, problem in problems.items() if problem]
    # Takeout lists the newest first, which settles the order of views at the same time.
    views = ((n, _view(document[n - 1])) for n in reversed(videos) if problems[n] is None)
    notes = [_TAKEOUT_NOTE] if known_language else [_TAKEOUT_NOTE, _OTHER_LANGUAGE]
    return SourceFile("Takeout history", from_records(path, "view", views), unused, notes)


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
        "kind": "ad" if "Google" in as_text(inside(entry, "details", 0, "name")) else "video",
        # A video that has gone has a sentence, or its address, in place of a title.
        "caption": title if video and not _VIDEO.search(title) else "",
        "author": inside(entry, "subtitles", 0, "name"),
    }
