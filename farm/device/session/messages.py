"""What a session is told, at its start and in each round, and what it tells its lab."""

import errno
import shutil
from dataclasses import dataclass, field
from pathlib import Path

from farm.config.campaign import Campaign
from farm.config.hours import Hours
from farm.config.plan import Assignment
from farm.config.profile import Profile
from farm.store.folder import RunFolder
from farm.store.pathway import LookTimes
from farm.store.records import News

# No block is begun with less room, so that a disk seldom fills in the middle of a step.
_SPARE_BYTES = 20 * 2**20
PATIENCE_DAYS = 7
_PASSING = ("limit", "wellbeing", "rest")


@dataclass(frozen=True, kw_only=True)
class Site:
    """Where and when a session runs.

    `state` is the host's own folder. A virtual lab has none: its markers need no confirmation, and
    its caps are counted within the run. `run_id` tells runs apart there.
    """

    folder: RunFolder
    run_id: str
    state: Path | None = None
    hours: Hours = field(default_factory=Hours)

    @property
    def simulated(self) -> bool:
        return self.state is None

    def check_disk(self) -> None:
        if shutil.disk_usage(self.folder.path).free < _SPARE_BYTES:
            raise OSError(errno.ENOSPC, "The disk is nearly full", str(self.folder.path))


@dataclass(frozen=True, kw_only=True)
class SessionSpec:
    """What an actor needs to take up its phone. Only a virtual lab has a `web_origin`.

    An actor that is `far` runs on its lab's own host, and keeps its files there.
    """

    campaign: Campaign
    assignment: Assignment
    site: Site
    profile: Profile
    adb_address: str
    web_origin: str | None
    real_time: bool
    far: bool = False

    @property
    def device(self) -> str:
        """The phone's name at `adb_address`."""
        return self.assignment.device if self.site.simulated else self.assignment.serial


@dataclass(frozen=True)
class Round:
    """One turn of a lab: each phone takes a block from `start`, having heard the `news`."""

    number: int
    start: float
    news: News


@dataclass(frozen=True, kw_only=True)
class Hold:
    """Why one phone is stopped. `files` show its screen, relative to the run's folder."""

    kind: str
    reason: str
    since: float
    retry_at: float
    give_up_at: float
    files: list[str] = field(default_factory=list)

    @property
    def needs_a_person(self) -> bool:
        return self.kind != "rest"

    @property
    def may_pass(self) -> bool:
        """Whether time alone can end it."""
        return self.kind in _PASSING


@dataclass(frozen=True, kw_only=True)
class SessionState:
    """Where a session is. `round` is the last that it took part in.

    `waits_for` is `caps` or `hours`, if one of them is why it is not ready before `ready_at`.
    It `fell_behind` after several late items in a row. `lateness` says why, unless their scores
    have yet to come. The account was shown `unrecorded` items that this copy of the run lacks.
    """

    steps: int
    finished: bool
    round: Round | None
    mid_block: bool
    ready_at: float
    waits_for: str | None
    hold: Hold | None
    fell_behind: bool
    unrecorded: int
    frames_waiting: int
    lateness: LookTimes | None
    identified: bool
    unparked: bool
    skip_only: bool
    taps_fail: bool
    feed_ended: bool
    app_versions: list[str]
    battery: tuple[float | None, float | None, bool | None]
    links_refused: int
    links_stopped: bool
    report: News
