"""Daily caps, active hours, and the limits that the app itself sets for teens."""

from datetime import UTC, datetime, time, timedelta
from zoneinfo import ZoneInfo

import pytest
from hypothesis import given
from hypothesis import strategies as st

from farm.config.hours import Hours, parse_span
from tests.bench import Bench, assert_sound

DAY = timedelta(days=1)


@pytest.mark.parametrize(
    ("cap", "most", "used"),
    [
        ("items", 25, lambda row: 1),
        ("engagements", 42, lambda row: bool(row["applied"])),
        ("minutes", 11, lambda row: row["dwell_s"] / 60),
    ],
    ids=["items", "engagements", "minutes"],
)
def test_a_daily_cap_parks_the_whole_lab(tmp_path, cap, most, used):
    bench = Bench(tmp_path, steps=40, arms=["random", "control"], caps={cap: most})
    rows = bench.finish()
    treated = [row for row in rows if row["arm"] == "random"]
    assert sum(used(row) for row in treated if row["time"] < treated[0]["time"] + DAY) <= most
    (second_day,) = {row["time"] for row in rows if row["step"] == 20}
    assert second_day > rows[0]["time"] + DAY
    assert bench.events() == ["gap", "gap"]


def test_a_real_phones_caps_hold_across_runs_and_a_virtual_ones_do_not(tmp_path):
    def begins(name, state):
        bench = Bench(tmp_path / name, steps=15, arms=["control"], caps={"items": 20})
        return bench.finish(state=state)[0]["time"]

    first = begins("first", tmp_path / "state")
    assert begins("virtual", None) == first
    assert begins("second", tmp_path / "state") > first + DAY


def test_a_lab_works_only_in_its_own_hours(tmp_path):
    lab = {"timezone": "asia/tokyo", "hours": "23:58-00:09"}
    rows = Bench(tmp_path, steps=45, arms=["random"], lab=lab).finish()
    local = [row["time"].astimezone(ZoneInfo("Asia/Tokyo")) for row in rows]
    assert local[0].time() == time(23, 58)
    assert all(not time(0, 9) < moment.time() < time(23, 58) for moment in local)
    assert local[-1] - local[0] >= DAY


@given(
    st.sampled_from(["Europe/Berlin", "America/Los_Angeles", "Australia/Lord_Howe"]),
    st.sampled_from(["08:00-22:00", "22:30 – 06:00", "9am to 5pm", "4-24"]),
    st.integers(0, 366 * 24),
)
def test_a_block_starts_and_ends_within_the_hours_whatever_the_clocks_do(zone, span, hour):
    begin, end = parse_span(span)
    at = datetime(2025, 1, 1, tzinfo=UTC).timestamp() + 3599 * hour
    start = Hours(zone, begin, end).earliest(at, lasting_s=600)
    assert at <= start < at + 86400
    for moment in (start, start + 599):
        local = datetime.fromtimestamp(moment, ZoneInfo(zone)).time()
        assert begin <= local < end if begin < end else not end <= local < begin


def test_a_teen_meets_the_apps_limit_and_its_night_screen_and_an_adult_does_not(tmp_path):
    bench = Bench(
        tmp_path,
        steps=24,
        arms=["control"],
        look_s=299,
        watch_s=300,
        caps={"minutes": 1440},
        compare_groups="age",
        virtual={"phones": 2, "attributes": {"age": ["teen", "adult"]}},
    )
    rows = bench.finish()
    assert [hold.kind for hold in bench.holds] == ["limit", "wellbeing"]
    assert [kind for kind in bench.events() if kind != "gap"] == ["limit", "wellbeing"]
    start = rows[0]["time"]
    first_day = [row for row in rows if row["time"].date() == start.date()]
    assert 3300 <= sum(row["dwell_s"] or 0 for row in first_day if row["group"] == "teen") < 3600
    assert len([row for row in first_day if row["group"] == "adult"]) == 24
    assert min(row["time"] for row in rows if row not in first_day).hour == 6
    assert_sound(bench)
