"""Checking a folder against its seal, and a run's journals, Parquet, manifest and evidence against
each other and against a virtual lab's ledger."""

import math
from collections import Counter
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from itertools import zip_longest
from pathlib import Path

from farm.base.errors import FeedauditError
from farm.config.plan import Assignment
from farm.store.columns import Row, fold_rows
from farm.store.folder import RunFolder
from farm.store.journal import read_records
from farm.store.manifest import Manifest, read_manifest
from farm.store.parts import list_parts, session_rows
from farm.store.pathway import Pathway
from farm.store.records import files_of, read_session
from farm.store.seal import changed_journals, checksum, read_seal
from farm.store.status import read_status
from farm.store.steps.dataset import check_integrity
from farm.virtual import Impression, read_impressions

_WITHOUT_A_LABEL = {"photo": "video", "live": "other", "ad": "other"}
# Opening the share sheet and copying a link are ways of looking, the same in every arm.
_LOOKING = ("open_sheet", "close_sheet", "copy_link")
# A screen may come up between a look and its tap. The tap then does nothing to the post.
_ON_A_COVER = ("notice", "shade")
# How far a dwell may be from the ledger's. In real time, each end has a round trip in between.
_DWELL_S = {False: 1e-3, True: 1.0}
_MOST_PROBLEMS = 20


@dataclass(kw_only=True)
class Verification:
    """What `verify` found, as counts of steps and a list of problems.

    `missing` steps are complete in a journal, or due in a finished run, and not in the Parquet;
    in a live run the former are only `pending`. `unknown` steps had an action end in doubt.
    `ledger_checked` rows were also compared with a virtual phone's own record.
    """

    ok: bool = True
    steps: int = 0
    missing: int = 0
    duplicated: int = 0
    mismatched: int = 0
    pending: int = 0
    unknown: int = 0
    ledger_checked: int = 0
    final_hash: str | None = None
    problems: list[str] = field(default_factory=list)

    def fault(self, problem: str) -> None:
        self.ok = False
        self.problems += [problem] * (len(self.problems) < _MOST_PROBLEMS)


def verify_run(run: Path) -> Verification:
    """An import and an export have no journals, so they get only the check of their integrity."""
    manifest, folder, status = read_manifest(run), RunFolder(run), read_status(run)
    if manifest.kind != "run":
        own = check_integrity(run, manifest)
        return Verification(
            ok=not own.failure,
            steps=manifest.steps,
            final_hash=own.final_hash,
            problems=own.problems,
        )
    result = Verification()
    for problem in manifest.changed_declaration():
        result.fault(problem)
    planned = {assignment.session_id: assignment for assignment in manifest.sessions}
    # The parts are listed before any journal is read, so that in a live run none is ahead of it.
    for session_id, rows in session_rows(folder, list_parts(folder), list(planned)):
        result.steps += len(rows)
        if session_id not in planned:
            result.mismatched += len(rows)
            result.fault(f"{session_id}: in the Parquet, and not in the plan")
            continue
        checker = _Checker(folder, manifest, planned[session_id], result)
        try:
            checker.check(rows, live=status is not None and status.live)
        except FeedauditError as error:
            result.fault(str(error))
    if manifest.state == "finished" and manifest.steps != result.steps:
        result.fault(f"the manifest counts {manifest.steps:,} steps")
    _check_seal(folder, manifest, result)
    return result


def _check_seal(folder: RunFolder, manifest: Manifest, result: Verification) -> None:
    if not (manifest.sealed or folder.seal.exists()):
        return
    integrity = check_integrity(folder.path, manifest)
    problems = [problem for problem in integrity.problems if problem not in result.problems]
    if integrity.final_hash and (seal := read_seal(folder)):
        problems += changed_journals(folder, seal.closings[-1])
    for problem in problems:
        result.fault(f"against the seal: {problem}")
    result.final_hash = integrity.final_hash if result.ok else None


