"""Opening the data that a platform gives a user: one file, a zip archive, or its folder."""

import re
import zipfile
import zlib
from pathlib import Path, PurePosixPath
from typing import Any

from farm.base.errors import InputError
from farm.base.inputs.json_lines import MAX_BYTES, is_one_document, parse
from farm.base.inputs.text import read_bytes, read_start, read_text
from farm.exchange.importing.tiktok_data import check_views, refuse_other_lists

_MAX_UNPACKED = 128 * 2**20
_JSON = re.compile(r"user_data.*\.json|watch-history\.json")
_VIEWS_AS_TEXT = re.compile(r"(?:video )?(?:browsing|watch) history\.txt")
_LIKES_AS_TEXT = "like list.txt"
_ENTRY = re.compile(r"^Date: *(.*?)\s*\n(?:(?:Video ?)?Link: *(.*?)\s*$)?", re.MULTILINE)
_WORKBOOK = {"workbook.xml", "workbook.bin", "content.xml"}
_ASK_FOR_JSON = "Ask Google Takeout for it again, and choose JSON as the format of the history."


def read_document(path: Path) -> Any:
    """The JSON in it, with TikTok's text files in the shape of its JSON. None for other files."""
    try:
        if path.is_dir():
            files = {file: file.name for file in sorted(path.rglob("*")) if file.is_file()}
            return _among(path, files, lambda file: read_text(file, limit=MAX_BYTES))
        if read_bytes(path, size=4) == b"PK\3\4":
            return _zipped(path)
        if is_one_document(path):
            return parse(read_text(path, limit=MAX_BYTES))
    except ValueError as error:
        raise InputError(f"{path}: not valid JSON, or cut short: {error}.") from error
    start = read_start(path).lstrip()
    if start[:15].casefold().startswith(("<html", "<!doctype html")):
        raise InputError(f"{path}: this is a web page. If it is a YouTube history: {_ASK_FOR_JSON}")
    if not ((first := _ENTRY.match(start + "\n")) and first[2]):
        return None
    refuse_other_lists(path)
    return _as_json(path, read_text(path, limit=MAX_BYTES), None)


def _zipped(path: Path) -> Any:
    def unpacked(member: zipfile.ZipInfo) -> str:
        if member.file_size > _MAX_UNPACKED:
            limit = _MAX_UNPACKED // 2**20
            raise InputError(f"{path}: over the limit of {limit} MB unpacked. Unzip it first.")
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
        return parse(read(documents[0]))
    if views:
        return _as_json(path, read(views[0]), read(likes[0]) if likes else None)
    if named("watch-history.html"):
        raise InputError(f"{path}: its history is a web page. {_ASK_FOR_JSON}")
    return None


def _as_json(path: Path, views: str, likes: str | None) -> dict[str, Any]:
    def entries(text: str) -> list[dict[str, str]]:
        return [{"Date": date, "Link": link} for date, link in _ENTRY.findall(text + "\n")]

    check_views(path, views.count("Date:"))
    activity = {"Watch History": {"VideoList": entries(views)}}
    if likes is not None:
        activity["Like List"] = {"ItemFavoriteList": entries(likes)}
    return {"Activity": activity}
