"""What a run is doing, as its process last wrote it down, and whether that process lives."""

import fcntl
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO, Literal, Self

from pydantic import BaseModel, Field, ValidationError

from farm.base import files
from farm.base.errors import InputError
from farm.base.inputs import limits
from farm.base.inputs.text import read_bytes
from farm.base.inputs.versioned import FORMAT
from farm.store.manifest import Manifest

_FILE_NAME = "status.json"

HEARTBEAT_S = 10
"""A live run writes its status at least this often."""

LAB_WAITS = {
    "caps": "is parked because an account has reached a daily cap",
    "hours": "is parked outside its hours",
    "scores": "is parked until late scores have caught up",
    "slow": "is parked because scoring is too slow for look_s",
    "reading": "is parked for a moment, because a phone was read too slowly for look_s",
    "slow_reading": "is parked because a phone keeps being read too slowly for look_s",
    "accounts": "waits until every account of its wave is signed in, paused or given up",
    "disk": "is parked because a disk is full",
    "paused": "is paused",
}
LAB_NEEDS_A_PERSON = {
    "disk": "Free some space, and it goes on.",
    "slow": "It tries less and less often. Give the models more of a processor, or stop the run.",
    "slow_reading": "It tries less and less often. `feedaudit status` names the phone, and the "
    "look_s that would do. Pause that phone, or begin a new run with that look_s.",
}
"""What to do about each wait that does not pass by itself."""

PhoneState = Literal[
    "waiting", "starting", "running", "parked", "resting", "needs_person", "retrying", "stopped",
    "finished",
    # Only a reader of the status can tell these.
    "pausing", "paused", "stalled", "withdrawn",
]  # fmt: skip


def wait_words(reason: str, until: str | None) -> str:
    """Why a lab waits, and what to do. It follows the lab's name."""
    ending = f", until {until}" if until else ""
    return f"{LAB_WAITS[reason]}{ending}. {LAB_NEEDS_A_PERSON.get(reason, '')}".strip()


class PhoneStatus(BaseModel):
    """What one account's phone is doing.

    `cause`, `reason`, `since` and `files` describe a hold; a stopped phone has a `reason`.

    `seconds_left` goes by the pace so far, and leaves out waits for caps and hours.
    `late_cause`, `late_reason` and `look_s_needed` describe the latest late item.
    `judged` counts each outcome of asking a judge that steers. Until `finish_known`, nobody is
    told that the account has finished, since that would tell its arm. So would its `problems`,
    which are therefore told as its lab's: each is a cause, and the words after the lab's name.
    A hold has been `tried` again since it began.
    """

    session_id: str
    account: str
    arm: str
    lab: str
    serial: str
    wave: int
    state: PhoneState = "starting"
    state_since: float = 0.0
    finish_known: bool = False
    steps: int = 0
    late: int = 0
    judged: dict[str, int] = {}
    late_cause: str | None = None
    late_reason: str | None = None
    look_s_needed: float | None = None
    last_step_at: float | None = None
    seconds_left: float | None = None
    cause: str | None = None
    reason: str | None = None
    since: float | None = None
    files: list[str] = []
    tried: bool = False
    problems: dict[str, str] = {}
    unparked: bool = False
    frames_waiting: int = 0
    skip_only: bool = False
    links_refused: int = 0
    links_stopped: bool = False
    app_versions: list[str] = []
    battery_percent: float | None = None
    battery_celsius: float | None = None
    charging: bool | None = None


class LabStatus(BaseModel):
    """What a parked lab waits for, and until when."""

    waits_for: str | None = None
    until: float | None = None


class Status(BaseModel):
    """What a run's labs and phones are doing.

    `owner` is the process id and start time of the process that conducts the run, in its
    `process_space`. The run is `live` if that process held its lock when this was read.
    That process `began_at` some time, and has an `ending` once it is told to stop or gives up.
    `alerts_missing` has a sentence for each lab whose alerts' addresses could not be found.
    """

    format: int = FORMAT
    owner: tuple[int, float] | None = None
    process_space: str | None = None
    live: bool = Field(default=False, exclude=True)
    began_at: float = 0.0
    written_at: float = 0.0
    ending: Literal["stopped", "failed"] | None = None
    pool_waiting: int = 0
    alerts_missing: dict[str, str] = {}
    labs: dict[str, LabStatus]
    phones: list[PhoneStatus]

    @classmethod
    def before_anything(cls, manifest: Manifest) -> Self:
        phones = [
            PhoneStatus(**a.model_dump(), state="waiting" if a.wave > 1 else "starting")
            for a in manifest.sessions
        ]
        return cls(labs={phone.lab: LabStatus() for phone in phones}, phones=phones)


def write_status(run: Path, status: Status) -> None:
    files.write_text(run / _FILE_NAME, status.model_dump_json(indent=1))


def read_status(run: Path) -> Status | None:
    """None if there is none to be had: it is a convenience, and the journals are the record."""
    try:
        status = Status.model_validate_json(read_bytes(run / _FILE_NAME, limit=limits.JSON_BYTES))
    except (InputError, ValidationError):
        return None
    status.live = status.owner is not None and _is_held(_live_lock(run, status.owner[0]))
    return status


def hold_live(run: Path, pid: int) -> BinaryIO:
    """Mark the run as conducted by that process, until the file is closed or this process ends.

    Neither a copy of the run nor a clock can fool this lock.
    """
    for leftover in run.glob(".live-*"):
        leftover.unlink(missing_ok=True)
    file = files.open_private(_live_lock(run, pid), "wb")
    fcntl.flock(file, fcntl.LOCK_EX)
    return file


@contextmanager
def starting(run: Path) -> Iterator[None]:
    """Mark the run as being taken up by this process, until `hold_live` or the block's end."""
    path = Path(f"{_live_lock(run, os.getpid())}-starting")
    with files.open_private(path, "wb") as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        try:
            with suppress(OSError):
                os.write(file.fileno(), (process_space() or "").encode())
            yield
        finally:
            path.unlink(missing_ok=True)


def starting_process(run: Path) -> tuple[int, str | None] | None:
    """The id and `process_space` of a process that is `starting` the run."""
    for path in run.glob(f"{_live_lock(run, '*').name}-starting"):
        with suppress(OSError, ValueError):
            if _is_held(path):
                return int(path.name.split("-")[-2]), path.read_text() or None
    return None


def _is_held(lock: Path) -> bool:
    with suppress(OSError), lock.open("rb") as file:
        try:
            fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
        except BlockingIOError:
            return True
    return False


def process_space() -> str | None:
    """Differs between hosts and containers, where one process id means different processes."""
    with suppress(OSError):
        boot = Path("/proc/sys/kernel/random/boot_id").read_text().strip()
        return f"{boot} {Path('/proc/self/ns/pid').readlink()}"
    return None


def _live_lock(run: Path, pid: int | str) -> Path:
    # A copy made of hard links shares its files' locks, but not its folder's inode.
    return run / f".live-{run.stat().st_ino}-{pid}"
