"""A run, an import, an export, a file or a table in memory, opened as one thing and checked."""

import os
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from farm.base.errors import FeedauditError, InputError, counted, shorten, suggest
from farm.base.inputs import limits
from farm.base.inputs.header import fold, positions
from farm.base.inputs.parquet_files import check_expansion, fragment, parquet_schema
from farm.base.inputs.table import Table, read_table
from farm.base.inputs.versioned import NewerFormatError
from farm.store.columns import OTHER_COLUMNS, SCORED_TEXTS, STEPS, Privacy, names_of
from farm.store.events import Event, read_events
from farm.store.exported import exported_events, read_exported
from farm.store.folder import PICTURE, RunFolder, step_file
from farm.store.manifest import Exported, Integrity, Manifest, read_manifest
from farm.store.migrate_folders import check_without_seal
from farm.store.parts import first_part, list_parts, read_parts, read_steps, reading
from farm.store.seal import Seal, changed_files, changed_scoring, changed_since_closing, read_seal
from farm.store.staged import complete_changes
from farm.store.steps.bare_table import TIDIED, tidied, with_marks
from farm.store.steps.feeds import LABELS, Whole, score_numbers, step_numbers

_FEW_VALUES = (
    *(*LABELS, "phase", "kind", "disclosure", "category", "language"),
    *("judged", "action", "applied", "outcome"),
)
_FLAGS = ("simulated", "late")
# Read as empty, they would be reported as no late scores and no failed actions.
_NEVER_IMPORTED = ("late", "action", "outcome")
_ORDER = ("session_id", "step")
_SCORES = ("topic", "sentiment")

ADVICE = (
    "`feedaudit verify` shows what differs, and with `--rebuild` it makes a run's steps and events "
    "again from its journals. An import or an export must be made again."
)

_read_steps_file = partial(read_table, most_rows=limits.STEP_ROWS, escaped=True)

_ATTEMPTS = 20
_SEALED_AGAIN = {
    "finished": "when it had been resumed",
    "merged": "when a part was merged into it",
    "rebuilt": "when its steps were rebuilt from its journals",
    "erased": "when a creator was erased",
}


def open_dataset(source: Any) -> "Dataset":
    """`source` is a path, an Arrow table or a pandas frame.

    A folder of Parquet parts, such as a run's `steps/`, is one table.
    """
    if not isinstance(source, str | os.PathLike):
        return _InMemory(source)
    path = Path(source)
    if not path.is_dir() or any(path.glob("part-*.parquet")):
        return Dataset(path)
    manifest = read_manifest(path)
    return _Export(path, manifest) if manifest.exported else _Folder(path, manifest)


