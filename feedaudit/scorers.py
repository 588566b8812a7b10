"""Our own classifiers as scorers, to build yours from."""

import re
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryDirectory
from weakref import finalize

from classifiers import Content, Scorer
from classifiers.keywords import Keywords
from classifiers.senses import SCREEN_TEXT, SPEECH, Post
from farm.audit.scoring.models import ask_all, choose_classifier, local_pool
from farm.base.progress import Display

__all__ = ["Keywords", "Stock"]


class _Silent(Display):
    def notice(self, text: str) -> None:
        pass


class Stock(Scorer):
    """The stock models' score for a topic, as a run gives it. Text that they cannot read gets 0."""

    def __init__(self, topic: str, text_model: str | None = None, mode: str | None = None) -> None:
        options = {"text_model": text_model, "mode": mode, "sentiment": "none"}
        classifier, held = choose_classifier(topic, options)[1], ExitStack()
        finalize(self, held.close)
        # The pool that runs a scorer keeps its scores, where an erasure can find them.
        cache = Path(held.enter_context(TemporaryDirectory()))
        self._pool = held.enter_context(
            local_pool(classifier, topic, _Silent(), cache_folder=cache)
        )

    def score(self, posts: Sequence[Content]) -> list[float]:
        scores = ask_all(self._pool.score, list(map(_post, posts)), _Silent())
        return [own.topic or 0.0 for own in scores]


def _post(post: Content) -> Post:
    readings = {SPEECH.name: post.transcript, SCREEN_TEXT.name: post.screen_text}
    # The stock recipe reads no links.
    return Post(re.sub(r"\bhttp\b", "", post.caption), None, readings)
