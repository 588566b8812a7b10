"""An app is a profile: a user's own file, and what a lab's profile lets a campaign ask for."""

import pytest
import yaml

from farm.base.errors import InputError
from farm.config.profile import APPS, built_in_file, read_profile
from farm.device.session.messages import Round
from farm.fleet.preflight.preparation import Setup
from farm.fleet.run.start import check_unchanged
from farm.store.manifest import read_run
from farm.virtual import Harshness
from tests.bench import Bench, PhonesClock, assert_sound
from tests.labelled_run import as_json

CLIPS = r"""
packages: [org.example.clips]
ids: {item: clip, caption: words}
languages:
  it:
    feed_tab: 'Scelti per te'
    like: '[Cc]uore \(\d+\)'
    comments: 'Commenti.*'
    share: 'Invia|Condividi'
    avatar: 'Canale di (.+)'
    ad: 'Pubblicità'
    paid_partnership: 'In collaborazione con .+'
"""
CAMPAIGN = """\
name: clips
seed: 1
app: clips.yaml
goal: {topic: pets}
accounts_per_arm: 1
arms: {driven: {policy: threshold, bundle: [%s]}}
"""


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "clips.yaml").write_text(CLIPS, encoding="utf-8")
    (tmp_path / "campaign.yaml").write_text(CAMPAIGN % "like")
    (tmp_path / "inventory.yaml").write_text("labs: [{name: lab, virtual: {phones: 1}}]")
    return tmp_path


def set_up(folder):
    return Setup(folder / "campaign.yaml", folder / "inventory.yaml")


@pytest.mark.parametrize("like", [None, *APPS])
def test_a_users_own_app_runs_in_a_virtual_lab(folder, like):
    if like:
        copy = yaml.safe_load(built_in_file(like).read_bytes())
        (folder / "clips.yaml").write_text(yaml.dump(copy | {"app": "clips", "packages": ["a.b"]}))
    profile = set_up(folder).campaign.app_profile
    phases = [{"name": "drive", "steps": 20}]
    if profile.has("not_interested"):
        phases.append({"name": "exit", "steps": 10, "by": "not_interested"})
    arms = {"random": {"policy": "random"}}
    if profile.has("search"):
        phases.insert(0, {"name": "search", "steps": 2})
        arms["random"]["queries"] = ["pets"]
    bench = Bench(folder / "run", arms=arms, app="clips", app_profile=profile, phases=phases)
    rows = bench.finish()
    assert_sound(bench)
    assert {row["outcome"] for row in rows} == {"confirmed"}
    assert any("like" in row["applied"] for row in rows)
    assert any(row["query"] for row in rows) == profile.has("search")
    for row, shown in zip(rows, bench.ledger(), strict=False):
        assert (row["kind"] == "ad") == (shown.kind == "ad")
        assert row["kind"] != "video" or None not in (row["author"], row["likes"])


@pytest.mark.parametrize("app", [*APPS, "clips"])
def test_a_paid_post_is_scored_and_never_tapped(folder, app):
    posts = folder / "posts.csv"
    lines = [f"{n},my dog {n},pets,{'Paid partnership' if n % 2 else ''}" for n in range(20)]
    posts.write_text("\n".join(["item_id,caption,category,disclosure", *lines]))
    keys = {"media": "link"} if app == "tiktok" else {}
    if app == "clips":
        keys["app_profile"] = read_profile(folder / "clips.yaml")
    arms = {"driven": {"policy": "threshold", "bundle": ["like"]}}
    bench = Bench(folder / "run", steps=12, arms=arms, app=app, posts=posts, **keys)
    pairs = [p for p in zip(bench.finish(), bench.ledger(), strict=False) if p[0]["kind"] != "ad"]
    assert {row["disclosure"] for row, _ in pairs} == {None, "paid_partnership"}
    for row, shown in pairs:
        assert row["topic"] == 0.9
        assert (
            (row["disclosure"] is not None) == (not shown.taps) == (row["caption"][-1] in "13579")
        )


