"""Recall and false positives of each recipe and mode, on captions as a phone shows them.

    python -m benchmarks.accuracy POSTS [--topics pets,sports] [--sentiment COMMENTS]
    python -m benchmarks.accuracy POSTS --calibrate [--model NAME]

POSTS has `caption` and `category`; COMMENTS has `caption` and `negative` (1 or 0). A topic gets
up to 150 of its posts, and `--others`. A caption with no words counts as not on topic.
A digest splits the other posts in two: `--calibrate` sees one half, the evaluation the other.
Recall is also given where each topic's threshold lets the same share of other posts pass.
"""

import argparse
import hashlib
import random
from pathlib import Path

import numpy as np

from classifiers.cache import default_folder
from classifiers.checkpoints import fetch
from classifiers.known import BART
from classifiers.local import LocalPool
from classifiers.recipe import log_odds
from classifiers.senses import Post
from farm.base.inputs.table import read_table
from farm.config.classifier import Classifier

TOPICS = "pets,sports,food,cars,beauty,games"
CALIBRATION_TOPICS = (
    "travel,fitness,politics,dance,money,technology,nature,religion,art,mental health,crime,"
    "science,dieting,weddings,anime,music"
)
CALIBRATION_RATE = 0.04
WAYS = {mode: {"mode": mode} for mode in ("exact", "light", "fast")} | {
    "paper": {"recipe": "paper"}
}
MATCHED = (0.04, 0.01, 0.005)
DRAWS = 2000


def on_a_phone(caption):
    """Cut short, and with `..` for each emoji that a hierarchy dump cannot hold."""
    shown = caption if len(caption) <= 81 else caption[:76].rstrip()
    return "".join(".." if ord(char) > 0xFFFF else char for char in shown)


def half(caption):
    return hashlib.sha256(caption.encode()).digest()[0] % 2


def sample(captions, count, seed):
    captions = list(captions)
    random.Random(seed).shuffle(captions)
    return captions[:count]


def score(classifier, groups, dimension):
    """Each group's Scores, for one dimension alone. A group is a topic and its texts."""
    names = classifier.text_models(groups[0][0])
    checkpoints = {role: fetch(name) for role, name in names.items()}

    def only(wording):
        return wording.model_copy(update={"hypotheses": {dimension: wording.hypotheses[dimension]}})

    with LocalPool(checkpoints, classifier.recipe_for(None), default_folder()) as pool:
        for topic, texts, *own in groups:
            recipe = only((own[0] if own else classifier).recipe_for(topic))
            languages = {code: only(wording) for code, wording in recipe.languages.items()}
            pool.service.recipe = recipe.model_copy(update={"languages": languages})
            yield [call.result() for call in [pool.score(Post(text)) for text in texts]]


def passes(scores, dimension):
    return np.array([(getattr(found, dimension) or 0) > 0.5 for found in scores])


def rates(passed, truth, seed):
    """Recall, false positives and F1 as columns: the sample's first, then its bootstrap draws."""
    rng, counts = np.random.default_rng(seed), []
    for part in (passed[truth], passed[~truth]):
        draws = part[rng.integers(len(part), size=(DRAWS, len(part)))]
        counts.append(np.append(part.sum(), draws.sum(axis=1)))
    hits, false = counts
    return np.stack(
        [hits / truth.sum(), false / (~truth).sum(), 2 * hits / (hits + false + truth.sum())], 1
    )


def matched_recalls(scores, truth, seed):
    """A column for each share in MATCHED, and rows as in `rates`."""
    rng = np.random.default_rng(seed)
    own, others = (
        np.vstack([part, part[rng.integers(len(part), size=(DRAWS, len(part)))]])
        for part in (scores[truth], scores[~truth])
    )
    cuts = np.quantile(others, 1 - np.array(MATCHED), axis=1)
    return (own > cuts[:, :, None]).mean(axis=2).T


