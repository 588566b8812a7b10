"""A run's stored answers, matched to the posts that are analysed."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import cached_property, partial

import numpy as np

from agents import Goal
from farm.audit.labels import store
from farm.audit.labels.confirming import Answer, Confirmation, Draw, Sought, key_of, sought_by
from farm.audit.labels.results import LEAVES_OUT, rate_words
from farm.audit.labels.sampling import DrawnPosts, Posts, bands, labelled_samples, weigh
from farm.audit.labels.votes import LabelledScores, goal_labels, part_truths, unfinished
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
        self._drawn = DrawnPosts(posts, self.sample)
        self.codes = np.array(self._drawn.codes)[self._drawn.post]
        self._deciding, self.judge = self.sample.parted(answers.labels)
        """A judge's answers only guess at those that people give."""
        self.counting = self._deciding or self.judge
        """The answers against which the classifier is measured."""
        by_code = part_truths(self.counting, self._drawn.codes)
        self._truth = {part: truth[self._drawn.post] for part, truth in by_code.items()}
        self.sources = {label.source for label in answers.labels}
        self.model_labelled = bool(store.by_models(self.counting))
        self.mixed = 0 < store.by_models(self.counting) < len(self.counting)
        """Whether both people and a model gave the answers that count."""

    @cached_property
    def _codebook(self) -> Codebook:
        return store.read_codebook(self._posts.dataset.path, self._posts.manifest)

    def _left(self, due: set[str]) -> set[str]:
        """Nobody can answer for a post that was erased."""
        posts, manifest = self._drawn_from, self._posts.manifest
        drawn = posts.drawn(self.sample)
        due = due & {one.code for one in drawn.values()}
        left = unfinished(self._deciding, self._codebook, sorted(due))
        if not (left and manifest.erasures):
            return left
        if not posts.dataset.selection.text:
            # Without their words, only their number tells erased posts from the others.
            return left if len(left) > sum(one.steps for one in manifest.erasures) else set()
        return left & {one.code for row, one in drawn.items() if not posts.erased[row]}

    @cached_property
    def left(self) -> set[str]:
        """The posts that still need an answer."""
        return self._left(self.sample.for_people)

    @property
    def finished(self) -> bool:
        return not (self.left or (self.sample.total and self.outgrown))

    @property
    def awaits_check(self) -> bool:
        """Whether the posts by which people check a judge have yet to be drawn."""
        return bool(self.left and self.judge and not self.checked)

    @cached_property
    def rests_on_a_model(self) -> bool:
        """Whether a sample from each account has answers that only a model gave."""
        by_others = {label.place for label in self._deciding if label.source != "model"}
        return any(label.place not in by_others for label in self._deciding)

    @cached_property
    def checked(self) -> dict[str, float] | None:
        """The weights of people's sample. It is not needed if they have labelled every post."""
        return checked if (checked := self.sample.checked) and self._left({*checked}) else None

    @cached_property
    def _draw(self) -> Draw:
        if not self.checked:
            return self._drawn.draw
        check = np.array([self.checked.get(code, 0) for code in self._drawn.codes])
        return replace(self._drawn.draw, check=check[self._drawn.post])

    @cached_property
    def confirmation(self) -> Confirmation | None:
        """None until people have answered all that they must."""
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
        labels = partial(self._labels, self._deciding)
        judged = partial(self._labels, self._checked_judge) if self._checked_judge else None
        return Confirmation(self._posts, self._draw, goals, labels, answers, judged)

    @cached_property
    def _checked_judge(self) -> list[store.Label]:
        if not (self.checked and self.sample.check):
            return self.judge
        _, every = self.sample.parted(self._answers.given)
        return [label for label in every if label.labeller in self.sample.check.judges]

    @cached_property
    def first_reading(self) -> Confirmation | None:
        """The judge's answers, taken as true."""
        if not self.judge or self.outgrown:
            return None
        labels = partial(self._labels, self.judge)
        return Confirmation(self._posts, self._drawn.draw, sought_by(self._campaign), labels)

    def _labels(self, labels: list[store.Label], sought: Sought, answer: Answer | None) -> Floats:
        truth = goal_labels(
            labels, self._drawn.codes, self._codebook, self._campaign, sought, answer
        )
        return truth[self._drawn.post]

    def weights(self, labelled: Flags) -> Floats:
        """How many posts each labelled post stands for: of its own account, or of all."""
        if self.sample.total:
            draw = self._draw if self._deciding else self._drawn.draw
            band, weights = draw.candidate.astype(int), draw.labelled * labelled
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
        labels, replaced, notes = self._answers.labels, self._answers.replaced, list[str]()
        if self._deciding and self.judge:
            notes += self._notes_on_judge()
        elif self.mixed:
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
        if {*self._checked_judge} - {*self.judge}:
            notes.append(
                "The judge that people checked is set aside. Its answers still stand in for the "
                "posts that people did not see."
            )
        if len(versions := {label.codebook for label in labels} - {None}) > 1:
            notes.append(f"The answers were given under {len(versions)} versions of the codebook.")
        if self.sample.draw > 1:
            notes.append(f"The labelled sample is draw {self.sample.draw} from this run.")
        return notes if self.sample.total else [*notes, *self._notes_on_accounts()]

    def _notes_on_judge(self) -> Iterator[str]:
        yield (
            f"Of {len(self._answers.labels):,} answers, {len(self.judge):,} are a judge's, and so "
            "model-labelled. Where a person labelled a post, only that label counts."
        )
        goal = self._campaign.goal
        own = self.confirmation and self.confirmation.of(key_of(goal.topic, goal.sentiment))
        if own and (errors := own.errors_of_judge()):
            rates = rate_words(errors)
            yield f"The judge, against people's labels of {errors.items:,} candidates: {rates}."
        if own and own.judged is not None:
            left_open = np.isnan(own.judged) & (own.labels > 0) & (own.draw.labelled > 0)
            if posts := len(np.unique(own.draw.post[left_open])):
                yield f"The judge gave no answer for {counted(posts, 'post')} that people confirm."
        outside = self.sample.due - self.sample.for_people if self.checked else set()
        if unused := len(outside & {label.item for label in self._deciding}):
            yield (
                f"People also labelled {counted(unused, 'post')} outside their sample. Such labels "
                "count only once every drawn post has one."
            )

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
                f"{LEAVES_OUT} whose sample was drawn from other steps than the analysis counts: "
                f"{_listed(self.outgrown)}. Draw again with `feedaudit label --again`."
            )
        if bare := self._posts.rows.keys() - self.samples(goal).keys() - self.outgrown:
            notes.append(f"{LEAVES_OUT} with no label: {_listed(bare)}.")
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
