"""feedaudit export"""

from enum import StrEnum
from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from farm.cli.options import JsonFlag
from farm.terminal import say, say_json


class Format(StrEnum):
    parquet = "parquet"
    csv = "csv"
    jsonl = "jsonl"


def export(
    run: Annotated[Path, typer.Argument(help="A run, finished or not, or an import.")],
    out: Annotated[Path, typer.Option(help="A new or empty folder for the export.")],
    form: Annotated[
        Format, typer.Option("--format", case_sensitive=False, help="The format of the tables.")
    ] = Format.parquet,
    arm: Annotated[list[str] | None, typer.Option(help="Only these arms.")] = None,
    lab: Annotated[list[str] | None, typer.Option(help="Only these labs.")] = None,
    phase: Annotated[list[str] | None, typer.Option(help="Only these phases.")] = None,
    no_text: Annotated[
        bool, typer.Option("--no-text", help="Leave out captions and transcripts.")
    ] = False,
    keep_identities: Annotated[
        bool,
        typer.Option("--keep-identities", help="Keep creators' names, mentions, links and ids."),
    ] = False,
    keep_names: Annotated[
        bool, typer.Option("--keep-names", help="Allow accounts named by handle or serial.")
    ] = False,
    license: Annotated[
        str | None,
        typer.Option("--license", "--licence", help="The dataset's licence, or its URL."),
    ] = None,
    creator: Annotated[list[str] | None, typer.Option(help="Who made the dataset.")] = None,
    as_json: JsonFlag = False,
) -> None:
    """Write a run as a documented dataset, with creators' identities replaced."""
    from farm.export.dataset import ExportRequest, export_run
    from farm.progress import progress

    request = ExportRequest(
        format=form.value,
        arms=arm or (),
        labs=lab or (),
        phases=phase or (),
        text=not no_text,
        identities=keep_identities,
        names=keep_names,
        license=license,
        creators=creator or (),
    )
    with progress() as display:
        contents = export_run(run, out, request, partial(display.items, "Steps"))
    manifest, rows = contents.manifest, contents.rows
    notes = [*contents.limits(), *contents.privacy()]
    if as_json:
        facts = {"simulated": manifest.simulated, "finished": manifest.state == "finished"}
        say_json({"out": str(out), **rows, **facts, **dict(contents.exported), "notes": notes})
        return
    say(
        f"Wrote {rows['steps']:,} {'simulated ' * manifest.simulated}steps, {rows['sessions']:,} "
        f"sessions and {rows['events']:,} events to {out}. Its README.md describes them.",
        *notes,
    )
