"""Why a post's scores missed its look, and the look that would have been long enough."""

import math
from dataclasses import dataclass
from typing import Literal

_MARGIN = 1.2


def scoring_time(look_s: float, read_s: float) -> float:
    """What reading leaves of a look. One of under 2 s has no room for the page's slide, so up to
    a second of reading is added to it."""
    return max(look_s, min(read_s, 1) + min(look_s, 1)) - read_s


@dataclass(frozen=True)
class LookTimes:
    """The two parts of a look: reading the phone, and then waiting for the models."""

    read_s: float
    score_s: float

    @property
    def cause(self) -> Literal["reading", "scoring"]:
        return "reading" if self.read_s >= self.score_s else "scoring"

    @property
    def look_s(self) -> float:
        """A `look_s` that holds both with a fifth to spare, in half seconds."""
        return math.ceil(2 * _MARGIN * (self.read_s + self.score_s)) / 2

    def explain(self) -> str:
        slow = "the phone is" if self.cause == "reading" else "the models are"
        if min(self.read_s, self.score_s) > max(self.read_s, self.score_s) / 2:
            slow = "the phone and the models together are"
        return (
            f"{slow} too slow. Reading a post takes {self.read_s:.1f} s and scoring it "
            f"{self.score_s:.2f} s, so `look_s: {self.look_s:g}` would do"
        )
