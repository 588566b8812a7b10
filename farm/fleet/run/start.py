"""Starting a new run, and resuming one if only what may differ does."""

import os
import shlex
import signal
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, chdir, closing, contextmanager, nullcontext, suppress
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from classifiers.cache import default_folder
from classifiers.checkpoints import Checkpoint
from classifiers.judge.address import KEY_VARIABLE
from farm.audit.scoring.models import blaming, fetch_models, recipe_of
from farm.audit.scoring.scorers import ScorerSpec
from farm.base.errors import FeedauditError, InputError, shorten, suggest
from farm.base.inputs.form import beside, fill
from farm.base.progress import Display
from farm.base.signals import on_stop_signals
from farm.config.campaign import Campaign
from farm.config.digest import campaign_json, differences
from farm.config.factors import read_with_cells
from farm.config.inventory import Inventory
from farm.config.judge import note_named
from farm.config.profile import FRESH_START, Profile, names_a_file, read_profile
from farm.config.scorer import FROM_FILES, ScorerChoice
from farm.exchange.erasing.erase import erase_again
from farm.fleet.alerts import receivers, with_alerts_from
from farm.fleet.cluster import kept_runs
from farm.fleet.cluster.start import attached_ray, embedded_ray
from farm.fleet.preflight.forecast import design_warnings
from farm.fleet.preflight.preparation import Setup, check_labs, lab_profiles, lacking, new_manifest
from farm.fleet.preflight.steering_judge import judge_spec, judge_warnings
from farm.fleet.run.labs import create_virtual_labs, session_specs
from farm.fleet.run.monitor import Monitor
from farm.fleet.run.scorer_mends import as_scored_now, with_mend
from farm.fleet.run.watchdog import watchdog
from farm.store.folder import RunFolder
from farm.store.manifest import FILE_NAME, Manifest, read_run, write_manifest
from farm.store.migrate import current_keys
from farm.store.orders import read_orders
from farm.store.outputs import check_unused, new_folder
from farm.store.parts import count_rows
from farm.store.seal import changed_scoring, read_seal, seal_change

if TYPE_CHECKING:
    from farm.fleet.actors.pool import Pool


def start_run(
    campaign_file: Path,
    inventory_file: Path,
    out: Path,
    display: Display,
    *,
    may_refresh: Callable[[list[str]], None],
    labs: Sequence[str] = (),
    cluster: bool = False,
    challenge: bool = False,
) -> None:
    """Run a campaign, or these `labs`' part of it, to its end. Nothing is written until every
    check has passed.

    `may_refresh` is given the real accounts that a fresh start would reset, and raises to refuse.
    `challenge` stages one in the demo's virtual lab.
    """
    setup = Setup(campaign_file, inventory_file, labs)
    campaign = setup.campaign
    for lab in setup.labs:
        receivers(lab)
    check_unused(out)
    if campaign.judge and campaign.judge.server:
        note_named(campaign.judge.server)
    with _ray_block(cluster, display) as ray:
        _try_judge(campaign, display)
        warnings = check_labs(campaign, setup.labs, setup.plan, setup.profiles, cluster=cluster)
        real = {lab.name for lab in setup.labs if lab.virtual is None}
        accounts = [assignment.account for assignment in setup.plan if assignment.lab in real]
        if accounts and FRESH_START in campaign.set_up:
            may_refresh(accounts)
        for warning in [*warnings, *(f"Warning: {w}" for w in design_warnings(setup))]:
            display.notice(warning)
        with blaming(campaign_file):
            checkpoints = fetch_models(campaign, display)
        manifest = new_manifest(campaign, setup.inventory, setup.plan, checkpoints, setup.part)
        update = {"cluster": cluster, "campaign_file": campaign_file.absolute(), "sealed": True}
        manifest = manifest.model_copy(update=update)
        manifest.inventory_file = inventory_file.absolute()
        manifest.scorer_folder = scorer.folder if (scorer := campaign.classifier.scorer) else None
        pool = _open_pool(ray, out, manifest, checkpoints, campaign_file, display)
        with new_folder(out) as change:
            create_virtual_labs(RunFolder(change.draft), manifest, setup.catalogues)
            seal_change(change, manifest)
            write_manifest(change.draft, manifest)
        ray.enter_context(RunFolder(out.absolute()).lock())
        display.notice(f"The study's digest is {manifest.digest}.")
        _run_to_end(out, manifest, setup.profiles, pool, display, challenge=challenge)


