"""An embedding as text, which JSON, a journal and a table can all hold."""

import base64

import numpy as np
from numpy.typing import ArrayLike, NDArray

Vector = NDArray[np.float64]


def unit(vectors: ArrayLike) -> Vector:
    """Each row scaled to length 1. A row of zeros stays."""
    rows = np.asarray(vectors, dtype=float)
    return np.asarray(rows / np.maximum(np.linalg.norm(rows, axis=-1, keepdims=True), 1e-12))


def pack(vector: ArrayLike) -> str:
    """Base64 of the unit vector in half precision. Every score is made from this rounded form."""
    return base64.b64encode(unit(vector).astype("<f2").tobytes()).decode()


def unpack(embedding: str) -> Vector:
    """Raises ValueError if `pack` did not write it."""
    return np.frombuffer(base64.b64decode(embedding, validate=True), "<f2").astype(float)


def is_packed(text: str) -> bool:
    try:
        return abs(float(np.linalg.norm(unpack(text))) - 1) < 0.01
    except ValueError:
        return False
