"""A run as people are told about it. All that could tell a phone's arm ends here.

An account that watches takes longer over a block than one that skips. So a blind overview gives a
wave's phones one count of steps, and they all park, pause and finish at the same moment.
"""

import re
import time
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Sequence
from pathlib import Path
from typing import Any

from farm.config.campaign import Campaign
from farm.store.folder import RunFolder
from farm.store.manifest import Manifest, read_run
from farm.store.orders import Orders, read_orders
from farm.store.status import (
    HEARTBEAT_S,
    LAB_NEEDS_A_PERSON,
    LabStatus,
    PhoneState,
    PhoneStatus,
    Status,
    read_status,
    starting_process,
)

OVER = ("finished", "withdrawn")
HELD = ("needs_person", "resting")
HIDDEN = "hidden, to keep the study blind"

_IN_STEP: tuple[PhoneState, ...] = ("running", "starting", "parked")
_STALLED_S = 120
# From the end of a watch to a parked phone, and from an order to the run's answer.
_PARKING_S, _ANSWER_S = 5, 60
_TELLING = {"late", "judged", "frames_waiting", "links_refused", "problems"}
# These holds get one wording each: if only the telling reasons were hidden, that would tell.
# Other holds have reasons of a fixed form, which are the same in every arm.
_BLIND_REASONS = {
    "unknown": "it shows an unexpected screen, or its feed does not move on",
    "quarantine": "it does not answer, or its app keeps failing",
}
_ONLY_IN_SOME_ARMS = (
    *("arms?", "polic(y|ies)", "judge", "search\\w*", "following", "another feed"),
    *("typing", "tapping", "pressing (Enter|Back)", "step \\d+"),
)
_SIGNALLED = "This run was stopped by Ctrl-C, or by its computer shutting down"
_RUN_WORDS = {
    "starting": "This run is starting. Loading its models can take some minutes.",
    "stopping": "This run is stopping. Each phone is being parked.",
    "stopped": "WHO. Every step so far is kept.",
    "unknown": "No process is running this run. Every step so far is kept.",
    "failed": "An error has ended this run. Every step so far is kept.",
    "crashed": "This run has crashed: its process ended without warning, so videos may still be "
    "playing. Every step so far is kept.",
    "unresponsive": "This run has not reported for over a minute, so all this is out of date. "
    "Check that its computer is working, and that the disk is not full.",
}


def without_arms(text: str, campaign: Campaign | None, cause: str | None = None) -> str:
    """An error, or the reason for a hold of this `cause`, up to where it could tell an arm."""
    if cause:
        return _BLIND_REASONS.get(cause, text)
    words = list(_ONLY_IN_SOME_ARMS)
    for name, arm in campaign.arms.items() if campaign else ():
        words += [re.escape(word) for word in (name, arm.policy, *arm.queries) if len(word) > 2]
    telling = re.search(rf"(?<!\w)({'|'.join(words)})(?!\w)", text, re.IGNORECASE)
    if not telling:
        return text
    if harmless := text[: telling.start()].rpartition(": ")[0]:
        return f"{harmless}: the rest is {HIDDEN}"
    return f"the reason is {HIDDEN}"


def note_finished(phones: Iterable[PhoneStatus], orders: Orders) -> None:
    """An account is known to have finished once no other of its wave is at work.

    One whose feed ran out may be far ahead of time, so it waits until the whole wave is over.
    """
    out = orders.paused | orders.withdrawn
    for wave in _waves(phones):
        if not any(phone.state in _IN_STEP and phone.session_id not in out for phone in wave):
            over = all(p.state == "finished" or p.session_id in orders.withdrawn for p in wave)
            for phone in wave:
                ran_out = not phone.steps or "follows_nobody" in phone.problems
                phone.finish_known |= phone.state == "finished" and (over or not ran_out)