def resume_run(
    run: Path,
    display: Display,
    *,
    as_planned: bool = False,
    mend_scorer: bool = False,
    profile: Path | None = None,
    inventory: Path | None = None,
    moves: Sequence[str] = (),
) -> None:
    """Continue from the journals, with the campaign, plan and models of the manifest.

    Profiles are read afresh, so that one can be mended. `profile` becomes every lab's.
    """
    folder = RunFolder(run.absolute())
    read_run(run)
    with folder.lock():
        manifest = read_run(run)
        folder.discard_drafts()
        if _nothing_to_do(folder, manifest):
            kept_runs.release(folder.path)
            erase_again(folder.path, has_grown=False)
            display.notice(f"{run} is already finished.")
            return
        if manifest.merged:
            raise InputError(f"{run}: a merge has no phones. Resume its parts, and merge again.")
        if mend_scorer:
            manifest = with_mend(run, manifest, _mended_scorer(run, manifest), display)
        manifest = check_unchanged(run, manifest, as_planned=as_planned)
        manifest = moved(manifest, moves).model_copy(update={"state": "unfinished"})
        if inventory:
            manifest = with_alerts_from(inventory, manifest)
        if profile:
            mended = [
                lab.model_copy(update={"profile": profile.absolute()}) for lab in manifest.labs
            ]
            manifest.inventory = Inventory.model_construct(labs=mended)
        labs = [lab for lab in manifest.labs if any(a.lab == lab.name for a in manifest.sessions)]
        profiles = lab_profiles(manifest.campaign, labs)
        for _, problem in lacking(manifest.campaign, labs):
            raise InputError(f"{run}: {problem}")
        _try_judge(manifest.campaign, display)
        with _ray_block(manifest.cluster, display) as ray:
            if not manifest.cluster:
                # A phone that has gone missing, like a lab that is cut off, holds up only itself.
                check_labs(manifest.campaign, labs, (), profiles, cluster=False)
            scoring = as_scored_now(manifest)
            with blaming(run / FILE_NAME):
                checkpoints = fetch_models(scoring.campaign, display, manifest.models)
            pool = _open_pool(ray, run, scoring, checkpoints, run / FILE_NAME, display)
            write_manifest(run, manifest)
            _run_to_end(run, manifest, profiles, pool, display)


def _try_judge(campaign: Campaign, display: Display) -> None:
    if campaign.judged_arms:
        display.stage("Trying the judge")
        for warning in judge_warnings(campaign):
            display.notice(f"Warning: {warning}")


def _nothing_to_do(folder: RunFolder, manifest: Manifest) -> bool:
    taken_back = set(manifest.withdrawn) - read_orders(folder.path).withdrawn
    whole = manifest.state == "finished" and count_rows(folder) == manifest.steps
    return whole and (manifest.merged or not taken_back)


@contextmanager
def _ray_block(cluster: bool, display: Display) -> Iterator[ExitStack]:
    """Ray, for as long as the block lasts. Modules that import Ray are imported only inside.

    A cluster is joined at once, since its labs are checked from their own hosts. An embedded Ray
    is started by `_open_pool`, when the checks have passed.
    """
    with on_stop_signals(signal.default_int_handler), ExitStack() as ray:
        if cluster:
            display.stage("Joining the cluster")
            ray.enter_context(attached_ray())
        yield ray


