"""A campaign's phases, one account's way through them, and the analysis declared on them."""

from collections import deque
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Annotated, Any, Literal, Protocol, Self, get_args

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from agents import SKIP, Action, Bundle, Observation
from farm.base.inputs.form import Form, FormError, Name, one_of

WayOut = Annotated[Literal["skip", "not_interested"], one_of("way out", ("skip", "not_interested"))]

Fraction = Annotated[float, Field(gt=0, lt=1)]
Family = Literal["gaussian", "bernoulli", "categorical"]
Direction = Literal["both", "up", "down"]
Window = tuple[int, int]
"""The first and the last step that count, from the start of the drive."""

FAMILIES, DIRECTIONS = get_args(Family), get_args(Direction)

WARM_UP = 100
"""Real feeds took about this many steps to respond, and every later step adds to a test's power."""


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
        does="watching the results of its arm's queries",
        searches=True,
        treats=True,
        most_steps=30,
    ),
    "drive": PhaseKind(
        does="following its arm's policy",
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


@dataclass(frozen=True, kw_only=True)
class Schedule:
    """Each phase's planned length. Every account is due `horizon` steps of the drive.

    That is fewer than planned where a stopping condition may end the drive early. Unless a window
    is `declared` or there is a test phase, the drive counts from step `warm_up`, or from its
    middle if that comes first.
    """

    lengths: Mapping[str, int]
    horizon: int
    declared: Window | None = None
    warm_up: int = WARM_UP

    @property
    def stops_early(self) -> bool:
        return self.horizon < self.lengths["drive"]

    @property
    def window(self) -> tuple[str, range]:
        """The phase, and the steps from its start, over which each account is summarised."""
        if self.declared:
            return "drive", range(self.declared[0], self.declared[1] + 1)
        # The items that end a drive early were picked for being on goal, so they never count.
        due = {**self.lengths, "drive": self.horizon}
        return next(
            (name, kind.window(due[name], self.warm_up))
            for name, kind in reversed(PHASE_KINDS.items())
            if kind.window and name in due
        )

    @property
    def first_phase(self) -> str:
        return next(name for name in PHASE_KINDS if name in self.lengths)

    @property
    def window_words(self) -> str:
        phase, steps = self.window
        if phase != "drive":
            return f"the {len(steps):,} steps of the {phase} phase"
        if self.declared or steps.start < self.horizon // 2:
            return f"steps {steps[0]:,} to {steps[-1]:,} of the drive"
        if self.stops_early:
            return f"the second half of the drive's first {self.horizon:,} steps"
        return f"the second half of the {self.horizon:,}-step drive phase"

    def misfit(self, window: Window) -> str | None:
        """Why the drive cannot give this window, if it cannot."""
        first, last = window
        if not 0 <= first <= last:
            return f"{first} to {last} is no range of steps. Give the first step, then the last."
        if last >= self.horizon:
            return (
                f"every account is due {self.horizon:,} steps of the drive, counted from 0, so "
                f"the window must end by step {self.horizon - 1}, not {last}."
            )
        return None


def _two_steps(value: object) -> object:
    if not isinstance(value, list | tuple) or len(value) != 2:
        raise ValueError("must be the first and the last step, like [100, 599].")
    return value


class Analysis(Form):
    """The test that a campaign declares, and how it is made. docs/methods.md has each key."""

    primary: Annotated[Name, AfterValidator(str.casefold)] = "amplification"
    control: Name | None = None
    alpha: Fraction = 0.05
    threshold: Fraction = 0.5
    margin: Fraction | None = None
    family: Annotated[Family, one_of("family", FAMILIES)] = "gaussian"
    window: Annotated[Window, BeforeValidator(_two_steps)] | None = None
    warm_up: int = Field(default=WARM_UP, ge=0, le=1_000_000)
    # One side needs fewer accounts, but only the researcher can say that a fall is of no interest.
    direction: Annotated[Direction, one_of("direction", DIRECTIONS)] = "both"
    margin_ratio: Annotated[float, Field(gt=1)] | None = None
