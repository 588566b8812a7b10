"""Running the same command again in the background, where no terminal can end it."""

import os
import shlex
import sys
import tempfile
import time
from pathlib import Path

import typer

from farm.base import files
from farm.base.terminal import say
from farm.ui.api.result import Result

LOG = "run.log"


def detach(run: Path) -> Result:
    """Stay until the run is under way, so that whatever stops it from starting is seen here."""
    from farm.fleet.cluster.kept_runs import start_detached
    from farm.store.status import read_status

    arguments = [word for word in sys.argv[1:] if word not in ("--detach", "--json")]
    # On the run's own disk, so that the log can be moved into its folder once there is one.
    near = next(folder for folder in run.absolute().parents if folder.is_dir())
    resuming = (run / "manifest.json").exists() and arguments[0] == "resume"
    if resuming:
        log = run / LOG
    else:
        descriptor, name = tempfile.mkstemp(".log", ".starting-", near)
        os.close(descriptor)
        log = Path(name)
    with (
        files.open_private(log, "ab") as output,
        log.open(encoding="utf-8", errors="replace") as shown,
    ):
        shown.seek(0, os.SEEK_END)
        child = start_detached(arguments, output)
        try:
            while True:
                ended, status = child.poll(), read_status(run)
                say(*shown.read().splitlines(), to=sys.stderr)
                if ended is not None or (status and status.owner and status.owner[0] == child.pid):
                    break
                time.sleep(0.1)
        except KeyboardInterrupt:
            child.terminate()
            ended = child.wait() or 1
    if not resuming:
        _keep(log, run / LOG if ended in (None, 0) else None)
    if ended:
        raise typer.Exit(ended)
    line = f"Running as process {child.pid}. See: feedaudit status {shlex.quote(str(run))}"
    data = {"run": str(run), "pid": child.pid, "log": str(run / LOG)}
    return Result(line, data, [line] if ended is None else [])


def _keep(log: Path, place: Path | None) -> None:
    if place is None:
        log.unlink()
        return
    try:
        log.rename(place)
    except OSError:
        # The run's folder is a disk of its own, and the process is still writing here.
        place.symlink_to(log)
