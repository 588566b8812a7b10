"""The page that tells an export's reader what it holds, made from the schema and the manifest.

Its headings follow Gebru et al., "Datasheets for Datasets".
"""

import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa

from farm.audit.analysis.provenance import provenance
from farm.store.exported import CHECKSUMS, TABLES
from farm.store.manifest import Exported, Integrity, Manifest
from farm.store.steps.dataset import Dataset

ROWS = {
    "steps": "One row for each item that an account was shown.",
    "sessions": "One row for each account.",
    "events": "One row for each thing that happened to a session besides its steps.",
}

_READING = {
    "parquet": 'pandas.read_parquet("steps.parquet")',
    "csv": 'pandas.read_csv("steps.csv", dtype={"item_id": str, "account": str})',
    "jsonl": 'pandas.read_json("steps.jsonl", lines=True, dtype=False, precise_float=True)',
}
_CSV = (
    'The CSV files are UTF-8. An empty cell is a missing value, and `""` is empty text. So that '
    "no cell runs as a formula, an apostrophe is put before text that begins with `=`, `+`, `-` "
    "or `@`, and likewise after a semicolon, tab or line break. Control characters other than "
    "those become U+FFFD. A spreadsheet that saves the file again rounds long ids and scores."
)


@dataclass(frozen=True, kw_only=True)
class Contents:
    """What an export holds, for its datasheet.

    `rows` counts each table's rows, `filled` the steps' values by column. `events` are their kinds.
    """

    manifest: Manifest
    exported: Exported
    rows: Mapping[str, int]
    sessions: Sequence[Mapping[str, Any]]
    events: Sequence[str]
    filled: Mapping[str, int]
    labelled: bool
    names: bool
    license: str | None
    creators: Sequence[str]

    @property
    def summary(self) -> str:
        manifest = self.manifest
        where = (
            "a simulated recommender" if manifest.simulated else f"the app {manifest.campaign.app}"
        )
        how = (
            "imported from another tool. feedaudit did not assign the accounts to arms"
            if manifest.imported
            else f"from an audit of {where}, in which accounts were assigned to arms at random"
        )
        return f"{self.rows['steps']:,} steps of {self.rows['sessions']:,} accounts, {how}."

    def limits(self) -> Iterator[str]:
        """Whatever makes this less than a whole audit of a real platform."""
        manifest, exported = self.manifest, self.exported
        if manifest.simulated:
            yield "SIMULATED: steps from a virtual lab say nothing about a real platform."
        if manifest.state != "finished":
            yield "The run was unfinished, so these are the steps that had been scored so far."
        if manifest.part:
            yield f"Only part of the study had run here: the labs {', '.join(manifest.part)}."
        if exported.selection:
            yield (
                f"This holds only {exported.selection}. Figures that pool or adjust over the rest "
                "differ from the whole run's."
            )
        if exported.phases and (missing := exported.lacking(manifest.campaign)):
            yield f"`feedaudit analyze` cannot be run on it, since it lacks the {missing} phase."

    def privacy(self) -> Iterator[str]:
        if self.exported.identities:
            yield "Creators' names, post ids, mentions and links are KEPT. This is personal data."
        else:
            yield (
                "Creators, sounds, post ids, mentions and links are keyed pseudonyms. The key "
                "stays with the run, so they agree between its exports and with nothing else."
            )
            if self.exported.advertisers:
                yield (
                    "Advertisers' names are KEPT, as the `author` of ads. One may be a creator "
                    "whose post ran as an ad."
                )
        if self.exported.text:
            yield "A caption or a transcript can still identify a post, or name a person."
        else:
            yield (
                "Captions and transcripts are left out, since text can identify a post. A post's "
                "time, length and counts may still narrow it down."
            )
        if frames := [f"`{sense.column}`" for sense in self.manifest.campaign.frame_senses]:
            kept = self.exported.text and self.exported.identities
            yield (
                f"What was read from posts' pictures ({', '.join(frames)}) can identify a post or "
                f"a person, and is {'KEPT' if kept else 'left out'}. No picture is included."
            )
        if self.names:
            yield "Accounts' names and attributes are KEPT, and may be handles or serials."
        if self.manifest.imported:
            yield "The names of accounts, arms, labs and groups are as they were imported."
        if any(arm.own for arm in self.manifest.campaign.arms.values()):
            yield "The manifest holds the settings of the campaign's own policies, and their code."
        if self.manifest.campaign.classifier.detector:
            yield "The manifest holds the detector, with single words of the posts that taught it."


def description(field: pa.Field) -> str:
    return str(field.metadata[b"description"].decode())


