"""What the journal of a trial's part shows, as checks."""

from collections import Counter
from collections.abc import Iterator, Sequence

import numpy as np

from classifiers.senses import Sense
from farm.config.campaign import Campaign
from farm.config.items import POSTS
from farm.device.phones.capture import UNMUTE
from farm.device.session.messages import Hold
from farm.fleet.preflight.forecast import look_warning
from farm.fleet.preflight.phone_checks import Check, Result, check, failed
from farm.fleet.trial.screens import FEWEST_POSTS
from farm.store.pathway import LookTimes
from farm.store.records import Record

_CABLE = "Try another cable, or a port on the host itself."
_SLOW = f"Close other apps, and let the phone cool. {_CABLE}"
_HOLD_NAMES = {"quarantine": "connection", "rest": "battery", "exposed": "network"}
_HOLD_MENDS = {
    "rest": "Let it charge and cool.",
    "quarantine": "Plug it in again, or reboot it.",
    "banned": "This account cannot be used. Sign in with another spare account.",
    "unknown": "Clear the screen by hand, and see that the feed moves when you swipe it.",
}
_SENSE_MENDS = {
    "frame": "Try again, since a post can begin in black. An app may forbid screenshots.",
    "sound": f"{UNMUTE}. If it is up, try scrcpy by itself on the phone.",
}
_SELDOM = 0.1
_SWIPING_S = 2


def check_hold(serial: str, hold: Hold) -> Check:
    if hold.kind == "switch" and "no handle" not in hold.reason:
        shown = hold.reason.partition(". ")[0]
        mend = "Sign in with the spare account, or name the one that is signed in with --handle."
        return Check(serial, "account", "failed", shown, mend)
    mend = _HOLD_MENDS.get(
        hold.kind, "Deal with it by hand. feedaudit never answers such a screen."
    )
    name = _HOLD_NAMES.get(hold.kind, f"held ({hold.kind})")
    return failed(serial, name, f"{hold.reason}.", mend)


def check_volume(serial: str, volume: float | None, study: Campaign) -> Check:
    found = "not reported" if volume is None else f"{volume:.0%}" if volume else "muted"
    if study.media == "capture":
        return check(serial, "volume", volume != 0, found, f"{UNMUTE}.")
    mend = f"{UNMUTE}. This matters only if a campaign records sound."
    return check(serial, "volume", volume != 0, found, mend, "warning")


def look_times(records: Sequence[Record]) -> LookTimes | None:
    """What nine looks in ten needed. A late score counts for as long as it took in the end."""
    late = {r["step"]: r["score_s"] for r in records if r["type"] == "scored" and "score_s" in r}
    times = [
        (record["read_s"], late.get(record["step"], record["score_s"]))
        for record in records
        if record["type"] == "intent" and "read_s" in record
    ]
    if not times:
        return None
    totals = [read_s + score_s for read_s, score_s in times]
    return LookTimes(*times[totals.index(np.quantile(totals, 0.9, method="lower"))])


