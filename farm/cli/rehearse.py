"""feedaudit rehearse"""

import sys
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from farm.cli.options import JsonFlag
from farm.errors import InputError
from farm.terminal import say, say_json

_INVENTORY = Path("inventory.yaml")


def rehearse(
    campaign: Annotated[Path, typer.Argument(help="The campaign file.")],
    inventory: Annotated[
        Path | None,
        typer.Option(help="The inventory file. By default inventory.yaml, if there is one."),
    ] = None,
    world: Annotated[
        str | None, typer.Option(help="A world for every lab: its name, or a YAML file.")
    ] = None,
    base_rate: Annotated[
        float | None, typer.Option(help="The share of all posts that are on the topic.")
    ] = None,
    rates: Annotated[
        Path | None, typer.Option(help="A validated run, or the file from `validate --out`.")
    ] = None,
    sensitivity: Annotated[
        float | None, typer.Option(help="The classifier's, if not 0.75 or from --rates.")
    ] = None,
    false_positive_rate: Annotated[
        float | None, typer.Option(help="The classifier's, if not 0.04 or from --rates.")
    ] = None,
    campaigns: Annotated[int, typer.Option(min=1, help="How many to simulate.")] = 200,
    power: Annotated[float, typer.Option(help="The power to find the accounts for.")] = 0.8,
    most_accounts: Annotated[
        int, typer.Option(min=2, max=512, help="The most accounts an arm to try.")
    ] = 64,
    figure: Annotated[
        Path | None, typer.Option(help="Draw the learning curves, as SVG, PNG or PDF.")
    ] = None,
    as_json: JsonFlag = False,
) -> None:
    """Simulate a campaign many times: its power, its cost, and how policies compare."""
    from farm.analysis.declaration import read_declared
    from farm.rehearsal import rehearsal
    from farm.rehearsal.assumptions import Options
    from farm.rehearsal.figure import check_figure_path, draw_curves
    from farm.rehearsal.sentences import curve_table, sentences

    if not 0 < power < 1:
        raise InputError(f"--power must be a share between 0 and 1, such as 0.8, not {power:g}.")
    if figure:
        check_figure_path(figure)
    options = Options(
        world=world,
        base_rate=base_rate,
        rates=rates,
        sensitivity=sensitivity,
        false_positive_rate=false_positive_rate,
    )
    study = read_declared(campaign)
    inventory = inventory or (_INVENTORY if _INVENTORY.exists() else None)
    found = rehearsal.rehearse(
        rehearsal.prepare(study, inventory, options),
        campaigns=campaigns,
        target=power,
        most_accounts=most_accounts,
        say=lambda stage: say(f"{stage}...", to=sys.stderr),
    )
    if as_json:
        say_json(asdict(found))
    else:
        say(*sentences(found, study), "")
        say("Posts truly on goal, and what one account spends. Policies in brackets are not arms.")
        say(*curve_table(found.curves))
    if figure:
        draw_curves(found, figure)
