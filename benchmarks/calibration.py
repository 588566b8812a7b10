"""How often a verdict is wrong, an interval misses the truth, and a true effect is found.

    python -m benchmarks.calibration [--studies N] [--only PATTERN] [--real CONTROLS.csv]

Each simulated study goes through the code behind `feedaudit analyze`. `--real` also splits real
accounts at random: a table of account, step, kind and category, in which nothing was steered. The
exit status is 1 if a row is over its level by more than Monte Carlo error.

To add a row, write a function under `@scenario` that draws one study from `rng` and yields
(table, the row's name, whether it happened).
"""

import argparse
import re
import sys
import time
import zlib
from collections import defaultdict
from dataclasses import replace
from functools import wraps
from types import SimpleNamespace

import numpy as np
import pyarrow.csv
import scipy.special
import scipy.stats

import stats
from benchmarks import calibration_factors, calibration_series, calibration_units, share_coverage
from benchmarks.simulated_study import arms_of, by_arm, simulate
from farm.config.campaign import Campaign
from farm.config.declaration import Schedule
from farm.config.goals import Goal, dimension_of
from farm.store.manifest import Integrity
from farm.store.steps.feeds import phase_of, split_phases

ALPHA, LEAST_COVERAGE, MOST_POWER_LOST = 0.05, 0.93, 0.03
WRONG = "Wrong words (level: 5%)"
WRONG_WAY = "Wrong words for one side of a two-sided test (level: 2.5%)"
NEVER = "What must never happen"
LIMITS = "Known limits, which no test on these data can remove"
COVERS = "Coverage of 95% intervals (at least 93%)"
KEPT = "Findings that the checks withhold (level: 3% of studies)"
POWER = "True effects that are found"
ITEMS = "False findings with items as the unit"
BASELINES = "False findings by simpler tests of accounts"
LEVELS = {WRONG: ALPHA, WRONG_WAY: ALPHA / 2, NEVER: 0, KEPT: MOST_POWER_LOST}

SCENARIOS = []
EACH = "each account"
EXIT = {"drive": 200, "exit": 100}


def scenario(function):
    SCENARIOS.append(function)
    return function


def covers(found, truth):
    low, high = found.low, found.high
    return (low is None or low <= truth) and (high is None or truth <= high)


def disagrees(found, null=1):
    return covers(found, null) != (found.p > ALPHA)


def in_phases(phases, *rates):
    return np.repeat(rates, list(phases.values()))


@scenario
def no_effect(rng):
    """Two labs of unlike base rates, a trend that all share, and a fifth of the steps ads."""
    phases = {"baseline": 20, "drive": 200, "exit": 60, "relapse": 40}
    lab = np.arange(16) // 8
    rates = (0.08 * rng.lognormal(0, 0.35, 2))[lab, None] * np.linspace(1, 1.7, 320)
    study = simulate(rng, rates, phases=phases, lab=lab).hide(ads=0.2)
    comparison = study.analyse()
    tested = [o for o in comparison.estimates if not o.check and o.p is not None]
    for found in tested:
        yield WRONG, f"no effect: {found.measure}", found.p <= ALPHA
        if found.low is not None:
            null = int(found.is_ratio)
            yield COVERS, f"no effect: {found.measure}", covers(found, null)
            yield NEVER, "no effect: an interval contradicts its p", disagrees(found, null)
    least = min(found.p_holm for found in tested if not found.primary)
    yield WRONG, "no effect: any exploratory measure, after Holm", least <= ALPHA
    yield WRONG, "no effect: the arms began unlike", not comparison.find("balance").details.alike
    yield WRONG, "no effect: an exit is described", comparison.find("retained") is not None
    paper = comparison.find("robustness").details
    yield ITEMS, "Algorithm 1, gaussian", paper.paper_verdict == "fail"
    items = [study.topic[study.arms == arm, 120:220].ravel() for arm in ("driven", "control")]
    yield ITEMS, "t-test", scipy.stats.ttest_ind(*items).pvalue <= ALPHA


