"""`rehearse`."""

import sys
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

from farm.api.parameters import AnyPath, Help, check_count, optional_path
from farm.api.result import Result
from farm.errors import InputError
from farm.terminal import say

_INVENTORY = Path("inventory.yaml")


def rehearse(
    campaign: Annotated[AnyPath, Help("The campaign file.")],
    *,
    inventory: Annotated[
        AnyPath | None, Help("The inventory file. By default inventory.yaml, if there is one.")
    ] = None,
    world: Annotated[
        AnyPath | None, Help("A world for every lab: its name, or a YAML file.", metavar="WORLD")
    ] = None,
    base_rate: Annotated[
        float | None, Help("The share of all posts that are on the topic.")
    ] = None,
    rates: Annotated[
        AnyPath | None, Help("A validated run, or the file from `validate --out`.")
    ] = None,
    sensitivity: Annotated[
        float | None, Help("The classifier's, if not 0.53 or from --rates.")
    ] = None,
    false_positive_rate: Annotated[
        float | None, Help("The classifier's, if not 0.04 or from --rates.")
    ] = None,
    clustering: Annotated[
        float | None, Help("How much false positives differ by category, if not 1.4. 0 is even.")
    ] = None,
    effect: Annotated[
        float | None, Help("Assume this true ratio, such as 2, in place of the world's response.")
    ] = None,
    campaigns: Annotated[int, Help("How many to simulate.")] = 200,
    power: Annotated[float, Help("The power to find the accounts for.")] = 0.8,
    most_accounts: Annotated[int, Help("The most accounts an arm to try.")] = 64,
    figure: Annotated[AnyPath | None, Help("Draw the learning curves, as SVG, PNG or PDF.")] = None,
) -> Result:
    """Simulate a campaign many times: its power, its cost, and how policies compare."""
    from farm.analysis.declaration import read_declared
    from farm.rehearsal import rehearsal
    from farm.rehearsal.assumptions import Options
    from farm.rehearsal.effect import check_effect
    from farm.rehearsal.summary import check_figure_path, curve_table, draw_curves, sentences
    from farm.study.offers import check_offers

    check_count("--campaigns", campaigns, 1, 1_000_000_000)
    check_count("--most-accounts", most_accounts, 2, 512)
    if not 0 < power < 1:
        raise InputError(f"--power must be a share between 0 and 1, such as 0.8, not {power:g}.")
    figure = optional_path(figure)
    if figure:
        check_figure_path(figure)
    options = Options(
        world=None if world is None else str(world),
        base_rate=base_rate,
        rates=optional_path(rates),
        sensitivity=sensitivity,
        false_positive_rate=false_positive_rate,
        clustering=clustering,
    )
    study = read_declared(Path(campaign))
    if effect is not None:
        check_effect(study, effect)
    inventory = optional_path(inventory) or (_INVENTORY if _INVENTORY.exists() else None)
    trials = rehearsal.prepare(study, inventory, options)
    check_offers(Path(campaign), study, trials.fleet.labs)
    found = rehearsal.rehearse(
        trials,
        campaigns=campaigns,
        target=power,
        most_accounts=most_accounts,
        effect=effect,
        say=lambda stage: say(f"{stage}...", to=sys.stderr),
    )
    if figure:
        draw_curves(found, figure)
    lines = [
        *sentences(found, study),
        "",
        "Posts truly on goal, and what one account spends. Policies in brackets are not arms.",
        *curve_table(found.curves),
    ]
    return Result(f"Rehearsal of {study.name}, {campaigns:,} times", asdict(found), lines)