def overview(run: Path, manifest: Manifest | None = None, *, blind: bool = True) -> dict[str, Any]:
    """Health means recent progress: a process that is there and does nothing is not healthy."""
    manifest, orders = manifest or read_run(run), read_orders(run)
    status = _status(run, manifest, orders, blind=blind)
    live, state = status.live, _run_state(run, manifest, status, orders)
    wanted = [phone.serial for phone in status.phones if _needs_a_person(phone, live)]
    hindered = any(lab.waits_for in LAB_NEEDS_A_PERSON for lab in status.labs.values())
    hindered |= any(p.state == "retrying" and p.cause != "rest" for p in status.phones)
    hindered |= any("taps_fail" in p.problems and p.state != "withdrawn" for p in status.phones)
    by_lab = defaultdict(list)
    for phone in status.phones:
        by_lab[phone.lab].append(phone)
    labs = {
        name: (status.labs[name] if live else LabStatus()).model_dump()
        | {"alerts_missing": status.alerts_missing.get(name) if live else None}
        | {"problems": [f"Lab '{name}' {words}" for words in _problems(phones)]}
        | _lab_progress(phones, manifest.campaign.steps)
        for name, phones in by_lab.items()
    }
    told_to_stop = orders.stopped_at > status.began_at
    ending = "crashed" if status.owner else "stopped" if told_to_stop else status.ending
    given_up = [phone for phone in status.phones if phone.state == "withdrawn"]
    return {
        "state": state,
        "ending": (ending or "unknown") if state == "interrupted" else None,
        "stopped_by": orders.stopped_by if told_to_stop else None,
        "healthy": state == "finished"
        or (state in ("running", "paused") and not (wanted or hindered)),
        "blind": blind,
        "merged": manifest.merged,
        "simulated": manifest.simulated,
        "planned_steps": manifest.campaign.steps,
        "pool": {
            "waiting": status.pool_waiting if live else None,
            "late": sum(phone.late for phone in status.phones),
            "frames": sum(phone.frames_waiting for phone in status.phones),
        },
        "judged": dict(sum((Counter(phone.judged) for phone in status.phones), Counter[str]())),
        "labs": labs,
        "phones": _blinded(status.phones, manifest)
        if blind
        else [phone.model_dump(exclude={"state_since", "finish_known"}) for phone in status.phones],
        "needs_person": wanted,
        "given_up": [phone.account for phone in given_up],
        "lost": None if blind else dict(Counter(phone.arm for phone in given_up)),
    }


def run_words(facts: dict[str, Any]) -> str:
    """What to know about a run with this overview, if it is not simply at work or finished."""
    who = f"{facts['stopped_by']} stopped this run" if facts["stopped_by"] else _SIGNALLED
    return _RUN_WORDS.get(facts["ending"] or facts["state"], "").replace("WHO", who)


def giving_up(run: Path, session_ids: Collection[str], manifest: Manifest) -> list[str]:
    """What will come of giving these accounts up."""
    phones = _status(run, manifest, read_orders(run), blind=True).phones
    lines = []
    for own in (phone for phone in phones if phone.session_id in session_ids):
        # Phones at work get one answer, since those that skip get past any step sooner.
        alike = [
            other.steps
            for other in phones
            if (other.lab, other.wave, other.state) == (own.lab, own.wave, own.state)
        ]
        fate = _fate(manifest.campaign, [own.steps] if own.state in HELD else alike)
        lines.append(f"Account {own.account} {fate}")
    if all(phone.state in OVER or phone.session_id in session_ids for phone in phones):
        return [*lines, "No other account is still going, so this finishes the run."]
    return [*lines, "The run finishes once no other account has steps left, which may be at once."]


def _fate(campaign: Campaign, steps: Sequence[int]) -> str:
    """An account with so many steps is lost unless it has over half of the analysed window."""
    schedule, spans = campaign.schedule, campaign.spans
    phase, window = schedule.window
    most = 1 if schedule.all_steps else spans[phase].start + window.start + len(window) // 2 + 1
    # A drive that ends early brings the later phases forward.
    later = spans[phase].start > spans["drive"].start
    least = most - later * (schedule.lengths["drive"] - schedule.horizon)
    if min(steps) >= most:
        return "has taken enough steps to count. Its steps so far stay in the study's figures."
    if max(steps) < least:
        return "has taken too few steps to count. The report will count it as lost."
    return (
        f"stays in the study's figures if it has taken over half of {schedule.window_words}. "
        "Otherwise the report will count it as lost."
    )


def _run_state(run: Path, manifest: Manifest, status: Status, orders: Orders) -> str:
    if manifest.state == "finished":
        return "finished"
    if not status.live:
        return "starting" if starting_process(run) else "interrupted"
    if time.time() - status.written_at >= 6 * HEARTBEAT_S:
        return "unresponsive"
    if status.ending or orders.stopped_at > status.began_at:
        return "stopping"
    return "paused" if orders.all_paused else "running"


def _waves(phones: Iterable[PhoneStatus]) -> Iterable[list[PhoneStatus]]:
    waves = defaultdict(list)
    for phone in phones:
        waves[phone.lab, phone.wave].append(phone)
    return waves.values()


