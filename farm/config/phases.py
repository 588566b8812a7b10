"""The phases of a campaign, each declared once, and one account's way through them."""

from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Annotated, Any, Literal, Protocol, Self

from pydantic import Field, model_validator

from agents import SKIP, Action, Bundle, Observation
from farm.base.inputs.form import Form, FormError, one_of

WayOut = Annotated[Literal["skip", "not_interested"], one_of("way out", ("skip", "not_interested"))]


class Account(Protocol):
    """What a phase may ask of the account that goes through it."""

    way_out: WayOut

    def steer(self, observation: Observation) -> Bundle:
        """Leave the choice to the arm's policy, which learns from the post."""

    def on_goal(self, post: Observation) -> bool: ...


def _skip(account: Account, post: Observation) -> Bundle:
    return SKIP


def _steer(account: Account, post: Observation) -> Bundle:
    return account.steer(post)


def _leave(account: Account, post: Observation) -> Bundle:
    dismiss = account.way_out == "not_interested" and account.on_goal(post)
    return post.allowed((Action.NOT_INTERESTED,)) if dismiss else SKIP


@dataclass(frozen=True, kw_only=True)
class PhaseKind:
    """What an account does in a phase, and how analysis treats its steps.

    - `does` describes it in a report.
    - `act` chooses for each post of the feed. In a phase that `searches`, an account watches the
      results of its arm's queries instead, and is on the feed only when it has none.
    - `treats` means that arms act differently, so no later step shows how they began.
    - `window` gives the steps that the declared test counts, from the number that every account
      takes and the analysis's `warm_up`. The last phase that has one is used.
    - `keys` are those that it takes besides `steps`, and `after` is a phase that it needs.
    """

    does: str
    act: Callable[[Account, Observation], Bundle] = _skip
    searches: bool = False
    treats: bool = False
    window: Callable[[int, int], range] | None = None
    keys: tuple[str, ...] = ()
    after: str | None = None
    most_steps: int = 1_000_000

    @property
    def steers(self) -> bool:
        return self.act is _steer


PHASE_KINDS = {
    "baseline": PhaseKind(does="skipping"),
    "search": PhaseKind(
        does="watching the results of its queries", searches=True, treats=True, most_steps=30
    ),
    "drive": PhaseKind(
        does="following its policy",
        act=_steer,
        treats=True,
        window=lambda steps, warm_up: range(min(warm_up, steps // 2), steps),
        keys=("until",),
    ),
    "test": PhaseKind(does="skipping", window=lambda steps, warm_up: range(steps)),
    "exit": PhaseKind(does="skipping", act=_leave, treats=True, keys=("by",)),
    "relapse": PhaseKind(does="skipping", after="exit"),
}
"""In the order in which they come."""

PHASES = tuple(PHASE_KINDS)


class Until(Form):
    """A stopping condition. The defaults are AutoLike's."""

    at_least: int = Field(default=100, ge=1)
    on_goal: int = Field(default=4, ge=1)
    of_last: int = Field(default=10, ge=1, le=1_000_000)

    @model_validator(mode="after")
    def _possible(self) -> Self:
        if self.on_goal > self.of_last:
            raise FormError(f"{self.on_goal} of the last {self.of_last} can never be on goal.")
        return self


class Phase(Form):
    """A stretch of `steps` that every account goes through.

    Policies act only in `drive`, which `until` may end early. In `exit`, `by` is what is done to an
    on-goal item. Everything else is skipped.
    """

    name: Annotated[str, one_of("phase", PHASES)]
    steps: int = Field(ge=1, le=1_000_000)
    by: WayOut = "skip"
    until: Until | None = None

    @property
    def kind(self) -> PhaseKind:
        return PHASE_KINDS[self.name]

    @model_validator(mode="after")
    def _keys_in_their_phases(self) -> Self:
        for key, given in (("by", self.by != "skip"), ("until", self.until)):
            if given and key not in self.kind.keys:
                takers = " or ".join(name for name in PHASES if key in PHASE_KINDS[name].keys)
                raise FormError(f"only the {takers} phase takes `{key}`.", key)
        if self.steps > self.kind.most_steps:
            raise FormError(
                f"a {self.name} phase may have at most {self.kind.most_steps} steps, not "
                f"{self.steps:,}.",
                "steps",
            )
        if self.until and self.until.at_least >= self.steps:
            raise FormError(
                f"steps ({self.steps}) is the most that the drive may take, so it must be more "
                f"than until.at_least ({self.until.at_least}).",
                "steps",
            )
        return self


def check_order(phases: Sequence[Phase]) -> None:
    names = [phase.name for phase in phases]
    if "drive" not in names or names != [name for name in PHASES if name in names]:
        raise FormError(
            f"phases must be one drive, and at most one of each other, in the order "
            f"{', '.join(PHASES)}.",
            "phases",
        )
    for phase in phases:
        if (after := phase.kind.after) and after not in names:
            raise FormError(f"a {phase.name} phase needs the {after} phase before it.", "phases")


class Itinerary:
    """One account's way through the phases. `current` is that of the item last seen."""

    def __init__(self, phases: Sequence[Phase]) -> None:
        self._ahead = list(phases[1:])
        self._begin(phases[0])

    def _begin(self, phase: Phase) -> None:
        self.current = phase
        self._steps = 0
        self._earliest_end = phase.until.at_least if phase.until else phase.steps
        self._latest: deque[bool] = deque(maxlen=phase.until.of_last if phase.until else 0)

    def upcoming(self) -> Phase | None:
        """The phase of the next item; None once there is to be none."""
        phase = self.current
        if self._steps < self._earliest_end:
            return phase
        if self._steps < phase.steps and phase.until and sum(self._latest) < phase.until.on_goal:
            return phase
        return self._ahead[0] if self._ahead else None

    def taken(self, phase: Phase) -> int:
        """How many items of the current or the upcoming phase have been seen."""
        return self._steps if phase is self.current else 0

    def see(self) -> Phase | None:
        """Count one more item, and return its phase; None if the last phase was over."""
        phase = self.upcoming()
        if phase is not None and phase is not self.current:
            self._begin(self._ahead.pop(0))
        self._steps += phase is not None
        return phase

    def judge(self, on_goal: bool) -> None:
        """Note, for the stopping condition, whether the post last seen was on goal."""
        self._latest.append(on_goal)

    def snapshot(self) -> dict[str, Any]:
        return {"phase": self.current.name, "steps": self._steps, "latest": list(self._latest)}

    def load(self, snapshot: dict[str, Any]) -> None:
        """Call on a new Itinerary."""
        while self.current.name != snapshot["phase"]:
            self._begin(self._ahead.pop(0))
        self._steps = snapshot["steps"]
        self._latest.extend(snapshot["latest"])