class Dataset:
    """An audit's steps, and what is known of how they were collected.

    This class reads one table. Its subclasses read folders, and tables in memory.
    """

    def __init__(self, path: Path = Path("<table>"), manifest: Manifest | None = None) -> None:
        self.path, self.manifest = path, manifest
        self.imported = manifest.imported if manifest else None
        self.run = None if self.imported else manifest
        """The manifest, if feedaudit itself assigned the accounts and declared the analysis."""
        has_goal = self.imported is None or self.imported.goal_stated
        self.stated = manifest.campaign if manifest and has_goal else None
        """The campaign that states the goal. An import has one if it was given a topic or mood."""
        self.selection = (manifest and manifest.exported) or Exported(text=True, identities=True)
        """Which of the collected steps it holds, and in what form."""

    @cached_property
    def integrity(self) -> Integrity:
        return check_integrity(self.path, self.manifest)

    @cached_property
    def events(self) -> list[Event]:
        return []

    @property
    def scored_from(self) -> list[str] | None:
        """The columns that its models read; None if its scores came from elsewhere."""
        return self._readings() if self.manifest and self.manifest.models else None

    @property
    def scorable(self) -> list[str]:
        """The columns that it holds for models to read again."""
        return self._readings()

    @property
    def has_ads(self) -> bool:
        """False if its source dropped or did not mark ads, so that no figure on them is true."""
        return not self.imported or all(source.has_ads for source in self.imported.sources)

    @cached_property
    def has_text(self) -> bool:
        texts = self.read(["step"], SCORED_TEXTS).without("step").columns
        return any(column.null_count < len(column) for column in texts.columns)

    def _readings(self) -> list[str]:
        texts = self.read(["step"], SCORED_TEXTS)
        return [column for column in SCORED_TEXTS if column in texts]

    @property
    def warning(self) -> str | None:
        """What to tell anyone who sees steps that failed their integrity check."""
        failure = self.integrity.failure
        return failure and f"{failure} No figure here can be relied on. {ADVICE}"

    def check_intact(self) -> None:
        """For work whose results would outlast the steps' repair."""
        if failure := self.integrity.failure:
            raise FeedauditError(f"{self.path}: its steps cannot be used. {failure} {ADVICE}")

    def check_text(self) -> None:
        if not self.selection.text:
            raise InputError(f"{self.path}: it has no text. Export its run again with --text.")

    @property
    def undeclared(self) -> str | None:
        """What limits a comparison of its arms, unless a campaign assigned them at random."""
        return (
            "This table has no manifest, so no analysis was declared and all of this is "
            "exploratory. The p-values hold only if its accounts were randomised to arms within "
            "each lab, group and wave."
        )

    def caveats(self) -> Iterator[str]:
        """What a reader of its figures must know about where they come from."""
        yield from self.imported.notes if self.imported else ()

    def screenshot(self, session_id: str, step: int, *, whole: bool = False) -> Path | None:
        """The post's kept picture, or else its `whole` screen, which only `evidence` keeps."""
        if session_id not in self._evidence:
            folder, names = RunFolder(self.path).evidence(session_id, 0, "").parent, set()
            # Someone else's folder could name a session that leads out of it.
            if self.manifest and session_id.isalnum():
                with suppress(OSError), os.scandir(folder) as entries:
                    names = {entry.name for entry in entries if entry.is_file()}
            self._evidence[session_id] = folder, names
        folder, names = self._evidence[session_id]
        for suffix in (".jpg",) if whole else (PICTURE, ".jpg"):
            if (name := step_file(step, suffix)) in names:
                return folder / name
        return None

    @cached_property
    def _evidence(self) -> dict[str, tuple[Path, set[str]]]:
        """Each session's folder and its files. It is listed once, as a draw asks for every step."""
        return {}

    @property
    def by_column(self) -> bool:
        """Whether reading a few columns is cheap. Text must be parsed whole each time."""
        return bool(self._parquet_files())

    def read(self, required: Sequence[str], optional: Sequence[str] = ()) -> Table:
        """These columns of all steps. A run only adds rows at the end, so each keeps its place."""
        few, optional = _FEW_VALUES + _FLAGS, with_marks(optional)
        return tidied(
            _read_steps_file(self.path, required=required, optional=optional, repeated=few)
        )

    def take(self, columns: Sequence[str], rows: Whole) -> Table:
        """Some steps, by their places in what `read` gives.

        Parquet is read a piece at a time, so that a column of text is never in memory as a whole.
        """
        if not (files := self._parquet_files()):
            return Table(self.path, self.read(["step"], columns).columns.take(rows))
        schema = parquet_schema(files[0])
        places = positions(str(self.path), schema.names, [], columns)
        if not places or not len(rows):
            return Table(self.path, pa.table({"row": rows}))
        names = [schema.names[at] for at in places.values()]
        options = {"columns": names, "batch_readahead": 1}
        check_expansion(files, names)
        order, start, pieces = np.argsort(rows), 0, []
        for file in files:
            with fragment(file) as part:
                end = start + part.metadata.num_rows
                inside = order[slice(*np.searchsorted(rows, (start, end), sorter=order))]
                if len(inside):
                    pieces.append(part.scanner(schema=schema, **options).take(rows[inside] - start))
            start = end
        taken = pa.concat_tables(pieces).rename_columns(list(places))
        return Table(self.path, taken.take(np.argsort(order)))

    def steps(self, columns: Sequence[str] = (), account: str | None = None) -> pa.Table:
        """The rows for a user's own code: all columns, unless some are named.

        A table's own columns stay as it has them, and ours are read as an analysis reads them.
        """
        table = self._everything()
        rows = table.whole
        assert rows is not None
        for position, header in enumerate(rows.column_names):
            name, values = fold(header), rows.column(position)
            if name in _SCORES:
                values = pa.array(score_numbers(table, name), from_pandas=True)
            elif name == "step":
                values = pa.array(step_numbers(table), pa.int64())
            elif name in TIDIED and pa.types.is_dictionary(table.columns[name].type):
                values = table.columns[name].cast(pa.string())
            rows = rows.set_column(position, name if name in STEPS.names else header, values)
        if "kind" in table and "kind" not in rows.column_names:
            rows = rows.append_column("kind", table.columns["kind"].cast(pa.string()))
        if account is not None:
            self._chosen(["account"], rows.column_names)
            names = pc.utf8_trim_whitespace(rows["account"].cast(pa.string()))
            self._check_account(account, names.drop_null().unique().to_pylist())
            rows = rows.filter(pc.equal(names, account))
        return rows.select(self._chosen(columns, rows.column_names))

    def _everything(self) -> Table:
        optional = with_marks([*_SCORES, *TIDIED])
        return tidied(
            _read_steps_file(self.path, required=["step"], optional=optional, everything=True)
        )

    def _parquet_files(self) -> list[Path]:
        if self.path.is_dir():
            return sorted(self.path.glob("[!.]*.parquet"))
        return [self.path] if self.path.suffix == ".parquet" and self.path.is_file() else []

    def _chosen(self, asked: Sequence[str], known: list[str]) -> list[str]:
        for name in asked:
            if name not in known:
                hint = suggest(name, known)
                raise InputError(f"{self.path} has no column '{shorten(name)}'. {hint}")
        return list(dict.fromkeys(asked)) or known

    def _check_account(self, account: str, known: list[str]) -> None:
        if account not in known:
            hint = shorten(suggest(account, known), 400)
            raise InputError(f"--account: {self.path} has no account '{shorten(account)}'. {hint}")


