"""The models that score a campaign's items, and what they are asked."""

import re
from collections import Counter
from collections.abc import Callable, Collection, Iterable
from functools import partial
from pathlib import Path
from typing import Annotated, Any, Literal, Self, get_args

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    ValidationInfo,
    model_validator,
)

from classifiers import three_way
from classifiers.checkpoints import speech_model_name
from classifiers.detector import FORMAT, Detector
from classifiers.known import (
    BART,
    ENGLISH_SIMILARITY,
    KNOWN,
    LIGHT,
    MULTILINGUAL,
    PICTURE,
    RETRIEVAL,
    SIGLIP,
    SIMILARITY_ALONE,
    SIMILARITY_LANGUAGES,
    SMALL,
    UNCALIBRATED,
    known,
)
from classifiers.language import LANGUAGES, PHRASES, language_code
from classifiers.precision import Precision
from classifiers.recipe import SENTIMENT, TOPIC, Recipe, Scale, Wording, log_odds, probability
from farm.base.errors import shorten, suggest
from farm.base.inputs import limits
from farm.base.inputs.form import Form, FormError, Name, from_file, one_of
from farm.base.inputs.json_lines import read_json
from farm.base.inputs.versioned import read_versioned
from farm.config.declaration import Fraction
from farm.config.scorer import ScorerChoice, is_judge, model_place

_UNCOVERED_SHARE = 0.2
_FAST_UNSURE = 1.0
_FAST_SHARE = 0.1
"""About how many of its scores the small model hands on."""
_CANDIDATE = 0.5
"""What `scorer: judge` gives `judge_above`: the judge sees the posts that would be flagged."""
_EMBEDDING_S = 0.01
_TOPIC_ROLES = ("text", "small", "similarity")
_BY_SIMILARITY = ("light", "similarity")
_COLUMNS = (TOPIC, SENTIMENT, "language", "scored_by", "error", "file", "caption", "transcript")


def _language(value: Any) -> str:
    code = language_code(str(value))
    if code not in LANGUAGES:
        raise FormError(f"unknown language '{shorten(str(value))}'. {suggest(code, LANGUAGES)}")
    return code


def _dimension(name: str) -> str:
    if not re.fullmatch(r"[^\W\d]\w{0,39}", name) or name.casefold() in _COLUMNS:
        raise FormError(
            f"a dimension cannot be called '{shorten(name)}'. Use letters, digits and _, and "
            f"none of {', '.join(_COLUMNS)}."
        )
    return name


def _full_name(name: str, info: ValidationInfo) -> str:
    if info.field_name == "text_model" and name.casefold() == "multilingual":
        return MULTILINGUAL
    return model_place(info.context["folder"], name) if info.context else name


def read_detector(path: Path) -> Detector:
    read = partial(read_json, limit=limits.DETECTOR_BYTES, values=limits.DETECTOR_VALUES)
    what = "a detector from `feedaudit teach`"
    return read_versioned(Detector, path, newest=FORMAT, what=what, read=read)


_Recipe = Literal["standard", "paper"]
_Mode = Literal["light", "exact", "fast", "similarity"]
_Sentiment = Literal["entailment", "three_way", "none"]
Language = Annotated[str, BeforeValidator(_language)]
_Model = Annotated[Name, AfterValidator(_full_name)]


class LanguageWording(Form):
    """What is asked of text in one language. `topic` is the goal's topic in that language."""

    topic: Name | None = None
    hypotheses: dict[Name, Name] = Field(default={})
    thresholds: dict[Name, Fraction] = Field(default={})
    stock_hashtags: list[Name] = Field(default=[], max_length=1000)


