"""The policy file: what `freeze` writes after a pilot, and a later campaign names."""

from pathlib import Path
from typing import Annotated, Any, Literal

import yaml
from pydantic import Field, model_validator

import agents
from agents.response import NAMES, SIGNALS
from farm.base.inputs.form import Form, FormError, Name, fill, one_of
from farm.base.inputs.yaml_file import read_yaml

FORMAT = 1

Direction = Annotated[Literal["in", "out"], one_of("direction", ("in", "out"))]
_Signal = Annotated[str, one_of("signal", map(str, SIGNALS))]
_Row = Annotated[dict[Annotated[str, one_of("bundle", NAMES)], float], Field(min_length=1)]
_Share = Annotated[float, Field(ge=0, le=1)]

_COMMENTS = {
    "format": "A frozen feedaudit policy. Use it as: {policy: qlearning, frozen: THIS_FILE}",
    "pilot": "Where it was learnt.",
    "signals": "The chance that the platform responds to each signal.",
    "base": "The on-goal share, as classified, with no interest, and what interest can add.",
    "strengths": "The interest that each signal adds, and the posts in which half of it fades.",
    "values": "Q at each level of interest. An on-goal item gets the bundle with the highest.",
}


class Pilot(Form):
    """The run in which a policy was learnt."""

    campaign: Name
    digest: Name
    simulated: bool
    topic: Name | None = None
    sentiment: Name | None = None
    steer: Direction
    watch_s: float = Field(gt=0)
    accounts: int = Field(ge=1)
    posts: int = Field(ge=1)


class PolicyFile(Form):
    """A frozen policy. `_COMMENTS` says what each key holds."""

    format: int = Field(ge=1)
    pilot: Pilot
    signals: dict[_Signal, _Share]
    base: _Share
    lift: _Share
    strengths: dict[_Signal, Annotated[float, Field(ge=0)]]
    half_life: float = Field(gt=0)
    values: dict[Annotated[float, Field(ge=0)], _Row] = Field(min_length=1)

    @model_validator(mode="before")
    @classmethod
    def _is_one(cls, data: Any) -> Any:
        if isinstance(data, dict) and "format" not in data:
            raise FormError("not a policy file. `feedaudit freeze` writes one from a pilot.")
        return data

    def lesson(self) -> agents.Lesson:
        return agents.Lesson(**self.model_dump(exclude={"format", "pilot"}))

    def text(self) -> str:
        style: dict[str, Any] = {"sort_keys": False, "allow_unicode": True, "width": 1000}
        parts = []
        for key, value in self.model_dump(exclude_none=True).items():
            if key in _COMMENTS:
                parts.append(f"\n# {_COMMENTS[key]}\n")
            flow = None if key in ("signals", "strengths", "values") else False
            parts.append(yaml.safe_dump({key: value}, default_flow_style=flow, **style))
        return "".join(parts).lstrip()


def read_policy_file(path: Path) -> PolicyFile:
    return fill(PolicyFile, read_yaml(path))
