"""Fitting a detector's weights to a few labels.

Each head is a logistic regression that is pulled towards the zero-shot score, so a few labels
move it a little and many move it far. Posts with no label help too: they show what is usual, and
those most like the topic's name show how this feed speaks of it.
"""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.optimize import minimize
from scipy.sparse.csgraph import connected_components
from scipy.special import expit
from threadpoolctl import threadpool_limits

from classifiers.detector import ROLES, Head, Role, Senses, post_key, words_of
from classifiers.embeddings import Vector, unit
from classifiers.service import Embedded

FEWEST_OF_A_CLASS = 2

Flags = NDArray[np.bool_]

_FOLDS, _FEWEST_CREATORS = 10, 3
_PENALTY = 0.3
_RESAMPLES = 400
_ZERO_SHOT: dict[Role, float] = {"similarity": 10, "picture": 15}
_NEIGHBOURS = 40
_WORD_SCALE = 2
_LEAST_WORD_WEIGHT = 0.01
_BANDS = (0.7, 0.9, 0.97)


@dataclass(frozen=True)
class Feed:
    """How much of a study's feed each post stands for: in `size`, and in `on_topic` posts.

    Where labels are a sample of the posts, every post has a size, and those labelled on topic also
    stand for the on-topic posts among the unlabelled. So a rare false positive is still counted.
    """

    size: Vector
    on_topic: Vector

    @classmethod
    def at(cls, base_rate: float, labels: Vector, weights: Vector) -> "Feed":
        """A feed with this share on topic, made of the labelled posts alone."""
        yes, no = (weights * (labels == answer) for answer in (1, 0))
        on_topic = base_rate * yes / yes.sum()
        return cls(on_topic + (1 - base_rate) * no / no.sum(), on_topic)

    def part(self, rows: Sequence[int]) -> "Feed":
        return Feed(self.size[rows], self.on_topic[rows])

    def _above(self, scores: Vector) -> tuple[Vector, Vector, Vector]:
        """Each score from the highest down, and the size and on-topic posts that reach it."""
        counted = self.size > 0
        levels, place = np.unique(-scores[counted], return_inverse=True)
        size, found = (np.bincount(place, own[counted]) for own in (self.size, self.on_topic))
        return -levels, size.cumsum(), found.cumsum()

    def best_cut(self, scores: Vector) -> float:
        """The score above which recall times precision is highest.

        A test of the posts that pass has the most power there. The rarer the topic, the higher.
        """
        levels, size, found = self._above(scores)
        best = int(np.argmax(np.minimum(found, size) / np.sqrt(size)))
        return float(np.append(levels, levels[-1] - 1)[best : best + 2].mean())

    def average_precision(self, scores: Vector) -> float:
        """How well the scores rank this feed, at any threshold: 1 if its topic comes first."""
        _, size, found = self._above(scores)
        if not (len(found) and found[-1]):
            return 0.0
        return float(np.diff(found, prepend=0) @ np.minimum(found / size, 1) / found[-1])

    def beats(self, ours: Vector, theirs: Vector, creators: Sequence[str]) -> float:
        """The share of resamples of the creators in which `ours` ranks the feed better."""
        rng, wins = np.random.default_rng(0), 0
        names = [creator or f" {row}" for row, creator in enumerate(creators)]
        creator = np.unique(names, return_inverse=True)[1]
        for _ in range(_RESAMPLES):
            times = rng.poisson(size=creator.max() + 1)[creator]
            feed = Feed(self.size * times, self.on_topic * times)
            wins += feed.average_precision(ours) > feed.average_precision(theirs)
        return wins / _RESAMPLES


@dataclass(frozen=True, kw_only=True)
class Taught:
    """A detector's heads, and how they did on the posts that taught them.

    `held_out` has each post's log-odds from a fit that never saw its label. `weights` guesses how
    many other posts each labelled one stands for. `by_creator` says whether the labels were spread
    over enough creators to keep each creator within one fold.
    """

    heads: dict[Senses, Head]
    held_out: Vector
    weights: Vector
    by_creator: bool


