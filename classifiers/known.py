"""The models that have been measured: their languages, speeds and calibrations.

`benchmarks/accuracy.py --calibrate` gives each shift: the one at which 4% of unrelated captions
pass, over 16 topics.
"""

import hashlib
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from classifiers.recipe import PictureScale, Scale

BART = "facebook/bart-large-mnli"
MULTILINGUAL = "MoritzLaurer/mDeBERTa-v3-base-xnli-multilingual-nli-2mil7"
SMALL = "MoritzLaurer/deberta-v3-xsmall-zeroshot-v1.1-all-33"
SIGLIP = "google/siglip2-base-patch16-224"
ENGLISH_SIMILARITY = "sentence-transformers/all-MiniLM-L6-v2"
RETRIEVAL = "intfloat/e5-small-v2"
ANY_SIMILARITY = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
# Those in which it was trained on entailment.
_MDEBERTA_LANGUAGES = (
    "ar bn de en es fa fr he hi id it ja ko mr nl pl ps pt ru sv sw ta tr uk ur vi zh"
)


@dataclass(frozen=True, kw_only=True)
class Known:
    """What has been measured of one entailment model.

    `pair_s` is one core's seconds for a caption and a hypothesis.

    `topic` is the standard recipe's scale, with `similarity_model`. `translated` is the further
    shift where the topic is asked in a text's own language. `config` begins the digest of
    config.json, by which a copy in a local folder is recognised.
    """

    config: str
    pair_s: float
    topic: Scale
    similarity_model: str = ENGLISH_SIMILARITY
    languages: frozenset[str] = frozenset({"en"})
    translated: dict[str, float] = field(default_factory=dict)


def _topic(shift: float) -> Scale:
    return Scale(against="rest", slope=0.5, similarity=15, shift=shift, unsure=0.8)


UNCALIBRATED = _topic(-1)
"""For an unknown entailment model to which a campaign adds a similarity model."""

LIGHT = Scale(against="rest", slope=0, small=0.3, similarity=7.5, retrieval=22.5, shift=-1.1)
"""The topic's scale in light mode. As many unrelated captions pass 0.5 and 0.88 as with BART,
so thresholds for steering and pictures fit both."""

SIMILARITY_ALONE = {
    ENGLISH_SIMILARITY: Scale(slope=0, similarity=25, shift=-2.8),
    ANY_SIMILARITY: Scale(slope=0, similarity=25, shift=-3.58),
}
"""The topic's scale where no entailment model is asked."""

_BACKGROUND = (
    "people talking,a selfie,dancing,a singer,comedy,a movie scene,a cartoon,video games,sports,"
    "food,animals,nature,travel,cars,fashion,family,work,news,technology,art,home,shopping,"
    "a quote,everyday life"
)
PICTURE = PictureScale(
    phrase="a video about {}.",
    background=tuple(_BACKGROUND.split(",")),
    slope=100,
    alone=-2.5,
    words=0.6,
    beside_words=75,
    together=-0.2,
)
"""For SigLIP 2. Its shifts let about 3% of unrelated covers pass, since a feed is more varied."""

KNOWN = {
    BART: Known(
        config="a0f9bcb245b6",
        pair_s=0.3,
        topic=Scale(against="rest", slope=0.25, small=0.25, similarity=12.5, shift=-0.29),
    ),
    SMALL: Known(config="dc6de98193d8", pair_s=0.017, topic=_topic(-1.21)),
    "cross-encoder/nli-MiniLM2-L6-H768": Known(
        config="8b0e41caff75", pair_s=0.03, topic=_topic(-0.3)
    ),
    MULTILINGUAL: Known(
        config="bc7b85f164a1",
        pair_s=0.06,
        topic=_topic(-1.23),
        similarity_model=ANY_SIMILARITY,
        languages=frozenset(_MDEBERTA_LANGUAGES.split()),
        translated={"de": 0.5, "fr": 0.5, "es": 0.0},
    ),
}

SIMILARITY_LANGUAGES = {model.similarity_model: model.languages for model in KNOWN.values()}


def known(name: str) -> Known | None:
    """What is known of a model on the hub, or of its copy in a local folder."""
    if Path(name).is_absolute():
        with suppress(OSError):
            digest = hashlib.sha256((Path(name) / "config.json").read_bytes()).hexdigest()
            return next((m for m in KNOWN.values() if digest.startswith(m.config)), None)
    return next((m for own, m in KNOWN.items() if own.casefold() == name.casefold()), None)
