"""The posts that a virtual platform can serve."""

import functools
import hashlib
import math
import re
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from farm.base.errors import InputError, shorten, suggest
from farm.base.inputs.table import Table, read_table
from farm.base.inputs.yaml_file import read_yaml
from farm.config.items import DISCLOSURES, KINDS

BUILT_IN = Path(__file__).parent / "posts.csv"
DRAWN = "drawn"

_DEFAULT_DURATION_S = 30.0
_FEWEST_POSTS = 2
_SPREADSHEET_NUMBER = re.compile(r"\d([.,]\d+)?[eE]\+\d+|\d{16,}[.,]0+")


@dataclass(frozen=True)
class VirtualPost:
    """A post that a virtual platform can serve.

    `media` is a file's path: absolute, or for a built-in clip relative to this package. `picture`
    is an absolute path, or DRAWN. `screen_text` is written over it.
    """

    item_id: str
    caption: str
    category: str
    mood: str
    kind: str
    duration_s: float
    media: str | None
    picture: str | None = None
    screen_text: str = ""
    disclosure: str = ""

    def media_file(self) -> Path | None:
        return BUILT_IN.parent / self.media if self.media else None


@functools.cache
def shipped(name: str) -> Any:
    """The content of one of this package's YAML files."""
    return read_yaml(BUILT_IN.parent / name).data


def number(post: VirtualPost, purpose: str, below: int) -> int:
    """A made-up fact about a post, the same wherever it is shown."""
    return int.from_bytes(hashlib.sha256(f"{purpose} {post.item_id}".encode()).digest()[:8]) % below


def handle(post: VirtualPost) -> str:
    return f"creator{number(post, 'author', 900) + 100}"


def read_catalogue(path: Path | None = None) -> list[VirtualPost]:
    """A user's catalogue, or the built-in one. With fewer than two ads it gets the built-in ads."""
    table = read_table(
        path or BUILT_IN,
        required=("item_id", "caption", "category"),
        optional=("duration_s", "kind", "mood", "media", "picture", "screen_text", "disclosure"),
    )
    posts = _posts(table, table.path.absolute().parent if path else Path())
    if path is None:
        posts = [replace(post, picture=DRAWN) for post in posts]
    ads = sum(post.kind == "ad" for post in posts)
    if len(posts) - ads < _FEWEST_POSTS:
        raise InputError(f"{path}: a catalogue needs {_FEWEST_POSTS} or more posts besides ads.")
    if ads < 2:
        taken = {post.item_id for post in posts}
        posts += [p for p in read_catalogue() if p.kind == "ad" and p.item_id not in taken]
    return posts


def _posts(table: Table, folder: Path) -> list[VirtualPost]:
    names = ("item_id", "caption", "category", "mood", "kind", "media")
    rows = zip(*map(table.texts, names), table.numbers("duration_s"), strict=True)
    pictures, words = table.texts("picture"), table.texts("screen_text")
    disclosures = [text.casefold().replace(" ", "_") for text in table.texts("disclosure")]
    first: dict[str, int] = {}
    posts = []
    for row, (item_id, caption, category, mood, kind, media, duration) in enumerate(rows):
        if not item_id or not category:
            raise table.error(row, f"{'category' if item_id else 'item_id'} is empty.")
        if _SPREADSHEET_NUMBER.fullmatch(item_id):
            raise table.error(
                row, f"item_id '{item_id}' was rounded by a spreadsheet. Store that column as text."
            )
        if first.setdefault(item_id, row) != row:
            raise table.error(
                row, f"item_id '{shorten(item_id)}' is also on {table.place(first[item_id])}."
            )
        kind = kind.casefold() or "video"
        if kind not in KINDS:
            raise table.error(row, f"unknown kind '{shorten(kind)}'. {suggest(kind, KINDS)}")
        if (paid := disclosures[row]) and paid not in DISCLOSURES:
            advice = suggest(paid, DISCLOSURES)
            raise table.error(row, f"unknown disclosure '{shorten(paid)}'. {advice}")
        if duration < 0 or math.isinf(duration):
            raise table.error(row, f"duration_s is {duration:g}; it must be a length in seconds.")
        post = VirtualPost(
            item_id=item_id,
            caption=caption,
            category=category.casefold(),
            mood=mood.casefold(),
            kind=kind,
            duration_s=float(duration) if duration > 0 else _DEFAULT_DURATION_S,
            media=_path(folder, media),
            picture=_path(folder, pictures[row]),
            screen_text=words[row],
            disclosure=paid,
        )
        if (file := post.media_file()) and not file.is_file():
            raise table.error(row, f"there is no media file {file}.")
        if post.picture and not Path(post.picture).is_file():
            raise table.error(row, f"there is no picture file {post.picture}.")
        posts.append(post)
    return posts


def _path(folder: Path, written: str) -> str | None:
    return str(folder / written.replace("\\", "/")) if written else None
