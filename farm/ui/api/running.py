"""Running a campaign, and watching and steering a run from outside its process.

`run`, `resume` and `demo` each start Ray and handle signals.
"""

import signal
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from datetime import datetime
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from farm.base.errors import FeedauditError, InputError, counted, shorten
from farm.base.terminal import columns, duration, next_line, say
from farm.ui.api.analysis import as_result
from farm.ui.api.parameters import (
    USUAL_INVENTORY,
    AnyPath,
    CampaignFile,
    Help,
    InventoryFile,
    Paths,
    Phones,
    ProfileFile,
    Run,
    Words,
)
from farm.ui.api.result import Result, announce

if TYPE_CHECKING:
    from farm.audit.analysis.findings import Findings
    from farm.base.progress import Display

_DEMO_FILES = Path(__file__).parents[1] / "cli/demo_files"

_EVERY_S, _ORDERS_SHOWN = 2, 3
_ShowArms = Annotated[bool, Help("Show each phone's arm and steps before the run is finished.")]


def run(
    campaign: CampaignFile,
    out: Annotated[AnyPath, Help("A new or empty folder for the run.")],
    *,
    inventory: InventoryFile = USUAL_INVENTORY,
    yes: Annotated[bool, Help("Agree to a fresh start without being asked.")] = False,
    lab: Annotated[Words, Help("Only this lab's part of the plan, to `merge` later.")] = (),
    cluster: Annotated[bool, Help("Use the cluster whose head is this host.")] = False,
) -> Result:
    """Run a campaign, and say how to get its verdict."""
    from farm.base.progress import progress
    from farm.fleet.run.start import start_run

    with _keeping_steps(out), progress() as display:
        ask = partial(_ask, display, yes)
        start_run(campaign, inventory, out, display, may_refresh=ask, labs=lab, cluster=cluster)
    return as_result(_findings(out))


def resume(
    run: Run,
    *,
    phone: Phones = (),
    profile: ProfileFile = None,
    inventory: Annotated[AnyPath | None, Help("Take the labs' alerts from this file.")] = None,
    move: Annotated[Words, Help("An account is on another phone.", metavar="ACCOUNT=SERIAL")] = (),
    as_planned: Annotated[bool, Help("Go on although the campaign file has changed.")] = False,
    mend_scorer: Annotated[
        bool, Help("Take your scorer's new code, if it changes no stored score.")
    ] = False,
    keep_paused: Annotated[bool, Help("If the whole run was paused, leave it so.")] = False,
) -> Result:
    """Continue an interrupted or paused run, or one phone, with the agents' learning intact."""
    from farm.base import files
    from farm.fleet.run import control
    from farm.store.folder import RunFolder
    from farm.store.manifest import read_run
    from farm.store.status import starting

    sessions = control.find_sessions(run, phone)
    if control.is_live(run):
        anew = profile or inventory or move or keep_paused or mend_scorer
        if anew or not control.carry_on(run, sessions):
            holder = files.lock_holder(RunFolder(run).lock_file)
            raise InputError(f"{run}: this run is already running: {holder}.")
        accounts = [assignment.account for assignment in sessions]
        news = f"{', '.join(accounts) or run} will carry on."
        return Result(news, {"resumed": accounts or "all"}, [news, *control.still_paused(run)])

    with _keeping_steps(run), ExitStack() as under_way:
        if read_run(run).state != "finished":
            under_way.enter_context(starting(run))
        # Only now, so that the run does not seem dead while these load.
        from farm.base.progress import progress
        from farm.fleet.run.start import resume_run

        if not keep_paused:
            control.carry_on(run, sessions)
        display = under_way.enter_context(progress())
        for line in control.still_paused(run):
            display.notice(line)
        resume_run(
            run,
            display,
            as_planned=as_planned,
            mend_scorer=mend_scorer,
            profile=profile,
            inventory=inventory,
            moves=move,
        )
    return as_result(_findings(run))