def teach(
    posts: Sequence[Embedded],
    labels: Vector,
    creators: Sequence[str],
    directions: Mapping[Role, Vector],
    study: Feed | float,
) -> Taught:
    """A head for each set of senses that enough labelled posts have. A label is 1, 0 or NaN.

    Its threshold is the best for the `study`: its feed, or only the share of that on topic.
    """
    heads: dict[Senses, Head] = {}
    held_out, weights, by_creator = np.full(len(posts), np.nan), np.ones(len(posts)), True
    for senses, roles in ROLES.items():
        rows = [row for row, post in enumerate(posts) if set(roles) <= post.embeddings.keys()]
        if min((labels[rows] == answer).sum() for answer in (0, 1)) < FEWEST_OF_A_CLASS:
            continue
        own = [_seen_by(roles, posts[row]) for row in rows]
        feed, theirs = study.part(rows) if isinstance(study, Feed) else study, labels[rows]
        # Thousands of small products: on a busy machine, threads would mostly wait for each other.
        with threadpool_limits(1, "blas"):
            one = _teach_head(senses, own, theirs, [creators[r] for r in rows], directions, feed)
        heads |= one.heads
        # A post is scored by the head for all the senses that it has, which comes last.
        held_out[rows], weights[rows] = one.held_out, one.weights
        by_creator &= one.by_creator
    return Taught(heads=heads, held_out=held_out, weights=weights, by_creator=by_creator)


def _seen_by(roles: Sequence[Role], post: Embedded) -> Embedded:
    text = post.text if "similarity" in roles else None
    return Embedded(text, {role: post.embeddings[role] for role in roles})


def _teach_head(
    senses: Senses,
    posts: list[Embedded],
    labels: Vector,
    creators: list[str],
    directions: Mapping[Role, Vector],
    study: Feed | float,
) -> Taught:
    roles, rows = ROLES[senses], np.flatnonzero(np.isfinite(labels))
    parts = [np.array([post.embeddings[role] for post in posts]) for role in roles]
    usual = np.hstack(parts).mean(axis=0)
    embeddings = np.hstack(parts) - usual
    start = np.hstack(
        [_zero_shot(role, own, directions[role]) for role, own in zip(roles, parts, strict=True)]
    )
    vocabulary, rarity, counts = _words(posts, rows)
    features, truth = (embeddings[rows], (counts * rarity).tocsr()[rows]), labels[rows] == 1
    keys = [post_key(posts[row].text, posts[row].embeddings.get("picture")) for row in rows]
    fold, by_creator = _folds(keys, [creators[row] for row in rows], truth)

    def fitted(kept: Flags) -> tuple[Vector, Vector, float, Vector]:
        dense, words, bias = _regress(features[0][kept], features[1][kept], truth[kept], start)
        return dense, words, bias, features[0] @ dense + features[1] @ words + bias

    held_out = np.zeros(len(rows))
    for number in np.unique(fold):
        held_out[fold == number] = fitted(fold != number)[3][fold == number]
    weights = _weights(embeddings @ start, labels)
    dense, words, bias, seen = fitted(np.ones(len(rows), dtype=bool))
    scores = embeddings @ dense + counts @ (words * rarity) + bias
    scores[rows] = held_out
    cut = (study if isinstance(study, Feed) else Feed.at(study, labels, weights)).best_cut(scores)
    by_role = np.split(dense.round(4), np.cumsum([own.shape[1] for own in parts])[:-1])
    by_word = zip(vocabulary, (words * rarity).round(3).tolist(), strict=True)
    head = Head(
        bias=round(bias - float(usual @ dense) - cut, 4),
        words={
            word: weight
            for word, weight in sorted(by_word, key=lambda pair: -pair[1])
            if abs(weight) >= _LEAST_WORD_WEIGHT
        },
        weights={role: own.tolist() for role, own in zip(roles, by_role, strict=True)},
        held_out=dict(sorted(zip(keys, (held_out - seen).round(3).tolist(), strict=True))),
    )
    return Taught(
        heads={senses: head}, held_out=scores - cut, weights=weights, by_creator=by_creator
    )


