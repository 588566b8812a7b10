"""A detector taught from 150 labels beside the stock recipe, on captions as a phone shows them.

    python -m benchmarks.detector POSTS [--topics pets,sports] [--mode exact] [--others 400]

POSTS has `caption` and `category`. A digest of its `creator`, or without one of its words, splits
it: half teaches, a quarter served to choose the method, and the last quarter is measured here.
Up to 50 of the 150 labels are on topic. A caption with no words counts as not on topic.
"""

import argparse
import hashlib
import tempfile
from contextlib import ExitStack
from pathlib import Path

import numpy as np

from benchmarks.accuracy import TOPICS, interval, on_a_phone, sample
from classifiers.checkpoints import fetch
from classifiers.cleaning import as_words
from classifiers.language import detect
from classifiers.local import LocalPool
from classifiers.recipe import probability
from classifiers.senses import Post
from classifiers.teaching import teach
from farm.base.inputs.table import read_table
from farm.config.classifier import Classifier

LABELS, ON_TOPIC, TEACHINGS, DRAWS = 150, 50, 5, 500


def cold_pool(stack, classifier, topic, senses=()):
    models = {role: fetch(name) for role, name in classifier.models(topic, senses).items()}
    recipe = classifier.recipe_for(topic, pictures="picture" in senses)
    cache = Path(stack.enter_context(tempfile.TemporaryDirectory()))
    return stack.enter_context(LocalPool(models, recipe, cache))


def results(calls):
    return [call.result() for call in list(calls)]


def quarter(caption, creator):
    key = creator or as_words(caption, english=detect(caption) in (None, "en")) or caption
    return hashlib.sha256(key.encode()).digest()[0] % 4


def taught_head(posts, on_topic, direction, seed):
    own = sample(np.flatnonzero(on_topic), ON_TOPIC, seed)
    labels = np.full(len(posts), np.nan)
    labels[own], labels[sample(np.flatnonzero(~on_topic), LABELS - len(own), seed)] = 1, 0
    return teach(posts, labels, [""] * len(posts), {"similarity": direction}, 0.01).heads["text"]


def recalls(scores, truth, seed):
    """Recall at 5% false positives: the sample's first, then its bootstrap draws."""
    rng = np.random.default_rng(seed)
    own, others = (
        np.vstack([part, rng.choice(part, (DRAWS, len(part)))])
        for part in (scores[truth], scores[~truth])
    )
    return (own > np.quantile(others, 0.95, axis=1, keepdims=True)).mean(axis=1)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("posts", type=Path)
    parser.add_argument("--topics", default=TOPICS)
    parser.add_argument("--mode", default="light")
    parser.add_argument("--others", type=int, default=400)
    options = parser.parse_args()
    table = read_table(options.posts, required=["caption", "category"], optional=["creator"])
    captions = np.array(list(map(on_a_phone, table.texts("caption"))), dtype=object)
    category = np.array(table.texts("category"))
    part = np.array(list(map(quarter, captions, table.texts("creator"))))
    stock, found = Classifier(mode=options.mode, sentiment="none"), {"stock": [], "detector": []}
    with ExitStack() as stack:
        pool = cold_pool(stack, stock, "any")
        embedded = zip(
            results(map(pool.embed, map(Post, captions[part < 2]))), category[part < 2], strict=True
        )
        posts, kinds = zip(*((post, kind) for post, kind in embedded if post.text), strict=True)
        for seed, topic in enumerate(options.topics.split(",")):
            pool.service.recipe = stock.recipe_for(topic)
            own = sample(captions[(part == 3) & (category == topic)], 100, seed)
            texts = own + sample(captions[(part == 3) & (category != topic)], options.others, seed)
            truth, unseen = (
                np.arange(len(texts)) < len(own),
                results(map(pool.embed, map(Post, texts))),
            )
            ways = {"stock": [[s.topic or 0 for s in results(map(pool.score, map(Post, texts)))]]}
            direction = pool.topic_direction("similarity", topic).result()
            ways["detector"] = [
                [probability(head.log_odds(p.embeddings, p.text)) if p.text else 0 for p in unseen]
                for draw in range(TEACHINGS)
                for head in [taught_head(posts, np.equal(kinds, topic), direction, draw)]
            ]
            for way, runs in ways.items():
                found[way].append(np.mean([recalls(np.array(r), truth, seed) for r in runs], 0))
                said = np.array(runs) > 0.5
                print(
                    f"{topic:8} {way:9} {found[way][-1][0]:.2f} at 5%; at its threshold "
                    f"{said[:, truth].mean():.2f} at {said[:, ~truth].mean():.1%} "
                    f"({len(own)} on topic)",
                    flush=True,
                )
    means = {way: np.mean(each, axis=0) for way, each in found.items()}
    for way, mean in means.items():
        print(f"mean recall at 5% false positives, {way}: {interval(mean)}")
    print(f"detector less stock: {interval(means['detector'] - means['stock'], '+.3f')}")
