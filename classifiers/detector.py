"""A detector of one topic, taught from labels: weights on embeddings, as readable JSON."""

import hashlib
import json
import math
import re
from collections.abc import Collection, Mapping
from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import BaseModel, ConfigDict, Field, model_validator

from classifiers.checkpoints import Checkpoint
from classifiers.embeddings import Vector
from classifiers.errors import ModelError

FORMAT = 1

Role = Literal["similarity", "picture"]
Senses = Literal["text", "picture", "both"]
ROLES: dict[Senses, tuple[Role, ...]] = {
    "text": ("similarity",),
    "picture": ("picture",),
    "both": ("similarity", "picture"),
}
"""The models whose embeddings a head weighs, by what a post has."""

_Number = Annotated[float, Field(ge=-1e6, le=1e6)]
_NUMBERS = re.compile(r"\[[-+\d.,e\s]+\]")


class _DetectorPart(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)


class TaughtWith(_DetectorPart):
    """A model that taught a detector. `weights_sha256` recognises a copy in a local folder."""

    name: str
    revision: str
    weights_sha256: str

    @classmethod
    def of(cls, checkpoint: Checkpoint, name: str) -> Self:
        return cls(name=name, revision=checkpoint.revision, weights_sha256=_digest(checkpoint))


class Head(_DetectorPart):
    """A post's log-odds: `bias`, plus each embedding times its `weights`, plus the weights of its
    `words` over the root of how many it has.

    `held_out` is for the posts that taught it, by `post_key`. Adding it gives the log-odds from a
    fit that never saw the post's label, so that no label vouches for itself.
    """

    bias: _Number
    words: dict[str, _Number] = {}
    weights: dict[Role, Annotated[list[_Number], Field(max_length=8192)]]
    held_out: dict[str, _Number] = {}

    def log_odds(self, embeddings: Mapping[Role, Vector], text: str | None) -> float:
        if any(len(embeddings[role]) != len(own) for role, own in self.weights.items()):
            raise ModelError("the detector's weights do not fit its models. Teach it again.")
        weighed = sum(float(np.dot(embeddings[role], own)) for role, own in self.weights.items())
        if said := words_of(text):
            weighed += math.fsum(self.words.get(word, 0) for word in said) / math.sqrt(len(said))
        key = post_key(text, embeddings.get("picture"))
        return self.bias + weighed + self.held_out.get(key, 0)


class Detector(_DetectorPart):
    """A classifier of one topic, with a head for each set of senses that taught it.

    `passes` is the share of posts that it passed in the feed for which its threshold was chosen.
    Earlier releases chose for no feed. Once something has been taken out of it, `original` is the
    fingerprint that it had.
    """

    format: Literal[1] = 1
    topic: Annotated[str, Field(min_length=1, max_length=200)]
    on_topic_labels: int
    other_labels: int
    model_labelled: bool = False
    models: dict[Role, TaughtWith]
    heads: Annotated[dict[Senses, Head], Field(min_length=1)]
    passes: float | None = Field(default=None, exclude_if=lambda value: value is None)
    original: str | None = Field(default=None, exclude_if=lambda value: value is None)

    @model_validator(mode="after")
    def _complete(self) -> Self:
        for senses, head in self.heads.items():
            if not set(ROLES[senses]) == set(head.weights) <= set(self.models):
                raise ValueError(f"the head '{senses}' lacks some weights or their model")
        return self

    def is_for(self, topic: str | None) -> bool:
        return (topic or "").casefold() == self.topic.casefold()

    @property
    def words(self) -> set[str]:
        return {word for head in self.heads.values() for word in head.words}

    @property
    def is_withheld(self) -> bool:
        return not all(own for head in self.heads.values() for own in head.weights.values())

    def without(self, words: Collection[str]) -> Self:
        """Without these words, and without the keys that would confirm a guess at a taught post."""
        heads = {
            senses: Head(
                bias=head.bias,
                words={word: weight for word, weight in head.words.items() if word not in words},
                weights=head.weights,
            )
            for senses, head in self.heads.items()
        }
        return self._with_heads(heads)

    def withheld(self) -> Self:
        """Only its description. Even the weights are sums of the taught posts' embeddings."""
        heads = {
            senses: Head(bias=0, weights={role: [] for role in head.weights})
            for senses, head in self.heads.items()
        }
        return self._with_heads(heads)

    def _with_heads(self, heads: dict[Senses, Head]) -> Self:
        original = fingerprint(self.model_dump(mode="json"))
        return self.model_copy(update={"heads": heads, "original": original})

    def text(self) -> str:
        """What its file holds, with each list of weights on one line."""
        text = json.dumps(self.model_dump(mode="json"), indent=1, ensure_ascii=False)
        return _NUMBERS.sub(lambda numbers: "".join(numbers[0].split()), text) + "\n"

    def check(self, checkpoints: Mapping[str, Checkpoint]) -> None:
        """Weights mean nothing on another model's embeddings."""
        if self.is_withheld:
            raise ModelError(
                "an export does not hold its detector's weights. Give the detector's own file "
                "with --detector."
            )
        for role, taught in self.models.items():
            own = checkpoints.get(role)
            if own and own.revision != taught.revision and _digest(own) != taught.weights_sha256:
                raise ModelError(
                    f"the detector was made for the {role} model {taught.name} (revision "
                    f"{taught.revision[:12]}), and cannot be used with {own.name} (revision "
                    f"{own.revision[:12]}). Name that model as {role}_model, or teach it again."
                )


def fingerprint(detector: Mapping[str, Any]) -> str:
    """The SHA-256 of a detector's JSON as it was taught, whatever has been taken out since."""
    text = json.dumps(detector, sort_keys=True, separators=(",", ":"))
    return detector.get("original") or hashlib.sha256(text.encode()).hexdigest()


def words_of(text: str | None) -> set[str]:
    return set(re.findall(r"[^\W\d_]{2,30}", (text or "").casefold()))


def post_key(text: str | None, picture: Vector | None) -> str:
    """A post is known by its words, or else by its picture."""
    content = (text or "").encode() or (b"" if picture is None else picture.astype("<f2").tobytes())
    return hashlib.sha256(content).hexdigest()[:10]


def _digest(checkpoint: Checkpoint) -> str:
    with checkpoint.weights.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
