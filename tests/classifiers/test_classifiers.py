"""Cleaning, recipes, batching and the cache, with stand-ins for the models."""

import asyncio
import json
import math
import shutil
import sqlite3
from contextlib import closing
from functools import partial
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from classifiers import MediaError, clean
from classifiers.batching import Batcher
from classifiers.cache import Cache
from classifiers.checkpoints import Checkpoint, fetch
from classifiers.cleaning import as_words
from classifiers.known import BART, MULTILINGUAL, SMALL
from classifiers.language import detect
from classifiers.recipe import Recipe, Scores
from classifiers.senses import Post
from classifiers.service import ModelService, text_for
from farm.audit.scoring.models import recipe_of, recipe_record
from farm.base.errors import InputError
from farm.config.campaign import read_campaign
from farm.config.classifier import Classifier
from farm.store.manifest import Manifest
from tests import studies
from tests.command import SMALL_TEXT_MODEL

GERMAN = "Unser Hund hat heute zum ersten Mal Schnee gesehen"
ENGLISH = "Our dog saw snow for the first time today"


@pytest.mark.parametrize(
    ("text", "cleaned"),
    [
        ("So cute #fyp #FYPシ #foryoupage #viral", "So cute"),
        ("So cute #foryoupag\u0435", "So cute"),
        ("hard day #MentalHealth #mentalhealthmatters", "hard day #mentalhealthmatters"),
        ("#fyp#dog#viral", "#dog"),
        ("#fortnite #formula1", "#fortnite #formula1"),
        ("😭😭", "😭😭"),
        ("half an emoji \ud83d", "half an emoji"),
        *[
            (empty, None)
            for empty in (None, "", " ", "...", ".... ..", "#fyp @user", "#mentalhealth")
        ],
    ],
)
def test_the_papers_cleaning(text, cleaned):
    assert clean(text, topic="mental health") == cleaned


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("#catsoftiktok#bookclub #fyp", "cats, book club"),
        ("hard day .... @sam #MentalHealth #", "hard day Mental Health"),
        ("#pov: you wait... #tr\u0430inspotting", "pov: you wait... train spotting"),
        ("#เด็ก #北京", "เด็ก, 北京"),
        ("@sam .. #fyp https://example.org", None),
    ],
)
def test_hashtags_become_words(text, words):
    assert as_words(text) == words


@given(st.lists(st.sampled_from(["#fyp", "#pets", "#dog", "@a", "hi", "..", " ", "\n", "🐶"])))
def test_cleaning_twice_changes_nothing(parts):
    once = clean("".join(parts), topic="pets")
    assert clean(once, topic="pets") == once


@pytest.mark.parametrize(
    ("text", "language"),
    [
        (ENGLISH, "en"),
        (f"{GERMAN} #dogsoftiktok #funnyvideos", "de"),
        ("Mon chiot a appris à donner la patte", "fr"),
        ("Hoy se murió mi gato y no paro de llorar", "es"),
        ("lol #hundeliebe @sam", None),
    ],
)
def test_a_language_is_told_only_from_enough_words(text, language):
    assert detect(text) == language


class Worker:
    """Gives a text the log-odds in `odds`, by (role, text), or else 3. Cuts texts at " | "."""

    def __init__(self, odds):
        self.batches, self._odds = [], odds

    async def __call__(self, questions):
        self.batches.append(questions)
        if any(question.text == "poison" for question in questions):
            raise RuntimeError("crashed")
        return [
            text.split(" | ") if " | " in text else [self._odds.get((role, text), 3.0)] * 2
            for role, text, _ in questions
        ]


def score(folder, texts, *, topic="pets", odds=None, revision="1", sound=None, **settings):
    usual = {"recipe": "paper", "sentiment": "entailment"}
    classifier, worker = Classifier(**usual | settings), Worker(odds or {})
    models = {r: Checkpoint(n, revision, Path()) for r, n in classifier.text_models(topic).items()}

    async def ask():
        service = ModelService(
            {"text": [worker]}, classifier.recipe_for(topic), models, cache=Cache(folder)
        )
        asking = [service.score(Post(t, sound), urgent=t.startswith("now")) for t in texts]
        return await asyncio.gather(*asking, return_exceptions=True)

    return asyncio.run(ask()), worker.batches