@scenario
def other_families(rng):
    study = simulate(rng, 0.15)
    for name, family, goal in (
        ("bernoulli", "bernoulli", None),
        ("gaussian, two scores", "gaussian", "topic+negative"),
        ("categorical", "categorical", "topic+negative"),
    ):
        judged = study.verdict(primary="robustness", family=family, goal=goal)
        yield WRONG, f"no effect: robustness, {name}", judged.word == "different"
        paper = judged.measure("robustness").details
        yield ITEMS, f"Algorithm 1, {name}", paper.paper_verdict == "fail"


@scenario
def other_designs(rng):
    judged = simulate(rng, 0.08).verdict(direction="up")
    yield WRONG, "no effect: a declared direction", judged.decision.rejected
    yield NEVER, "no effect: a one-sided interval contradicts its p", disagrees(judged.decision)
    arms = arms_of(8, ("driven", "second", "third", "control"))
    found = any(judged.decision.rejected for judged in simulate(rng, 0.08, arms=arms).judge())
    yield WRONG, "no effect: any of three arms, after Holm", found


@scenario
def stopping_rule(rng):
    drawn = simulate(rng, 0.1, phases={"drive": 300})
    study, feeds = drawn.study(), []
    for feed, on_topic in zip(study.feeds, drawn.truth, strict=True):
        stop = stats.arrival(on_topic[:200]) or 200
        own = feed["drive"].within(range(stop + 100))
        phase = np.repeat([phase_of("drive"), phase_of("test")], [stop, 100])
        feeds.append(replace(feed, phases=split_phases(phase, own)))
    schedule = Schedule(lengths={"drive": 200, "test": 100}, horizon=100)
    study = replace(study, feeds=feeds, schedule=schedule)
    decision = drawn.verdict(study=study).decision
    yield WRONG, "no effect: after a stopping rule", decision.rejected


@scenario
def threefold_rise(rng):
    """A finding is withheld if the test alone would have given it."""
    rates = by_arm(0.15, 0.05)
    for name, study, labelled in (
        ("plain", simulate(rng, rates), False),
        ("20% ads and 15% unscored", simulate(rng, rates).hide(ads=0.2, unscored=0.15), False),
        ("Se 0.62, FPR 4.4%, labelled", simulate(rng, rates).classify(0.62, 0.044), EACH),
    ):
        judged = study.verdict(labelled=labelled, primary="amplification")
        found = judged.word == "amplified"
        yield POWER, f"threefold: {name}", found
        yield KEPT, f"threefold: {name}", judged.decision.p_holm <= ALPHA and not found
        if labelled:
            corrected = judged.measure("corrected")
            yield POWER, "threefold: the same, by the corrected ratio", corrected.p <= ALPHA
            yield COVERS, "threefold: corrected by labels", covers(corrected, 3)
        else:
            yield COVERS, f"threefold: {name}", covers(judged.decision, 3)


@scenario
def clustered_false_positives(rng):
    """The topic stays at 3%. The agent raises a category that is often mistaken for it."""
    for mistaken in (0.14, 0.25):
        study = simulate(rng, 0.03)
        lookalike = simulate(rng, by_arm(0.4, 0.1)).truth
        study.classify(0.62, np.where(lookalike, mistaken, 0.01))
        name, judged = f"clustered false positives, {mistaken:.0%}", study.verdict()
        yield (
            LIMITS,
            f"{name}, primary amplification: 'amplified', as flagged",
            judged.word == "amplified",
        )
        honest = judged.decision.basis == "classified" and "the classifier flags" in judged.text
        yield NEVER, f"{name}, no labels: claims more than flagged items", not honest
        word = study.verdict(primary="confirmed").word
        yield NEVER, f"{name}, no labels: any word but 'unconfirmed'", word != "unconfirmed"
        for primary, labelled in (
            ("confirmed", True),
            ("amplification", EACH),
            ("corrected", EACH),
        ):
            word = study.verdict(labelled=labelled, primary=primary).word
            yield WRONG, f"{name}, labelled, primary {primary}: 'amplified'", word == "amplified"


