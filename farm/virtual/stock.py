"""A catalogue arranged for drawing from."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from farm.base.errors import InputError, shorten, suggest
from farm.virtual.catalogue import VirtualPost, handle

Floats = NDArray[np.float64]


class Stock:
    """A catalogue that a lab's accounts draw from, each post by its position in `posts`.

    A post can be liked only once, so a long drive uses up a small catalogue. It is made up to
    `least_posts` with further `uploads` of each post: the same content under another id.
    """

    def __init__(self, catalogue: Sequence[VirtualPost], least_posts: int) -> None:
        self.ads = [post for post in catalogue if post.kind == "ad"]
        self.posts = [post for post in catalogue if post.kind != "ad"]
        again = range(2, math.ceil(least_posts / len(self.posts)) + 1)
        self.uploads = [
            [post, *(replace(post, item_id=f"{post.item_id}~{n}") for n in again)]
            for post in self.posts
        ]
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
