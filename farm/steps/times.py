"""When the steps were taken, and whether the arms saw the same hours."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from farm.inputs.table import MISSING, Table
from farm.steps.feeds import AccountSteps
from farm.study.declaration import Schedule

_SAME_HOURS_S = 2 * 3600


def with_times(table: Table) -> Table:
    """The table with a `time` that is written as year-first text made into timestamps."""
    if "time" not in table or _timed(table):
        return table
    if pa.types.is_nested(table.columns["time"].type):
        return table
    text = pc.utf8_trim_whitespace(table.columns["time"].cast(pa.string()))
    text = pc.if_else(pc.is_in(pc.utf8_lower(text), pa.array(sorted(MISSING))), None, text)
    for zone in (None, "UTC"):
        with suppress(pa.ArrowInvalid):
            times = text.cast(pa.timestamp("ns", zone))
            columns = table.columns.drop_columns(["time"]).append_column("time", times)
            return replace(table, columns=columns)
    return table


def _timed(table: Table) -> bool:
    return "time" in table and pa.types.is_timestamp(table.columns["time"].type)


def period_of(table: Table) -> tuple[np.datetime64, np.datetime64] | None:
    if not _timed(table) or table.columns["time"].null_count == len(table):
        return None
    ends = pc.min_max(table.columns["time"])
    first, last = pa.array([ends["min"], ends["max"]]).to_numpy()
    return first, last


def hours_apart(table: Table, feeds: list[AccountSteps], schedule: Schedule) -> Iterator[str]:
    if not _timed(table):
        if "time" in table:
            yield (
                "The column time is not written like 2025-02-04 10:30:00, so it was not checked "
                "that the arms saw the same hours."
            )
        return
    rows: dict[tuple[str, str], list[int]] = {}
    for feed in feeds:
        if len(late := feed["drive"].within(range(schedule.horizon // 2, schedule.horizon))):
            rows.setdefault((feed.lab, feed.wave), []).append(int(late.row[0]))
    times = table.columns["time"].to_numpy()
    for (lab, _), found in rows.items():
        if (spread := np.ptp(times[found]) / np.timedelta64(1, "s")) > _SAME_HOURS_S:
            whose = f"Accounts in lab {lab!r}" if lab else "Accounts"
            yield (
                f"{whose} were halfway through the drive up to "
                f"{spread / 3600:.0f} hours apart, so the arms may not have seen the same hours."
            )
