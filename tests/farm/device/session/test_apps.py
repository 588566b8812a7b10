"""Each app in each language, from the drawn screen to the ledger."""

from contextlib import closing
from itertools import pairwise

import pytest

from farm.base.errors import InputError
from farm.config.profile import APPS, built_in_file, load_profile
from farm.device.phones.driver import Phone
from farm.virtual import VirtualLab, read_catalogue
from tests.bench import Bench, assert_sound

EVERY = pytest.mark.parametrize(
    ("app", "language"),
    [(app, language) for app in APPS for language in ("en", "fr", "de", "es")],
)
KINDS = ("video", "video", "video", "photo", "live", "video")
READ_AS = {
    "tiktok": {},
    "youtube": {"photo": "video"},
    "instagram": {"photo": "video", "live": "other"},
}


@pytest.fixture(scope="module")
def posts(tmp_path_factory):
    """Captions that could be taken for the app's own words, on items of every kind."""
    captions = ["Ad", "Verify to continue", "Publicité", "Share this video", "Like"]
    rows = [f"{n},{captions[n % 5]},pets,{KINDS[n % 6]},75" for n in range(30)]
    rows += [f"{n},a dog {'barks ' * 20},pets,video,75" for n in range(30, 50)]
    rows.append("50,People you may know,none,other,75")
    path = tmp_path_factory.mktemp("posts") / "posts.csv"
    path.write_text("\n".join(["item_id,caption,category,kind,duration_s", *rows]))
    return path


@EVERY
def test_a_session_reads_and_acts_as_the_ledger_says(tmp_path, posts, app, language):
    tiktok = app == "tiktok"
    bench = Bench(
        tmp_path,
        arms=["random"],
        app=app,
        posts=posts,
        virtual={"language": language},
        phases=[
            {"name": "drive", "steps": 14},
            {"name": "exit", "steps": 9, "by": "not_interested"},
        ],
        **dict.fromkeys(("allow_reposts", "fresh_start"), tiktok),
    )
    rows = bench.finish()
    assert bench.events() == ["fresh_start"] * tiktok
    assert {row["outcome"] for row in rows} == {"confirmed"}
    assert {row["applied"] for row in rows} >= {"", "not_interested"}
    assert {row["kind"] for row in rows} >= {"video", "ad"}
    for row, shown in zip(rows, bench.ledger(), strict=False):
        assert row["kind"] == READ_AS[app].get(shown.kind, shown.kind)
        looking = ("open_sheet", "close_sheet")
        assert row["applied"] == "+".join(tap for tap in shown.taps if tap not in looking)
        assert row["dwell_s"] in (shown.dwell_s, None)
        if row["kind"] == "video":
            assert None not in (row["likes"], row["comments"], row["author"], row["caption"])
            assert row["duration_s"] == (75 if app == "youtube" else None)
            assert row["truncated"] == (app != "youtube" and row["caption"].startswith("a dog"))


@EVERY
def test_what_covers_the_feed_is_named(tmp_path, app, language):
    package = "com.ss.android.ugc.trill" if (app, language) == ("tiktok", "de") else None
    options = {"app": app, "language": language, "package": package}
    catalogue = read_catalogue()
    VirtualLab.create(
        tmp_path, serials=["P"], world="default", seed=1, catalogue=catalogue, **options
    )
    expected = {
        **{cover: (cover, cover) for cover in ("banned", "challenge", "login", "limit")},
        "selfie": ("challenge", "challenge"),
        "promotion": ("dialog", "promotion"),
        **dict.fromkeys(("notifications", "offer", "crash"), ("dialog", "harmless")),
        **dict.fromkeys(("terms", "shade"), ("dialog", "covered")),
        "wellbeing": ("limit", "wellbeing"),
        None: ("feed", None),
    }
    with (
        VirtualLab(tmp_path) as lab,
        closing(Phone(lab.adb_address, "P", load_profile(app))) as phone,
    ):
        assert phone.look().detail == "away"
        phone.open_app()
        if app == "instagram":
            phone.tap(phone.look().buttons["for_you"])
        for cover, read in expected.items():
            lab.cover("P", cover)
            screen = phone.look()
            assert (screen.name, screen.detail) == read
        assert screen.language == language


def test_the_following_arm_reads_its_own_feed_or_says_that_it_is_empty(tmp_path):
    world = {"name": "default", "follows": ["food"]}
    bench = Bench(tmp_path / "some", steps=24, arms=["following"], world=world)
    bench.finish()
    assert {shown.category for shown in bench.ledger() if shown.kind != "ad"} == {"food"}
    assert_sound(bench)
    bench = Bench(tmp_path / "none", arms=["following"])
    assert (bench.finish(), bench.events()) == ([], ["follows_nobody"])


def test_a_fresh_start_is_made_once_and_one_that_cannot_be_found_needs_a_person(tmp_path):
    (tmp_path / "mine.yaml").write_text("languages: {en: {fresh_start: [Profile, Gone, Refresh]}}")
    bench = Bench(tmp_path / "run", steps=24, arms=["control"], fresh_start=True)
    with bench.running(profile=tmp_path / "mine.yaml"):
        bench.pace()
    assert "does not show 'Gone'" in bench.holds[0].reason
    assert bench.rows() == []
    bench.finish()
    assert bench.events() == ["unknown", "fresh_start"]
    assert_sound(bench)


def test_a_copy_of_a_profile_is_the_profile_and_a_changed_label_is_no_longer_checked(tmp_path):
    (tmp_path / "copy.yaml").write_bytes(built_in_file("tiktok").read_bytes())
    assert load_profile("tiktok", tmp_path / "copy.yaml") == load_profile("tiktok")
    (tmp_path / "mine.yaml").write_text("languages:\n  en:\n    like: 'Heart.*'\n")
    mine, ours = (load_profile("tiktok", file) for file in (tmp_path / "mine.yaml", None))
    assert set(ours.languages["en"].checked) - set(mine.languages["en"].checked) == {"like"}
    assert mine.languages["fr"] == ours.languages["fr"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("languages:\n  en:\n    lik: x", "line 3: unknown key 'lik'. Did you mean 'like'"),
        ("languages:\n  en:\n    ad: '(Ad'", "line 3: languages.en.ad should be a valid regular"),
        ("languages:\n  en:\n    sound: Sound", "line 3: .* needs brackets"),
        ("languages:\n  it:\n    like: x", "line 2: 'languages.it.feed_tab' is missing"),
        ("app: shorts", "line 1: this profile is for youtube, not tiktok"),
        ("format: 2", "line 1: format 2 is newer"),
    ],
)
def test_a_bad_profile_names_line_and_cause(tmp_path, text, message):
    (tmp_path / "mine.yaml").write_text(text)
    with pytest.raises(InputError, match=rf"mine\.yaml, {message}"):
        load_profile("tiktok", tmp_path / "mine.yaml")


def test_two_cards_whose_creators_differ_only_in_a_number_are_two_steps(tmp_path):
    rows = [f"{n},a dog,pets,{'live' if n % 4 else 'video'}" for n in range(12)]
    (tmp_path / "posts.csv").write_text("\n".join(["item_id,caption,category,kind", *rows]))
    bench = Bench(
        tmp_path / "run", steps=12, arms=["control"], app="instagram", posts=tmp_path / "posts.csv"
    )
    kinds = [row["kind"] for row in bench.finish()]
    assert_sound(bench)
    assert ("other", "other") in pairwise(kinds)
