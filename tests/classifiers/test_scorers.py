"""The interface for scorers, its checker, and the two ready ones."""

import csv
import random
import sys

import numpy as np
import pytest

import classifiers
from classifiers import Content, ModelError, ScorerError, check_scorer
from classifiers.checkpoints import fetch
from classifiers.keywords import Keywords
from classifiers.senses import Post
from tests.command import SMALL_TEXT_MODEL


class Given(classifiers.Scorer):
    def __init__(self, answer):
        self.answer = answer

    def score(self, posts):
        return self.answer(posts)


def lengths(posts):
    return np.array([len(post.caption) for post in posts])


@pytest.mark.parametrize(
    "answer",
    [
        lambda posts: ["cat" in post.caption for post in posts],
        lambda posts: (lengths(posts) / 1e4).astype(np.float32),
        lambda posts: (np.bool_(post.sound) for post in posts),
    ],
)
def test_the_checker_takes_numbers_in_any_usual_form(answer):
    check_scorer(Given(answer), ["a cat"])


@pytest.mark.parametrize(
    ("answer", "said"),
    [
        (lambda posts: [0.5], "given 8 posts, and returned 1 scores"),
        (lambda posts: [np.nan] * len(posts), "NaN"),
        (lambda posts: [1.5] * len(posts), "returned 1.5"),
        (lambda posts: [-np.inf] * len(posts), "returned -inf"),
        (lambda posts: [None] * len(posts), "one number, not None"),
        (lambda posts: ["0.5"] * len(posts), "one number, not a str"),
        (lambda posts: np.full((len(posts), 2), 0.5), "one number, not a list"),
        (lambda posts: None, "a list of numbers, not None"),
        (lambda posts: dict.fromkeys(range(len(posts)), 0), "a list of numbers, not a dict"),
        (lambda posts: [1 / len(post.caption) for post in posts], "ZeroDivisionError"),
        (lambda posts: sys.exit(3), "SystemExit: 3"),
        (lambda posts: lengths(posts) / max(1, lengths(posts).sum()), "other posts in its batch"),
        (lambda posts: sorted(lengths(posts) > 20), "changes with its place"),
        (lambda posts: [random.random() for _ in posts], "asked again"),
    ],
)
def test_the_checker_names_the_class_and_its_fault(answer, said):
    with pytest.raises(ScorerError, match=f"test_scorers:Given: .*{said}"):
        check_scorer(Given(answer))


def test_a_scorer_is_told_no_creator_and_no_link():
    caption = "with @anna.k_9, see https://vm.tiktok.com/ZM1/ or tiktok.com/@anna/video/7 #cats"
    post = Post(caption, "Sunrise - Anna K", {"speech": "hello", "screen_text": "TikTok @anna.k_9"})
    assert Content.of(post) == Content(
        "with @user, see http or http #cats", "hello", "TikTok @user", "Sunrise"
    )


@pytest.mark.parametrize(
    "sound",
    [
        *("original sound - anna", "Original sound by Anna", "son original par Anna de Ré"),
        *("オリジナル楽曲 - anna", "suono originale – anna", "Lied von Anna", "Song · anna"),
        *("Song by Anna - Anna", "- anna", "Original audio"),
    ],
)
def test_a_sounds_title_does_not_name_its_author(sound):
    assert "anna" not in Content.of(Post("", sound)).sound.casefold()


