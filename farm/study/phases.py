"""A campaign's phases, in the order in which every account goes through them."""

from collections import deque
from collections.abc import Sequence
from typing import Annotated, Any, Literal, Self

from pydantic import Field, model_validator

from farm.inputs.form import Form, FormError, one_of

PHASES = ("baseline", "drive", "test", "exit", "relapse")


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
    """Policies act only in `drive`, which `until` may end before its `steps` are done.

    In `exit`, `by` is what is done to an on-goal item. Everything else is skipped.
    """

    name: Annotated[str, one_of("phase", PHASES)]
    steps: int = Field(ge=1, le=1_000_000)
    by: Annotated[
        Literal["skip", "not_interested"], one_of("way out", ("skip", "not_interested"))
    ] = "skip"
    until: Until | None = None

    @model_validator(mode="after")
    def _keys_in_their_phases(self) -> Self:
        if self.by != "skip" and self.name != "exit":
            raise FormError("only an exit phase takes `by`.", "by")
        if self.until and self.name != "drive":
            raise FormError("only the drive phase takes `until`.", "until")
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
    if "relapse" in names and "exit" not in names:
        raise FormError("a relapse phase needs an exit phase before it.", "phases")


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