class _InMemory(Dataset):
    """An Arrow table or a pandas frame, with the columns of a table in a file."""

    def __init__(self, rows: Any) -> None:
        super().__init__()
        self.rows = rows

    def read(self, required: Sequence[str], optional: Sequence[str] = ()) -> Table:
        """Only the wanted columns are converted, so a frame's others may hold anything."""
        columns = self._columns()
        header = [str(name) for name, _ in columns]
        places = positions(str(self.path), header, required, [*required, *with_marks(optional)])
        arrays = {}
        for name, at in places.items():
            try:
                arrays[name] = pa.table({name: columns[at][1]})[name]
            except (pa.ArrowException, OverflowError, UnicodeError) as error:
                problem = f"the column {name} mixes kinds of value, or has a bad one ({error})."
                raise InputError(f"{self.path}: {problem}") from error
        if not len(table := pa.table(arrays)):
            raise InputError(f"{self.path}: the table has no rows.")
        return tidied(Table(self.path, table))

    def _columns(self) -> list[tuple[object, Any]]:
        if isinstance(self.rows, pa.Table | pa.RecordBatch):
            return list(zip(self.rows.column_names, self.rows.columns, strict=True))
        if not hasattr(self.rows, "reset_index"):
            kind = type(self.rows).__name__
            raise InputError(f"Give a path, an Arrow table or a pandas frame, not a {kind}.")
        levels = [name for name in self.rows.index.names if name and name not in self.rows]
        return list((self.rows.reset_index(levels) if levels else self.rows).items())

    def _everything(self) -> Table:
        known = self.read(["step"], [f.name for f in STEPS if not pa.types.is_map(f.type)])
        return Table(self.path, known.columns, whole=known.columns)


