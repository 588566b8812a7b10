"""How words, pictures, detectors and three-way sentiment make one score. The models are fakes."""

import asyncio
import json
import math
from pathlib import Path

import numpy as np
import pytest

from classifiers import ModelError
from classifiers.cache import Cache
from classifiers.checkpoints import Checkpoint
from classifiers.detector import Detector, Head, TaughtWith, post_key
from classifiers.embeddings import pack, unit
from classifiers.known import BART, PICTURE, SIGLIP
from classifiers.recipe import Scores, log_odds
from classifiers.senses import Post
from classifiers.service import Embedded, ModelService
from classifiers.teaching import teach
from farm.base.errors import InputError
from farm.config.campaign import read_campaign
from farm.config.classifier import Classifier
from farm.config.digest import study_digest

PET, OTHER = pack([0.05, 0, 1]), pack([0, 0.01, 1])


async def worker(questions):
    def answer(role, text, hypothesis):
        if role == "picture":
            return [1.0, 0, 0] if "pets" in text else [0, 1.0, 0]
        if role == "sentiment":
            return [2.0 if "awful" in text else -2.0, 0, 0]
        if role == "similarity":
            return [0.1] if hypothesis else [float("dog" in text), float("dog" not in text)]
        return [4.0 if "dog" in text or "awful" in text else -4.0] * 2

    return [answer(*question) for question in questions]


@pytest.fixture
def score(tmp_path):
    def run(text, settings=None, **readings):
        classifier = Classifier(**{"sentiment": "entailment", "mode": "exact"} | (settings or {}))
        names = classifier.models("pets", ["picture"])
        models = {role: Checkpoint(name, "1", Path()) for role, name in names.items()}
        recipe = classifier.recipe_for("pets", pictures=True)
        return asyncio.run(
            ModelService({"text": [worker]}, recipe, models, cache=Cache(tmp_path)).score(
                Post(text, None, readings)
            )
        )

    return run


def detector(**head):
    return Detector(
        topic="pets",
        on_topic_labels=5,
        other_labels=5,
        models={"similarity": TaughtWith(name="m", revision="1", weights_sha256="0")},
        heads={"text": Head(bias=-1, weights={"similarity": [3, 0]}, **head)},
    )


def test_a_picture_scores_a_post_with_no_words_and_a_blank_one_is_missing(score):
    found = score("#fyp", picture=PET)
    assert log_odds(found.topic) == pytest.approx(PICTURE.slope * 0.05 + PICTURE.alone, abs=0.02)
    assert (found.sentiment, found.scored_by) == (None, SIGLIP)
    assert score("#fyp", picture="") == Scores()
    assert score("my dog", picture="") == score("my dog")


def test_picture_and_screen_text_find_what_the_caption_misses(score):
    plain, seen = score("day three"), score("day three", picture=PET)
    assert score("day three", picture=OTHER).topic < plain.topic < 0.5 < seen.topic
    assert (seen.sentiment, seen.scored_by) == (
        plain.sentiment,
        f"topic: {BART} + {SIGLIP}; sentiment: {BART}",
    )
    read = score(None, screen_text="my awful dog")
    assert read.topic > 0.5 and read.sentiment > 0.5


def test_the_senses_words_are_joined_in_one_order_however_they_are_given():
    post = Post("day three", None, {"screen_text": "read", "picture": PET, "speech": "heard"})
    assert (post.text, post.picture) == ("day three heard read", PET)
    assert len({Post("a", None, {"speech": "", "picture": None}), Post("a")}) == 1


def test_three_way_sentiment_and_a_detector_need_no_text_model(score):
    settings = {"sentiment": "three_way", "detector": detector(words={"dog": 1})}
    assert set(Classifier(**settings).text_models("pets")) == {"similarity", "sentiment"}
    dog, lunch = score("awful dog", settings), score("lunch", settings)
    assert [log_odds(s.topic) for s in (dog, lunch)] == pytest.approx([2 + 1 / math.sqrt(2), -1])
    assert lunch.sentiment < dog.sentiment and BART not in dog.scored_by
    assert score("lunch", settings, picture=PET).topic > 0.5


def feed(seed, size=600):
    """The topic's name points only partly at what sets its posts apart."""
    rng = np.random.default_rng(seed)
    truth = rng.random(size) < 0.2
    rows = rng.normal(size=(size, 40))
    rows[:, :2] += np.outer(truth, [1, 3])
    texts = (f"{seed}-{row}" for row in range(size))
    return [Embedded(t, {"similarity": r}) for t, r in zip(texts, unit(rows), strict=True)], truth


