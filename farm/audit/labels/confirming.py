"""Which posts are drawn for labels to confirm, and what each account was served by those labels.

Nothing here knows an account's arm. So under any assignment the same posts would have been drawn,
and a test that permutes accounts stays exact.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

import stats
from classifiers.recipe import TOPIC
from farm.config.campaign import Campaign
from farm.config.declaration import MOOD_OUTCOMES
from farm.config.goals import Goal
from farm.store.steps.feeds import AccountSteps, Flags, Floats, PhaseSteps, Whole, goal_score
from farm.store.steps.study import Study

CANDIDATE_SHARE = 0.8
"""So much of the budget goes to the highest scores. The rest shows what those missed."""

MOST_CANDIDATE_SHARE = 0.9
"""To label every flagged post is worth a little of the rest: no weights are needed then."""

# The verdict rests on the window, so a view outside it gives a post less claim to be drawn.
_OUTSIDE_WINDOW = 0.3

Key = tuple[str | None, str | None]
"""A goal's topic, however it is capitalised, and its sentiment."""

NEGATIVE: Key = (None, "negative")

Answer = tuple[str, tuple[str, ...]]
"""A question of the codebook, and the choices that count."""


def key_of(topic: str | None, sentiment: str | None) -> Key:
    return topic and topic.casefold(), sentiment


@dataclass(frozen=True)
class Sought:
    """A goal that labels confirm. `score` names its topic's score, and `share` is of the budget."""

    goal: Goal
    score: str = TOPIC
    share: float = 1.0
    threshold: float = 0.5


def sought_by(campaign: Campaign) -> dict[Key, Sought]:
    """The campaign's goal and the arms' own. The tracked goals together count as one more."""
    own = [campaign.goal, *map(campaign.goal_of, campaign.arms)]
    if campaign.analysis.primary in MOOD_OUTCOMES:
        own.append(Goal(sentiment="negative"))
    shares = [(goal, 1 / len(campaign.track)) for goal in campaign.track.values()]
    return {
        key_of(goal.topic, goal.sentiment): Sought(
            goal, campaign.score_of(goal) or TOPIC, share, campaign.analysis.threshold
        )
        for goal, share in (*shares, *((goal, 1.0) for goal in own))
    }


class Views:
    """Posts as accounts were served them, account by account and in order of step.

    `rows` gives each account's positions here, and `row` each view's place in the dataset.
    """

    def __init__(self, study: Study, served: Mapping[str, PhaseSteps]) -> None:
        ends = np.cumsum([0, *map(len, served.values())])
        self.rows = {
            account: np.arange(start, end)
            for account, start, end in zip(served, ends, ends[1:], strict=False)
            if end > start
        }
        every, feeds = list(served.values()), {feed.account: feed for feed in study.feeds}
        self.row = np.hstack([own.row for own in every])
        self.step = np.hstack([own.start + own.at for own in every])
        self.scores = {
            part: np.hstack([own.scores[part] for own in every]) for part in ("topic", "sentiment")
        }
        self.further = {
            name: np.hstack([own.scored_by(name).topic for own in every])
            for name in {name for own in every for name in own.further}
        }
        self.in_window = np.full(len(self.step), study.schedule.all_steps)
        phase, counted = study.schedule.window
        for account, rows in () if study.schedule.all_steps else self.rows.items():
            if len(steps := feeds[account][phase]):
                at = self.step[rows] - steps.start
                self.in_window[rows] = (at >= counted.start) & (
                    at < min(counted.stop, steps.reached)
                )

    def __len__(self) -> int:
        return len(self.step)

    @classmethod
    def of(cls, study: Study) -> "Views":
        return Views(study, {feed.account: all_posts(feed) for feed in study.feeds})

    def scores_for(self, sought: Sought) -> Floats:
        """NaN where a post lacks a score that the goal needs."""
        topic = self.scores[TOPIC] if sought.score == TOPIC else self.further.get(sought.score)
        scores = self.scores | {TOPIC: np.full(len(self), np.nan) if topic is None else topic}
        return goal_score(scores, sought.goal.for_agents(sought.threshold))

    @property
    def claim(self) -> Floats:
        """How much each view counts towards its post's chance to be drawn."""
        return np.where(self.in_window, 1, _OUTSIDE_WINDOW)

    def flagged(self, goals: Sequence[Sought]) -> Flags:
        return np.asarray(np.any([self.scores_for(g) > g.threshold for g in goals], axis=0))


