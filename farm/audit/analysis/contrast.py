"""One arm against another on one outcome, with the account, or its named unit, as the unit."""

import copy
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Literal, TypeVar

import numpy as np

import stats
from farm.audit.analysis.accounts import AccountSummary, Count, count_units, unscored_share
from farm.audit.analysis.choices import Choice
from farm.audit.analysis.classifier_errors import ClassifierErrors, classifier_errors
from farm.audit.analysis.estimate import (
    Basis,
    Estimate,
    Rates,
    estimated,
    fixed_rng,
    ratio_estimate,
)
from farm.audit.analysis.question import Question
from farm.audit.analysis.words import treatment
from farm.audit.labels.confirming import NEGATIVE, Confirmation, Confirmed
from farm.audit.labels.run_labels import RunLabels, read_labels
from farm.config.declaration import Direction, share_outcome
from farm.config.goals import Goal, dimension_of
from farm.store.steps.feeds import Floats
from farm.store.steps.study import Study

Value = TypeVar("Value")

Scope = Literal[
    "own",
    "tracked",
    "own group",
    "tracked group",
    "following",
    "way out",
    "exposure",
    "interaction",
    "cells",
]
"""Why a contrast is made. An arm meets the control on its `own` goal and on each `tracked` one, as
a whole and within each group. It also meets a `following` arm, and an arm with another `way out`.
For `exposure`, the control's groups meet each other. An `interaction` is made of a factor's effect
in the `cells` of each of another factor's levels."""

_WITHIN_GROUPS: dict[Scope, Scope] = {
    "own": "own group",
    "tracked": "tracked group",
    "interaction": "cells",
}