class _Folder(Dataset):
    """A run or an import: a manifest, and Parquet parts."""

    manifest: Manifest

    def __init__(self, path: Path, manifest: Manifest) -> None:
        super().__init__(path, manifest)
        self._unchanged = partial(reading, RunFolder(path), first_part(RunFolder(path)))

    @cached_property
    def integrity(self) -> Integrity:
        with self._unchanged():
            return check_integrity(self.path, self.manifest)

    @cached_property
    def events(self) -> list[Event]:
        return read_events(self.path)

    def take(self, columns: Sequence[str], rows: Whole) -> Table:
        with self._unchanged():
            return super().take(columns, rows)

    def _readings(self) -> list[str]:
        if self.imported:
            mapped = {column for source in self.imported.sources for column in source.columns}
            return [column for column in SCORED_TEXTS if column in mapped]
        campaign = self.manifest.campaign
        texts = ["caption", "full_caption"] if campaign.media == "link" else ["caption"]
        return texts + [sense.column for sense in campaign.read_senses]

    @property
    def undeclared(self) -> str | None:
        if not self.imported:
            return None
        return (
            "These steps were imported from another tool, and no analysis was declared. feedaudit "
            "did not randomise the accounts to arms. Unless whoever collected the steps randomised "
            "within each lab, group and wave, the p-values do not hold and a difference shows no "
            "cause."
        )

    def read(self, required: Sequence[str], optional: Sequence[str] = ()) -> Table:
        unknown = _NEVER_IMPORTED if self.imported else ()
        return self._read([c for c in (*required, *optional) if c in {*STEPS.names} - {*unknown}])

    def _read(self, columns: list[str]) -> Table:
        folder = RunFolder(self.path)
        with self._unchanged():
            rows = read_parts(folder, columns, repeated=_FEW_VALUES)
        if not len(rows):
            raise InputError(
                f"{self.path}: this run has no steps yet. If it was killed, `feedaudit stop` "
                "gathers those in its journals."
            )
        return Table(folder.steps, rows)

    def steps(self, columns: Sequence[str] = (), account: str | None = None) -> pa.Table:
        """They are in order of session and step. An import's other columns have their own names."""
        sources = self.imported.sources if self.imported else []
        others = list(dict.fromkeys(name for source in sources for name in source.other_columns))
        ours = [name for name in STEPS.names if not (others and name == OTHER_COLUMNS)]
        chosen, where = self._chosen(columns, ours + others), pc.scalar(True)
        if account is not None:
            self._check_account(account, [session.account for session in self.manifest.sessions])
            where = pc.field("account") == account
        stored = (OTHER_COLUMNS if name in others else name for name in chosen)
        rows = self._sorted(list(dict.fromkeys([*stored, *_ORDER, "account"])), where)
        for name in (name for name in chosen if name in others):
            rows = rows.append_column(name, pc.map_lookup(rows[OTHER_COLUMNS], name, "first"))
        return rows.select(chosen)

    def _sorted(self, columns: list[str], where: pc.Expression) -> pa.Table:
        return read_steps(RunFolder(self.path), columns, where=where)

    def _parquet_files(self) -> list[Path]:
        return list_parts(RunFolder(self.path))


