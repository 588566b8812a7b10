"""An export's metadata in MLCommons' Croissant 1.0, which data repositories index."""

import json
import re
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import pyarrow as pa

from farm.exchange.export.datasheet import ROWS, Contents, description
from farm.store.exported import TABLES
from farm.store.seal import checksum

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


def croissant(folder: Path, contents: Contents) -> str:
    manifest, form = contents.manifest, contents.exported.format
    limits = list(contents.limits())
    creators = [{"@type": "sc:Organization", "name": name} for name in contents.creators]
    metadata = {
        "@context": _CONTEXT,
        "@type": "sc:Dataset",
        "conformsTo": f"{_SPECIFICATION}1.0",
        "name": re.sub(r"[^A-Za-z0-9_.-]+", "-", manifest.campaign.name).strip("-") or "audit",
        "description": " ".join([contents.summary, *limits]),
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
            "description": description(field),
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
    about = {"@type": "cr:RecordSet", "@id": table, "name": table, "description": ROWS[table]}
    return about | key | {"field": fields}
