"""Sampling within bands of score, and making the labels that came back stand for all posts."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from agents import Goal
from farm.audit.labels import store
from farm.audit.labels.posts import Posts
from farm.audit.labels.votes import LabelledScores, part_truths
from farm.base.errors import shorten
from farm.store.steps.feeds import goal_score, goal_truth
from farm.store.steps.study import Study
from stats.amplification import LabelledSample
from stats.design import Flags, Floats
from stats.error_rates import ErrorRates

PER_ACCOUNT = 25

RARE = 0.15
"""A goal is rare if some arm has less than this share of its posts classified as on goal."""

# Neyman's allocation, for bands in which about 1%, 6% and 60% of the items are truly on goal.
_BOOST = np.array([1, 2, 4])


def score_cuts(scores: Floats, threshold: float) -> list[float]:
    """Three bands: above the threshold, the highest quarter of the rest, and all below."""
    rest = scores[scores <= threshold]
    return [float(np.quantile(rest, 0.75)) if len(rest) else threshold, threshold]


def bands(scores: Floats, cuts: Sequence[float]) -> NDArray[np.intp]:
    return np.searchsorted(cuts, scores)


def choose(band: NDArray[np.intp], size: int, rng: np.random.Generator) -> Flags:
    """A random sample within each band. With the same `rng`, a larger one holds every smaller."""
    keys, sizes = rng.random(len(band)), np.bincount(band, minlength=len(_BOOST))
    taken = np.minimum(sizes, 1)
    # Each further label goes to the band with the most boosted items for each label so far.
    claims = np.repeat(np.arange(len(sizes)), sizes - taken)
    so_far = np.concatenate([np.arange(1, items) for items in sizes])
    order = np.argsort(-(sizes * _BOOST)[claims] / (so_far + 0.5), kind="stable")
    taken += np.bincount(claims[order[: max(size - taken.sum(), 0)]], minlength=len(sizes))
    chosen = np.zeros(len(band), dtype=bool)
    for number, count in enumerate(taken):
        members = np.flatnonzero(band == number)
        chosen[members[np.argsort(keys[members])[:count]]] = True
    return chosen


def weigh(band: NDArray[np.intp], labelled: Flags) -> Floats:
    """The number of one account's items that each stands for; 0 for those without a label."""
    sizes, answered = np.bincount(band), np.bincount(band, labelled)
    return np.asarray(labelled * (sizes / np.maximum(answered, 1))[band])


def labelled_samples(
    accounts: Mapping[str, NDArray[np.intp]], labels: Floats, scores: Floats, band: NDArray[np.intp]
) -> dict[str, LabelledSample]:
    """Each account's weighted labels, given its rows. A label is NaN where there is none.

    A band in which an account has no label, as when its one item was answered "unsure", takes the
    mean label of that band over all accounts, which favours no arm.
    """
    labelled, samples = np.isfinite(labels) & np.isfinite(scores), {}
    for account, rows in accounts.items():
        rows = rows[np.isfinite(scores[rows])]
        if not labelled[rows].any():
            continue
        weights = weigh(band[rows], labelled[rows])
        drawn = rows[weights > 0]
        items = [np.column_stack([labels[drawn], scores[drawn], weights[weights > 0]])]
        for bare in sorted(set(band[rows].tolist()) - set(band[drawn].tolist())):
            own, others = scores[rows[band[rows] == bare]], labels[labelled & (band == bare)]
            label = others.mean() if len(others) else labels[labelled].mean()
            items.append(np.array([[label, own.mean(), len(own)]]))
        answers, predictions, weights = np.vstack(items).T
        samples[account] = LabelledSample(
            labels=answers,
            predictions=predictions,
            weights=weights,
            mean_prediction=float(scores[rows].mean()),
            items=len(rows),
        )
    return samples