def _status(run: Path, manifest: Manifest, orders: Orders, *, blind: bool) -> Status:
    """With each phone in the state that people are told."""
    status = read_status(run) or _from_the_rows(run, manifest)
    finished, watch_s = manifest.state == "finished", manifest.campaign.watch_s
    withdrawn = orders.withdrawn | set(manifest.withdrawn if finished else ())
    note_finished(status.phones, orders)
    for wave in _waves(status.phones):
        states = {phone.state for phone in wave}
        common = next((state for state in _IN_STEP if state in states), _IN_STEP[-1])
        slowest_s = _PARKING_S + watch_s * manifest.lab(wave[0].lab).real_time
        for phone in wave:
            phone.unparked &= phone.state not in ("running", "retrying") or not status.live
            if blind and phone.state == "finished" and not (phone.finish_known or finished):
                phone.state = "parked"
            if phone.session_id in withdrawn and phone.state != "finished":
                phone.state = "withdrawn"
            elif finished:
                phone.state = "finished"
            elif status.live:
                phone.state = _live_state(phone, orders, watch_s)
            elif phone.state != "finished":
                phone.state = "needs_person" if phone.cause not in (None, "rest") else "stopped"
            if not status.live or phone.state in OVER:
                phone.seconds_left = None
            if blind and phone.state in _IN_STEP:
                phone.state = common
            elif blind and phone.state == "paused" and common == "running":
                # It is said to park when the slowest phone does, or would have.
                asked_s = time.time() - orders.given_at.get(phone.session_id, 0)
                if phone.session_id not in orders.paused or asked_s < slowest_s:
                    phone.state = "pausing"
    return status


def _live_state(phone: PhoneStatus, orders: Orders, watch_s: float) -> PhoneState:
    now, idles = time.time(), orders.idles(phone.session_id)
    if phone.state in (*HELD, "stopped"):
        asked_at = orders.given_at.get(phone.session_id, 0)
        unanswered = phone.state_since < asked_at and abs(now - asked_at) < _ANSWER_S
        return "retrying" if unanswered and not idles else phone.state
    if phone.state in ("starting", "running", "retrying"):
        if now - max(phone.last_step_at or 0, phone.state_since) > _STALLED_S + watch_s:
            return "stalled"
        return "pausing" if idles else phone.state
    return "paused" if phone.state == "parked" and idles else phone.state


def _from_the_rows(run: Path, manifest: Manifest) -> Status:
    """For a run that no process has reported on, such as a merge."""
    from farm.store.parts import read_steps

    status = Status.before_anything(manifest)
    steps = Counter(read_steps(RunFolder(run), ["session_id", "step"])["session_id"].to_pylist())
    for phone in status.phones:
        phone.steps = steps[phone.session_id]
    return status


def _needs_a_person(phone: PhoneStatus, live: bool) -> bool:
    wanted = phone.skip_only or phone.state in ("needs_person", "stalled", *["stopped"] * live)
    return wanted and phone.state not in OVER


def _problems(phones: Sequence[PhoneStatus]) -> list[str]:
    in_the_study = (phone for phone in phones if phone.state != "withdrawn")
    return sorted({words for phone in in_the_study for words in phone.problems.values()})


def _progress(phones: Sequence[PhoneStatus]) -> dict[str, Any]:
    return {
        "steps": sum(phone.steps for phone in phones),
        "last_step_at": max(filter(None, (p.last_step_at for p in phones)), default=None),
        "seconds_left": max(filter(None, (p.seconds_left for p in phones)), default=None),
    }


def _lab_progress(phones: Sequence[PhoneStatus], planned: int) -> dict[str, Any]:
    """The time left is the slowest phone's, and that of the waves to come at the same pace."""
    progress, slowest = _progress(phones), max(phones, key=lambda p: p.seconds_left or 0)
    if slowest.seconds_left:
        later = max(phone.wave for phone in phones) - slowest.wave
        progress["seconds_left"] *= 1 + later * planned / (planned - slowest.steps or 1)
    refused = sum(phone.links_refused for phone in phones)
    return progress | {"planned_steps": planned * len(phones), "links_refused": refused}


def _blinded(phones: Sequence[PhoneStatus], manifest: Manifest) -> list[dict[str, Any]]:
    shared = {}
    for wave in _waves(phones):
        progress = _progress(wave)
        progress |= {"steps": progress["steps"] // len(wave), "arm": None}
        if not manifest.lab(wave[0].lab).real_time:
            # Each virtual phone has a clock of its own, which watching moves on.
            progress["since"] = None
        shared[wave[0].lab, wave[0].wave] = progress
    return [
        phone.model_dump(exclude={"state_since", "finish_known", *_TELLING})
        | shared[phone.lab, phone.wave]
        | {"reason": phone.reason and without_arms(phone.reason, manifest.campaign, phone.cause)}
        for phone in phones
    ]
