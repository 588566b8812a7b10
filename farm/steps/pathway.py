"""One account's items in order, each judged by the goal that the account steered by."""

from datetime import datetime
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from agents import Goal
from farm.data.manifest import Manifest
from farm.errors import InputError, shorten, suggest
from farm.inputs.header import fold
from farm.phones.screen import POSTS
from farm.steps.on_goal import on_goal
from farm.steps.read import manifest_of
from farm.steps.whole import whole_table
from farm.study.campaign import Campaign

Item = dict[str, Any]

_UNREADABLE = ("picture_embedding",)


def account_items(path: Path, account: str) -> list[Item]:
    """Each step's columns as JSON would hold them, and `on_goal`, which is None if unknown."""
    manifest = manifest_of(path)
    if manifest:
        _check_account(path, account, [assignment.account for assignment in manifest.sessions])
    table = whole_table(path, (), account)
    if manifest is None:
        table = _of_account(path, table, account)
    table = table.drop_columns([name for name in _UNREADABLE if name in table.column_names])
    rows = table.sort_by("step").to_pylist(maps_as_pydicts="lossy")
    items = [{name: _plain(value) for name, value in row.items()} for row in rows]
    for item, hit in zip(items, _on_goal(items, manifest), strict=True):
        is_post = (str(item.get("kind") or "").strip().casefold() or "video") in POSTS
        item["on_goal"] = bool(hit) if is_post and np.isfinite(hit) else None
    return items


def own_topic(item: Item, campaign: Campaign) -> float | None:
    """The item's score for the topic that its account steered by."""
    name = campaign.score_of(campaign.goal_of(item["arm"]))
    scores = item if name in (None, "topic") else item["dimensions"] or {}
    return scores.get(name or "topic")


def _check_account(path: Path, account: str, known: list[str]) -> None:
    if account not in known:
        hint = shorten(suggest(account, known), 400)
        raise InputError(f"--account: {path} has no account '{shorten(account)}'. {hint}")


def _of_account(path: Path, table: pa.Table, account: str) -> pa.Table:
    if "account" not in map(fold, table.column_names):
        raise InputError(f"{path}: no column is called account.")
    names = pc.utf8_trim_whitespace(table["account"].cast(pa.string()))
    _check_account(path, account, names.drop_null().unique().to_pylist())
    return table.filter(pc.equal(names, account))


def _plain(value: Any) -> Any:
    if isinstance(value, float) and not np.isfinite(value):
        return None
    if isinstance(value, datetime):
        return value.isoformat()
    return value if isinstance(value, str | int | float | dict | None) else str(value)


def _on_goal(items: list[Item], manifest: Manifest | None) -> list[float]:
    names = ("topic", "sentiment")
    scores = {name: np.array([item.get(name) for item in items], dtype=float) for name in names}
    goal = Goal(topic=True) if np.isfinite(scores["topic"]).any() else Goal(sentiment="negative")
    if items and manifest and (not manifest.imported or manifest.imported.goal_stated):
        campaign = manifest.campaign
        goal = campaign.agent_goal(items[0]["arm"])
        scores["topic"] = np.array([own_topic(item, campaign) for item in items], dtype=float)
    return list(on_goal(scores, goal))