def datasheet(contents: Contents) -> str:
    manifest, form = contents.manifest, contents.exported.format
    source = "import" if manifest.imported else "run"
    files = [(f"`{n}.{form}`", f"{ROWS[n]} Rows: {contents.rows[n]:,}.") for n in TABLES]
    files.append(("`manifest.json`", "The campaign, plan, seeds, models and versions."))
    if contents.labelled:
        files.append(("`labels/`", "A labelled sample, to check the scores."))
    files.append(("`seal.json`", "The checksums by which feedaudit tests the tables and manifest."))
    files.append(("`croissant.json`", "This description, as Croissant 1.0."))
    files.append((f"`{CHECKSUMS}`", f"Checksums. Test them with `sha256sum -c {CHECKSUMS}`."))
    parts = [
        f"# {_plain(manifest.campaign.name)}",
        _plain(contents.summary),
        *(_plain(line).replace("\\`", "`") for line in contents.limits()),
        "## About this audit",
        _table(("Question", "Answer"), _about(contents)),
        "## Composition",
        _table(("File", "Holds"), files),
        _arms(contents),
        "## Collection",
        *map(_plain, _collection(contents)),
        *map(_plain, _integrity(contents.exported.run_integrity or Integrity(), source)),
        "## Scoring",
        *map(_plain, _scoring(contents)),
        "## Privacy",
        *contents.privacy(),
        "The labs' addresses and folders are left out."
        if contents.names
        else "Phones' serials, accounts' handles, and the labs' addresses and folders are "
        "left out.",
        "## Uses",
        "The account is the unit of analysis: one account's steps are not independent, so a test "
        "over items overstates the evidence. Ads and cards are among the steps; see `kind`. A "
        "missing value is null, never 0. Do not try to identify the people behind the posts.",
        f"`feedaudit analyze .` gives the findings. In Python: `{_READING[form]}`.",
        _CSV if form == "csv" else "",
        "## Distribution",
        f"Made by {_plain(', '.join(contents.creators))}." if contents.creators else "",
        f"Licence: {_plain(contents.license or 'none stated')}. Posts remain their creators' own.",
        "## Columns",
    ]
    for name in TABLES:
        parts += [f"### {name}", _columns(name, contents)]
    return "\n\n".join(filter(None, parts)) + "\n"


def _about(contents: Contents) -> list[tuple[str, str]]:
    times = [s[end] for s in contents.sessions for end in ("first_time", "last_time") if end in s]
    ends = [np.datetime64(time.replace(tzinfo=None)) for time in times]
    span = (min(ends), max(ends)) if ends else None
    facts = provenance(Dataset(manifest=contents.manifest), span, contents.events)
    return [
        (name, _plain(" ".join(lines) or "None was recorded.").replace("\\`", ""))
        for name, lines in facts.items()
    ]


def _arms(contents: Contents) -> str:
    accounts, steps = Counter[str](), Counter[str]()
    for session in contents.sessions:
        accounts[session["arm"]] += 1
        steps[session["arm"]] += session["steps"]
    arms, imported = contents.manifest.campaign.arms, contents.manifest.imported
    rows = [
        (_plain(arm), "unknown" if imported else _plain(arms[arm].policy), n, f"{steps[arm]:,}")
        for arm, n in sorted(accounts.items())
    ]
    return _table(("Arm", "Policy", "Accounts", "Steps"), rows)


def _collection(contents: Contents) -> Iterator[str]:
    manifest, campaign = contents.manifest, contents.manifest.campaign
    if manifest.imported:
        for source in manifest.imported.sources:
            digest = f" with SHA-256 {source.sha256}" if source.sha256 else ""
            taken = f"{source.used:,} of {source.rows:,} rows were taken"
            yield f"From a {source.shape}{digest}, {taken}."
        yield from manifest.imported.notes
        return
    phases = ", then ".join(f"{phase.name} ({phase.steps:,} steps)" for phase in campaign.phases)
    yield (
        f"feedaudit {manifest.versions.get('feedaudit', '')} drove one research account on each "
        f"phone, through these phases: {phases}."
    )
    if manifest.full_digest not in (None, manifest.digest):
        yield f"With its defaults, models and recipe, the study's digest is {manifest.full_digest}."


def _integrity(integrity: Integrity, source: str) -> Iterator[str]:
    if integrity.status == "verified":
        yield f"Before the export, the steps were checked against what the {source} recorded."
    if integrity.final_hash:
        yield f"The {source}'s final hash is {integrity.final_hash}."
    yield from integrity.notes


def _scoring(contents: Contents) -> Iterator[str]:
    manifest = contents.manifest
    if not manifest.models:
        yield "No model is recorded as having scored these steps."
        return
    models = dict.fromkeys(f"{m.name} (revision {m.revision})" for m in manifest.models.values())
    yield (
        f"Scores are estimates by {', '.join(models)}. Each lies from 0 to 1, and passes at "
        f"{manifest.campaign.analysis.threshold:g}."
    )
    for name, hypothesis in manifest.hypotheses.items():
        yield (
            manifest.campaign.classifier.fitted(name) or f"The hypothesis for {name}: {hypothesis}"
        )
    if contents.labelled:
        yield "A sample was labelled, and feedaudit validate gives the error rates from it."
    else:
        yield "The scores have not been checked against labels."


def _columns(table: str, contents: Contents) -> str:
    header = ["Column", "Type", "Meaning"]
    rows = [[f"`{f.name}`", f"`{f.type}`", description(f)] for f in TABLES[table]]
    if table == "steps":
        header.append("Rows with a value")
        for row, name in zip(rows, TABLES[table].names, strict=True):
            row.append(f"{contents.filled[name]:,}")
    return _table(header, rows)


def _table(header: Sequence[str], rows: Sequence[Sequence[object]]) -> str:
    lines = [header, ["---"] * len(header), *rows]
    return "\n".join(f"| {' | '.join(map(str, line))} |" for line in lines)


def _plain(text: str) -> str:
    """A user's names stay text where the page is shown as Markdown."""
    return re.sub(r"([\\`*_\[\]<>|&#])", r"\\\1", " ".join(text.split()))