def taught(posts, truth, creators=None):
    labels = np.where(np.arange(len(posts)) < 150, truth, np.nan)
    creators = creators or [""] * len(posts)
    return teach(posts, labels, creators, {"similarity": np.eye(40)[0]}, 0.1)


def odds(head, posts):
    return np.array([head.log_odds(post.embeddings, post.text) for post in posts])


def test_labels_improve_on_the_zero_shot_score_at_a_calibrated_threshold():
    posts, truth = feed(1, 3000)
    said = odds(taught(*feed(0)).heads["text"], posts) > 0
    named = np.array([post.embeddings["similarity"][0] for post in posts])
    assert said[~truth].mean() == pytest.approx(0.04, abs=0.03)
    assert said[truth].mean() > (named[truth] > np.quantile(named[~truth], 0.95)).mean() + 0.3


def test_a_post_that_taught_is_scored_by_a_fit_that_never_saw_its_label():
    posts, _ = feed(0)
    noise = np.random.default_rng(5).random(len(posts)) < 0.5
    result = taught(posts, noise)
    head, truth = result.heads["text"], noise[:150]
    assert odds(head, posts[:150]) == pytest.approx(result.held_out[:150], abs=0.01)

    def gap(head):
        found = odds(head, posts[:150])
        return found[truth].mean() - found[~truth].mean()

    assert gap(head) < 0.2 and gap(head.model_copy(update={"held_out": {}})) > 0.5
    assert post_key(posts[0].text, None) in head.held_out


def test_folds_keep_creators_apart_where_there_are_enough():
    posts, truth = feed(0)
    assert taught(posts, truth, [f"c{row % 30}" for row in range(600)]).by_creator
    assert not taught(posts, truth, [f"c{own}" for own in truth]).by_creator


def campaign(folder, classifier, goal="{topic: Pets}"):
    (folder / "c.yaml").write_text(
        f"name: a\nseed: 1\ngoal: {goal}\naccounts_per_arm: 1\narms: {{a: {{policy: control}}}}\n"
        f"classifier: {classifier}"
    )
    return read_campaign(folder / "c.yaml")


def test_a_campaigns_digest_covers_its_detectors_weights(tmp_path):
    digests = set()
    for name, words in (("a.json", {}), ("b.json", {}), ("b.json", {"dog": 1})):
        (tmp_path / name).write_text(detector(words=words).model_dump_json(), "utf-16")
        digests.add(study_digest(campaign(tmp_path, f"{{detector: {name}}}"), []))
    assert len(digests) == 2


@pytest.mark.parametrize(
    ("classifier", "goal", "message"),
    [
        ("{detector: d.json}", "{topic: cars}", "taught the topic 'pets'.* is 'cars'"),
        ("{detector: d.json, recipe: paper}", "{topic: pets}", "needs the standard recipe"),
        ("{detector: new.json}", "{topic: pets}", "format 2 is newer"),
        ("{detector: c.yaml}", "{topic: pets}", "not a detector"),
        ("{sentiment: none}", "{sentiment: negative}", "this goal needs one"),
        ("{sentiment: three_way, hypotheses: {sentiment: Sad.}}", "{topic: a}", "no hypothesis"),
    ],
)
def test_a_classifier_that_cannot_score_the_goal_is_refused(tmp_path, classifier, goal, message):
    (tmp_path / "d.json").write_text(detector().model_dump_json())
    (tmp_path / "new.json").write_text(json.dumps({"format": 2}))
    with pytest.raises(InputError, match=f"line 6: .*{message}"):
        campaign(tmp_path, classifier, goal)


def test_a_detector_takes_a_copy_of_its_model_and_no_other(tmp_path):
    (tmp_path / "model.safetensors").write_text("weights")
    made_for = {"similarity": TaughtWith.of(Checkpoint("hub/m", "1", tmp_path), "hub/m")}
    own, copy = detector().model_copy(update={"models": made_for}), Checkpoint("/m", "2", tmp_path)
    own.check({"similarity": copy})
    (tmp_path / "model.safetensors").write_text("other weights")
    with pytest.raises(ModelError, match="made for the similarity model hub/m"):
        own.check({"similarity": copy})
