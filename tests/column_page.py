"""The manual's page of columns. `python -m tests.column_page` writes it again."""

from farm.store.columns import COLUMNS, Privacy
from tests.command import ROOT

PAGE = ROOT / "docs/columns.md"

_IN_AN_EXPORT = {
    Privacy.OPEN: "",
    Privacy.TEXT: "left out, or masked",
    Privacy.PRIVATE: "left out",
    Privacy.ERROR: "only its kind",
    Privacy.UNIT: "a number",
    Privacy.MODEL: "without its folder",
    **dict.fromkeys((Privacy.CREATOR, Privacy.SOUND, Privacy.POST, Privacy.ITEM), "a pseudonym"),
}
_HEAD = """\
# Columns

The columns of a run's [steps](data.md#steps). A run or an export that is older than a column
has no value in it. The last column here says what an [export](export.md) changes.

| Column | Type | Meaning | In an export |
|---|---|---|---|
"""


def page():
    return _HEAD + "".join(
        f"| `{c.name}` | `{c.type}` | {c.meaning} | {_IN_AN_EXPORT[c.privacy]} |\n" for c in COLUMNS
    )


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