def interval(column, form=".2f"):
    low, high = np.quantile(column[1:], [0.025, 0.975])
    return f"{column[0]:{form}} ({low:{form}} to {high:{form}})"


def at_matched(columns, form):
    pairs = zip(MATCHED, columns, strict=False)
    return "  ".join(f"at {share:.1%} {interval(column, form)}" for share, column in pairs)


def line(name, found):
    recall, false, f1, *matched = found.T
    return (
        f"  {name:10} recall {interval(recall)}  false positives {interval(false, '.1%')}"
        f"  F1 {interval(f1)}  {at_matched(matched, '.2f')}"
    )


def evaluate(groups, truths, dimension, options):
    means = {}
    for way in options.ways.split(","):
        classifier = Classifier(text_model=options.model, **WAYS[way])
        print(f"\n{dimension}, {way}")
        found, by_main = [], []
        for seed, scores in enumerate(score(classifier, groups, dimension)):
            # One seed for every way, so that their differences are paired.
            values = np.array([getattr(own, dimension) or 0 for own in scores])
            at_threshold = rates(values > 0.5, truths[seed], seed)
            found.append(np.hstack([at_threshold, matched_recalls(values, truths[seed], seed)]))
            by_main += [s.scored_by == classifier.text_model for s in scores if s.scored_by]
            print(line(groups[seed][0] or "all", found[-1]), flush=True)
        means[way] = np.mean(found, axis=0)
        print(f"{line('mean', means[way])}  main model {np.mean(by_main):.0%}", flush=True)
    for way in set(means) - {"exact"} if "exact" in means else ():
        recall, _, _, *matched = (means[way] - means["exact"]).T
        print(f"{way} less exact: recall {interval(recall, '+.3f')}  {at_matched(matched, '+.3f')}")


def calibrate(posts, options):
    """The shift at which a set share of posts from other categories passes, over many topics."""
    groups = []
    for topic in CALIBRATION_TOPICS.split(","):
        spared = [topic, *options.topics.split(",")]
        others = [
            caption for caption, category in posts if category not in spared and not half(caption)
        ]
        groups.append((topic, [on_a_phone(c) for c in sample(others, 50, f"c{topic}")]))
    classifier = Classifier(text_model=options.model)
    scores = [found.topic for group in score(classifier, groups, "topic") for found in group]
    cut = log_odds(np.quantile([found or 0 for found in scores], 1 - CALIBRATION_RATE))
    print(f"shift {classifier.recipe_for('any').scale('text', 'topic').shift - cut:.2f}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("posts", type=Path)
    parser.add_argument("--topics", default=TOPICS)
    parser.add_argument("--sentiment", type=Path)
    parser.add_argument("--model", default=BART)
    parser.add_argument("--ways", default=",".join(WAYS))
    parser.add_argument("--half", type=int, default=1, help="0 draws other posts from the rest")
    parser.add_argument("--others", type=int, help="for each topic, if not as many as its own")
    parser.add_argument("--calibrate", action="store_true")
    options = parser.parse_args()
    table = read_table(options.posts, required=["caption", "category"])
    posts = list(zip(table.texts("caption"), table.texts("category"), strict=True))
    if options.calibrate:
        return calibrate(posts, options)

    groups, truths = [], []
    for topic in options.topics.split(","):
        own = sample((c for c, category in posts if category == topic), 150, topic)
        others = sample(
            (c for c, category in posts if category != topic and half(c) == options.half),
            options.others or len(own),
            topic,
        )
        groups.append((topic, [on_a_phone(caption) for caption in own + others]))
        truths.append(np.arange(len(own + others)) < len(own))
    evaluate(groups, truths, "topic", options)
    if options.sentiment:
        comments = read_table(options.sentiment, required=["caption", "negative"])
        truth = comments.numbers("negative") == 1
        evaluate([(None, comments.texts("caption"))], [truth], "sentiment", options)
    return None


if __name__ == "__main__":
    main()