def all_posts(feed: AccountSteps) -> PhaseSteps:
    """An account's posts from all phases, scored or not."""
    every = feed.all_steps()
    return every.chosen(every.post)


@dataclass(frozen=True)
class Draw:
    """For each view: its `post`'s number, that post's `weight`, and whether it is a `candidate`.

    A post that was not drawn has no weight. Its number and its candidacy then say nothing. If a
    judge read the drawn posts, people label only those that have a further weight in `check`.
    """

    post: Whole
    weight: Floats
    candidate: Flags
    check: Floats | float = 1

    @cached_property
    def labelled(self) -> Floats:
        """How many posts each one that people label stands for."""
        return self.weight * self.check


def ranks(post: Whole, scores: Sequence[Floats], goals: Sequence[Sought]) -> Floats:
    """Each post's best place for any goal, given the views' `scores`. Ties share their places."""
    rank = np.full(post.max(initial=-1) + 1, np.inf)
    for own, sought in zip(scores, goals, strict=True):
        best = np.full(len(rank), -np.inf)
        np.fmax.at(best, post, own)
        _, tie, tied = np.unique(-best, return_inverse=True, return_counts=True)
        places = (np.cumsum(tied) - (tied - 1) / 2)[tie]
        rank = np.minimum(rank, np.where(np.isfinite(best), places / sought.share, np.inf))
    return rank


def draw_posts(views: Views, ids: Whole, goals: Sequence[Sought], total: int, lots: Floats) -> Draw:
    """`total` distinct posts: the candidates, and then others from the windows, at random.

    Views with the same one of `ids` are one post, which has the highest of their scores. The
    candidates are the highest-scored posts. If more are flagged than the budget allows, the
    candidates are all flagged posts, and they are sampled: the more often, the higher they scored
    and the more they were served. `lots` has a uniform random number for each view.
    """
    _, first, post = np.unique(ids, return_index=True, return_inverse=True)
    scores = list(map(views.scores_for, goals))
    lots, rank = lots[first], ranks(post, scores, goals)
    # The lots settle ties in rank, so the samples are drawn by other digits of them.
    candidate, fresh = np.bincount(post, views.flagged(goals)) > 0, lots * 2**20 % 1
    room, weight = round(CANDIDATE_SHARE * total), np.zeros(len(first))
    if total >= len(first):
        candidate[:], weight[:] = True, 1
    elif candidate.sum() <= MOST_CANDIDATE_SHARE * total:
        candidate[np.lexsort((lots, rank, ~candidate))[:room]] = True
        # Nothing ranks the posts that keywords score 0, so those are better drawn at random.
        candidate &= np.bincount(post, np.any(np.array(scores) != 0, axis=0)) > 0
        weight[candidate] = 1
    else:
        served = np.bincount(post, views.claim)
        sizes = served[candidate] / np.sqrt(rank[candidate])
        weight[candidate] = stats.priority_sample(sizes, fresh[candidate], room)
    in_windows = np.bincount(post, views.in_window).astype(float)
    others, spare = ~candidate & (in_windows > 0), total - int(np.count_nonzero(weight))
    weight[others] = stats.priority_sample(in_windows[others], fresh[others], spare)
    return Draw(post, weight[post], candidate[post])


