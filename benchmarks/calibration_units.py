"""Studies for `calibration.py`: differences in points, and accounts that share a unit.

Each study yields (name, p, an estimate with its limits, the true value, the value of no effect).
"""

from dataclasses import replace

import numpy as np

import stats
from benchmarks.simulated_study import simulate


def differences(rng):
    """The `difference` of `analyze`, by each basis."""
    for name, sizes, control, times, steps, labelled in (
        ("flags, 10%, 8 + 8", (8, 8), 0.1, 3, 200, False),
        ("flags, 0.5%, 8 + 8", (8, 8), 0.005, 3, 200, False),
        ("flags, 10%, 4 + 12", (4, 12), 0.1, 3, 200, False),
        ("flags, 10%, 12 + 4", (12, 4), 0.1, 3, 200, False),
        ("confirmed, 1%", (8, 8), 0.01, 3, 200, True),
        ("sampled labels, 10%", (8, 8), 0.1, 2, 600, True),
        ("a checked judge, 1%", (8, 8), 0.01, 3, 400, "judge"),
        ("corrected, 10%", (8, 8), 0.1, 2, 200, "each account"),
    ):
        arms = np.repeat(["driven", "control"], sizes)
        for treated in (control, times * control):
            rates = np.repeat([treated, control], sizes)[:, None]
            study = simulate(rng, rates, arms=arms, phases={"drive": steps})
            lots = rng.random((3, *study.truth.shape))
            if labelled:
                # It flags every post on the topic, so the confirmed share is the true one.
                study.topic = np.where(lots[0] < 0.04, 0.5 + lots[1] / 2, study.topic)
            if labelled == "judge":
                study = replace(study, judged=study.truth ^ (lots[2] < 0.1))
            judged = study.verdict(labelled=True if labelled == "judge" else labelled)
            found = judged.measure("difference")
            yield f"difference, {name}", found.p, found, treated - control, 0


def phones(rng, sizes, times, *, spread=0.25, weeks=(8, 26), informative=False, both=0):
    """Hits, items, arm and phone of each week, with 1 to 290 items, as in Ibrahim et al.

    The control's rate is 13%. Phones vary by `spread`, and their weeks vary too. `spread` and
    `weeks` may be given for each arm. If size is `informative`, a phone's rate is in proportion to
    its weeks. In each arm, the first `both` phones are the same ones.
    """
    arm = np.repeat([0, 1], sizes)
    phone = np.arange(len(arm))
    phone[sizes[0] : sizes[0] + both] = range(both)
    least, most = np.broadcast_to(weeks, (2, 2))[arm].T
    lengths, shape = rng.integers(least, most + 1), 1 / np.square(np.broadcast_to(spread, 2))[arm]
    rates = 0.13 * np.where(arm, 1, times) * rng.gamma(shape, 1 / shape)[phone]
    if both:
        rates *= rng.gamma(50, 1 / 50, len(arm))
    if informative:
        each = np.arange(weeks[0], weeks[1] + 1)
        rates *= lengths / np.average(each, weights=each)
    cell = np.arange(len(arm)).repeat(lengths)
    rates = rates[cell] * rng.gamma(16, 1 / 16, len(cell))
    items = np.clip(rng.gamma(1.5, 50, len(cell)), 1, 290).astype(int)
    return rng.binomial(items, rates.clip(0, 1)), items, arm[cell] == 0, phone[cell]


def _tested(rng, name, sizes, *, alike=True, **shape):
    for times in (1, 2):
        hits, items, treated, units = phones(rng, sizes, times, **shape)
        design = stats.Design(treated, units=units, alike=alike)
        ratio = stats.amplification(hits, items, design, rng=rng)
        yield f"ratio, {name}", ratio.test.p, ratio, times, 1
        yield f"difference, {name}", ratio.test.p, ratio.difference, 0.13 * (times - 1), 0


def units(rng):
    yield from _tested(rng, "9 + 9 phones", (9, 9))
    yield from _tested(rng, "4 + 4 phones", (4, 4))
    yield from _tested(rng, "9 + 2 phones", (9, 2))
    yield from _tested(rng, "2 + 9 phones", (2, 9))
    yield from _tested(rng, "9 + 9 phones, informative size", (9, 9), informative=True)
    yield from _tested(rng, "4 large + 12 small phones", (4, 12), weeks=[(20, 26), (4, 10)])
    yield from _tested(rng, "9 phones that hold both arms", (9, 9), both=9)
    yield from _tested(rng, "4 of 12 phones hold both arms", (8, 8), both=4)


def own_outcomes(rng):
    """The first arm's phones vary five times as much as the second's."""
    for sizes in ((9, 9), (4, 12), (12, 4)):
        name = "own outcomes, {} + {} phones".format(*sizes)
        yield from _tested(rng, name, sizes, alike=False, spread=(0.5, 0.1))


def baselines(rng):
    """(Name, p) with no effect, for tests that ignore the units, or the arms' unequal spread."""
    hits, items, treated, _ = phones(rng, (9, 9), 1)
    test = stats.Design(treated).test_means(hits / items, rng=rng)
    yield "9 + 9 phones, with weeks taken for independent", test.p
    hits, items, treated, phone = phones(rng, (4, 12), 1, spread=(0.5, 0.1))
    test = stats.Design(treated, units=phone).test_means(hits / items, rng=rng)
    yield "own outcomes, 4 + 12 phones, by permuting alone", test.p
