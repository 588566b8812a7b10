"""One arm against another, with the account as the unit."""

from collections.abc import Callable, Iterator, Sequence
from functools import cached_property, partial
from typing import TypeVar

import numpy as np

import stats
from farm.analysis.accounts import AccountSummary, Count, mean, share_a_learner, unscored_share
from farm.analysis.outcomes import Outcome, outcome, sign
from farm.steps.feeds import Floats
from farm.study import seeds
from farm.study.declaration import lacking

Value = TypeVar("Value")

EXIT_WINDOW = 20


def fixed_rng() -> np.random.Generator:
    """The same steps give the same p as a run, an export or a table."""
    return seeds.stream(0, "analysis")


class Contrast:
    """`planned` holds both arms' accounts, and `accounts` those of them that were not lost."""

    def __init__(self, arm: str, control: str, everyone: Sequence[AccountSummary]) -> None:
        self.arm, self.control = arm, control
        self.study, self.question = everyone[0].study, everyone[0].question
        self.planned = [account for account in everyone if account.feed.arm in (arm, control)]
        self.accounts = [account for account in self.planned if not account.lost]
        self.sizes = self._sizes(self.accounts)

    @cached_property
    def shared_learner(self) -> bool:
        return share_a_learner(self.accounts)

    @cached_property
    def design(self) -> stats.Design | None:
        return self._design(self.accounts)

    @property
    def uneven(self) -> bool:
        """Whether blocks hold the arms in unequal shares, so that a ratio mixes the two up."""
        design = self.design
        return design is not None and len({design.treated[b].mean() for b in design.blocks}) > 1

    def measure(self, name: str) -> list[Outcome]:
        """An outcome's results: none where an arm has no account with what it needs."""
        goal, schedule = self.question.goal, self.study.schedule
        if lacking(name, schedule, grouped=len(self.study.groups) > 1):
            return []
        measures: dict[str, Callable[[], Outcome | Iterator[Outcome] | None]] = {
            "amplification": lambda: self.ratio(name, lambda a: a.on_goal),
            "topic_alone": lambda: (
                self.ratio(name, AccountSummary.on_topic) if goal.topic and goal.sentiment else None
            ),
            "drift": lambda: self._difference(name, AccountSummary.trend),
            "sentiment_difference": lambda: self._difference(name, AccountSummary.sentiment),
            "robustness": self._robustness,
            "onset": lambda: self._onset(name, sentiment=False),
            "sentiment_onset": lambda: (
                self._onset(name, sentiment=True) if goal.sentiment else None
            ),
            "time_to_goal": self._time_to_goal,
            "excess_items": self._excess_items,
            "relapse": self._relapse,
            "group_amplification": self._group_amplifications,
            "group_ratio": self._group_ratios,
        }
        found = measures[name]()
        return [found] if isinstance(found, Outcome) else list(found or ())

    def ratio(self, name: str, measure: Callable[[AccountSummary], Count | None]) -> Outcome | None:
        if (found := self._gather(measure)) is None:
            return None
        (hits, items), design = np.array(found[0]).T, found[1]
        return outcome(
            name,
            stats.amplification(hits, items, design, rng=fixed_rng()),
            direction=sign(design.centred(hits / items)[design.treated].sum()),
            accounts=_split(design),
        )

    def exit_time(self) -> stats.ExitTime | None:
        found = self._gather(lambda account: account.whole("exit"))
        if found is None or self.study.schedule.lengths["exit"] < EXIT_WINDOW:
            return None
        return stats.exit_time(*found, window=EXIT_WINDOW)

    def balance(self) -> stats.Balance | None:
        """Of the on-goal rate and, where every account has it, the mean sentiment."""
        if {self.arm, self.control} & set(self.study.following):
            return None

        def before(account: AccountSummary) -> tuple[float, float | None] | None:
            rate = mean(account.start().on_goal(self.question.goal))
            return None if rate is None else (rate, mean(account.start().feeling()))

        if (found := self._gather(before)) is None:
            return None
        values = np.array(found[0], dtype=float)
        values = values[:, np.isfinite(values).all(axis=0)]
        return stats.balance(values, found[1], rng=fixed_rng(), alpha=self.question.alpha)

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
        if self.design is None or (design := self._design(accounts)) is None:
            return None
        hits, items = np.array([(0, 0) if a.lost else a.on_goal for a in accounts]).T
        return stats.attrition_bounds(hits, items, list(map(missing, accounts)), design)

    def _difference(
        self, name: str, measure: Callable[[AccountSummary], float | None]
    ) -> Outcome | None:
        if (found := self._gather(measure)) is None:
            return None
        return outcome(name, stats.difference(*found, rng=fixed_rng()), accounts=_split(found[1]))

    def _robustness(self) -> Outcome | None:
        if (found := self._gather(AccountSummary.items)) is None:
            return None
        asked = self.question
        result = stats.robustness(
            *found, rng=fixed_rng(), alpha=asked.alpha, margin=asked.margin, family=asked.family
        )
        return outcome("robustness", result)

    def _onset(self, name: str, *, sentiment: bool) -> Outcome | None:
        found = self._gather(lambda account: account.bins(sentiment=sentiment))
        if found is None or not found[1].testable:
            return None
        return outcome(name, stats.onset(*found, rng=fixed_rng(), alpha=self.question.alpha))

    def _time_to_goal(self) -> Outcome | None:
        campaign, schedule = self.study.campaign, self.study.schedule
        # A drive that was stopped on reaching one goal says nothing of the time to another.
        another = self.question.rescored or (
            campaign and campaign.agent_goal() != self.question.goal
        )
        if (schedule.stops_early and another) or (
            found := self._gather(AccountSummary.arrival)
        ) is None:
            return None
        result = stats.time_to_goal(*found, horizon=schedule.lengths["drive"], rng=fixed_rng())
        return outcome("time_to_goal", result, figures=result.difference)

    def _excess_items(self) -> Outcome | None:
        if (found := self._gather(lambda account: account.whole("exit"))) is None:
            return None
        result = stats.excess_items(*found, rng=fixed_rng())
        return outcome("excess_items", result, accounts=_split(found[1]))

    def _relapse(self) -> Outcome | None:
        def both(account: AccountSummary) -> tuple[Floats, Floats] | None:
            leaving, afterwards = account.whole("exit"), account.whole("relapse")
            return None if leaving is None or afterwards is None else (leaving, afterwards)

        if (found := self._gather(both)) is None:
            return None
        leaving, afterwards = zip(*found[0], strict=True)
        result = stats.relapse(leaving, afterwards, found[1], rng=fixed_rng())
        return outcome("relapse", result, accounts=_split(found[1]))

    def _group_amplifications(self) -> Iterator[Outcome]:
        for group in self.study.groups if len(self.study.groups) > 1 else ():
            if found := self.ratio("group_amplification", partial(_in_group, group)):
                found.group = group
                yield found

    def _group_ratios(self) -> Iterator[Outcome]:
        """Each group against the first."""
        first, *others = self.study.groups
        for group in others:
            accounts = [a for a in self.accounts if a.feed.group in (first, group)]
            if len({(a.feed.group, a.feed.arm) for a in accounts}) < 4:
                continue
            hits, items = np.array([account.on_goal for account in accounts]).T
            result = stats.group_ratio(
                hits,
                items,
                [account.feed.arm == self.arm for account in accounts],
                [account.feed.group == group for account in accounts],
                labs=[(account.feed.lab, account.feed.wave) for account in accounts],
                independent=not self.shared_learner,
            )
            direction = 0 if result.ratio is None else sign(result.ratio - 1)
            yield outcome("group_ratio", result, group=group, p=result.p, direction=direction)

    def _gather(
        self, measure: Callable[[AccountSummary], Value | None]
    ) -> tuple[list[Value], stats.Design] | None:
        """The accounts' values and their design; None unless both arms have a value."""
        kept = [(a, value) for a in self.accounts if (value := measure(a)) is not None]
        whole = len(kept) == len(self.accounts)
        design = self.design if whole else self._design([account for account, _ in kept])
        return None if design is None else ([value for _, value in kept], design)

    def _design(self, accounts: Sequence[AccountSummary]) -> stats.Design | None:
        if not all(self._sizes(accounts)):
            return None
        return stats.Design(
            [account.feed.arm == self.arm for account in accounts],
            blocks=[(a.feed.lab, a.feed.group, a.feed.wave) for a in accounts],
            independent=not self.shared_learner,
        )

    def _sizes(self, accounts: Sequence[AccountSummary]) -> tuple[int, int]:
        treated = sum(account.feed.arm == self.arm for account in accounts)
        return treated, len(accounts) - treated


def _split(design: stats.Design) -> tuple[int, int]:
    return int(design.treated.sum()), int((~design.treated).sum())


def _in_group(group: str, account: AccountSummary) -> Count | None:
    return account.on_goal if account.feed.group == group else None
