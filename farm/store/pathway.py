"""A session's steps, folded from its journal records, and why their scores came late.

The session and the collector both fold the same records with this code, so what a resumed
session believes and what the Parquet says cannot drift apart. docs/data.md lists the records.
"""

import math
from dataclasses import asdict, dataclass, field, replace
from typing import Any, Literal, Self

from farm.base.errors import FeedauditError
from farm.store import records
from farm.store.events import Event
from farm.store.records import Record, StepRecord

# Phones wait some minutes for each other in every round.
_GAP_S = 1800
_JUMPS = ("host_slept", "clock_step")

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


@dataclass
class Step:
    """The records of one step. In `taps`, None is a tap that was begun and not yet settled.

    A step is not `timed` if its item may have played while nobody was looking. If we
    `lost_sight` of it after its swipe, another item on screen does not show that the swipe landed.
    """

    seen: records.Seen
    timed: bool
    evidence: records.Evidence | None = None
    link: records.Link | None = None
    capture: records.Capture | None = None
    frame: records.Capture | None = None
    intent: records.Intent | None = None
    taps: dict[str, str | None] = field(default_factory=dict)
    swipe: records.Swipe | None = None
    left: records.Left | None = None
    scored: records.Scored | None = None
    parked_s: float = 0.0
    interrupted: bool = False
    lost_sight: bool = False

    @property
    def number(self) -> int:
        return self.seen["step"]

    @property
    def actions(self) -> list[str]:
        return list(self.intent["actions"]) if self.intent else []

    def applied(self) -> list[str]:
        return [action for action in self.actions if self.taps.get(action) == "confirmed"]

    def on_screen_s(self, now: float) -> float:
        return now - self.seen["shown"] - self.parked_s + self.seen.get("played_s", 0)

    def dwell_s(self) -> float | None:
        if not (self.timed and self.swipe and self.left and self.left["swiped"]):
            return None
        return self.left.get("dwell_s", self.swipe["dwell_s"])

    def look_times(self) -> LookTimes | None:
        """A late step's `score_s` is known only once its scores have come."""
        if self.intent is None or "read_s" not in self.intent:
            return None
        waited = self.intent["score_s"]
        return LookTimes(
            self.intent["read_s"], self.scored.get("score_s", waited) if self.scored else waited
        )

    def lateness(self) -> LookTimes | None:
        return self.look_times() if self.intent and self.intent["late"] else None

    def outcome(self) -> str:
        if self.left is None or not self.left["swiped"]:
            return "unknown"
        outcomes = {
            self.taps[action] or "unknown" for action in self.actions if action in self.taps
        }
        return next((worst for worst in ("unknown", "failed") if worst in outcomes), "confirmed")

    def keep(self, record: StepRecord) -> None:
        if record["type"] == "tap":
            self.taps[record["action"]] = None
        elif record["type"] == "outcome":
            self.taps[record["action"]] = record["outcome"]
        elif record["type"] == "untimed":
            self.timed = False
        else:
            if record["type"] == "swipe":
                self.interrupted |= self.swipe is not None
                self.lost_sight = False
            setattr(self, record["type"], record)

    def snapshot(self) -> dict[str, Any]:
        state = dict(vars(self))
        held = [record for kind in records.ONE_A_STEP if (record := state.pop(kind))]
        return state | {"records": held}

    @classmethod
    def load(cls, snapshot: dict[str, Any]) -> Self:
        state = dict(snapshot)
        held = {record["type"]: record for record in state.pop("records")}
        return cls(**state, **held)


@dataclass(frozen=True, kw_only=True)
class Progress:
    """How far a session has got. `late` counts the items whose scores missed their look, and
    `lateness` is that of the latest. `judged` counts each outcome of asking a judge."""

    steps: int
    rows: int
    late: int
    lateness: LookTimes | None
    judged: dict[str, int]
    finished: bool
    withdrawn: bool
    parked_at: float | None
    app_versions: list[str]


