"""`label`: a run's sample, drawn once and kept, and a blind sheet of it."""

import os
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from farm.audit.labels import sampling, store
from farm.audit.labels.codebook import codebook
from farm.audit.labels.posts import Posts, intact_study, window_posts
from farm.audit.labels.sheet import Row, Sheet, check_free, write_sheet
from farm.audit.labels.store import Modality, Question, Sample
from farm.base import files
from farm.base.errors import InputError
from farm.store.columns import SCORED_TEXTS
from farm.store.manifest import Manifest, read_manifest
from farm.store.steps.dataset import open_dataset
from farm.store.steps.feeds import goal_score

_SHOWN = {
    "caption": ("caption",),
    "audio": ("transcript",),
    "both": ("caption", "transcript", "sound"),
}


@dataclass(frozen=True, kw_only=True)
class SampleRequest:
    """None keeps what the stored sample has, or takes the default for a new one."""

    per_account: int | None = None
    oversample: bool | None = None
    again: bool = False
    sentiment: bool = False
    show: Modality = "both"
    screenshots: bool = True
    unlabelled: bool = False
    definitions: str = ""
    in_console: bool = False


@dataclass(frozen=True, kw_only=True)
class Written:
    manifest: Manifest
    sample: Sample
    questions: list[Question]
    rows: int
    screenshots: int
    unreadable: int


@dataclass(frozen=True, kw_only=True)
class Draw:
    """A sample and what labellers are shown of it. `stored` is the sample that the run had."""

    manifest: Manifest
    stored: Sample | None
    sample: Sample
    sheet: Sheet


def write_labelling_sheet(path: Path, out: Path, request: SampleRequest) -> Written:
    check_free(out)
    draw = draw_sheet(path, request)
    place = path / store.FOLDER if (path / store.FOLDER).exists() else path
    if draw.sample != draw.stored and not os.access(place, os.W_OK):
        raise InputError(
            f"{path}: it is read-only, and a sheet's sample must be stored with its run. Draw the "
            "sheet from a copy that you can write to."
        )
    with files.replacing(out) as draft:
        shown = write_sheet(draw.sheet, out, draft)
        keep_sample(path, draw)
    return Written(
        manifest=draw.manifest,
        sample=draw.sample,
        questions=list(draw.sheet.questions),
        rows=len(draw.sheet.rows),
        screenshots=shown,
        unreadable=sum(row.screenshot is not None for row in draw.sheet.rows) - shown,
    )


def keep_sample(path: Path, draw: Draw) -> None:
    if draw.stored and draw.stored.draw != draw.sample.draw:
        _put_aside(path / store.FOLDER, draw.stored.draw)
    if draw.sample != draw.stored:
        store.write_stored(path / store.FOLDER / store.SAMPLE, draw.sample)


