"""Negative against neutral and positive, on tweets that people labelled in four languages.

    python benchmarks/sentiment.py FOLDER [--each 324] [--ways three_way,entailment]
    python benchmarks/sentiment.py FOLDER --fit WEIGHTS.json

FOLDER is `data/sentiment` of the repository cardiffnlp/xlm-t. `--fit` reads its `train` part
and the evaluation its `val` part. The tweets have no authors by which to split them further.
"""

import argparse
import json
import tempfile
from pathlib import Path

import numpy as np
from accuracy import interval, passes, rates, sample
from scipy.optimize import minimize
from scipy.special import log_softmax

from classifiers import three_way
from classifiers.checkpoints import fetch
from classifiers.cleaning import as_words
from classifiers.known import ANY_SIMILARITY, MULTILINGUAL
from classifiers.language import detect
from classifiers.local import LocalPool
from classifiers.recipe import log_odds
from farm.study.classifier import Classifier

LANGUAGES = ("english", "german", "french", "spanish")
NEGATIVE, NEUTRAL = 0, 1
WAYS = {"three_way": {"sentiment": "three_way"}, "entailment": {"text_model": "multilingual"}}
FOLDS, ENTAILED = 5, 3600
# The lowest cut at which cross-validation leaves clearly under a quarter of neutral tweets.
CUT = 0.395


def tweets(folder, language, part):
    texts, labels = (
        (folder / language / f"{part}_{name}.txt").read_text("utf-8").strip("\n").split("\n")
        for name in ("text", "labels")
    )
    return list(zip(texts, map(int, labels), strict=True))


def regression(features, labels, penalty):
    """Multinomial logistic regression: weights by class, and biases."""
    truth = np.eye(3)[labels]

    def loss(flat):
        weights = flat[:-3].reshape(3, -1)
        chances = log_softmax(features @ weights.T + flat[-3:], axis=1)
        errors = np.exp(chances) - truth
        slopes = np.append(errors.T @ features + penalty * weights, errors.sum(axis=0))
        return penalty / 2 * (weights**2).sum() - (chances * truth).sum(), slopes

    flat = minimize(loss, np.zeros(3 * features.shape[1] + 3), jac=True, method="L-BFGS-B").x
    return flat[:-3].reshape(3, -1), flat[-3:]


def stack(embeddings, labels, rows, entailment):
    """Weights on the embedding, then on its cross-validated logits beside `rows`' entailment."""
    fold, logits = np.arange(len(labels)) % FOLDS, np.zeros((len(labels), 3))
    for held in (fold == number for number in range(FOLDS)):
        weights, bias = regression(embeddings[~held], labels[~held], 0.5)
        logits[held] = embeddings[held] @ weights.T + bias
    weights, bias = regression(embeddings, labels, 0.5)
    mix, last = regression(np.hstack([logits[rows], entailment]), labels[rows], 1)
    last[NEGATIVE] -= log_odds(CUT)
    head = {
        "embedding": mix[:, :3] @ weights,
        "entailment": mix[:, 3:],
        "bias": mix[:, :3] @ bias + last,
    }
    about = {
        "classes": ["negative", "neutral", "positive"],
        "fitted_to": "the English, German, French and Spanish training tweets of Barbieri, "
        "Espinosa Anke and Camacho-Collados, 'XLM-T', which people labelled",
    }
    parts = about | {name: values.round(4).tolist() for name, values in head.items()}
    return "{\n" + ",\n".join(f' "{k}": {json.dumps(v)}' for k, v in parts.items()) + "\n}\n"


def fit(folder):
    from classifiers.nli import EntailmentModel, SimilarityModel

    raw = [tweet for language in LANGUAGES for tweet in tweets(folder, language, "train")]
    cleaned = [(as_words(t, english=detect(t) in (None, "en")), label) for t, label in raw]
    texts, labels = zip(*(tweet for tweet in cleaned if tweet[0]), strict=True)
    embeddings = SimilarityModel(fetch(ANY_SIMILARITY)).answer([(text, "") for text in texts])
    rows = np.random.default_rng(0).permutation(len(texts))[:ENTAILED]
    pairs = [(texts[row], three_way.HYPOTHESIS) for row in rows]
    entailment = EntailmentModel(fetch(MULTILINGUAL)).answer(pairs)
    return stack(np.array(embeddings), np.array(labels), rows, np.array(entailment))


def evaluate(folder, way, each, cache):
    classifier, found, neutral = Classifier(**WAYS[way]), [], []
    models = {role: fetch(name) for role, name in classifier.text_models(None).items()}
    with LocalPool(models, classifier.recipe_for(None), cache) as pool:
        for seed, language in enumerate(LANGUAGES):
            texts, labels = zip(*sample(tweets(folder, language, "val"), each, 0), strict=True)
            said = passes([call.result() for call in list(map(pool.score, texts))], "sentiment")
            found.append(rates(said, np.equal(labels, NEGATIVE), seed)[:, 2])
            neutral.append(said[np.equal(labels, NEUTRAL)].mean())
            print(f"{way} {language}: F1 {found[-1][0]:.2f}, neutral {neutral[-1]:.0%}", flush=True)
    f1 = interval(np.mean(found, axis=0), ".3f")
    print(f"{way}: negative F1 {f1}; neutral read as negative {np.mean(neutral):.1%}", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--each", type=int, default=324, help="tweets in each language")
    parser.add_argument("--ways", default=",".join(WAYS))
    parser.add_argument("--fit", type=Path, metavar="WEIGHTS.json")
    options = parser.parse_args()
    if options.fit:
        options.fit.write_text(fit(options.folder), "utf-8")
    else:
        with tempfile.TemporaryDirectory() as cold:
            for way in options.ways.split(","):
                evaluate(options.folder, way, options.each, Path(cold))
