"""The records of a session's journal, each declared once for its writers and its readers.

Stored journals must stay readable: a new key is `NotRequired`, or has a step in `migrate`.
"""

from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any, Literal, NotRequired, Required, TypeGuard, cast, get_args

from pydantic import Field, TypeAdapter, ValidationError
from typing_extensions import TypedDict, get_type_hints

from farm.base.inputs.versioned import check_format
from farm.store.journal import START, Mark, damaged, read_records
from farm.store.migrate import upgrade_record

News = dict[str, Any]
"""What accounts tell their lab between two blocks, or its sum: lists of numbers, by name."""

Hashes = dict[str, str]
"""Each file's SHA-256, by its path in the run's folder."""


class _Record(TypedDict, total=False):
    """The journal gives every record its number and its time, so a writer leaves them out."""

    n: int
    time: float


class _OfStep(_Record):
    step: int


class Identity(TypedDict):
    session_id: str
    account: str
    arm: str
    lab: str
    group: str | None
    wave: int
    simulated: bool


class Began(_Record, Identity):
    type: Literal["session"]
    format: int
    scores_ads: bool


class CheckUp(_Record):
    """Written before the app is opened."""

    type: Literal["health"]
    serial: str
    app_version: str | None
    profile: str
    percent: float | None
    celsius: float | None
    charging: NotRequired[bool | None]


class Block(_Record):
    """A block begins. `news` is what the lab's other accounts told this one."""

    type: Literal["block"]
    round: int
    start: float
    news: News
    until: int


class Parked(_Record):
    """It is `blind` if an item may have played, or come up, while nobody was looking."""

    type: Literal["parked"]
    blind: bool
    unattended_s: NotRequired[float | None]
    reason: NotRequired[str]


class Markers(_Record):
    """Written when the markers that can be relied on change."""

    type: Literal["markers"]
    markers: list[str]
    language: str
    engages: bool


class Seen(_OfStep):
    """`played_s` is its time before the last parking. It is `timed` if it was seen to come up."""

    type: Literal["seen"]
    phase: str | None
    shown: float
    timed: bool
    dump_s: float
    kind: str
    author: str | None
    caption: str | None
    truncated: bool
    sound: str | None
    counts: dict[str, int]
    duration_s: float | None
    fingerprint: str
    played_s: NotRequired[float]
    query: NotRequired[str | None]
    disclosure: NotRequired[str | None]


class Evidence(_OfStep):
    """What was kept of a step's screen. `no_picture` says why a post's picture was not."""

    type: Literal["evidence"]
    files: Hashes
    no_picture: NotRequired[str]


class Link(_OfStep):
    type: Literal["link"]
    url: str | None
    why_not: NotRequired[str]


class Capture(_OfStep):
    """A post's sound, or its frame. `error` says why it is not on disk."""

    type: Literal["capture", "frame"]
    error: str | None


class Intent(_OfStep):
    """The scores that were acted on, the actions on offer, and those chosen.

    A candidate for the judge has the outcome in `judged`, and the models' topic in `screened`.
    """

    type: Literal["intent"]
    late: bool
    topic: float | None
    sentiment: float | None
    reward: float | None
    available: list[str] | None
    actions: list[str]
    senses: NotRequired[list[str]]
    judged: NotRequired[str]
    screened: NotRequired[float | None]
    read_s: NotRequired[float]
    score_s: NotRequired[float]


class Tap(_OfStep):
    """Written before the tap. Its `TapOutcome` follows once the screen has settled it."""

    type: Literal["tap"]
    action: str


class TapOutcome(_OfStep):
    type: Literal["outcome"]
    action: str
    outcome: str


class Swipe(_OfStep):
    """Written before a swipe or "not interested". `Left` follows once another item is up."""

    type: Literal["swipe"]
    dwell_s: float | None
    marks: dict[str, float | str]


class Untimed(_OfStep):
    """It is no longer known for how long the item has played."""

    type: Literal["untimed"]


class NextItem(TypedDict):
    fingerprint: str
    shown: float


