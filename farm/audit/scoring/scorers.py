"""Loading the scorer that a campaign chose, in a worker of either pool."""

from collections.abc import Mapping
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, Self

from classifiers import Content, Scorer
from classifiers.checkpoints import Checkpoint, fetch
from classifiers.keywords import Keywords
from classifiers.local import Loaded
from farm.audit.scoring.scorer_process import ScorerProcess
from farm.base.errors import InputError
from farm.base.progress import Display
from farm.config.classifier import Classifier
from farm.config.scorer import ScorerChoice
from farm.store.manifest import Model


def scorer_checkpoint(
    choice: ScorerChoice, fingerprint: str, pinned: Model | None, display: Display
) -> Checkpoint:
    """A scorer's entry among the models, which the manifest, the cache and `scored_by` go by."""
    if not choice.model:
        return Checkpoint(choice.title, fingerprint, Path(), has_weights=False)
    name, revision = (pinned.name, pinned.revision) if pinned else (choice.model, choice.revision)
    return fetch(name, revision=revision, progress=partial(display.download, name))


@dataclass(frozen=True)
class ScorerSpec:
    """All that a worker needs to load a scorer, on a host that has none of its files."""

    choice: ScorerChoice
    topic: str | None
    data: Mapping[str, bytes]

    @classmethod
    def of(cls, classifier: Classifier, topic: str | None) -> Self | None:
        """None for the stock models. Every way to a user's code leads through here."""
        if (choice := classifier.scorer) is None:
            return None
        if not choice.may_run:
            raise InputError(
                f"These steps were scored by {choice.name}, and feedaudit never runs code that "
                "came with a run. To score text with a scorer that you trust, use `classify` or "
                "`import` with --scorer."
            )
        return cls(choice, topic, choice.read_data())

    @property
    def uses_gpu(self) -> bool:
        """Whether its workers get a share of each card. A user's class may hold a model."""
        return not self.choice.keywords

    def load(
        self,
        checkpoint: Checkpoint,
        threads: int | None,
        device: str | None = None,
        *,
        ending: ExitStack | None = None,
    ) -> Loaded:
        """Any process that this starts ends with `ending`, or else with this one."""
        choice = self.choice
        scorer: Scorer
        if choice.model:
            from classifiers.engine import device_for
            from classifiers.text_classifier import TextClassifier

            device = device_for(device, threads)
            return device, TextClassifier(checkpoint, choice.label or [""], device).score_readable
        if choice.keywords:
            scorer = Keywords(choice.keywords)
        else:
            scorer = ScorerProcess(choice, self.topic, self.data, threads)
            if ending is not None:
                ending.callback(scorer.close)
            else:
                scorer.start()
        return device or "cpu", partial(_answer, scorer)


def _answer(scorer: Scorer, posts: list[Content]) -> list[Any]:
    """A faulty scorer fails every post, so the run stops and `resume` scores them.

    To set its posts aside would hide a fault that strikes only posts on the topic.
    """
    try:
        return list(scorer.score(posts))
    except InputError as error:
        return [error] * len(posts)
