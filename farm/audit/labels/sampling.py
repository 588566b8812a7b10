"""The posts that an analysis counts, sampled by bands of score, so that labels stand for all."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from agents import Goal
from farm.audit.labels import store
from farm.audit.labels.store import QUESTIONS, Sample, read_sample
from farm.audit.labels.votes import LabelledScores, part_truths
from farm.base.errors import shorten
from farm.base.inputs.table import Table
from farm.store.columns import SCORED_TEXTS
from farm.store.manifest import STAND_IN, Manifest
from farm.store.steps.dataset import open_dataset
from farm.store.steps.feeds import goal_score, goal_truth
from farm.store.steps.study import Study, read_study
from stats.amplification import LabelledSample
from stats.design import Flags, Floats
from stats.error_rates import ErrorRates

PER_ACCOUNT = 25

RARE = 0.15
"""A goal is rare if some arm has less than this share of its posts classified as on goal."""

# Neyman's allocation, for bands in which about 1%, 6% and 60% of the items are truly on goal.
_BOOST = np.array([1, 2, 4])


class Posts:
    """The scored posts in every account's window, in order of session and step.

    `rows` gives each account's positions here, and `first` the step at which its window begins.
    `window` is where the campaign planned it. `row` is each post's place in the dataset.
    `columns` are read into `table`.
    """

    def __init__(self, study: Study, manifest: Manifest, columns: Sequence[str] = ()) -> None:
        self.dataset, self.manifest = study.dataset, manifest
        goal, (phase, steps) = manifest.campaign.agent_goal(), study.schedule.window
        sessions = {assignment.account: assignment.session_id for assignment in manifest.sessions}
        self.rows, self.first, windows, total = {}, {}, [], 0
        for feed in sorted(study.feeds, key=lambda feed: sessions[feed.account]):
            window = feed.window(study.schedule)
            windows.append(window := window.chosen(np.isfinite(window.on_goal(goal))))
            if len(window):
                self.rows[feed.account] = np.arange(total, total := total + len(window))
                self.first[feed.account] = window.start + steps.start
        start = manifest.campaign.spans[phase].start
        self.window = (start + steps.start, start + steps.stop)
        self.row = np.hstack([window.row for window in windows])
        self.step = np.hstack([window.start + window.at for window in windows])
        self.scores = {part: np.hstack([w.scores[part] for w in windows]) for part in QUESTIONS}
        unread = Table(study.path, pa.table({}))
        self.table = self.dataset.take(columns, self.row) if columns else unread

    def __len__(self) -> int:
        return len(self.step)

    @cached_property
    def goal_scores(self) -> Floats:
        """The scores by which a sample is drawn."""
        return goal_score(self.scores, self.manifest.campaign.agent_goal())

    @cached_property
    def sample(self) -> Sample | None:
        return read_sample(self.dataset.path, self.manifest)

    @cached_property
    def screenshots(self) -> list[Path | None]:
        return list(map(self.dataset.screenshot, self.texts("session_id"), self.step.tolist()))

    @cached_property
    def erased(self) -> list[bool]:
        """Whether each post's creator was erased. Its scores and its stored labels still count."""
        if exported := self.manifest.exported:
            # Here an erased creator has a pseudonym like any other.
            words = zip(*map(self.texts, SCORED_TEXTS), strict=True)
            return [bool(self.manifest.erasures) and exported.text and not any(w) for w in words]
        return [bool(STAND_IN.fullmatch(author)) for author in self.texts("author")]

    def captions(self, codes: Sequence[str]) -> dict[str, str | None]:
        """Given each post's code, what a sheet shows under each code. None if it is erased."""
        posts = list(zip(codes, self.texts("caption"), self.erased, strict=True))
        kept = {code: caption for code, caption, erased in posts if not erased}
        return {code: kept.get(code) for code in codes if code}

    def texts(self, column: str) -> list[str]:
        """A column of the table. The caption is the fullest that there is."""
        if column != "caption":
            return self.table.texts(column)
        shown = zip(self.table.texts("full_caption"), self.table.texts("caption"), strict=True)
        return [full or short for full, short in shown]

    def codes(self, sample: Sample | None) -> list[str]:
        """Each post's code in the sample; empty if it was not drawn."""
        accounts = sample.accounts if sample else {}
        codes = {(name, d.step): d.code for name, one in accounts.items() for d in one.drawn}
        return [
            codes.get((account, step), "")
            for account, rows in self.rows.items()
            for step in self.step[rows].tolist()
        ]

    def outgrown(self, sample: Sample) -> set[str]:
        """The accounts whose sample was drawn from other posts than those now in their window."""
        now = {account: (self.first[account], len(rows)) for account, rows in self.rows.items()}
        then = {account: (one.first, one.items) for account, one in sample.accounts.items()}
        return {account for account in now | then if now.get(account) != then.get(account)}

    def scores_in(self, study: Study) -> dict[str, Floats]:
        """The same posts' scores in a study that has scored them again."""
        windows = [feed.window(study.schedule) for feed in study.feeds]
        rows = np.hstack([window.row for window in windows])
        order = np.argsort(rows)
        places = order[np.searchsorted(rows, self.row, sorter=order)]
        return {part: np.hstack([w.scores[part] for w in windows])[places] for part in self.scores}


def read_posts(path: Path, manifest: Manifest, *columns: str) -> Posts:
    """With their words and creators, and these further columns."""
    dataset = open_dataset(path)
    # Samples and error rates from changed steps would outlast the steps' repair.
    dataset.check_intact()
    # An export has pseudonyms for sounds, which tell a labeller or a model nothing.
    sound = () if manifest.exported else ("sound",)
    wanted = list(dict.fromkeys((*SCORED_TEXTS, "author", *sound, *columns)))
    return Posts(read_study(dataset), manifest, wanted)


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
        self._answers = answers
        self.model_labelled = bool(store.by_models(answers.labels))
        self.mixed = len({label.source for label in answers.labels}) > 1
        """Whether both people and a model gave labels."""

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
        labels, replaced = self._answers.labels, self._answers.replaced
        if self.mixed:
            notes.append(
                f"Of {len(labels):,} answers, {store.by_models(labels):,} are model-labelled, and "
                "have errors of their own."
            )
        elif self.model_labelled:
            notes.append("The sample is model-labelled, so its labels have errors of their own.")
        if replaced:
            notes.append(f"Answers that were replaced after they were stored: {len(replaced):,}.")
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
