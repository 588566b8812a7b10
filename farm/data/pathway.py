"""A session's steps, folded from its journal records.

The session and the collector both fold the same records with this code, so what a resumed
session believes and what the Parquet says cannot drift apart. docs/data.md lists the records.
"""

from dataclasses import dataclass, field, replace
from typing import Any

from farm.data.events import Event
from farm.data.journal import Record
from farm.errors import FeedauditError

_IDENTITY = ("session_id", "account", "arm", "lab", "group", "wave", "simulated")
_OF_A_STEP = ("evidence", "link", "capture", "intent", "tap", "outcome", "swipe", "left", "scored")
# Phones wait some minutes for each other in every round.
_GAP_S = 1800


@dataclass
class Step:
    """The records of one step. In `taps`, None is a tap that was begun and not yet settled.

    A step is not `timed` if its item may have played while nobody was looking. If we
    `lost_sight` of it after its swipe, another item on screen does not show that the swipe landed.
    """

    seen: Record
    timed: bool
    evidence: Record | None = None
    link: Record | None = None
    capture: Record | None = None
    intent: Record | None = None
    taps: dict[str, str | None] = field(default_factory=dict)
    swipe: Record | None = None
    left: Record | None = None
    scored: Record | None = None
    parked_s: float = 0.0
    interrupted: bool = False
    lost_sight: bool = False

    @property
    def number(self) -> int:
        return int(self.seen["step"])

    @property
    def actions(self) -> list[str]:
        return list(self.intent["actions"]) if self.intent else []

    def applied(self) -> list[str]:
        return [action for action in self.actions if self.taps.get(action) == "confirmed"]

    def on_screen_s(self, now: float) -> float:
        return float(now - self.seen["shown"] - self.parked_s)

    def dwell_s(self) -> float | None:
        known = self.left and self.left["swiped"]
        return self.swipe["dwell_s"] if known and self.swipe else None

    def outcome(self) -> str:
        if self.left is None or not self.left["swiped"]:
            return "unknown"
        outcomes = {
            self.taps[action] or "unknown" for action in self.actions if action in self.taps
        }
        return next((worst for worst in ("unknown", "failed") if worst in outcomes), "confirmed")


@dataclass(frozen=True, kw_only=True)
class Progress:
    """How far a session has got. `late` counts the items whose scores missed their look."""

    steps: int
    rows: int
    late: int
    finished: bool
    withdrawn: bool
    parked_at: float | None
    app_versions: list[str]


class Pathway:
    """Holds a step until it is off the screen and has its final scores, then gives it up."""

    def __init__(self) -> None:
        self.identity: Record = {}
        self.unfinished: dict[int, Step] = {}
        self.on_screen: Step | None = None
        self.steps_left = 0
        self.parked_at: float | None = None
        self.app_versions: list[str] = []
        self.events: list[Event] = []
        self.hold: Record | None = None
        self.fresh_start: str | None = None
        self.feed_ended = False
        self.finished = False
        self.withdrawn = False
        self._late = 0
        self._lasting: dict[str, int] = {}

    def progress(self) -> Progress:
        return Progress(
            steps=self.steps_left,
            rows=self.steps_left - sum(step.left is not None for step in self.unfinished.values()),
            late=self._late,
            finished=self.finished,
            withdrawn=self.withdrawn,
            parked_at=self.parked_at,
            app_versions=list(self.app_versions),
        )

    def snapshot(self) -> Any:
        return vars(self) | {
            "unfinished": [vars(step) for step in self.unfinished.values()],
            "on_screen": self.on_screen and self.on_screen.number,
            "events": [vars(event) for event in self.events],
        }

    def load(self, snapshot: Any) -> None:
        vars(self).update(snapshot)
        self.unfinished = {step["seen"]["step"]: Step(**step) for step in snapshot["unfinished"]}
        self.on_screen = self.unfinished.get(snapshot["on_screen"])
        self.events = [Event(**event) for event in snapshot["events"]]

    def apply(self, record: Record) -> Step | None:
        """Take in the next record; return the step that it completes, if any."""
        try:
            return self._apply(record)
        except (LookupError, TypeError) as error:
            raise FeedauditError(
                f"session {self.identity.get('session_id')}, journal line {record['n'] + 1}: "
                "the record does not follow from those before it. Restore the file from a backup."
            ) from error

    def _apply(self, record: Record) -> Step | None:
        match record["type"]:
            case kind if kind in _OF_A_STEP:
                return self._apply_to_step(self.unfinished[record["step"]], record)
            case "session":
                self.identity = {name: record[name] for name in _IDENTITY}
            case "parked":
                self._parked(record)
            case "opened" if self.parked_at is not None:
                seconds, self.parked_at = record["time"] - self.parked_at, None
                if self.on_screen:
                    self.on_screen.parked_s += seconds
                if seconds > _GAP_S and self.steps_left:
                    self._note("gap", record["time"] - seconds, seconds=seconds)
            case "seen":
                step = Step(record, timed=record["timed"])
                self.on_screen = self.unfinished[step.number] = step
            case "finished":
                self.finished = True
            case _:
                self._apply_event(record)
        return None

    def _parked(self, record: Record) -> None:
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
                if record["app_version"] not in (None, *self.app_versions[-1:]):
                    self.app_versions.append(record["app_version"])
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
            case "fresh_start":
                self.fresh_start = record["outcome"]
                if self.fresh_start == "confirmed":
                    self._note("fresh_start", time)
            case "event":
                self.feed_ended |= record["kind"] == "follows_nobody"
                self.withdrawn |= record["kind"] == "withdrawn"
                if self.on_screen and self.on_screen.swipe is None:
                    self.on_screen.interrupted = True
                self._note(record["kind"], time, record.get("detail"), record.get("seconds"))

    def _note(
        self, kind: str, time: float, detail: str | None = None, seconds: float | None = None
    ) -> None:
        whose = {name: self.identity[name] for name in ("session_id", "account", "arm")}
        self.events.append(
            Event(
                **whose, step=self.steps_left, time=time, kind=kind, detail=detail, seconds=seconds
            )
        )

    def _end(self, what: str, time: float) -> None:
        if (index := self._lasting.pop(what, None)) is not None:
            event = self.events[index]
            self.events[index] = replace(event, seconds=time - event.time)

    def _apply_to_step(self, step: Step, record: Record) -> Step | None:
        if record["type"] in ("tap", "outcome"):
            step.taps[record["action"]] = record.get("outcome")
        else:
            step.interrupted |= record["type"] == "swipe" and step.swipe is not None
            setattr(step, record["type"], record)
            step.lost_sight &= record["type"] != "swipe"
        self._late += record["type"] == "intent" and record["late"]
        if record["type"] == "left":
            self.on_screen = None
            self.steps_left += 1
        if step.left is None or step.scored is None:
            return None
        return self.unfinished.pop(step.number)
