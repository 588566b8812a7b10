"""What the picture adds to the caption, at the stock threshold.

    python -m benchmarks.pictures COVERS [--creators c1,c2] [--each 40] [--screen-text]

COVERS has `caption`, `picture` (a path from the table's folder), `topic` and `creator`. Each
topic is asked of every chosen post, and the posts of other topics give its false positives.
"""

import argparse
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks.accuracy import on_a_phone, passes
from benchmarks.detector import results
from classifiers.senses import Post
from farm.audit.scoring.models import local_pool
from farm.base.inputs.table import read_table
from farm.base.progress import progress
from farm.config.classifier import Classifier

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("covers", type=Path)
    parser.add_argument("--creators", help="only these, such as those that nothing was tuned on")
    parser.add_argument("--each", type=int, default=40, help="posts of each creator")
    parser.add_argument("--mode", default="light")
    parser.add_argument("--screen-text", action="store_true")
    options = parser.parse_args()
    table = read_table(options.covers, required=["caption", "picture", "topic", "creator"])
    creators = np.array(table.texts("creator"))
    chosen = options.creators.split(",") if options.creators else np.unique(creators)
    rows = np.hstack([np.flatnonzero(creators == name)[: options.each] for name in chosen])
    captions, names, topics = (
        np.array(table.texts(name), dtype=object)[rows] for name in ("caption", "picture", "topic")
    )
    captions, files = list(map(on_a_phone, captions)), [options.covers.parent / n for n in names]
    classifier, nothing = Classifier(mode=options.mode, sentiment="none"), [None] * len(rows)
    with progress() as display, local_pool(classifier, "any", display, senses=["picture"]) as pool:
        pictures = results(map(partial(pool.read, "picture"), files))
        ways = {
            "caption": (captions, nothing, nothing),
            "picture": (nothing, pictures, nothing),
            "both": (captions, pictures, nothing),
        }
        if options.screen_text:
            words = results(map(partial(pool.read, "screen_text"), files))
            ways["caption, screen text"] = captions, nothing, words
            ways["all three"] = captions, pictures, words
        found = {way: [] for way in ways}
        for topic in sorted(set(topics)):
            pool.service.recipe = classifier.recipe_for(topic, pictures=True)
            for way, columns in ways.items():
                posts = zip(*columns, strict=True)
                calls = (
                    pool.score(Post(c, None, {"picture": p, "screen_text": w})) for c, p, w in posts
                )
                said = passes(results(calls), "topic")
                found[way].append((said[topics == topic].mean(), said[topics != topic].mean()))
                print(
                    "{:12} {:21} {:.2f} at {:.1%}".format(topic, way, *found[way][-1]), flush=True
                )
    missed = 1 - np.mean(found["caption"], axis=0)[0]
    print(f"\n{len(rows)} posts of {len(chosen)} creators; means over topics")
    for way, each in found.items():
        recall, false = np.mean(each, axis=0)
        gone = 1 - (1 - recall) / missed if missed else 0
        print(f"{way:21} recall {recall:.2f} at {false:.1%}; the caption's misses gone: {gone:.0%}")
