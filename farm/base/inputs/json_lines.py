"""JSON with one object on each line, or one list of objects."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from farm.base.errors import InputError
from farm.base.inputs.text import read_lines, read_start, read_text

Record = dict[str, Any]

MAX_BYTES = 2**30
"""For a document, which is parsed whole."""

# Each takes some 70 bytes once it is parsed, and can be written in three.
_MAX_VALUES = 15_000_000


def looks_like_json(path: Path) -> bool:
    """A CSV's title may begin with a bracket, but hardly with a bracket and a quoted key."""
    start = "".join(read_start(path).split())
    return start.startswith(('{"', '[{"', "{}", "[]"))


def is_one_document(path: Path) -> bool:
    """As against JSON Lines, where the second line begins an object as the first does."""
    if not looks_like_json(path):
        return False
    lines = (line for line in read_lines(path, errors="replace") if line.strip())
    return next(lines).lstrip().startswith("[") or not next(lines, "").startswith("{")


def parse(text: str) -> Any:
    """Raises ValueError. Whole numbers stay exact however long they are."""
    if len(text) > _MAX_VALUES and sum(map(text.count, ",[{")) > _MAX_VALUES:
        raise ValueError(f"over the limit of {_MAX_VALUES:,} values. Save it as JSON Lines")
    try:
        return json.loads(text, strict=False)
    except RecursionError:
        raise ValueError("nested too deeply") from None


def read_objects(path: Path) -> tuple[str, Iterator[tuple[int, Record | str]]]:
    """What the places are called, and each place with its object or with what is wrong there."""
    if not read_start(path).lstrip().startswith("["):
        return "line", _lines(path)
    try:
        entries = parse(read_text(path, limit=MAX_BYTES))
    except ValueError as error:
        raise InputError(f"{path}: not valid JSON: {error}.") from error
    return "entry", objects_of(entries)


def objects_of(document: Any) -> Iterator[tuple[int, Record | str]]:
    entries = document if isinstance(document, list) else [document]
    return ((number, _object(entry)) for number, entry in enumerate(entries, 1))


def _lines(path: Path) -> Iterator[tuple[int, Record | str]]:
    for number, line in enumerate(read_lines(path, errors="surrogateescape"), 1):
        if line.strip():
            try:
                yield number, _object(parse(line.encode().decode()))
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
