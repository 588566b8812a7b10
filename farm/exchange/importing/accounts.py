"""Imported rows sorted into accounts, numbered as steps, and described as a study."""

import re
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import accumulate
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from farm.base.errors import InputError, shorten
from farm.base.inputs import limits
from farm.config.declaration import Schedule
from farm.config.items import fingerprint
from farm.config.phases import PHASES
from farm.config.plan import Assignment
from farm.exchange.importing.other_columns import as_maps
from farm.exchange.importing.rows import FileRows
from farm.store.columns import OTHER_COLUMNS, SCORED_TEXTS, STEPS, in_schema
from farm.store.steps import values
from farm.store.steps.schedules import found_schedule

_UNSTATED = {"arm": "imported", "lab": "imported", "group": None, "wave": 1, "unit": None}
_PLANNED = ("session_id", "account", *_UNSTATED)
_FINGERPRINTED = ("author", "caption", "sound")
# An account may have a few steps twice. More than these, and than this share, is no accident.
_FEW_CLASHES, _CLASH_SHARE = 5, 0.1
_REPEAT = "it repeats an earlier row"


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
    def names_its_post(self) -> bool:
        """Different posts can share a time, a score or a category. Only an id or a text tells."""
        return any(map(self.cell, ("item_id", *SCORED_TEXTS)))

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
    for column in ("arm", "lab", "group", "unit"):
        _spell_alike(files, column)
    for column in values.ALL_OR_NONE:
        _require_in_all(files, column)
    for file in files:
        for row in (Row(file, number) for number in file.rows):
            labels = {name: row.cell(name, unstated) for name, unstated in _UNSTATED.items()}
            pathway = pathways.setdefault(row.cell("account"), AccountRows(labels=labels))
            if labels != pathway.labels:
                name = next(name for name in labels if labels[name] != pathway.labels[name])
                raise InputError(
                    f"{row.place}: account '{shorten(row.cell('account'))}' is in {name} "
                    f"'{labels[name] or ''}' here, and in '{pathway.labels[name] or ''}' at "
                    f"{pathway.rows[0].place}. An account has one {name}. Make the account from "
                    "several columns, like --map account=device+week, keep some rows with --where, "
                    f"or name the right column with --map {name}=NAME."
                )
            pathway.rows.append(row)
    limits.check(files[0].path, len(pathways), limits.ACCOUNTS, "accounts")
    for account, pathway in pathways.items():
        _number(account, pathway)
    _align(list(pathways.values()))
    _number_waves(list(pathways.values()))
    return dict(sorted(pathways.items()))


def _require_in_all(files: Sequence[FileRows], column: str) -> None:
    if not any(column in file.cells for file in files):
        return
    rows = [Row(file, number) for file in files for number in file.rows]
    if 0 < len(blank := [row for row in rows if row.cell(column) is None]) < len(rows):
        raise InputError(
            f"{blank[0].place}: {column} is empty here, though other rows name theirs. Rows with "
            f"this fault: {len(blank):,}. Give each its {column}, or use none with --map {column}="
        )


def _spell_alike(files: Sequence[FileRows], column: str) -> None:
    """Names that differ only in letter case or in spaces all get their commonest spelling."""
    files = [file for file in files if column in file.cells]
    counts = Counter(file.cells[column][row] for file in files for row in file.rows)
    others = values.usual_spellings(counts)
    for file in files if others else ():
        met = sorted(others.keys() & set(file.cells[column]))
        file.remarks += [f"The {column} '{name}' is taken for '{others[name]}'." for name in met]
        file.cells[column] = [others.get(name, name) for name in file.cells[column]]


def _number_waves(pathways: Sequence[AccountRows]) -> None:
    """A wave is a number. Those made from several columns are counted in order, from 1."""

    def in_order(wave: int | str) -> list[Any]:
        return [int(p) if n % 2 else p for n, p in enumerate(re.split(r"(\d+)", str(wave)))]

    waves = {pathway.labels["wave"] for pathway in pathways}
    if any(isinstance(wave, str) for wave in waves):
        numbers = {wave: n for n, wave in enumerate(sorted(waves, key=in_order), 1)}
        for pathway in pathways:
            pathway.labels["wave"] = numbers[pathway.labels["wave"]]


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
        once = _each_step_once if key == "step" else _each_view_once
        pathway.rows = once(pathway.rows)
    if key != "step":
        pathway.repeats = len(pathway.rows) - len({row.content for row in pathway.rows})
    given = [row.cell("step") for row in pathway.rows] if key == "step" else None
    pathway.steps = given or list(range(len(pathway.rows)))


