"""A run's stored answers, matched to the posts that are analysed."""

from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property, partial

import numpy as np

from agents import Goal
from farm.audit.labels import store
from farm.audit.labels.confirming import Answer, Confirmation, Draw, Sought, sought_by
from farm.audit.labels.sampling import Posts, bands, labelled_samples, weigh
from farm.audit.labels.votes import LabelledScores, part_truths, truths, unfinished
from farm.base.errors import counted, shorten
from farm.config.codebook import Codebook, topic_question
from farm.store.columns import SCORED_TEXTS
from farm.store.steps.feeds import goal_score, goal_truth
from farm.store.steps.study import Study
from stats.amplification import LabelledSample
from stats.design import Flags, Floats
from stats.error_rates import ErrorRates


class RunLabels:
    """The answers about a run's `sample`, matched to the `posts` that are analysed.

    A label is about a post, so it holds whatever the window or the scores. `drawn_from` are the
    posts that could have been drawn, with the scores by which they were. `scores` are those under
    test, which differ if the posts were scored again. `coverage` is the share of the posts that
    could have been drawn.
    """

    def __init__(
        self, answers: store.Answers, posts: Posts, drawn_from: Posts, scores: dict[str, Floats]
    ) -> None:
        assert drawn_from.sample is not None
        self._posts, self._drawn_from, self._scores = posts, drawn_from, scores
        self.sample, self._answers = drawn_from.sample, answers
        self._campaign = posts.manifest.campaign
        self._bands = bands(posts.goal_scores, self.sample.cuts)
        accounts = {assignment.account for assignment in posts.manifest.sessions}
        self.outgrown = drawn_from.outgrown(self.sample) & accounts
        could = posts is drawn_from or not len(posts)
        self.coverage = 1.0 if could else float(np.isin(posts.row, drawn_from.row).mean())
        self._drawn = posts.drawn(self.sample)
        # Each post is looked up once, however often it was served. The first code is for none.
        self._codes = ["", *sorted({drawn.code for drawn in self._drawn.values()})]
        numbers = {code: number for number, code in enumerate(self._codes)}
        self._post = np.zeros(len(posts), dtype=np.int64)
        self._post[list(self._drawn)] = [numbers[drawn.code] for drawn in self._drawn.values()]
        self.codes = np.array(self._codes)[self._post]
        by_code = part_truths(answers.labels, self._codes)
        self._truth = {part: truth[self._post] for part, truth in by_code.items()}
        self.sources = {label.source for label in answers.labels}
        self.model_labelled = "model" in self.sources
        self.mixed = self.model_labelled and len(self.sources) > 1
        """Whether both people and a model gave labels."""

    @cached_property
    def _codebook(self) -> Codebook:
        return store.read_codebook(self._posts.dataset.path, self._posts.manifest)

    @cached_property
    def left(self) -> set[str]:
        """The posts that still need an answer. Nobody can answer for one that was erased."""
        posts, manifest = self._drawn_from, self._posts.manifest
        drawn = posts.drawn(self.sample)
        due = {one.code for one in drawn.values() if one.weight}
        left = unfinished(self._answers.labels, self._codebook, sorted(due))
        if not (left and manifest.erasures):
            return left
        if not posts.dataset.selection.text:
            # Without their words, only their number tells erased posts from the others.
            return left if len(left) > sum(one.steps for one in manifest.erasures) else set()
        return left & {one.code for row, one in drawn.items() if not posts.erased[row]}

    @property
    def finished(self) -> bool:
        return not (self.left or (self.sample.total and self.outgrown))

    @cached_property
    def _draw(self) -> Draw:
        weight = np.zeros(len(self._posts))
        candidate = self._posts.flagged(list(sought_by(self._campaign).values()))
        for row, drawn in self._drawn.items():
            if drawn.weight:
                weight[row], candidate[row] = drawn.weight, drawn.band
        return Draw(self._post, weight, candidate)

    @cached_property
    def confirmation(self) -> Confirmation | None:
        """None until every post to confirm has its answers."""
        if not (self.sample.total and self.finished):
            return None
        goals = sought_by(self._campaign)
        own = {"negative", *(topic_question(self._campaign, t) for t, _ in goals if t)}
        answers = [
            (name, (choice,))
            for name, question in self._codebook.questions.items()
            for choice in (["yes"] if question.is_yes_or_no else question.choices)
            if name not in own
        ]
        return Confirmation(self._posts, self._draw, goals, self._labels, answers)

    def _labels(self, sought: Sought, answer: Answer | None) -> Floats:
        goal = sought.goal
        votes = partial(truths, self._answers.labels, codebook=self._codebook)
        asked = {"topic": goal.topic and topic_question(self._campaign, goal.topic)}
        asked |= {"sentiment": "negative"}
        parts = {part: votes(name, self._codes) for part, name in asked.items() if name}
        truth = goal_truth(parts, goal.for_agents(sought.threshold))
        if answer:
            chosen = sum(votes(answer[0], self._codes, choice) for choice in answer[1])
            truth = np.where(truth == 0, 0, truth * np.minimum(chosen, 1))
        return truth[self._post]

    def weights(self, labelled: Flags) -> Floats:
        """How many posts each labelled post stands for: of its own account, or of all."""
        if self.sample.total:
            band, weights = self._draw.candidate.astype(int), self._draw.weight * labelled
            sizes = np.bincount(band, np.isfinite(self._posts.goal_scores))
            drawn = np.bincount(band, weights)
            return np.asarray(weights * (sizes / np.maximum(drawn, 1))[band])
        weights = np.zeros(len(labelled))
        for rows in self._posts.rows.values():
            weights[rows] = weigh(self._bands[rows], labelled[rows])
        return weights

    def errors(self, goal: Goal) -> ErrorRates | None:
        """The classifier's errors on this goal, over all arms. None without labels for it."""
        truth, score = goal_truth(self._truth, goal), goal_score(self._scores, goal)
        return LabelledScores(self.codes, truth, score, goal.threshold, self.weights).errors()

    def samples(self, goal: Goal) -> Mapping[str, LabelledSample]:
        """For the accounts that have a sample of their own, which can stand for their window."""
        if self.sample.total:
            return {}
        return labelled_samples(
            {name: rows for name, rows in self._posts.rows.items() if name not in self.outgrown},
            goal_truth(self._truth, goal),
            goal_score(self._scores, goal),
            self._bands,
        )

    @cached_property
    def notes(self) -> list[str]:
        """What must be said with any figure from these labels."""
        labels, replaced, notes = self._answers.labels, self._answers.replaced, []
        if self.mixed:
            notes.append(
                f"Of {len(labels):,} answers, {store.by_models(labels):,} are model-labelled, and "
                "have errors of their own."
            )
        elif self.model_labelled:
            notes.append("The sample is model-labelled, so its labels have errors of their own.")
        if "virtual_lab" in self.sources:
            notes.append(
                "The labels come from the virtual lab's own record of what each post is about. "
                "In a real study, people give them."
            )
        if replaced:
            notes.append(f"Answers that were replaced after they were stored: {len(replaced):,}.")
        if aside := self._answers.set_aside:
            who = counted(len({label.labeller for label in aside}), "labeller")
            notes.append(f"Answers that are set aside, and do not count: {len(aside):,}, of {who}.")
        if len(versions := {label.codebook for label in labels} - {None}) > 1:
            notes.append(f"The answers were given under {len(versions)} versions of the codebook.")
        if self.sample.draw > 1:
            notes.append(f"The labelled sample is draw {self.sample.draw} from this run.")
        return notes if self.sample.total else [*notes, *self._notes_on_accounts()]

    def _notes_on_accounts(self) -> list[str]:
        goal, notes = self._campaign.agent_goal(), []
        unanswered = self.codes[np.isnan(goal_truth(self._truth, goal))]
        if missing := len(set(unanswered.tolist()) - {""}):
            notes.append(
                f"Sampled items with no yes or no: {missing:,} of {len(self.sample.due):,}. We "
                "assume that they are like the answered posts with similar scores."
            )
        if self.coverage < 1:
            notes.append(
                f"The labels were drawn from the declared window, and {1 - self.coverage:.1%} of "
                "the posts analysed here lie outside it. We assume that those are like the "
                "labelled posts with similar scores."
            )
        if self.outgrown:
            notes.append(
                "The correction leaves out accounts whose sample was drawn from other steps than "
                f"the analysis counts: {_listed(self.outgrown)}. Draw again with `feedaudit label "
                "--again`."
            )
        if bare := self._posts.rows.keys() - self.samples(goal).keys() - self.outgrown:
            notes.append(f"The correction leaves out accounts with no label: {_listed(bare)}.")
        return notes


def read_labels(study: Study) -> RunLabels | str | None:
    """The labels that are stored with the study's dataset, or why they cannot be used."""
    path, manifest = study.path, study.dataset.manifest
    if manifest is None or study.failure:
        return None
    answers, sample = store.read_answers(path), store.read_sample(path, manifest)
    if not (answers.labels or (sample and sample.total)):
        return None
    if sample is None:
        return f"{store.FOLDER}/{store.SAMPLE}, which says what was labelled, is missing"
    stored = replace(study, feeds=study.stored_feeds or study.feeds)
    columns = (*SCORED_TEXTS, "author") if manifest.erasures else ()
    drawn_from = Posts(replace(stored, schedule=manifest.campaign.schedule), manifest, columns)
    posts = drawn_from if sample.total else Posts(stored, manifest)
    scores = posts.scores_in(study) if study.stored_feeds else posts.scores
    return RunLabels(answers, posts, drawn_from, scores)


def _listed(accounts: set[str]) -> str:
    return shorten(", ".join(sorted(accounts)), 200)
