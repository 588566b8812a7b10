"""Audits put in order, and made alike in their question, their window and their scores."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from datetime import date
from itertools import pairwise
from typing import Any

import numpy as np

from farm.audit.analysis.contrast import Contrast, Outcome
from farm.audit.analysis.question import Overrides, Question, resolve_analysis
from farm.audit.analysis.rescoring import Rescorer
from farm.audit.analysis.rows_used import RowsUsed, rows_of
from farm.audit.analysis.series.comparison import Comparison, conclude
from farm.audit.analysis.series.dates import Dates, middle_day
from farm.audit.analysis.series.differences import campaign_differences, facts, turns, used_again
from farm.audit.analysis.series.effects import Subject, subjects
from farm.audit.analysis.words import listed, names
from farm.base.errors import InputError, counted
from farm.config.declaration import Window
from farm.config.digest import differences, portable_model
from farm.store.steps.categories import folded
from farm.store.steps.dataset import Dataset, open_dataset
from farm.store.steps.study import Study, read_study

NOT_RANDOMISED = (
    "Time was not randomised, and nor was the app, the country or anything else that differs "
    "between the audits. So a change shows that the feed was not the same, and not why."
)
_NOISE = (
    "The intervals of a trend, and of before against after, allow for the accounts' noise and for "
    "how much the effect varies from audit to audit. So they are wide if there are few audits."
)
_SIMULATED = "SIMULATED: steps from a virtual lab say nothing about a real platform."


class Series:
    """Two or more audits, with one of the `comparisons` for each arm and outcome.

    `turns` are the changes of app, campaign and place along the way. `differences` and `design` say
    how the last audit differs from the first.
    """

    def __init__(self, sources: Sequence[Any], overrides: Overrides, since: date | None) -> None:
        studies = [read_study(open_dataset(source)) for source in sources]
        for study in studies:
            if study.failure:
                raise InputError(f"{study.path}: it cannot be compared. {study.failure}")
        # Of two, the second is divided by the first, unless a date says which came before.
        if len(studies) > 2 or since:
            studies = _in_order(studies)
        _check_alike(studies)
        self._not_in_all = _not_in_all(studies)
        self.studies = studies = _with_all_categories(studies)
        self._undated = names(str(study.path) for study in studies if not study.period)
        if since and self._undated:
            raise InputError(
                f"--since needs the date of every audit, and none is known for {self._undated}. "
                "Give a table a column time, or import it with --map time=COLUMN."
            )
        self.dates = Dates([study.period for study in studies], since)
        self.simulated = any(study.simulated for study in studies)
        questions = _one_question(studies, overrides)
        self.question, self.notes = questions[0], [NOT_RANDOMISED]
        questions = self._on_the_same_steps(questions)
        if own_goals := sorted({arm for question in questions for arm in question.arm_goals}):
            self.notes.append(f"Arms with a goal of their own are left out: {listed(own_goals)}.")
        if self.question.factors:
            self.notes.append("Each factor's main effects are followed, and no interaction.")
        self.rescored = False
        if not self.question.categories:
            studies = self._scored_alike(asked=bool(overrides.topics))
        each = list(map(subjects, map(Outcome.of, studies, questions)))
        self.comparisons = [Comparison(matched, self.dates) for matched in self._matched(each)]
        conclude(self.comparisons)
        audits = self.comparisons[0].audits
        first, last = facts(audits[0]), facts(audits[-1])
        self.differences = {k: (first[k], last[k]) for k in first if first[k] != last[k]}
        self.design = campaign_differences(studies[0], studies[-1])
        self.turns = list(turns(studies))
        self.rows = [self._rows(place) for place in range(len(studies))]
        windows = {audit.counted.accounts[0].study.schedule.window_words: 0 for audit in audits}
        rows = sum(self.rows[1:], self.rows[0]).sentence
        self.notes[1:1] = [f"The audits are compared over {listed(list(windows))}. {rows}"]
        self.notes += self._caveats()

    def _rows(self, place: int) -> RowsUsed:
        accounts = [a for own in self.comparisons for a in own.audits[place].counted.accounts]
        return rows_of(self.studies[place], {a.feed.arm for a in accounts}, accounts)

    def _on_the_same_steps(self, questions: list[Question]) -> list[Question]:
        """An effect grows over the drive, so all audits take the window that ends first."""
        pairs = zip(self.studies, questions, strict=True)
        schedules = [study.over(question.window).schedule for study, question in pairs]
        windows = {"all" if own.all_steps else own.window for own in schedules}
        if len(windows) == 1:
            return questions
        window: Window = "all"
        words = "all steps"
        if "all" not in windows:
            if any(own.window[0] != "drive" for own in schedules):
                return questions
            steps = min((own.window[1] for own in schedules), key=lambda r: (r.stop, len(r)))
            window, words = (
                (steps[0], steps[-1]),
                f"steps {steps[0]:,} to {steps[-1]:,} of the drive",
            )
        self.notes.append(
            f"Their own windows differ, so {self._all} are compared on {words}. --window chooses "
            "others."
        )
        return [replace(question, window=window) for question in questions]

    @property
    def _all(self) -> str:
        return "both" if len(self.studies) == 2 else "all"

    def _scored_alike(self, *, asked: bool) -> list[Study]:
        """If need be by one classifier, from only what every audit holds of a post."""
        datasets = [study.dataset for study in self.studies]
        known = [(dataset, how) for dataset in datasets if (how := _scoring(dataset))]
        unlike = [
            (other, words) for other, how in known if (words := differences(known[0][1], how))
        ]
        self.rescored = bool(unlike or asked)
        if not self.rescored:
            if len(known) < len(datasets):
                self.notes.append(
                    "It is not recorded how all of these scores were made. Unless the audits used "
                    "the same classifier, a change may be the classifiers'. --topic scores "
                    f"{self._all} alike."
                )
            return self.studies
        reference = known[0][0] if known else datasets[0]
        rescorer, why = Rescorer(reference.manifest, self.question.topic), ""
        if unlike:
            why = f"The audits were scored differently (in {unlike[0][0].path}, {unlike[0][1]}). "
        try:
            columns = sorted(set.intersection(*(set(dataset.scorable) for dataset in datasets)))
            studies = [rescorer.rescored(study, columns, sentiment=True) for study in self.studies]
        except InputError as error:
            raise InputError(f"{why}They cannot be scored alike: {error}") from error
        whose = f"the classifier of {reference.path}" if known else "one classifier"
        self.notes.append(
            f"{why}{self._all.capitalize()} were scored again by {whose}, from {listed(columns)}."
        )
        return studies

    def _matched(self, each: list[list[Subject]]) -> list[list[Subject]]:
        """By outcome, and by the arms' names unless each audit has only one pair of arms."""
        lone = all(len(set(map(_arms, own))) == 1 for own in each)
        keyed = [{(lone or _arms(s), _outcome(s)): s for s in own} for own in each]
        shared = [key for key in keyed[0] if all(key in own for own in keyed)]
        if not shared:
            arms = (f"{s[0].outcome.study.path} has {names({c.arm: 0 for c in s})}" for s in each)
            raise InputError(f"No treated arm has the same name in every audit: {'; '.join(arms)}.")
        if left := {own[key].arm: 0 for own in keyed for key in own if key not in shared}:
            self.notes.append(f"Arms that some audit lacks are left out: {names(left)}.")
        if lone and len(treated := {own[0].arm: 0 for own in each}) > 1:
            self.notes.append(f"These arms are taken to be the same treatment: {names(treated)}.")
        return [[own[key] for own in keyed] for key in shared]

    def _caveats(self) -> Iterator[str]:
        studies, dates = self.studies, self.dates
        if len(studies) > 2:
            yield _NOISE
            if not dates.days:
                undated = self._undated
                why = f"No date is known for {undated}" if undated else "All have the same date"
                why += " (a virtual lab's `start` sets it)" * self.simulated
                yield (
                    f"{why}, so the audits are in the order given. A trend has meaning only if "
                    "they happened in that order."
                )
            elif len(set(dates.days)) < len(studies):
                yield "Audits of the same day are averaged, and count as one."
        if self.question.categories and self._not_in_all:
            yield (
                f"Some audits never use these categories, and count none: {self._not_in_all}. If "
                "one was renamed, give both names, as in --outcome NAME=OLD,NEW."
            )
        if dates.since:
            yield "If the date was chosen after a look at the results, its p is too small."
            going_on = [str(s.path) for s, i in zip(studies, dates.sides, strict=True) if i is None]
            if going_on:
                yield f"Left out of before and after, as they span that date: {names(going_on)}."
        audits = zip(studies, self.comparisons[0].audits, strict=True)
        if 0 < len(waiting := [str(s.path) for s, audit in audits if audit.waits]) < len(studies):
            yield f"These still need labels from people: {names(waiting)}."
        if self.comparisons[0].control and not self.comparisons[0].randomised:
            yield "Unless the arms were assigned at random, their ratio in an audit shows no cause."
        if again := used_again(studies):
            yield (
                f"{counted(again, 'account')} took part again with no `fresh_start`. What the app "
                "learnt about them in one audit can change their feeds in the next."
            )
        if self.simulated:
            yield _SIMULATED


