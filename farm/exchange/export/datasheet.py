"""What an export says of itself: a datasheet for people, and metadata for data repositories.

The metadata is MLCommons' Croissant 1.0.
"""

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import jinja2
import numpy as np
import pyarrow as pa

from farm.audit.analysis.provenance import provenance
from farm.store.exported import CHECKSUMS, TABLES
from farm.store.manifest import Exported, Manifest
from farm.store.seal import checksum
from farm.store.steps.dataset import Dataset

_ROWS = {
    "steps": "One row for each item that an account was shown.",
    "sessions": "One row for each account.",
    "events": "One row for each thing that happened to a session besides its steps.",
}
_SPECIFICATION = "http://mlcommons.org/croissant/"
_TERMS = (
    "citeAs column equivalentProperty extract field fileProperty fileObject fileSet format "
    "includes isLiveDataset jsonPath key md5 parentField path recordSet references regex repeated "
    "replace samplingRate separator source subField transform"
)
# Written out in full, so that reading the metadata needs no network.
_CONTEXT = {
    "@language": "en",
    "@vocab": "https://schema.org/",
    "sc": "https://schema.org/",
    "cr": _SPECIFICATION,
    "rai": f"{_SPECIFICATION}RAI/",
    "dct": "http://purl.org/dc/terms/",
    "conformsTo": "dct:conformsTo",
    "dataType": {"@id": "cr:dataType", "@type": "@vocab"},
    **{term: {"@id": f"cr:{term}", "@type": "@json"} for term in ("data", "examples")},
    **{term: f"cr:{term}" for term in _TERMS.split()},
}
_MEDIA_TYPES = {
    "parquet": "application/x-parquet",
    "csv": "text/csv",
    "jsonl": "application/jsonlines",
}
_TYPES = {pa.int64(): "sc:Integer", pa.float64(): "sc:Float", pa.bool_(): "sc:Boolean"}
_KEYS = {"steps": ("session_id", "step"), "sessions": ("session_id",)}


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
    model_labelled: int
    names: bool
    license: str | None
    creators: Sequence[str]
    url: str | None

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
                "scores, time, length and counts may still narrow it down."
            )
        if frames := [f"`{sense.column}`" for sense in self.manifest.campaign.frame_senses]:
            kept = self.exported.text and self.exported.identities
            yield (
                f"What was read from posts' pictures ({', '.join(frames)}) can identify a post or "
                f"a person, and is {'KEPT' if kept else 'left out'}. No picture is included."
            )
        if self.names:
            yield "Accounts' names and attributes are KEPT, and may be handles or serials."
        if imported := self.manifest.imported:
            if not self.names:
                yield "Accounts and units are numbered, as their names may be handles or serials."
            yield "The names of arms, labs, groups and categories are KEPT as they were imported."
            if any(source.other_columns for source in imported.sources):
                yield "The imported files' other columns are KEPT unmasked, whatever they hold."
        if any(arm.own for arm in self.manifest.campaign.arms.values()):
            yield "The manifest holds the settings of the campaign's own policies, and their code."
        if (scorer := self.manifest.campaign.classifier.scorer) and scorer.name:
            yield (
                "The manifest holds the settings and the code of the campaign's own scorer. Of its "
                "data files, it holds only the names and checksums."
            )
        if self.manifest.campaign.classifier.detector:
            yield "The detector's words and weights are left out, since real posts taught it."


def describe(draft: Path, contents: Contents) -> None:
    """Add the datasheet, the metadata, and then the checksums of all files."""
    (draft / "README.md").write_text(_datasheet(contents), encoding="utf-8")
    (draft / "croissant.json").write_text(_croissant(draft, contents), encoding="utf-8")
    paths = sorted(path for path in draft.rglob("*") if path.is_file())
    lines = [f"{checksum(path)}  {path.relative_to(draft).as_posix()}\n" for path in paths]
    (draft / CHECKSUMS).write_text("".join(lines), encoding="utf-8")


