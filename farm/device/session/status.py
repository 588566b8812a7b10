"""What a session and its lab's pacing tell each other."""

from dataclasses import dataclass, field

from farm.store.pathway import LookTimes
from farm.store.records import News

PATIENCE_DAYS = 7
_PASSING = ("limit", "wellbeing", "rest")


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
    app_versions: list[str]
    battery: tuple[float | None, float | None]
    links_refused: int
    links_stopped: bool
    report: News
