"""What the reader makes of a folder of dumps or Appium page sources, and what a phone would do.

    python -m benchmarks.dumps FOLDER [--app APP] [--profile FILE]

It counts each distinct dump once. It knows no truth: `feedaudit screen FILE` shows one reading.
"""

import argparse
import functools
import time
from collections import Counter
from pathlib import Path

from farm.base.errors import InputError
from farm.config.profile import profile_for
from farm.device.phones.explain import dumps_in, kind_of, read_saved
from farm.device.phones.hierarchy import DumpError, parse_dump
from farm.device.phones.screen import read_screen

OUTCOMES = {
    "read": "an item, a menu or the account's own page",
    "left": "by a button that declines, by the feed's tab, or by Back",
    "held": "for a person",
    "unknown": "held if it stays",
    "not counted": "another app, or no dump",
}


def outcome(screen):
    if screen.stops:
        return "held"
    if screen.item or kind_of(screen) in ("sheet", "own_profile"):
        return "read"
    if screen.detail == "away":
        return "not counted"
    return "left" if screen.way_back else "unknown"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--app")
    parser.add_argument("--profile", type=Path)
    options = parser.parse_args()
    profile_of = functools.cache(lambda shown: profile_for(shown, options.app, options.profile))
    counts, distinct, seconds = {name: Counter() for name in OUTCOMES}, set(), []
    for path in dumps_in(options.folder):
        try:
            dump, _ = read_saved(path, None)
            packages = parse_dump(dump).packages
        except (DumpError, InputError):
            counts["not counted"]["damaged"] += 1
            continue
        if dump not in distinct:
            distinct.add(dump)
            profile, began = profile_of(packages), time.process_time()
            screen = read_screen(dump, profile)
            seconds.append(time.process_time() - began)
            counts[outcome(screen)][kind_of(screen)] += 1
    for name, kinds in counts.items():
        each = ", ".join(f"{count} {kind}" for kind, count in kinds.most_common())
        print(f"{kinds.total():5} {name} ({OUTCOMES[name]}): {each or 'none'}")
    if seconds:
        print(f"{1000 * sum(seconds) / len(seconds):.1f} ms of processor time for each dump")


if __name__ == "__main__":
    try:
        main()
    except InputError as error:
        raise SystemExit(str(error)) from None