class RunLabels:
    """The answers about a run's sample, matched to the `posts` that are analysed.

    A label is about a post, so it holds whatever the window or the scores. `drawn_from` are the
    posts of the declared window, with the scores by which the sample was drawn. `scores` are those
    under test, which differ if the posts were scored again. `coverage` is the share of the posts
    that could have been drawn.
    """

    def __init__(
        self, answers: store.Answers, posts: Posts, drawn_from: Posts, scores: dict[str, Floats]
    ) -> None:
        sample = drawn_from.sample
        assert sample is not None
        self._posts, self._sample, self._scores = posts, sample, scores
        self._bands = bands(posts.goal_scores, sample.cuts)
        accounts = {assignment.account for assignment in posts.manifest.sessions}
        self._outgrown = drawn_from.outgrown(sample) & accounts
        self.coverage = float(np.isin(posts.row, drawn_from.row).mean()) if len(posts) else 1.0
        self.codes = np.array(posts.codes(sample))
        self._truth = part_truths(answers.labels, self.codes.tolist())
        self.model_labelled = answers.model_labelled

    def weights(self, labelled: Flags) -> Floats:
        """How many of its account's posts each labelled post stands for."""
        weights = np.zeros(len(labelled))
        for rows in self._posts.rows.values():
            weights[rows] = weigh(self._bands[rows], labelled[rows])
        return weights

    def errors(self, goal: Goal) -> ErrorRates | None:
        """The classifier's errors on this goal, over all arms. None without labels for it."""
        truth, score = goal_truth(self._truth, goal), goal_score(self._scores, goal)
        return LabelledScores(self.codes, truth, score, goal.threshold, self.weights).errors()

    def samples(self, goal: Goal) -> dict[str, LabelledSample]:
        """For the accounts whose labels can stand for their window. `notes` names the others."""
        return labelled_samples(
            {name: rows for name, rows in self._posts.rows.items() if name not in self._outgrown},
            goal_truth(self._truth, goal),
            goal_score(self._scores, goal),
            self._bands,
        )

    @cached_property
    def notes(self) -> list[str]:
        """What must be said with any figure from these labels."""
        goal, notes = self._posts.manifest.campaign.agent_goal(), []
        if self.model_labelled:
            notes.append("The sample is model-labelled, so its labels have errors of their own.")
        if self._sample.draw > 1:
            notes.append(f"The labelled sample is draw {self._sample.draw} from this run.")
        unanswered = self.codes[np.isnan(goal_truth(self._truth, goal))]
        drawn = {d.code for account in self._sample.accounts.values() for d in account.drawn}
        if missing := len(set(unanswered.tolist()) - {""}):
            notes.append(
                f"Sampled items with no yes or no: {missing:,} of {len(drawn):,}. We "
                "assume that they are like the answered posts with similar scores."
            )
        if self.coverage < 1:
            notes.append(
                f"The labels were drawn from the declared window, and {1 - self.coverage:.1%} of "
                "the posts analysed here lie outside it. We assume that those are like the "
                "labelled posts with similar scores."
            )
        if self._outgrown:
            notes.append(
                "The correction leaves out accounts whose sample was drawn from other steps than "
                f"the analysis counts: {_listed(self._outgrown)}. Draw again with `feedaudit label "
                "--again`."
            )
        if bare := self._posts.rows.keys() - self.samples(goal).keys() - self._outgrown:
            notes.append(f"The correction leaves out accounts with no label: {_listed(bare)}.")
        return notes


def read_labels(study: Study) -> RunLabels | str | None:
    """The labels that `validate` stored with the study's dataset, or why they cannot be used."""
    path, manifest = study.path, study.dataset.manifest
    if manifest is None or not (answers := store.read_answers(path)).labels:
        return None
    if store.read_sample(path, manifest) is None:
        return f"{store.FOLDER}/{store.SAMPLE}, which says what was labelled, is missing"
    stored = replace(study, feeds=study.stored_feeds or study.feeds)
    drawn_from = Posts(replace(stored, schedule=manifest.campaign.schedule), manifest)
    posts = Posts(stored, manifest)
    scores = posts.scores_in(study) if study.stored_feeds else posts.scores
    return RunLabels(answers, posts, drawn_from, scores)


def _listed(accounts: set[str]) -> str:
    return shorten(", ".join(sorted(accounts)), 200)