def _open_pool(
    ray: ExitStack,
    run: Path,
    manifest: Manifest,
    checkpoints: Mapping[str, Checkpoint],
    blamed: Path,
    display: Display,
) -> "Pool":
    """A new run's `manifest` gets its precision here, before it is first written."""
    recipe, campaign = recipe_of(manifest), manifest.campaign
    if not manifest.cluster:
        display.stage("Starting Ray")
        ray.enter_context(embedded_ray(len(manifest.sessions)))
    from farm.fleet.actors.pool import Pool
    from farm.fleet.actors.workers import PoolSpec

    if recipe.precision == "auto" and manifest.part:
        # Parts that run alone must agree without knowing each other's hosts.
        recipe = recipe.model_copy(update={"precision": "float32"})
    display.stage("Loading the models")
    spec = PoolSpec(
        checkpoints,
        recipe,
        default_folder(),
        senses=campaign.read_senses,
        judge=judge_spec(campaign) if campaign.judged_arms else None,
        # In a cluster, an actor has the supervisor's environment and not this command's.
        judge_key=os.environ.get(KEY_VARIABLE, ""),
        workers_per_gpu=campaign.classifier.workers_per_gpu,
        # A caption may wait for one batch and then be in the next.
        batch_s=campaign.look_s / 3,
        real_time=any(lab.real_time for lab in manifest.labs),
        run=run.absolute(),
        scorer=ScorerSpec.of(campaign.classifier, campaign.goal.topic),
    )
    with blaming(blamed):
        pool = Pool(spec)
    if recipe.precision:
        manifest.recipe["precision"] = pool.recipe.precision
    for problem in pool.idle_cards:
        display.notice(f"Warning: {problem}")
    return pool


def _run_to_end(
    run: Path,
    manifest: Manifest,
    profiles: Mapping[str, Profile],
    pool: "Pool",
    display: Display,
    challenge: bool = False,
) -> None:
    """Return if the run is finished. Otherwise raise, saying how to go on."""
    from farm.fleet.run.loop import RunLoop

    folder, command = RunFolder(run.absolute()), f"feedaudit resume {shlex.quote(str(run))}"
    advice = f"Every recorded step is kept. Continue with: {command}"
    try:
        with ExitStack() as labs:
            specs = session_specs(folder, manifest, profiles, labs, challenge=challenge)
            labs.enter_context(watchdog(specs))
            monitor = labs.enter_context(closing(Monitor(folder.path, manifest, display)))
            loop = RunLoop(folder, manifest, specs, pool, monitor, display)
            finished = loop.run()
    except KeyboardInterrupt:
        raise FeedauditError(f"Interrupted. {advice}") from None
    if not finished:
        raise FeedauditError("\n".join([*loop.reasons(), advice]))
    erase_again(folder.path, has_grown=True)


def check_unchanged(run: Path, manifest: Manifest, *, as_planned: bool) -> Manifest:
    """Whoever has edited the campaign expects it to take effect, and it never does.

    Only the app's own profile and the judge's address may change: the manifest is returned with
    those read afresh.
    """
    file, changed, campaign = manifest.campaign_file, "", manifest.campaign
    edits = [*manifest.changed_declaration(), *changed_scoring(read_seal(RunFolder(run)), manifest)]
    if file and file.is_file() and (edits or not as_planned):
        today, latest = _read_again(file, manifest), manifest.latest_scorer
        began, now = campaign.classifier.scorer, today.classifier.scorer
        if began and latest and now and now.is_mend_of(latest) and not edits:
            if now.model_dump() != latest.model_dump():
                raise InputError(
                    f"The scorer {now.name} has changed since the run began. Give --as-planned to "
                    "go on with the old one, or --mend-scorer if you have only mended a fault."
                )
            today = today.with_scorer(began)
        campaign = campaign.model_copy(update={"app_profile": today.app_profile})
        if campaign.judge and today.judge:
            judge = campaign.judge.model_copy(update={"server": today.judge.server})
            campaign = campaign.model_copy(update={"judge": judge})
        stored, written = (campaign_json(c.model_dump(mode="json")) for c in (campaign, today))
        changed = differences(written, stored) if edits else differences(stored, written)
    if edits:
        raise InputError(
            f"{run / FILE_NAME}: {edits[0]}{f': {changed}' if changed else ''}. Put it back as it "
            "was."
        )
    if changed:
        raise InputError(
            f"{file} has changed since the run began: {changed}. A run cannot change its "
            "campaign. Undo that, or give --as-planned to go on with the one that it began with."
        )
    return manifest.model_copy(update={"campaign": campaign})