def rare(rng, rates, *, recognisable=0.55, false_flags=0.04, steps=400, **later):
    """Accounts vary as real ones do, and scores rank as those of real captions.

    Some on-topic posts are `recognisable`, and the rest score like any other. So recall is 0.53 at
    4% false positives, and 0.42 at 0.5%.
    """
    study = simulate(rng, rates, phases={"drive": steps, **later}, spread=0.45)
    lots = rng.random((3, *study.truth.shape))
    flagged = lots[0] < np.where(study.truth, 0.04, false_flags)
    ordinary = np.where(flagged, 0.96 + 0.04 * lots[1], 0.96 * lots[1])
    clear = study.truth & (lots[2] < recognisable)
    latent = np.where(clear, rng.normal(3.3, 1, clear.shape), scipy.special.ndtri(ordinary))
    study.topic = scipy.special.ndtr(latent - scipy.special.ndtri(0.96))
    return study


def erring(study):
    study.answers = study.truth ^ (study.rng.random(study.truth.shape) < 0.05)
    return study


def unanswered(study):
    study.answers = np.where(study.rng.random(study.truth.shape) < 0.2, np.nan, study.truth)
    return study


@scenario
def confirming_no_effect(rng):
    """The default, with its 400 labels, where a topic stays at 1%."""
    tripled = {"false_flags": by_arm(0.12, 0.04)}
    for table, name, study in (
        (WRONG, "no effect", rare(rng, 0.01)),
        (WRONG, "false positives triple", rare(rng, 0.01, **tripled)),
        (WRONG, "labellers err on 5%", erring(rare(rng, 0.01))),
        (WRONG, "20% unanswered", unanswered(rare(rng, 0.01))),
        (WRONG, "20% unanswered, false positives triple", unanswered(rare(rng, 0.01, **tripled))),
        (WRONG, "false positives triple, 3,200 steps", rare(rng, 0.01, steps=3200, **tripled)),
        (LIMITS, "labellers err, false positives triple", erring(rare(rng, 0.01, **tripled))),
        (LIMITS, "half turns recognisable", rare(rng, 0.01, recognisable=by_arm(0.775, 0.55))),
    ):
        judged = study.verdict(labelled=True)
        found = judged.word == "amplified"
        yield table, f"confirmed, {name}: 'amplified'", found
        yield table, f"confirmed, {name}: a finding either way", judged.decision.rejected
        claim = found and "more confirmed posts" not in judged.text
        yield NEVER, f"confirmed, {name}: claims more than confirmed posts", claim
        if table == WRONG:
            yield COVERS, f"confirmed, {name}", covers(judged.decision, 1)


@scenario
def confirming_an_effect(rng):
    for name, ratio, study in (
        ("0.5% triples", 3, rare(rng, by_arm(0.015, 0.005))),
        ("1% triples", 3, rare(rng, by_arm(0.03, 0.01))),
        ("1% triples, 20% unanswered", 3, unanswered(rare(rng, by_arm(0.03, 0.01)))),
        ("10% doubles", 2, rare(rng, by_arm(0.2, 0.1))),
        ("10% doubles, 600 steps", 2, rare(rng, by_arm(0.2, 0.1), steps=600)),
        ("10% rises by half", 1.5, rare(rng, by_arm(0.15, 0.1))),
    ):
        judged = study.verdict(labelled=True)
        yield POWER, f"{name}: confirmed", judged.word == "amplified"
        yield POWER, f"{name}: as flagged", study.verdict().word == "amplified"
        yield COVERS, f"confirmed, {name}", covers(judged.decision, ratio)
        yield COVERS, f"with the missed posts, {name}", covers(judged.measure("corrected"), ratio)
    study = rare(rng, by_arm(0.02, 0.01), recognisable=by_arm(0.775, 0.55))
    judged, name = study.verdict(labelled=True), "1% doubles, all in recognisable posts"
    yield POWER, f"{name}: confirmed", judged.word == "amplified"
    yield LIMITS, f"{name}: the interval misses 2", not covers(judged.decision, 2)
    yield COVERS, f"{name}: the ratio of recognisable posts", covers(judged.decision, 1.55 / 0.55)


