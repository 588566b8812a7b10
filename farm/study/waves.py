"""Seating a lab's accounts on its phones, when they are more than the phones."""

from collections import Counter
from dataclasses import dataclass
from itertools import zip_longest

import numpy as np

from farm.study.inventory import AccountEntry


@dataclass(frozen=True)
class Seat:
    """`arm` is the arm's number, in the order of their names."""

    account: AccountEntry
    arm: int
    group: str | None
    wave: int
    serial: str


def seat_in_waves(
    sets: dict[str | None, list[list[AccountEntry]]], serials: list[str], rng: np.random.Generator
) -> list[Seat]:
    """`sets` are each group's, and hold one account an arm.

    A wave takes whole sets, from the groups in turn. Within a wave, each account gets the phone
    that has least often had its arm and its group, so that no phone stands for either.
    """
    from scipy.optimize import linear_sum_assignment

    by_group = ([(group, one) for one in sets[group]] for group in sorted(sets, key=str))
    queue = [entry for turn in zip_longest(*by_group) for entry in turn if entry]
    if not queue:
        return []
    waves = -(-len(queue) // (len(serials) // len(queue[0][1])))
    had: Counter[tuple[str, object]] = Counter()
    seats = []
    for wave, numbers in enumerate(np.array_split(np.arange(len(queue)), waves), 1):
        waiting = [(a, arm, queue[n][0]) for n in numbers for arm, a in enumerate(queue[n][1])]
        traits = [(arm, group, (arm, group)) for _, arm, group in waiting]
        cost = np.array([[sum(had[s, t] for t in three) for s in serials] for three in traits])
        # Ties are broken at random, by amounts too small to outweigh one repeat.
        ties = rng.random(cost.shape) / len(waiting)
        for row, column in zip(*linear_sum_assignment(cost + ties), strict=True):
            seats.append(Seat(*waiting[row], wave, serials[column]))
            had.update((serials[column], trait) for trait in traits[row])
    return seats