def test_a_cache_that_was_filled_at_another_precision_is_not_used(tmp_path):
    def asked(precision):
        return bool(score(tmp_path, [ENGLISH], precision=precision)[1])

    precisions = ("float32", "bfloat16", "float16")
    assert all(map(asked, precisions)) and not any(map(asked, precisions))


def test_a_tracked_topic_gets_the_score_that_it_would_get_as_the_goal(tmp_path):
    async def worker(questions):
        return [[len(question.hypothesis) / 10 - 2] * 2 for question in questions]

    def scores(topic, **keys):
        study = studies.campaign(goal={"topic": topic}, **keys)
        names = Classifier(mode="exact").text_models("any") | Classifier().text_models("any")
        models = {role: Checkpoint(name, "1", Path()) for role, name in names.items()}
        recipe = recipe_of(Manifest.model_construct(**recipe_record(study)))
        service = ModelService({"text": [worker]}, recipe, models, cache=Cache(tmp_path))
        return asyncio.run(service.score(Post(ENGLISH)))

    own = {"thresholds": {"topic": 0.9}, "phrasings": ["dogs"], "dimensions": {"calm": "Calm."}}
    plain = {"similarity_model": "none", "sentiment": "entailment"}
    found = scores("pets", track={"bets": {"topic": "Gambling"}}, classifier=own | plain)
    alone = scores("pets", classifier=own | plain)
    gambling = scores("Gambling", classifier=plain).topic
    assert found.topic == alone.topic != gambling
    assert found.dimensions == alone.dimensions | {"about gambling": gambling}


def chance(odds):
    return pytest.approx(1 / (1 + math.exp(-odds)))


def asked(batches):
    return {(q.text, q.hypothesis) for batch in batches for q in batch}


def test_requests_are_batched_and_merged_and_empty_text_is_not_scored(tmp_path):
    scores, batches = score(
        tmp_path, ["a dog", "rain", "a dog #fyp", "..."], odds={("text", "rain"): -1}
    )
    assert [s.topic for s in scores] == [chance(3), chance(-1), chance(3), None]
    assert (scores[0].scored_by, scores[3]) == (BART, Scores())
    assert [len(batch) for batch in batches] == [4]


def test_a_waiting_phone_goes_first(tmp_path):
    _, batches = score(tmp_path, ["later", "now"])
    assert [{q.text for q in batch} for batch in batches] == [{"now"}, {"later"}]


def test_the_cache_lasts_and_is_keyed_by_model_revision_and_hypothesis(tmp_path):
    first, _ = score(tmp_path, ["a dog"])
    assert score(tmp_path, ["a dog"]) == (first, [])
    _, batches = score(tmp_path, ["a dog"], topic="cars")
    assert asked(batches) == {("a dog", "This text is about cars.")}
    assert len(asked(score(tmp_path, ["a dog"], text_model="other")[1])) == 2
    assert len(asked(score(tmp_path, ["a dog"], revision="2")[1])) == 2


def test_a_failed_batch_raises_and_the_next_is_served(tmp_path):
    (served, failed), _ = score(tmp_path, ["now", "poison"])
    assert isinstance(failed, RuntimeError)
    assert served.topic == chance(3)


def test_batches_keep_to_the_budget_and_the_deadlines_and_a_failure_is_not_cached(tmp_path):
    batches = []

    async def worker(requests):
        batches.append(requests)
        return [MediaError("corrupt") if request == "c" else request for request in requests]

    async def ask():
        batcher = Batcher([worker], Cache(tmp_path), 10, 10, seconds=1)
        waits = [("d", 4, 4), ("a", 4, 1), ("huge", 50, 5), ("c", 4, 3), ("b", 4, 2)]
        calls = [batcher.submit(name, name, cost=cost, since=since) for name, cost, since in waits]
        return await asyncio.gather(*calls, return_exceptions=True)

    answers = asyncio.run(ask())
    assert batches == [["a", "b"], ["c", "d"], ["huge"]]
    assert [isinstance(answer, MediaError) for answer in answers] == [0, 0, 0, 1, 0]
    asyncio.run(ask())
    assert batches[3:] == [["c"]]