def demo(
    *,
    out: Annotated[AnyPath | None, Help("A new or empty folder, if not runs/demo-TIME.")] = None,
    console: Annotated[bool, Help("Watch it in a browser. One phone will need a person.")] = False,
) -> Result:
    """Run a whole audit on the virtual lab, with the real models, and write its report."""
    out = out or Path("runs") / f"demo-{datetime.now():%Y%m%d-%H%M%S}"
    if not console:
        return _demo(out, challenge=False)

    from farm.fleet.run.labs import PATIENCE_S
    from farm.store.orders import read_order_log
    from farm.store.outputs import check_unused
    from farm.ui.console.server import serving

    check_unused(out)
    note = (
        "This is a demo on virtual phones, and one of them will meet a challenge. Nobody can pick "
        "up a virtual phone, so a stand-in solves it when you press Try again, or after "
        f"{PATIENCE_S} seconds."
    )
    with serving([out], note=note) as address:
        announce(f"The console is at {address}")
        try:
            result = _demo(out, challenge=True)
        except InputError:
            raise
        except FeedauditError as error:
            # Whoever pressed Stop should see the page say so, and can then press Resume.
            if not any((o.kind, o.source) == ("stop", "console") for o in read_order_log(out)):
                raise
            result = Result("Stopped in the console", {"finished": False}, str(error).split("\n"))
            announce(result)
        line = f"Until you press Ctrl-C, the console stays at {address}"
        wait_for_a_stop(lambda: say(line, to=sys.stderr, fold=False))
    return result


def _demo(out: Path, *, challenge: bool) -> Result:
    from farm.base.progress import progress
    from farm.fleet.run.start import start_run

    files = _DEMO_FILES / "campaign.yaml", _DEMO_FILES / "inventory.yaml"
    with _keeping_steps(out), progress() as display:
        start_run(*files, out, display, may_refresh=lambda _: None, challenge=challenge)

    from farm.audit.labels.virtual_truth import label_from_ledgers

    label_from_ledgers(out)
    say("In place of people, the virtual lab's own truth has labelled the posts.", to=sys.stderr)
    findings = _findings(out)
    announce(result := as_result(findings))

    from farm.audit.report.page.writing import ReportFiles, write_report

    write_report(findings, ReportFiles(out / "report.html", out / "figures"))
    say("", f"The report is in {out / 'report.html'}", to=sys.stderr)
    return result


@contextmanager
def _keeping_steps(run: Path) -> Iterator[None]:
    """A run that ends unfinished may have had no time to write its last rows."""
    try:
        yield
    except InputError:
        raise
    except FeedauditError:
        _gather_steps(run)
        raise


def _gather_steps(run: Path) -> list[str]:
    """Put a stopped run's steps where an analysis reads them, and say how many they are."""
    from farm.store.catch_up import catch_up
    from farm.store.manifest import read_run

    try:
        if (manifest := read_run(run)).state == "finished" or manifest.merged:
            return []
        ready, unscored = catch_up(run)
    except (FeedauditError, OSError) as error:
        return [f"Its last steps may be only in its journals: {error}"]
    waiting = f" Another {unscored:,} wait for their scores until it is resumed." * bool(unscored)
    return [f"It has {counted(ready, 'step')}.{waiting}"]


def _findings(run: Path) -> "Findings":
    """Analyse a finished run, and say where it is."""
    from farm.audit.analysis.findings import analyse

    findings = analyse(run)
    say(f"The run is in {run}", to=sys.stderr)
    if final := findings.study.dataset.integrity.final_hash:
        say(f"Its final hash is {final}. Lodge it with someone else now.", to=sys.stderr)
    say("", to=sys.stderr)
    return findings


def _ask(display: "Display", agreed: bool, accounts: list[str]) -> None:
    if agreed:
        return
    warning = (
        f"fresh_start resets what the app has learnt about {len(accounts)} accounts "
        f"({shorten(', '.join(accounts), 200)}). It cannot be undone."
    )
    if not sys.stdin.isatty():
        raise InputError(f"{warning} Give --yes to agree.")
    with display.aside():
        say(warning, "Type 'refresh' to go on:", to=sys.stderr)
        if sys.stdin.readline().strip().casefold() != "refresh":
            raise InputError("Nothing was changed.")


