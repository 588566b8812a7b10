"""The console on a rack of 1,000 phones in 10 labs, in Chromium.

    python -m benchmarks.console [--phones N] [--seconds S] [--reloads N]

The rack is a status file that is rewritten every second, as a run's process does, with one phone
in 100 on hold. The baseline is `feedaudit status --watch` on the same file.
"""

import argparse
import os
import statistics
import subprocess
import tempfile
import threading
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil

from farm.config.inventory import Inventory
from farm.config.plan import make_plan
from farm.fleet.preflight.preparation import new_manifest
from farm.store.manifest import write_manifest
from tests.chaos import eventually
from tests.command import FEEDAUDIT
from tests.farm.ui.console.browser import chromium
from tests.farm.ui.console.harness import report_status
from tests.studies import campaign

LABS, STEP_S = 10, 4
LOADED = "performance.getEntriesByType('navigation')[0].loadEventEnd / 1000"


@contextmanager
def large_run(run, size):
    labs = [{"name": f"site{n}", "virtual": {"phones": size // LABS}} for n in range(LABS)]
    inventory = Inventory.model_validate({"labs": labs})
    study = campaign(accounts_per_arm=size // 2, phases=[{"name": "drive", "steps": 600}])
    plan = make_plan(study, inventory, source="benchmark")
    run.mkdir()
    write_manifest(run, new_manifest(study, inventory, plan, {}))
    began, over = time.time(), threading.Event()

    def report():
        steps, phones = int((time.time() - began) / STEP_S) + 10, {}
        for number, assignment in enumerate(plan):
            held = {"state": "needs_person", "cause": "challenge"} if number % 100 == 7 else {}
            phones[assignment.session_id] = held | {
                "steps": steps,
                "last_step_at": time.time() - number % STEP_S,
                "seconds_left": (600 - steps) * STEP_S,
                "battery_percent": 90 - steps // 20,
                "battery_celsius": 30 + number % 5,
            }
        report_status(run, **phones)

    def keep_reporting():
        while not over.wait(1):
            report()

    report()
    (thread := threading.Thread(target=keep_reporting)).start()
    try:
        yield run
    finally:
        over.set()
        thread.join()


@contextmanager
def command(*arguments, **options):
    with psutil.Popen([FEEDAUDIT, *map(str, arguments)], text=True, **options) as process:
        try:
            yield process
        finally:
            process.terminate()


@contextmanager
def open_console(run, browser):
    with command("console", run, "--port", 0, stdout=subprocess.PIPE) as process:
        page = browser.new_page(viewport={"width": 1440, "height": 900})
        page.goto(process.stdout.readline().split()[-1])
        yield process, page
        page.close()


def processor_s(processes):
    total = 0.0
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            total += sum(process.cpu_times()[:2])
    return total


def measure_rack(folder, browser, options):
    with (
        large_run(folder / "large", options.phones) as run,
        command("status", run, "--watch", stdout=subprocess.DEVNULL) as status,
        open_console(run, browser) as (console, page),
    ):
        assert page.locator(".tile").count() == options.phones
        family = psutil.Process().children(recursive=True)
        groups = {
            "status --watch": [status],
            "the console": [console],
            "Chromium": [process for process in family if "chrom" in process.name()],
        }
        times, both = [page.evaluate(LOADED)], [console, *groups["Chromium"]]
        began = processor_s(both)
        for _ in range(options.reloads):
            time.sleep(1)
            page.reload()
            times.append(page.evaluate(LOADED))
        print(
            f"page ready: {times[0]:.2f} s at first, then {statistics.median(times[1:]):.2f} s, "
            f"for {(processor_s(both) - began) / options.reloads:.2f} s of processor time; "
            f"load average {os.getloadavg()[0]:.1f}"
        )
        shown = page.inner_html("body")
        before = {name: processor_s(own) for name, own in groups.items()}
        page.wait_for_timeout(1000 * options.seconds)
        spent = {name: processor_s(own) - before[name] for name, own in groups.items()}
        # The page must have kept up, or it did none of the work that is measured.
        eventually(lambda: page.inner_html("body") != shown)
        assert page.locator("#lost").is_hidden()
    for name, seconds in spent.items():
        print(f"{name}: {seconds / options.seconds:.1%} of a core")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--phones", type=int, default=1000, help=f"a multiple of {2 * LABS}")
    parser.add_argument("--seconds", type=float, default=36, help="how long the page is watched")
    parser.add_argument("--reloads", type=int, default=5)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch, chromium() as browser:
        os.environ["FEEDAUDIT_STATE"] = f"{scratch}/state"
        measure_rack(Path(scratch), browser, options)