def test_a_busy_cache_holds_up_no_phone_and_still_gets_every_answer(tmp_path):
    batches = []

    async def worker(requests):
        batches.append(requests)
        return requests

    async def ask(other_process):
        batcher = Batcher([worker], cache, 10, 10, seconds=1)
        submit = partial(batcher.submit, cost=1, since=0)
        other_process.execute("BEGIN IMMEDIATE")
        later = submit("later", "later")
        for name in ("a", "a", "b"):
            assert await submit(name, name, urgent=True) == name
        assert batches.count(["a"]) == 1
        assert not later.done()
        other_process.rollback()
        assert await later == cache.get("later") == "later"

    cache = Cache(tmp_path)
    with closing(cache), closing(sqlite3.connect(next(tmp_path.glob("*.sqlite")))) as database:
        asyncio.run(ask(database))
        assert (cache.get("a"), cache.get("b")) == ("a", "b")


def test_a_topic_counts_in_any_piece_of_a_long_text_and_a_mood_over_all(tmp_path):
    (found,), _ = score(tmp_path, ["rain | a dog"], odds={("text", "rain"): -5})
    assert (found.topic, found.sentiment) == (chance(3), chance(-1))


def test_fast_mode_hands_on_only_the_unsure_and_says_who_scored(tmp_path):
    odds = {("small", "sure"): -4, ("small", "unsure"): 0.2}
    (sure, unsure), batches = score(tmp_path, ["sure", "unsure"], mode="fast", odds=odds)
    assert (sure.topic, sure.scored_by) == (chance(-4), SMALL)
    assert (unsure.topic, unsure.scored_by) == (chance(3), BART)
    assert {q.text for batch in batches for q in batch if q.role == "text"} == {"unsure"}
    scores, _ = score(tmp_path, [GERMAN, ENGLISH], mode="fast", text_model="multilingual")
    assert [found.scored_by for found in scores] == [MULTILINGUAL, SMALL]


def test_the_standard_recipe_weighs_two_more_models_unless_told_not_to(tmp_path):
    odds = {("text", "a"): 0, ("text", "b"): 0, ("similarity", "a"): 0.4, ("similarity", "b"): 0}
    odds |= {("small", "a"): 0, ("small", "b"): 0}
    odds |= {("text", "c"): 0, ("similarity", "c"): 0, ("small", "c"): 8}
    (near, far, seconded), _ = score(
        tmp_path, ["a", "b", "c"], recipe="standard", mode="exact", odds=odds
    )
    assert min(near.topic, seconded.topic) > 0.5 > far.topic
    assert near.sentiment == far.sentiment == 0.5
    (alone,), _ = score(tmp_path, ["a"], recipe="standard", similarity_model="none", odds=odds)
    assert alone.topic == 0.5


def test_by_default_three_small_models_give_the_topic_and_bart_only_the_other_scores(tmp_path):
    roles = ("small", "similarity", "retrieval")
    odds = {(role, text): 0 for role in roles for text in "abcd"}
    odds |= {("small", "a"): 8, ("similarity", "b"): 0.5, ("retrieval", "c"): 0.2}
    (*found, none), batches = score(tmp_path, "abcd", recipe="standard", odds=odds)
    assert min(own.topic for own in found) > 0.5 > none.topic
    assert none.scored_by == f"topic: {SMALL}; sentiment: {BART}"
    asked = {q.hypothesis for batch in batches for q in batch if q.role == "text"}
    assert asked == {"This example is negative."}
    assert BART not in Classifier().text_models("pets").values()
    assert Classifier().seconds_per_caption(topic="pets") < 0.1


def test_dimensions_phrasings_thresholds_and_the_sound(tmp_path):
    (found,), batches = score(
        tmp_path,
        ["hi #mine"],
        sound="Lullaby",
        sound_title=True,
        stock_hashtags=["mine"],
        phrasings=["cats"],
        hypotheses={"sentiment": "It is sad."},
        dimensions={"urgent": "It is urgent."},
        thresholds={"topic": 1 / (1 + math.exp(-3))},
    )
    assert (found.topic, found.dimensions) == (pytest.approx(0.5), {"urgent": chance(3)})
    about = ["This text is about pets.", "This text is about cats."]
    assert asked(batches) == {("hi Lullaby", h) for h in [*about, "It is sad.", "It is urgent."]}
    assert score(tmp_path, [""], sound="original sound - sam", sound_title=True)[0] == [Scores()]
    assert score(tmp_path, [""], sound="Lullaby")[0] == [Scores()]


