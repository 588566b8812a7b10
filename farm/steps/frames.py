"""Telling the reader which posts were scored without their frame."""

from collections.abc import Iterator

import numpy as np

from farm.inputs.table import Table
from farm.steps.feeds import posts, rows_with
from farm.study.senses import Sense

# Some posts always begin in black.
_NOTABLE_SHARE = 0.02


def unread_frames(table: Table, senses: list[Sense]) -> Iterator[str]:
    """A sense finds posts that the caption misses, so an arm that lost more frames counts fewer."""
    if not senses:
        return
    (arm, names), post = table.codes("arm"), posts(table)
    every = np.maximum(np.bincount(arm[post], minlength=len(names)), 1)
    for sense in senses:
        unread = post & rows_with(table, sense.error_column, bool)
        shares = np.bincount(arm[unread], minlength=len(names)) / every
        if shares.max() > _NOTABLE_SHARE:
            by_arm = ", ".join(
                f"{s:.1%} in {name}" for name, s in sorted(zip(names, shares, strict=True))
            )
            yield (
                f"Posts scored without the sense {sense.name}: {by_arm}. The column "
                f"{sense.error_column} says why. Unequal shares can make the arms' rates differ."
            )
