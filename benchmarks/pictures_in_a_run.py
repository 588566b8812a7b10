"""How many of the caption's misses the picture removes, through a whole virtual run.

    python -m benchmarks.pictures_in_a_run COVERS.csv [--creators A,B]

The table has the columns creator, topic, caption and picture. Each cover is drawn under the app's
buttons and caption, photographed, cropped and embedded, as in any run. Every topic is then scored
from the stored steps, with the stock recipe and threshold: by the caption alone, which is the
baseline, and with the picture. A post counts once, however often it was shown. The sessions share
this process in place of Ray's actors.
"""

import argparse
import csv
import tempfile
from collections import Counter
from pathlib import Path

import numpy as np

from classifiers.senses import Post
from farm.audit.labels.virtual_truth import read_ledgers
from farm.audit.scoring.models import ask_all, local_pool
from farm.base.progress import progress
from farm.config.classifier import Classifier
from tests.bench import Bench

CLASSIFIER = Classifier(sentiment="none")
# Drawn at random, this many steps for each post show about four in five of them.
STEPS_A_POST = 1.5


def first_rows(covers, topic, folder, pool):
    """The first step that showed each cover, by the cover's number."""
    with (folder / "posts.csv").open("w", newline="") as file:
        rows = [(n, c["caption"], c["topic"], c["picture"]) for n, c in enumerate(covers)]
        csv.writer(file).writerows([("item_id", "caption", "category", "picture"), *rows])
    bench = Bench(
        folder / "run",
        goal={"topic": topic},
        senses=["caption", "picture"],
        steps=round(len(covers) * STEPS_A_POST / 2),
        arms=["control", "threshold"],
        world={"name": "unpersonalised", "ad_share": 0, "account_spread": 0},
        posts=folder / "posts.csv",
    )
    steps, first = bench.finish(models=pool), {}
    ledgers = read_ledgers(bench.folder.path, bench.manifest)
    for row in steps:
        first.setdefault(int(ledgers[row["account"]][row["step"]].item_id), row)
    return first


def flagged(rows, topic, pool, display):
    """Which posts pass by the caption, and which with the picture as well."""
    both = [
        Post(row["caption"], row["sound"], {"picture": row["picture_embedding"]}) for row in rows
    ]
    pool.service.recipe = CLASSIFIER.recipe_for(topic, pictures=True)
    ways = ([Post(post.caption, post.sound) for post in both], both)
    scores = [[s.topic for s in ask_all(pool.score, way, display)] for way in ways]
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
    options = parser.parse_args()
    with options.table.open(newline="") as file:
        covers = [
            cover | {"picture": options.table.absolute().parent / cover["picture"]}
            for cover in csv.DictReader(file)
            if not options.creators or cover["creator"] in options.creators.split(",")
        ]
    topics = [topic for topic, _ in Counter(cover["topic"] for cover in covers).most_common()]
    with (
        tempfile.TemporaryDirectory() as scratch,
        progress() as display,
        local_pool(CLASSIFIER, topics[0], display, senses=["picture"]) as pool,
    ):
        rows = first_rows(covers, topics[0], Path(scratch), pool)
        hits = {topic: flagged(rows.values(), topic, pool, display) for topic in topics}
    missing = sum(row["picture_embedding"] is None for row in rows.values())
    print(f"{len(rows)} of {len(covers)} covers were shown; {missing} gave no frame")
    truths = {t: np.array([covers[number]["topic"] == t for number in rows]) for t in topics}
    for topic in topics:
        print(line(topic, hits[topic], truths[topic]))
    print(line("all", *(np.hstack(list(by_topic.values())) for by_topic in (hits, truths))))


if __name__ == "__main__":
    main()
