"""A run's stored labels, put to use: error rates for a goal, and the corrected amplification."""

from collections.abc import Sequence

import numpy as np

from agents import Goal
from farm.data.manifest import Manifest
from farm.errors import shorten
from farm.labels.posts import Posts, window_posts
from farm.labels.sampling import outgrown, post_weights, read_sample, sampled_codes
from farm.labels.store import ANSWERS, FOLDER, QUESTIONS, SAMPLE, Answers, Sample, read_stored
from farm.labels.votes import measure, truths
from farm.steps.on_goal import goal_score, goal_truth
from farm.steps.study import Study
from stats.amplification import Amplification
from stats.correction import LabelledSample, corrected_amplification
from stats.design import Design, Flags, Floats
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

    def correct(
        self,
        goal: Goal,
        accounts: Sequence[str],
        design: Design,
        *,
        rng: np.random.Generator,
    ) -> Amplification | None:
        """None without labels for this goal and window in both arms.

        `accounts` are in the order of `design`. Those whose labels cannot stand for their
        whole window are left out, and `notes` names them.
        """
        samples = self._samples(goal)
        kept = np.array([account in samples for account in accounts])
        if len(set(design.treated[kept])) < 2:
            self.notes.append(
                "There is no corrected ratio where an arm has no account whose labels can be used."
            )
            return None
        blocks = np.zeros(len(accounts), dtype=int)
        for number, members in enumerate(design.blocks):
            blocks[members] = number
        return corrected_amplification(
            [samples[account] for account in accounts if account in samples],
            Design(design.treated[kept], blocks=blocks[kept], independent=design.independent),
            rng=rng,
        )

    def _for(self, goal: Goal) -> tuple[Floats, Floats, Floats]:
        truth, score = goal_truth(self.truth, goal), goal_score(self._posts.scores, goal)
        return truth, score, self.weights(np.isfinite(truth) & np.isfinite(score))

    def _samples(self, goal: Goal) -> dict[str, LabelledSample]:
        truth, score, weights = self._for(goal)
        samples = {}
        for account, rows in self._posts.rows.items():
            # The weights fall short of the window when a score band has no label.
            if account not in self._outgrown and weights[rows].sum() > len(rows) - 0.5:
                labelled = rows[weights[rows] > 0]
                samples[account] = LabelledSample(
                    labels=truth[labelled],
                    predictions=score[labelled],
                    weights=weights[labelled],
                    mean_prediction=float(np.nanmean(score[rows])),
                    items=len(rows),
                )
        return samples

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
        if bare := self._posts.rows.keys() - self._samples(goal).keys() - self._outgrown:
            notes.append(
                "The correction leaves out accounts with no label, or none in one of their score "
                f"bands: {_listed(bare)}."
            )
        return notes


def read_labels(study: Study) -> RunLabels | str | None:
    """The labels that `validate` stored with a run or an export, or why they cannot be used."""
    folder, manifest = study.path / FOLDER, study.manifest
    answers = read_stored(Answers, folder / ANSWERS) if manifest else None
    if manifest is None or answers is None:
        return None
    if (sample := read_sample(study.path, manifest)) is None:
        return f"{FOLDER}/{SAMPLE}, which says what was labelled, is missing"
    return RunLabels(manifest, window_posts(study, manifest), sample, answers)


def _listed(accounts: set[str]) -> str:
    return shorten(", ".join(sorted(accounts)), 200)
