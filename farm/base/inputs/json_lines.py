"""JSON with one object on each line, or one list of objects."""

import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from farm.base.errors import InputError
from farm.base.inputs import limits
from farm.base.inputs.text import read_lines, read_start, read_text

Record = dict[str, Any]

_SECOND_OBJECT = re.compile(r".*+\n(?:[ \t]*+\n)*+\ufeff?\{")


def looks_like_json(path: Path) -> bool:
    """A CSV's title may begin with a bracket, but hardly with a bracket and a quoted key."""
    start = "".join(read_start(path).split())
    return start.startswith(('{"', '[{"', "{}", "[]"))


def is_one_document(path: Path) -> bool:
    """As against JSON Lines, where the second line begins an object as the first does."""
    if not looks_like_json(path):
        return False
    # A document may be one line of any length, so a table's limits do not apply to it.
    start = read_start(path, limits.LINE_BYTES).lstrip()
    return start.startswith("[") or not _SECOND_OBJECT.match(start)


def parse(text: str, where: Path | str, most: int = limits.JSON_VALUES) -> Any:
    """Raises ValueError for what is not JSON. Whole numbers stay exact however long they are."""
    if len(text) > most:
        limits.check(where, sum(map(text.count, ",[{")), most, "values")
    try:
        return json.loads(text, strict=False)
    except RecursionError:
        raise ValueError("nested too deeply") from None


def read_json(path: Path, limit: int = limits.JSON_BYTES, values: int = limits.JSON_VALUES) -> Any:
    """One document. Raises ValueError for what is not JSON."""
    return parse(read_text(path, limit=limit), path, values)


def read_objects(
    path: Path, most_rows: int = limits.ROWS
) -> tuple[str, Iterator[tuple[int, Record | str]]]:
    """What the places are called, and each place with its object or with what is wrong there."""
    if not read_start(path).lstrip().startswith("["):
        return "line", _lines(path, most_rows)
    try:
        entries = read_json(path)
    except ValueError as error:
        raise InputError(f"{path}: not valid JSON: {error}.") from error
    return "entry", objects_of(entries)


def objects_of(document: Any) -> Iterator[tuple[int, Record | str]]:
    entries = document if isinstance(document, list) else [document]
    return ((number, _object(entry)) for number, entry in enumerate(entries, 1))


def _lines(path: Path, most: int) -> Iterator[tuple[int, Record | str]]:
    for number, line in enumerate(read_lines(path, errors="surrogateescape", most=most), 1):
        if line.strip():
            try:
                yield number, _object(parse(line.encode().decode(), f"{path}, line {number}"))
            except UnicodeError:
                yield number, "not valid UTF-8 text"
            except ValueError:
                yield number, "not valid JSON, or cut short"


def _object(value: Any) -> Record | str:
    return value if isinstance(value, dict) else "not a JSON object"


def as_text(value: Any) -> str:
    if value is None or isinstance(value, str):
        # JSON can spell half of an emoji, which no UTF-8 file can hold.
        return (value or "").encode("utf-16", "surrogatepass").decode("utf-16", "replace")
    return json.dumps(value)


def inside(value: Any, *keys: str | int) -> Any:
    """What lies under these keys, one within another; None if the JSON has another shape."""
    try:
        for key in keys:
            value = value[key]
    except (LookupError, TypeError):
        return None
    return value
