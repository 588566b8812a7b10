"""Rows of `calibration.py` for crossed factors: main effects, and their interaction."""

from functools import partial
from itertools import product

import numpy as np

from benchmarks.simulated_study import simulate

ALPHA = 0.05


def crossed(rng, rates, each, *, spread=0.45, labs=1, labelled=False, unit=1):
    """`rates`, `each` and `spread` have a row for each level of A, and a column for each of B.

    Each of the `labs` has its own base rate, around the same mean. So has each `unit` of accounts.
    If the study is `labelled`, its classifier errs, and accounts meet the same 3,000 posts.
    """
    rates = np.array(rates)
    sizes = np.broadcast_to(each, rates.shape).ravel()
    names = [f"a{a}+b{b}" for a, b in product(*map(range, rates.shape))]
    cell = np.repeat(np.arange(rates.size), sizes * unit)
    lab, phone = np.arange(len(cell)) % labs, np.arange(len(cell)) // unit
    own = rates.ravel()[cell] * np.linspace(1, labs, labs)[lab] * 2 / (1 + labs)
    own *= rng.gamma(8, 1 / 8, len(cell))[phone] if unit > 1 else 1
    spreads = np.broadcast_to(spread, rates.shape).ravel()[cell, None]
    labels = {"lab": lab} | ({"unit": phone} if unit > 1 else {})
    arms, phases = np.array(names)[cell], {"drive": 400}
    study = simulate(rng, own[:, None], arms=arms, spread=spreads, phases=phases, **labels)
    if labelled:
        on_topic = np.arange(3000) < 600
        found = rng.random(3000) < np.where(on_topic, 0.8, 0.04)
        posts = [rng.integers(*ends, study.truth.shape) for ends in ((0, 600), (600, 3000))]
        study.ids = np.where(study.truth, *posts)
        study.topic = (found + rng.random(3000))[study.ids] / 2
    return study.judge(labelled=labelled, window=(100, 399))


def truths(rates):
    """Each main effect's ratio and points, and then each interaction's, in the analysis's order."""
    rates = np.array(rates)
    for means in (rates.mean(axis=1), rates.mean(axis=0)):
        yield from ((own / means[0], own - means[0]) for own in means[1:])
    ratios, gaps = rates / rates[:, :1], rates - rates[:, :1]
    yield from zip(ratios[1, 1:] / ratios[0, 1:], gaps[1, 1:] - gaps[0, 1:], strict=True)


TRIPLED = np.array([[0.05, 0.15], [0.05, 0.15]])
INTERACTING = np.array([[0.05, 0.05], [0.05, 0.15]])
DESIGNS = {
    "no effect, 2 by 3, 5 a cell, two labs": ([[0.08] * 3] * 2, 5, {"labs": 2}),
    "B triples, 8 a cell": (TRIPLED, 8, {}),
    "B triples, 3 a cell": (TRIPLED, 3, {}),
    "B triples 0.5%, 8 a cell": (TRIPLED / 10, 8, {}),
    "B triples 0.5%, 3 a cell": (TRIPLED / 10, 3, {}),
    "B triples, cells of 3 to 10": (TRIPLED, [[10, 3], [5, 8]], {}),
    "B triples, unlike spreads": (TRIPLED, 8, {"spread": [[0.15, 0.7], [0.15, 0.7]]}),
    "B triples, 5 phones of 3 accounts a cell": (TRIPLED, 5, {"unit": 3}),
    "B triples 1%, labels": (TRIPLED / 5, 8, {"labelled": True}),
    "B triples, sampled labels": (TRIPLED, 8, {"labelled": 200}),
    "A doubles and B triples": (TRIPLED * [[1], [2]], 8, {}),
    "B triples only with A, 8 a cell": (INTERACTING, 8, {}),
    "B triples 1% only with A, labels": (INTERACTING / 5, 8, {"labelled": True}),
}


def scenarios(wrong, covered, power, never, covers, disagrees):
    """One for each design. The arguments are the tables and the checks of `calibration.py`."""

    def rows(name, rates, each, options, rng):
        judged, false_finding = crossed(rng, rates, each, **options), False
        for own, (ratio, points) in zip(judged, truths(rates), strict=True):
            decision, interaction = own.decision, own.contrast.scope == "interaction"
            what = "interaction" if interaction else "AB"[decision.factor == "factor 2"]
            row, absent = f"{name}: {what}", np.isclose(ratio, 1)
            if absent:
                yield wrong, f"{row}, unadjusted", (decision.p or 1) <= ALPHA
                false_finding |= decision.rejected
            else:
                yield power, row, decision.rejected
            if decision.p is not None:
                yield covered, row, covers(decision, ratio)
                yield never, "factors: the interval contradicts p", disagrees(decision)
            gap = own.measure("interaction_difference" if interaction else "difference")
            # Labels confirm only the posts that the classifier finds, so points fall short.
            if gap and gap.p is not None and not (options.get("labelled") and points):
                yield covered, f"{row}, points", covers(gap, points)
        if any(np.isclose(ratio, 1) for ratio, _ in truths(rates)):
            yield wrong, f"{name}: any false verdict", false_finding

    for name, design in DESIGNS.items():
        scenario = partial(rows, name, *design)
        scenario.__name__ = f"factors: {name}"
        yield scenario
