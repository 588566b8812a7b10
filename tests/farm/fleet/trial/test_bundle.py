"""Bundles: nothing private is in one, and its screens are read as the phone's were."""

import json
import zipfile

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from farm.config.profile import load_profile
from farm.device.phones.screen import read_screen
from farm.fleet.trial.bundle import reading
from farm.fleet.trial.scrubbing import Scrubber
from tests.bench import Bench
from tests.command import as_json, feedaudit
from tests.farm.fleet.trial.rack import FIRST, MARKER, Rack, named

TIKTOK = load_profile("tiktok")


def assert_impersonal(files, *secrets):
    assert all(name.endswith((".xml", ".json")) for name in files)
    text = json.dumps(files, ensure_ascii=False).casefold()
    assert [
        s for s in (MARKER, "spare.one", FIRST, "127.0.0.1", *secrets) if s.casefold() in text
    ] == []


@pytest.mark.slow
@pytest.mark.parametrize(
    ("old", "new", "line"),
    [
        ("Like video", "Applaud it", "like: 'Applaud it\\..*'"),
        ("For You", "Picks", "feed_tab: Picks"),
        ("Profile", "Myself", "profile_tab: Myself"),
        ("Not interested", "Show fewer like this", "not_interested: Show fewer like this"),
    ],
)
def test_a_renamed_button_fails_on_replay_until_one_line_mends_it(rack, old, new, line):
    rack.lab.condition(FIRST).renamed = {old: new, "Contact 1": "Love Heart"}
    rack.trial("--no-models", *["--actions"] * ("interested" in old), status=1)
    rack.close()
    assert_impersonal(rack.bundled(), "Love")
    before = as_json("replay", "trial.zip", cwd=rack.folder, status=1)
    assert named(before, "failed") and before["changed"] == []
    (rack.folder / "mine.yaml").write_text(f"languages:\n  en:\n    {line}\n")
    after = as_json("replay", "trial.zip", "--profile", "mine.yaml", cwd=rack.folder)
    assert after["ok"] and named(after, "ok") and not after["untried"]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("app", "renamed"),
    [
        ("tiktok", {"id/": "id/x", " profile": " page"}),
        ("tiktok", {"id/desc": "id/x", "id/title": "id/y", " profile": "", "Sound: ": ""}),
        ("instagram", {}),
        ("instagram", {"id/clips_author": "id/x", "id/clips_caption": "id/y"}),
        ("youtube", {}),
    ],
)
def test_no_name_or_caption_is_in_a_bundle_whatever_the_profile_reads(
    tmp_path, monkeypatch, app, renamed
):
    with Rack(tmp_path, monkeypatch, app) as rack:
        rack.lab.condition(FIRST).renamed = renamed
        rack.trial("--no-models", status=None)
        rack.lab.by_hand(FIRST, "launch")
        assert MARKER in rack.lab.dump(FIRST) or "Sponsored" in rack.lab.dump(FIRST)
    assert_impersonal(files := rack.bundled(), "dog", "and the")
    assert "phone-1/001.xml" in files


@pytest.mark.slow
def test_a_held_phone_of_a_run_is_bundled_and_mended(tmp_path):
    bench = Bench(tmp_path / "run", steps=30, arms=["qlearning", "control"])
    with bench.running():
        bench.lab.condition(bench.serial).renamed = {"For You": "Picks"}
        bench.pace()
    held, other = (assignment.account for assignment in bench.plan)
    assert (
        "never held" in feedaudit("bundle", "run", "--phone", other, cwd=tmp_path, status=2).stderr
    )
    feedaudit("bundle", "run", "--serial", bench.serial, cwd=tmp_path)
    with zipfile.ZipFile(tmp_path / "bundle.zip") as archive:
        files = {name: archive.read(name).decode() for name in archive.namelist()}
    assert_impersonal(
        files, *(f"creator {n}" for n in range(10)), bench.serial, held, "qlearning", '"control"'
    )
    assert json.loads(files["bundle.json"])["phones"][0]["versions"] == {"app": "1.0-virtual"}
    assert "The profile fails." in feedaudit("replay", "bundle.zip", cwd=tmp_path, status=1).stdout
    (tmp_path / "mine.yaml").write_text("languages: {en: {feed_tab: Picks}}")
    assert as_json("replay", "bundle.zip", "--profile", "mine.yaml", cwd=tmp_path)["changed"]


def screen_of(*nodes):
    inner = "".join(
        f'<node package="{TIKTOK.packages[0]}" class="android.widget.TextView" {attributes} '
        f'bounds="[0,{400 + 100 * row}][900,{490 + 100 * row}]"/>'
        for row, attributes in enumerate(nodes)
    )
    window = f'<node package="{TIKTOK.packages[0]}" bounds="[0,0][1080,2400]">{inner}</node>'
    return read_screen(f"<hierarchy><!-- Jane -->{window}</hierarchy>", TIKTOK)


def scrubbed(screen, keep=()):
    return Scrubber([screen], TIKTOK, [], keep).dump(screen)


def test_an_unknown_page_keeps_the_apps_words_and_loses_peoples():
    screen = screen_of(
        'text="Verify to continue, Jane Doe"',
        'text="We sent a code to +49 171 234 567 or jane.doe@example.org"',
        'hint="jane_doe99" tooltip="Jane" resource-id="story_jane"',
        'content-desc="山田 🐈‍⬛ Ангел 12345678"',
        'text="Applaud"',
        'text="sleepyjane"',
    )
    dump = scrubbed(screen, keep=["applaud"])
    private = ("jane", "doe", "171", "234", "example", "山", "🐈", "ангел", "1234")
    assert [word for word in private if word in dump.casefold()] == []
    assert all(kept in dump for kept in ("Verify to continue", "We sent a code to", "Applaud"))
    assert read_screen(dump, TIKTOK).detail == screen.detail == "challenge"


@settings(max_examples=25)
@given(
    st.lists(
        st.sampled_from(
            [
                *("Not now", "Take a break", "Log in to TikTok", "Bottom sheet", "Copy link"),
                *("Is it really you?", "Ähm, später", "Your birthday, Jane", "Pas maintenant"),
                *("Jane", "@jane", "We suspended your account, jane"),
            ]
        ),
        max_size=4,
    )
)
def test_a_scrubbed_screen_is_read_as_the_real_one(texts):
    screen = screen_of(*(f'text="{text}"' for text in texts))
    dump = scrubbed(screen)
    assert reading(read_screen(dump, TIKTOK)) == reading(screen) and "jane" not in dump.casefold()


@pytest.mark.parametrize(
    ("files", "cause"),
    [
        (None, "not a bundle"),
        ({"other.txt": ""}, "not a bundle"),
        ({"bundle.json": "{"}, "not a bundle"),
        ({"bundle.json": '{"format": 2}'}, "Upgrade feedaudit"),
        ({"bundle.json": '{"format": 1, "app": "tiktok"}'}, "damaged at versions"),
        ({"bundle.json": '{"format": 1, "app": "x", "versions": {}, "phones": []}'}, "--profile"),
        (
            {"bundle.json": '{"format": 1, "app": "tiktok", "versions": {}, "phones": []}'},
            "no posts",
        ),
    ],
)
def test_what_is_no_bundle_is_refused(tmp_path, files, cause):
    (path := tmp_path / "b.zip").write_text("PK")
    if files:
        with zipfile.ZipFile(path, "w") as archive:
            for name, text in files.items():
                archive.writestr(name, text)
    refusal = feedaudit("replay", path, status=2).stderr
    assert "b.zip" in refusal and cause in refusal