def _mended_scorer(run: Path, manifest: Manifest) -> ScorerChoice:
    if not ((latest := manifest.latest_scorer) and latest.name and manifest.campaign_file):
        raise InputError(f"--mend-scorer: {run} has no scorer class of your own.")
    now = _read_again(manifest.campaign_file, manifest).classifier.scorer
    if not (now and now.is_mend_of(latest)):
        raise InputError(f"--mend-scorer: keep the name {latest.name}, and its settings.")
    return now


def _read_again(path: Path, manifest: Manifest) -> Campaign:
    """The campaign file, with the keys and the defaults that held when the run began."""
    # Its scorer may have been found in the working folder of that day.
    folder = manifest.scorer_folder
    with chdir(folder) if folder and folder.is_dir() else nullcontext():
        return _with_its_defaults(path, manifest)


def _with_its_defaults(path: Path, manifest: Manifest) -> Campaign:
    file, kept = read_with_cells(path), manifest.campaign.app_profile
    if not isinstance(file.data, dict):
        return fill(Campaign, file)
    written, app = file.data, str(file.data.get("app"))
    if kept and names_a_file(app):
        own = beside(path.parent, app)
        kept = read_profile(own, kept) if own.exists() else kept
        written = written | {"app": kept.app, "app_profile": kept}
    book = written.get("codebook")
    if isinstance(book, str) and not beside(path.parent, book).exists():
        stored_book = manifest.campaign.codebook
        written = written | {"codebook": stored_book and stored_book.model_dump()}
    # Only an edited file is at odds with its run's defaults. It is then read as it stands.
    with suppress(InputError, TypeError):
        written, stored = current_keys(written), manifest.campaign.model_dump(mode="json")
        defaulted = tuple(f"{place}." for place in manifest.defaulted)
        return fill(Campaign, replace(file, data=_with_defaults(written, stored, defaulted)))
    return fill(Campaign, replace(file, data=written))


def _with_defaults(written: Any, stored: Any, defaulted: tuple[str, ...], place: str = "") -> Any:
    """What is `written`, with the `stored` value of each key that it left out then and now."""
    if isinstance(written, list) and isinstance(stored, list) and len(written) == len(stored):
        pairs = enumerate(zip(written, stored, strict=True), 1)
        return [_with_defaults(*pair, defaulted, f"{place}{number}.") for number, pair in pairs]
    if not (isinstance(written, dict) and isinstance(stored, dict)):
        return written
    given = {
        key: _with_defaults(value, stored.get(key), defaulted, f"{place}{key}.")
        for key, value in written.items()
        if value is not None
    }
    # What was taken from a policy's or a scorer's files is no default: it is read again.
    keys = [
        key for key in stored if f"{place}{key}.".startswith(defaulted) and key not in FROM_FILES
    ]
    return {key: stored[key] for key in keys} | given


def moved(manifest: Manifest, moves: Sequence[str]) -> Manifest:
    """Each of the `moves` is ACCOUNT=SERIAL. The session will record it as an event."""
    plan = {assignment.account: assignment for assignment in manifest.plan}
    ours = [assignment.account for assignment in manifest.sessions]
    for move in moves:
        account, _, serial = (part.strip() for part in move.rpartition("="))
        if not account or not serial or not serial.isprintable():
            raise InputError(f"--move should be ACCOUNT=SERIAL, not '{shorten(move)}'.")
        if account not in ours:
            raise InputError(f"--move: no account '{shorten(account)}'. {suggest(account, ours)}")
        if manifest.lab(plan[account].lab).virtual:
            raise InputError(f"--move: '{account}' is in a virtual lab, whose phones do not fail.")
        plan[account] = plan[account].model_copy(update={"serial": serial})
    seats: dict[tuple[str, int, str], str] = {}
    for a in plan.values():
        if (other := seats.setdefault((a.lab, a.wave, a.serial), a.account)) != a.account:
            raise InputError(f"--move: '{other}' and '{a.account}' would share phone {a.serial}.")
    return manifest.model_copy(update={"plan": list(plan.values())})
