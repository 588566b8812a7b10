"""How a platform ranks posts: for a feed, in one of three ways, and for a query.

Feedback is a number for each post: the faded sum of the signals that the account gave it.
A feed's mechanism answers with the logarithm of each post's weight in the draw.
"""

import re
import warnings
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

import numpy as np

from farm.base.errors import InputError
from farm.config.items import POSTS
from farm.config.worlds import WorldSettings
from farm.virtual.catalogue import Floats, Stock, VirtualPost

Mechanism = Callable[[Floats], Floats]

_MOST_POSTS_FOR_NEIGHBOURS = 50_000
_ROWS_AT_ONCE = 256
_LIKES_A_VIEWER = 20
_CONFIDENCE = 20.0
_REGULARISATION = 1.0

_STEM_LETTERS = 5
_RESULTS = 40
_DRAWS = 4 * _RESULTS
_AD_EVERY = 8


class Interests:
    """An interest in each category and mood, which saturates."""

    def __init__(self, world: WorldSettings, stock: Stock) -> None:
        self._world, self._stock = world, stock

    def __call__(self, feedback: Floats) -> Floats:
        category_of, mood_of = self._stock.category_of, self._stock.mood_of
        categories = self._world.category_pull * np.tanh(np.bincount(category_of, feedback))
        moods = self._world.mood_pull * np.tanh(np.bincount(mood_of, feedback))
        ranking: Floats = categories[category_of] + moods[mood_of]
        return ranking


class Neighbours:
    """A post rises with the feedback on the posts nearest to it in category, mood and words."""

    def __init__(self, world: WorldSettings, stock: Stock) -> None:
        from scipy import sparse

        count = len(stock.posts)
        if count > _MOST_POSTS_FOR_NEIGHBOURS:
            raise InputError(
                f"a world of neighbours takes up to {_MOST_POSTS_FOR_NEIGHBOURS:,} posts, and "
                f"the catalogue has {count:,}."
            )
        numbers: dict[str, int] = {}
        pairs = [
            (row, numbers.setdefault(word, len(numbers)))
            for row, post in enumerate(stock.posts)
            for word in sorted(set(re.findall(r"\w+", post.caption.casefold())))
        ]
        rows, words = np.array(pairs, dtype=int).reshape(-1, 2).T
        rarity = np.log((count + 1) / np.bincount(words)[words])
        rarity /= np.sqrt(np.bincount(rows, rarity**2))[rows]
        captions = sparse.csr_array((rarity, (rows, words)), shape=(count, len(numbers) + 1))

        # Without it, ties would make the first few posts of a category everybody's neighbours.
        tie_breaker = np.random.default_rng(0)
        nearest, wanted = [], min(world.neighbours, count - 1)
        for start in range(0, count, _ROWS_AT_ONCE):
            some = np.arange(start, min(start + _ROWS_AT_ONCE, count))
            likeness = (
                world.category_pull * (stock.category_of[some, None] == stock.category_of)
                + world.mood_pull * (stock.mood_of[some, None] == stock.mood_of)
                + world.word_pull * (captions[some] @ captions.T).toarray()
                + 1e-6 * tie_breaker.random((len(some), count))
            )
            likeness[some - start, some] = -1
            nearest.append(np.sort(np.argpartition(-likeness, wanted - 1)[:, :wanted]))
        self._nearest = np.concatenate(nearest).T.copy()
        self._pull = world.neighbour_pull

    def __call__(self, feedback: Floats) -> Floats:
        votes = self._pull * feedback[self._nearest].sum(axis=0)
        ranking: Floats = np.copysign(np.log1p(np.abs(votes)), votes)
        return ranking


class Collaborative:
    """Matrix factors, which the `implicit` library learns from a simulated population's likes.

    The platform never sees a category or a mood. Method: Hu, Koren and Volinsky, "Collaborative
    Filtering for Implicit Feedback Datasets".
    """

    def __init__(self, world: WorldSettings, stock: Stock) -> None:
        from scipy import sparse
        from threadpoolctl import threadpool_limits

        rng = np.random.default_rng(0)
        popularity = rng.lognormal(0, 0.5, len(stock.posts))
        each = min(_LIKES_A_VIEWER, len(stock.posts) // 2)
        liked = []
        for _ in range(world.population):
            categories = rng.dirichlet(np.full(len(stock.categories), 0.3)) + 1e-3
            moods = rng.dirichlet(np.ones(len(stock.moods))) + 1e-3
            taste = popularity * categories[stock.category_of] * moods[stock.mood_of]
            liked.append(rng.choice(len(taste), each, replace=False, p=taste / taste.sum()))
        viewers = np.repeat(np.arange(world.population), each)
        likes = sparse.csr_matrix(
            (np.full(len(viewers), _CONFIDENCE * 0.1), (viewers, np.concatenate(liked))),
            shape=(world.population, len(stock.posts)),
        )
        # One thread, so that the same factors come out each time and a run can be resumed.
        with warnings.catch_warnings(action="ignore"), threadpool_limits(1):
            from implicit.cpu.als import AlternatingLeastSquares

            model = AlternatingLeastSquares(
                factors=world.factors, regularization=_REGULARISATION, num_threads=1, random_state=0
            )
            model.fit(likes, show_progress=False)
        self._factors: Floats = model.item_factors.astype(float)
        self._gram = self._factors.T @ self._factors + _REGULARISATION * np.eye(world.factors)
        self._pull = world.factor_pull

    def __call__(self, feedback: Floats) -> Floats:
        """The library's least-squares step for a new viewer, without its cost for each call."""
        seen = np.flatnonzero(feedback)
        confidence, factors = _CONFIDENCE * feedback[seen], self._factors[seen]
        extra = np.where(confidence > 0, confidence - 1, -confidence)
        viewer = np.linalg.solve(
            self._gram + (factors.T * extra) @ factors, np.maximum(confidence, 0) @ factors
        )
        return self._pull * (self._factors @ viewer)


MECHANISMS: dict[str, Callable[[WorldSettings, Stock], Mechanism]] = {
    "interests": Interests,
    "neighbours": Neighbours,
    "collaborative": Collaborative,
}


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
    """A search by the words of a post's caption, category and mood. Rare words count for more.

    How it ranks is an assumption, fitted to nothing.
    """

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
        return np.where(self._playable & (score > 0), np.exp(score - score.max()), 0)


def _named(phrase: str, stems: set[str]) -> bool:
    return bool(wanted := _stems(phrase)) and wanted <= stems