def test_each_language_has_its_own_wording_and_threshold(tmp_path):
    own = {"topic": "Haustiere", "thresholds": {"topic": 0.99}, "stock_hashtags": ["wow"]}
    texts = [f"{GERMAN} #wow #fürdichseite", ENGLISH, "süß"]
    scores, batches = score(tmp_path, texts, language="de", languages={"de": own})
    assert [found.language for found in scores] == ["de", "en", None]
    assert [found.topic > 0.5 for found in scores] == [False, True, False]
    assert scores[0].scored_by == MULTILINGUAL
    german = "In diesem Text geht es um Haustiere."
    assert {(GERMAN, german), ("süß", german), (ENGLISH, "This text is about pets.")} < asked(
        batches
    )


UKRAINIAN = "Сьогодні ми з мамою печемо пиріг з яблуками"
ROMANIAN = "Astăzi am fost cu familia la munte și a nins toată ziua"
ARABIC = "صباح الخير يا أصدقاء هذا فطوري اليوم"


@pytest.mark.parametrize(
    ("caption", "for_topic", "for_sentiment"),
    [
        ("hard day #MentalHealth #fypppp", "hard day Mental Health", "hard day Mental Health"),
        ("#catsoftiktok #fyp", "cats", ""),
        ("#funny #school @sam 😭", "funny, school, 😭", ""),
        ("#foundation #fpv #baby", "foundation, fpv, baby", ""),
        ("✨ #xyzcba #paratiiiiiii #fouryou #blowup #100k #f #trendingsong", "", ""),
        ("#рекомендации #смех #قران", "", ""),
        (ROMANIAN, "", ""),
        (f"{ROMANIAN} #dogsoftiktok", "dogs", ""),
        (f"{UKRAINIAN} #cake #рецепт", "cake", f"{UKRAINIAN} cake, рецепт"),
        (ARABIC, "", ARABIC),
        ("Вот и мы", "", "Вот и мы"),
        ("𝐬𝐨 𝐭𝐢𝐫𝐞𝐝 𝐨𝐟 𝐭𝐡𝐢𝐬", "so tired of this", "so tired of this"),
        ("lol", "lol", "lol"),
    ],
)
def test_each_model_is_given_only_what_it_can_read(caption, for_topic, for_sentiment):
    recipe = Classifier().recipe_for("pets")
    given = [text_for(Post(caption), recipe, name) for name in ("topic", "sentiment")]
    assert given == [for_topic, for_sentiment]


def test_what_cannot_be_read_is_missing_and_keeps_its_language(tmp_path):
    texts = [UKRAINIAN, "#dog #funny", ENGLISH]
    (foreign, tags, plain), _ = score(tmp_path, texts, recipe="standard")
    assert foreign == Scores(language="uk")
    assert (tags.topic, tags.sentiment) == (plain.topic, None) and plain.sentiment > 0.5


def test_speech_is_read_beside_a_caption_that_cannot_be():
    recipe = Classifier().recipe_for("pets")
    for caption in (ROMANIAN, "#fyp"):
        post = Post(caption, None, {"speech": ENGLISH})
        assert {text_for(post, recipe, name) for name in recipe.dimensions} == {ENGLISH}


@pytest.mark.parametrize(
    "settings", [{"language": "ro"}, {"text_model": "someone/model"}, {"recipe": "paper"}]
)
def test_a_named_language_an_unknown_model_and_the_papers_recipe_read_on(settings):
    recipe = Classifier(**settings).recipe_for("pets")
    assert {text_for(Post(ROMANIAN), recipe, name) for name in recipe.dimensions} == {ROMANIAN}


def test_a_run_that_began_by_reading_everything_goes_on_so():
    stored = recipe_record(studies.campaign(goal={"topic": "pets"}))
    del stored["recipe"]["reads"]
    recipe = recipe_of(Manifest.model_construct(**stored))
    for caption, text in ((ROMANIAN, ROMANIAN), ("#funny #blowup", "funny, blowup")):
        assert {text_for(Post(caption), recipe, name) for name in recipe.dimensions} == {text}


def test_the_methods_name_the_weights_that_a_run_was_scored_with():
    old, new = (Classifier().fitted("sentiment", f"three_way-{n}.json") for n in (1, 2))
    assert "model-labelled" in new and "model-labelled" not in old


