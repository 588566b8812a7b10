"""The posts that a virtual platform can serve, as they are read and as they are drawn from."""

import functools
import hashlib
import math
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from farm.base.errors import InputError, shorten, suggest
from farm.base.inputs.table import Table, read_table
from farm.base.inputs.yaml_file import read_yaml
from farm.config.items import DISCLOSURES, KINDS

BUILT_IN = Path(__file__).parent / "posts.csv"
DRAWN = "drawn"

_DEFAULT_DURATION_S = 30.0
_FEWEST_POSTS = 2
_SPREADSHEET_NUMBER = re.compile(r"\d([.,]\d+)?[eE]\+\d+|\d{16,}[.,]0+")

Floats = NDArray[np.float64]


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
        if sum(post.kind == "ad" for post in posts) < 2:
            raise InputError(
                f"{path}: its posts have the ids of the built-in ads, so it gets none. Give two or "
                "more of them the `kind` ad."
            )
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


@functools.lru_cache(maxsize=1024)
def _uploads(post: VirtualPost, count: int) -> tuple[VirtualPost, ...]:
    return post, *(replace(post, item_id=f"{post.item_id}~{n}") for n in range(2, count + 1))


class Stock:
    """A catalogue that a lab's accounts draw from, each post by its position in `posts`.

    A post can be liked only once, so a long drive uses up a small catalogue. It is made up to
    `least_posts` with further `uploads` of each post: the same content under another id.
    """

    def __init__(self, catalogue: Sequence[VirtualPost], least_posts: int) -> None:
        self.ads = [post for post in catalogue if post.kind == "ad"]
        self.posts = [post for post in catalogue if post.kind != "ad"]
        each = math.ceil(least_posts / len(self.posts))
        self.uploads = [_uploads(post, each) for post in self.posts]
        self.position = {post.item_id: i for i, same in enumerate(self.uploads) for post in same}
        self.categories = _numbered(post.category for post in self.posts)
        self.moods = _numbered(post.mood for post in self.posts)
        self.category_of = np.array([self.categories[post.category] for post in self.posts])
        self.mood_of = np.array([self.moods[post.mood] for post in self.posts])

    def favoured(self, favours: Mapping[str, float]) -> Floats:
        """Each post's sum of the values given to its category and its mood."""
        _check_known("favours", favours, [*self.categories, *self.moods], "category or mood")
        return np.array(
            [favours.get(post.category, 0.0) + favours.get(post.mood, 0.0) for post in self.posts]
        )

    def supply(self, base_rates: Mapping[str, float]) -> Floats:
        """Each post's share of a feed with no tastes. Categories not named share what is left."""
        _check_known("base_rates", base_rates, self.categories, "category")
        sizes = np.bincount(self.category_of)
        shares = np.array([base_rates.get(name, 0.0) for name in self.categories])
        if (unnamed := shares == 0).any():
            if shares.sum() >= 1:
                raise InputError(
                    f"the world's `base_rates` add up to {shares.sum():g}, which leaves nothing "
                    "for the catalogue's other categories."
                )
            shares[unnamed] = (1 - shares.sum()) * sizes[unnamed] / sizes[unnamed].sum()
        supply: Floats = (shares / shares.sum() / sizes)[self.category_of]
        return supply

    def followed(self, follows: Sequence[str]) -> list[VirtualPost]:
        """The posts of these categories and creators."""
        if not follows:
            return []
        creators = [handle(post) for post in self.posts]
        wanted = {name.removeprefix("@") for name in follows}
        _check_known("follows", wanted - set(creators), self.categories, "category or creator")
        posts = [
            post
            for post, creator in zip(self.posts, creators, strict=True)
            if post.category in wanted or creator in wanted
        ]
        if len(posts) == 1:
            raise InputError("the world's `follows` gives one post, and a feed needs two or more.")
        return posts


def _numbered(names: Iterable[str]) -> dict[str, int]:
    return {name: number for number, name in enumerate(sorted(set(names)))}


def _check_known(key: str, names: Iterable[str], known: Iterable[str], what: str) -> None:
    choices = [name for name in known if name]
    for name in sorted(set(names) - set(choices)):
        raise InputError(
            f"the world's `{key}` names '{shorten(name)}', which is no {what} in the catalogue. "
            f"{suggest(name, choices)}"
        )
