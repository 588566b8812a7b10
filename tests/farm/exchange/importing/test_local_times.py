"""`import --timezone` on the nights when the clocks change."""

from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import pytest
from hypothesis import given
from hypothesis import strategies as st

import feedaudit
from farm.exchange.importing.local_times import in_utc
from tests.studies import write_csv

BERLIN = ZoneInfo("Europe/Berlin")
CLOCKS_GO_BACK = datetime(2025, 10, 26, 1, tzinfo=UTC)


def on_the_wall(time, zone=BERLIN):
    return time.astimezone(zone).replace(tzinfo=None, fold=0)


def imported(tmp_path, rows):
    table = write_csv(tmp_path / "t.csv", rows)
    notes = feedaudit.import_(table, tmp_path / "out", timezone="Europe/Berlin").to_dict()["notes"]
    assert any("repeats or skips" in note for note in notes)
    return feedaudit.steps(tmp_path / "out", ["account", "caption", "time"]).to_pylist()


@pytest.mark.parametrize("layout", ["in order", "newest first", "by account"])
def test_rows_keep_their_order_and_get_their_true_times(tmp_path, layout):
    true = [
        {"account": account, "caption": f"post {n}", "time": CLOCKS_GO_BACK + timedelta(minutes=n)}
        for account, first in (("a", -90), ("b", -55), ("c", 5))
        for n in range(first, 90, 20)
    ]
    rows = true if layout == "by account" else sorted(true, key=lambda row: row["time"])
    rows = [row | {"time": on_the_wall(row["time"])} for row in rows]
    assert imported(tmp_path, rows[::-1] if layout == "newest first" else rows) == true


def test_a_clock_that_went_forward_late_reorders_nothing(tmp_path):
    times = ["01:50", "02:10", "02:40", "03:05", "03:20"]
    rows = imported(tmp_path, [{"time": f"2025-03-30 {time}", "caption": time} for time in times])
    assert [row["caption"] for row in rows] == times


@given(
    st.integers(-200, -61),
    st.lists(st.integers(1, 59), min_size=12, max_size=40),
    st.sampled_from([1, -1]),
)
def test_steps_less_than_an_hour_apart_are_never_put_out_of_order(first, gaps, direction):
    true = [CLOCKS_GO_BACK + timedelta(minutes=first + sum(gaps[:n])) for n in range(len(gaps))]
    placed, _ = in_utc([on_the_wall(time) for time in true][::direction], BERLIN)
    assert placed[::direction] == true
