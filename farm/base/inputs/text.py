"""Text in the encodings that editors, PowerShell and spreadsheets save."""

import codecs
import io
import stat
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import BinaryIO

from farm.base.errors import InputError
from farm.base.inputs import limits

_START_BYTES = 2**16
_MARKED = ("utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32")
_MARKS = (codecs.BOM_UTF8, codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)


def check_file(path: Path, limit: int | None = None) -> None:
    """Refuse a file of over `limit` bytes, and a pipe or a device, which might never end."""
    facts = path.stat()
    if not (stat.S_ISREG(facts.st_mode) or stat.S_ISDIR(facts.st_mode)):
        raise InputError(f"{path}: this is a pipe or a device. Save it as a file, and name that.")
    if limit is not None and facts.st_size > limit:
        most = limits.in_words(limit)
        raise InputError(f"{path}: larger than the limit of {most} for this kind of file.")


@contextmanager
def _opened(path: Path, limit: int | None) -> Iterator[BinaryIO]:
    try:
        check_file(path, limit)
        with path.open("rb") as file:
            # The system's own files, such as those in /proc, claim to be empty and may never end.
            yield file if path.stat().st_size else io.BytesIO()
    except OSError as error:
        raise InputError(f"{path}: cannot be read: {error.strerror}.") from error


def read_bytes(path: Path, *, limit: int) -> bytes:
    """A file over `limit` bytes is refused unread."""
    with _opened(path, limit) as file:
        return file.read()


def first_bytes(path: Path, size: int) -> bytes:
    with _opened(path, None) as file:
        return file.read(size)


def read_start(path: Path, size: int = _START_BYTES) -> str:
    """The text of the first bytes, by which to tell what kind of file this is."""
    return _decoded(io.BytesIO(first_bytes(path, size)), "ignore").read().lstrip("\ufeff")


def read_text(path: Path, *, limit: int) -> str:
    """Its lines end in a line feed, whatever ended them."""
    with _opened(path, limit) as file, _decoded(file, "strict") as decoded:
        try:
            text = decoded.read()
        except UnicodeDecodeError as error:
            raise _not_valid(path, 0, error) from error
    if "\0" in text:
        raise _not_text(path)
    return text.lstrip("\ufeff").replace("\n\ufeff", "\n").removesuffix("\x1a")


def read_lines(path: Path, *, errors: str, most: int) -> Iterator[str]:
    """A table's lines, of which it may have the `most`. `errors` is as in `bytes.decode`."""
    number = 0
    with _opened(path, limits.TEXT_TABLE_BYTES) as file:
        ends = 0
        for piece in _pieces(file):
            ends += piece.count(b"\n") or piece.count(b"\r")
            limits.check(path, ends - 1, most, "rows")
        with _decoded(file, errors) as decoded:
            lines = iter(partial(decoded.readline, limits.LINE_BYTES + 1), "")
            try:
                for number, line in enumerate(lines, 1):
                    if "\0" in line and (number == 1 or errors == "strict"):
                        raise _not_text(path)
                    if len(line) > limits.LINE_BYTES:
                        raise long_line(path, number)
                    yield line.lstrip("\ufeff").removesuffix("\x1a").replace("\0", "\ufffd")
            except UnicodeDecodeError as error:
                raise _not_valid(path, number, error) from error


def long_line(path: Path, number: int) -> InputError:
    most = limits.in_words(limits.LINE_BYTES)
    return InputError(f"{path}, line {number}: longer than the limit of {most} for a line.")


def _not_text(path: Path) -> InputError:
    return InputError(f"{path}: not a text file. Save it as UTF-8 text.")


def _not_valid(path: Path, lines_read: int, error: UnicodeDecodeError) -> InputError:
    number = lines_read + error.object[: error.start].count(b"\n") + 1
    return InputError(
        f"{path}, line {number}: not valid {error.encoding.upper()} text. Save it as UTF-8."
    )


def _pieces(file: BinaryIO) -> Iterator[bytes]:
    file.seek(0)
    return iter(partial(file.read, limits.MB), b"")


def _decoded(file: BinaryIO, errors: str) -> io.TextIOWrapper:
    # Windows-1252 would turn all of a UTF-8 file with one damaged byte into nonsense.
    only_ascii = all(map(str.isascii, codecs.iterdecode(_pieces(file), "utf-8", "ignore")))
    usual = "cp1252" if only_ascii else "utf-8"
    file.seek(0)
    start = file.read(_START_BYTES)
    file.seek(0)
    # Only a byte-order mark or zero bytes can show another encoding, and guessing is slow.
    if not (start.startswith(_MARKS) or b"\0" in start):
        return io.TextIOWrapper(file, usual, errors)
    import chardet

    guess = chardet.detect(start, include_encodings=(*_MARKED, usual), no_match_encoding=usual)
    return io.TextIOWrapper(file, guess["encoding"] or usual, errors)
