"""feedaudit report"""

from pathlib import Path
from typing import Annotated

import typer

from farm.cli import analyze as asked
from farm.cli.options import JsonFlag
from farm.errors import InputError
from farm.terminal import say, say_json

EXAMPLES = 8


def report(
    path: asked.Source,
    out: Annotated[Path, typer.Option(help="The HTML file to write.")],
    figures: Annotated[
        Path | None, typer.Option(help="A folder to write each figure to, as SVG.")
    ] = None,
    examples: Annotated[
        int, typer.Option(min=0, max=100, help="How many on-goal items to show for each arm.")
    ] = EXAMPLES,
    screenshots: Annotated[
        bool, typer.Option("--screenshots", help="Show the examples' screens, which name creators.")
    ] = False,
    control: asked.Control = None,
    goal: asked.Goal = None,
    topic: asked.Topic = None,
    primary: asked.Primary = None,
    family: asked.Family = None,
    alpha: asked.Alpha = None,
    threshold: asked.Threshold = None,
    margin: asked.Margin = None,
    steps: asked.Steps = None,
    as_json: JsonFlag = False,
) -> None:
    """Write the findings, figures and methods as one self-contained HTML file."""
    _check_places(out, figures)
    findings = asked.find(
        path,
        steps,
        control=control,
        goal=goal,
        topic=topic,
        primary=primary,
        family=family,
        alpha=alpha,
        threshold=threshold,
        margin=margin,
    )
    from farm.report import as_json as machine
    from farm.report.page.writing import write_report

    drawn = write_report(findings, out, each=examples, screenshots=screenshots, figures_to=figures)
    if as_json:
        say_json(machine.as_json(findings) | {"report": str(out), "figures": list(map(str, drawn))})
    else:
        say(
            f"The report is in {out}", *[f"Its {len(drawn)} figures are in {figures}"] * bool(drawn)
        )


def _check_places(out: Path, figures: Path | None) -> None:
    # The ending also keeps a slip from writing over the steps or the manifest.
    if out.suffix.casefold() not in (".html", ".htm") or out.is_dir():
        raise InputError(f"--out: {out} must be a file whose name ends in .html.")
    for flag, folder in (("--out", out.parent), ("--figures", figures or out.parent)):
        nearest = next(p for p in (folder.absolute(), *folder.absolute().parents) if p.exists())
        if not nearest.is_dir():
            raise InputError(f"{flag}: {nearest} is a file, where a folder is needed.")
