"""The analysis that a campaign declares before its first step."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Annotated, Literal, Protocol

from pydantic import AfterValidator, BeforeValidator, Field

from farm.base.errors import shorten, suggest
from farm.base.inputs.form import Form, FormError, Name, one_of
from farm.config.arms import Arm
from farm.config.goals import Goal
from farm.config.phases import PHASE_KINDS, Phase

FAMILIES = ("gaussian", "bernoulli", "categorical")
DIRECTIONS = ("both", "up", "down")

Fraction = Annotated[float, Field(gt=0, lt=1)]
Family = Literal["gaussian", "bernoulli", "categorical"]
Direction = Literal["both", "up", "down"]
Window = tuple[int, int]
"""The first and the last step that count, from the start of the drive."""

WARM_UP = 100
"""Real feeds took about this many steps to respond, and every later step adds to a test's power."""


class Design(Protocol):
    """What a declared analysis asks of the campaign that holds it."""

    @property
    def phases(self) -> Sequence[Phase]: ...

    @property
    def arms(self) -> Mapping[str, Arm]: ...

    @property
    def track(self) -> Mapping[str, Goal]: ...

    @property
    def analysis(self) -> "Analysis": ...

    def goal_of(self, arm: str | None) -> Goal: ...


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

    @classmethod
    def of(cls, campaign: Design) -> "Schedule":
        drive = next(phase for phase in campaign.phases if phase.name == "drive")
        return cls(
            lengths={phase.name: phase.steps for phase in campaign.phases},
            horizon=drive.until.at_least if drive.until else drive.steps,
            declared=campaign.analysis.window,
            warm_up=campaign.analysis.warm_up,
        )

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

    def check(self, campaign: Design) -> None:
        """Raise FormError if the rest of the campaign cannot give what is declared here."""
        if self.control is not None and self.control not in campaign.arms:
            raise FormError(
                f"there is no arm '{shorten(self.control)}'. "
                f"{suggest(self.control, campaign.arms)}",
                "analysis",
                "control",
            )
        if self.window and (problem := Schedule.of(campaign).misfit(self.window)):
            raise FormError(problem, "analysis", "window")

    def control_of(self, campaign: Design) -> str | None:
        """The arm that the others are compared with; None if no one arm stands out."""
        if self.control is not None:
            return self.control
        arms = campaign.arms
        for candidates in (
            [name for name in arms if name.casefold() == "control"],
            [name for name in arms if arms[name].policy == "control"],
            [name for name in arms if arms[name].policy == "following"],
        ):
            if candidates:
                return candidates[0] if len(candidates) == 1 else None
        return None

    def compared(self, campaign: Design) -> list[str]:
        """The arms that are tested against the control."""
        return compared_arms(campaign.arms, self.control_of(campaign), campaign)

    def questions(self, campaign: Design, arm: str) -> int:
        """How many primary tests an arm has: on its goal, and on each other that is tracked."""
        asked = [(campaign.goal_of(arm), self.primary)]
        asked += [(goal, "amplification") for goal in campaign.track.values()]
        return len({((g.topic or "").casefold(), g.sentiment, primary) for g, primary in asked})


def compared_arms(arms: Iterable[str], control: str | None, campaign: Design | None) -> list[str]:
    """The arms that are set against the control. A Following feed is a baseline, no treatment."""
    treated = [arm for arm in arms if arm != control]
    return [arm for arm in treated if campaign is None or campaign.arms[arm].feed != "following"]
