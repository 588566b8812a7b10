"""feedaudit plan"""

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from farm.cli.options import USUAL_INVENTORY, InventoryOption, JsonFlag
from farm.terminal import columns, duration, say, say_json

if TYPE_CHECKING:
    from farm.preflight.forecast import Forecast
    from farm.preflight.preparation import Setup


def plan(
    campaign: Annotated[Path, typer.Argument(help="The campaign file.")],
    inventory: InventoryOption = USUAL_INVENTORY,
    as_json: JsonFlag = False,
) -> None:
    """Show the assignment, duration, footprint and smallest p. Touches no phone."""
    import time
    from dataclasses import asdict

    from farm.analysis.declaration import describe
    from farm.preflight.forecast import forecast
    from farm.preflight.preparation import read_setup
    from farm.study.digest import study_digest

    setup = read_setup(campaign, inventory)
    expected = forecast(setup, time.time())
    digest = study_digest(setup.campaign, setup.plan)
    declared = describe(setup.campaign)
    if as_json:
        assignments = [assignment.model_dump(exclude={"seed"}) for assignment in setup.plan]
        found = {"assignments": assignments, "declared": declared, "digest": digest}
        say_json(found | asdict(expected))
        return
    rows = [
        {"lab": a.lab, "wave": a.wave, "serial": a.serial, "account": a.account, "group": a.group}
        | {f"allotted {name}": a.attributes[name] for name in setup.campaign.allot}
        | {"arm": a.arm}
        for a in setup.plan
    ]
    names = [name for name in rows[0] if any(row[name] not in (None, 1) for row in rows)]
    say(*columns(names, [[row[name] for name in names] for row in rows]), fold=False)
    say("", *_sentences(setup, expected), declared, f"Digest, for preregistration: {digest}")
    say(*(f"Warning: {warning}" for warning in expected.warnings))


def _sentences(setup: "Setup", expected: "Forecast") -> Iterator[str]:
    labs = {lab.name: lab for lab in setup.inventory.labs}
    for name, hours in expected.hours.items():
        least, most = duration(hours.least * 3600), duration(hours.most * 3600)
        span = least if least == most else f"{least} to {most}"
        virtual = "" if labs[name].real_time else " of virtual time"
        yield f"Duration in lab '{name}': {span}{virtual}, with its caps and hours."
    for name, look in expected.looks.items():
        source = "as `doctor` timed it" if look.measured else "assumed"
        yield (
            f"A look in lab '{name}' must hold {look.read_s:.1f} s of reading ({source}) and "
            f"about {look.score_s:.1f} s of scoring. look_s is {setup.campaign.look_s:g}."
        )
    copies = f", and {expected.link_copies:,} link copies" if expected.link_copies else ""
    yield (
        f"Footprint of all {len(setup.plan)} accounts: {expected.items:,} items, "
        f"{expected.minutes.least:,.0f} to {expected.minutes.most:,.0f} minutes on screen, and at "
        f"most {expected.engagements.most:,.0f} engagements{copies}."
    )
    yield "Ranges run from no item on goal to every item; `feedaudit rehearse` narrows them."
    if expected.smallest_p is not None:
        yield f"Smallest attainable p: {expected.smallest_p:.2g}."