def status(
    run: Run,
    *,
    watch: Annotated[bool, Help("Keep showing it until the run ends.")] = False,
    show_arms: _ShowArms = False,
) -> Result:
    """Show each phone's state, each lab's progress, and what needs a person."""
    from farm.fleet.run.overview import overview
    from farm.store.manifest import read_run

    while True:
        manifest = read_run(run)
        facts = overview(run, manifest, blind=not show_arms and manifest.state != "finished")
        heading = f"{run}{' (simulated)' if facts['simulated'] else ''}: {facts['state']}"
        title = f"{heading}, at {sum(lab['steps'] for lab in facts['labs'].values()):,} steps"
        result = Result(title, facts, [heading, *_table(facts), *_remarks(run, facts)])
        if not watch or facts["state"] in ("finished", "interrupted"):
            return result
        announce(result)
        time.sleep(_EVERY_S)


def _table(facts: dict[str, Any]) -> list[str]:
    """A blind one gives the steps only by lab."""

    def progress(own: dict[str, Any], planned: int) -> list[str]:
        ago = f"{duration(time.time() - own['last_step_at'])} ago" if own["last_step_at"] else ""
        left = duration(own["seconds_left"]) if own["seconds_left"] else ""
        return [f"{own['steps']}/{planned}", ago, left]

    phones, figures = facts["phones"], ["steps", "last step", "left"]
    waves = ["wave"] if any(phone["wave"] > 1 for phone in phones) else []
    names = ["lab", *waves, "serial", "account", "state"]
    if facts["blind"]:
        labs = [[name, *progress(lab, lab["planned_steps"])] for name, lab in facts["labs"].items()]
        states = columns(names, [[phone[name] for name in names] for phone in phones])
        return [*states, "", *columns(["lab", *figures], labs)]
    names.insert(-1, "arm")
    rows = [
        [*(phone[name] for name in names), *progress(phone, facts["planned_steps"]), phone["late"]]
        for phone in phones
    ]
    return columns([*names, *figures, "late"], rows)


def _remarks(run: Path, facts: dict[str, Any]) -> Iterator[str]:
    from farm.config.judge import judged_words
    from farm.fleet.run.overview import OVER, run_words
    from farm.store.orders import read_order_log
    from farm.store.status import wait_words

    if facts["judged"]:
        yield f"Candidates that went to the judge: {judged_words(facts['judged'])}."
    if (waiting := facts["pool"]["waiting"]) is not None:
        yield f"Model pool: {waiting:,} requests waiting."
    if late := facts["pool"]["late"]:
        yield f"Steps that were scored too late: {late:,}."
    if frames := facts["pool"]["frames"]:
        yield f"Frames waiting on disk for their scores: {frames:,}."
    for name, lab in facts["labs"].items():
        if refused := lab["links_refused"]:
            yield f"Links that the platform refused in lab '{name}': {refused:,}."
        if any(phone["links_stopped"] for phone in facts["phones"] if phone["lab"] == name):
            yield f"Lab '{name}' has stopped copying links, in all arms, so it hears no speech."
        if lab["waits_for"]:
            when = lab["until"] and time.strftime("%Y-%m-%d %H:%M %Z", time.localtime(lab["until"]))
            yield f"Lab '{name}' {wait_words(lab['waits_for'], when)}"
        if lab["alerts_missing"]:
            yield lab["alerts_missing"]
        yield from lab["problems"]
    for phone in facts["phones"]:
        who = f"Phone {phone['serial']} in lab '{phone['lab']}'"
        if phone["reason"] and phone["state"] not in (*OVER, "retrying"):
            waited = phone["since"] and not facts["simulated"]
            since = f" for {duration(time.time() - phone['since'])}" if waited else ""
            yield f"{who} has been stopped{since}: {phone['reason'].rstrip('.')}."
            yield from (f"  {run / name}" for name in phone["files"])
        yield from (f"{who} has the problem `{cause}`." for cause in phone.get("problems", ()))
        if phone["late_reason"]:
            yield f"{who} skipped late items, because {phone['late_reason']}."
        if phone["unparked"]:
            yield f"{who} could not be parked, so a video may be playing. Press Home on it."
        if phone["state"] == "stalled":
            yield f"{who} should be taking steps, and is not. Check it, its host and the pool."
        if phone["skip_only"]:
            yield f"{who} only skips, whatever its arm, until `feedaudit confirm` has been run."
        if len(phone["app_versions"]) > 1:
            yield f"{who} had its app changed in mid-run: {', '.join(phone['app_versions'])}."
    if facts["given_up"]:
        yield f"Given up: {', '.join(facts['given_up'])}."
    yield from (order.words for order in read_order_log(run)[-_ORDERS_SHOWN:])
    if facts["state"] == "interrupted" and facts["merged"]:
        yield "This is a merge. Resume its unfinished parts in their labs, and merge them again."
    elif words := run_words(facts):
        yield words + " Continue it with `feedaudit resume`." * (facts["state"] == "interrupted")
    if facts["blind"]:
        yield "Until the run is finished, only --show-arms gives arms, steps and hidden reasons."
    if facts["state"] == "finished":
        yield next_line("analyze", run)