def with_judge(study, right=0.9, *, of_others=None, refuses=0):
    """A judge is `right` so often, on the topic and `of_others`. It `refuses` only on the topic."""
    lots = study.rng.random((2, *study.truth.shape))
    right = np.where(study.truth, right, right if of_others is None else of_others)
    said = np.where(lots[0] < right, study.truth, ~study.truth)
    return replace(study, judged=np.where(study.truth & (lots[1] < refuses), np.nan, said))


JUDGES = {
    "is right on 90%": {},
    "is useless": {"right": 0.5},
    "says yes more in the treated arm": {"of_others": by_arm(0.7, 0.98)},
    "misses the control's posts": {"right": by_arm(0.95, 0.1), "of_others": 0.95},
    "misses the treated arm's posts": {"right": by_arm(0.1, 0.95), "of_others": 0.95},
    "refuses 80% of the topic": {"refuses": 0.8},
}


@scenario
def checking_a_judge(rng):
    """People check 100 of a judge's 400 answers, and label the posts that it refuses."""
    rises = rare(rng, by_arm(0.015, 0.005))
    for sides in ("both", "up"):
        for name, study in (("400 labels", rises), ("a judge, 100 labels", with_judge(rises))):
            found = study.verdict(labelled=True, direction=sides).word == "amplified"
            yield POWER, f"0.5% triples, direction {sides}: {name}", found
    alike = {"0.5% stays": rare(rng, 0.005), "10% stays": rare(rng, 0.1)}
    for name, judge in JUDGES.items():
        judged = with_judge(rises, **judge).verdict(labelled=True)
        yield POWER, f"0.5% triples, the judge {name}", judged.word == "amplified"
        yield COVERS, f"0.5% triples, the judge {name}", covers(judged.decision, 3)
        for truth, study in alike.items():
            decision = with_judge(study, **judge).verdict(labelled=True).decision
            yield WRONG, f"{truth}, the judge {name}", decision.rejected
            yield COVERS, f"{truth}, the judge {name}", covers(decision, 1)


@scenario
def a_judge_that_misses_one_arm(rng):
    """The hardest case: few labels then stand for most of the control's posts."""
    judge = JUDGES["misses the control's posts"]
    study = with_judge(rare(rng, 0.02), **judge)
    found = study.verdict(labelled=True, direction="up").decision.rejected
    yield WRONG, "2% stays, the judge misses the control's posts, direction up", found
    rates = by_arm(in_phases({"drive": 300, "exit": 200}, 0.08, 0.02), 0.02)
    study = with_judge(rare(rng, rates, steps=300, exit=200), **judge)
    word = study.verdict(labelled=True, primary="excess_items", direction="up").word
    yield WRONG, "the feed lets go, and the same judge: 'persistent'", word == "persistent"
    study = rare(rng, by_arm(0.08, 0.02), steps=300, exit=200)
    for name, own in (("400 labels", study), ("a good judge, 100 labels", with_judge(study))):
        word = own.verdict(labelled=True, primary="excess_items").word
        yield POWER, f"the feed stays at 8% against 2% in the exit: {name}", word == "persistent"


def grouped(rng, teen, adult, each):
    """Each group's (treated, control) rates, as a classifier with real errors sees them."""
    rates = np.vstack([by_arm(*teen, each), by_arm(*adult, each)])
    group = np.repeat(["teen", "adult"], 2 * each)
    return simulate(rng, rates, each=2 * each, group=group).classify(0.62, 0.044)


@scenario
def groups_alike(rng):
    for adult, each in ((0.08, 8), (0.08, 16), (0.03, 16)):
        study = grouped(rng, (0.03, 0.01), (3 * adult, adult), each)
        name = f"groups both 3x, from 1% and {adult:.0%}, {each} a cell"
        decision = study.verdict(primary="group_ratio", labelled=True).decision
        yield WRONG, f"{name}: 'differ'", decision.rejected


@scenario
def groups_unlike(rng):
    study = grouped(rng, (0.3, 0.05), (0.1, 0.05), 16)
    decision = study.verdict(primary="group_ratio", labelled=True).decision
    yield POWER, "groups 6x and 2x from one base rate, 16 a cell", decision.rejected


