"""Finding the watch history in what TikTok or Google gives a user: a file, an archive or a folder.

Files are named in the account's language, so a history is known by what it holds.
"""

import re
import zipfile
import zlib
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path, PurePosixPath
from typing import Any, NamedTuple

from farm.base.errors import InputError
from farm.base.inputs import limits
from farm.base.inputs.json_lines import is_one_document, parse, read_json
from farm.base.inputs.text import first_bytes, read_start, read_text
from farm.exchange.importing import takeout, tiktok_data

_START_BYTES = 2**16
_MOST_CANDIDATES = 12
_WORKBOOK = {"workbook.xml", "workbook.bin", "content.xml"}
_ASK_FOR_JSON = "Ask Google Takeout for it again, and choose JSON as the format of the history."
# A file with one of these names is read even if it begins strangely, so that its fault is told.
_USUAL_NAME = re.compile(r"user_data.*\.json|watch-history\.json")
_JSON_SIGN = re.compile(
    r'"header":\s*"YouTube|"VideoList"|\A\s*\{\s*"(Activity|Your Activity|Ads and data|App Settings'
    r'|Comment|Direct Messages?|Income[^"]*|Likes and Favorites|Post|Profile[^"]*|TikTok[^"]*)"',
    re.IGNORECASE,
)
_PAGE_SIGN = re.compile(r"mdl-(grid|cell|typography)|youtube\.com/watch")


class _Member(NamedTuple):
    """A file in an archive or a folder. Its `name` is in lower case."""

    name: str
    start: Callable[[], str]
    text: Callable[[], str]


def read_document(path: Path) -> Any:
    """The JSON in it, with TikTok's text files in the shape of its JSON. None for other files."""
    try:
        if path.is_dir():
            return _among(path, [_on_disk(p) for p in sorted(path.rglob("*")) if p.is_file()])
        if first_bytes(path, 4) == b"PK\3\4":
            return _zipped(path)
        if is_one_document(path):
            return read_json(path)
    except ValueError as error:
        raise InputError(f"{path}: not valid JSON, or cut short: {error}.") from error
    start = read_start(path).lstrip()
    if start[:15].casefold().startswith(("<html", "<!doctype html")):
        raise InputError(f"{path}: this is a web page. If it is a YouTube history: {_ASK_FOR_JSON}")
    if not tiktok_data.lists_links(start):
        return None
    tiktok_data.refuse_other_lists(path)
    return tiktok_data.from_text(path, read_text(path, limit=limits.JSON_BYTES), None)


def _on_disk(file: Path) -> _Member:
    whole = partial(read_text, file, limit=limits.JSON_BYTES)
    return _Member(file.name.casefold(), partial(read_start, file), whole)


def _zipped(path: Path) -> Any:
    def unpacked(member: zipfile.ZipInfo, size: int) -> str:
        if size > limits.ZIPPED_BYTES:
            limit = limits.in_words(limits.ZIPPED_BYTES)
            raise InputError(f"{path}: over the limit of {limit} unpacked. Unzip it first.")
        # Python unpacks the other kinds without any limit.
        if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
            raise InputError(f"{path}: it is not packed in the usual way. Unzip it first.")
        # Unlike read(), this unpacks no more than the archive claims to hold.
        with archive.open(member) as file:
            return file.read(size).decode("utf-8-sig", "replace")

    try:
        with zipfile.ZipFile(path) as archive:
            members = [
                _Member(
                    PurePosixPath(member.filename).name.casefold(),
                    partial(unpacked, member, _START_BYTES),
                    partial(unpacked, member, member.file_size),
                )
                for member in archive.infolist()
            ]
            if _WORKBOOK & {member.name for member in members}:
                return None
            if (document := _among(path, members)) is None:
                raise InputError(
                    f"{path}: none of its files holds a watch history of TikTok or YouTube. Unzip "
                    "it, and give the file that has the views."
                )
            return document
    except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError) as error:
        raise InputError(f"{path}: cannot be unpacked ({error}).") from error


def _among(path: Path, members: Sequence[_Member]) -> Any:
    def ending(suffix: str) -> list[_Member]:
        # macOS puts a file of its own, whose name begins with a dot, beside each.
        return [m for m in members if m.name.endswith(suffix) and not m.name.startswith(".")]

    documents = [
        m for m in ending(".json") if _USUAL_NAME.fullmatch(m.name) or _JSON_SIGN.search(m.start())
    ]
    lists = [
        m
        for m in ending(".txt")
        if tiktok_data.named_views(m.name)
        or tiktok_data.named_likes(m.name)
        or tiktok_data.lists_posts(m.start())
    ]
    limits.check(path, len(documents) + len(lists), _MOST_CANDIDATES, "files that may be a history")
    if (document := _best_document(path, documents)) is not None:
        return document
    if views := _views_among(path, lists):
        likes = next((m.text() for m in lists if tiktok_data.named_likes(m.name)), None)
        guessed = not tiktok_data.named_views(views.name)
        return tiktok_data.from_text(path, views.text(), likes, guessed=guessed)
    if any(m.name == "watch-history.html" or _PAGE_SIGN.search(m.start()) for m in ending(".html")):
        raise InputError(f"{path}: its history is a web page. {_ASK_FOR_JSON}")
    return None


def _best_document(path: Path, members: Sequence[_Member]) -> Any:
    best, most, equals = None, 0, 0
    for member in members:
        document = parse(member.text(), path)
        fitness = 2 if tiktok_data.is_export(document) else takeout.fitness(document)
        if fitness > most:
            best, most, equals = document, fitness, 0
        equals += 0 < fitness == most
    _check_one(path, equals)
    return best


def _views_among(path: Path, lists: Sequence[_Member]) -> _Member | None:
    """TikTok's lists of views, likes and favourites look alike, but that of views is far longer."""
    if named := [member for member in lists if tiktok_data.named_views(member.name)]:
        _check_one(path, len(named))
        return named[0]
    sizes = {m: len(m.text()) for m in lists if not tiktok_data.named_other_list(m.name)}
    if not sizes:
        return None
    longest = max(sizes, key=sizes.__getitem__)
    if sum(2 * size > sizes[longest] for size in sizes.values()) > 1:
        raise InputError(
            f"{path}: several of its files list posts, and nothing shows which has the views. "
            "Give that file on its own."
        )
    return longest


def _check_one(path: Path, histories: int) -> None:
    if histories > 1:
        raise InputError(f"{path}: holds {histories} data exports. Give each on its own.")