def check_feed(serial: str, study: Campaign, records: Sequence[Record]) -> Iterator[Check]:
    counts = Counter(record["type"] for record in records)
    if times := look_times(records):
        late = sum(record["type"] == "intent" and record["late"] for record in records)
        found = f"{times.read_s:.2f} s to read a post, and {times.score_s:.2f} s to score it"
        warning = look_warning(study, times)
        found = f"too slow: {found}" if warning else found
        mend = f"{warning} {_SLOW if times.cause == 'reading' else ''}".strip()
        yield check(serial, "speed", not warning, f"{found}; {late} late", mend)
    if steps := counts["left"]:
        again = max(counts["swipe"] - steps, 0)
        untimed = len({record["step"] for record in records if record["type"] == "untimed"})
        found = (
            f"{steps} items, of which {again} needed a second swipe and {untimed} lost their timing"
        )
        yield check(serial, "swipes", max(again, untimed) <= 2 + _SELDOM * steps, found, _SLOW)
    posts = sum(record["type"] == "seen" and record["kind"] in POSTS for record in records)
    if posts < FEWEST_POSTS and not counts["hold"]:
        mend = "Try again for longer. If there were more, see what `feedaudit screen` reads."
        yield Check(serial, "feed", "failed", f"only {posts} of its items were posts", mend)
    errors = [record["message"] for record in records if record["type"] == "error"]
    if errors and not counts["hold"]:
        worst: Result = "failed" if len(errors) > 2 + _SELDOM * steps else "warning"
        yield Check(serial, "calls", worst, f"{len(errors)} failed, such as: {errors[0]}", _CABLE)
    for record in records:
        if record["type"] == "search" and record["outcome"] != "typed":
            mend = "A run would record that as a finding. To see results, choose another query."
            shown = record["outcome"] in ("results", "help", "ended")
            yield check(serial, "search", shown, record["outcome"], mend, "warning")


def check_sense(
    serial: str, sense: Sense, records: Sequence[Record], *, needed: bool, models: bool
) -> Check:
    posts = {r["step"] for r in records if r["type"] == "seen" and r["kind"] in POSTS}
    readings = [
        r.get("readings", {}) for r in records if r["type"] == "scored" and r["step"] in posts
    ]
    errors = Counter(one[sense.error_column] for one in readings if sense.error_column in one)
    read = sum(sense.column in one for one in readings)
    found = f"{'read' if models else 'taken, with no model,'} for {read} of {len(readings)} posts"
    found += "".join(f"; {count} x {error}" for error, count in errors.most_common(2))
    mend = _SENSE_MENDS[sense.captures] if readings else "No post came up, so try again."
    if any(record["type"] == "link" for record in records) and sense.captures == "sound":
        mend = "See that `link_hosts` fits. If the site refuses this host, use `media: capture`."
    if not needed:
        mend += " This matters only if a campaign uses that sense."
    passed = read >= len(readings) / 2 > 0
    return check(serial, sense.name, passed, found, mend, "failed" if needed else "warning")


def untapped(records: Sequence[Record]) -> set[str]:
    """The buttons of a sheet that were wanted, and never found."""
    wanted = {r["action"] for r in records if r["type"] == "outcome"}
    wanted |= {"copy_link" for r in records if r["type"] == "link" and "why_not" not in r}
    return wanted - {"like", "bookmark"} - {r["action"] for r in records if r["type"] == "tap"}


def check_actions(serial: str, acting: Campaign, records: Sequence[Record]) -> Iterator[Check]:
    (arm,) = acting.arms.values()
    for action in [*(arm.bundle or ()), *["not_interested"] * ("exit" in acting.spans)]:
        steps = {r["step"] for r in records if r["type"] == "intent" and action in r["actions"]}
        tried = len(steps)
        if action == "watch":
            # The first post of a block may have played before it could be timed.
            left = (r for r in records if r["type"] == "left" and r["step"] in steps)
            dwell = [record["dwell_s"] for record in left if "dwell_s" in record]
            tried, worked = len(dwell), sum(abs(s - acting.watch_s) < _SWIPING_S for s in dwell)
            mend = _SLOW
        else:
            done = (r for r in records if r["type"] == "outcome" and r["action"] == action)
            worked = sum(record["outcome"] == "confirmed" for record in done)
            mend = f"Mend `{action}` in a profile of your own, and run `feedaudit confirm` with it."
        if tried:
            yield check(serial, action, worked > 0, f"seen to work on {worked} of {tried}", mend)
        else:
            mend = "Run the trial again, once nothing else fails."
            yield Check(serial, action, "warning", "not tried: no post allowed it", mend)
    for record in records:
        if record["type"] == "set_up" and record["outcome"] == "confirmed":
            yield Check(serial, record["name"], "ok", "seen to be done")
