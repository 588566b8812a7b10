"""The analysis that a campaign declares before its first step."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Annotated, Literal, get_args

from pydantic import AfterValidator, BeforeValidator, Field, TypeAdapter

from farm.base.inputs.form import OR_ONE, Form, Name, one_of
from farm.config.phases import PHASE_KINDS

Fraction = Annotated[float, Field(gt=0, lt=1)]
Family = Literal["gaussian", "bernoulli", "categorical"]
Direction = Literal["both", "up", "down"]
Window = tuple[int, int] | Literal["all"]
"""The first and the last step that count, from the start of the drive; or those of all phases."""

FAMILIES, DIRECTIONS = get_args(Family), get_args(Direction)

_TWO_STEPS = TypeAdapter(tuple[int, int])

MOOD_OUTCOMES = ("drift", "sentiment_difference")
"""They are about all negative posts, whatever the goal."""

WARM_UP = 100
"""Real feeds took about this many steps to respond, and every later step adds to a test's power."""


@dataclass(frozen=True, kw_only=True)
class Schedule:
    """Each phase's planned length. Every account is due `horizon` steps of the drive.

    That is fewer than planned where a stopping condition may end the drive early. Unless a window
    is `declared` or there is a test phase, the drive counts from step `warm_up`, or from its
    middle if that comes first. Another tool's logs may have `gaps` between their steps.
    """

    lengths: Mapping[str, int]
    horizon: int
    declared: Window | None = None
    warm_up: int = WARM_UP
    gaps: bool = False

    @property
    def all_steps(self) -> bool:
        """Whether every step counts. `window` then gives only the drive's part of them."""
        return self.declared == "all"

    @property
    def stops_early(self) -> bool:
        return self.horizon < self.lengths["drive"]

    @property
    def window(self) -> tuple[str, range]:
        """The phase, and the steps from its start, over which each account is summarised."""
        if self.declared == "all":
            return "drive", range(self.lengths["drive"])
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
        if self.all_steps:
            return "all steps"
        if phase != "drive":
            return f"the {len(steps):,} steps of the {phase} phase"
        if self.declared or steps.start < self.horizon // 2:
            return f"steps {steps[0]:,} to {steps[-1]:,} of the drive"
        if self.stops_early:
            return f"the second half of the drive's first {self.horizon:,} steps"
        return f"the second half of the {self.horizon:,}-step drive phase"

    def misfit(self, window: Window) -> str | None:
        """Why the drive cannot give this window, if it cannot."""
        if window == "all":
            return None
        first, last = window
        if not 0 <= first <= last:
            return f"{first} to {last} is no range of steps. Give the first step, then the last."
        if last >= self.horizon:
            return (
                f"every account is due {self.horizon:,} steps of the drive, counted from 0, so "
                f"the window must end by step {self.horizon - 1}, not {last}."
            )
        return None


def share_outcome(primary: str) -> str:
    """The outcome for a tracked topic, which is always its share of the feed."""
    return primary if primary == "confirmed" else "amplification"


def _all_or_two_steps(value: object) -> Window:
    if isinstance(value, str) and value.strip().casefold() == "all":
        return "all"
    if not isinstance(value, list | tuple) or len(value) != 2:
        raise ValueError("must be `all`, or the first and the last step, like [100, 599].")
    return _TWO_STEPS.validate_python(value)


class Analysis(Form):
    """The test that a campaign declares, and how it is made. docs/methods.md has each key."""

    primary: Annotated[Name, AfterValidator(str.casefold)] = "confirmed"
    labels: int = Field(default=400, ge=10, le=10**9)
    outcome: Annotated[tuple[Name, ...], OR_ONE] | None = None
    control: Name | None = None
    alpha: Fraction = 0.05
    threshold: Fraction = 0.5
    margin: Fraction | None = None
    family: Annotated[Family, one_of("family", FAMILIES)] = "gaussian"
    window: Annotated[Window, BeforeValidator(_all_or_two_steps)] | None = None
    warm_up: int = Field(default=WARM_UP, ge=0, le=1_000_000)
    # One side needs fewer accounts, but only the researcher can say that a fall is of no interest.
    direction: Annotated[Direction, one_of("direction", DIRECTIONS)] = "both"
    margin_ratio: Annotated[float, Field(gt=1)] | None = None
