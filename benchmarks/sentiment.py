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
from classifiers.known import MULTILINGUAL
from classifiers.language import detect
from classifiers.local import LocalPool
from classifiers.senses import Post
from farm.config.classifier import Classifier

LANGUAGES = ("english", "german", "french", "spanish")
NEGATIVE, NEUTRAL = 0, 1
WAYS = {
    "three_way": {"sentiment": "three_way"},
    "entailment": {"text_model": "multilingual", "sentiment": "entailment"},
}
FOLDS, PENALTY = 5, 2500
# The cut between negative and the rest lets this share of neutral tweets pass, in cross-validation.
NEUTRAL_PASSING = 0.22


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


def cross_validated(features, labels):
    """Each tweet's log-odds of negative, from weights that were fitted without it."""
    fold, odds = np.arange(len(labels)) % FOLDS, np.zeros(len(labels))
    for held in (fold == number for number in range(FOLDS)):
        weights, bias = regression(features[~held], labels[~held], PENALTY)
        odds[held] = list(map(three_way.negative_log_odds, features[held] @ weights.T + bias))
    return odds


def weights_file(features, labels):
    mean, spread = features.mean(axis=0), features.std(axis=0)
    standard = (features - mean) / spread
    weights, bias = regression(standard, labels, PENALTY)
    neutral = cross_validated(standard, labels)[labels == NEUTRAL]
    bias[NEGATIVE] -= np.quantile(neutral, 1 - NEUTRAL_PASSING)
    weights /= spread
    parts = {
        "classes": ["negative", "neutral", "positive"],
        "fitted_to": "the English, German, French and Spanish training tweets of Barbieri, "
        "Espinosa Anke and Camacho-Collados, 'XLM-T', which people labelled",
        "weights": weights.round(5).tolist(),
        "bias": (bias - weights.round(5) @ mean).round(5).tolist(),
    }
    return "{\n" + ",\n".join(f' "{k}": {json.dumps(v)}' for k, v in parts.items()) + "\n}\n"


def fit(folder):
    from classifiers.nli import ThreeWayModel

    raw = [tweet for language in LANGUAGES for tweet in tweets(folder, language, "train")]
    cleaned = [(as_words(t, english=detect(t) in (None, "en")), label) for t, label in raw]
    texts, labels = zip(*(tweet for tweet in cleaned if tweet[0]), strict=True)
    features = ThreeWayModel(fetch(MULTILINGUAL)).answer([(text, "") for text in texts])
    return weights_file(np.array(features), np.array(labels))


def evaluate(folder, way, each, cache):
    classifier, found, neutral = Classifier(**WAYS[way]), [], []
    models = {role: fetch(name) for role, name in classifier.text_models(None).items()}
    with LocalPool(models, classifier.recipe_for(None), cache) as pool:
        for seed, language in enumerate(LANGUAGES):
            texts, labels = zip(*sample(tweets(folder, language, "val"), each, 0), strict=True)
            said = passes(
                [call.result() for call in list(map(pool.score, map(Post, texts)))], "sentiment"
            )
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