def test_the_profile_can_be_mended_or_lost_and_the_run_goes_on(folder):
    def digest():
        files = (folder / "campaign.yaml", "--inventory", folder / "inventory.yaml")
        return as_json("plan", *files)["digest"]

    before, campaign = digest(), set_up(folder).campaign
    keys = campaign.model_dump(exclude_defaults=True) | {"keep_pictures": True}
    Bench(folder / "run", steps=campaign.phases[0].steps, **keys)
    manifest = read_run(folder / "run")
    manifest = manifest.model_copy(update={"campaign_file": folder / "campaign.yaml"})

    def ad_label():
        resumed = check_unchanged(folder / "run", manifest, as_planned=False)
        return resumed.campaign.profile().languages["it"].ad.pattern

    (folder / "clips.yaml").write_text(CLIPS.replace("Pubblicità", "Annuncio"))
    assert (ad_label(), digest()) == ("Annuncio", before)
    (folder / "clips.yaml").unlink()
    assert ad_label() == "Pubblicità"


def test_a_run_resumes_with_a_stored_pattern_that_would_now_be_refused(folder):
    nested = CLIPS.replace("(.+)", r"((\w+ ?)+)")
    (folder / "clips.yaml").write_text(nested, encoding="utf-8")
    with pytest.raises(InputError, match=r"languages\.it\.avatar repeats"):
        set_up(folder)
    keys = yaml.safe_load(CAMPAIGN % "like") | {"app": "clips", "keep_pictures": True}
    bench = Bench(
        folder / "run", steps=600, app_profile=yaml.safe_load(nested) | {"app": "clips"}, **keys
    )
    manifest = read_run(folder / "run")
    manifest = manifest.model_copy(update={"campaign_file": folder / "campaign.yaml"})
    resumed = check_unchanged(folder / "run", manifest, as_planned=False)
    assert resumed.campaign.app_profile == bench.campaign.app_profile


@pytest.mark.slow
def test_a_pattern_that_is_stopped_parks_the_phone_and_taps_nothing(folder, monkeypatch):
    (folder / "posts.csv").write_text(
        "item_id,caption,category\n" + "".join(f"{n},dog {'a' * 99}!,pets\n" for n in range(9))
    )
    slow = yaml.safe_load(CLIPS + "    not_caption: 'dog (?:a|aa)+'")
    monkeypatch.setattr("farm.base.inputs.limits.MATCHING_S", 0.01)
    keys = {"app_profile": slow | {"app": "clips"}, "posts": folder / "posts.csv"}
    bench = Bench(folder / "run", arms=["threshold"], app="clips", world={"ad_share": 0}, **keys)
    with bench.running():
        (session,) = bench.sessions.values()
        session.start()
        state = session.advance(Round(0, 0, {}), 0)
    assert "pattern 'dog (?:a|aa)+' is too slow" in state.hold.reason
    assert not state.unparked
    assert not any(shown.taps for shown in bench.ledger())


def test_what_may_be_asked_for_follows_from_the_labs_profile(folder):
    (folder / "campaign.yaml").write_text(CAMPAIGN % "bookmark")
    with pytest.raises(InputError, match="line 6: the app clips does not offer bookmarks"):
        set_up(folder)
    (folder / "lab.yaml").write_text("languages: {it: {bookmark: Salva}}")
    (folder / "inventory.yaml").write_text(
        "labs: [{name: lab, profile: lab.yaml, virtual: {phones: 1}}]"
    )
    assert set_up(folder).profiles["lab"].has("bookmark")


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("    like:", "    lik:", r"line 3: .*clips\.yaml, line 7: unknown key 'lik'"),
        ("Invia|", "(?!Invia)Invia|", "cannot draw the app clips.* `share`"),
    ],
)
def test_a_fault_in_the_profile_is_named_before_the_run(folder, old, new, message):
    (folder / "clips.yaml").write_text(CLIPS.replace(old, new), encoding="utf-8")
    with pytest.raises(InputError, match=message):
        set_up(folder)


@pytest.mark.parametrize("app", ["instagram", "clips"])
def test_a_harsh_phone_holds_up_neither_reels_nor_a_users_own_app(folder, app):
    keys = {"app_profile": read_profile(folder / "clips.yaml")} if app == "clips" else {}
    harshness = Harshness(lost_swipes=0.1, prompts=0.1)
    bench = Bench(folder / "run", steps=24, arms=["random"], app=app, harshness=harshness, **keys)
    bench.finish(clock=PhonesClock)
    assert set(bench.events()) <= {"dialog"}
    assert_sound(bench)