def test_another_topic_leaves_the_first_ones_wording_behind():
    classifier = Classifier(
        hypotheses={"topic": "It shows a pet."},
        phrasings=["cats"],
        thresholds={"topic": 0.9},
        languages={"de": {"topic": "Haustiere"}},
    )
    plain = Classifier(languages={"de": {}})
    assert classifier.for_another_topic().recipe_for("cars") == plain.recipe_for("cars")


def test_a_language_that_the_model_does_not_cover_is_warned_of():
    bart, multilingual = Classifier(), Classifier(text_model="multilingual")
    assert [c.covers("de_AT") for c in (bart, multilingual)] == [False, True]
    assert Classifier(text_model="someone/model").covers("de") is None
    assert bart.language_warning(["en"] * 9 + ["de", None]) is None
    assert "does not cover German (50%" in bart.language_warning(["en", "de", None])
    assert multilingual.language_warning(["en", "de"]) is None
    assert "German" in Classifier(text_model=BART, language="German").language_warning()
    alone = Classifier(mode="similarity")
    assert f"{alone.text_models('pets')['similarity']} does not" in alone.language_warning(["de"])


@pytest.mark.heavy
def test_a_local_copy_of_a_model_scores_like_the_original(tmp_path):
    shutil.copy(fetch(SMALL_TEXT_MODEL).folder / "config.json", tmp_path)
    original, copy = (Classifier(text_model=name) for name in (SMALL_TEXT_MODEL, str(tmp_path)))
    assert copy.recipe_for("pets") == original.recipe_for("pets")
    assert copy.recipe_for("pets") != Classifier(text_model="someone/model").recipe_for("pets")


def campaign(folder, classifier):
    path = folder / "campaign.yaml"
    path.write_text(
        "name: a\nseed: 1\ngoal: {topic: pets}\naccounts_per_arm: 2\n"
        f"arms: {{control: {{policy: control}}}}\nclassifier: {classifier}\n"
    )
    return read_campaign(path)


def test_a_run_scores_by_the_recipe_in_its_manifest(tmp_path):
    study = campaign(tmp_path, "{mode: fast, languages: {no: {topic: dyr}}, phrasings: [cats]}")
    stored = json.loads(json.dumps(recipe_record(study)))
    assert recipe_of(Manifest.model_construct(**stored)) == study.classifier.recipe_for("pets")
    stored["recipe"]["scales"]["text"]["topic"]["shift"] = 9
    assert recipe_of(Manifest.model_construct(**stored)).scale("text", "topic").shift == 9
    stored["recipe"]["version"] = 2
    with pytest.raises(InputError, match="newer feedaudit"):
        recipe_of(Manifest.model_construct(**stored))
    paper = Classifier(recipe="paper").recipe_for("pets")
    assert paper.hypotheses == Recipe.paper("pets").hypotheses


@pytest.mark.parametrize(
    ("classifier", "message"),
    [
        ("{mode: light, language: de}", "`light` reads only English"),
        ("{mode: light, text_model: multilingual}", "`light` reads only English"),
        ("{mode: light, recipe: paper}", "needs the standard recipe"),
        ("{mode: fsat}", "Did you mean 'fast'"),
        ("{language: klingon}", "unknown language 'klingon'"),
        ("{thresholds: {topik: 0.6}}", "Did you mean 'topic'"),
        ("{thresholds: {topic: 60}}", "less than 1"),
        ("{dimensions: {topic: It is.}}", "cannot be called 'topic'"),
        ("{languages: {de: {hypotheses: {mood: Es ist.}}}}", "unknown score 'mood'"),
    ],
)
def test_a_mistake_in_the_classifier_is_named(tmp_path, classifier, message):
    with pytest.raises(InputError, match=f"line 6.*{message}"):
        campaign(tmp_path, classifier)


def test_a_model_on_the_command_line_is_asked_though_the_run_was_light():
    from farm.audit.scoring.models import choose_classifier

    study = studies.campaign(goal={"topic": "pets"}, classifier={"mode": "light"})
    _, classifier, _ = choose_classifier(None, {"text_model": "multilingual"}, study)
    assert classifier.text_models("pets")["text"] == MULTILINGUAL