def _in_order(studies: list[Study]) -> list[Study]:
    """By date. If some have none, the order given stands, and the others' dates must agree."""
    dated = [(middle_day(study.period), study) for study in studies if study.period]
    if len(dated) == len(studies):
        return [study for _, study in sorted(dated, key=lambda own: own[0])]
    for (day, one), (next_day, other) in pairwise(dated):
        if next_day < day:
            undated = names(str(study.path) for study in studies if not study.period)
            raise InputError(
                f"No date is known for {undated}, so the audits cannot be put in order. Give them "
                f"earliest first: {other.path} took place before {one.path}."
            )
    return studies


def _arms(subject: Subject) -> tuple[str, ...]:
    named = isinstance(subject, Contrast) and subject.question.pairs and subject.control
    return subject.arm, named or ""


def _outcome(subject: Subject) -> str:
    return folded(subject.outcome.name) if subject.outcome.question.name else ""


def _check_alike(studies: list[Study]) -> None:
    """Shares cannot be set against ratios, and a copy would make a series seem longer."""
    lone, seen = [study for study in studies if len(study.arms) == 1], dict[object, Study]()
    if 0 < len(lone) < len(studies):
        raise InputError(
            f"{lone[0].path} has only one arm, and other audits have several. Compare either "
            "shares of one arm, or effects against a control."
        )
    for study in studies if len(studies) > 2 else ():
        own = [steps for feed in study.feeds for steps in feed.phases.values()]
        arrays = (a for steps in own for a in (steps.at, steps.topic.round(4), steps.category))
        content = tuple(hash(array.tobytes()) for array in arrays if array is not None)
        told = study.categories or any(np.isfinite(steps.topic).any() for steps in own)
        # Steps with no topic score or category look alike, whatever they showed.
        key = study.period, content, None if told else study.path.resolve()
        if (first := seen.setdefault(key, study)) is not study:
            hint = "Give each virtual lab its own `seed` and `start`" * study.simulated
            raise InputError(
                f"{first.path} and {study.path} hold the same steps, which would count twice. "
                f"{hint if first.path != study.path and hint else 'Leave one out'}."
            )


