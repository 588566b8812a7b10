"""How many of the caption's misses the picture removes, through a whole virtual run.

    python benchmarks/pictures_in_a_run.py COVERS.csv [--creators A,B] [--out FOLDER]

The table has the columns creator, topic, caption and picture. Each cover is drawn under the app's
buttons and caption, photographed, cropped and embedded, as in any run. Every topic is then scored
from the stored steps, with the stock recipe and threshold: by the caption alone, which is the
baseline, and with the picture. A post counts once, however often it was shown.
"""

import argparse
import csv
import json
import os
import subprocess
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

import numpy as np

import feedaudit
from classifiers.senses import Post
from farm.audit.labels.virtual_truth import read_ledgers
from farm.audit.scoring.models import ask_all, local_pool
from farm.base.progress import progress
from farm.store.manifest import read_run

COMMAND = Path(sys.executable).with_name("feedaudit")
# Drawn at random, this many steps for each post show about four in five of them.
STEPS_A_POST = 1.5


def run_covers(covers, topic, folder):
    with (folder / "posts.csv").open("w", newline="") as file:
        rows = [(n, c["caption"], c["topic"], c["picture"]) for n, c in enumerate(covers)]
        csv.writer(file).writerows([("item_id", "caption", "category", "picture"), *rows])
    campaign = {
        "name": "covers",
        "seed": 1,
        "goal": {"topic": topic},
        "senses": ["caption", "picture"],
        "accounts_per_arm": 1,
        "phases": [{"name": "drive", "steps": round(len(covers) * STEPS_A_POST / 2)}],
        "arms": {"skipping": {"policy": "control"}, "liking": {"policy": "threshold"}},
        "classifier": {"sentiment": "none"},
    }
    world = {"name": "unpersonalised", "ad_share": 0, "account_spread": 0}
    lab = {"name": "lab", "virtual": {"phones": 2, "world": world, "catalogue": "posts.csv"}}
    (folder / "campaign.yaml").write_text(json.dumps(campaign))
    (folder / "inventory.yaml").write_text(json.dumps({"labs": [lab]}))
    command = [COMMAND, "run", "campaign.yaml", "--inventory", "inventory.yaml", "--out", "run"]
    subprocess.run(command, cwd=folder, check=True)


def first_rows(run):
    """The first step that showed each cover, by the cover's number."""
    ledgers, rows = read_ledgers(run, read_run(run)), {}
    for row in feedaudit.steps(run).to_pylist():
        rows.setdefault(int(ledgers[row["account"]][row["step"]].item_id), row)
    return rows


def flagged(run, rows, topics):
    """For each topic, which posts pass by the caption, and which with the picture as well."""
    campaign = read_run(run).campaign
    classifier, goal = campaign.classifier, campaign.goal.topic
    yield goal, passing([[row[name] for row in rows] for name in ("decision_topic", "topic")])
    both = [
        Post(row["caption"], row["sound"], {"picture": row["picture_embedding"]}) for row in rows
    ]
    ways = ([Post(post.caption, post.sound) for post in both], both)
    with progress() as display, local_pool(classifier, goal, display, senses=["picture"]) as pool:
        for topic in (topic for topic in topics if topic != goal):
            pool.service.recipe = classifier.recipe_for(topic, pictures=True)
            scores = [[s.topic for s in ask_all(pool.score, way, display)] for way in ways]
            yield topic, passing(scores)


def passing(scores):
    return np.array(scores, dtype=float) >= 0.5


def line(name, hits, truth):
    recall, false = hits[:, truth].mean(axis=1), hits[:, ~truth].mean(axis=1)
    missed = (~hits[:, truth]).sum(axis=1)
    return (
        f"{name:14} recall {recall[0]:.2f} -> {recall[1]:.2f}   misses {missed[0]:3} -> "
        f"{missed[1]:3} of {truth.sum():3}   false positives {false[0]:.1%} -> {false[1]:.1%}"
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("table", type=Path)
    parser.add_argument("--creators", help="only these, such as those that nothing was tuned on")
    parser.add_argument(
        "--out", type=Path, help="keep the run and its cache here, and go on with them"
    )
    options = parser.parse_args()
    with options.table.open(newline="") as file:
        covers = [
            cover | {"picture": options.table.absolute().parent / cover["picture"]}
            for cover in csv.DictReader(file)
            if not options.creators or cover["creator"] in options.creators.split(",")
        ]
    topics = [topic for topic, _ in Counter(cover["topic"] for cover in covers).most_common()]
    with tempfile.TemporaryDirectory() as scratch:
        folder = (options.out or Path(scratch)).absolute()
        folder.mkdir(exist_ok=True)
        os.environ["FEEDAUDIT_CACHE"] = str(folder / "cache")
        if (run := folder / "run").exists():
            subprocess.run([COMMAND, "resume", run], check=True)
        else:
            run_covers(covers, topics[0], folder)
        rows = first_rows(run)
        missing = sum(row["picture_embedding"] is None for row in rows.values())
        print(f"{len(rows)} of {len(covers)} covers were shown; {missing} gave no frame")
        hits = {}
        truths = {t: np.array([covers[number]["topic"] == t for number in rows]) for t in topics}
        for topic, found in flagged(run, list(rows.values()), topics):
            hits[topic] = found
            print(line(topic, hits[topic], truths[topic]))
        together = (np.hstack([by_topic[t] for t in topics]) for by_topic in (hits, truths))
        print(line("all", *together))
        began = time.perf_counter()
        command = [COMMAND, "analyze", run, "--topic", "gardening"]
        subprocess.run(command, check=True, capture_output=True)
        print(f"analyze --topic, for a new topic: {time.perf_counter() - began:.0f} s")


if __name__ == "__main__":
    main()