@dataclass(frozen=True, eq=False)
class Outcome:
    """What is counted in the feeds: one goal, with every account judged by it.

    `stored` are the study's labels, or why they cannot be used. Once they are finished they give a
    `confirmation`, in which this goal may be `confirmed`. If it has a `rival`, a control's accounts
    are judged by that outcome instead.
    """

    name: str
    study: Study
    question: Question
    accounts: list[AccountSummary]
    errors: ClassifierErrors
    stored: RunLabels | str | None
    confirmation: Confirmation | None
    confirmed: Confirmed | None
    rival: "Outcome | None" = None

    @classmethod
    def of(
        cls, study: Study, question: Question, simulated: Confirmation | None = None
    ) -> "Outcome":
        """A `simulated` confirmation takes the place of stored labels."""
        pairs = [(one.arm, other.arm) for one, other in question.compared(study)]
        study = study.for_pairs(pairs, question.window)
        stored = None if question.categories else read_labels(study)
        confirmation = stored.confirmation if isinstance(stored, RunLabels) else simulated
        return cls._judged(question.goal_name, study, question, stored, confirmation)

    @classmethod
    def _judged(
        cls,
        name: str,
        study: Study,
        question: Question,
        stored: RunLabels | str | None,
        confirmation: Confirmation | None,
    ) -> "Outcome":
        """It leaves out accounts that were never part of the study. Until labels give a codebook's
        answer, the whole goal takes its place."""
        if question.categories:
            codes = list(map(study.categories.index, question.categories))
            study = replace(study, feeds=[f.changed(lambda s: s.among(codes)) for f in study.feeds])
        confirmed = confirmation.of(question.goal_key, question.answer) if confirmation else None
        if question.answer and not confirmed:
            question = question.whole_goal
            name = question.goal_name
        negative = confirmation.of(NEGATIVE) if confirmation else None
        deciding = () if question.on_flags else (confirmed, negative)
        feeds = (feed for feed in study.feeds if feed.account not in study.follow_nobody)
        accounts = [AccountSummary(feed, study, question, *deciding) for feed in feeds]
        errors = classifier_errors(study, question, accounts, stored)
        return cls(name, study, question, accounts, errors, stored, confirmation, confirmed)

    @cached_property
    def judged(self) -> Confirmed | None:
        """This goal by a judge's answers alone."""
        reading = self.stored.first_reading if isinstance(self.stored, RunLabels) else None
        own = reading.of(self.question.goal_key, self.question.answer) if reading else None
        return None if self.rival else own

    @property
    def by_labels(self) -> bool:
        """Whether confirmed posts take the place of flagged ones."""
        return self.confirmed is not None and not self.question.on_flags

    @property
    def basis(self) -> Basis:
        """What each account's `hits` rest on."""
        if self.question.categories:
            return "given"
        return "labels" if self.by_labels else "classified"

    @property
    def primary(self) -> str:
        """The measure that gets the verdict. Until labels decide, flags stand in as a lead."""
        declared = self.question.primary
        if declared not in ("confirmed", "amplification") or self.question.on_flags:
            return declared
        if self.confirmed:
            return "confirmed"
        sampled = self.errors.samples and not self.question.asks_for_answers
        return "corrected" if declared == "confirmed" and sampled else "amplification"

    @property
    def counted_words(self) -> str:
        """What each account's `hits` are."""
        return self.question.goal_words(flagged=not self.by_labels, confirmed=self.by_labels)

    def for_goal(self, goal: Goal, name: str | None = None, **changes: Any) -> "Outcome":
        """The same accounts judged by another goal. `changes` are to the rest of the question."""
        study, asked = self.study, self.question
        sought = goal.for_agents(asked.goal.threshold)
        question = replace(asked, goal=sought, topic=goal.topic, **changes)
        if question.key == asked.key:
            return self
        question = replace(question, name=None)
        if goal.topic and goal.topic.casefold() != (asked.topic or "").casefold():
            dimension = dimension_of(goal.topic)
            feeds = [feed.changed(lambda own: own.scored_by(dimension)) for feed in study.feeds]
            study, question = replace(study, feeds=feeds), replace(question, other_topic=True)
        name = name or question.goal_name
        return self._judged(name, study, question, self.stored, self.confirmation)

    def for_choice(self, choice: Choice) -> "Outcome":
        """The same accounts judged by another named outcome, whose share gets the verdict."""
        if (question := self.question.about(choice)).key == self.question.key:
            return self
        question = replace(question, primary=share_outcome(question.primary))
        return self._judged(choice.name, self.study, question, self.stored, self.confirmation)

    def against(self, rival: "Outcome", control: str) -> "Outcome":
        """With the `control`'s accounts judged by a `rival` outcome, on the same basis."""
        if rival is self:
            return self
        theirs = {a.feed.account: a for a in rival.accounts if a.feed.arm == control}
        confirmed = (
            self.confirmed and rival.confirmed and self.confirmed.beside(rival.confirmed, theirs)
        )
        deciding = None if self.question.on_flags else confirmed
        accounts = [
            replace(theirs.get(a.feed.account, a), confirmed=deciding) for a in self.accounts
        ]
        return replace(
            self,
            name=f"{self.name} vs {rival.name}",
            study=replace(self.study, feeds=[account.feed for account in accounts]),
            question=replace(self.question, primary=share_outcome(self.question.primary)),
            accounts=accounts,
            errors=replace(self.errors, categories={}, samples={}),
            confirmed=confirmed,
            rival=rival,
        )

    def kept(self, arm: str) -> list[AccountSummary]:
        """An arm's accounts, less those that were lost."""
        return [a for a in self.accounts if a.feed.arm == arm and not a.lost]


