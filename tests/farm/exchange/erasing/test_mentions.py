from functools import cache

import pytest

from classifiers.known import MULTILINGUAL
from farm.exchange.erasing.creator import Creators
from farm.store.manifest import Manifest
from tests import studies

SAME = None


@cache
def study(language="en"):
    campaign = studies.campaign(classifier={"language": language, "text_model": MULTILINGUAL})
    return Manifest.model_construct(campaign=campaign, digest="digest")


def after(name, text, key="caption", *, others=(), bare=False, language="en"):
    """The text once `name` is erased. It is the same if only the run's list of hashes is known."""
    named = Creators(study(language), [])
    named.add(name, bare=bare)
    results = []
    for creators in (named, Creators(study(language), named.listed)):
        creators.survey((author, {"author": author}) for author in (name, *others))
        results.append(creators.without({key: text}, own=False)[key])
    assert results[0] == results[1]
    return results[0]


@pytest.mark.parametrize(
    ("name", "text", "masked"),
    [
        ("Dog", "@Dog ＠dog by@Dog @dog. (@DOG's)", "@X ＠X by@X @X. (@X's)"),
        ("Dog", "my dog, Dog #dog @Dogma @Dog.walker @hot.dog @dog_ me@dog.com", SAME),
        ("Dog", "tiktok.com/@dog/video/12?a=b instagram.com/dog", "tiktok.com/@X instagram.com/X"),
        ("Dog", "example.com/dog instagram.com/dogs", SAME),
        ("Dog", "@Dog你好", "@X你好"),
        ("Justin", "just in time, Justin! #justintime @justin.bieber", SAME),
        ("just.in.time", "just in time #justintime @justintime @just.in.time.again", SAME),
        ("just.in.time", "@just.in.time and just.in.time.", "@X and X."),
        (".", "Yes. No... a . b @.. @.x", SAME),
        (".", "hi @. and @.", "hi @X and @X"),
        ("_", "a_b _ @_x @__ #_ @_", "a_b _ @_x @__ #_ @X"),
        ("🌸", "spring 🌸 @🌸🌸 @🌸", "spring 🌸 @🌸🌸 @X"),
        ("❤️", "@❤️ and @❤", "@X and @X"),
        (".*", "anything .* @.*", "anything .* @X"),
        ("(a+)+$", "aaaa @a @(a+)+$", "aaaa @a @X"),
        ("../../etc", "etc ../../etc @etc @../../etc", "etc ../../etc @etc @X"),
        ("erased", "@[erased] @erased", "@X @X"),
        ("小明", "我是小明啊 @小明星 @小明 好", "我是小明啊 @小明星 @X 好"),
        ("Собака", "моя собака @СОБАКА @собакам", "моя собака @X @собакам"),
        ("राम", "@राम @रामा", "@X @रामा"),
        ("jane_77", "follow jane_77! #jane_77 #ilovejane_77", "follow X! #X #iloveX"),
        ("jane_77", "jane_778 @jane_77x @the.jane_77 #jane_777 jane 77", SAME),
        ("jane_77", "@𝐣𝐚𝐧𝐞_𝟕𝟕 ja\u200bne_77", "@X X"),
        ("Mirela Vantongeren", "by mirela vantongeren #MirelaVantongeren", "by X #X"),
        ("Mirela Vantongeren", "@mirela.vantongeren, Mirela", "@X, Mirela"),
        ("Mirela Vantongeren | Cook 🌸", "with Mirela Vantongeren", "with X"),
        ("Мирела Вантон", "это Мирела Вантон", "это X"),
        ("Zoé Real", "@zoe.real @Zoe\u0301 Real, zoe", "@X @X, zoe"),
        ("Happy Birthday", "Happy Birthday #happybirthday", SAME),
        ("Top 10", "my Top 10 #top10", SAME),
        ("Creator 123", "with Creator 123 #creator123fans", "with X #Xfans"),
        ("vantongeren", "thanks to vantongeren", "thanks to X"),
        ("Schmetterling", "ein kleiner Schmetterling fliegt durch unseren Garten", SAME),
        ("doglover", "follow doglover #doglover", "follow X #doglover"),
        ("TikTok", "on TikTok #tiktok", SAME),
        ("2024", "in 2024 @2024", "in 2024 @X"),
    ],
)
def test_a_mention_goes_and_no_other_word_does(name, text, masked):
    assert after(name, text) == (masked or text).replace("X", "[erased]")


@pytest.mark.parametrize(
    ("sound", "masked"),
    [
        ("original sound - Home", "original sound - X"),
        ("son original - home", "son original - X"),
        ("Original sound by Home", "Original sound by X"),
        ("A Long Walk by Home", "A Long Walk by X"),
        ("Home · Original audio", "X · Original audio"),
        ("Home by The Band", SAME),
        ("The Band - Home", SAME),
        ("A Song by Home de Luxe", SAME),
        ("original sound - Home Cooking", SAME),
    ],
)
def test_a_sound_loses_only_its_credit(sound, masked):
    assert after("Home", sound, "sound") == (masked or sound).replace("X", "[erased]")


def test_a_handle_is_learnt_from_any_sound_that_credits_the_creator():
    creators = Creators(study(), [])
    creators.add("Dog")
    post = {"author": "Al", "sound": "original sound - otter by Dog", "caption": "@otter, otter"}
    creators.survey([("Al", post)])
    assert creators.without(post, own=False) == {
        "author": "Al",
        "sound": "original sound - [erased] by [erased]",
        "caption": "@[erased], otter",
    }


def test_another_creators_name_stays():
    assert after("Jo", "@Jo Real, @Jo too", others=["Jo Real"]) == "@Jo Real, @[erased] too"
    assert after("Jo Real", "@jo.real @joreal", others=["jo.real"]) == "@jo.real @[erased]"


def test_a_word_that_english_lacks_is_no_name_in_another_language():
    assert after("mariposita", "mi mariposita", language="es") == "mi mariposita"


def test_a_bare_name_goes_if_asked_and_other_words_still_stay():
    text = "my dog #dog dogs @Dogma @Dog.walker"
    assert after("Dog", text, bare=True) == "my [erased] #[erased] dogs @Dogma @Dog.walker"
    assert after(".", "Yes. a . b", bare=True) == "Yes. a [erased] b"
    assert after("Home", "Press Home", "reason", bare=True) == "Press Home"


def test_like_words_are_theirs_only_in_a_post_that_credits_them():
    words = "wait until you see what happens next"
    creators = Creators(study(), [])
    creators.add("Dog")
    creators.survey([("Dog", {"author": "Dog", "caption": words})])
    assert creators.without({"caption": words}, own=False) == {"caption": words}
    repost = creators.without({"caption": f"{words} by @Dog"}, own=False)
    assert repost == {"caption": "[erased] by @[erased]"}


def test_a_posts_readings_go_and_anothers_embedding_stays_whole():
    readings = {"picture_embedding": "AA/jo_7+AA", "screen_text": "by jo_7"}
    creators, record = Creators(study(), []), {"topic": 0.9, "readings": readings}
    creators.add("jo_7")
    creators.survey([])
    assert creators.without(record, own=True) == {"topic": 0.9, "readings": {}}
    kept = creators.without(record, own=False)["readings"]
    assert kept == readings | {"screen_text": "by [erased]"}
