"""A learner's model of the platform: which signals move it, and what each bundle is then worth.

Each hypothesis says that the on-goal share is base + lift * (1 - exp(-interest)), where interest
is the fading sum of the signals given so far, each at a strength of its own. So an item is
credited to everything done over the last hundreds of posts, and not to the last action.
"""

import functools
import itertools
import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from agents.policy import SKIP, Action, Bundle

Floats = NDArray[np.float64]

SIGNALS = (Action.WATCH, Action.LIKE, Action.BOOKMARK)
HALF_LIVES = (30.0, 80.0, 220.0)
"""The posts after which a platform has forgotten half of a signal."""

_STRENGTHS = (0.0, 0.03, 0.09)
# Before any experience, watching and liking are thought likelier to count than bookmarks.
_CHANCE_TO_COUNT = np.array([0.8, 0.8, 0.5])
# Neighbouring posts are alike, so a post is less than one fresh observation.
_OVERDISPERSION = 1.2
_POSTS_TO_SHOW_TASTE = 150
_CHANCE_OF_NO_RESPONSE = 0.15

_GRID = np.array(list(itertools.product(HALF_LIVES, *[_STRENGTHS] * len(SIGNALS))))
HALF_LIFE: Floats = _GRID[:, 0]
STRENGTH: Floats = _GRID[:, 1:]
HYPOTHESES = len(_GRID)

_LOG_PRIOR = np.log(
    np.where(STRENGTH > 0, _CHANCE_TO_COUNT / 2, 1 - _CHANCE_TO_COUNT).prod(axis=1)
    + _CHANCE_OF_NO_RESPONSE * ~STRENGTH.any(axis=1)
)
_FROM_TRACES = np.hstack([STRENGTH * np.equal(life, HALF_LIFE)[:, None] for life in HALF_LIVES])

HOLD = 20
"""A bundle is held for this many scored posts."""

BUNDLES: tuple[Bundle, ...] = (
    SKIP,
    *(bundle for size in (1, 2, 3) for bundle in itertools.combinations(SIGNALS, size)),
)
NAMES = tuple("+".join(bundle) for bundle in BUNDLES)
LEVEL_STEP = 0.5
LEVELS = np.arange(11) * LEVEL_STEP

_GAMMA = 0.9
_SWEEPS = 40
_INCLUDES = np.array([[signal in bundle for signal in SIGNALS] for bundle in BUNDLES], dtype=float)


def interests(traces: list[float]) -> Floats:
    """Each hypothesis's interest, from the faded count of each signal at each half-life."""
    interest: Floats = _FROM_TRACES.dot(traces)
    return interest


def no_experience() -> Floats:
    """Experience is a row of sums, so its size does not grow with the posts seen."""
    return np.zeros(2 + 3 * HYPOTHESES)


def add_experience(experience: Floats, interest: Floats, *, posts: int, on_goal: int) -> None:
    """Note that `on_goal` of `posts` posts came at this interest."""
    response = -np.expm1(-interest)
    weighted = posts * response
    experience += np.concatenate(
        ((posts, on_goal), weighted, weighted * response, on_goal * response)
    )


def poolable(experience: Floats) -> Floats:
    """One account's experience, less the weight of what may be only that account's taste.

    Without this, an account that gets more of the goal by nature, and so gives more signals,
    would look like proof that signals work. It is the random-effects transformation.
    """
    posts, on_goal = experience[:2].tolist()
    total = experience[2 : 2 + HYPOTHESES]
    sums = ((posts * posts, posts * on_goal), posts * total, total * total, on_goal * total)
    taste: Floats = np.concatenate(sums) / (posts + _POSTS_TO_SHOW_TASTE)
    return experience - taste


@dataclass(frozen=True)
class Belief:
    """For each hypothesis: its probability, and the base and lift that fit it best."""

    chance: Floats
    base: Floats
    lift: Floats

    @staticmethod
    def after(experience: Floats, *, bookmarks: bool) -> "Belief":
        """Bayesian linear regression of the on-goal share on each hypothesis's response.

        Without `bookmarks`, the app has no such button.
        """
        posts, on_goal = experience[:2].tolist()
        total, squares, products = experience[2:].reshape(3, HYPOTHESES)
        share = (on_goal + 0.5) / (posts + 5)
        noise = _OVERDISPERSION * share * (1 - share)
        expected = min(0.03 + 1.2 * share * (1 - share), 1 - share)
        sureness = (0.45 * expected) ** -2

        mean = total / max(posts, 1)
        precision = (squares - total * mean) / noise + sureness
        lift = ((products - on_goal * mean) / noise + expected * sureness) / precision
        z = lift * np.sqrt(precision)
        # The last term stands for the normal's tail: a signal that repels explains nothing.
        evidence = _LOG_PRIOR + (z * z - np.log(precision)) / 2 - np.logaddexp(0, -1.7 * z)
        evidence -= np.minimum(z, 0) ** 2 / 2
        if not bookmarks:
            evidence[STRENGTH[:, SIGNALS.index(Action.BOOKMARK)] > 0] = -np.inf
        chance = np.exp(evidence - evidence.max())
        lift = np.maximum(lift, 0)
        return Belief(chance / chance.sum(), share - lift * mean, lift)

    def signals(self) -> dict[str, float]:
        """The chance that the platform responds to each signal."""
        chances = self.chance @ (STRENGTH > 0)
        return {str(s): round(float(c), 3) for s, c in zip(SIGNALS, chances, strict=True)}


@dataclass(frozen=True, kw_only=True)
class Terms:
    """What a tap and a second of watching cost, counted in on-goal items.

    `weight` is how much of a signal's strength goes to the goal.
    """

    engagement: float
    second: float
    watch_s: float
    weight: float

    def cost(self, bundle: Bundle) -> float:
        taps = sum(action in (Action.LIKE, Action.BOOKMARK) for action in bundle)
        return taps * self.engagement + (Action.WATCH in bundle) * self.second * self.watch_s


def action_values(base: float, lift: float, terms: Terms) -> Floats:
    """Q[hypothesis, level, bundle] on a platform with about this base and lift."""
    base = min(max(base, 0.005), 0.995)
    lift = min(max(lift, 0.002), 1 - base)
    return _solve(round(3 * math.log(base / (1 - base))), round(3 * math.log(lift)), terms)


@functools.lru_cache(maxsize=1024)
def _solve(base_step: int, lift_step: int, terms: Terms) -> Floats:
    """Sweep Q(s, b) = reward + gamma * max Q(s', .) over the whole table until it has settled."""
    base, lift = 1 / (1 + math.exp(-base_step / 3)), math.exp(lift_step / 3)
    share = (base - lift * np.expm1(-LEVELS))[:, None]
    reward = share * (1 - np.array([terms.cost(bundle) for bundle in BUNDLES]))
    kept = 0.5 ** (HOLD / HALF_LIFE)[:, None, None]
    gained = HOLD * np.sqrt(kept) * share * terms.weight * (STRENGTH @ _INCLUDES.T)[:, None, :]
    reached = np.minimum((kept * LEVELS[:, None] + gained) / LEVEL_STEP, len(LEVELS) - 1 - 1e-9)
    below = reached.astype(int)
    beyond = reached - below
    below += len(LEVELS) * np.arange(HYPOTHESES)[:, None, None]
    values: Floats = np.zeros(reached.shape)
    for _ in range(_SWEEPS):
        best = values.max(axis=2).ravel()
        values = reward + _GAMMA * ((1 - beyond) * best[below] + beyond * best[below + 1])
    values.flags.writeable = False
    return values