@dataclass(frozen=True)
class _Checker:
    folder: RunFolder
    manifest: Manifest
    assignment: Assignment
    result: Verification

    def check(self, rows: list[Row], *, live: bool) -> None:
        result, derived = self.result, self._derive()
        written = Counter(row["step"] for row in rows)
        for step in sorted(derived.keys() - written.keys()):
            if live:
                result.pending += 1
            else:
                result.missing += 1
                self._fault(step, "not in the Parquet")
        for step in (step for step, count in written.items() if count > 1):
            result.duplicated += written[step] - 1
            self._fault(step, "in the Parquet more than once")
        lab = self.manifest.lab(self.assignment.lab)
        place = self.folder.virtual_lab(self.manifest.position(lab.name))
        ledger = read_impressions(place, self.assignment.device) if lab.virtual else None
        profile = self.manifest.campaign.profile()
        unlabelled = [kind for kind in _WITHOUT_A_LABEL if not profile.has(kind)]
        for row in rows:
            faults = [] if derived.get(row["step"]) == row else ["differs from the journal"]
            if ledger is not None:
                result.ledger_checked += 1
                faults += against_ledger(row, ledger, _DWELL_S[lab.real_time], unlabelled)
            result.unknown += row["outcome"] == "unknown"
            if faults:
                result.mismatched += 1
                self._fault(row["step"], "; ".join(faults))
        if not live:
            self._compare_copies()

    def _derive(self) -> dict[int, Row | None]:
        """The rows that are due. None stands for one that the journal should have, and has not."""
        pathway, derived = Pathway(), dict[int, Row | None]()
        for record in read_session(self.folder.journal(self.assignment.session_id)):
            derived |= {row["step"]: row for row in fold_rows(pathway, [record])}
            if names := self._altered(files_of(record)):
                self.result.mismatched += 1
                self._fault(pathway.steps_done, f"{names} is missing or has been changed")
        planned = self.assignment.model_dump()
        identity = pathway.identity if pathway.has_begun else planned
        if wrong := [k for k, value in identity.items() if planned.get(k, value) != value]:
            self._fault(0, f"the journal has another {' and '.join(wrong)} than the plan")
        if self.manifest.state == "finished" and not (pathway.finished or pathway.withdrawn):
            self._fault(pathway.steps_done, "the journal ends here, in a run that is finished")
            return dict.fromkeys(range(self.manifest.campaign.steps)) | derived
        return derived

    def _altered(self, hashes: dict[str, str]) -> str:
        run = self.folder.path
        return " and ".join(
            name
            for name, expected in hashes.items()
            if not (run / name).is_file() or checksum(run / name) != expected
        )

    def _compare_copies(self) -> None:
        """The session's own copy may be ahead, after a crash, or be on another host."""
        name = self.assignment.session_id
        copies = map(read_records, (self.folder.journal(name), self.folder.spool(name)))
        for stored, own in zip_longest(*copies):
            if stored and own and stored != own:
                self.result.fault(f"{name}: its two journals differ at line {own['n'] + 1}")
                return

    def _fault(self, step: int, problem: str) -> None:
        self.result.fault(f"{self.assignment.session_id}, step {step}: {problem}")


def against_ledger(
    row: Row, ledger: list[Impression], tolerance_s: float, unlabelled: Collection[str] = ()
) -> Iterator[str]:
    """Each way in which a row is not what the phone itself recorded.

    The app's screen does not mark the `unlabelled` kinds.
    """
    if row["step"] >= len(ledger):
        yield "the ledger has no such step"
        return
    shown = ledger[row["step"]]
    disturbed = row["interrupted"] or row["outcome"] != "confirmed"
    harmless = (*_LOOKING, *(_ON_A_COVER if disturbed else ()))
    taps = "+".join(tap for tap in shown.taps if tap not in harmless)
    # Of a step in doubt, each chosen tap may have been made, but in order and once at most.
    chosen = [action for action in (row["action"] or "").split("+") if action in shown.taps]
    in_doubt = row["outcome"] == "unknown" and taps.startswith(row["applied"])
    if taps != row["applied"] and not (in_doubt and taps == "+".join(chosen)):
        yield f"applied is '{row['applied']}', and the ledger has '{taps}'"
    kinds = (shown.kind, _WITHOUT_A_LABEL.get(shown.kind) if shown.kind in unlabelled else None)
    if row["kind"] not in kinds or row["item_id"] not in (None, shown.item_id):
        yield f"the ledger shows {shown.kind} {shown.item_id}"
    if row["dwell_s"] is None and (row["interrupted"] or shown.dwell_s is None):
        return
    if shown.dwell_s is None or not math.isclose(
        shown.dwell_s, row["dwell_s"] or 0, abs_tol=tolerance_s
    ):
        yield f"dwell_s is {row['dwell_s']}, and the ledger has {shown.dwell_s}"
