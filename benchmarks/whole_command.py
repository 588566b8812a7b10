"""The time and memory of one command and all of its processes, with a cold score cache.

    python -m benchmarks.whole_command demo

Memory is the peak of the processes' summed proportional set sizes. Run the command once
beforehand if it has models to download.
"""

import contextlib
import os
import sys
import tempfile
import time

import psutil

from tests.command import FEEDAUDIT


def family_memory(process):
    with contextlib.suppress(psutil.NoSuchProcess):
        family = [process, *process.children(recursive=True)]
        return sum(member.memory_full_info().pss for member in family)
    return 0


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as cold:
        began, peak, status = time.perf_counter(), 0, None
        command = psutil.Popen(
            [FEEDAUDIT, *sys.argv[1:]], env=os.environ | {"FEEDAUDIT_CACHE": cold}
        )
        while status is None:
            peak = max(peak, family_memory(command))
            # Reading a large process's memory is itself work, so a long command is read seldom.
            with contextlib.suppress(psutil.TimeoutExpired):
                status = command.wait(min(2, 0.1 + (time.perf_counter() - began) / 10))
        seconds = time.perf_counter() - began
    print(f"\n{seconds:.1f} s, in {peak / 1e9:.2f} GB")
    sys.exit(status)