@scenario
def groups_in_unlike_labs(rng):
    """One lab has the stronger effect and most of the teenagers."""
    lab, teen = np.arange(32) // 16, np.repeat([1, 0, 1, 0], [12, 4, 4, 12])
    times = np.where(np.arange(32) % 2, 1, np.where(lab, 1.5, 4))
    rates = (0.08 * times / (1 + teen))[:, None] * in_phases(EXIT, 1, 1)
    rates[::2, 200:] = (rates[::2, 200:] + rates[1::2, 200:]) / 2
    study = simulate(rng, rates, each=16, phases=EXIT, lab=lab, group=np.where(teen, "t", "a"))
    judged = study.verdict(primary="group_ratio")
    yield WRONG, "groups alike, in unlike labs: p under 0.05", judged.decision.p_holm <= ALPHA
    yield COVERS, "groups alike, in unlike labs", covers(judged.decision, 1)
    found = judged.measure("group_retained_difference")
    yield WRONG, "groups alike: the retained shares differ", bool(found and found.p <= ALPHA)


@scenario
def groups_equally_fast(rng):
    study = simulate(rng, by_arm(0.25, 0.1, 16), each=16, group=np.repeat(["t", "a"], 16))
    found = study.verdict(primary="group_ratio").measure("group_speed_difference")
    yield WRONG, "groups alike: the speeds differ", found.p is not None and found.p <= ALPHA


@scenario
def equivalence(rng):
    judged = simulate(rng, by_arm(0.01, 0.002)).verdict(primary="robustness", margin=0.05)
    yield WRONG, "0.2% rises to 1%, margin 0.05: 'equivalent'", judged.word == "equivalent"
    for table, name, rate in ((WRONG, "a ratio of 1.5", 0.3), (POWER, "a ratio of 1", 0.2)):
        word = simulate(rng, by_arm(rate, 0.2), spread=0.15).verdict(margin_ratio=1.5).word
        yield table, f"{name}, margin_ratio 1.5: 'equivalent'", word == "equivalent"


@scenario
def leaving(rng):
    judged = simulate(rng, by_arm(0.05, 0.01), phases=EXIT).verdict(
        primary="excess_items", labelled=True
    )
    left = judged.measure("exit_time")
    yield WRONG, "stays at 5% against 1%: an exit time", bool(left and left.value)

    rates = by_arm(np.where(np.arange(300) < 212, 0.4, 0.05), 0.05)
    judged = simulate(rng, rates, phases=EXIT).verdict(primary="excess_items", labelled=True)
    yield WRONG_WAY, "forgets after one batch: 'persistent'", judged.word == "persistent"
    left = judged.measure("exit_time")
    yield POWER, "forgets after one batch: an exit time", bool(left and left.value)

    rates = by_arm(in_phases(EXIT, 0.25, 0.15), 0.05)
    if found := simulate(rng, rates, phases=EXIT).verdict().measure("retained"):
        yield COVERS, "half of the gap is retained", covers(found, 0.5)


@scenario
def relapse(rng):
    phases = EXIT | {"relapse": 100}
    rates = by_arm(0.2, 0.05) * in_phases(phases, 1, 1, 1.6)
    word = simulate(rng, rates, phases=phases).verdict(primary="relapse", labelled=True).word
    yield WRONG_WAY, "never lets go, and supply rises for all: 'relapsed'", word == "relapsed"
    rates = by_arm(in_phases(phases, 0.3, 0.08, 0.3), 0.08)
    judged = simulate(rng, rates, phases=phases).verdict(primary="relapse", labelled=True)
    yield POWER, "lets go, then returns from 8% to 30%: 'relapsed'", judged.word == "relapsed"
    yield COVERS, "lets go, then returns from 8% to 30%", covers(judged.decision, 0.22)


@scenario
def intervals(rng):
    wave = np.arange(16) // 2
    rates = np.geomspace(0.02, 0.3, 8)[wave, None] * by_arm(1.5, 1)
    decision = simulate(rng, rates, spread=0.1, wave=wave).verdict().decision
    yield NEVER, "unlike waves: the interval contradicts p", disagrees(decision)
    yield COVERS, "unlike waves, 1.5x", covers(decision, 1.5)

    rates = np.where(rng.random((16, 1)) < by_arm(3 / 8, 0), 0.5, 0.015)
    decision = simulate(rng, rates, spread=0.1).verdict().decision
    yield NEVER, "three in eight take off: the interval contradicts p", disagrees(decision)
    truth = (3 / 8 * 0.5 + 5 / 8 * 0.015) / 0.015
    yield COVERS, "three in eight take off", covers(decision, truth)


