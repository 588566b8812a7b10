"""Text in the encodings that editors, PowerShell and spreadsheets save."""

import io
from collections.abc import Iterator
from pathlib import Path

import chardet

from farm.base.errors import InputError

_ANY_SIZE = 2**50
_UNICODE = ("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32")


def read_bytes(path: Path, *, limit: int = _ANY_SIZE, size: int | None = None) -> bytes:
    """The file, or its first `size` bytes. A file over `limit` bytes is refused unread."""
    try:
        if path.stat().st_size <= limit:
            with path.open("rb") as file:
                data = file.read(size or min(limit, path.stat().st_size or 2**26) + 1)
            if len(data) <= limit:
                return data
    except OSError as error:
        raise InputError(f"{path}: cannot be read: {error.strerror}.") from error
    raise InputError(f"{path}: larger than the limit of {limit // 2**20} MB for this kind of file.")


def read_text(path: Path, *, limit: int) -> str:
    return "".join(read_lines(path, limit=limit))


def read_start(path: Path) -> str:
    """The first few thousand characters, by which to tell what kind of file this is."""
    return _decoded(read_bytes(path, size=2**14), "ignore").read().lstrip("\ufeff")


def read_lines(path: Path, *, limit: int = _ANY_SIZE, errors: str = "strict") -> Iterator[str]:
    """Each line, ending in a line feed whatever ended it. `errors` is as in `bytes.decode`."""
    number = 0
    try:
        for number, line in enumerate(_decoded(read_bytes(path, limit=limit), errors), 1):
            if "\0" in line and (number == 1 or errors == "strict"):
                raise InputError(f"{path}: not a text file. Save it as UTF-8 text.")
            yield line.lstrip("\ufeff").removesuffix("\x1a").replace("\0", "\ufffd")
    except UnicodeDecodeError as error:
        number += error.object[: error.start].count(b"\n") + 1
        raise InputError(
            f"{path}, line {number}: not valid {error.encoding.upper()} text. Save it as UTF-8."
        ) from error


def _decoded(data: bytes, errors: str) -> io.TextIOWrapper:
    # Windows-1252 would turn all of a UTF-8 file with one damaged byte into nonsense.
    usual = "cp1252" if data.decode(errors="ignore").isascii() else "utf-8"
    guess = chardet.detect(
        data,
        max_bytes=len(data) or 1,
        include_encodings=(*_UNICODE, usual),
        no_match_encoding=usual,
    )
    return io.TextIOWrapper(io.BytesIO(data), guess["encoding"] or usual, errors)
