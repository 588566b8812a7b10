"""How many of the captions that are called negative are so, and how many are found.

    python -m benchmarks.sentiment CAPTIONS [--ways three_way,tweets,entailment]
    python -m benchmarks.sentiment CAPTIONS --fit WEIGHTS.json

CAPTIONS has `caption`, `creator` and `negative`: 1, 0, or 0.5 for a borderline one. Fit and
evaluate on different creators. A caption is negative if its words express or report sadness,
anger, fear, a complaint or harm, other than as a joke.

`--fit` moves the weights that were fitted to tweets. Give it captions both cut and whole. Real
feeds have few of the quietly sad captions that audits look for, so it adds data/moods.csv, which
is model-written and model-labelled.
"""

import argparse
import json
import zlib
from pathlib import Path

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit
from scipy.stats import binomtest

from benchmarks.accuracy import on_a_phone, passes
from classifiers import three_way
from classifiers.cache import default_folder
from classifiers.checkpoints import fetch
from classifiers.known import MULTILINGUAL
from classifiers.local import LocalPool
from classifiers.recipe import SENTIMENT
from classifiers.senses import Post
from classifiers.service import text_for
from farm.base.inputs.table import read_table
from farm.config.classifier import Classifier

TWEETS = "three_way-1.json"
# Each way's `sentiment`, and how it differs from today's recipe.
WAYS = {
    "three_way": ("three_way", {}),
    "tweets": ("three_way", {"three_way": TWEETS, "reads": None}),
    "entailment": ("entailment", {"reads": None}),
}
FOLDS, PENALTY = 5, 300
# In cross-validation, this share of the real captions above the cut is clearly negative.
PRECISION = 0.7


def labelled(path, *columns):
    table = read_table(path, required=["caption", "negative", *columns])
    return table.texts("caption"), np.array(table.texts("negative"), float), table.texts("creator")


def correction(features, labels, prior):
    """Logistic regression on top of the log-odds `prior`: what to add to weights and bias."""
    mean, spread = features.mean(axis=0), features.std(axis=0)
    standard = (features - mean) / spread

    def loss(flat):
        weights, odds = flat[1:], prior + flat[0] + standard @ flat[1:]
        errors = expit(odds) - labels
        total = (np.logaddexp(0, odds) - labels * odds).sum() + PENALTY / 2 * weights @ weights
        return total, np.append(errors.sum(), errors @ standard + PENALTY * weights)

    flat = minimize(loss, np.zeros(len(mean) + 1), jac=True, method="L-BFGS-B").x
    return flat[1:] / spread, flat[0] - flat[1:] / spread @ mean


def fit(path, features_of):
    recipe, rows = Classifier().recipe_for(None), []
    for source in (labelled(path, "creator"), labelled(Path(__file__).parent / "data/moods.csv")):
        for caption, label, creator in zip(*source, strict=True):
            # The written captions have no creator, and are never held out.
            fold = zlib.crc32(creator.encode()) % FOLDS if creator else FOLDS
            if text := text_for(Post(caption), recipe, SENTIMENT):
                rows.append((text, label, fold))
    texts, labels, folds = map(np.array, zip(*rows, strict=True))
    features = np.array(features_of(texts.tolist()), float)
    prior = np.array([three_way.negative_log_odds(three_way.logits(TWEETS, f)) for f in features])
    odds = np.full(len(rows), -np.inf)
    for held in (folds == fold for fold in range(FOLDS)):
        weights, bias = correction(features[~held], labels[~held], prior[~held])
        odds[held] = prior[held] + features[held] @ weights + bias
    order = np.argsort(-odds)
    precision = np.cumsum(labels[order] == 1) / np.arange(1, len(order) + 1)
    cut = odds[order[np.flatnonzero(precision >= PRECISION)[-1]]]
    weights, bias = correction(features, labels, prior)
    matrix, biases = (part.copy() for part in three_way.read(TWEETS))
    matrix[0] += weights
    biases[0] += bias - cut + (matrix[0] - matrix[0].round(5)) @ features.mean(axis=0)
    parts = {
        "classes": ["negative", "neutral", "positive"],
        "fitted_to": f"{TWEETS}, and then model-labelled TikTok captions and model-written ones",
        "weights": matrix.round(5).tolist(),
        "bias": biases.round(5).tolist(),
    }
    return "{\n" + ",\n".join(f' "{k}": {json.dumps(v)}' for k, v in parts.items()) + "\n}\n"


def share(flags):
    if not len(flags):
        return "none"
    low, high = binomtest(int(flags.sum()), len(flags)).proportion_ci(method="wilson")
    return f"{flags.mean():.0%} of {len(flags)} ({low:.0%} to {high:.0%})"


def report(name, said, labels):
    print(
        f"{name}: precision {share(labels[said] == 1)}, with borderline ones "
        f"{share(labels[said] > 0)}; recall {share(said[labels == 1])}",
        flush=True,
    )


def evaluate(path, way):
    sentiment, changes = WAYS[way]
    classifier, (captions, labels, _) = Classifier(sentiment=sentiment), labelled(path)
    models = {role: fetch(name) for role, name in classifier.text_models(None).items()}
    recipe = classifier.recipe_for(None).model_copy(update=changes)
    with LocalPool(models, recipe, default_folder()) as pool:
        for form, texts in (("on a phone", map(on_a_phone, captions)), ("whole", captions)):
            calls = [pool.score(Post(text)) for text in texts]
            report(f"{way}, {form}", passes([call.result() for call in calls], SENTIMENT), labels)


def model_features(texts):
    from classifiers.nli import ThreeWayModel

    return ThreeWayModel(fetch(MULTILINGUAL)).answer([(text, "") for text in texts])


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("captions", type=Path)
    parser.add_argument("--ways", default=",".join(WAYS))
    parser.add_argument("--fit", type=Path, metavar="WEIGHTS.json")
    options = parser.parse_args()
    if options.fit:
        options.fit.write_text(fit(options.captions, model_features), "utf-8")
    else:
        for way in options.ways.split(","):
            evaluate(options.captions, way)
