"""The sheets, detectors, reports and logs that feedaudit wrote, wherever they lie in a run."""

import html
import re
from collections.abc import Set
from contextlib import suppress
from pathlib import Path

from pydantic import ValidationError

from classifiers.detector import Detector
from farm.audit.labels.store import CODE
from farm.exchange.erasing.creator import Creators
from farm.exchange.erasing.sheets import SheetEraser
from farm.store.manifest import MASK

_ENDINGS = (".csv", ".xlsx", ".json", ".html")
_LOG = "run.log"
_MOST_BYTES = 2**28


class OutputEraser:
    """Knows each kind by its content, so that a user's own file is never taken for one."""

    def __init__(self, creators: Creators, sheets: SheetEraser, words: Set[str]) -> None:
        self._creators, self._sheets, self._words = creators, sheets, words

    def contents(self, path: Path) -> tuple[bytes, bytes] | None:
        """What the file holds, and must hold: nothing, if it must go. None if it is not ours."""
        ending = path.suffix.lower()
        if path.is_symlink() or not (ending in _ENDINGS or path.name == _LOG):
            return None
        try:
            content = path.read_bytes() if path.stat().st_size < _MOST_BYTES else b""
        except OSError:
            return None
        new = self._erased(ending, content) if content else None
        return None if new is None else (content, new)

    def is_erased_picture(self, path: Path) -> bool:
        """A CSV sheet has its pictures beside it, named by item. Ask once the sheets are done."""
        item = CODE.fullmatch(path.name.removesuffix(".jpg"))
        beside_a_sheet = path.parent.name.endswith("-screenshots")
        return bool(item and beside_a_sheet and item[1] in self._sheets.touched)

    def _erased(self, ending: str, content: bytes) -> bytes | None:
        shows = self._creators.show_in
        match ending:
            case ".xlsx":
                return self._sheets.workbook(content)
            case ".csv":
                return self._sheets.csv_file(content)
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
            case ".log":
                lines, mask = content.splitlines(keepends=True), f"{MASK}\n".encode()
                return b"".join(mask if shows(x.decode(errors="replace")) else x for x in lines)
        return None
