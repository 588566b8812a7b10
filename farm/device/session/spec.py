"""Everything that says where and how one session is to run."""

import errno
import shutil
from dataclasses import dataclass, field
from pathlib import Path

from farm.config.campaign import Campaign
from farm.config.hours import Hours
from farm.config.plan import Assignment
from farm.config.profile import Profile
from farm.store.folder import RunFolder

# No block is begun with less room, so that a disk seldom fills in the middle of a step.
_SPARE_BYTES = 20 * 2**20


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
