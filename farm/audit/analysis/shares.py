"""Each outcome's plain share of each arm's feed, over the window and as time went on."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

import stats
from farm.audit.analysis.accounts import AccountSummary
from farm.audit.analysis.choices import answer_name
from farm.audit.analysis.contrast import Outcome
from farm.audit.analysis.estimate import Estimate, evidence
from farm.audit.analysis.findings import Findings
from farm.audit.analysis.fragility import uncategorised_share
from farm.audit.analysis.timeline import By, Scale, scales
from farm.audit.analysis.words import names
from farm.audit.labels.confirming import Answer, Confirmed
from farm.base.errors import counted
from farm.store.manifest import FILTERED
from farm.store.steps.feeds import Floats, PhaseSteps, Whole
from farm.store.steps.study import Study


@dataclass(frozen=True, kw_only=True)
class Counts:
    """What a share rests on. `pooled` is all `hits` over all `posts`, whoever saw them."""

    accounts: int
    units: int
    hits: float
    posts: int
    pooled: float


@dataclass(frozen=True, kw_only=True)
class Point:
    """A share in one bin, from `start` up to but not including `end`."""

    by: By
    bin: str
    start: int
    end: int
    value: float
    low: float | None
    high: float | None
    accounts: int
    hits: float
    posts: int


class FeedShare:
    """One outcome in one arm. Its `estimate` has no test, so it joins no family of tests."""

    def __init__(self, outcome: Outcome, arm: str, accounts: list[AccountSummary]) -> None:
        self.outcome, self.arm, self.accounts = outcome, arm, accounts
        self._units = unit_numbers(accounts)
        confirmed = accounts[0].confirmed
        self.sampled = confirmed if confirmed and not confirmed.complete else None
        hits, posts = np.array([account.on_goal or (0, 0) for account in accounts], dtype=float).T
        self.rates: Floats = hits / posts
        noise = None
        if self.sampled:
            bins = [np.zeros(len(account.window), dtype=np.uint8) for account in accounts]
            windows = [[account.window] for account in accounts]
            (noise,) = _label_noise(self.sampled, accounts, windows, bins, posts[:, None])
        result = stats.share(hits, posts, self._units, noise=noise)
        counts = Counts(
            accounts=len(accounts),
            units=int(self._units.max()) + 1,
            hits=float(hits.sum()),
            posts=int(posts.sum()),
            pooled=float(np.clip(hits.sum() / posts.sum(), 0, 1)),
        )
        self.estimate = Estimate(
            details=counts,
            value=result.estimate,
            low=result.low,
            high=result.high,
            basis="labels" if confirmed else outcome.basis,
            allows_for_sampling=bool(confirmed),
            check=True,
            measure="share",
            arm=arm,
            outcome=outcome.name,
            label=f"Share of {outcome.name}",
        )
        self.form = percent_form(result.estimate or result.high or 0)
        self.headline = self._headline()
        self.estimate.text = " ".join([self.headline, *self._remarks()])

    @property
    def value(self) -> float:
        return self.estimate.value or 0.0

    def _headline(self) -> str:
        words, estimate = self.outcome.counted_words, self.estimate
        where = f" in “{self.arm}”" if len(self.outcome.study.arms) > 1 else ""
        interval = "" if estimate.high is None else evidence(estimate, self.form)
        return (
            f"{words[0].upper()}{words[1:]} made up {self.value:{self.form}} of "
            f"{_whole(self.outcome.study)}{where}{interval}."
        )

    def _remarks(self) -> Iterator[str]:
        counts, rates = self.estimate.details, self.rates
        total = f"{'about ' * bool(self.sampled)}{max(counts.hits, 0):,.0f} of {counts.posts:,}"
        if counts.accounts == 1:
            yield f"That is {total} posts."
        else:
            units = f" in {counted(counts.units, 'unit')}" * (counts.units < counts.accounts)
            # A sample of labels is too rough for one account's share.
            spread = f", whose own shares ran from {min(rates):.1%} to {max(rates):.1%}"
            yield f"That is the mean of {counts.accounts:,} accounts{units}" + (
                "." if self.sampled else f"{spread}."
            )
            yield f"Counted together, it is {total} posts, or {counts.pooled:{self.form}}."
        if self.estimate.basis == "given":
            known = 1 - np.array(list(map(uncategorised_share, self.accounts)))
            if (known < 1).any() and known.any():
                among = np.mean(rates[known > 0] / known[known > 0])
                yield f"Among only the posts that have a category, the mean is {among:{self.form}}."
        if counts.units == 1:
            one = "account" if counts.accounts == 1 else "unit"
            yield f"One {one} cannot show how feeds vary, so there is no interval."
        if self.estimate.basis == "labels":
            yield "The true share may be higher, since the classifier misses some posts."
            if self.sampled and self.estimate.high is not None:
                yield "The interval allows for labelling only a sample."
        elif self.estimate.basis == "classified":
            yield "This is a share of flags, not of posts that labels confirm."

    def course(self, cuts: Sequence[Scale]) -> list[Point]:
        """Over all phases, since posts to confirm are drawn from all. An empty bin has no point."""
        cuts = [scale for scale in cuts if scale.size]
        hits = [np.zeros((len(self.accounts), scale.size)) for scale in cuts]
        posts = [np.zeros_like(table) for table in hits]
        phases = [list(account.feed.phases.values()) for account in self.accounts]
        for number, account in enumerate(self.accounts):
            values = np.concatenate([account.hits(steps) for steps in phases[number]])
            known = np.isfinite(values)
            found = np.flatnonzero(known & (values != 0))
            for scale, own_hits, own_posts in zip(cuts, hits, posts, strict=True):
                bins, size = scale.bins[account.feed.account], scale.size
                own_hits[number] = np.bincount(bins[found], values[found], size)[:size]
                own_posts[number] = np.bincount(bins[known], minlength=size)[:size]
        points = []
        for scale, own_hits, own_posts in zip(cuts, hits, posts, strict=True):
            noise: Sequence[stats.LabelNoise | None] = [None] * scale.size
            if self.sampled:
                each = [scale.bins[account.feed.account] for account in self.accounts]
                noise = _label_noise(self.sampled, self.accounts, phases, each, own_posts)
            for number in np.flatnonzero(own_posts.any(axis=0)).tolist():
                there = own_posts[:, number] > 0
                k, m = own_hits[there, number], own_posts[there, number]
                result = stats.share(k, m, self._units[there], noise=noise[number])
                start, end = scale.span(number)
                point = Point(
                    by=scale.by,
                    bin=scale.name(number),
                    start=start,
                    end=end,
                    value=result.estimate,
                    low=result.low,
                    high=result.high,
                    accounts=len(m),
                    hits=float(k.sum()),
                    posts=int(m.sum()),
                )
                points.append(point)
        return points


class Shares:
    """`by_outcome` has each outcome's share in each arm. Given categories come largest first."""

    def __init__(self, findings: Findings) -> None:
        self._study, self.whole = findings.study, _whole(findings.study)
        self._called = findings.called
        self.by_outcome: dict[str, list[FeedShare]] = {}
        for outcome, arm in () if findings.study.failure else _described(findings):
            if accounts := outcome.kept(arm):
                own = self.by_outcome.setdefault(outcome.name, [])
                if all(share.arm != arm for share in own):
                    own.append(FeedShare(outcome, arm, accounts))
        if all(share.estimate.basis == "given" for share in self):
            ranked = sorted(self.by_outcome.items(), key=lambda n: -sum(s.value for s in n[1]))
            self.by_outcome = dict(ranked)

    def __iter__(self) -> Iterator[FeedShare]:
        return (share for own in self.by_outcome.values() for share in own)

    @cached_property
    def scales(self) -> list[Scale]:
        return scales(self._study) if self.by_outcome else []

    @cached_property
    def courses(self) -> dict[FeedShare, list[Point]]:
        return {share: share.course(self.scales) for share in self}

    @property
    def uncategorised(self) -> str | None:
        """A sentence on the posts that have no given category, if there are any."""
        first = next(iter(self.by_outcome.values()), [])
        accounts = [a for s in first if s.estimate.basis == "given" for a in s.accounts]
        windows = (account.window for account in accounts)
        if not (blank := sum(int((w.post & (w.category == -1)).sum()) for w in windows)):
            return None
        bare = names(self._called(a.feed.account) for a in accounts if uncategorised_share(a) == 1)
        posts = sum(share.estimate.details.posts for share in first)
        return (
            f"Posts with no category: {blank:,} of {posts:,} ({blank / posts:.1%}). They count "
            "among all posts, and in no outcome."
        ) + (bare and f" No post has a category in these accounts: {bare}.")

    def points(self, share: FeedShare, by: By) -> list[Point]:
        return [point for point in self.courses[share] if point.by == by]


