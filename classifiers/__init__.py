"""Topic and sentiment scores for text and speech.

Importing this package does not load torch. The modules that do say so, and are imported only
where a model is about to run.
"""

from classifiers.cleaning import clean
from classifiers.errors import ClassifierError, MediaError, ModelError, ScorerError
from classifiers.scorer import Content, Scorer, check_scorer

__all__ = [
    "ClassifierError",
    "Content",
    "MediaError",
    "ModelError",
    "Scorer",
    "ScorerError",
    "check_scorer",
    "clean",
]
