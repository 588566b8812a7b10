"""Imported rows sorted into accounts, numbered as steps, and described as a study."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import pyarrow as pa

from farm.base.errors import InputError, shorten
from farm.base.inputs import limits
from farm.config.declaration import Schedule
from farm.config.items import fingerprint
from farm.config.phases import PHASES
from farm.config.plan import Assignment
from farm.exchange.importing.rows import FileRows
from farm.store.columns import SCORED_TEXTS, STEPS
from farm.store.steps.feeds import found_schedule

_UNSTATED = {"arm": "imported", "lab": "imported", "group": None, "wave": 1}


class Row(NamedTuple):
    """One row of an imported file."""

    file: FileRows
    number: int

    def cell(self, column: str, otherwise: Any = None) -> Any:
        cells = self.file.cells.get(column)
        return otherwise if not cells or cells[self.number] is None else cells[self.number]

    @property
    def content(self) -> frozenset[tuple[str, Any]]:
        cells = ((column, self.cell(column)) for column in self.file.cells)
        return frozenset(cell for cell in cells if cell[1] is not None)

    @property
    def phase(self) -> str:
        return self.cell("phase") or "drive"

    @property
    def place(self) -> str:
        return f"{self.file.path}, {self.file.table.place(self.number)}"


@dataclass(kw_only=True)
class AccountRows:
    """One account's rows, in order, and the step of each. `repeats` of them equal earlier ones."""

    labels: dict[str, Any]
    rows: list[Row] = field(default_factory=list)
    steps: list[int] = field(default_factory=list)
    repeats: int = 0

    def known_steps(self) -> Iterator[int]:
        """Those in a phase that an analysis reads."""
        return (s for row, s in zip(self.rows, self.steps, strict=True) if row.phase in PHASES)

    def reached(self, first: int) -> dict[str, int]:
        """How many steps each phase spans. The earliest is counted from step `first`."""
        steps: dict[str, list[int]] = {}
        for row, step in zip(self.rows, self.steps, strict=True):
            steps.setdefault(row.phase, []).append(step)
        known = [phase for phase in PHASES if phase in steps]
        return {p: steps[p][-1] + 1 - (steps[p][0] if n else first) for n, p in enumerate(known)}


def arrange(files: Sequence[FileRows]) -> dict[str, AccountRows]:
    """By account. Every row of a file must have one by now."""
    pathways: dict[str, AccountRows] = {}
    for file in files:
        for row in (Row(file, number) for number in file.rows):
            labels = {name: row.cell(name, unstated) for name, unstated in _UNSTATED.items()}
            pathway = pathways.setdefault(row.cell("account"), AccountRows(labels=labels))
            if labels != pathway.labels:
                name = next(name for name in labels if labels[name] != pathway.labels[name])
                raise InputError(
                    f"{row.place}: account '{shorten(row.cell('account'))}' is in {name} "
                    f"'{labels[name]}' here, and in '{pathway.labels[name]}' at "
                    f"{pathway.rows[0].place}. An account has one {name}. Give different accounts "
                    f"different names, keep some rows with --where, or name the right column with "
                    f"--map {name}=NAME."
                )
            pathway.rows.append(row)
    limits.check(files[0].path, len(pathways), limits.ACCOUNTS, "accounts")
    for account, pathway in pathways.items():
        _number(account, pathway)
    _align(list(pathways.values()))
    return dict(sorted(pathways.items()))


def _number(account: str, pathway: AccountRows) -> None:
    """By the file's own steps; or else in order of time; or else as the rows stand."""
    files = {row.file for row in pathway.rows}
    keys = {next((c for c in ("step", "time") if c in file.cells), None) for file in files}
    if len(keys) > 1:
        raise InputError(
            f"{pathway.rows[0].file.path}: account '{shorten(account)}' is in several files, of "
            "which only some give steps or times, so its rows cannot be put in order."
        )
    if key := keys.pop():
        pathway.rows.sort(key=lambda row: row.cell(key))
        pathway.rows = _without_repeats(account, pathway.rows, key)
    if key != "step":
        pathway.repeats = len(pathway.rows) - len({row.content for row in pathway.rows})
    given = [row.cell("step") for row in pathway.rows] if key == "step" else None
    pathway.steps = given or list(range(len(pathway.rows)))