def _whole(study: Study) -> str:
    """What a share is of. Only steps without gaps show that the rows are a whole feed."""
    sources = study.dataset.imported.sources if study.dataset.imported else []
    if any(FILTERED in source.left_out for source in sources):
        return "the selected posts"
    numbered = all("step" in source.columns for source in sources)
    return "the feed" if numbered and not study.schedule.gaps else "the logged posts"


def percent_form(share: float) -> str:
    """A small share gets a further digit."""
    return ".2%" if 0 < share < 0.01 else ".1%"


def _described(findings: Findings) -> Iterator[tuple[Outcome, str]]:
    """Every outcome in every arm, and each choice of the codebook within the arm's own goal."""
    arms = findings.study.arms
    yield from ((outcome, arm) for outcome in findings.outcomes for arm in arms)
    answered: dict[Outcome, list[Outcome]] = {}
    for arm in arms:
        if (own := findings.outcome_of(arm)) not in answered:
            named = {own.question.answer, *(choice.answer for choice in own.question.choices)}
            every = [None, *own.confirmation.answers] if own.confirmation and own.confirmed else []
            answered[own] = [_with_answer(own, answer) for answer in every if answer not in named]
        yield from ((outcome, arm) for outcome in answered[own])


def _with_answer(outcome: Outcome, answer: Answer | None) -> Outcome:
    """The same goal, among posts with this answer or with any."""
    question = replace(outcome.question, answer=answer, on_flags=False, name=None)
    labelled = outcome.confirmation
    confirmed = labelled.of(question.goal_key, answer) if labelled else None
    return replace(
        outcome,
        name=answer_name(answer) if answer else question.goal_name,
        question=question,
        accounts=[replace(account, confirmed=confirmed) for account in outcome.accounts],
        confirmed=confirmed,
    )


