"""A folder that appears whole or not at all."""

import signal
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from farm import files
from farm.data.folder import check_unused
from farm.signals import on_stop_signals


@contextmanager
def new_folder(out: Path) -> Iterator[Path]:
    """Yield a folder to fill, which becomes `out` by rename once all of it is on disk."""
    check_unused(out)
    out = out.resolve()
    out.parent.mkdir(parents=True, exist_ok=True)
    with (
        on_stop_signals(signal.default_int_handler),
        tempfile.TemporaryDirectory(dir=out.parent, prefix=f".{out.name[:100]}-") as scratch,
    ):
        draft = Path(scratch) / "draft"
        draft.mkdir()
        yield draft
        for path in (*draft.rglob("*"), draft):
            files.sync(path)
        draft.rename(out)
        files.sync(out.parent)