@pytest.mark.parametrize(
    ("keyword", "found", "missed"),
    [
        (
            "cat",
            ["My CAT.", "#cat#dog", "the cat's", "cat😺", "*cat*", "cat…more"],
            ["cats", "scat"],
        ),
        ("cat", ["сat", "ｃａｔ", "𝐜𝐚𝐭", "c\u200bat", "ᴄᴀᴛ", "cat™"], ["#catsoftiktok", "c at"]),
        ("#cat", ["hi#Cat", "＃cat"], ["cat", "#cats"]),
        ("cat*", ["cats", "#catsoftiktok"], ["bobcat"]),
        ("Café", ["cafe", "CAFE\u0301"], ["cafeteria"]),
        ("straße", ["STRASSE"], []),
        ("the rapist", ["The\n rapist", "#therapist"], ["my therapist", "the kind rapist"]),
        ("self-harm", ["self harm", "#selfharm", "self_harm"], ["myself harm"]),
        ("s*d", ["so s*d", "sad"], ["s d"]),
        ("猫", ["我的猫很可爱", "#猫咪"], ["狗"]),
        ("แมว", ["ฉันรักแมวมาก"], ["แม่"]),
        ("고양이", ["고양이가 좋아"], ["고양"]),
        ("かき", ["かきです"], ["かぎです"]),
        ("cat", ["我的cat很好"], []),
        ("बिल्ली", ["मेरी बिल्ली।"], ["बिल"]),
        ("قطة", ["قِطَّة"], []),
        ("кот", ["Мой КОТ"], ["который"]),
        ("cop", ["cоp"], ["сор"]),
        ("🐶", ["dog🐶🐶"], ["🐱"]),
        ("more", ["no more"], ["a long caption...more", "a long cap… more"]),
        ("user", ["a user"], ["hi @user"]),
    ],
)
def test_a_keyword_is_found_as_people_write_it(keyword, found, missed):
    scores = Keywords([keyword]).score([Content(text) for text in (*found, *missed)])
    assert scores == [1] * len(found) + [0] * len(missed)


def test_keywords_read_every_text_of_a_post_by_itself():
    check_scorer(scorer := Keywords(["cat food"]))
    posts = [
        Content(transcript="cat food"),
        Content(screen_text="CAT FOOD"),
        Content("cat", "food"),
    ]
    assert scorer.score(posts) == [1, 1, 0]


@pytest.mark.parametrize("keyword", ["@anna", "https://example.org/1", "*", "#", "..."])
def test_a_keyword_cannot_aim_at_a_creator_or_match_everything(keyword):
    with pytest.raises(ScorerError, match="the keyword"):
        Keywords([keyword])


@pytest.mark.parametrize(
    ("keywords", "cause"),
    [
        (["-hot", "dog -hot"], "cannot exclude"),
        (["18+", "c++", "c#", "$tsla", "100%", "cats?", ".net"], "only words and emoji"),
        (["a OR b", '"cat" AND "dog"', "NOT hot"], "search query"),
        (["a|b", "a/b", "cat, dog"], "each keyword by itself"),
        ([r"\bcats?\b", "^cat$", "cat.*", "[ck]at"], "regular expression"),
    ],
)
def test_a_keyword_that_would_mean_something_else_is_refused(keywords, cause):
    for keyword in keywords:
        with pytest.raises(ScorerError, match=cause):
            Keywords([keyword])


@pytest.mark.parametrize(
    "keyword", ["r&b", "Dr. Who", "u.s.", "rock ’n’ roll", "do or die", "ハリー・ポッター", "👩🏽‍⚕️"]
)
def test_a_keyword_may_have_the_punctuation_of_a_word(keyword):
    assert Keywords([keyword]).score([Content(f"so {keyword}!"), Content("so")]) == [1, 0]