@dataclass(frozen=True, eq=False)
class Confirmed:
    """One goal by its labels, which `labels` gives for each view: 1, 0, or NaN for "unsure".

    Only a candidate with a "yes" is confirmed, so these figures are floors. A post with no score
    counts among all posts, and can be drawn at random. `judged` has a judge's answers in the same
    form. They only guess at the labels of the posts that people did not check.
    """

    views: Views
    draw: Draw
    sought: Sought
    labels: Floats
    judged: Floats | None = None

    @cached_property
    def _scores(self) -> Floats:
        return self.views.scores_for(self.sought)

    @cached_property
    def _among_candidates(self) -> Floats:
        return np.where(self.draw.candidate, self.draw.weight, 0)

    @cached_property
    def _labelled_candidates(self) -> Floats:
        return np.where(self.draw.candidate, self.draw.labelled, 0)

    @cached_property
    def _expected(self) -> Floats:
        """What stands in for the label of a flagged post that was not drawn."""
        flagged, expected = self._scores > self.sought.threshold, np.zeros(len(self.views))
        expected[flagged] = stats.expected_labels(
            self._scores[flagged], self._corrected[flagged], self._among_candidates[flagged]
        )
        return expected.clip(0, 1)

    @cached_property
    def _guessed(self) -> Floats:
        """Likewise if it was drawn, and not checked: people's mean label where the judge said the
        same. So a useless judge's answers count for nothing."""
        if self.judged is None:
            return np.zeros(len(self.views))
        said = np.where(np.isnan(self.judged), 2, self.judged >= 0.5) + 3 * self.draw.candidate
        unchecked, post = np.maximum(self.draw.labelled - self.draw.weight, 0), self.draw.post
        # A post's own label is left out of its guess, or a small sample would be biased.
        yes, posts = (
            np.bincount(said, values)[said] - np.bincount(post, values)[post]
            for values in (unchecked * self._yes, unchecked)
        )
        return np.asarray(np.clip(yes / np.where(posts > 1e-6, posts, np.inf), 0, 1))

    @cached_property
    def _yes(self) -> Floats:
        return np.nan_to_num(self.labels)

    @cached_property
    def _corrected(self) -> Floats:
        """For each drawn post, its label. If people checked only some, only sums mean much."""
        return self.draw.check * self._yes + (1 - self.draw.check) * self._guessed

    @cached_property
    def confirmed(self) -> Floats:
        """For each view, 1 or 0. Where candidates were sampled, only sums of these mean much."""
        weight = self._among_candidates
        return weight * self._corrected + (1 - weight) * self._expected

    @cached_property
    def likely(self) -> Floats:
        """For a drawing: each view's label, or else its chance of one. No test may use it."""
        guess = np.where(self._among_candidates > 0, self._guessed, self._expected)
        return np.where(self._labelled_candidates > 0, self._yes, guess)

    @cached_property
    def split(self) -> Floats:
        """The part of `confirmed` that comes from tied votes."""
        return self._labelled_candidates * np.where(self._yes < 1, self._yes, 0)

    @cached_property
    def commonest(self) -> Floats:
        """The part that comes from the one confirmed post which the windows hold most often."""
        values = self._labelled_candidates * self._yes
        views = np.bincount(self.draw.post, (values > 0) & self.views.in_window)
        return np.where((self.draw.post == views.argmax()) & (views.max() > 2), values, 0)

    @cached_property
    def missed(self) -> Floats:
        """Likewise for the posts below the cut, which the random ones stand for."""
        return (self.draw.weight - self._among_candidates) * self._corrected

    @cached_property
    def everything(self) -> Floats:
        return self.confirmed + self.missed

    @cached_property
    def unsure(self) -> Floats:
        return self._labelled_candidates * np.isnan(self.labels)

    @cached_property
    def rejected(self) -> Floats:
        return self._labelled_candidates * np.nan_to_num(1 - self.labels)

    @cached_property
    def all_drawn(self) -> bool:
        """Whether every flagged post was drawn."""
        return bool((self._among_candidates[self._scores > self.sought.threshold] == 1).all())

    @cached_property
    def complete(self) -> bool:
        """Whether every candidate was labelled, so that each step is known by itself."""
        return self.all_drawn and np.array_equal(self._among_candidates, self._labelled_candidates)

    @property
    def posts_flagged(self) -> float:
        """About how many distinct posts are candidates."""
        drawn = self._among_candidates > 0
        first = np.unique(self.draw.post[drawn], return_index=True)[1]
        return float(self._among_candidates[drawn][first].sum())

    @property
    def candidates_drawn(self) -> int:
        return len(np.unique(self.draw.post[self._among_candidates > 0]))

    def posts(self, *, candidates: bool) -> tuple[Floats, Floats]:
        """The candidates' labels or the others', and the views that each stands for."""
        weight = self.draw.labelled
        chosen = (weight > 0) & (self.draw.candidate == candidates)
        _, first, post = np.unique(self.draw.post[chosen], return_index=True, return_inverse=True)
        return self.labels[chosen][first], np.asarray(np.bincount(post, weight[chosen]))

    def errors_of_judge(self, accounts: Iterable[str] | None = None) -> stats.ErrorRates | None:
        """Against people's labels, among the candidates that these `accounts` saw, or any."""
        if self.judged is None:
            return None
        both = np.flatnonzero(self._labelled_candidates * np.isfinite(self.labels + self.judged))
        if accounts is not None:
            both = np.intersect1d(both, np.hstack([self.views.rows[name] for name in accounts]))
        if not len(rows := both[np.unique(self.draw.post[both], return_index=True)[1]]):
            return None
        weights = self._labelled_candidates[rows]
        return stats.error_rates(self.labels[rows], self.judged[rows] >= 0.5, weights=weights)

    def beside(self, other: "Confirmed", accounts: Iterable[str]) -> "Confirmed":
        """With the labels of an `other` goal for these accounts."""
        theirs = np.zeros(len(self.views), dtype=bool)
        for account in self.views.rows.keys() & accounts:
            theirs[self.views.rows[account]] = True
        judged = None
        if self.judged is not None and other.judged is not None:
            judged = np.where(theirs, other.judged, self.judged)
        return replace(self, labels=np.where(theirs, other.labels, self.labels), judged=judged)

    def at(self, values: Floats, account: str, steps: PhaseSteps) -> Floats:
        """One of the arrays above, at some of an account's steps. NaN is for ads and cards."""
        if (rows := self.views.rows.get(account)) is None:
            return np.full(len(steps), np.nan)
        wanted, known = steps.start + steps.at, self.views.step[rows[0] : rows[-1] + 1]
        places = np.searchsorted(known, wanted).clip(max=len(known) - 1)
        return np.where(known[places] == wanted, values[rows[0] + places], np.nan)

    def noise(self, *, missed: bool) -> tuple[Floats, list[Floats]]:
        """For each view, the standard error that a wrong guess at its label would add, and two
        estimates of the one that it does add. All are 0 unless its post was sampled."""
        weight = self.draw.weight if missed else self._among_candidates
        check = self.draw.check
        # The variances of the draw, and of people's sample from it.
        of_draw, of_check = weight * (weight - 1) * check, weight**2 * check * (check - 1)
        spread, drawing = np.sqrt(of_draw + of_check), of_draw * (self._yes - self._expected) ** 2
        # An arm's sample may hold none of the judge's errors, so the usual ones are tried as well.
        seen, usual = (self._yes - self._guessed) ** 2, self._guessed * (1 - self._guessed)
        return spread, [np.sqrt(drawing + of_check * wrong) for wrong in (seen, usual)]

    def sampling_errors(
        self, arms: Sequence[Mapping[str, tuple[PhaseSteps, float]]], *, missed: bool
    ) -> tuple[Floats, Floats]:
        """As `stats.with_sampling_error` takes them, for the confirmed posts or with the `missed`.

        Each arm gives its accounts' counted steps, and what one step adds to the arm's rate.
        """
        weight = self.draw.weight if missed else self._among_candidates
        spread, ways = self.noise(missed=missed)
        errors, units = [], []
        for shares in arms:
            adds = np.zeros(len(self.views))
            for account, (steps, share) in shares.items():
                rows = self.views.rows[account]
                adds[rows[np.isin(self.views.step[rows], steps.start + steps.at)]] = share
            errors.append([np.bincount(self.draw.post, adds * error) for error in ways])
            units.append(np.mean([share for _, share in shares.values()]))
        labelled = weight * self.draw.check > 0
        typical = spread[labelled & (self.draw.candidate != missed)]
        typical = typical if typical.any() else spread[labelled]
        return np.stack(errors, axis=-1), np.array(units) * (typical.mean() if len(typical) else 0)


Labels = Callable[[Sought, Answer | None], Floats]
"""Gives each view's label for a goal, and for an answer besides if one is asked for."""


@dataclass(frozen=True, eq=False)
class Confirmation:
    """A draw whose posts have all been labelled, or `judged` and then checked.

    `answers` are the choices of the codebook's further questions.
    """

    views: Views
    draw: Draw
    goals: Mapping[Key, Sought]
    labels: Labels
    answers: Sequence[Answer] = ()
    judged: Labels | None = None

    def of(self, key: Key, answer: Answer | None = None) -> Confirmed | None:
        """None for a goal that the posts were not drawn for."""
        if (sought := self.goals.get(key)) is None:
            return None
        judged = self.judged(sought, answer) if self.judged else None
        return Confirmed(self.views, self.draw, sought, self.labels(sought, answer), judged)