class Contrast:
    """Two arms, over all their accounts or those of one `group`.

    `planned` holds both arms' accounts, and `accounts` those of them that were not lost. Its tests
    look in `direction`, which is "both" for all but a declared primary outcome. Its `study` is of
    these two arms alone, so that no other arm can change its window or its figures.
    """

    factor: str | None = None
    """If its arms are levels of a crossed factor: that factor, or both in an interaction."""

    def __init__(
        self, arm: str, control: str, outcome: Outcome, scope: Scope, group: str | None = None
    ) -> None:
        self.arm, self.control, self.outcome = arm, control, outcome
        self.scope, self.group = scope, group
        self.question, self.errors = outcome.question, outcome.errors
        self.study = outcome.study
        if scope != "exposure":
            self.study = outcome.study.between((arm, control), self.question.window)
        self.direction: Direction = "both"
        self.alike = outcome.rival is None
        """Whether the arms would be alike in every way with no effect, and not only on average."""
        self.computed: dict[str, list[Estimate[Any]]] = {}
        """Each measure's estimates, from when they were first asked for."""
        self.estimates: list[Estimate[Any]] = []
        """Those that the findings give, with those within each group."""
        members = (account for account in outcome.accounts if group in (None, account.feed.group))
        self.planned = [account for account in members if account.feed.arm in (arm, control)]
        if self.study is not outcome.study and self.study.campaign is None:
            feeds = {feed.account: feed for feed in self.study.feeds}
            self.planned = [
                replace(a, feed=feeds[a.feed.account], study=self.study) for a in self.planned
            ]
        self.accounts = [account for account in self.planned if not account.lost]
        self.sizes = self._sizes(self.accounts)
        self.groups: dict[str, Contrast] = {}
        """The same two arms within each group of accounts, if the study has several."""
        if self.decides and len(self.study.groups) > 1:
            for name in sorted({account.feed.group for account in self.planned} - {""}):
                self.groups[name] = Contrast(arm, control, outcome, _WITHIN_GROUPS[scope], name)

    @property
    def decides(self) -> bool:
        """Whether it is one of the study's questions, and so gets a verdict."""
        return self.scope in _WITHIN_GROUPS

    @property
    def first_group(self) -> str:
        """The one that the `other_groups` are compared with."""
        return self.study.groups[0]

    @property
    def other_groups(self) -> list[str]:
        return self.study.groups[1:]

    def with_direction(self, direction: Direction) -> "Contrast":
        """The same contrast, sharing what was measured, with its tests in another direction."""
        if direction == self.direction:
            return self
        turned = copy.copy(self)
        turned.direction = direction
        turned.design = turned.design_of(self.accounts)
        return turned

    @property
    def verdicts(self) -> list[Estimate[Any]]:
        return [estimate for estimate in self.estimates if estimate.primary]

    def find(self, measure: str) -> Estimate[Any] | None:
        """A measure's estimate for all accounts, if the findings give one."""
        own = (e for e in self.estimates if e.measure == measure and e.measured and not e.group)
        return next(own, None)

    @cached_property
    def shared_learner(self) -> bool:
        learners = [account.feed.learner for account in self.accounts if account.feed.learner]
        return len(set(learners)) < len(learners)

    @cached_property
    def design(self) -> stats.Design | None:
        return self.design_of(self.accounts)

    @cached_property
    def units(self) -> tuple[int, int]:
        """How many independent units, such as phones, hold each arm's accounts."""
        return count_units(self.kept(self.arm)), count_units(self.kept(self.control))

    @property
    def permuted(self) -> str:
        """What its tests take to be independent."""
        return "units" if self.design and self.design.units is not None else "accounts"

    @property
    def sizes_words(self) -> str:
        """Such as "160 + 150 accounts, in 9 + 9 units"."""
        accounts = "{} + {} accounts".format(*self.sizes)
        if self.permuted == "accounts":
            return accounts
        if (total := count_units(self.accounts)) < sum(self.units):
            return (
                f"{accounts}, in {total} units, of which {sum(self.units) - total} hold both arms"
            )
        return "{}, in {} + {} units".format(accounts, *self.units)

    @property
    def uneven(self) -> bool:
        """Whether blocks hold the arms in unequal shares, so that the arms' means are weighted."""
        design = self.design
        return design is not None and len({design.treated[b].mean() for b in design.blocks}) > 1

    @property
    def ratio_margin(self) -> float:
        """Where only a `margin` on scores is declared, a doubled rate is still not equivalent."""
        return self.question.margin_ratio or 2.0

    def names(self, estimate: Estimate[Any]) -> dict[str, str | None]:
        """What a measure's wording may name. A verdict also says what each arm did."""
        campaign = self.study.campaign
        arm, control = f"“{self.arm}”", f"“{self.control}”"
        accounts, controls = f"{self.group or ''} accounts in {arm}".lstrip(), f"those in {control}"
        if estimate.primary and campaign:
            accounts = f"accounts that {treatment(campaign, self.arm)} ({arm})"
            controls = f"those that {treatment(campaign, self.control)} ({control})"
        flagged = estimate.basis != "labels" and estimate.word != "unconfirmed"
        floors = self.outcome.confirmed is not None and estimate.measure != "corrected"
        confirmed = floors and estimate.basis == "labels"
        if rival := self.outcome.rival:
            controls += (
                f" were served {rival.question.goal_words(flagged=flagged, confirmed=confirmed)}"
            )
        return {
            "arm": arm,
            "control": control,
            "accounts": accounts,
            "controls": controls,
            "goal": self.question.goal_words(flagged=flagged, confirmed=confirmed),
            "pulled": "were pulled into" if campaign else "reached a run of",
            "judge": "the classifier" if flagged else "labellers",
            "group": estimate.group,
            "against": estimate.against,
            "outcome": estimate.outcome,
        }

    def gather(
        self, measure: Callable[[AccountSummary], Value | None]
    ) -> tuple[list[Value], stats.Design] | None:
        """The accounts' values and their design; None unless both arms have a value."""
        kept = [(a, value) for a in self.accounts if (value := measure(a)) is not None]
        whole = len(kept) == len(self.accounts)
        design = self.design if whole else self.design_of([account for account, _ in kept])
        return None if design is None else ([value for _, value in kept], design)

    def ratio(
        self,
        measure: Callable[[AccountSummary], Count | None],
        level: float = 0.95,
        sampling: tuple[Floats, Floats] | None = None,
    ) -> Estimate[Rates] | None:
        """The ratio of the arms' mean rates, given each account's hits and items.

        `sampling` is the error of hits that were estimated from a sample of labels.
        """
        if (counts := self.gather(measure)) is None:
            return None
        (hits, items), design = np.array(counts[0]).T, counts[1]
        result = stats.amplification(hits, items, design, rng=fixed_rng(), level=level)
        if sampling:
            result = stats.with_sampling_error(result, *sampling, design, level=level)
        return ratio_estimate(result, design, design.centred(hits / items)[design.treated].sum())

    def difference(
        self, measure: Callable[[AccountSummary], float | None]
    ) -> Estimate[None] | None:
        """The difference of the arms' means, given one number for each account."""
        if (values := self.gather(measure)) is None:
            return None
        result = stats.difference(*values, rng=fixed_rng())
        return estimated(None, result.estimate, result, values[1])

    @cached_property
    def lost_bounds(self) -> stats.Bounds | None:
        """What the rates could be with the lost accounts, if there are any."""
        lost = len(self.planned) > len(self.accounts)
        return self._bounds(self.planned, lambda account: 0) if lost else None

    @cached_property
    def unscored_bounds(self) -> stats.Bounds | None:
        """What the rates could be if every post had a score, unless every post has."""
        unscored = any(account.unscored for account in self.accounts)
        return self._bounds(self.accounts, lambda account: account.unscored) if unscored else None

    def lost_share(self, estimate: Estimate[Any]) -> float:
        """In the arm that lost more, with the accounts that lack what this estimate needs."""
        pairs = zip(estimate.accounts or self.sizes, self._sizes(self.planned), strict=True)
        return max(1 - kept / max(planned, 1) for kept, planned in pairs)

    @cached_property
    def unscored_shares(self) -> list[float]:
        return [unscored_share(self.kept(arm)) for arm in (self.arm, self.control)]

    def kept(self, arm: str) -> list[AccountSummary]:
        return [account for account in self.accounts if account.feed.arm == arm]

    def _bounds(
        self, accounts: Sequence[AccountSummary], missing: Callable[[AccountSummary], int]
    ) -> stats.Bounds | None:
        if self.design is None or (design := self.design_of(accounts)) is None:
            return None
        items = np.array([0 if a.lost else a.window.post.sum() - a.unscored for a in accounts])
        hits = np.clip([a.on_goal[0] if a.on_goal else 0 for a in accounts], 0, items)
        return stats.attrition_bounds(hits, items, list(map(missing, accounts)), design)

    def design_of(self, accounts: Sequence[AccountSummary]) -> stats.Design | None:
        if not all(self._sizes(accounts)):
            return None
        return stats.Design(
            [account.feed.arm == self.arm for account in accounts],
            blocks=[(a.feed.lab, a.feed.group, a.feed.wave) for a in accounts],
            units=[account.feed.unit for account in accounts],
            independent=not self.shared_learner,
            alike=self.alike,
            direction=self.direction,
        )

    def _sizes(self, accounts: Sequence[AccountSummary]) -> tuple[int, int]:
        treated = sum(account.feed.arm == self.arm for account in accounts)
        return treated, len(accounts) - treated
