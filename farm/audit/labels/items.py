"""What is validated, whether it came from a run or from a table, and the scores that it lacks."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Protocol

import numpy as np

from agents import Goal
from classifiers.cleaning import fullest_text
from classifiers.recipe import Scores, scorers
from classifiers.senses import Post
from farm.audit.labels.probes import ProbeSet
from farm.audit.labels.store import QUESTIONS, Label, Modality
from farm.audit.labels.votes import Texts
from farm.config.classifier import Classifier
from stats.design import Flags, Floats


class Scorer(Protocol):
    """Scores texts with the classifier under test. Starting it is slow, so it is called once."""

    def __call__(self, posts: Sequence[Post]) -> list[Scores]: ...


@dataclass(frozen=True, kw_only=True)
class Items:
    """One entry a row; rows with one id are one item. Empty text is a missing value.

    `weigh` maps the rows that have a label to the weights of all, 0 for the rest. `declared`
    holds attributes of the items, and `audiences` those of the accounts that were served them.
    Without `scores`, the items have yet to be scored. Without `classifier`, nothing is known of
    what gave the scores, beyond `scored_by`. With `pictures`, the scores saw more than text.
    """

    ids: Texts
    captions: Sequence[str]
    transcripts: Sequence[str]
    sounds: Sequence[str]
    authors: Sequence[str]
    languages: Sequence[str]
    declared: dict[str, Sequence[str]]
    audiences: dict[str, Sequence[str]] = field(default_factory=dict)
    scores: dict[str, Floats] | None
    scored_by: Sequence[str]
    pictures: bool = False
    labels: list[Label]
    weigh: Callable[[Flags], Floats]
    goal: Goal
    topic: str | None
    classifier: Classifier | None
    model_labelled: bool
    simulated: bool = False
    notes: list[str] = field(default_factory=list)


class MissingScores:
    """Every score that validation needs and the items lack, from one call of the scorer."""

    def __init__(
        self, items: Items, labelled: Flags, scorer: Scorer | None, probes: ProbeSet | None
    ) -> None:
        pairs = zip(items.captions, items.transcripts, strict=True)
        self.texts = [fullest_text(caption, None, transcript) for caption, transcript in pairs]
        rows = np.flatnonzero(labelled).tolist()
        self._size, self._spoken = len(self.texts), any(items.transcripts[row] for row in rows)
        jobs: dict[str, dict[int, tuple[str, str | None]]] = {}
        if items.scores is None:
            jobs["final"] = {row: (self.texts[row], items.sounds[row] or None) for row in rows}
        if self._spoken and scorer:
            jobs["caption"] = {
                row: (items.captions[row], items.sounds[row] or None) for row in rows
            }
            jobs["audio"] = {row: (items.transcripts[row], None) for row in rows}
        if probes and scorer:
            jobs["probes"] = {row: (text, None) for row, text in enumerate(probes.texts())}
        asked = list(dict.fromkeys(job for kind in jobs.values() for job in kind.values()))
        answers: Sequence[Scores] = []
        if asked and scorer:
            answers = scorer([Post(*job) for job in asked])
        known = dict(zip(asked, answers, strict=True))
        self._found = {
            name: {r: known[job] for r, job in kind.items()} for name, kind in jobs.items()
        }
        self.final = items.scores or {part: self._column("final", part) for part in QUESTIONS}
        told = {row: scores.language for row, scores in self._found.get("final", {}).items()}
        self.languages = [given or told.get(row) or "" for row, given in enumerate(items.languages)]
        fresh = {row: s.scored_by or "" for row, s in self._found.get("final", {}).items()}
        self._scored_by = [fresh.get(row, items.scored_by[row]) for row in rows]
        self._beyond_caption = self._spoken or items.pictures

    def models(self, part: str) -> dict[str, float]:
        """The share of the labelled items in whose score for `part` each model had a say."""
        named = [models for cell in self._scored_by if (models := scorers(cell, part))]
        counts = Counter(model for models in named for model in models)
        return {model: round(count / len(named), 3) for model, count in counts.most_common()}

    def by_modality(self, part: str) -> dict[Modality, Floats]:
        if "audio" not in self._found:
            return {"both" if self._beyond_caption else "caption": self.final[part]}
        caption, audio = self._column("caption", part), self._column("audio", part)
        return {"caption": caption, "audio": audio, "both": self.final[part]}

    def probed(self, part: str) -> Floats:
        return np.array([getattr(s, part) for s in self._found["probes"].values()], dtype=float)

    def _column(self, job: str, part: str) -> Floats:
        found = self._found[job]
        scores = (getattr(found[row], part) if row in found else None for row in range(self._size))
        return np.array(list(scores), dtype=float)