def _zero_shot(role: Role, embeddings: Vector, direction: Vector) -> Vector:
    if role == "similarity":
        centred = embeddings - embeddings.mean(axis=0)
        nearest = np.argsort(-centred @ direction)[: min(_NEIGHBOURS, len(centred) // 5)]
        direction = unit(direction) + unit(centred[nearest].sum(axis=0))
    return _ZERO_SHOT[role] * unit(direction)


def _words(
    posts: list[Embedded], rows: NDArray[np.intp]
) -> tuple[list[str], Vector, sparse.csr_array]:
    """The labelled posts' words, how rare each is, and each post's share of them.

    A word that only one post has is left out: it would teach little, and could name someone.
    """
    said = [words_of(post.text) for post in posts]
    posts_with = Counter(word for own in set(map(frozenset, said)) for word in own)
    vocabulary = sorted({word for row in rows for word in said[row] if posts_with[word] > 1})
    column = {word: number for number, word in enumerate(vocabulary)}
    counts = sparse.dok_array((len(posts), len(vocabulary)))
    for row, own in enumerate(said):
        for word in own & column.keys():
            counts[row, column[word]] = len(own) ** -0.5
    rarity = np.log([len(posts) / posts_with[word] for word in vocabulary]) / np.log(len(posts))
    return vocabulary, _WORD_SCALE * rarity, sparse.csr_array(counts)


def _regress(
    dense: Vector, words: sparse.csr_array, truth: Flags, start: Vector
) -> tuple[Vector, Vector, float]:
    """Weights near `start`, weights on words near 0, and a bias. The classes weigh the same."""
    weights = len(truth) / 2 / np.where(truth, truth.sum(), (~truth).sum())
    size, words = len(start), sparse.csr_array(words)

    def loss(moved: Vector) -> tuple[float, Vector]:
        odds = dense @ (start + moved[:size]) + words @ moved[size:-1] + moved[-1]
        errors = weights * (expit(odds) - truth)
        slopes = np.hstack([errors @ dense, words.T @ errors]) + _PENALTY * moved[:-1]
        misfit = weights @ np.logaddexp(0, np.where(truth, -odds, odds))
        return misfit + _PENALTY / 2 * moved[:-1] @ moved[:-1], np.append(slopes, errors.sum())

    moved = minimize(loss, np.zeros(size + words.shape[1] + 1), jac=True, method="L-BFGS-B").x
    return start + moved[:size], moved[size:-1], float(moved[-1])


def _folds(keys: list[str], creators: list[str], truth: Flags) -> tuple[NDArray[np.intp], bool]:
    """Each post's fold. Copies of a post share one, and so do a creator's posts if they can."""
    group = _groups(keys, creators)
    by_creator = all(creators) and all(
        len(set(group[truth == answer])) >= _FEWEST_CREATORS for answer in (False, True)
    )
    if not by_creator:
        group = _groups(keys, [""] * len(keys))
    on_topic, sizes = np.bincount(group, truth), np.bincount(group)
    # Dealt out in turn, the on-topic groups first, so that no fold takes all of a class.
    turn = np.argsort(np.lexsort((-sizes, -on_topic)))
    return turn[group] % _FOLDS, by_creator


def _groups(keys: list[str], creators: list[str]) -> NDArray[np.intp]:
    """Posts are joined by the same words or the same creator."""
    first: dict[tuple[bool, str], int] = {}
    links = sparse.dok_array((len(keys), len(keys)))
    for row, (key, creator) in enumerate(zip(keys, creators, strict=True)):
        for shared in ((False, key), (True, creator or f" {row}")):
            links[row, first.setdefault(shared, row)] = 1
    return np.asarray(connected_components(links, directed=False)[1], dtype=np.intp)


def _weights(zero_shot: Vector, labels: Vector) -> Vector:
    """Labels are often drawn from the high scores, where other posts are unusually hard.

    So in a band of scores they stand for no more posts than the band has.
    """
    band = np.searchsorted(np.quantile(zero_shot, _BANDS), zero_shot)
    others, labelled = (np.bincount(band, own, 4) for own in (labels != 1, labels == 0))
    each = others / np.maximum(labelled, 1)
    lowest = each[np.flatnonzero(labelled)[0]]
    return np.where(labels == 0, np.minimum(each / lowest, 1)[band], 1.0)
