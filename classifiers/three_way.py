"""Sentiment among negative, neutral and positive, by weights fitted to people's labels.

`benchmarks/sentiment.py --fit` makes the weights. A run names its file of them, so a file that
has been released never changes.
"""

import json
from collections.abc import Sequence
from functools import cache
from importlib.resources import files
from typing import Any, Final

import numpy as np

from classifiers.embeddings import Vector
from classifiers.errors import ModelError

WEIGHTS: Final = "three_way-1.json"
HYPOTHESIS = "This example is negative."


def negative_log_odds(weights: str, embedding: Vector, entailment: Sequence[float]) -> float:
    """From a text's multilingual embedding, and the entailment model's answer to `HYPOTHESIS`."""
    head = _read(weights)
    if len(embedding) != head["embedding"].shape[1]:
        raise ModelError("three_way sentiment needs its own multilingual_model, or a copy of it")
    logits = head["embedding"] @ embedding + head["entailment"] @ entailment + head["bias"]
    return float(logits[0] - np.logaddexp(logits[1], logits[2]))


@cache
def _read(name: str) -> dict[str, Any]:
    stored = json.loads((files("classifiers") / name).read_text("utf-8"))
    return {key: np.array(stored[key]) for key in ("embedding", "entailment", "bias")}