class _Export(_Folder):
    """An export of a run or of an import, in any of its formats."""

    @cached_property
    def events(self) -> list[Event]:
        return exported_events(self.path, self.manifest)

    @property
    def scorable(self) -> list[str]:
        self.check_text()
        left_out = [] if self.selection.identities else names_of(Privacy.PRIVATE)
        return [column for column in self._readings() if column not in left_out]

    def caveats(self) -> Iterator[str]:
        """They include every reason for which a figure could differ from the run's own."""
        yield from super().caveats()
        if held := self.selection.selection:
            yield f"This export holds only {held}, so not all figures are its run's."
        if self.selection.labs:
            yield "Every figure is for those labs alone. They were chosen afterwards: exploratory."
        if self.selection.arms:
            yield (
                "Adjusted p-values, the footprint and the classifier's error rates cover only "
                "those arms. They were chosen afterwards: exploratory."
            )
        if self.selection.phases:
            yield (
                "Measures that need another phase are missing, so fewer enter the adjusted "
                "p-values of the rest. Counts of steps, and the footprint, cover only these phases."
            )
        if self.run and self.run.simulated and self.run.campaign.goal.topic:
            yield "An export has no virtual lab's ledger, so no ratio by the true categories."

    def _read(self, columns: list[str]) -> Table:
        if missing := self.selection.lacking(self.manifest.campaign):
            raise InputError(
                f"{self.path}: this export holds only {self.selection.selection}, and an analysis "
                f"needs the {missing} phase. Export the run again with it."
            )
        return read_exported(self.path, self.manifest, columns, repeated=_FEW_VALUES)

    def _sorted(self, columns: list[str], where: pc.Expression) -> pa.Table:
        rows = read_exported(self.path, self.manifest, columns).columns.filter(where)
        return rows.sort_by([(name, "ascending") for name in _ORDER])

    def _parquet_files(self) -> list[Path]:
        return [self.path / "steps.parquet"] if self.selection.format == "parquet" else []


def check_integrity(path: Path, manifest: Manifest | None) -> Integrity:
    """A table has nothing to be checked against. An intact export gives its source's result."""
    if manifest is None:
        return Integrity()
    try:
        integrity = _against_seal(RunFolder(path), manifest)
    except NewerFormatError:
        raise
    except FeedauditError as error:
        integrity = Integrity(problems=[str(error).rstrip(".")])
    if problems := [*manifest.changed_declaration(), *integrity.problems]:
        return Integrity(status="failed", problems=list(dict.fromkeys(problems)))
    integrity.notes += [
        f"On {erasure.time:%Y-%m-%d}, a creator's name, words and pictures were erased from "
        f"{counted(erasure.steps, 'step')}. The scores were kept."
        + " It could not be applied to steps that were added afterwards."
        * erasure.partial
        for erasure in manifest.erasures
    ]
    return (manifest.exported and manifest.exported.run_integrity) or integrity


def _against_seal(folder: RunFolder, manifest: Manifest) -> Integrity:
    if (seal := read_seal(folder)) is None:
        return check_without_seal(folder, manifest)
    problems = changed_scoring(seal, manifest)
    if manifest.kind == "run" and not (manifest.sealed and manifest.closed):
        return Integrity(status="verified", problems=problems + _while_it_may_change(folder))
    if not seal.closings:
        return Integrity(problems=["the manifest says that it is finished, and the seal does not"])
    notes = [
        f"The {manifest.kind} was sealed on {closing.time:%Y-%m-%d}, "
        f"{_SEALED_AGAIN.get(closing.reason, 'once more')}. "
        + (f"Its final hash had been {was.final_hash}." if was else "No earlier seal is known.")
        for was, closing in zip([None, *seal.closings], seal.closings, strict=False)
        if was or closing.reason in ("rebuilt", "erased")
    ]
    last = seal.closings[-1]
    problems += changed_since_closing(folder, last)
    return Integrity(status="verified", final_hash=last.final_hash, problems=problems, notes=notes)


def _while_it_may_change(folder: RunFolder) -> list[str]:
    """A run that is going on may write between our reading its seal and its files."""
    before = None
    for _ in range(_ATTEMPTS):
        complete_changes(folder.path)
        seal = read_seal(folder) or Seal()
        with suppress(FileNotFoundError):
            changed = changed_files(folder, seal)
            if not changed or (seal, changed) == before:
                return changed
            before = seal, changed
    return ["its files kept changing while they were checked"]
