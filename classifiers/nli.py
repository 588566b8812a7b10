"""The text models: entailment, as in BART-MNLI, similarity, and sentiment. Loads torch."""

import json
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from itertools import pairwise
from typing import Any, ClassVar

import torch
import transformers
from torch import Tensor
from torch.nn.functional import normalize

from classifiers import three_way
from classifiers.checkpoints import Checkpoint
from classifiers.engine import Encoded, Engine
from classifiers.errors import ModelError, loading
from classifiers.known import KNOWN, MULTILINGUAL, known
from classifiers.service import Answer, ModelQuestion
from classifiers.vision import PhraseModel

Pair = tuple[str, str]

_MAX_TOKENS = 1024
_PROBE = [("A dog barks at the postman all day.", "It is loud."), ("rain", "This is weather.")]
# Every topic resembles every text a little. What these have in common is taken out of it.
_BACKGROUND = (
    *("life", "people", "video", "fun", "story", "love", "work", "money", "travel", "nature"),
    *("science", "art", "school", "home", "weather", "technology", "health", "history"),
    *("movies", "religion"),
)
_PHRASINGS = ("{}", "This text is about {}.", "a video about {}")


class TextModel:
    """A transformers model that answers pairs of a text and what is asked about it."""

    _LOADER: ClassVar[Any] = transformers.AutoModel
    _CONFIG: ClassVar[dict[str, Any]] = {}
    _UNUSED_WEIGHTS: ClassVar[tuple[str, ...]] = ()
    _IF_UNFIT: ClassVar[str]

    def __init__(self, checkpoint: Checkpoint, device: str = "cpu") -> None:
        transformers.logging.set_verbosity_error()
        transformers.logging.disable_progress_bar()
        self._name = checkpoint.name
        with loading(checkpoint.name):
            # A caption that spells out "</s>" is text, not a control token.
            self._tokenizer = transformers.AutoTokenizer.from_pretrained(
                checkpoint.folder, split_special_tokens=True, trust_remote_code=False
            )
            model, report = self._LOADER.from_pretrained(
                checkpoint.folder,
                dtype=torch.float32,
                output_loading_info=True,
                trust_remote_code=False,
                **self._CONFIG,
            )
            # Missing weights would be filled at random, and a missing vocabulary left empty.
            missing = [k for k in report["missing_keys"] if not k.startswith(self._UNUSED_WEIGHTS)]
            if missing or len(self._tokenizer) < 100 or not self._fits(checkpoint, model.config):
                raise ModelError(f"model '{self._name}' {self._IF_UNFIT}")
            model.config.use_cache = False
            positions = getattr(model.config, "max_position_embeddings", _MAX_TOKENS)
            if "roberta" in model.config.model_type or model.config.model_type == "mpnet":
                positions -= 2
            self._limit = min(self._tokenizer.model_max_length, positions, _MAX_TOKENS)
            probe = self._encode(*zip(*_PROBE, strict=True))
            self.engine = Engine(
                model, probe, device=device, name=self._name, precision=checkpoint.precision
            )

    def _fits(self, checkpoint: Checkpoint, config: Any) -> bool:
        raise NotImplementedError

    def _answer(self, encoded: list[Encoded], pairs: list[Pair]) -> list[Tensor]:
        raise NotImplementedError

    def _read(self, pairs: Sequence[Pair]) -> list[Encoded]:
        return self._encode([text for text, _ in pairs])

    def _encode(self, *columns: Sequence[str]) -> list[Encoded]:
        tokens = self._tokenizer(*map(list, columns))
        types = tokens.get("token_type_ids") or [[0] * len(ids) for ids in tokens["input_ids"]]
        return list(zip(tokens["input_ids"], types, strict=True))

    def answer(self, pairs: Sequence[Pair]) -> list[Answer]:
        """Numbers for each (text, hypothesis), or the pieces of a text that is too long."""
        encoded = self._read(pairs)
        answers: dict[int, Answer] = {
            index: self._pieces(pairs[index][0], len(ids))
            for index, (ids, _) in enumerate(encoded)
            if len(ids) > self._limit
        }
        if fit := [index for index in range(len(pairs)) if index not in answers]:
            numbers = self._answer([encoded[i] for i in fit], [pairs[i] for i in fit])
            if not torch.cat(numbers).isfinite().all():
                raise ModelError(f"model '{self._name}' gave a score that is not a number")
            answers.update(zip(fit, (row.tolist() for row in numbers), strict=True))
        return [answers[index] for index in range(len(pairs))]

    def _pieces(self, text: str, length: int) -> list[str]:
        """Cut between words into like parts. One that is still too long comes back here."""
        own = len(self._tokenizer(text, add_special_tokens=False)["input_ids"])
        room = self._limit - (length - own)
        if room < 16:
            raise ModelError(f"model '{self._name}' has no room for text beside this hypothesis")
        count = int(own / (0.9 * room)) + 1
        size = len(text) / count
        cuts = [round(size * part) for part in range(1, count)]
        spaces = (text.rfind(" ", cut - int(size / 10), cut) for cut in cuts)
        cuts = [space if space > 0 else cut for space, cut in zip(spaces, cuts, strict=True)]
        return [text[start:end].strip() for start, end in pairwise([0, *cuts, len(text)])]