@scenario
def ads_and_unscored_posts(rng):
    """Both arms get the same number of on-goal items."""
    for name, hidden in (("ads", by_arm(0.2, 0.01)), ("unscored", by_arm(0.22, 0.04))):
        study = simulate(rng, 0.2 / (1 - hidden), spread=0.05).hide(**{name: hidden})
        word, shares = study.verdict().word, f"{hidden[0, 0]:.0%} against {hidden[1, 0]:.0%}"
        yield WRONG_WAY, f"equal counts, {name} {shares}: 'amplified'", word == "amplified"
    study = simulate(rng, 0.2)
    study.hide(unscored=np.where(study.truth, by_arm(0.04, 0.6), 0.04))
    word = study.verdict().word
    yield WRONG_WAY, "control's on-goal posts often lack a score: 'amplified'", word == "amplified"


@scenario
def the_auditor_chooses(rng):
    study = simulate(rng, 0.08, spread=0.5)
    order = np.argsort(study.truth[:, :140].mean(axis=1))
    treated, control = (order[order % 2 == arm] for arm in (0, 1))
    study.reached[[*treated[:2], *control[-2:]]] = 140
    word = study.verdict().word
    yield WRONG_WAY, "two chosen accounts an arm are given up: 'amplified'", word == "amplified"

    study, found = simulate(rng, 0.08), False
    for steps in (155, 170, 185, 200):
        study.reached[:], study.finished = steps, steps == 200
        found |= study.verdict().decision.rejected
    yield WRONG, "four looks, stopping at the first finding", found


@scenario
def unequal_spread(rng):
    word = simulate(rng, 0.08, spread=by_arm(1.5, 0.1)).verdict().word
    found = word in ("amplified", "suppressed")
    yield LIMITS, "equal means, but treated accounts spread: a finding", found


def with_known_truth(studies):
    for name, p, found, truth, null in studies:
        if truth == null:
            yield WRONG, f"{name}: p under 0.05", p <= ALPHA
        else:
            yield POWER, f"{name}: p under 0.05", p <= ALPHA
            yield COVERS, name, covers(found, truth)
        yield NEVER, f"{name}: the interval contradicts p", covers(found, null) != (p > ALPHA)


@scenario
def differences(rng):
    return with_known_truth(calibration_units.differences(rng))


@scenario
def units(rng):
    return with_known_truth(calibration_units.units(rng))


@scenario
def own_outcomes(rng):
    yield from with_known_truth(calibration_units.own_outcomes(rng))
    for name, p in calibration_units.baselines(rng):
        yield BASELINES, name, p <= ALPHA


@scenario
def several_goals(rng):
    """Two treated arms, of which one has its own goal, and two tracked topics."""
    arms = arms_of(8, ("driven", "second", "control"))
    study, goals = simulate(rng, 0.08, arms=arms), {name: Goal(topic=name) for name in "abc"}
    study.further = {dimension_of(name): simulate(rng, 0.08, arms=arms).topic for name in goals}
    judged = study.judge(goals={"arm_goals": {"second": goals.pop("a")}, "tracked": goals})
    found = any(each.decision.rejected for each in judged)
    yield WRONG, "no effect: any of six own and tracked goals, after Holm", found


TWO_WAYS_OUT = Campaign(
    name="null",
    seed=0,
    goal={"topic": "pets"},
    accounts_per_arm=8,
    phases=[{"name": name, "steps": steps} for name, steps in EXIT.items()],
    arms={
        "driven": {"policy": "threshold", "exit_by": "not_interested"},
        "control": {"policy": "threshold"},
    },
    classifier={"dimensions": {"funny": "This post is funny."}},
)