class Left(_OfStep):
    """`dwell_s` runs to the end of the swipe, which the `Swipe` before it could not know."""

    type: Literal["left"]
    swiped: bool
    dwell_s: NotRequired[float]
    next: NotRequired[NextItem]


class Scored(_OfStep, total=False):
    """`readings` holds what each sense read, or why it could not, by the name of its column."""

    type: Required[Literal["scored"]]
    item_id: str
    full_caption: str | None
    topic: float | None
    sentiment: float | None
    language: str | None
    scored_by: str | None
    dimensions: dict[str, float] | None
    score_error: str
    readings: dict[str, str]
    score_s: float


class Checkpoint(_Record):
    """All that the agent has learnt. Written after parking."""

    type: Literal["checkpoint"]
    policy: dict[str, Any]


class Held(_Record):
    type: Literal["hold"]
    kind: str
    reason: str
    files: Hashes


class SetUp(_Record):
    type: Literal["set_up"]
    name: str
    outcome: Literal["unknown", "confirmed"]


SearchOutcome = Literal["typed", "results", "help", "blocked", "empty", "ended", "unread"]


class Searched(_Record):
    """`files` keep a screen on which the app gave no results."""

    type: Literal["search"]
    query: str
    outcome: SearchOutcome
    files: NotRequired[Hashes]


class Happened(_Record):
    type: Literal["event"]
    kind: str
    detail: NotRequired[str]
    seconds: NotRequired[float]


class FailedCall(_Record):
    """A failed call that the session got past."""

    type: Literal["error"]
    message: str


class Opened(_Record):
    """`clock_moved_s` of the time since parking is a step of the host's clock."""

    type: Literal["opened"]
    clock_moved_s: NotRequired[float]


class Moment(_Record):
    type: Literal["released", "finished"]


StepRecord = Evidence | Link | Capture | Intent | Tap | TapOutcome | Swipe | Untimed | Left | Scored
"""Each belongs to a step that a `Seen` has begun."""

_EventRecord = CheckUp | Markers | Held | SetUp | Searched | Happened | Opened | Moment
Record = Began | Block | Parked | Seen | StepRecord | _EventRecord | Checkpoint | FailedCall

DECLARATIONS = {
    kind: declared
    for declared in get_args(Record)
    for kind in get_args(get_type_hints(declared)["type"])
}
"""Each record's class, by its `type`."""

_OF_A_STEP = [kind for kind, declared in DECLARATIONS.items() if declared in get_args(StepRecord)]
ONE_A_STEP = [kind for kind in _OF_A_STEP if kind not in ("tap", "outcome", "untimed")]
"""A `Step` holds the latest record of each of these types, in an attribute of that name."""

_ADAPTER: TypeAdapter[Record] = TypeAdapter(Annotated[Record, Field(discriminator="type")])


def is_of_a_step(record: Record) -> TypeGuard[StepRecord]:
    return record["type"] in _OF_A_STEP


def files_of(record: Record) -> Hashes:
    return cast(Hashes, record.get("files", {}))


def checked(record: Any) -> Record:
    """The record itself. Raises pydantic's error unless it is as its type declares."""
    _ADAPTER.validate_python(record, strict=True)
    return cast(Record, record)


def read_session(path: Path, mark: Mark = START, *, as_written: bool = False) -> Iterator[Record]:
    """A session's records after the mark, in today's shape, or `as_written` for another copy.

    Each was `checked` before it was written, so one that fails the check now has been damaged.
    """
    for stored in read_records(path, mark):
        if stored["n"] == 0 and isinstance(stored.get("format"), int):
            check_format(path, stored["format"])
        try:
            record = checked(upgrade_record(stored))
        except ValidationError as error:
            first = error.errors()[0]
            cause = f"{'.'.join(map(str, first['loc'])) or 'type'}: {first['msg']}"
            raise damaged(path, stored["n"], f"is damaged ({cause})") from error
        yield cast(Record, stored) if as_written else record
