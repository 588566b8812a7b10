"""Planning a study without touching a phone: `plan`, `rehearse` and `freeze`."""

import sys
import time
from dataclasses import asdict
from itertools import count
from pathlib import Path
from typing import Annotated, TypedDict, Unpack

from farm.base.errors import InputError
from farm.base.terminal import next_line, say
from farm.ui.api.parameters import (
    USUAL_INVENTORY,
    AnyPath,
    CampaignFile,
    Force,
    Help,
    InventoryFile,
    OptionalInventory,
)
from farm.ui.api.result import Result


def plan(campaign: CampaignFile, *, inventory: InventoryFile = USUAL_INVENTORY) -> Result:
    """Show the assignment, duration, footprint, disk space and smallest p. Touches no phone."""
    from farm.fleet.preflight.preparation import Setup

    setup = Setup(campaign, inventory)

    from farm.audit.analysis.declaration import describe
    from farm.config.digest import study_digest
    from farm.fleet.preflight.forecast import assignment_table, forecast, forecast_sentences

    expected = forecast(setup, time.time())
    digest = study_digest(setup.campaign, setup.plan)
    declared = describe(setup.campaign)
    assignments = [assignment.model_dump(exclude={"seed", "unit"}) for assignment in setup.plan]
    data = {"assignments": assignments, "declared": declared, "digest": digest} | asdict(expected)
    lines = [
        *assignment_table(setup),
        "",
        *forecast_sentences(setup, expected),
        *(scorer.as_understood if (scorer := setup.campaign.classifier.scorer) else ()),
        declared,
        f"Digest, for preregistration: {digest}",
        *(f"Warning: {warning}" for warning in expected.warnings),
        next_line("rehearse", *_named(campaign, inventory)),
    ]
    return Result(f"The plan of {setup.campaign.name}", data, lines)


def _named(campaign: Path, inventory: Path) -> list[object]:
    return [campaign] if inventory == USUAL_INVENTORY else [campaign, "--inventory", inventory]


def _how_to_run(campaign: Path, inventory: Path | None) -> str:
    if inventory is None:
        return "To run it you need an inventory of phones. `feedaudit init FOLDER` writes one."
    folders = (Path("runs", "first" if number == 1 else str(number)) for number in count(1))
    out = next(folder for folder in folders if not folder.exists())
    return next_line("run", *_named(campaign, inventory), "--out", out)


class Assumptions(TypedDict, total=False):
    """What `rehearse` is told of the posts and the classifier."""

    base_rate: Annotated[float | None, Help("The share of all posts that are on the topic.")]
    rates: Annotated[AnyPath | None, Help("A validated run, or the file from `validate --out`.")]
    sensitivity: Annotated[float | None, Help("The classifier's, if not 0.53 or from --rates.")]
    false_positive_rate: Annotated[
        float | None, Help("The classifier's, if not 0.012 for a rare topic, or 0.04.")
    ]
    clustering: Annotated[
        float | None, Help("How much false positives differ by category, if not 1.4. 0 is even.")
    ]


def rehearse(
    campaign: CampaignFile,
    *,
    inventory: OptionalInventory = None,
    world: Annotated[
        AnyPath | None, Help("A world for every lab: its name, or a YAML file.", metavar="WORLD")
    ] = None,
    effect: Annotated[
        float | None, Help("Assume this true ratio, such as 2, in place of the world's response.")
    ] = None,
    campaigns: Annotated[int, Help("How many to simulate.", within=(1, 10**9))] = 200,
    power: Annotated[float, Help("The power to size the study for.")] = 0.8,
    most_accounts: Annotated[int, Help("The most accounts an arm to try.", within=(2, 512))] = 64,
    figure: Annotated[AnyPath | None, Help("Draw the learning curves, as SVG, PNG or PDF.")] = None,
    force: Force = False,
    **assumptions: Unpack[Assumptions],
) -> Result:
    """Simulate a campaign many times: its power, its cost, and how policies compare."""
    from farm.audit.analysis.declaration import read_declared
    from farm.config.inventory import read_inventory
    from farm.fleet.preflight.preparation import check_offers
    from farm.fleet.rehearsal import rehearsal
    from farm.fleet.rehearsal.assumptions import Options, prepare
    from farm.fleet.rehearsal.power import check_effect
    from farm.fleet.rehearsal.summary import curve_table, draw_curves, sentences
    from farm.store.outputs import OutputFile

    if not 0 < power < 1:
        raise InputError(f"--power must be a share between 0 and 1, such as 0.8, not {power:g}.")
    endings = (".svg", ".png", ".pdf")
    drawn = figure and OutputFile(figure, "curves", endings, force=force, option="figure")
    options = Options(world=None if world is None else str(world), **assumptions)
    study = read_declared(campaign)
    if effect is not None:
        check_effect(study, effect)
    inventory = inventory or (USUAL_INVENTORY if USUAL_INVENTORY.exists() else None)
    labs = read_inventory(inventory) if inventory else None
    trials = prepare(study, labs, options, str(inventory))
    check_offers(campaign, study, trials.fleet.labs)
    outcome = rehearsal.rehearse(
        trials,
        campaigns=campaigns,
        target=power,
        most_accounts=most_accounts,
        effect=effect,
        say=lambda stage: say(f"{stage}...", to=sys.stderr),
    )
    if drawn:
        with drawn.writing() as draft:
            draw_curves(outcome, draft)
    lines = [
        *sentences(outcome, study),
        "",
        "Posts truly on goal, and what one account spends. Policies in brackets are not arms.",
        *curve_table(outcome.curves),
        "",
        _how_to_run(campaign, inventory),
    ]
    return Result(f"Rehearsal of {study.name}, {campaigns:,} times", asdict(outcome), lines)


def freeze(
    run: Annotated[AnyPath, Help("A pilot: a run with a qlearning arm.")],
    out: Annotated[AnyPath, Help("The policy file to write, such as policy.yaml.")],
    *,
    arm: Annotated[str | None, Help("The arm, if several were learning.")] = None,
    force: Force = False,
) -> Result:
    """Pool what a pilot's accounts learnt into a policy file for later campaigns."""
    from farm.fleet.rehearsal.pilot import freeze_run, sentences
    from farm.store.outputs import OutputFile

    # Campaigns name the file, and would change with it.
    output = OutputFile(out, None, force=force)
    frozen, manifest = freeze_run(run, arm)
    output.write_text(frozen.text())
    finished = manifest.state == "finished"
    lines = [] if finished else ["The pilot is unfinished, so this is what it has learnt so far."]
    lines += [*sentences(frozen), "", f"Name it in an arm: {{policy: qlearning, frozen: {out}}}"]
    data = {"file": str(out), "finished": finished} | frozen.model_dump(mode="json")
    return Result(f"A policy, in {out}", data, lines)
