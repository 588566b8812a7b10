"""A scorer made of any Hugging Face text-classification model. Loads torch."""

from collections.abc import Sequence
from typing import Any

import transformers
from torch import Tensor

from classifiers.checkpoints import Checkpoint
from classifiers.engine import Encoded
from classifiers.errors import ModelError
from classifiers.nli import Pair, TextModel
from classifiers.scorer import NOT_CONTENT, Content, Scorer


class TextClassifier(TextModel, Scorer):
    """The probability that a model gives to any of these `labels`.

    It is that of transformers' text-classification pipeline. A long text is read in pieces, and
    the highest piece counts. No code is ever taken from the model's repository.
    """

    _LOADER = transformers.AutoModelForSequenceClassification
    _IF_UNFIT = "cannot be loaded: it is not a complete text-classification model with a tokenizer"

    def __init__(self, checkpoint: Checkpoint, labels: Sequence[str], device: str = "cpu") -> None:
        self._wanted = labels
        super().__init__(checkpoint, device)

    def _fits(self, checkpoint: Checkpoint, config: Any) -> bool:
        if config.problem_type == "regression":
            raise ModelError(f"model '{self._name}' gives a number, and no label's probability.")
        labels = {int(number): str(label) for number, label in config.id2label.items()}
        self._chosen = sorted({self._number(label, labels) for label in self._wanted})
        self._exclusive = len(labels) > 1 and config.problem_type != "multi_label_classification"
        return True

    def _number(self, wanted: str, labels: dict[int, str]) -> int:
        for spelling in (str, str.casefold):
            for number, label in labels.items():
                if spelling(label) == spelling(wanted):
                    return number
        problem = f"has no label '{wanted}'" if wanted else "needs a label to be named"
        listed = ", ".join(label for _, label in sorted(labels.items()))
        raise ModelError(f"model '{self._name}' {problem}. Its labels are: {listed}.")

    def _answer(self, encoded: list[Encoded], pairs: list[Pair]) -> list[Tensor]:
        logits = self.engine.run(encoded).double()
        if self._exclusive:
            return list(logits.softmax(dim=1)[:, self._chosen].sum(dim=1, keepdim=True).clamp(0, 1))
        return list(logits.sigmoid()[:, self._chosen].amax(dim=1, keepdim=True))

    def score(self, posts: Sequence[Content]) -> list[float]:
        return self._highest([post.text for post in posts])

    def score_readable(self, posts: Sequence[Content]) -> list[float | None]:
        """None for a post in which the model knows no letter or digit: it could only guess."""
        readable = [post for post in posts if self._can_read(post.text)]
        scores = dict(zip(readable, self.score(readable), strict=True))
        return [scores.get(post) for post in posts]

    def _can_read(self, text: str) -> bool:
        tokens = self._tokenizer(NOT_CONTENT.sub(" ", text), add_special_tokens=False)["input_ids"]
        return any(map(str.isalnum, self._tokenizer.decode(tokens, skip_special_tokens=True)))

    def _highest(self, texts: Sequence[Any]) -> list[float]:
        answers = self.answer([(text, "") for text in texts]) if texts else []
        return [max(self._highest(own)) if isinstance(own[0], str) else own[0] for own in answers]
