"""feedaudit doctor"""

from pathlib import Path
from typing import Annotated

import typer

from farm.cli.options import USUAL_INVENTORY, JsonFlag
from farm.terminal import columns, say, say_json

_USUAL_CAMPAIGN = Path("campaign.yaml")
_STARTER = {
    "name": "doctor",
    "seed": 0,
    "goal": {"topic": "pets"},
    "accounts_per_arm": 8,
    "arms": {"driven": {"policy": "qlearning"}, "control": {"policy": "control"}},
}


def doctor(
    campaign: Annotated[
        Path | None, typer.Argument(help="The campaign file.", show_default="campaign.yaml, if any")
    ] = None,
    inventory: Annotated[
        Path | None, typer.Option(help="The inventory file.", show_default="inventory.yaml, if any")
    ] = None,
    models: Annotated[bool, typer.Option(help="Download, load and time the models.")] = True,
    swipe: Annotated[
        bool,
        typer.Option("--swipe", help="Skip three posts on each phone, to time their slide too."),
    ] = False,
    link: Annotated[
        str | None,
        typer.Option(
            help="A post's link to try, for `media: link`.",
            show_default="one on a phone's clipboard",
        ),
    ] = None,
    test_alerts: Annotated[
        bool, typer.Option("--test-alerts", help="Send a test to each lab's alerts and webhook.")
    ] = False,
    as_json: JsonFlag = False,
) -> None:
    """Check the host, the models and every phone, and say how to mend what is wrong."""
    from collections import Counter
    from dataclasses import asdict

    from farm.analysis.declaration import read_declared
    from farm.preflight.doctor import examine
    from farm.preflight.outside_checks import Trials
    from farm.preflight.phone_checks import Check
    from farm.progress import progress
    from farm.study.campaign import Campaign
    from farm.study.inventory import Inventory, read_inventory
    from farm.study.offers import check_offers

    campaign = campaign or (_USUAL_CAMPAIGN if _USUAL_CAMPAIGN.exists() else None)
    inventory = inventory or (USUAL_INVENTORY if USUAL_INVENTORY.exists() else None)
    study = read_declared(campaign) if campaign else Campaign.model_validate(_STARTER)
    labs = read_inventory(inventory) if inventory else Inventory.model_construct(labs=[])
    if campaign:
        check_offers(campaign, study, labs.labs)
    with progress() as display:
        checks = examine(
            study, labs, display, models=models, trials=Trials(link, test_alerts, swipe)
        )
    if inventory is None:
        checks.append(Check("host", "inventory", "warning", "none here", "Run `feedaudit init`."))
    results = Counter(check.result for check in checks)
    if as_json:
        say_json({"ok": not results["failed"], "checks": [asdict(check) for check in checks]})
    else:
        rows = [[check.subject, check.name, check.result, check.found] for check in checks]
        say(*columns(["of", "check", "result", "found"], rows), "", fold=False)
        advice: dict[tuple[str, str], list[str]] = {}
        for check in checks:
            if check.mend:
                advice.setdefault((check.name, check.mend), []).append(check.subject)
        say(*(f"{name} ({', '.join(of)}): {mend}" for (name, mend), of in advice.items()))
        say(f"{results['ok']} ok, {results['warning']} warnings, {results['failed']} failed.")
    raise typer.Exit(1 if results["failed"] else 0)
