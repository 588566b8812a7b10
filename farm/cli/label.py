"""feedaudit label"""

import shlex
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from farm.cli.options import JsonFlag
from farm.errors import InputError
from farm.terminal import say, say_json

if TYPE_CHECKING:
    from farm.labels.drawing import SampleRequest


def label(
    run: Annotated[Path, typer.Argument(help="A run or an export.")],
    out: Annotated[Path, typer.Option(help="A new .xlsx or .csv file.")] = Path("sheet.xlsx"),
    per_account: Annotated[
        int | None,
        typer.Option(min=5, help="Posts from each account: 25 at first. More enlarges the sample."),
    ] = None,
    oversample: Annotated[
        bool | None,
        typer.Option(help="Draw more of the high scores. Unless told, only for a rare goal."),
    ] = None,
    sentiment: Annotated[
        bool, typer.Option("--sentiment", help="Ask about sentiment, even if the goal has none.")
    ] = False,
    codebook: Annotated[
        Path | None, typer.Option(help="A text file of your own definitions and examples.")
    ] = None,
    show: Annotated[
        Literal["both", "caption", "audio"],
        typer.Option(help="Show only the caption, or only the transcript, to compare modalities."),
    ] = "both",
    screenshots: Annotated[bool, typer.Option(help="Include those that the run kept.")] = True,
    unlabelled: Annotated[
        bool, typer.Option("--unlabelled", help="Leave out items that have stored labels.")
    ] = False,
    again: Annotated[
        bool, typer.Option("--again", help="Put the sample and its labels aside, and draw anew.")
    ] = False,
    useful: Annotated[
        int | None,
        typer.Option(min=1, help="In place of the sample, this many posts to `teach` from."),
    ] = None,
    detector: Annotated[
        Path | None, typer.Option(help="With --useful: choose by this detector's scores.")
    ] = None,
    as_json: JsonFlag = False,
) -> None:
    """Write a blind random sample of each account's posts as a sheet for people to fill in."""
    from farm.inputs.text import read_text
    from farm.labels.drawing import SampleRequest, write_labelling_sheet
    from farm.labels.sheet import beside

    request = SampleRequest(
        per_account=per_account,
        oversample=oversample,
        again=again,
        sentiment=sentiment,
        show=show,
        screenshots=screenshots,
        unlabelled=unlabelled,
        definitions=read_text(codebook, limit=2**20) if codebook else "",
    )
    if useful:
        if per_account or oversample is not None or again or sentiment or show != "both":
            raise InputError("--useful draws no sample, so it takes no option of the sample's.")
        _write_useful(run, out, request, useful, detector, as_json)
        return
    if detector:
        raise InputError("--detector needs --useful. The random sample uses the run's own scores.")
    written = write_labelling_sheet(run, out, request)
    manifest, sample = written.manifest, written.sample
    paths = [str(path) for path in (out, *beside(out)) if path.exists()]
    posts = sum(len(account.drawn) for account in sample.accounts.values())
    if as_json:
        say_json(
            {
                "simulated": manifest.simulated,
                "files": paths,
                "rows": written.rows,
                "questions": written.questions,
                "screenshots": written.screenshots,
                "accounts": len(sample.accounts),
                "posts": posts,
                "oversampled": bool(sample.cuts),
                "draw": sample.draw,
            }
        )
        return
    items = "simulated items" if manifest.simulated else "items"
    weights = " High scores are oversampled; the weights stay with the run." if sample.cuts else ""
    say(
        f"Wrote {written.rows:,} {items} to {', '.join(paths)}",
        f"The sample holds {posts:,} posts from {len(sample.accounts):,} accounts, and a post that "
        f"was served twice has one row.{weights}",
    )
    if written.screenshots:
        say(f"The {written.screenshots:,} screenshots show creators, so share the sheet with care.")
    elif show == "both":
        say(
            "It has no screenshots, so labels will tell what the text says, not what a video shows."
        )
    if written.unreadable:
        say(f"Screenshots that could not be read: {written.unreadable:,}.")
    if manifest.state != "finished":
        say("The run is unfinished. If it takes more steps in this window, you must draw again.")
    say(
        "Give each labeller a copy, and nothing else from the run. Then: "
        f"feedaudit validate {shlex.quote(str(run))} SHEET..."
    )


def _write_useful(
    run: Path, out: Path, request: "SampleRequest", count: int, detector: Path | None, as_json: bool
) -> None:
    from farm.data.manifest import read_manifest
    from farm.labels.sheet import beside
    from farm.labels.useful import write_useful_sheet
    from farm.progress import progress
    from farm.study.classifier_flags import choose_classifier

    manifest, classifier = read_manifest(run), None
    if detector:
        _, classifier = choose_classifier(None, manifest.campaign, {"detector": str(detector)}, [])
    with progress() as display:
        rows = write_useful_sheet(
            run, out, request, count=count, classifier=classifier, display=display
        )
    paths = [str(path) for path in (out, *beside(out)) if path.exists()]
    if as_json:
        say_json({"simulated": manifest.simulated, "files": paths, "rows": rows})
        return
    items = "simulated items" if manifest.simulated else "items"
    say(
        f"Wrote {rows:,} {items} to {', '.join(paths)}",
        "They are no random sample, so their labels can teach but cannot validate. Once they are "
        f"filled in: feedaudit teach {shlex.quote(str(run))} SHEET... --out detector.json",
    )
