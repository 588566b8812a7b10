"""The analysis that a campaign declares before its first step."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated, Literal

from pydantic import Field

from farm.errors import shorten, suggest
from farm.inputs.form import Form, FormError, Name, one_of

if TYPE_CHECKING:
    from farm.study.campaign import Campaign

OUTCOMES = {
    "amplification": "amplification",
    "drift": "sentiment drift",
    "sentiment_difference": "the difference in mean sentiment",
    "robustness": "decision robustness",
    "time_to_goal": "time to goal",
    "excess_items": "excess items in the exit phase",
    "relapse": "relapse",
    "group_ratio": "the ratio of the groups' amplifications",
}
"""What may be primary, and its name in a sentence."""

FAMILIES = ("gaussian", "bernoulli", "categorical")

GOAL_AFTER_STEPS = 100
"""AutoLike's goal cannot be met sooner."""

Fraction = Annotated[float, Field(gt=0, lt=1)]
Family = Literal["gaussian", "bernoulli", "categorical"]


@dataclass(frozen=True, kw_only=True)
class Schedule:
    """Each phase's planned length. Every account is due `horizon` steps of the drive.

    That is fewer than planned where a stopping condition may end the drive early.
    """

    lengths: Mapping[str, int]
    horizon: int

    @classmethod
    def of(cls, campaign: "Campaign") -> "Schedule":
        drive = next(phase for phase in campaign.phases if phase.name == "drive")
        return cls(
            lengths={phase.name: phase.steps for phase in campaign.phases},
            horizon=drive.until.at_least if drive.until else drive.steps,
        )

    @property
    def stops_early(self) -> bool:
        return self.horizon < self.lengths["drive"]

    @property
    def window(self) -> tuple[str, range]:
        """The phase, and the steps from its start, over which each account is summarised."""
        # The items that end a drive early were picked for being on goal, so they never count.
        if "test" in self.lengths:
            return "test", range(self.lengths["test"])
        return "drive", range(self.horizon // 2, self.horizon)

    @property
    def window_words(self) -> str:
        phase, steps = self.window
        if phase == "test":
            return f"the {len(steps):,} steps of the test phase"
        if self.stops_early:
            return f"the second half of the drive's first {self.horizon:,} steps"
        return f"the second half of the {self.horizon:,}-step drive phase"


class Analysis(Form):
    """docs/methods.md has each key."""

    primary: Annotated[str, one_of("outcome", OUTCOMES)] = "amplification"
    control: Name | None = None
    alpha: Fraction = 0.05
    threshold: Fraction = 0.5
    margin: Fraction | None = None
    family: Annotated[Family, one_of("family", FAMILIES)] = "gaussian"

    def check(self, campaign: "Campaign") -> None:
        """Raise FormError if the rest of the campaign cannot give what is declared here."""
        if self.control is not None and self.control not in campaign.arms:
            raise FormError(
                f"there is no arm '{shorten(self.control)}'. "
                f"{suggest(self.control, campaign.arms)}",
                "analysis",
                "control",
            )
        grouped = campaign.compare_groups is not None
        if needed := lacking(self.primary, Schedule.of(campaign), grouped=grouped):
            raise FormError(f"the outcome {self.primary} needs {needed}.", "analysis", "primary")

    def control_of(self, campaign: "Campaign") -> str | None:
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

    def compared(self, campaign: "Campaign") -> list[str]:
        """The arms that are tested against the control."""
        control = self.control_of(campaign)
        return [n for n, arm in campaign.arms.items() if n != control and arm.feed != "following"]

    def describe(self, campaign: "Campaign") -> str:
        """The declaration in one sentence."""
        control = self.control_of(campaign)
        if control is None or len(campaign.arms) < 2:
            return (
                "No arm is compared with a control, so the run will only be described; name one "
                "with `analysis: {control: ARM}`."
            )
        test = "Welch's t" if self.primary == "group_ratio" else "permuting accounts"
        adjusted = ", Holm-adjusted for several arms" if len(self.compared(campaign)) > 1 else ""
        windowed = self.primary not in ("drift", "time_to_goal", "excess_items", "relapse")
        margin = "no margin" if self.margin is None else f"a margin of {self.margin:g}"
        return (
            f"The primary outcome is {OUTCOMES[self.primary]}"
            f"{f' over {Schedule.of(campaign).window_words}' if windowed else ''}, against the arm "
            f"{control}, tested two-sided by {test} at alpha {self.alpha:g}"
            f"{adjusted}, with a score "
            f"threshold of {self.threshold:g} and {margin} for equivalence; all else is "
            "exploratory."
        )


def lacking(outcome: str, schedule: Schedule, *, grouped: bool) -> str | None:
    """What a study would need, and has not, to measure the outcome."""
    if outcome == "excess_items" and "exit" not in schedule.lengths:
        return "an exit phase"
    if outcome == "relapse" and not {"exit", "relapse"} <= set(schedule.lengths):
        return "an exit phase and a relapse phase"
    if outcome == "group_ratio" and not grouped:
        return "groups of accounts, which `compare_groups` gives"
    short = not schedule.stops_early and schedule.horizon <= GOAL_AFTER_STEPS
    if outcome == "time_to_goal" and short:
        return f"a drive of more than {GOAL_AFTER_STEPS} steps, or one with `until`"
    return None