class Classifier(Form):
    """The models that score a post, and what they are asked. docs/classifiers.md has each key."""

    text_model: _Model = BART
    speech_model: _Model = "small"
    similarity_model: _Model | None = None
    small_model: _Model = SMALL
    retrieval_model: _Model = RETRIEVAL
    picture_model: _Model = SIGLIP
    sentiment_model: _Model = MULTILINGUAL
    recipe: Annotated[_Recipe, one_of("recipe", get_args(_Recipe))] = "standard"
    # `light` recalls as much as `exact`, without BART. Unlike `fast` it has one scale, as
    # thresholds and the bands of a labelled sample assume.
    mode: Annotated[_Mode, one_of("mode", get_args(_Mode))] = "light"
    # Most of the real captions that entailment calls negative are not. This is also five times as
    # fast as BART, for a further download of 0.6 GB.
    sentiment: Annotated[_Sentiment, one_of("sentiment", get_args(_Sentiment))] = "three_way"
    precision: Annotated[Precision, one_of("precision", get_args(Precision))] = "auto"
    detector: Annotated[Detector | None, from_file(read_detector)] = None
    scorer: ScorerChoice | None = None
    # With it, a judge is asked about each post above this topic score, and decides what agents do.
    # No stored score depends on that, so all arms are measured alike.
    judge_above: Fraction | None = None
    hypotheses: dict[Name, Name] = Field(default={})
    phrasings: list[Name] = Field(default=[], max_length=20)
    dimensions: dict[Annotated[Name, AfterValidator(_dimension)], Name] = Field(
        default={}, max_length=50
    )
    thresholds: dict[Name, Fraction] = Field(default={})
    stock_hashtags: list[Name] = Field(default=[], max_length=1000)
    sound_title: bool = False
    language: Language = "en"
    languages: dict[Language, LanguageWording] = Field(default={})
    workers_per_gpu: int = Field(default=1, ge=1, le=16)

    @model_validator(mode="wrap")
    @classmethod
    def _defaults_that_follow_from_other_keys(cls, data: Any, fill: Callable[[Any], Self]) -> Self:
        if not isinstance(data, dict):
            return fill(data)
        if is_judge(data.get("scorer")):
            above = data.get("judge_above")
            data = data | {"scorer": None, "judge_above": _CANDIDATE if above is None else above}
        languages = data["languages"] if isinstance(data.get("languages"), dict) else {}
        derived = {}
        if any(
            language_code(str(name)) != "en" for name in [data.get("language") or "en", *languages]
        ):
            derived["text_model"] = MULTILINGUAL
        # Whoever names a model of their own, perhaps on a host that is offline, gets no second one.
        model = str(data.get("text_model") or BART).casefold()
        own_model = model not in (BART.casefold(), MULTILINGUAL.casefold(), "multilingual")
        paper = str(data.get("recipe")).casefold() == "paper"
        # Light mode's scale fits only its own English models.
        if derived or paper or any(data.get(f"{role}_model") for role in _TOPIC_ROLES):
            derived["mode"] = "exact"
        hypotheses = [
            p.get("hypotheses") for p in (data, *languages.values()) if isinstance(p, dict)
        ]
        own_hypothesis = any(isinstance(own, dict) and SENTIMENT in own for own in hypotheses)
        if (own_model and not data.get("sentiment_model")) or paper or own_hypothesis:
            derived["sentiment"] = "entailment"
        # A scorer needs no stock model. `with_sentiment` undoes this for a goal that does.
        if data.get("scorer") and not (data.get("sentiment_model") or own_hypothesis):
            derived["sentiment"] = "none"
        derived = {key: value for key, value in derived.items() if data.get(key) is None}
        classifier = fill(data | derived)
        # A run records which keys its file left out, and these are among them.
        classifier.model_fields_set.difference_update(derived)
        return classifier

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        scores = [TOPIC, SENTIMENT, *self.dimensions]
        parts: list[tuple[tuple[str, ...], Classifier | LanguageWording]] = [((), self)]
        parts += [(("languages", code), part) for code, part in self.languages.items()]
        for place, part in parts:
            for key in ("hypotheses", "thresholds"):
                for name in getattr(part, key):
                    if name not in scores:
                        message = f"unknown score '{shorten(name)}'. {suggest(name, scores)}"
                        raise FormError(message, *place, key, name)
        own_words = self.phrasings or any(TOPIC in part.hypotheses for _, part in parts)
        if self.scorer and (self.detector or own_words):
            raise FormError(
                "a scorer gives the topic's score alone, so remove the topic's detector, phrasings "
                "and hypotheses.",
                "scorer",
            )
        if self.recipe == "paper" and self.similarity_model:
            raise FormError("the paper's recipe has no similarity model.", "similarity_model")
        key = "detector" if self.detector else "mode"
        if (self.detector or self.mode in _BY_SIMILARITY) and not self._similarity_model():
            raise FormError("this needs the standard recipe, with a similarity model.", key)
        if self.mode == "light" and not self.is_english:
            raise FormError("`light` reads only English. Name no mode, or `exact`.", "mode")
        if self.sentiment != "entailment" and any(SENTIMENT in p.hypotheses for _, p in parts):
            raise FormError(f"`{self.sentiment}` takes no hypothesis of your own.", "sentiment")
        return self

    def with_sentiment(self) -> "Classifier":
        """Beside a scorer, sentiment is scored only on request. This is that request."""
        if not self.scorer or "sentiment" in self.model_fields_set:
            return self
        stock = Classifier.model_validate(self.model_dump(exclude_unset=True, exclude={"scorer"}))
        classifier = self.model_copy(update={"sentiment": stock.sentiment})
        classifier.model_fields_set.discard("sentiment")
        return classifier

    def check_goal(self, topic: str | None, *, sentiment: bool) -> None:
        """Raise FormError if this classifier would not score what the goal asks for."""
        if self.scorer and not topic:
            raise FormError(
                "a scorer gives the score of the goal's topic, so name that topic in the goal.",
                *("classifier", "scorer"),
            )
        if self.detector and not self.detector.is_for(topic):
            asked = f"'{shorten(topic)}'" if topic else "missing"
            raise FormError(
                f"the detector was taught the topic '{shorten(self.detector.topic)}', and the "
                f"topic here is {asked}.",
                *("classifier", "detector"),
            )
        if self.sentiment == "none" and (sentiment or not (topic or self.dimensions)):
            raise FormError(
                "`none` gives no sentiment score, and this goal needs one.",
                *("classifier", "sentiment"),
            )

    def fitted(self, score: str, weights: str | None) -> str | None:
        """A sentence for the methods, if this score comes from labels and asks no hypothesis.

        `weights` is the `three_way` of the recipe that gave the scores.
        """
        if score == SENTIMENT and weights in three_way.FITTED_TO:
            return (
                "Sentiment was scored as negative against neutral and positive, by weights that "
                f"were fitted to {three_way.FITTED_TO[weights]} ({weights})."
            )
        if score == TOPIC and self.scorer:
            return self.scorer.described
        if score == TOPIC and self.detector:
            labels = self.detector.on_topic_labels + self.detector.other_labels
            said = f"The topic scores used a detector that was taught with {labels:,} labels."
            erased = self.detector.original and not self.detector.is_withheld
            return f"{said} An erasure has changed it since." if erased else said
        return None

    def for_another_topic(self) -> "Classifier":
        """This classifier, less the scorer, detector, wordings and thresholds of its own topic."""
        return self._for_another_topic(lambda score: score != TOPIC)

    def for_a_topic_alone(self) -> "Classifier":
        """The classifier that gives another topic's score, and no other score."""
        return self._for_another_topic(lambda score: False).without_other_scores()

    def _for_another_topic(self, keeps: Callable[[str], bool]) -> "Classifier":
        def kept(part: Classifier | LanguageWording) -> dict[str, Any]:
            return {
                key: {score: value for score, value in getattr(part, key).items() if keeps(score)}
                for key in ("hypotheses", "thresholds")
            }

        languages = {
            code: part.model_copy(update=kept(part) | {"topic": None})
            for code, part in self.languages.items()
        }
        others: dict[str, Any] = {"phrasings": [], "languages": languages, "detector": None}
        others["scorer"] = None
        return self.model_copy(update=kept(self) | others)

    def without_other_scores(self) -> "Classifier":
        return self.model_copy(update={"sentiment": "none", "dimensions": {}})

    def threshold_for(self, score: str, cut: float) -> float:
        """The value for `thresholds` that would move `cut`, among this one's scores, to 0.5."""
        cut = min(max(cut, 1e-6), 1 - 1e-6)
        return probability(log_odds(cut) + log_odds(self.thresholds.get(score, 0.5)))

    @property
    def is_english(self) -> bool:
        """Whether it names no other language, and no model that is known to read one."""
        model = known(self.text_model)
        return {self.language, *self.languages, *(model.languages if model else ())} == {"en"}

    def covers(self, language: str) -> bool | None:
        """Whether the text model was trained on a language or locale. None for an unknown model."""
        model = known(self.text_model)
        return language_code(language) in model.languages if model else None

    def language_warning(self, languages: Iterable[str | None] = ()) -> str | None:
        """A sentence, if over a fifth of these items or phones are in languages not covered."""
        if self.scorer and not self.text_models(TOPIC):
            return None
        counts = Counter(language_code(name) for name in filter(None, languages))
        model, counts = known(self.text_model), counts or Counter([self.language])
        missed = {
            c: n for c, n in counts.most_common() if c not in (model or KNOWN[BART]).languages
        }
        share = sum(missed.values()) / counts.total()
        if share <= _UNCOVERED_SHARE:
            return None
        names = ", ".join(LANGUAGES.get(code, code) for code in list(missed)[:3])
        if counts.total() > 1:
            names += f" ({share:.0%} of the texts whose language could be told)"
        if model is None:
            return f"Check that the text model {self.text_model} covers {names}."
        helps = next(iter(missed)) in KNOWN[MULTILINGUAL].languages
        name = self.small_model if self.mode == "light" else self.text_model
        if self.mode == "similarity" and "text" not in (used := self.text_models(TOPIC)):
            name = used.get("similarity", name)
            if name == self.similarity_model:
                return f"Check that the similarity model {name} covers {names}."
        return (
            f"The text model {name} does not cover {names}, so scores there are "
            "missing or cannot be trusted. "
            + ("Use `text_model: multilingual`." if helps else "Name a model that does.")
        )

    def seconds_per_caption(self, *, topic: str | None) -> float | None:
        """About how long one CPU core takes over a new caption. None for an unknown model."""
        main, small = known(self.text_model), known(self.small_model)
        if main is None:
            return None
        pair_s = small.pair_s + _FAST_SHARE * main.pair_s if small else main.pair_s
        entailed, recipe = self._entailed(topic), self.recipe_for(topic)
        pairs = sum(key.partition(":")[0] in entailed for key in recipe.hypotheses)
        seconds = pairs * (pair_s if self.mode == "fast" else main.pair_s)
        if self._is_light(topic):
            seconds += len(recipe.phrasings(TOPIC)) * ((small or main).pair_s + _EMBEDDING_S)
        if self.sentiment == "three_way":
            seconds += KNOWN[MULTILINGUAL].pair_s
        return max(seconds, _EMBEDDING_S)

    def text_models(self, topic: str | None) -> dict[str, str]:
        """The names of the text models that the recipe needs, by role."""
        entailed, scale = self._entailed(topic), self._scales(self.text_model, topic).get(TOPIC)
        names = {"text": self.text_model} if entailed else {}
        if entailed and (self.mode == "fast" or (TOPIC in entailed and scale and scale.small)):
            names["small"] = self.small_model
        if self._is_light(topic):
            names |= {"small": self.small_model, "retrieval": self.retrieval_model}
        if topic and not self.scorer and (similarity := self._similarity_model()):
            names["similarity"] = similarity
        if self.sentiment == "three_way":
            names["sentiment"] = self.sentiment_model
        return names

    def topic_model(self, topic: str | None) -> str | None:
        """The name of the scorer, or else of the entailment model if one is used."""
        role = "small" if self._is_light(topic) else "text"
        return self.scorer.title if self.scorer else self.text_models(topic).get(role)

    def models(self, topic: str | None, senses: Collection[str] = ()) -> dict[str, str]:
        """The names of all the models that these senses need, by role."""
        readers = {"speech": speech_model_name(self.speech_model), "picture": self.picture_model}
        return self.text_models(topic) | {r: name for r, name in readers.items() if r in senses}

    def _detector_for(self, topic: str | None) -> Detector | None:
        return self.detector if self.detector and self.detector.is_for(topic) else None

    def _entailed(self, topic: str | None) -> set[str]:
        """The scores about which the text model is asked."""
        names = set(self.dimensions)
        if self._has_stock_topic(topic) and self.mode not in _BY_SIMILARITY:
            names.add(TOPIC)
        return names | {SENTIMENT} if self.sentiment == "entailment" else names

    def _is_light(self, topic: str | None) -> bool:
        return self.mode == "light" and self._has_stock_topic(topic)

    def _has_stock_topic(self, topic: str | None) -> bool:
        detector = self._detector_for(topic)
        return bool(topic) and not (self.scorer or (detector and "text" in detector.heads))

    def recipe_for(self, topic: str | None, *, pictures: bool = False) -> Recipe:
        main = known(self.text_model)
        native = {code for code in PHRASES if code != "en" and self.covers(code)}
        codes = sorted({*self.languages, *(native if self.recipe == "standard" else ())})
        scales = {"text": self._scales(self.text_model, topic)}
        never_fast: set[str] = set()
        if self.mode == "fast":
            recipe = self._wording(topic, "en", LanguageWording())
            unsure = dict.fromkeys(recipe.dimensions, Scale(unsure=_FAST_UNSURE))
            scales["small"] = unsure | self._scales(self.small_model, topic)
            if small := known(self.small_model):
                never_fast = {*(main.languages if main else LANGUAGES), *codes} - small.languages
        return Recipe(
            **dict(self._wording(topic, "en", LanguageWording())),
            name=self.recipe,
            language=self.language,
            languages={
                code: self._wording(topic, code, self.languages.get(code, LanguageWording()))
                for code in codes
            },
            scales=scales,
            never_fast=tuple(sorted(never_fast)),
            reads=self._reads(topic) if self.recipe == "standard" else None,
            sound_title=self.sound_title,
            picture=PICTURE if pictures else None,
            detector=self._detector_for(topic),
            scorer=self.scorer.fingerprint(topic) if self.scorer else None,
            three_way=three_way.WEIGHTS if self.sentiment == "three_way" else None,
            precision=self.precision,
        )

    def _reads(self, topic: str | None) -> dict[str, tuple[str, ...]]:
        """Each score's languages: its model's, and those that the campaign names."""
        model = known(self.text_model)
        scores = self._wording(topic, "en", LanguageWording()).dimensions
        reads: dict[str, frozenset[str] | None]
        reads = dict.fromkeys(scores, model.languages if model else None)
        if self.sentiment == "three_way":
            reads[SENTIMENT] = KNOWN[MULTILINGUAL].languages
        if topic and self.mode == "similarity":
            reads[TOPIC] = SIMILARITY_LANGUAGES.get(self._similarity_model() or "")
        if self._is_light(topic):
            reads[TOPIC] = frozenset({"en"})
        if self._detector_for(topic):
            # It was taught on whole texts, and its labels have shown what it can read.
            del reads[TOPIC]
        named = {self.language, *self.languages}
        return {score: tuple(sorted(own | named)) if own else () for score, own in reads.items()}

    def _similarity_model(self) -> str | None:
        if self.recipe == "paper" or (self.similarity_model or "").casefold() == "none":
            return None
        model = known(self.text_model)
        needed = ENGLISH_SIMILARITY if self.detector or self.mode in _BY_SIMILARITY else None
        return self.similarity_model or (model.similarity_model if model else needed)

    def _scales(self, name: str, topic: str | None) -> dict[str, Scale]:
        if topic and (similarity := self._similarity_model()):
            if self.mode == "light":
                return {TOPIC: LIGHT}
            if self.mode == "similarity":
                usual = SIMILARITY_ALONE[ENGLISH_SIMILARITY]
                return {TOPIC: SIMILARITY_ALONE.get(similarity, usual)}
            return {TOPIC: model.topic if (model := known(name)) else UNCALIBRATED}
        return {}

    def _wording(self, topic: str | None, code: str, own: LanguageWording) -> Wording:
        phrases = PHRASES.get(code, PHRASES["en"])
        subjects = {TOPIC: topic} if topic else {}
        subjects |= {f"{TOPIC}:{words}": words for words in self.phrasings if topic}
        hypotheses = {key: PHRASES["en"].topic.format(words) for key, words in subjects.items()}
        hypotheses |= Recipe.paper(None).hypotheses | self.dimensions | self.hypotheses
        stock = [*phrases.stock_hashtags, *self.stock_hashtags, *own.stock_hashtags]
        if own.topic:
            stock += [own.topic] if self.recipe == "paper" else []
            hypotheses[TOPIC] = phrases.topic.format(own.topic)
        hypotheses |= own.hypotheses
        if not topic:
            hypotheses.pop(TOPIC, None)
        if self.sentiment == "none":
            del hypotheses[SENTIMENT]
        thresholds = self.thresholds | own.thresholds
        shifts = {name: -log_odds(threshold) for name, threshold in thresholds.items()}
        asked = own.topic and (not topic or TOPIC in self._entailed(topic))
        if asked and self._similarity_model() and (model := known(self.text_model)):
            shifts[TOPIC] = shifts.get(TOPIC, 0) + model.translated.get(code, 0)
        return Wording(
            hypotheses=hypotheses, subjects=subjects, shifts=shifts, stock_hashtags=tuple(stock)
        )
