"""The columns of the steps table. The rows, the schema and an export's masking follow from them."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from datetime import UTC, datetime
from enum import StrEnum
from typing import Any

import pyarrow as pa

from classifiers.senses import SENSES, Sense
from farm.base.inputs.versioned import FORMAT
from farm.store.pathway import Pathway, Step
from farm.store.records import DECLARATIONS, Identity, Record

Row = dict[str, Any]
Reader = Callable[[Identity, Step], Any]

OTHER_COLUMNS = "other_columns"

_STRING, _INTEGER, _NUMBER, _FLAG = pa.string(), pa.int64(), pa.float64(), pa.bool_()


class Privacy(StrEnum):
    """What a column could give away, and so what an export does with it."""

    OPEN = "open"  # Exported as it is.
    TEXT = "text"  # A post's words: left out, or with `--text` masked.
    PRIVATE = "private"  # Cannot be masked, so it needs `--keep-identities`, and text as well.
    ERROR = "error"  # Only its kind is kept: its words could hold an address or a name.
    MODEL = "model"  # A model's name, which loses its folder.
    UNIT = "unit"  # May be a phone's serial, so it becomes a number unless `--keep-names`.
    # Each of these becomes a pseudonym that begins with the word given here.
    CREATOR = "creator"
    SOUND = "sound"
    POST = "post"
    ITEM = "item"


@dataclass(frozen=True)
class Column:
    """One column. `source` is "record.key" or "record.key.part", or a function of the step.

    A new column must be null for a journal that was written before it, as it is in old Parquet.
    """

    name: str
    type: pa.DataType
    privacy: Privacy
    source: str | Callable[[Step], Any]
    meaning: str

    def reader(self) -> Reader:
        """A function from a session's first record and a finished step to the column's value."""
        source = self.source
        if not isinstance(source, str):
            return lambda session, step: source(step)
        record, key, *part = source.split(".")
        if key not in DECLARATIONS[record].__annotations__:
            raise LookupError(f"column {self.name}: a '{record}' record has no key '{key}'")
        if record == "session":
            return lambda session, step: session.get(key)
        if part:
            return lambda session, step: (_value(step, record, key) or {}).get(part[0])
        if pa.types.is_map(self.type):
            return lambda session, step: sorted((_value(step, record, key) or {}).items()) or None
        return lambda session, step: _value(step, record, key)


def _storable(read: Reader, kind: pa.DataType) -> Reader:
    """A value that Arrow cannot hold costs its own cell, and not every row of the part."""

    def integer(session: Identity, step: Step) -> int | None:
        value: int | None = read(session, step)
        return value if value is None or -(2**63) <= value < 2**63 else None

    def text(session: Identity, step: Step) -> str | None:
        value: str | None = read(session, step)
        # Half of a surrogate pair, as in a caption that was cut inside an emoji, is no UTF-8.
        return (
            value if value is None or value.isascii() else value.encode(errors="replace").decode()
        )

    def moment(session: Identity, step: Step) -> Any:
        try:
            return read(session, step)
        except (OverflowError, OSError, ValueError):
            return None

    if pa.types.is_timestamp(kind):
        return moment
    return {_INTEGER: integer, _STRING: text}.get(kind, read)


def _value(step: Step, record: str, key: str) -> Any:
    return (getattr(step, record) or {}).get(key)


def _only_imported(step: Step) -> None:
    """No journal has such a value."""


def _sense_columns(sense: Sense) -> tuple[Column, Column]:
    value, error = sense.column, sense.error_column
    return (
        Column(value, _STRING, Privacy(sense.privacy), f"scored.readings.{value}", sense.meaning),
        Column(error, _STRING, Privacy.ERROR, f"scored.readings.{error}", sense.error_meaning),
    )


# fmt: off
COLUMNS = (
    Column("session_id", _STRING, Privacy.OPEN, "session.session_id",
           "One account's part in the run."),
    Column("account", _STRING, Privacy.OPEN, "session.account",
           "The account's name in the inventory."),
    Column("arm", _STRING, Privacy.OPEN, "session.arm",
           "The arm that the plan gave the account."),
    Column("lab", _STRING, Privacy.OPEN, "session.lab",
           "The lab that holds the phone."),
    Column("group", _STRING, Privacy.OPEN, "session.group",
           "The account's value of `compare_groups`, if the campaign has one."),
    Column("wave", _INTEGER, Privacy.OPEN, "session.wave",
           "From 1. A lab's waves use the same phones, one after another."),
    Column("unit", _STRING, Privacy.UNIT, _only_imported,
           "In an import: what is independent, such as the phone. Null if the account is."),
    Column("simulated", _FLAG, Privacy.OPEN, "session.simulated",
           "Whether the step was taken in a virtual lab."),
    Column("phase", _STRING, Privacy.OPEN, "seen.phase",
           "The phase's name in the campaign."),
    Column("query", _STRING, Privacy.OPEN, "seen.query",
           "The query of which the item is a search result. Null for an item of the feed."),
    Column("step", _INTEGER, Privacy.OPEN, "seen.step",
           "Counts every item shown, from 0 through the session."),
    Column("time", pa.timestamp("us", "UTC"), Privacy.OPEN,
           lambda step: datetime.fromtimestamp(step.seen["shown"], UTC),
           "When the item appeared. Virtual time in a virtual lab."),
    Column("item_id", _STRING, Privacy.POST, "scored.item_id",
           "The platform's id for the post. Null unless a link gave it."),
    Column("fingerprint", _STRING, Privacy.ITEM, "seen.fingerprint",
           "A digest of author, caption and sound."),
    Column("kind", _STRING, Privacy.OPEN, "seen.kind",
           "`video`, `photo`, `ad`, `live` or `other`."),
    Column("disclosure", _STRING, Privacy.OPEN, "seen.disclosure",
           "`paid_partnership` or `promotional`, as the app marks it. It is never tapped."),
    Column("category", _STRING, Privacy.OPEN, _only_imported,
           "In an import: the category that the file gave the item."),
    Column("author", _STRING, Privacy.CREATOR, "seen.author",
           "The creator's display name."),
    Column("sound", _STRING, Privacy.SOUND, "seen.sound",
           "The sound's title."),
    Column("caption", _STRING, Privacy.TEXT, "seen.caption",
           "The caption on screen. Android turns most emoji into `..`."),
    Column("truncated", _FLAG, Privacy.OPEN, "seen.truncated",
           "Whether the screen cut the caption short."),
    Column("duration_s", _NUMBER, Privacy.OPEN, "seen.duration_s",
           "The post's length, where the screen gives it."),
    Column("likes", _INTEGER, Privacy.OPEN, "seen.counts.likes",
           "The count on screen, which the app rounds. Null if it shows none."),
    Column("comments", _INTEGER, Privacy.OPEN, "seen.counts.comments",
           "The count of comments on screen."),
    Column("bookmarks", _INTEGER, Privacy.OPEN, "seen.counts.bookmarks",
           "The count of bookmarks on screen."),
    Column("shares", _INTEGER, Privacy.OPEN, "seen.counts.shares",
           "The count of shares on screen."),
    Column("full_caption", _STRING, Privacy.TEXT, "scored.full_caption",
           "The whole caption. Null unless a link gave it."),
    *(column for sense in SENSES.values() for column in _sense_columns(sense)),
    Column("no_picture", _STRING, Privacy.OPEN, "evidence.no_picture",
           "With `keep_pictures`: why the post has no picture."),
    Column("topic", _NUMBER, Privacy.OPEN, "scored.topic",
           "The final topic score, 0 to 1, from every sense that the post gave."),
    Column("sentiment", _NUMBER, Privacy.OPEN, "scored.sentiment",
           "The final sentiment score: 0 is not negative, 1 is negative."),
    Column("score_error", _STRING, Privacy.ERROR, "scored.score_error",
           "Why the item was set aside with no scores: it made a model fail."),
    Column("language", _STRING, Privacy.OPEN, "scored.language",
           "The language of the text behind the final scores, if it could be told."),
    Column("scored_by", _STRING, Privacy.MODEL, "scored.scored_by",
           "The main model behind each final score."),
    Column("dimensions", pa.map_(_STRING, _NUMBER), Privacy.OPEN, "scored.dimensions",
           "The final scores of any further declared hypotheses."),
    Column("decision_topic", _NUMBER, Privacy.OPEN, "intent.topic",
           "The topic score that the agent acted on."),
    Column("decision_sentiment", _NUMBER, Privacy.OPEN, "intent.sentiment",
           "The sentiment score that the agent acted on."),
    Column("decision_senses", _STRING, Privacy.OPEN,
           lambda step: "+".join(_value(step, "intent", "senses") or ()) or None,
           "With a frame in `wait_for`: the senses that arrived in time to decide, joined by `+`."),
    Column("judged", _STRING, Privacy.OPEN, "intent.judged",
           "A steering judge's `yes` or `no`, or else `unsure`, `refused`, `unclear`, `late` or "
           "`failed`. Null if it was not asked."),
    Column("late", _FLAG, Privacy.OPEN,
           lambda step: step.intent is not None and step.intent["late"],
           "Whether the scores missed `look_s`, so that the item was skipped."),
    Column("late_cause", _STRING, Privacy.OPEN, lambda step: (t := step.lateness()) and t.cause,
           "`reading` or `scoring`: the longer part of a late item's look."),
    Column("action", _STRING, Privacy.OPEN, lambda step: "+".join(step.actions) or None,
           "What the agent chose, joined by `+`. Null if the item went first."),
    Column("applied", _STRING, Privacy.OPEN, lambda step: "+".join(step.applied()),
           "The taps among those that the screen confirmed, joined by `+`."),
    Column("outcome", _STRING, Privacy.OPEN, Step.outcome,
           "`confirmed`, `failed` or `unknown`: the worst among the actions."),
    Column("reward", _NUMBER, Privacy.OPEN, "intent.reward",
           "AutoLike's reward for reaching this item, from the decision scores."),
    Column("dwell_s", _NUMBER, Privacy.OPEN, Step.dwell_s,
           "Seconds on screen. Null if the item came, played or went unobserved."),
    Column("dump_s", _NUMBER, Privacy.OPEN, "seen.dump_s",
           "Seconds that the dump which showed the item took. Part of `read_s`."),
    Column("read_s", _NUMBER, Privacy.OPEN, "intent.read_s",
           "Seconds that a post's look spent on the phone: the slide, dumps, pictures and links."),
    Column("score_s", _NUMBER, Privacy.OPEN, lambda step: (t := step.look_times()) and t.score_s,
           "Further seconds until the scores to decide on had come."),
    Column("interrupted", _FLAG, Privacy.OPEN, lambda step: step.interrupted or not step.timed,
           "Whether a stop, a crash or a failed swipe broke into this step."),
    Column(OTHER_COLUMNS, pa.map_(_STRING, _STRING), Privacy.PRIVATE, _only_imported,
           "In an import: the file's further columns."),
)
# fmt: on

STEPS = pa.schema(
    [pa.field(c.name, c.type, metadata={"description": c.meaning}) for c in COLUMNS],
    metadata={"feedaudit.format": str(FORMAT)},
)
_READERS = {column.name: _storable(column.reader(), column.type) for column in COLUMNS}
# The arguments of `fullest_text`, from which the final scores come.
SCORED_TEXTS = ("caption", "full_caption", "transcript")


def names_of(privacy: Privacy) -> list[str]:
    return [column.name for column in COLUMNS if column.privacy is privacy]


def fold_rows(pathway: Pathway, records: Iterable[Record]) -> Iterator[Row]:
    """Apply the records to the pathway, and give the row of each step that they finish."""
    for step in filter(None, map(pathway.apply, records)):
        yield {name: read(pathway.identity, step) for name, read in _READERS.items()}


def with_column(steps: pa.Table, name: str, values: Any) -> pa.Table:
    """The steps with other values in one column, as a list or an Arrow array."""
    field = STEPS.field(name)
    array = pa.array(values, field.type) if isinstance(values, list) else values
    return steps.set_column(STEPS.get_field_index(name), field, array)


def in_schema(table: pa.Table) -> pa.Table:
    """The table with exactly the columns of the steps. One that it lacks is null."""
    held = set(table.column_names)
    columns = [table[f.name] if f.name in held else pa.nulls(len(table), f.type) for f in STEPS]
    return pa.Table.from_arrays(columns, schema=STEPS)