def draw_sheet(path: Path, request: SampleRequest) -> Draw:
    """This stores nothing."""
    manifest = read_manifest(path)
    if manifest.imported and not manifest.imported.goal_stated:
        raise InputError(
            f"{path}: it was imported with no goal, so there is nothing to ask a labeller. Import "
            "it with --topic or --sentiment, and --keep-scores if the table has scores of its own."
        )
    study = intact_study(path)
    posts = window_posts(study, manifest, ("session_id", "arm", "item_id", "sound", *SCORED_TEXTS))
    if not len(posts):
        window = study.schedule.window_words
        raise InputError(f"{path}: no scored post yet in {window}, from which the sample comes.")
    texts = {
        "caption": posts.captions(),
        "transcript": posts.table.texts("transcript"),
        # An export has pseudonyms for sounds, which tell a labeller nothing.
        "sound": posts.table.texts("sound") if manifest.kind != "export" else [""] * len(posts),
    }
    pictures = screenshots(path, posts)
    # Two videos may share all their text, so only the platform's id joins two pictures.
    ids = posts.table.texts("item_id")
    looks = [
        repr((ids[row] or pictures[row], *(column[row] for column in texts.values())))
        for row in range(len(posts))
    ]
    stored = sampling.read_sample(path, manifest)
    sample = _sample(path, manifest, posts, looks, stored, request)

    goal = manifest.campaign.goal
    questions: list[Question] = ["on_topic"] if goal.topic else []
    if goal.sentiment or request.sentiment:
        questions.append("negative")
    done = _done(path, questions, request.show) if request.unlabelled else set()
    whole = request.show == "both"
    rows = [
        Row(
            item=code if whole else f"{code}-{request.show}",
            texts={name: texts[name][row] for name in _SHOWN[request.show]},
            screenshot=pictures[row] if whole and request.screenshots else None,
        )
        # Codes are digests, so their order says nothing of account, time or score.
        for code, row in sorted(sampling.code_rows(sample, posts).items())
        if code not in done and (whole or texts[_SHOWN[request.show][0]][row])
    ]
    if not rows:
        reason = "is still unlabelled" if done else f"has a {_SHOWN[request.show][0]}"
        raise InputError(f"{path}: no item in the sample {reason}, so the sheet would be empty.")
    book = codebook(
        questions,
        topic=goal.topic,
        own=request.definitions,
        simulated=manifest.simulated,
        in_console=request.in_console,
    )
    sheet = Sheet(rows=rows, questions=questions, codebook=book)
    return Draw(manifest=manifest, stored=stored, sample=sample, sheet=sheet)


def screenshots(path: Path, posts: Posts) -> list[Path | None]:
    places = zip(posts.table.texts("session_id"), posts.step.tolist(), strict=True)
    dataset = open_dataset(path)
    return [dataset.screenshot(session, step) for session, step in places]


def _sample(
    path: Path,
    manifest: Manifest,
    posts: Posts,
    looks: list[str],
    stored: Sample | None,
    request: SampleRequest,
) -> Sample:
    if stored is None or request.again:
        return sampling.draw_sample(
            manifest,
            posts,
            looks,
            per_account=request.per_account or sampling.PER_ACCOUNT,
            cuts=_cuts(manifest, posts, request.oversample),
            draw=stored.draw + 1 if stored else 1,
        )
    size, problem = request.per_account or stored.per_account, None
    if sampling.outgrown(stored, posts):
        problem = "was drawn before the run's latest steps, or from another window"
    elif size < stored.per_account:
        problem = f"has {stored.per_account} posts an account, and can only grow"
    elif request.oversample not in (None, bool(stored.cuts)):
        problem = "oversamples by score" if stored.cuts else "does not oversample"
    if problem:
        raise InputError(
            f"{path}: its stored sample {problem}. --again draws a new one, which earlier sheets "
            "will not match."
        )
    if size == stored.per_account:
        return stored
    return sampling.draw_sample(
        manifest, posts, looks, per_account=size, cuts=stored.cuts, draw=stored.draw, earlier=stored
    )


def _cuts(manifest: Manifest, posts: Posts, oversample: bool | None) -> list[float]:
    goal = manifest.campaign.agent_goal()
    scores, arms = goal_score(posts.scores, goal), np.array(posts.table.texts("arm"))
    if oversample is None:
        rarest = min((scores[arms == arm] > goal.threshold).mean() for arm in np.unique(arms))
        oversample = bool(rarest < sampling.RARE)
    return sampling.score_cuts(scores, goal.threshold) if oversample else []


def _done(path: Path, questions: list[Question], modality: Modality) -> set[str]:
    labels = [label for label in store.stored_labels(path) if label.modality == modality]
    return set.intersection(
        *({label.item for label in labels if label.question == asked} for asked in questions)
    )


def _put_aside(folder: Path, draw: int) -> None:
    (earlier := folder / f"draw-{draw}").mkdir(exist_ok=True)
    for name in (store.LABELLERS, store.VALIDATION, store.ANSWERS, store.SAMPLE):
        if (folder / name).exists():
            (folder / name).replace(earlier / name)
