"""Independent random streams from one seed."""

import hashlib
import json

import numpy as np


def derive(seed: int, *purpose: str) -> int:
    """A seed for one purpose, small enough to survive any JSON reader."""
    digest = hashlib.sha256(json.dumps([seed, *purpose]).encode()).digest()
    return int.from_bytes(digest[:6])


def stream(seed: int, *purpose: str) -> np.random.Generator:
    return np.random.default_rng(derive(seed, *purpose))
