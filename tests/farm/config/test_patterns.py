"""A profile's patterns mean what they mean to `re`, and none of them can hang a phone."""

import pickle
import re
import warnings

import pytest
import yaml
from hypothesis import assume, given, settings
from hypothesis import strategies as st

import feedaudit
from farm.base.errors import InputError
from farm.base.inputs import limits
from farm.config.patterns import SlowPatternError, label_pattern, time_limit
from farm.config.profile import APPS, built_in_file, load_profile, read_profile
from farm.device.phones.screen import read_screen
from tests.command import feedaudit as command
from tests.farm.device.phones.dumps import tiktok, tiktok_post, view, written

PIECES = (
    *("a", "b", "é", " ", ".", "-", r"\w", r"\W", r"\d", r"\s", r"\b", "^", "$", "|", "*", "+"),
    *("?", "*?", "{2}", "{,2}", "{e}", r"[\w.-]", r"[^\W\d]", "[[:alpha:]]", "(a|b)", "(.*)"),
    *("(?:a|)", "(?=a)", "(?!)", "(?<=a)", "(?i:a)"),
)
TEXTS = st.text("abA1 é\u0301½_-:]{}e", min_size=1, max_size=4)


@pytest.fixture(autouse=True)
def _short_limit(monkeypatch):
    monkeypatch.setattr(limits, "MATCHING_S", 0.2)


def changes(tmp_path, **labels):
    (tmp_path / "mine.yaml").write_text(yaml.dump({"languages": {"en": labels}}))
    return tmp_path / "mine.yaml"


@settings(max_examples=200)
@given(st.lists(st.sampled_from(PIECES), min_size=1, max_size=4).map("".join), st.lists(TEXTS))
def test_a_pattern_means_what_it_means_to_re(pattern, texts):
    try:
        with warnings.catch_warnings(action="ignore"):
            theirs = re.compile(pattern)
    except re.error:
        assume(False)
    for text in [*texts, "a", "A", "é\u0301", "½", "a{e}", "a]"]:
        ours, expected = label_pattern(pattern).fullmatch(text), theirs.fullmatch(text)
        assert (ours and ours.groups()) == (expected and expected.groups()), text


@pytest.mark.parametrize(
    ("pattern", "cause"),
    [
        (r"((\w+ ?)+) profile", "repeats a part that repeats itself"),
        (r"(\w*\s*)*x", "repeats a part that repeats itself"),
        (r"(?:x|(\d+,?){1,50})!", "repeats a part that repeats itself"),
        ("By (a|aa)+ profile", "takes too long"),
        ("((a{99}){99}){99}", "over the limit of 100,000 characters"),
        pytest.param(r"(a)" + r"\b" * 2_000, "over the limit of 100,000", id="boundaries"),
        ("(a", "valid regular expression"),
    ],
)
def test_a_dangerous_pattern_is_refused_by_its_key(tmp_path, pattern, cause):
    (tmp_path / "s.xml").write_text(written("tiktok", *tiktok(tiktok_post())))
    profile = changes(tmp_path, avatar=pattern)
    said = command("screen", tmp_path / "s.xml", "--profile", profile, status=2).stderr
    assert re.search(rf"line 3: .*languages\.en\.avatar.*{cause}", " ".join(said.split()))
    with pytest.raises(feedaudit.InputError, match=cause):
        feedaudit.screen(tmp_path / "s.xml", profile=profile)


@pytest.mark.parametrize(
    ("labels", "key"),
    [
        ({"dialogs": [{"says": "a", "button": "(a+)+b"}]}, "dialogs.button"),
        ({"search": {"result": "(a+)+b"}}, "search.result"),
        ({"set_up": {" mine ": ["(a+)+b", {"tap": "a", "shows": "b"}]}}, "set_up. mine "),
        ({"fresh_start": ["(a+)+b"]}, "fresh_start"),
    ],
)
def test_a_pattern_is_checked_wherever_it_stands(tmp_path, labels, key):
    with pytest.raises(InputError, match=f"en.{key} repeats"):
        load_profile("tiktok", changes(tmp_path, **labels))


@pytest.mark.parametrize(
    "pattern", [r"((?:\w+ )+)profile", r"(\d+(?:,\d{3})*) fans", "(.*) and .* (?:by .*)?profile"]
)
def test_a_harmless_repeat_is_taken(tmp_path, pattern):
    profile = load_profile("tiktok", changes(tmp_path, avatar=pattern))
    assert profile.languages["en"].avatar.pattern == pattern
    assert pickle.loads(pickle.dumps(profile)) == profile


@pytest.mark.parametrize("app", APPS)
def test_our_own_patterns_pass_as_a_users_would(tmp_path, app):
    copy = yaml.safe_load(built_in_file(app).read_bytes()) | {"app": "mine"}
    (tmp_path / "mine.yaml").write_text(yaml.dump(copy))
    assert read_profile(tmp_path / "mine.yaml").languages == load_profile(app).languages


@pytest.mark.parametrize("pattern", ["(a|aa)+b", ".*.*.*.*b", r"(.*)\1b", r"(?:(?=.*\n).)*b"])
def test_any_pattern_is_stopped_on_a_text_that_it_cannot_finish(pattern):
    for way in ("fullmatch", "match", "find_all"):
        with time_limit(share=0.05), pytest.raises(SlowPatternError):
            getattr(label_pattern(pattern), way)("a" * 200_000 + "\nb")


def test_many_texts_that_are_each_quick_enough_share_one_limit(tmp_path):
    profile = load_profile("tiktok", changes(tmp_path, login=r"(.*)\1b"))
    texts = [view(text="a" * (2_000 + number) + "cb") for number in range(1_000)]
    assert read_screen(written("tiktok", texts[0]), profile).detail == "elsewhere"
    with pytest.raises(SlowPatternError):
        read_screen(written("tiktok", *texts), profile)
