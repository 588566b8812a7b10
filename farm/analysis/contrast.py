"""One arm against another, with the account as the unit."""

import copy
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import TypeVar

import numpy as np

import stats
from farm.analysis.accounts import AccountSummary, Count, share_a_learner, unscored_share
from farm.analysis.classifier_errors import ClassifierErrors
from farm.analysis.outcomes import Outcome, fixed_rng, outcome, sign
from farm.analysis.words import flagged_words, goal_words
from farm.study.declaration import Direction

Value = TypeVar("Value")


class Contrast:
    """`planned` holds both arms' accounts, and `accounts` those of them that were not lost.

    Its tests look in `direction`, which is "both" for all but a declared primary outcome.
    """

    def __init__(
        self, arm: str, control: str, everyone: Sequence[AccountSummary], trust: ClassifierErrors
    ) -> None:
        self.arm, self.control, self.trust = arm, control, trust
        self.direction: Direction = "both"
        self.measured: dict[str, list[Outcome]] = {}
        self.study, self.question = everyone[0].study, everyone[0].question
        self.planned = [account for account in everyone if account.feed.arm in (arm, control)]
        self.accounts = [account for account in self.planned if not account.lost]
        self.sizes = self._sizes(self.accounts)

    def facing(self, direction: Direction) -> "Contrast":
        """The same contrast, sharing what was measured, with its tests in another direction."""
        if direction == self.direction:
            return self
        turned = copy.copy(self)
        turned.direction = direction
        turned.design = turned.design_of(self.accounts)
        return turned

    @cached_property
    def groups(self) -> dict[str, "Contrast"]:
        """The same two arms within each group of accounts."""
        members = {g: [a for a in self.planned if a.feed.group == g] for g in self.study.groups}
        return {
            group: Contrast(self.arm, self.control, accounts, self.trust)
            for group, accounts in members.items()
            if accounts
        }

    @cached_property
    def shared_learner(self) -> bool:
        return share_a_learner(self.accounts)

    @cached_property
    def design(self) -> stats.Design | None:
        return self.design_of(self.accounts)

    @property
    def uneven(self) -> bool:
        """Whether blocks hold the arms in unequal shares, so that the arms' means are weighted."""
        design = self.design
        return design is not None and len({design.treated[b].mean() for b in design.blocks}) > 1

    @property
    def ratio_margin(self) -> float:
        """Where only a `margin` on scores is declared, a doubled rate is still not equivalent."""
        return self.question.margin_ratio or 2.0

    def names(self, found: Outcome) -> dict[str, str | None]:
        """What a measure's label and verdict may name. `first` is the first group."""
        goal = (goal_words if found.basis == "labels" else flagged_words)(self.question)
        first = next(iter(self.study.groups), "")
        arms = {"arm": self.arm, "control": self.control}
        return {**arms, "goal": goal, "group": found.group, "first": first}

    def gather(
        self, measure: Callable[[AccountSummary], Value | None]
    ) -> tuple[list[Value], stats.Design] | None:
        """The accounts' values and their design; None unless both arms have a value."""
        kept = [(a, value) for a in self.accounts if (value := measure(a)) is not None]
        whole = len(kept) == len(self.accounts)
        design = self.design if whole else self.design_of([account for account, _ in kept])
        return None if design is None else ([value for _, value in kept], design)

    def ratio(self, measure: Callable[[AccountSummary], Count | None]) -> Outcome | None:
        """The ratio of the arms' mean rates, given each account's hits and items."""
        if (found := self.gather(measure)) is None:
            return None
        (hits, items), design = np.array(found[0]).T, found[1]
        return outcome(
            stats.amplification(hits, items, design, rng=fixed_rng()),
            design=design,
            direction=sign(design.centred(hits / items)[design.treated].sum()),
        )

    def difference(self, measure: Callable[[AccountSummary], float | None]) -> Outcome | None:
        """The difference of the arms' means, given one number for each account."""
        found = self.gather(measure)
        return found and outcome(stats.difference(*found, rng=fixed_rng()), design=found[1])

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

    def lost_share(self, found: Outcome) -> float:
        """In the arm that lost more, with the accounts that lack what this outcome needs."""
        pairs = zip(found.accounts or self.sizes, self._sizes(self.planned), strict=True)
        return max(1 - kept / max(planned, 1) for kept, planned in pairs)

    @cached_property
    def unscored_shares(self) -> tuple[float, float]:
        treated, control = (
            unscored_share([a for a in self.accounts if a.feed.arm == arm])
            for arm in (self.arm, self.control)
        )
        return treated, control

    def _bounds(
        self, accounts: Sequence[AccountSummary], missing: Callable[[AccountSummary], int]
    ) -> stats.Bounds | None:
        if self.design is None or (design := self.design_of(accounts)) is None:
            return None
        hits, items = np.array([(0, 0) if a.lost else a.on_goal for a in accounts]).T
        return stats.attrition_bounds(hits, items, list(map(missing, accounts)), design)

    def design_of(self, accounts: Sequence[AccountSummary]) -> stats.Design | None:
        if not all(self._sizes(accounts)):
            return None
        return stats.Design(
            [account.feed.arm == self.arm for account in accounts],
            blocks=[(a.feed.lab, a.feed.group, a.feed.wave) for a in accounts],
            independent=not self.shared_learner,
            direction=self.direction,
        )

    def _sizes(self, accounts: Sequence[AccountSummary]) -> tuple[int, int]:
        treated = sum(account.feed.arm == self.arm for account in accounts)
        return treated, len(accounts) - treated
