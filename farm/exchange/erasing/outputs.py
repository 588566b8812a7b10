"""The sheets, detectors, reports and logs that feedaudit wrote, wherever they lie in a run."""

import csv
import html
import io
import json
import re
from collections.abc import Set
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from pydantic import ValidationError

from classifiers.detector import Detector
from farm.audit.labels.sheet import FIRST_HEADING, sections
from farm.audit.labels.store import CODE, CODEBOOKS, LABELLERS, Codebooks
from farm.exchange.erasing.creator import Creators
from farm.exchange.erasing.sheets import SheetEraser
from farm.exchange.importing.source_file import UNUSED_COLUMNS
from farm.store.manifest import MASK

_ENDINGS = (".csv", ".xlsx", ".json", ".html", "-codebook.txt", "run.log")
_MOST_BYTES = 2**28


class Edit(NamedTuple):
    """What a file holds, and must hold: nothing, if it must go.

    Users' notes and definitions are never changed, and the creator may stay `in_remarks`.
    """

    old: bytes
    new: bytes
    in_remarks: bool


class OutputEraser:
    """Knows each kind by its content, so that a user's own file is never taken for one."""

    def __init__(self, creators: Creators, sheets: SheetEraser, words: Set[str]) -> None:
        self._creators, self._sheets, self._words = creators, sheets, words

    def edit(self, path: Path) -> Edit | None:
        """None if the file is not ours."""
        if path.is_symlink() or not path.name.lower().endswith(_ENDINGS):
            return None
        try:
            content = path.read_bytes() if path.stat().st_size < _MOST_BYTES else b""
        except OSError:
            return None
        remarks: list[str] = []
        if not content or (new := self._erased(path, content, remarks)) is None:
            return None
        unwrapped = (" ".join(remark.split()) for remark in set(remarks))
        return Edit(content, new, any(map(self._creators.show_in, unwrapped)))

    def is_erased_picture(self, path: Path) -> bool:
        """A CSV sheet has its pictures beside it, named by item. Ask once the sheets are done."""
        item = CODE.fullmatch(path.name.removesuffix(".jpg"))
        beside_a_sheet = path.parent.name.endswith("-screenshots")
        return bool(item and beside_a_sheet and item[1] in self._sheets.touched)

    def _erased(self, path: Path, content: bytes, remarks: list[str]) -> bytes | None:
        shows = self._creators.show_in
        match path.suffix.lower():
            case ".xlsx":
                return self._sheets.workbook(content, remarks)
            case ".csv" if content.startswith(",".join(UNUSED_COLUMNS).encode("utf-8-sig")):
                return self._unused(content)
            case ".csv":
                return self._sheets.csv_file(content, remarks)
            case ".txt" if content.startswith(FIRST_HEADING.encode()):
                remarks.append(content.decode(errors="replace"))
                return content
            case ".json" if path.name == LABELLERS:
                with suppress(ValueError, AttributeError):
                    remarks.append(json.loads(content).get("definitions", ""))
                    return content
            case ".json" if path.name == CODEBOOKS:
                with suppress(ValidationError):
                    return self._codebooks(content, remarks)
            case ".json":
                with suppress(ValidationError):
                    detector = Detector.model_validate_json(content)
                    left = detector.without(self._words)
                    return content if left.heads == detector.heads else left.text().encode()
            case ".html" if b"<title>Feed audit" in content[:2000]:
                texts = re.split("<[^>]*>", content.decode(errors="replace"))
                # An example may be a picture, or a text that masking has changed.
                quotes = b"<article>" in content or any(map(shows, map(html.unescape, texts)))
                return b"" if quotes and self._creators.texts else content
            case ".log" if path.name == "run.log":
                lines, mask = content.splitlines(keepends=True), f"{MASK}\n".encode()
                return b"".join(mask if shows(x.decode(errors="replace")) else x for x in lines)
        return None

    def _codebooks(self, content: bytes, remarks: list[str]) -> bytes:
        """Its examples and free text can go. Its questions make its version, so they must stay."""
        stored, theirs = Codebooks.model_validate_json(content), self._creators.are_quoted_by
        kept = Codebooks(versions={v: b.without_quotes(theirs) for v, b in stored.versions.items()})
        for book in kept.versions.values():
            for heading, paragraphs in sections(book, simulated=False, in_console=False):
                remarks += [heading, *paragraphs]
        return content if kept == stored else kept.content()

    def _unused(self, content: bytes) -> bytes:
        """An import's list of the values that it could not use."""
        creators, text = self._creators, content.decode("utf-8-sig", "surrogateescape")
        rows, at = list(csv.reader(io.StringIO(text, newline=""))), UNUSED_COLUMNS.index("value")
        full = (row for row in rows[1:] if len(row) > at)
        shown = [row for row in full if creators.has_name(row[at]) or creators.show_in(row[at])]
        for row in shown:
            row[at] = MASK
        csv.writer(written := io.StringIO()).writerows(rows)
        return written.getvalue().encode("utf-8-sig", "surrogateescape") if shown else content
