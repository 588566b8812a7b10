"""One account's items in order, each judged by the goal that the account steered by."""

from datetime import datetime
from typing import Any

import numpy as np

from agents import Goal
from farm.config.campaign import Campaign
from farm.config.items import POSTS
from farm.store.steps.dataset import Dataset
from farm.store.steps.feeds import on_goal

Item = dict[str, Any]

_UNREADABLE = ("picture_embedding",)


def account_items(dataset: Dataset, account: str) -> list[Item]:
    """Each step's columns as JSON would hold them, and how it stands to the account's own goal.

    `goal_topic` is its score for that goal's topic. `on_goal` is None if that is unknown.
    `did` lists its actions, with a word on any tap that the screen did not confirm.
    """
    table = dataset.steps(account=account)
    table = table.drop_columns([name for name in _UNREADABLE if name in table.column_names])
    rows = table.sort_by("step").to_pylist(maps_as_pydicts="lossy")
    items = [{name: _plain(value) for name, value in row.items()} for row in rows]
    campaign = dataset.stated
    for item in items:
        item["goal_topic"] = _goal_topic(item, campaign)
        item["did"] = _did(item)
    scores = {
        part: np.array([item.get(name) for item in items], dtype=float)
        for part, name in (("topic", "goal_topic"), ("sentiment", "sentiment"))
    }
    goal = Goal(topic=True) if np.isfinite(scores["topic"]).any() else Goal(sentiment="negative")
    if items and campaign:
        goal = campaign.agent_goal(items[0]["arm"])
    for item, hit in zip(items, on_goal(scores, goal), strict=True):
        is_post = (item.get("kind") or "video") in POSTS
        item["on_goal"] = bool(hit) if is_post and np.isfinite(hit) else None
    return items


def _goal_topic(item: Item, campaign: Campaign | None) -> float | None:
    name = campaign.score_of(campaign.goal_of(item["arm"])) if campaign else None
    scores = item if name in (None, "topic") else item["dimensions"] or {}
    return scores.get(name or "topic")


def _did(item: Item) -> list[str]:
    chosen, applied = (str(item.get(name) or "").split("+") for name in ("action", "applied"))
    fault = {"failed": "failed", "unknown": "in doubt"}.get(str(item.get("outcome")))
    sure = ("skip", "watch", *applied)
    return [a if not fault or a in sure else f"{a} ({fault})" for a in filter(None, chosen)]


def _plain(value: Any) -> Any:
    if isinstance(value, float) and not np.isfinite(value):
        return None
    if isinstance(value, datetime):
        return value.isoformat()
    return value if isinstance(value, str | int | float | dict | None) else str(value)