def unit_numbers(accounts: Sequence[AccountSummary]) -> Whole:
    """A number for each account. Those that share a unit, or a live learner, have the same."""
    feeds = [account.feed for account in accounts]
    ways = (
        [f"unit {feed.unit}" if feed.unit else f"account {feed.account}" for feed in feeds],
        [
            f"learner {feed.learner}" if feed.learner else f"account {feed.account}"
            for feed in feeds
        ],
    )
    return min((np.unique(names, return_inverse=True)[1] for names in ways), key=np.max)


def _label_noise(
    confirmed: Confirmed,
    accounts: Sequence[AccountSummary],
    counted_steps: Sequence[Sequence[PhaseSteps]],
    bins: Sequence[NDArray[np.uint8]],
    posts: Floats,
) -> list[stats.LabelNoise]:
    """For each bin. `posts` has a row for each account, and a column for each bin."""
    size, places = posts.shape[1], np.arange(len(confirmed.views), dtype=float)
    spread, ways = confirmed.noise(missed=False)
    # What one post adds to its bin's mean share. The last column is for steps in no bin.
    adds = np.zeros((len(accounts), size + 1))
    np.divide(1, posts * (posts > 0).sum(axis=0), out=adds[:, :size], where=posts > 0)
    drawn = np.where(spread > 0, places, np.nan)
    parts = []
    for number, account in enumerate(accounts):
        own = np.concatenate(
            [confirmed.at(drawn, account.feed.account, steps) for steps in counted_steps[number]]
        )
        at = bins[number][np.isfinite(own)].astype(int)
        parts.append((own[np.isfinite(own)].astype(int), at, adds[number, at]))
    view, where, add = map(np.concatenate, zip(*parts, strict=True))
    cells, cell = np.unique(confirmed.draw.post[view] * (size + 1) + where, return_inverse=True)
    errors = [add * way[view] for way in ways]
    whole = np.array(
        [np.bincount(cells % (size + 1), np.bincount(cell, e) ** 2, size + 1) for e in errors]
    )
    alone = np.array([np.bincount(where, e**2, size + 1) for e in errors])
    weight = 1 + float(spread[spread > 0].mean()) if spread.any() else 1
    return [
        stats.LabelNoise(float(variance), float(shared), weight)
        for variance, shared in zip(whole.max(axis=0), (whole - alone).max(axis=0), strict=True)
    ][:size]