class Pathway:
    """Holds a step until it is off the screen and has its final scores, then gives it up."""

    def __init__(self) -> None:
        self._began: records.Began | None = None
        self.unfinished: dict[int, Step] = {}
        self.on_screen: Step | None = None
        self.steps_done = 0
        self.parked_at: float | None = None
        self.app_versions: list[str] = []
        self.events: list[Event] = []
        self.hold: records.Held | None = None
        self.set_up: list[str] = []
        self.feed_ended = False
        self.finished = False
        self.withdrawn = False
        self.lateness: LookTimes | None = None
        self._late = 0
        self._judged: dict[str, int] = {}
        self._next_is_timed = True
        self._lasting: dict[str, int] = {}

    @property
    def has_begun(self) -> bool:
        return self._began is not None

    @property
    def identity(self) -> records.Began:
        assert self._began is not None
        return self._began

    def progress(self) -> Progress:
        return Progress(
            steps=self.steps_done,
            rows=self.steps_done - sum(step.left is not None for step in self.unfinished.values()),
            late=self._late,
            lateness=self.lateness,
            judged=self._judged,
            finished=self.finished,
            withdrawn=self.withdrawn,
            parked_at=self.parked_at,
            app_versions=list(self.app_versions),
        )

    def snapshot(self) -> dict[str, Any]:
        return {_snapshot_key(name): value for name, value in vars(self).items()} | {
            "unfinished": [step.snapshot() for step in self.unfinished.values()],
            "on_screen": self.on_screen and self.on_screen.number,
            "events": [asdict(event) for event in self.events],
            "lateness": self.lateness and [self.lateness.read_s, self.lateness.score_s],
        }

    def load(self, snapshot: dict[str, Any]) -> None:
        snapshot = {"judged": {}} | snapshot
        for name in vars(self):
            setattr(self, name, snapshot[_snapshot_key(name)])
        self.unfinished = {step.number: step for step in map(Step.load, snapshot["unfinished"])}
        self.on_screen = self.unfinished.get(snapshot["on_screen"])
        self.events = [Event(**event) for event in snapshot["events"]]
        self.lateness = snapshot["lateness"] and LookTimes(*snapshot["lateness"])

    def admits(self, record: Record) -> bool:
        """Whether the record can follow those before it. A session writes no other."""
        if records.is_of_a_step(record):
            return record["step"] in self.unfinished
        return self.has_begun or record["type"] == "session"

    def apply(self, record: Record) -> Step | None:
        """Take in the next record; return the step that it completes, if any."""
        if not self.admits(record):
            whose = f"session {self.identity['session_id']}" if self.has_begun else "a session"
            raise FeedauditError(
                f"{whose}, journal line {record['n'] + 1}: the record does not follow from those "
                "before it. Restore the file from a backup."
            )
        if records.is_of_a_step(record):
            return self._apply_to_step(self.unfinished[record["step"]], record)
        match record["type"]:
            case "session":
                self._began = record
            case "parked":
                self._parked(record)
            case "opened" if self.parked_at is not None:
                seconds, self.parked_at = record["time"] - self.parked_at, None
                if self.on_screen:
                    self.on_screen.parked_s += seconds
                seconds -= record.get("clock_moved_s", 0)
                if seconds > _GAP_S and self.steps_done:
                    self._note("gap", record["time"] - seconds, seconds=seconds)
            case "seen":
                step = Step(record, timed=record["timed"] and self._next_is_timed)
                self._next_is_timed = True
                self.on_screen = self.unfinished[step.number] = step
            case "finished":
                self.finished = True
            case _:
                self._apply_event(record)
        return None

    def _parked(self, record: records.Parked) -> None:
        # A resumed session parks a phone that may be parked already.
        self.parked_at = self.parked_at or record["time"]
        if self.on_screen:
            self.on_screen.interrupted = True
            self.on_screen.timed &= not record["blind"]
            self.on_screen.lost_sight |= record["blind"]
        if seconds := record.get("unattended_s"):
            self._note("unattended", record["time"] - seconds, seconds=seconds)

    def _apply_event(self, record: Record) -> None:
        time = record["time"]
        match record["type"]:
            case "health":
                self.withdrawn = False
                if (version := record["app_version"]) and version not in self.app_versions[-1:]:
                    self.app_versions.append(version)
                    if len(self.app_versions) > 1:
                        self._note("app_changed", time, " to ".join(self.app_versions[-2:]))
            case "hold":
                self._end("hold", time)
                self.hold, self._lasting["hold"] = record, len(self.events)
                self._note(record["kind"], time, record["reason"])
            case "released":
                self.hold = None
                self._end("hold", time)
            case "markers" if record["engages"]:
                self._end("skip_only", time)
            case "markers" if "skip_only" not in self._lasting:
                self._lasting["skip_only"] = len(self.events)
                self._note("skip_only", time)
            case "set_up" if record["outcome"] == "confirmed":
                self.set_up.append(name := record["name"])
                if name == "fresh_start":
                    self._note(name, time)
                else:
                    self._note("set_up", time, name)
            case "search" if (outcome := record["outcome"]) != "typed":
                kind = "searched" if outcome == "results" else f"search_{outcome}"
                self._note(kind, time, record["query"])
            case "event":
                if record["kind"] in _JUMPS and self.parked_at is None:
                    # Which item played meanwhile is unknown, if a swipe was on its way.
                    self._next_is_timed = False
                    if self.on_screen:
                        self.on_screen.timed = False
                self.feed_ended |= record["kind"] == "follows_nobody"
                self.withdrawn |= record["kind"] == "withdrawn"
                if self.on_screen and self.on_screen.swipe is None:
                    self.on_screen.interrupted = True
                self._note(record["kind"], time, record.get("detail"), record.get("seconds"))

    def _note(
        self, kind: str, time: float, detail: str | None = None, seconds: float | None = None
    ) -> None:
        whose = self.identity
        self.events.append(
            Event(
                session_id=whose["session_id"],
                account=whose["account"],
                arm=whose["arm"],
                step=self.steps_done,
                time=time,
                kind=kind,
                detail=detail,
                seconds=seconds,
            )
        )

    def _end(self, what: str, time: float) -> None:
        if (index := self._lasting.pop(what, None)) is not None:
            event = self.events[index]
            self.events[index] = replace(event, seconds=time - event.time)

    def _apply_to_step(self, step: Step, record: StepRecord) -> Step | None:
        step.keep(record)
        self._late += record["type"] == "intent" and record["late"]
        if record["type"] == "intent" and (said := record.get("judged")):
            self._judged = self._judged | {said: self._judged.get(said, 0) + 1}
        self._next_is_timed |= record["type"] == "swipe"
        if record["type"] == "left":
            self.on_screen = None
            self.steps_done += 1
        if step.left is None or step.scored is None:
            return None
        self.lateness = step.lateness() or self.lateness
        return self.unfinished.pop(step.number)


def _snapshot_key(attribute: str) -> str:
    return {"_began": "session", "steps_done": "steps_left"}.get(attribute, attribute.lstrip("_"))
