"""Whether `look_s` is long enough to read a post and score it."""

import statistics
import time
from dataclasses import asdict, dataclass
from typing import Self

from farm.base.host import Memo, state_folder
from farm.config.campaign import Campaign
from farm.config.inventory import Lab
from farm.device.phones.driver import Phone
from farm.device.session.app_ui import SLIDE_S
from farm.store.lateness import LookTimes, scoring_time
from farm.virtual import Harshness

_TIMED_STEPS = 3
_MOST_DUMPS = 4
# Two to see that the share sheet has come to rest, and one to see that it has gone.
_DUMPS_FOR_A_LINK = 3


@dataclass(frozen=True)
class PhoneSpeed:
    """A phone's times, assumed until `measured`. `read_s` is from a swipe until a post is read."""

    dump_s: float = 1.3
    read_s: float = SLIDE_S + 1.3
    screenshot_s: float = 0.5
    measured: bool = False

    @classmethod
    def measure(cls, phone: Phone, *, swipes: bool) -> Self:
        """On the feed. Without `swipes`, each step is as in a run but that the feed stays put."""
        dumps, reads, screen = [], [], phone.look()
        for _ in range(_TIMED_STEPS):
            if swipes and screen.swipe:
                phone.swipe(*screen.swipe)
            began = time.monotonic()
            time.sleep(SLIDE_S if swipes else 0)
            for _ in range(_MOST_DUMPS):
                asked = time.monotonic()
                screen = phone.look()
                dumps.append(time.monotonic() - asked)
                if screen.detail != "scrolling":
                    break
            reads.append(time.monotonic() - began + (0 if swipes else SLIDE_S))
        began = time.monotonic()
        phone.screenshot()
        return cls(
            statistics.median(dumps), statistics.median(reads), time.monotonic() - began, True
        )

    @classmethod
    def slowest_in(cls, lab: Lab, app: str) -> Self:
        """As `doctor` last measured the lab's phones, if it has."""
        if lab.virtual:
            dump_s = Harshness().dump_s if lab.virtual.dump_s is None else lab.virtual.dump_s
            return cls(dump_s, SLIDE_S + dump_s, 0.0)
        stored = (_memo(app, serial).read() for serial in lab.serials())
        return max((cls(**one) for one in stored if one), key=lambda s: s.read_s, default=cls())

    def remember(self, app: str, serial: str) -> None:
        _memo(app, serial).write(asdict(self))

    def look_times(self, campaign: Campaign, score_s: float) -> LookTimes:
        """A caption is scored while the post's picture, link or sound is taken."""
        taking_s = self.screenshot_s if campaign.evidence or campaign.frame_senses else 0.0
        if campaign.media == "link":
            taking_s += SLIDE_S + _DUMPS_FOR_A_LINK * self.dump_s
        elif campaign.media == "capture":
            taking_s += campaign.capture_s
        return LookTimes(self.read_s + taking_s, max(score_s - taking_s, 0))


def look_warning(campaign: Campaign, times: LookTimes) -> str | None:
    if times.score_s <= scoring_time(campaign.look_s, times.read_s):
        return None
    return (
        f"With `look_s: {campaign.look_s:g}`, posts will be late or stay on screen for longer, "
        f"because {times.explain()}."
    )


def _memo(app: str, serial: str) -> Memo:
    return Memo(state_folder() / "speeds", app, serial)
