"""`steps` and `export`."""

import warnings
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal, get_args

from farm.api.parameters import AnyPath, Help, Words, word_list
from farm.api.result import Result
from farm.errors import InputError, shorten, suggest

if TYPE_CHECKING:
    import pyarrow as pa

_Format = Literal["parquet", "csv", "jsonl"]


def steps(path: AnyPath, columns: Words | None = None) -> "pa.Table":
    """The steps of a run, an import, an export or one table, with one row for each item.

    A run may still be going on. Ask only for the `columns` that you need, to save memory.
    Steps that are not those which their run recorded come with a warning.
    """
    from farm.steps.integrity import warning_for
    from farm.steps.whole import whole_table

    path = Path(path)
    table = whole_table(path, word_list(columns))
    if warning := warning_for(path):
        warnings.warn(f"{path}: {warning}", stacklevel=2)
    return table


def export(
    run: Annotated[AnyPath, Help("A run, finished or not, or an import.")],
    out: Annotated[AnyPath, Help("A new or empty folder for the export.")],
    *,
    format: Annotated[_Format, Help("The format of the tables.")] = "parquet",
    arm: Annotated[Words | None, Help("Only these arms.")] = None,
    lab: Annotated[Words | None, Help("Only these labs.")] = None,
    phase: Annotated[Words | None, Help("Only these phases.")] = None,
    no_text: Annotated[bool, Help("Leave out captions and transcripts.")] = False,
    keep_identities: Annotated[
        bool, Help("Keep creators' names, mentions, links and ids.")
    ] = False,
    keep_advertisers: Annotated[bool, Help("Keep advertisers' names, but no creator's.")] = False,
    keep_names: Annotated[bool, Help("Allow accounts named by handle or serial.")] = False,
    license: Annotated[
        str | None, Help("The dataset's licence, or its URL.", aliases=("--licence",))
    ] = None,
    creator: Annotated[Words | None, Help("Who made the dataset.")] = None,
) -> Result:
    """Write a run as a documented dataset, with creators' identities replaced."""
    from farm.export.dataset import ExportRequest, export_run
    from farm.progress import progress

    if format not in get_args(_Format):
        hint = suggest(format, get_args(_Format))
        raise InputError(f"--format: '{shorten(format)}' is unknown. {hint}")
    out = Path(out)
    request = ExportRequest(
        format=format,
        arms=word_list(arm),
        labs=word_list(lab),
        phases=word_list(phase),
        text=not no_text,
        identities=keep_identities,
        advertisers=keep_advertisers,
        names=keep_names,
        license=license,
        creators=word_list(creator),
    )
    with progress() as display:
        contents = export_run(Path(run), out, request, partial(display.items, "Steps"))
    manifest, rows = contents.manifest, contents.rows
    notes = [*contents.limits(), *contents.privacy()]
    facts = {"simulated": manifest.simulated, "finished": manifest.state == "finished"}
    wrote = (
        f"Wrote {rows['steps']:,} {'simulated steps' if manifest.simulated else 'steps'}, "
        f"{rows['sessions']:,} sessions and {rows['events']:,} events to {out}. Its README.md "
        "describes them."
    )
    options = contents.exported.model_dump()
    integrity = options.pop("run_integrity")
    facts |= {"integrity": integrity["status"], "final_hash": integrity["final_hash"]}
    data = {"out": str(out), **rows, **facts, **options, "notes": notes}
    return Result(f"Export of {run}, in {out}", data, [wrote, *notes])
