"""The script with which Ray starts each worker process, in place of Ray's own.

Ray's own imports Ray, and then becomes a second Python that imports it again, so as to apply a
runtime environment. We use none, and a lab starts a worker for every phone.
"""

import argparse
import gc
import runpy
import sys
from pathlib import Path

# Ray would load these for its own progress bars and tables, and does without them.
_NOT_FOR_RAY = ("tqdm", "wcwidth")
# The autoscaler, the relay of workers' output, and the process behind the dashboard and usage
# statistics, which runs even with both off. Each is a Python that imports Ray.
_UNUSED_SERVICES = ("start_monitor", "start_log_monitor", "start_api_server")


def install() -> None:
    """Make the nodes that this process starts use this script, and run only what we need."""
    from ray._private import node, ray_constants

    for start in _UNUSED_SERVICES:
        setattr(node.Node, start, lambda *arguments, **options: None)

    # Ray joins this to its own folder, which an absolute path replaces.
    ray_constants.SETUP_WORKER_FILENAME = str(Path(__file__).resolve())


def _main() -> None:
    parser = argparse.ArgumentParser(allow_abbrev=False, add_help=False)
    for option in ("--language", "--serialized-runtime-env-context"):
        parser.add_argument(option)
    for flag in ("-s", "-S"):
        parser.add_argument(flag, action="store_true")
    sys.argv = parser.parse_known_args()[1]
    # This script's folder would otherwise come first on the import path.
    sys.path[0] = str(Path(sys.argv[0]).parent)

    # Imports make many objects and no garbage.
    gc.disable()
    sys.modules.update(dict.fromkeys(_NOT_FOR_RAY))  # type: ignore[arg-type]
    from ray.util import serialization_addons

    for name in _NOT_FOR_RAY:
        del sys.modules[name]
    # It loads pyarrow, Starlette and pydantic's old version, for objects that we never send.
    serialization_addons.apply = lambda context: None
    gc.freeze()
    gc.enable()
    runpy.run_path(sys.argv[0], run_name="__main__")


if __name__ == "__main__":
    _main()
