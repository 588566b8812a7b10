"""The console on a rack of 1,000 phones in 10 labs, in Chromium.

    python -m benchmarks.console

The rack is a status file that is rewritten every second, as a run's process does, with ten phones
on hold. The baseline is `feedaudit status --watch` on the same file. Then real sessions run twice
on four virtual phones, once with the page open, and the phones' own counts are compared.
"""

import os
import statistics
import subprocess
import tempfile
import threading
import time
from contextlib import contextmanager, nullcontext, suppress
from pathlib import Path

import psutil

from farm.config.inventory import Inventory
from farm.config.plan import make_plan
from farm.fleet.preflight.preparation import new_manifest
from farm.store.manifest import write_manifest
from farm.virtual import read_impressions
from tests.command import FEEDAUDIT
from tests.farm.ui.console.browser import chromium
from tests.farm.ui.console.harness import ARMS, LiveBench, report_status
from tests.studies import campaign

LABS, PHONES, WATCH_S, STEP_S, RELOADS = 10, 1000, 36, 4, 5
LOADED = "performance.getEntriesByType('navigation')[0].loadEventEnd / 1000"


@contextmanager
def large_run(run):
    labs = [{"name": f"site{n}", "virtual": {"phones": PHONES // LABS}} for n in range(LABS)]
    inventory = Inventory.model_validate({"labs": labs})
    study = campaign(accounts_per_arm=PHONES // 2, phases=[{"name": "drive", "steps": 600}])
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


def measure_rack(folder, browser):
    with (
        large_run(folder / "large") as run,
        command("status", run, "--watch", stdout=subprocess.DEVNULL) as status,
        open_console(run, browser) as (console, page),
    ):
        assert page.locator(".tile").count() == PHONES
        family = psutil.Process().children(recursive=True)
        groups = {
            "status --watch": [status],
            "the console": [console],
            "Chromium": [process for process in family if "chrom" in process.name()],
        }
        times, both = [page.evaluate(LOADED)], [console, *groups["Chromium"]]
        began = processor_s(both)
        for _ in range(RELOADS):
            time.sleep(1)
            page.reload()
            times.append(page.evaluate(LOADED))
        print(
            f"page ready: {times[0]:.2f} s at first, then {statistics.median(times[1:]):.2f} s, "
            f"for {(processor_s(both) - began) / RELOADS:.2f} s of processor time; "
            f"load average {os.getloadavg()[0]:.1f}"
        )
        before, shown = {name: processor_s(own) for name, own in groups.items()}, page.content()
        page.wait_for_timeout(1000 * WATCH_S)
        spent = {name: processor_s(own) - before[name] for name, own in groups.items()}
        assert page.content() != shown and page.locator("#lost").is_hidden()
    for name, seconds in spent.items():
        ratio = seconds / spent["status --watch"]
        print(f"{name}: {seconds / WATCH_S:.1%} of a core, {ratio:.2f} of the baseline")


def calls_to_phones(run, browser):
    bench = LiveBench(run, steps=60, arms=ARMS, accounts_per_arm=2)
    with open_console(run, browser) if browser else nullcontext(), bench.live() as running:
        running.join()
    lab = bench.folder.virtual_lab(0)
    return [(bench.lab.calls(a.serial), read_impressions(lab, a.serial)) for a in bench.plan]


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch, chromium() as browser:
        folder = Path(scratch)
        os.environ["FEEDAUDIT_STATE"] = str(folder / "state")
        measure_rack(folder, browser)
        alone = calls_to_phones(folder / "alone", None)
        watched = calls_to_phones(folder / "watched", browser)
    counts = [sum(calls.total() for calls, _ in found) for found in (alone, watched)]
    print(f"calls to the phones: {counts[0]:,} without the console, {counts[1]:,} with it")
    print(f"every phone's calls and ledger are {'the same' if alone == watched else 'DIFFERENT'}")
