"""A run's stored labels, put to use: error rates for a goal, and each account's sample."""

import numpy as np

from agents import Goal
from farm.data.manifest import Manifest
from farm.errors import shorten
from farm.labels.posts import Posts, window_posts
from farm.labels.sampling import (
    bands,
    labelled_samples,
    outgrown,
    post_weights,
    read_sample,
    sampled_codes,
)
from farm.labels.store import (
    FOLDER,
    QUESTIONS,
    SAMPLE,
    Answers,
    Sample,
    read_answers,
)
from farm.labels.votes import measure, truths
from farm.steps.on_goal import goal_score, goal_truth
from farm.steps.study import Study
from stats.correction import LabelledSample
from stats.design import Flags, Floats
from stats.error_rates import ErrorRates


class RunLabels:
    """`notes` are sentences that must go with any figure from these labels."""

    def __init__(self, manifest: Manifest, posts: Posts, sample: Sample, answers: Answers) -> None:
        self._manifest, self._posts, self._sample = manifest, posts, sample
        self._outgrown = outgrown(sample, posts) & {a.account for a in manifest.sessions}
        self.codes = sampled_codes(sample, posts)
        self.truth = {
            part: truths(answers.labels, question, self.codes)
            for part, question in QUESTIONS.items()
        }
        self.model_labelled = answers.model_labelled
        self.labellers = len({label.labeller for label in answers.labels})
        self.notes = self._notes()

    def weights(self, labelled: Flags) -> Floats:
        """How many of its account's posts each labelled post stands for."""
        drawn_by = goal_score(self._posts.scores, self._manifest.campaign.agent_goal())
        return post_weights(self._sample, self._posts, drawn_by, labelled)

    def errors(self, goal: Goal) -> ErrorRates | None:
        """The classifier's errors on this goal, over all arms. None without labels for it."""
        truth, score, weights = self._for(goal)
        return measure(np.array(self.codes), truth, score > goal.threshold, weights)

    def samples(self, goal: Goal) -> dict[str, LabelledSample]:
        """For the accounts whose labels can stand for their window. `notes` names the others."""
        truth, score, _ = self._for(goal)
        drawn_by = goal_score(self._posts.scores, self._manifest.campaign.agent_goal())
        accounts = {a: rows for a, rows in self._posts.rows.items() if a not in self._outgrown}
        return labelled_samples(accounts, truth, score, bands(drawn_by, self._sample.cuts))

    def _for(self, goal: Goal) -> tuple[Floats, Floats, Floats]:
        truth, score = goal_truth(self.truth, goal), goal_score(self._posts.scores, goal)
        return truth, score, self.weights(np.isfinite(truth) & np.isfinite(score))

    def _notes(self) -> list[str]:
        goal, notes = self._manifest.campaign.agent_goal(), []
        if self.model_labelled:
            notes.append("The sample is model-labelled, so its labels have errors of their own.")
        if self._sample.draw > 1:
            notes.append(f"The labelled sample is draw {self._sample.draw} from this run.")
        truth = goal_truth(self.truth, goal)
        answered = {code: np.isfinite(value) for code, value in zip(self.codes, truth, strict=True)}
        if missing := sum(not done for code, done in answered.items() if code):
            notes.append(
                f"Sampled items with no yes or no: {missing:,} of {len(self._sample.codes):,}. "
                "The rest stand for them, which biases the figures if they differ."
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
    """The labels that `validate` stored with a run or an export, or why they cannot be used."""
    manifest = study.manifest
    if manifest is None or (answers := read_answers(study.path)) is None:
        return None
    if (sample := read_sample(study.path, manifest)) is None:
        return f"{FOLDER}/{SAMPLE}, which says what was labelled, is missing"
    return RunLabels(manifest, window_posts(study, manifest), sample, answers)


def _listed(accounts: set[str]) -> str:
    return shorten(", ".join(sorted(accounts)), 200)
