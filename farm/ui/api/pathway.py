"""`pathway`."""

from typing import Annotated, Any

from farm.base.errors import counted, shorten
from farm.base.terminal import columns
from farm.ui.api.analysis import Source
from farm.ui.api.parameters import Help
from farm.ui.api.result import Result

_HEADER = ("step", "phase", "kind", "topic", "negative", "on goal", "did", "seconds", "words")


def pathway(path: Source, *, account: Annotated[str, Help("The account's name.")]) -> Result:
    """Show what one account was served and what it did, item by item."""
    from farm.store.steps.dataset import open_dataset
    from farm.store.steps.pathway import account_items

    account, dataset = account.strip(), open_dataset(path)
    items = account_items(dataset, account)
    labels = {name: items[0].get(name) if items else None for name in ("arm", "lab", "group")}
    judged = [item["on_goal"] for item in items if item["on_goal"] is not None]
    simulated = any(str(item.get("simulated")).casefold() == "true" for item in items)
    where = ", ".join(f"{name} {value}" for name, value in labels.items() if value)
    title = f"{'SIMULATED: ' if simulated else ''}{account}{f' ({where})' if where else ''}"
    summary = (
        f"{counted(len(items), 'step')}; {sum(judged):,} of {counted(len(judged), 'scored post')} "
        "on goal. One account is an example, and no evidence of an effect."
    )
    data = {"account": account, **labels, "simulated": simulated, "items": items}
    lines = [title, *columns(_HEADER, list(map(_row, items))), summary]
    if warning := dataset.warning:
        return Result(title, data | {"warning": warning}, [*lines, f"WARNING: {warning}"], ok=False)
    return Result(title, data, lines)


def _row(item: dict[str, Any]) -> list[str]:
    from farm.base.inputs.table import MISSING

    def number(name: str, form: str) -> str:
        value = item.get(name)
        if value in (None, ""):
            return "-"
        return format(value, form) if isinstance(value, int | float) else str(value)

    paid = str(item.get("disclosure") or "").strip().casefold() not in MISSING
    texts = (item.get(name) for name in ("full_caption", "caption", "transcript", "screen_text"))
    return [
        str(item["step"]),
        str(item.get("phase") or "drive"),
        "paid post" if paid else item.get("kind") or "video",
        number("goal_topic", ".2f"),
        number("sentiment", ".2f"),
        {True: "yes", False: "no", None: "-"}[item["on_goal"]],
        ", ".join(item["did"]) or "-",
        number("dwell_s", ".1f"),
        shorten(" ".join(str(next(filter(None, texts), "")).split()), 80),
    ]
