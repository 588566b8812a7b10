"""Each way of scoring beside one pipeline call an item, and beside the library's sorted batches.

    python -m benchmarks.scoring TABLE [--captions 96] [--ways default,detector] [--whole]
    python -m benchmarks.scoring TABLE --pictures 16

TABLE needs a column `caption`, or `picture`. The items are distinct and every cache is cold, so
nothing is gained from repeats. OMP_NUM_THREADS sets the threads for all alike.

The pipeline always runs in float32. A processor with bfloat16 gets a row for each precision.
`--bfloat16` adds that row on any other, where it shows the scores' error and not the speed.
"""

import argparse
from contextlib import ExitStack
from functools import partial
from pathlib import Path

import numpy as np
import torch
from transformers import (
    AutoModel,
    AutoModelForSequenceClassification,
    AutoProcessor,
    AutoTokenizer,
    pipeline,
)

from benchmarks.accuracy import on_a_phone, sample
from benchmarks.detector import cold_pool, results
from benchmarks.timing import Stopwatch
from classifiers import clean, three_way
from classifiers.checkpoints import fetch
from classifiers.detector import Detector, Head, TaughtWith
from classifiers.known import BART, ENGLISH_SIMILARITY, PICTURE, SIGLIP
from classifiers.media import open_picture
from classifiers.precision import has_bfloat16
from classifiers.recipe import SENTIMENT, TOPIC, Recipe, log_odds
from classifiers.senses import Post
from classifiers.service import text_for
from farm.base.inputs.table import read_table
from farm.config.classifier import Classifier

WAYS = {
    "default": {},
    "exact": {"mode": "exact"},
    "paper": {"recipe": "paper"},
    "detector": {"sentiment": "none"},
}
TURN, BATCH = 32, 16
# These are through a turn too soon to be timed, so they get this many times the captions.
MORE = {"default": 4, "detector": 16}


def any_detector(topic):
    """Its time does not depend on its weights."""
    model = TaughtWith.of(fetch(ENGLISH_SIMILARITY), ENGLISH_SIMILARITY)
    head = Head(bias=0, weights={"similarity": [0.1] * 384})
    counts = {"on_topic_labels": 0, "other_labels": 0}
    return Detector(topic=topic, models={"similarity": model}, heads={"text": head}, **counts)


def pooled(pool, captions):
    return results(map(pool.score, map(Post, captions)))


def one_by_one(stock, topic, captions):
    hypotheses, scores = list(Recipe.paper(topic).hypotheses.values()), []
    for caption in captions:
        text = clean(caption, topic=topic)
        found = stock(text, hypotheses, hypothesis_template="{}", multi_label=True)
        scores.append([found["scores"][found["labels"].index(h)] for h in hypotheses])
    return scores


class SortedBatches:
    """The library's own models, given just what a classifier asks them. Cleaning is not timed."""

    def __init__(self, classifier, topic, captions):
        recipe, self.models = classifier.recipe_for(topic), []
        kind = getattr(torch, classifier.precision)
        for role, name in classifier.text_models(topic).items():
            folder, entails = fetch(name).folder, role in ("text", "small")
            layers = {"num_hidden_layers": max(three_way.LAYERS)} if role == "sentiment" else {}
            loader = AutoModelForSequenceClassification if entails else AutoModel
            scores = [SENTIMENT if role == "sentiment" else TOPIC]
            scores += [SENTIMENT] if role == "text" and not recipe.three_way else []
            asked = {
                caption: [
                    (text, recipe.hypotheses[score]) if entails else (text,)
                    for score in scores
                    if (text := text_for(Post(caption), recipe, score))
                ]
                for caption in captions
            }
            model = loader.from_pretrained(folder, dtype=kind, **layers)
            self.models.append((model, AutoTokenizer.from_pretrained(folder), asked))

    @torch.inference_mode()
    def __call__(self, captions):
        for model, tokenizer, asked in self.models:
            texts = [text for caption in captions for text in asked[caption]]
            texts.sort(key=lambda text: len(tokenizer(*text)["input_ids"]))
            for start in range(0, len(texts), BATCH):
                columns = map(list, zip(*texts[start : start + BATCH], strict=True))
                model(**tokenizer(*columns, padding=True, return_tensors="pt"))
        return []