def _without_repeats(account: str, rows: list[Row], key: str) -> list[Row]:
    """Overlapping files repeat rows. One post at one time, or one step, is one row."""
    kept: list[Row] = []
    met: dict[Any, Row] = {}
    for row in rows:
        identity = row.cell(key) if key == "step" else row.content
        first = met.setdefault(identity, row)
        # Different posts can share a coarse time and a score, so only an id or a text tells.
        if first is not row and (key == "step" or any(map(row.cell, ("item_id", *SCORED_TEXTS)))):
            if row.content == first.content:
                row.file.leave_out(row.number, "it repeats an earlier row")
                continue
            if key == "step":
                raise InputError(
                    f"{row.place}: account '{shorten(account)}' has "
                    f"{row.file.columns['step']} {identity} twice, here and at {first.place}. If "
                    "that column starts again now and then, give --map step= to number the rows "
                    "in order of time, or as they stand."
                )
        kept.append(row)
    return kept


def _align(pathways: Sequence[AccountRows]) -> None:
    # The files' own steps all move alike, since an account that begins later has missed some.
    numbered = [pathway for pathway in pathways if "step" in pathway.rows[0].file.cells]
    first = min((pathway.steps[0] for pathway in numbered), default=0)
    for pathway in numbered:
        pathway.steps = [step - first for step in pathway.steps]
    # An analysis counts all accounts from one step, so warm-ups must all end at the same one.
    leads = [0 if p.rows[0].phase in PHASES else next(p.known_steps(), 0) for p in pathways]
    longest = max(leads, default=0)
    for pathway, lead in zip(pathways, leads, strict=True):
        pathway.steps = [step + longest - lead for step in pathway.steps]


def schedule_of(pathways: dict[str, AccountRows]) -> Schedule | None:
    first = min((step for p in pathways.values() for step in p.known_steps()), default=0)
    return found_schedule([(p.labels["arm"], p.reached(first)) for p in pathways.values()])


def plan_of(pathways: dict[str, AccountRows]) -> list[Assignment]:
    return [
        Assignment(session_id=f"s{number:04}", account=account, serial="", seed=0, **pathway.labels)
        for number, (account, pathway) in enumerate(pathways.items(), 1)
    ]


def steps_of(pathway: AccountRows, assignment: Assignment) -> pa.Table:
    """What no file could tell, such as an agent's action, is null."""
    rows = pathway.rows
    known = {column for file in {row.file for row in rows} for column in file.cells}
    columns = {name: [row.cell(name) for row in rows] for name in known & set(STEPS.names)}
    columns |= {name: [value] * len(rows) for name, value in assignment.model_dump().items()}
    columns |= {
        "step": pathway.steps,
        "phase": [row.phase for row in rows],
        "simulated": [bool(row.cell("simulated")) for row in rows],
        "kind": list(map(_kind, rows)),
        "applied": [{True: "like", False: ""}.get(row.cell("liked")) for row in rows],
        "fingerprint": list(map(_fingerprint, rows)),
    }
    arrays = [pa.array(columns.get(f.name, [None] * len(rows)), f.type) for f in STEPS]
    return pa.Table.from_arrays(arrays, schema=STEPS)


def _fingerprint(row: Row) -> str | None:
    parts = [row.cell(name) for name in ("author", "caption", "sound")]
    return fingerprint(*parts) if any(parts) else None


def _kind(row: Row) -> str:
    kind: str = row.cell("kind") or "video"
    return "ad" if row.cell("is_ad") else "live" if row.cell("is_live") else kind
