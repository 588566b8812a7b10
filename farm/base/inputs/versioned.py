"""Reading the JSON files that feedaudit stored, each of which states its format."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError

from farm.base.errors import InputError, shorten
from farm.base.inputs.json_lines import read_json

FORMAT = 2
"""The version of a run, an import and an export: manifest, seal, journals, Parquet and ledgers."""

# To name the first, pydantic must list them all.
_MOST_ERRORS_LISTED = 10_000

Json = dict[str, Any]
M = TypeVar("M", bound=BaseModel)


class NewerFormatError(InputError):
    """A later release wrote the file. It is not damaged, and must not be taken for that."""


def check_format(path: Path, stated: int, newest: int = FORMAT) -> None:
    if stated > newest:
        raise NewerFormatError(
            f"{path}: format {stated} is newer than this feedaudit, which reads up to {newest}. "
            "Upgrade feedaudit."
        )


def read_versioned(
    kind: type[M],
    path: Path,
    *,
    what: str,
    newest: int = FORMAT,
    upgrade: Callable[[Json], Json] = dict,
    read: Callable[[Path], Any] = read_json,
) -> M:
    """`what` completes "damaged, or not ...". A format above `newest` is refused."""
    try:
        stored = read(path)
        check_format(path, stored["format"], newest)
        return kind.model_validate(upgrade(stored))
    except ValidationError as error:
        if (count := error.error_count()) > _MOST_ERRORS_LISTED:
            raise InputError(f"{path}: damaged in {count:,} places, or not {what}.") from None
        first = error.errors()[0]
        place = ".".join(map(str, first["loc"]))
        where = f" at {shorten(place, 200)}" if place else ""
        cause = first["msg"].removeprefix("Value error, ")
        raise InputError(f"{path}: damaged{where}: {cause}.") from error
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError) as error:
        raise InputError(f"{path}: damaged, or not {what} ({error}).") from error
