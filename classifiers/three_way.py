"""Sentiment among negative, neutral and positive, by weights that were fitted to labels.

They weigh the mean token of a few layers of the multilingual entailment model. Its last layers
add little to that, so they are not run. `benchmarks/sentiment.py --fit` makes the weights. A
run names its file of them, so a file that has been released never changes.
"""

import json
from functools import cache
from importlib.resources import files
from typing import Final

import numpy as np

from classifiers.embeddings import Vector

WEIGHTS: Final = "three_way-2.json"
FITTED_TO = {
    "three_way-1.json": "tweets that people had labelled",
    WEIGHTS: "tweets that people had labelled, and then to model-labelled captions",
}
LAYERS = (4, 7, 9)


def logits(weights: str, features: Vector) -> Vector:
    """Of negative, neutral and positive, from the mean tokens of `LAYERS` laid end to end."""
    matrix, bias = read(weights)
    return matrix @ features + bias


def negative_log_odds(logits: Vector) -> float:
    return float(logits[0] - np.logaddexp(logits[1], logits[2]))


@cache
def read(name: str) -> tuple[Vector, Vector]:
    stored = json.loads((files("classifiers") / name).read_text("utf-8"))
    return np.array(stored["weights"]), np.array(stored["bias"])