def time_text(stack, options):
    topic, texts = options.topic, read_table(options.table, required=["caption"]).texts("caption")
    shown = texts if options.whole else map(on_a_phone, texts)
    distinct = {clean(text, topic=topic): text for text in shown}
    captions = sample((text for key, text in distinct.items() if key), len(distinct), 0)
    warm_up = ["A caption to warm up with #firstcall"]
    stock = pipeline("zero-shot-classification", model=str(fetch(BART).folder))
    ways, more = {"pipeline": partial(one_by_one, stock, topic)}, {"pipeline": 1}
    rows = [(name, name, "float32") for name in options.ways.split(",")]
    rows += [("bfloat16", "default", "bfloat16")] if options.bfloat16 else []
    for name, way, precision in rows:
        detector = any_detector(topic) if way == "detector" else None
        classifier = Classifier(detector=detector, precision=precision, **WAYS[way])
        ways[name] = partial(pooled, cold_pool(stack, classifier, topic))
        more[name] = more[f"{name}, library"] = MORE.get(way, 1)
        if not detector and (precision == "float32" or has_bfloat16()):
            asked = warm_up + captions[: options.captions * more[name]]
            ways[f"{name}, library"] = SortedBatches(classifier, topic, asked)
    for way in ways.values():
        way(warm_up)
    watch, found = Stopwatch(), {name: [] for name in ways}
    for start in range(0, options.captions, TURN):
        end = min(start + TURN, options.captions)
        for name, way in ways.items():
            turn = captions[start * more[name] : end * more[name]]
            found[name] += watch.time(name, way, turn, share=(end - start) / len(turn))

    print(f"{options.captions} captions, topic and sentiment, {torch.get_num_threads()} threads")
    print(*(watch.line(name, "pipeline") for name in ways), sep="\n")
    if not has_bfloat16():
        print("This processor has no bfloat16, so its speed cannot be measured here.")
    if "paper" in ways:
        ours = [(scores.topic, scores.sentiment) for scores in found["paper"]]
        error = np.abs(np.subtract(ours, found["pipeline"])).max()
        print(f"largest difference from the pipeline's scores: {error:.1e}")
    for score in (TOPIC, SENTIMENT) if {"default", "bfloat16"} <= ways.keys() else ():
        single, lower = (
            np.array([log_odds(own) for s in found[name] if (own := getattr(s, score))])
            for name in ("default", "bfloat16")
        )
        error, moved = np.abs(single - lower), np.sum((single > 0) != (lower > 0))
        print(
            f"bfloat16 moves the log-odds of {score} by {error.mean():.3f}, at most "
            f"{error.max():.3f}, and {moved} of {len(single)} across the threshold"
        )


def time_pictures(stack, options):
    names = read_table(options.table, required=["picture"]).texts("picture")
    first, *files = (options.table.parent / n for n in sample(names, options.pictures + 1, 0))
    folder = str(fetch(SIGLIP).folder)
    model, processor = AutoModel.from_pretrained(folder), AutoProcessor.from_pretrained(folder)
    parts = {"tokenizer": processor.tokenizer, "image_processor": processor.image_processor}
    stock = pipeline("zero-shot-image-classification", model=model, **parts)
    classifier = Classifier(mode="similarity", sentiment="none")
    pool = cold_pool(stack, classifier, options.topic, ["picture"])

    def call_each(labels, files):
        for file in files:
            stock(open_picture(file), candidate_labels=labels, hypothesis_template=PICTURE.phrase)

    @torch.inference_mode()
    def batches(files):
        for start in range(0, len(files), BATCH):
            pictures = list(map(open_picture, files[start : start + BATCH]))
            model.get_image_features(**processor(images=pictures, return_tensors="pt"))

    def ours(files):
        embeddings = results(map(partial(pool.read, "picture"), files))
        return results(
            pool.score(Post(None, None, {"picture": embedding})) for embedding in embeddings
        )

    ways = {
        "pipeline": partial(call_each, [options.topic, *PICTURE.background]),
        "pipeline, topic only": partial(call_each, [options.topic]),
        "library's batches": batches,
        "feedaudit": ours,
    }
    watch = Stopwatch()
    for name, way in ways.items():
        way([first])
        watch.time(name, way, files)
    print(f"{len(files)} pictures, {torch.get_num_threads()} threads")
    print(*(watch.line(name, "pipeline") for name in ways), sep="\n")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("table", type=Path)
    parser.add_argument("--captions", type=int, default=96)
    parser.add_argument("--pictures", type=int, help="time this many pictures in place of text")
    parser.add_argument("--ways", default=",".join(WAYS))
    parser.add_argument("--topic", default="pets")
    parser.add_argument("--whole", action="store_true", help="not cut as a phone cuts them")
    parser.add_argument("--bfloat16", action="store_true", default=has_bfloat16())
    options = parser.parse_args()
    with ExitStack() as stack:
        (time_pictures if options.pictures else time_text)(stack, options)