def console(
    runs: Annotated[Paths, Help("Runs, live or finished, or exports.", metavar="RUN...")],
    *,
    port: Annotated[
        int | None, Help("By default 8787, if it is free. 0 takes any port.", within=(0, 65535))
    ] = None,
    host: Annotated[str, Help("The address to listen on. Traffic is not encrypted.")] = "127.0.0.1",
    allow_host: Annotated[Words, Help("A further name by which browsers reach this host.")] = (),
    label_at: Annotated[
        str | None, Help("An https address for labellers on other computers. Only labelling opens.")
    ] = None,
    certificate: Annotated[
        AnyPath | None, Help("Serve --label-at with this PEM file. Without it, a proxy must.")
    ] = None,
    certificate_key: Annotated[AnyPath | None, Help("Its key, if that is a separate file.")] = None,
    show_arms: _ShowArms = False,
    new_token: Annotated[bool, Help("End every token and link that was given out.")] = False,
) -> Result:
    """Serve web pages to watch and control the phones, read pathways, and label items."""
    from farm.store.manifest import read_manifest
    from farm.ui.console.server import serving

    for run in runs:
        read_manifest(run)
    with serving(
        runs,
        host=host,
        port=port,
        names=allow_host,
        blind=not show_arms,
        new_token=new_token,
        label_at=label_at,
        certificate=[path for path in (certificate, certificate_key) if path],
    ) as address:
        line = f"The console is at {address}"
        result = Result(line, {"address": address}, [line])
        wait_for_a_stop(lambda: announce(result))
    return result


def wait_for_a_stop(tell: Callable[[], None]) -> None:
    """Return at Ctrl-C or `kill`. `tell` is called once either would be handled."""
    from farm.base.signals import on_stop_signals

    with on_stop_signals(signal.default_int_handler), suppress(KeyboardInterrupt):
        tell()
        while True:
            time.sleep(1)


def pause(run: Run, *, phone: Phones = ()) -> Result:
    """Park a run's phones, or one of them, after their present step, until `resume`."""
    from farm.fleet.run import control

    sessions = control.find_sessions(run, phone)
    control.pause(run, sessions)
    if accounts := [assignment.account for assignment in sessions]:
        line = f"Pausing {', '.join(accounts)}. The others go on, so they will see other hours."
    else:
        line = "Pausing: each phone finishes its step and parks."
    return Result(line, {"paused": accounts or "all"}, [line])


def stop(run: Run, *, phone: Phones = ()) -> Result:
    """Park the phones and end the run's process; or give one account up, and go on without it."""
    from farm.fleet.run import control
    from farm.fleet.run.overview import giving_up
    from farm.store.manifest import read_run

    sessions = control.find_sessions(run, phone) if phone else []
    stopped, unparked = False, []
    if sessions:
        fate = giving_up(run, {assignment.session_id for assignment in sessions}, read_run(run))
        control.withdraw(run, sessions)
        names = ", ".join(assignment.account for assignment in sessions)
        lines = [f"Given up: {names}. `feedaudit resume --phone` takes an account back.", *fate]
    elif stopped := control.stop(run):
        lines = ["Stopped. `feedaudit resume` continues it.", *_gather_steps(run)]
        if unparked := control.unparked(run):
            lines.append(f"Press Home on {', '.join(unparked)}: it could not be parked.")
    else:
        lines = [f"{run} was not running.", *_gather_steps(run)]
    data = {"stopped": stopped, "unparked": unparked, "given_up": [a.account for a in sessions]}
    return Result(lines[0], data, lines)