class EntailmentModel(TextModel):
    """Answers with the log-odds of entailment against contradiction, and against the rest.

    The first give the score of transformers' zero-shot pipeline with `multi_label=True`.
    """

    _LOADER = transformers.AutoModelForSequenceClassification
    _IF_UNFIT = (
        "cannot be loaded: it is not a complete entailment (NLI) model with a tokenizer and a "
        "label 'entailment'"
    )

    def _read(self, pairs: Sequence[Pair]) -> list[Encoded]:
        return self._encode(*zip(*pairs, strict=True))

    def _fits(self, checkpoint: Checkpoint, config: Any) -> bool:
        def find(*prefixes: str) -> int | None:
            labels = config.id2label.items()
            return next((int(i) for i, label in labels if label.lower().startswith(prefixes)), None)

        # Found by name, since models order them differently.
        self._no = find("contradict", "not_entail", "non_entail", "not entail")
        self._yes = find("entail")
        self._rest = [label for label in range(config.num_labels) if label != self._yes]
        return None not in (self._no, self._yes)

    def _answer(self, encoded: list[Encoded], pairs: list[Pair]) -> list[Tensor]:
        logits = self.engine.run(encoded).double()
        against = torch.stack([logits[:, self._no], logits[:, self._rest].logsumexp(dim=1)], dim=1)
        return list(logits[:, self._yes, None] - against)


class SimilarityModel(TextModel):
    """Answers (text, topic) with the cosine between a text and what sets the topic apart.

    If one of the two is empty, it answers with the other's embedding.
    """

    _UNUSED_WEIGHTS = ("pooler.",)
    _IF_UNFIT = "cannot be loaded: it is not a complete sentence-transformers model"

    def __init__(self, checkpoint: Checkpoint, device: str = "cpu") -> None:
        self._settings = checkpoint.folder / "sentence_bert_config.json"
        super().__init__(checkpoint, device)
        trained_on = json.loads(self._settings.read_bytes()).get("max_seq_length") or self._limit
        self._limit = min(self._limit, trained_on)
        self._background = torch.stack([self._meaning(t) for t in _BACKGROUND]).mean(dim=0)
        self._topics: dict[str, Tensor] = {}

    def _fits(self, checkpoint: Checkpoint, config: Any) -> bool:
        return self._settings.is_file()

    def _meaning(self, topic: str) -> Tensor:
        phrases = self.engine.run(self._encode([p.format(topic) for p in _PHRASINGS]))
        return normalize(normalize(phrases.double()).mean(dim=0), dim=0)

    def _answer(self, encoded: list[Encoded], pairs: list[Pair]) -> list[Tensor]:
        for topic in {topic for _, topic in pairs if topic} - set(self._topics):
            self._topics[topic] = normalize(self._meaning(topic) - self._background, dim=0)

        def answer(row: Tensor, text: str, topic: str) -> Tensor:
            if text and topic:
                return (row @ self._topics[topic])[None]
            return (self._topics[topic] if topic else row).round(decimals=6)

        rows = normalize(self.engine.run(encoded).double())
        return [answer(row, *pair) for row, pair in zip(rows, pairs, strict=True)]


class ThreeWayModel(TextModel):
    """Answers (text, name of the weights) with the logits of negative, neutral and positive.

    With no name, it answers with the features that such weights are fitted to.
    """

    _CONFIG: ClassVar = {"num_hidden_layers": max(three_way.LAYERS), "output_hidden_states": True}
    _IF_UNFIT = (
        f"cannot give three_way sentiment, whose weights fit only a complete copy of {MULTILINGUAL}"
    )

    def _fits(self, checkpoint: Checkpoint, config: Any) -> bool:
        return known(str(checkpoint.folder.absolute())) is KNOWN[MULTILINGUAL]

    def _answer(self, encoded: list[Encoded], pairs: list[Pair]) -> list[Tensor]:
        means = self.engine.run(encoded).double()
        rows = means[:, [layer - 1 for layer in three_way.LAYERS]].flatten(1)
        return [
            torch.from_numpy(three_way.logits(weights, row.numpy())) if weights else row
            for row, (_, weights) in zip(rows, pairs, strict=True)
        ]


_KINDS: dict[str, Callable[[Checkpoint, str], Any]] = {
    "text": EntailmentModel,
    "small": EntailmentModel,
    "sentiment": ThreeWayModel,
    "similarity": SimilarityModel,
    "retrieval": SimilarityModel,
    "picture": PhraseModel,
}


class TextModels:
    """A worker's text models, by role. For "picture", it is the half that reads phrases."""

    def __init__(self, checkpoints: Mapping[str, Checkpoint], device: str) -> None:
        self._models = {r: _KINDS[r](c, device) for r, c in checkpoints.items() if r in _KINDS}

    def answer(self, questions: Sequence[ModelQuestion]) -> list[Answer]:
        pairs: dict[str, list[Pair]] = defaultdict(list)
        for question in questions:
            pairs[question.role].append((question.text, question.hypothesis))
        answers = {role: iter(self._models[role].answer(own)) for role, own in pairs.items()}
        return [next(answers[question.role]) for question in questions]
