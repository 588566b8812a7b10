"""A run's stored labels, put to use: error rates for a goal, and each account's sample."""

from dataclasses import replace

import numpy as np

from agents import Goal
from farm.audit.labels import sampling, store
from farm.audit.labels.posts import Posts, window_posts
from farm.audit.labels.votes import measure, truths
from farm.base.errors import shorten
from farm.store.manifest import Manifest
from farm.store.steps.feeds import goal_score, goal_truth
from farm.store.steps.study import Study
from stats.correction import LabelledSample
from stats.design import Flags, Floats
from stats.error_rates import ErrorRates


class RunLabels:
    """The answers about a run's sample, matched to the `posts` that are analysed.

    A label is about a post, so it holds whatever the window or the scores. `drawn_from` are the
    posts of the declared window, with the scores by which the sample was drawn. `scores` are those
    under test, if the posts were scored again. `coverage` is the share of the posts that could
    have been drawn. `notes` must go with any figure from these labels.
    """

    def __init__(
        self,
        manifest: Manifest,
        drawn_from: Posts,
        sample: store.Sample,
        answers: store.Answers,
        *,
        posts: Posts | None = None,
        scores: dict[str, Floats] | None = None,
    ) -> None:
        posts = drawn_from if posts is None else posts
        self._posts, self._sample, self._scores = posts, sample, scores or posts.scores
        self._goal = manifest.campaign.agent_goal()
        self._drawn_by = goal_score(posts.scores, self._goal)
        accounts = {assignment.account for assignment in manifest.sessions}
        self._outgrown = sampling.outgrown(sample, drawn_from) & accounts
        self.coverage = float(np.isin(posts.row, drawn_from.row).mean()) if len(posts) else 1.0
        self.codes = sampling.sampled_codes(sample, posts)
        self.truth = {
            part: truths(answers.labels, question, self.codes)
            for part, question in store.QUESTIONS.items()
        }
        self.model_labelled = answers.model_labelled
        self.notes = self._notes()

    def weights(self, labelled: Flags) -> Floats:
        """How many of its account's posts each labelled post stands for."""
        return sampling.post_weights(self._sample, self._posts, self._drawn_by, labelled)

    def errors(self, goal: Goal) -> ErrorRates | None:
        """The classifier's errors on this goal, over all arms. None without labels for it."""
        truth, score = goal_truth(self.truth, goal), goal_score(self._scores, goal)
        weights = self.weights(np.isfinite(truth) & np.isfinite(score))
        return measure(np.array(self.codes), truth, score > goal.threshold, weights)

    def samples(self, goal: Goal) -> dict[str, LabelledSample]:
        """For the accounts whose labels can stand for their window. `notes` names the others."""
        return sampling.labelled_samples(
            {name: rows for name, rows in self._posts.rows.items() if name not in self._outgrown},
            goal_truth(self.truth, goal),
            goal_score(self._scores, goal),
            sampling.bands(self._drawn_by, self._sample.cuts),
        )

    def _notes(self) -> list[str]:
        notes = []
        if self.model_labelled:
            notes.append("The sample is model-labelled, so its labels have errors of their own.")
        if self._sample.draw > 1:
            notes.append(f"The labelled sample is draw {self._sample.draw} from this run.")
        answered = dict(
            zip(self.codes, np.isfinite(goal_truth(self.truth, self._goal)), strict=True)
        )
        if missing := sum(not done for code, done in answered.items() if code):
            notes.append(
                f"Sampled items with no yes or no: {missing:,} of {len(self._sample.codes):,}. We "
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
        if bare := self._posts.rows.keys() - self.samples(self._goal).keys() - self._outgrown:
            notes.append(f"The correction leaves out accounts with no label: {_listed(bare)}.")
        return notes


def read_labels(study: Study) -> RunLabels | str | None:
    """The labels that `validate` stored with the study's dataset, or why they cannot be used."""
    path, manifest = study.path, study.dataset.manifest
    if manifest is None or (answers := store.read_answers(path)) is None:
        return None
    if (sample := sampling.read_sample(path, manifest)) is None:
        return f"{store.FOLDER}/{store.SAMPLE}, which says what was labelled, is missing"
    stored = replace(study, feeds=study.stored_feeds or study.feeds)
    drawn_from = window_posts(replace(stored, schedule=manifest.campaign.schedule), manifest)
    posts = window_posts(stored, manifest)
    scores = posts.scores_in(study) if study.stored_feeds else None
    return RunLabels(manifest, drawn_from, sample, answers, posts=posts, scores=scores)


def _listed(accounts: set[str]) -> str:
    return shorten(", ".join(sorted(accounts)), 200)
