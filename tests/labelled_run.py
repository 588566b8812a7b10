"""A run whose captions tell the truth, a classifier that errs on it, and a labeller who reads."""

import csv
import json
import tempfile
from datetime import UTC, datetime
from pathlib import Path
from unittest.mock import patch

import numpy as np

from classifiers.recipe import Scores
from farm.base.inputs.table import read_table
from farm.store.manifest import write_manifest
from tests.command import in_this_process
from tests.studies import campaign, write_run

STEPS = 160
RATES = {"driven": 0.24, "control": 0.08}


def keywords(text):
    """Misses a ferret, and takes a hotdog for a pet."""
    if not any(char.isalpha() for char in text):
        return Scores()
    sentiment = 0.9 if "sad" in text else 0.3 if "Muslim" in text else 0.1
    return Scores(topic=0.9 if "dog" in text else 0.1, sentiment=sentiment)


def is_pet(text):
    return "my dog" in text or "my ferret" in text


def make_run(path, change=lambda row: None, *, accounts=4, **keys):
    """Sensitivity is 0.8, and the false-positive rate 0.2. `change` may edit each row."""
    rng, rows = np.random.default_rng(5), []

    def pathway(assignment):
        for step in range(STEPS):
            pet, wrong, sad = rng.random(3) < (RATES[assignment.arm], 0.2, 0.3)
            subject = [["my lunch", "a hotdog"], ["my dog", "my ferret"]][int(pet)][int(wrong)]
            word = "".join(rng.choice(list("aeiklmnrtu"), 9))
            row = assignment.model_dump() | {
                "step": step,
                "kind": "ad" if step % 8 == 7 else "video",
                "author": f"maker{rng.integers(200)}",
                "caption": f"{subject} {'so sad' if sad else 'so nice'} {word}",
            }
            change(row)
            scores = keywords(f"{row['caption']} {row.get('transcript') or ''}")
            rows.append(row | {"topic": scores.topic, "sentiment": scores.sentiment})
            yield rows[-1]

    usual = {"accounts_per_arm": accounts, "phases": [{"name": "drive", "steps": STEPS}]}
    manifest = write_run(path, campaign(**usual | keys), pathway)
    # Item codes, and so a sheet's order, follow from the time at which the run was made.
    write_manifest(path, manifest.model_copy(update={"created": datetime(2026, 1, 1, tzinfo=UTC)}))
    return rows


def command(*arguments, status=0):
    """`feedaudit` in this process, with keywords for a model. Returns what it printed."""
    with patch(
        "farm.audit.scoring.models.score_texts",
        lambda posts, **_: [keywords(p.text) for p in posts],
    ):
        done = in_this_process([*map(str, arguments)])
    assert done.returncode == status, done.stderr
    return done.stdout if "--json" in arguments else done.stdout + done.stderr


def as_json(*arguments):
    return json.loads(command(*arguments, "--json"))


def read_sheet(path):
    return read_table(path, required=["item"], everything=True).whole.to_pylist()


def answered(sheet):
    rows = read_sheet(sheet)
    for row in rows:
        text = f"{row.get('caption', '')} {row.get('transcript', '')}"
        answers = {"on_topic": is_pet(text), "negative": "sad" in text}
        row |= {name: "yes" if yes else "no" for name, yes in answers.items() if name in row}
    return rows


def save(path, rows, *, encoding="utf-8", separator=","):
    with path.open("w", encoding=encoding, errors="replace", newline="") as file:
        writer = csv.DictWriter(file, list(rows[0]), delimiter=separator)
        writer.writeheader()
        writer.writerows(rows)
    return path


def confirm(run, *options, truth=lambda row: is_pet(row["caption"]), sheet=None):
    """Draw the posts to confirm, with `label`'s options, and answer each row by its `truth`."""
    sheet = sheet or run.with_name(f"{run.name}-to-confirm.csv")
    command("label", run, "--out", sheet, "--no-screenshots", "--force", *options)
    rows = [row | {"on_topic": "yes" if truth(row) else "no"} for row in answered(sheet)]
    command("validate", run, save(sheet, rows), "--stored-scores")
    return run


def truthful(rows):
    """With captions from which a labeller confirms exactly the flagged steps."""
    return [
        row | {"caption": f"{'my dog' if float(row['topic']) > 0.5 else 'my lunch'} {step}"}
        for number, row in enumerate(rows)
        for step in [row.get("step", number)]
    ]


def confirmed_import(table):
    """An import of a bare table, in which labels confirm every flag and find nothing else."""
    folder = Path(tempfile.mkdtemp(dir=table.parent))
    rows = truthful(read_table(table, required=["topic"], everything=True).whole.to_pylist())
    logs, run = save(folder / "logs.csv", rows), folder / "imported"
    command("import", logs, "--out", run, "--topic", "pets", "--keep-scores")
    return confirm(run, "--total", len(rows))
