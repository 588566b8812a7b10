"""A search phase on the virtual phone, checked against its ledger."""

import itertools

import pytest

from farm.device.phones.driver import Phone
from farm.store.events import read_events
from farm.virtual.faults import Harshness
from tests.bench import Bench, assert_sound
from tests.farm.device.session.test_session import dying
from tests.farm.device.session.test_timing import PhonesClock


def searching(path, queries=("my puppy", "what's cooking"), *, search=6, drive=2, **keys):
    phases = [{"name": "search", "steps": search}, {"name": "drive", "steps": drive}]
    arms = {"driven": {"policy": "threshold", "queries": list(queries)}}
    return Bench(path, **{"arms": arms, "phases": phases} | keys)


def searches(bench):
    events = read_events(bench.folder.path)
    return [(event.kind, event.detail) for event in events if event.kind.startswith("search")]


def assert_only_watched(bench):
    """The ledger has the results that the rows have, no more, and no tap on any."""
    assert_sound(bench)
    rows, ledger = bench.rows(), bench.ledger()
    results = [shown for shown in ledger if shown.query]
    assert [shown.query for shown in ledger[: len(rows)]] == [row["query"] for row in rows]
    assert len(results) == sum(bool(row["query"]) for row in rows)
    assert not any(shown.taps for shown in results)
    return results


@pytest.mark.parametrize(
    ("app", "language"),
    [*(("tiktok", code) for code in ("fr", "de", "es")), ("youtube", "es"), ("instagram", "en")],
)
def test_every_app_can_be_searched(tmp_path, app, language):
    rows = "".join(f"{number},my puppy number {number},pets\n" for number in range(20))
    (tmp_path / "posts.csv").write_text(f"item_id,caption,category\n{rows}")
    world = {"help_searches": ["puppy"], "blocked_searches": ["cooking"]}
    keys = {"posts": tmp_path / "posts.csv", "world": world, "virtual": {"language": language}}
    bench = searching(tmp_path / "run", search=4, app=app, **keys)
    bench.finish()
    assert len(assert_only_watched(bench)) == 2
    assert [kind for kind, _ in searches(bench)] == ["search_help", "searched", "search_blocked"]


def test_thirty_results_are_watched_across_a_block_and_none_is_tapped(tmp_path):
    bench = searching(tmp_path, search=30, media="link")
    rows = bench.finish()
    results = assert_only_watched(bench)
    assert [row["query"] for row in rows] == ["my puppy"] * 15 + ["what's cooking"] * 15 + [
        None
    ] * 2
    assert searches(bench) == [("searched", "my puppy"), ("searched", "what's cooking")]
    assert {(shown.kind == "ad", shown.dwell_s) for shown in results} == {(True, 0), (False, 30)}
    assert sum(shown.category == "pets" for shown in results[:15]) > 5
    assert all(row["topic"] is not None for row in rows if row["caption"])


def test_a_blocked_query_is_recorded_with_its_screen_and_never_tried_again(tmp_path):
    world = {"blocked_searches": ["puppy"], "help_searches": ["puppy"]}
    bench = searching(tmp_path, world=world)
    rows = bench.finish()
    assert_only_watched(bench)
    assert searches(bench)[:2] == [("search_help", "my puppy"), ("search_blocked", "my puppy")]
    assert [(row["query"], row["action"]) for row in rows[:3]] == [(None, "skip")] * 3
    records = [record for record in bench.records() if record["type"] == "search"]
    assert [r["query"] for r in records if r["outcome"] == "typed"].count("my puppy") == 1
    (kept,) = (record["files"] for record in records if "files" in record)
    (dump,) = (name for name in kept if name.endswith(".xml"))
    assert "not alone" in (tmp_path / dump).read_text(encoding="utf-8")


def test_when_results_run_out_the_account_skips_the_feed(tmp_path):
    (tmp_path / "posts.csv").write_text("item_id,caption,category\n1,a dog,pets\n2,a bus,cars\n")
    keys = {"posts": tmp_path / "posts.csv", "world": {"ad_share": 0}}
    bench = searching(tmp_path / "run", ["dog"], search=4, **keys)
    assert [row["query"] for row in bench.finish()[:4]] == ["dog", "dog", None, None]
    assert_only_watched(bench)
    assert searches(bench)[-1] == ("search_ended", "dog")


@pytest.mark.slow
def test_a_kill_at_any_moment_loses_no_result_and_adds_none(tmp_path):
    for moment in itertools.count(0, 13):
        bench = searching(tmp_path / str(moment), search=3, drive=1)
        with bench.running(phone=dying(moment)):
            bench.pace()
        if not bench.problems:
            break
        bench.finish()
        assert len(assert_only_watched(bench)) == 3
    assert moment > 60


def test_a_query_is_typed_again_if_the_app_loses_its_results(tmp_path):
    bench = searching(tmp_path, ["my puppy"], search=4)
    with bench.running():
        bench.inject("dumpWindowHierarchy", "crash", after=16)
        bench.pace()
    assert len(assert_only_watched(bench)) == 4
    assert searches(bench) == [("searched", "my puppy")] * 2


def test_a_search_page_that_the_profile_cannot_read_needs_a_person(tmp_path):
    (tmp_path / "mine.yaml").write_text("languages: {en: {search: {result: id/gone}}}")
    bench = searching(tmp_path / "run")
    with bench.running(profile=tmp_path / "mine.yaml"):
        bench.pace()
    assert "Mend `search` in the profile" in bench.holds[0].reason
    assert searches(bench) == []
    bench.finish()
    assert len(assert_only_watched(bench)) == 6


def test_a_harsh_phone_can_be_searched(tmp_path):
    bench = searching(tmp_path, search=12, harshness=Harshness(prompts=0.3, lost_swipes=0.2))
    bench.finish(clock=PhonesClock)
    assert len(assert_only_watched(bench)) == 12


def test_an_opened_result_offers_no_button(tmp_path):
    bench, seen = searching(tmp_path, search=2), []

    class Watching(Phone):
        def look(self):
            seen.append(screen := super().look())
            return screen

    bench.finish(phone=Watching)
    results = [screen for screen in seen if screen.feed == "search"]
    assert results
    assert all(screen.buttons == {} and screen.actions() == ["skip", "watch"] for screen in results)


def test_a_query_is_typed_in_any_script_over_the_one_before(tmp_path):
    queries = ["müde", "寂しい 𠮷"]
    bench = searching(tmp_path, queries, search=2, drive=1)
    bench.finish()
    assert [shown.query for shown in assert_only_watched(bench)] == queries
