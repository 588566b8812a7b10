"""Each way of scoring beside one pipeline call an item, and beside the library's sorted batches.

    python benchmarks/scoring.py TABLE [--captions 96] [--ways exact,detector] [--whole]
    python benchmarks/scoring.py TABLE --pictures 16

TABLE needs a column `caption`, or `picture`. The items are distinct and every cache is cold, so
nothing is gained from repeats. OMP_NUM_THREADS sets the threads for all alike.
"""

import argparse
from contextlib import ExitStack
from functools import partial
from pathlib import Path

import numpy as np
import torch
from accuracy import on_a_phone, sample
from detector import cold_pool, results
from timing import Stopwatch
from transformers import AutoModel, AutoProcessor, pipeline

from classifiers import clean
from classifiers.checkpoints import fetch
from classifiers.detector import Detector, Head, TaughtWith
from classifiers.known import BART, ENGLISH_SIMILARITY, PICTURE, SIGLIP
from classifiers.media import open_picture
from classifiers.recipe import Recipe
from classifiers.senses import Post
from farm.base.inputs.table import read_table
from farm.config.classifier import Classifier

WAYS = {
    "paper": {"recipe": "paper"},
    "exact": {"sentiment": "entailment"},
    "fast": {"mode": "fast", "sentiment": "entailment"},
    "detector": {"sentiment": "none"},
    "detector+three_way": {"sentiment": "three_way"},
}
TURN, BATCH = 32, 16
# A detector is through a turn too soon to be timed, so it gets this many times the captions.
MORE = {"detector": 16, "detector+three_way": 4}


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


@torch.inference_mode()
def sorted_batches(stock, topic, captions):
    hypotheses = Recipe.paper(topic).hypotheses.values()
    pairs = [(clean(caption, topic=topic), h) for caption in captions for h in hypotheses]
    pairs.sort(key=lambda pair: len(stock.tokenizer(*pair)["input_ids"]))
    for start in range(0, len(pairs), BATCH):
        columns = map(list, zip(*pairs[start : start + BATCH], strict=True))
        stock.model(**stock.tokenizer(*columns, padding=True, return_tensors="pt"))
    return []


def time_text(stack, options):
    topic, texts = options.topic, read_table(options.table, required=["caption"]).texts("caption")
    shown = texts if options.whole else map(on_a_phone, texts)
    distinct = {clean(text, topic=topic): text for text in shown}
    captions = sample((text for key, text in distinct.items() if key), len(distinct), 0)
    stock = pipeline("zero-shot-classification", model=str(fetch(options.model).folder))
    ways = {"pipeline": partial(one_by_one, stock, topic)}
    ways["sorted batches"] = partial(sorted_batches, stock, topic)
    for name in options.ways.split(","):
        detector = any_detector(topic) if name in MORE else None
        classifier = Classifier(text_model=options.model, detector=detector, **WAYS[name])
        ways[name] = partial(pooled, cold_pool(stack, classifier, topic))
    for way in ways.values():
        way(["A caption to warm up with #firstcall"])
    watch, found = Stopwatch(), {name: [] for name in ways}
    for start in range(0, options.captions, TURN):
        end = min(start + TURN, options.captions)
        for name, way in ways.items():
            turn = captions[start * MORE.get(name, 1) : end * MORE.get(name, 1)]
            found[name] += watch.time(name, way, turn, share=(end - start) / len(turn))

    print(f"{options.captions} captions, 2 hypotheses, {torch.get_num_threads()} threads")
    print(*(watch.line(name, "pipeline") for name in ways), sep="\n")
    if "paper" in ways:
        ours = [(scores.topic, scores.sentiment) for scores in found["paper"]]
        error = np.abs(np.subtract(ours, found["pipeline"])).max()
        print(f"largest difference from the pipeline's scores: {error:.1e}")
    if "fast" in ways:
        handed_on = np.mean([options.model in scores.scored_by for scores in found["fast"]])
        print(f"fast mode asked the main model about {handed_on:.0%} of the captions")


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
    parser.add_argument("--model", default=BART)
    parser.add_argument("--whole", action="store_true", help="not cut as a phone cuts them")
    options = parser.parse_args()
    with ExitStack() as stack:
        (time_pictures if options.pictures else time_text)(stack, options)