def _each_view_once(rows: list[Row]) -> list[Row]:
    """Overlapping files repeat rows. One post at one time is one row, but not on one day."""
    kept: list[Row] = []
    met: dict[Any, Row] = {}
    for row in rows:
        first = met.setdefault(row.content, row)
        second_view = row.file.dates_only and row.file is first.file
        if first is not row and row.names_its_post and not second_view:
            row.file.leave_out(row.number, _REPEAT)
        else:
            kept.append(row)
    return kept


def _each_step_once(rows: list[Row]) -> list[Row]:
    """The first row of each step, unless the steps start again wholesale."""
    kept: dict[int, Row] = {}
    again = [(r, first) for r in rows if (first := kept.setdefault(r.cell("step"), r)) is not r]
    clashes = {row: first for row, first in again if row.content != first.content}
    # Rows that name no post can be equal by chance, and then hide how many clash.
    doubtful = sum(row in clashes or not row.names_its_post for row, _ in again) if clashes else 0
    if doubtful > min(max(_FEW_CLASHES, _CLASH_SHARE * len(rows)), max(1, len(rows) / 4)):
        row, first = next(iter(clashes.items()))
        step = row.file.columns["step"]
        raise InputError(
            f"{row.place}: account '{shorten(row.cell('account'))}' has {step} {row.cell('step')} "
            f"twice, here and at {first.place}. {len(again):,} of its {len(rows):,} rows repeat a "
            f"step, so {step} seems to start again. If it does so each week or session, make the "
            "account from both columns, like --map account=device+week. Or give --map step= to "
            "number the rows in order of time, or as they stand."
        )
    for row, _ in again:
        if row in clashes:
            problem = "is that of an earlier row of its account"
            row.file.leave_out(row.number, problem, "step", str(row.cell("step")))
        else:
            row.file.leave_out(row.number, _REPEAT)
    return list(kept.values())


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


def steps_of(pathways: Collection[AccountRows], plan: Sequence[Assignment]) -> pa.Table:
    """What no file could tell, such as an agent's action, is null."""
    rows = [row for pathway in pathways for row in pathway.rows]
    files = list(dict.fromkeys(row.file for row in rows))
    known = {column for file in files for column in file.cells} & {*STEPS.names} - {*_PLANNED}
    columns = {name: [row.cell(name) for row in rows] for name in known} | {
        "step": [step for pathway in pathways for step in pathway.steps],
        "phase": [row.phase for row in rows],
        "simulated": [bool(row.cell("simulated")) for row in rows],
        "kind": [values.kind_of(r.cell("kind"), r.cell("is_ad"), r.cell("is_live")) for r in rows],
        "applied": [{True: "like", False: ""}.get(row.cell("liked")) for row in rows],
        "fingerprint": list(map(_fingerprint, rows))
        if known & {*_FINGERPRINTED}
        else [None] * len(rows),
    }
    arrays = {name: pa.array(cells, STEPS.field(name).type) for name, cells in columns.items()}
    owner = np.repeat(np.arange(len(plan)), [len(pathway.rows) for pathway in pathways])
    for name in _PLANNED:
        arrays[name] = pa.array([getattr(a, name) for a in plan], STEPS.field(name).type).take(
            owner
        )
    starts = dict(zip(files, accumulate((len(f.table) for f in files), initial=0), strict=False))
    maps = pa.chunked_array([as_maps(file.others, len(file.table)) for file in files])
    arrays[OTHER_COLUMNS] = maps.take([starts[row.file] + row.number for row in rows])
    return in_schema(pa.table(arrays))


def _fingerprint(row: Row) -> str | None:
    parts = [row.cell(name) for name in _FINGERPRINTED]
    return fingerprint(*parts) if any(parts) else None