def _description(field: pa.Field) -> str:
    return str(field.metadata[b"description"].decode())


def _datasheet(contents: Contents) -> str:
    manifest = contents.manifest
    times = [s[end] for s in contents.sessions for end in ("first_time", "last_time") if end in s]
    ends = [np.datetime64(time.replace(tzinfo=None)) for time in times]
    span = (min(ends), max(ends)) if ends else None
    pages = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__, "."),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        finalize=lambda value: value if hasattr(value, "__html__") else _plain(str(value)),
    )
    pages.filters |= {"plain": _plain, "thousands": "{:,}".format, "description": _description}
    return pages.get_template("datasheet.md").render(
        contents=contents,
        manifest=manifest,
        has_ads=Dataset(manifest=manifest).has_ads,
        about=provenance(Dataset(manifest=manifest), span, contents.events),
        models=dict.fromkeys(f"{m.name} (revision {m.revision})" for m in manifest.models.values()),
        TABLES=TABLES,
        ROWS=_ROWS,
    )


def _plain(text: str) -> str:
    """A user's names stay text where the page is shown as Markdown, unless marked `safe`."""
    return re.sub(r"([\\`*_\[\]<>|&#])", r"\\\1", " ".join(text.split()))


def _croissant(folder: Path, contents: Contents) -> str:
    manifest, form = contents.manifest, contents.exported.format
    limits = list(contents.limits())
    creators = [{"@type": "sc:Organization", "name": name} for name in contents.creators]
    metadata = {
        "@context": _CONTEXT,
        "@type": "sc:Dataset",
        "conformsTo": f"{_SPECIFICATION}1.0",
        "name": re.sub(r"[^A-Za-z0-9_.-]+", "-", manifest.campaign.name).strip("-") or "audit",
        "description": " ".join([contents.summary, *limits]),
        # The specification requires one. Until the dataset has a page, its steps' digest names it.
        "url": contents.url or f"urn:sha256:{checksum(folder / f'steps.{form}')}",
        "version": "1.0.0",
        "dateCreated": f"{manifest.created:%Y-%m-%d}",
        "datePublished": f"{datetime.now(UTC):%Y-%m-%d}",
        "creator": creators,
        "license": contents.license,
        "keywords": [
            "recommender audit",
            "short video",
            *(["simulated"] if manifest.simulated else []),
        ],
        "rai:dataLimitations": limits,
        "rai:personalSensitiveInformation": list(contents.privacy()),
        "distribution": [_file(folder / f"{name}.{form}", _MEDIA_TYPES[form]) for name in TABLES],
        "recordSet": [_records(name, f"{name}.{form}") for name in TABLES],
    }
    stated = {key: value for key, value in metadata.items() if value}
    return json.dumps(stated, indent=2, ensure_ascii=False) + "\n"


def _file(path: Path, media_type: str) -> dict[str, Any]:
    return {
        "@type": "cr:FileObject",
        "@id": path.name,
        "name": path.name,
        "contentUrl": path.name,
        "contentSize": f"{path.stat().st_size} B",
        "encodingFormat": media_type,
        "sha256": checksum(path),
    }


def _records(table: str, file: str) -> dict[str, Any]:
    fields = [
        {
            "@type": "cr:Field",
            "@id": f"{table}/{field.name}",
            "name": field.name,
            "description": _description(field),
            "dataType": "sc:DateTime"
            if pa.types.is_timestamp(field.type)
            else _TYPES.get(field.type, "sc:Text"),
            "source": {"fileObject": {"@id": file}, "extract": {"column": field.name}},
        }
        for field in TABLES[table]
        # Croissant has no type for a map.
        if not pa.types.is_map(field.type)
    ]
    key = {"key": [{"@id": f"{table}/{name}"} for name in _KEYS[table]]} if table in _KEYS else {}
    about = {"@type": "cr:RecordSet", "@id": table, "name": table, "description": _ROWS[table]}
    return about | key | {"field": fields}