@pytest.mark.heavy
@pytest.mark.parametrize("kind", ["single_label_classification", "multi_label_classification"])
def test_a_models_score_is_that_of_the_librarys_pipeline(kind, tmp_path):
    import transformers

    from classifiers.text_classifier import TextClassifier

    tokenizer = transformers.AutoTokenizer.from_pretrained(fetch(SMALL_TEXT_MODEL).folder)
    sizes = {"hidden_size": 16, "intermediate_size": 16, "num_hidden_layers": 1}
    config = transformers.BertConfig(
        **sizes,
        num_attention_heads=2,
        vocab_size=len(tokenizer),
        max_position_embeddings=64,
        initializer_range=0.5,
        id2label={0: "Pets", 1: "Food", 2: "Sport"},
        problem_type=kind,
    )
    transformers.set_seed(1)
    model = transformers.BertForSequenceClassification(config).eval()
    model.save_pretrained(tmp_path), tokenizer.save_pretrained(tmp_path)
    texts = ["my cat sleeps", "soup for a cold day", "what a goal"]
    rows = transformers.pipeline("text-classification", model, tokenizer=tokenizer, top_k=None)(
        texts
    )
    pets, food = (
        [x["score"] for row in rows for x in row if x["label"] == n] for n in ("Pets", "Food")
    )

    checkpoint, posts = fetch(str(tmp_path)), list(map(Content, texts))
    check_scorer(scorer := TextClassifier(checkpoint, ["pets"]))
    assert scorer.score(posts) == pytest.approx(pets, abs=1e-4)
    either = np.add(pets, food) if kind.startswith("single") else np.maximum(pets, food)
    assert TextClassifier(checkpoint, ["Pets", "Food"]).score(posts) == pytest.approx(
        either, abs=1e-4
    )
    first, second = " ".join(["cat"] * 40), " ".join(["dog"] * 40)
    *halves, whole = scorer.score(list(map(Content, (first, second, f"{first} {second}"))))
    assert whole == pytest.approx(max(halves), abs=1e-4) != min(halves)
    with pytest.raises(ModelError, match=r"no label 'cats'\. Its labels are: Pets, Food, Sport"):
        TextClassifier(checkpoint, ["cats"])


@pytest.mark.heavy
def test_a_model_gives_no_score_to_what_it_cannot_read(tmp_path):
    import transformers

    from tests.command import in_this_process
    from tests.labelled_run import save

    words = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", "cat", "user", "http", ".", "@", "🐶"]
    (folder := tmp_path / "model").mkdir()
    (folder / "vocab.txt").write_text("\n".join([*words, *map(str, range(100))]))
    transformers.BertTokenizer.from_pretrained(folder).save_pretrained(folder)
    sizes = {"hidden_size": 12, "intermediate_size": 12, "num_hidden_layers": 1}
    transformers.BertForSequenceClassification(transformers.BertConfig(**sizes)).save_pretrained(
        folder
    )
    captions = ["cat 🐶", "แมว cat", "7", "🐶", "......", "ฉันรักแมว.", "@anna https://a.org/1"]
    save(tmp_path / "t.csv", [{"caption": caption} for caption in captions])
    line = "classify t.csv --out s.csv --scorer ./model --scorer-label LABEL_1"
    assert in_this_process(line.split(), tmp_path).returncode == 0
    rows = list(csv.DictReader((tmp_path / "s.csv").read_text().splitlines()))
    for column in ("topic", "scored_by"):
        assert [bool(row[column]) for row in rows] == [True] * 3 + [False] * 4


@pytest.mark.heavy
def test_the_stock_models_are_a_scorer_too(tmp_path):
    from feedaudit.scorers import Stock
    from tests.command import in_this_process
    from tests.labelled_run import save

    captions = ["my cat sleeps all day @anna", "soup for a cold day #fyp", "our puppy #dogs"]
    save(tmp_path / "t.csv", [{"caption": caption} for caption in captions])
    words = (
        f"classify t.csv --out s.csv --topic pets --sentiment none --text-model {SMALL_TEXT_MODEL}"
    )
    assert in_this_process(words.split(), tmp_path).returncode == 0
    check_scorer(scorer := Stock("pets", SMALL_TEXT_MODEL))
    expected = [
        float(row["topic"]) for row in csv.DictReader((tmp_path / "s.csv").read_text().splitlines())
    ]
    assert scorer.score([Content.of(Post(c)) for c in captions]) == pytest.approx(
        expected, abs=0.02
    )