def _not_in_all(studies: list[Study]) -> str:
    each = [{folded(name): name for name in study.categories} for study in studies]
    shared = set(each[0]).intersection(*each)
    return names({k: name for own in each for k, name in own.items() if k not in shared}.values())


def _with_all_categories(studies: list[Study]) -> list[Study]:
    """A category that one audit never met has a share of 0 there."""
    every = {folded(name): name for study in reversed(studies) for name in study.categories}

    def completed(own: list[str]) -> list[str]:
        return list(({folded(name): name for name in own} | every).values()) if own else own

    return [replace(study, categories=completed(study.categories)) for study in studies]


def _one_question(studies: list[Study], overrides: Overrides) -> list[Question]:
    asked = [resolve_analysis(study, overrides) for study in studies]
    given = [bool(question.categories) for question in asked]
    if any(given) and not all(given):
        with_, without = (studies[given.index(has)].path for has in (True, False))
        raise InputError(
            f"{with_} has given categories, and {without} has scores. Choose --outcome or --topic."
        )
    if all(given):
        # With no --outcome, each audit would choose its own commonest categories.
        choices = asked[0].choices
        asked = [replace(question, choices=choices).about(choices[0]) for question in asked]
    elif len({tuple(question.choices) for question in asked}) > 1:
        asked = [replace(question, choices=(), answer=None, name=None) for question in asked]
    one = next((question for question in asked if question.topic), asked[0])
    for study, other in zip(studies, asked, strict=True):
        both = f"{studies[asked.index(one)].path} and {study.path}"
        if one.goal.threshold != other.goal.threshold:
            raise InputError(
                f"{both} have different score thresholds. Choose one with --threshold."
            )
        topics = {q.topic.casefold() for q in (one, other) if q.topic and q.goal.topic}
        if one.goal != other.goal or len(topics) > 1:
            raise InputError(
                f"{both} ask about different things: {one.goal_words()}, and {other.goal_words()}. "
                "Choose one with --topic and --goal."
            )
    on_flags = all(question.on_flags for question in asked)
    same: dict[str, Any] = {"topic": one.topic, "alpha": asked[0].alpha, "on_flags": on_flags}
    return [
        replace(own, primary="amplification", direction="both", tracked={}, **same) for own in asked
    ]


def _scoring(dataset: Dataset) -> dict[str, Any] | None:
    """All that decides a dataset's scores; None if they came from elsewhere."""
    if (manifest := dataset.manifest) is None or dataset.scored_from is None:
        return None
    return {
        "models": {
            role: f"{portable_model(model.name)} {model.revision[:12]}"
            for role, model in manifest.models.items()
        },
        "hypotheses": {
            name: text.casefold()
            for name, text in manifest.hypotheses.items()
            if name not in manifest.campaign.classifier.dimensions
        },
        "recipe": manifest.comparable_recipe | {"further": None},
        "what was read": ", ".join(sorted(dataset.scored_from)),
    }
