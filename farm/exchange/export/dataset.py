"""A run as a dataset that others can read and check."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from farm.audit.labels.store import by_models, stored_labels
from farm.base.errors import FeedauditError, InputError, shorten, suggest
from farm.base.progress import Display, progress
from farm.exchange.export.datasheet import Contents, describe
from farm.exchange.export.privacy import PrivacyFilter
from farm.store.events import read_events
from farm.store.exported import CHECKSUMS, TABLES, table_files, write_table
from farm.store.folder import RunFolder
from farm.store.manifest import FILE_NAME, Erasure, Exported, Manifest, read_manifest
from farm.store.outputs import check_unused, new_folder
from farm.store.parts import RewrittenError, count_rows, stream_steps
from farm.store.seal import Seal, close_seal, write_seal
from farm.store.staged import complete_changes
from farm.store.steps.dataset import ADVICE, check_integrity


def export_run(
    run: Path,
    out: Path,
    asked: Exported | None = None,
    *,
    names: bool = False,
    license: str | None = None,
    creators: Sequence[str] = (),
    url: str | None = None,
    force: bool = False,
) -> Contents:
    """Write `out` whole or not at all. The run may be going on, and gains only its key.

    `names` allows accounts that are named by handle or serial. `force` replaces an export.
    """
    if url is not None and not re.fullmatch(r"https?://\S+", url):
        raise InputError(f"--url: '{shorten(url)}' is no address. It must begin with https://.")
    manifest = read_manifest(run)
    if manifest.kind == "export":
        raise InputError(f"{run}: this is already an export. Name the run that it came from.")
    earlier = _earlier_export(out, force=force)
    integrity = check_integrity(run, manifest)
    if integrity.failure:
        raise FeedauditError(f"{run}: it is not exported. {integrity.failure} {ADVICE}")
    exported = _selection(run, manifest, asked or Exported())
    exported.run_integrity = integrity
    privacy = PrivacyFilter(run, manifest, exported, names=names)
    public = privacy.manifest()
    with progress() as display, new_folder(out, earlier) as change:
        draft = change.draft
        steps = _Steps(RunFolder(run), exported, privacy, display, manifest.erasures)
        steps.write(draft / f"steps.{exported.format}")
        held = {assignment.session_id for assignment in public.sessions}
        events = [
            asdict(privacy.event(event)) | {"time": datetime.fromtimestamp(event.time, UTC)}
            for event in read_events(run)
            if event.session_id in held
        ]
        sessions = _sessions(public, steps.sessions)
        for name, rows in (("sessions", sessions), ("events", events)):
            tables = [pa.Table.from_pylist(rows, TABLES[name])] if rows else []
            write_table(draft / f"{name}.{exported.format}", exported.format, TABLES[name], tables)
        for name, text in privacy.labels(public).items():
            change.write(out / "labels" / name, text.encode())
        public.steps = sum(session["steps"] for session in sessions)
        # An export that this one replaces leaves no hash behind.
        write_seal(change, Seal())
        public = close_seal(change, public, "exported", table_files(exported))
        contents = Contents(
            manifest=public,
            exported=exported,
            rows={"steps": public.steps, "sessions": len(sessions), "events": len(events)},
            sessions=sessions,
            events=[str(event["kind"]) for event in events],
            filled=steps.filled,
            labelled=(draft / "labels/answers.json").is_file(),
            model_labelled=by_models(stored_labels(draft)),
            names=names,
            license=license,
            creators=creators,
            url=url,
        )
        describe(draft, contents)
    return contents


def _earlier_export(out: Path, *, force: bool) -> list[Path] | None:
    """The files to replace; None for a folder that is unused. Others beside them are kept."""
    complete_changes(out, copied=True)
    if not ((out / CHECKSUMS).exists() and (out / FILE_NAME).exists()):
        check_unused(out)
        return None
    if not (force and (exported := read_manifest(out).exported)):
        raise InputError(
            f"{out}: already holds an export, which is left as it is. Choose another "
            "--out, or give --force to replace it."
        )
    labels = filter(Path.is_file, (out / "labels").rglob("*"))
    return [
        *(out / Path(name).name for name in table_files(exported)),
        RunFolder(out).seal,
        *labels,
    ]


def _selection(run: Path, manifest: Manifest, asked: Exported) -> Exported:
    """What was asked for, with its filters checked. One that keeps everything becomes None."""

    def chosen(flag: str, values: list[str] | None, known: set[str]) -> list[str] | None:
        kept = set()
        for value in values or ():
            for name in [value] if value in known else map(str.strip, value.split(",")):
                if name not in known:
                    hint = shorten(suggest(name, sorted(known)), 300)
                    raise InputError(f"--{flag}: {run} has no {flag} '{shorten(name)}'. {hint}")
                kept.add(name)
        return sorted(kept) if kept and kept != known else None

    phases = set(manifest.campaign.spans)
    if manifest.imported and asked.phases:
        # An import's campaign has only the phases that an analysis reads.
        for batch in stream_steps(RunFolder(run)):
            phases.update(batch["phase"].unique().to_pylist())
    filters = {
        "arms": chosen("arm", asked.arms, {a.arm for a in manifest.sessions}),
        "labs": chosen("lab", asked.labs, {a.lab for a in manifest.sessions}),
        "phases": chosen("phase", asked.phases, phases),
    }
    return asked.model_copy(update=filters)


@dataclass
class _Steps:
    """Streams the steps, and counts each session's rows and each column's values on the way."""

    run: RunFolder
    exported: Exported
    privacy: PrivacyFilter
    display: Display
    erasures: list[Erasure]

    def write(self, path: Path) -> None:
        # As a run ends, it puts a few large parts in place of those being read.
        while True:
            self.sessions: dict[str, dict[str, Any]] = {}
            self.filled = Counter[str]()
            with suppress(RewrittenError):
                write_table(path, self.exported.format, TABLES["steps"], self._batches())
                break
            if read_manifest(self.run.path).erasures != self.erasures:
                raise FeedauditError(f"{self.run.path}: a creator was erased. Export it again.")
        if not self.sessions:
            filtered = self.exported.selection
            problem = "no step passes these filters" if filtered else "this run has no steps yet"
            raise InputError(f"{self.run.path}: {problem}.")

    def _batches(self) -> Iterator[pa.Table]:
        done, total = 0, count_rows(self.run)
        for batch in stream_steps(self.run):
            done += len(batch)
            for column, names in self.exported.filters.items():
                batch = batch.filter(pc.field(column).isin(names))
            if len(batch):
                batch = self.privacy.steps(batch)
                self._count(batch)
                yield batch
            self.display.items("Steps", done, max(done, total))

    def _count(self, batch: pa.Table) -> None:
        self.filled.update({n: len(batch) - batch[n].null_count for n in batch.column_names})
        measures = [("step", "count"), ("time", "min"), ("time", "max")]
        for totals in batch.group_by("session_id").aggregate(measures).to_pylist():
            session = self.sessions.setdefault(totals["session_id"], {"steps": 0})
            session["steps"] += totals["step_count"]
            if first := totals["time_min"]:
                session["first_time"] = min(first, session.get("first_time", first))
                session["last_time"] = max(totals["time_max"], session.get("last_time", first))


def _sessions(manifest: Manifest, counted: dict[str, dict[str, Any]]) -> list[dict[str, Any]]:
    return [
        assignment.model_dump(
            include={"session_id", "account", "arm", "lab", "group", "wave", "unit"}
        )
        | {
            "attributes": sorted(assignment.attributes.items()) or None,
            "withdrawn": assignment.session_id in manifest.withdrawn,
            "app_versions": "+".join(manifest.app_versions.get(assignment.session_id, [])) or None,
        }
        | counted.get(assignment.session_id, {"steps": 0})
        for assignment in manifest.sessions
    ]