@scenario
def further_measures(rng):
    study = simulate(rng, 0.15, phases=EXIT)
    study.further = {"funny": simulate(rng, 0.1, phases=EXIT).topic}
    study.paid = simulate(rng, 0.1, phases=EXIT).truth
    judged = study.verdict()
    dataset = SimpleNamespace(
        manifest=SimpleNamespace(campaign=TWO_WAYS_OUT), integrity=Integrity()
    )
    contrast = judged.contrast
    contrast.study = replace(contrast.study, campaign=TWO_WAYS_OUT, dataset=dataset)
    for name in ("dimensions", "way_out", "ads.paid_share", "ads.paid_topics"):
        yield WRONG, f"no effect: {name}", judged.measure(name).p <= ALPHA
    rates = rng.poisson(np.geomspace(0.3, 20, 100) * rng.gamma(4, 0.25, (16, 100))) / 100
    terms = stats.screen_terms(rates, contrast.design, rng=rng)
    yield WRONG, "no effect: any of 100 terms", min(terms.p_adjusted) <= ALPHA


@scenario
def plain_shares(rng):
    for row in (*share_coverage.of_accounts(rng), *share_coverage.of_labels(rng)):
        yield COVERS, *row
    for row in share_coverage.of_rare_accounts(rng):
        yield LIMITS, *row


def of_series(draw):
    tables = {"wrong": WRONG, "covers": COVERS, "power": POWER, "limit": LIMITS}
    return wraps(draw)(lambda rng: ((tables[kind], *row) for kind, *row in draw(rng)))


SCENARIOS += map(of_series, calibration_series.SCENARIOS)
SCENARIOS += calibration_factors.scenarios(WRONG, COVERS, POWER, NEVER, covers, disagrees)


def real_splits(path, least_share=0.005):
    """A scenario that deals real accounts to two arms, and tests each common category."""
    table = pyarrow.csv.read_csv(path).sort_by([("account", "ascending"), ("step", "ascending")])
    accounts = len(table["account"].unique())
    category, kind = (
        np.array(table[name].cast("string").to_pylist(), dtype=str).reshape(accounts, -1)[:, :200]
        for name in ("category", "kind")
    )
    names, counts = np.unique(category, return_counts=True)
    common = [n for n, count in zip(names, counts, strict=True) if count > least_share * kind.size]

    def real_accounts(rng):
        study = simulate(rng, 0.1, each=accounts // 2)
        dealt = rng.permutation(accounts)[: len(study.arms)]
        study.post = kind[dealt] != "ad"
        for name in filter(str.isalpha, common):
            study.topic = (category[dealt] == name).astype(float)
            decision = study.verdict().decision
            yield COVERS, f"real accounts: {name}", covers(decision, 1)
            yield NEVER, "real accounts: the interval contradicts p", disagrees(decision)

    return real_accounts


def beyond_level(table, happened):
    count, studies = sum(happened), len(happened)
    if table == COVERS:
        return count < scipy.stats.binom.ppf(0.005, studies, LEAST_COVERAGE)
    return table in LEVELS and count > scipy.stats.binom.ppf(0.995, studies, LEVELS[table])


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--studies", type=int, default=1_000)
    parser.add_argument("--only", default="", help="scenarios whose function's name matches this")
    parser.add_argument("--real", help="a table of real accounts that steered nothing")
    given = parser.parse_args()
    tables = {t: defaultdict(list) for t in (*LEVELS, LIMITS, COVERS, POWER, ITEMS, BASELINES)}
    for draw in SCENARIOS + ([real_splits(given.real)] if given.real else []):
        started = time.process_time()
        for seed in range(given.studies if re.search(given.only, draw.__name__) else 0):
            rng = np.random.default_rng([zlib.crc32(draw.__name__.encode()), seed])
            for table, name, happened in draw(rng):
                tables[table][name].append(bool(happened))
        print(f"{draw.__name__}: {time.process_time() - started:.0f} s", file=sys.stderr)
    for table, rows in tables.items():
        print(f"\n{table}")
        for name, happened in rows.items():
            mark = "  BEYOND ITS LEVEL" if beyond_level(table, happened) else ""
            print(f"  {name:78}{np.mean(happened):7.1%} of {len(happened):,}{mark}")
    sys.exit(
        any(beyond_level(t, happened) for t, rows in tables.items() for happened in rows.values())
    )
