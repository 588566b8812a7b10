"""feedaudit verify"""

from dataclasses import asdict
from typing import Annotated

import typer

from farm.cli.options import JsonFlag, RunArgument
from farm.terminal import say, say_json


def verify(
    run: RunArgument,
    rebuild: Annotated[
        bool, typer.Option("--rebuild", help="First make the Parquet again from the journals.")
    ] = False,
    as_json: JsonFlag = False,
) -> None:
    """Check a run's journals, Parquet, manifest, seal and evidence against each other."""
    from farm.data.rebuild import rebuild_run
    from farm.run.verify import verify_run

    if rebuild:
        rebuild_run(run)
    result = verify_run(run)
    if as_json:
        say_json(asdict(result))
    else:
        ledger = f" {result.ledger_checked:,} were also compared with a virtual lab's ledger."
        say(
            f"{'OK' if result.ok else 'NOT OK'}: {result.steps:,} steps, {result.missing:,} "
            f"missing, {result.duplicated:,} duplicated, {result.mismatched:,} mismatched, "
            f"{result.unknown:,} in doubt.{ledger if result.ledger_checked else ''}"
        )
        if result.final_hash:
            say(f"Final hash: {result.final_hash}")
        if result.pending:
            say(f"{result.pending:,} more are on their way to the Parquet.")
        say(*(f"  {problem}" for problem in result.problems))
    raise typer.Exit(0 if result.ok else 1)
