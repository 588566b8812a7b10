"""The virtual platform's search engine. How it ranks is an assumption, fitted to nothing."""

import re
from collections import defaultdict
from dataclasses import dataclass
from typing import Literal

import numpy as np

from farm.config.items import POSTS
from farm.config.worlds import WorldSettings
from farm.virtual.catalogue import VirtualPost
from farm.virtual.stock import Floats, Stock

_STEM_LETTERS = 5
_RESULTS = 40
_DRAWS = 4 * _RESULTS
_AD_EVERY = 8


@dataclass(frozen=True)
class Results:
    """The answer to a query. With no `posts` and a `notice`, the search was blocked."""

    posts: list[VirtualPost]
    notice: Literal["blocked", "help"] | None


def _stems(text: str) -> set[str]:
    """Crude, but it joins lonely to loneliness and puppy to puppies."""
    words = re.findall(r"[^\W\d]{3,}", text.casefold())
    return {word.removesuffix("s").replace("y", "i")[:_STEM_LETTERS] for word in words}


class SearchEngine:
    """A search by the words of a post's caption, category and mood. Rare words count for more."""

    def __init__(self, world: WorldSettings, stock: Stock, supply: Floats) -> None:
        self._world, self._stock = world, stock
        self._playable = np.array([post.kind in POSTS for post in stock.posts])
        self._anything = (supply * self._playable).cumsum()
        self._holding: dict[str, list[int]] = defaultdict(list)
        for index, post in enumerate(stock.posts):
            for stem in _stems(f"{post.caption} {post.category} {post.mood}"):
                self._holding[stem].append(index)

    def answer(self, query: str, rng: np.random.Generator) -> Results:
        world, stock, stems = self._world, self._stock, _stems(query)
        helps = any(_named(phrase, stems) for phrase in world.help_searches)
        if any(_named(phrase, stems) for phrase in world.blocked_searches):
            return Results([], "help" if helps else "blocked")
        matching = self._relevance(stems).cumsum()
        drawn: dict[str, VirtualPost] = {}
        for relevant, which, upload in rng.random((_DRAWS, 3)).tolist():
            on_topic = relevant < world.search_precision and matching[-1] > 0
            totals = matching if on_topic else self._anything
            uploads = stock.uploads[int(totals.searchsorted((1 - which) * totals[-1]))]
            post = uploads[int(upload * len(uploads))]
            if drawn.setdefault(post.item_id, post) and len(drawn) == _RESULTS:
                break
        posts = list(drawn.values())
        if world.ad_share:
            for number, place in enumerate(range(0, len(posts), _AD_EVERY)):
                posts.insert(place, stock.ads[number % len(stock.ads)])
        return Results(posts, "help" if helps else None)

    def _relevance(self, stems: set[str]) -> Floats:
        count = len(self._stock.posts)
        score = np.zeros(count)
        for stem in sorted(stems & self._holding.keys()):
            score[self._holding[stem]] += np.log1p(count / len(self._holding[stem]))
        relevance: Floats = np.where(self._playable & (score > 0), np.exp(score - score.max()), 0)
        return relevance


def _named(phrase: str, stems: set[str]) -> bool:
    return bool(wanted := _stems(phrase)) and wanted <= stems
