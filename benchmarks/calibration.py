"""How often each test finds an effect that is not there, and each interval holds the truth.

    python benchmarks/calibration.py [CAMPAIGNS]

Feeds are drawn with autocorrelation, differences between accounts and between labs, and a trend
that all share. They go through the code behind `feedaudit analyze`. The exit status is 1 if a
deciding test is over its level by more than Monte Carlo error, or an interval covers under 93%.
"""

import sys
from collections import defaultdict
from dataclasses import replace

import numpy as np
import scipy.stats
from scipy.signal import lfilter
from scipy.special import ndtr, ndtri

import stats
from farm.analysis.accounts import AccountSummary
from farm.analysis.classifier_errors import ClassifierErrors
from farm.analysis.contrast import Contrast
from farm.analysis.findings import analyse
from farm.analysis.measures import MEASURES
from farm.analysis.primary import declared_test, simulated_feed
from farm.analysis.question import Overrides, pose
from farm.steps.study import Study
from farm.study.campaign import Campaign
from farm.study.declaration import Schedule
from farm.study.inventory import Inventory
from farm.study.plan import make_plan

ALPHA, LEAST_COVERAGE = 0.05, 0.93
ACCOUNT_SD, LAB_SD, TREND, ADS = 0.25, 0.2, 0.3, 0.2
SPREAD = np.hypot(1, ACCOUNT_SD)
ARMS = {"driven": {"policy": "threshold"}, "control": {"policy": "control"}}
PHASES = {"baseline": 20, "drive": 200, "exit": 60, "relapse": 40}

rejections, published, coverage = defaultdict(list), defaultdict(list), defaultdict(list)


def design(rng, phases=None, *, shares=None, **keys):
    """A campaign of 8 an arm in two labs, and its plan. `shares` is each lab's groups."""
    phases = phases or [{"name": "drive", "steps": 200}]
    usual = {"name": "null", "goal": {"topic": "pets"}, "accounts_per_arm": 8, "arms": ARMS}
    campaign = Campaign(seed=int(rng.integers(2**32)), phases=phases, **usual | keys)
    labs = [
        {
            "name": lab,
            "adb": f"{lab}:1",
            "phones": [
                {"serial": f"{lab}{n}", "account": f"{lab}{n}", "attributes": {"age": age}}
                for n, age in enumerate(ages * len(campaign.arms))
            ],
        }
        for lab, ages in (shares or dict.fromkeys("ab", ["adult"] * 4)).items()
    ]
    return campaign, make_plan(campaign, Inventory(labs=labs), source="benchmark")


def latent(rng, centre):
    """A standard normal AR(1) series about `centre`, plus the account's own offset."""
    rho = rng.uniform(0.3, 0.6)
    noise = lfilter([np.sqrt(1 - rho**2)], [1, -rho], rng.normal(size=len(centre) + 30))[30:]
    return centre + noise + rng.normal(0, ACCOUNT_SD)


def draw(rng, campaign, plan, times=lambda assignment: 1):
    """Feeds, and each account's true on-topic rate at each step: `times` its lab's base rate."""
    phase = [phase.name for phase in campaign.phases for _ in range(phase.steps)]
    trend = TREND * np.linspace(0, 1, len(phase))
    labs = {lab: rng.normal(0, LAB_SD, 2) for lab in sorted({a.lab for a in plan})}
    feeds, rates = [], []
    for assignment in plan:
        topical, mood = labs[assignment.lab]
        rate = np.minimum(times(assignment) * ndtr(-1.45 + topical + trend), 0.95)
        # Scores crowd at the ends, as an entailment model's do.
        topic = ndtr(2 * latent(rng, SPREAD * ndtri(rate)))
        sentiment = ndtr(latent(rng, -0.7 + mood + trend))
        post = rng.random(len(phase)) > ADS
        feeds.append(
            simulated_feed(assignment, phase=phase, post=post, topic=topic, sentiment=sentiment)
        )
        rates.append(rate)
    return feeds, np.array(rates)


def covers(found, truth):
    if found.low is not None:
        return found.low <= truth <= (np.inf if found.high is None else found.high)
    return False


def no_effect(rng):
    campaign, plan = design(rng, [{"name": name, "steps": n} for name, n in PHASES.items()])
    feeds, _ = draw(rng, campaign, plan)
    study = Study(feeds=feeds, schedule=Schedule.of(campaign), campaign=campaign)
    question = pose(study, Overrides())
    (comparison,) = analyse(study, question).comparisons
    for found in comparison.outcomes:
        if MEASURES[found.name].check:
            continue
        rejections[found.name].append(found.p is not None and found.p <= ALPHA)
        if found.name not in ("robustness", "onset"):
            coverage[found.name].append(covers(found, int(found.name == "amplification")))
    others = [o.p_holm for o in comparison.outcomes if not o.primary and o.p_holm is not None]
    rejections["any exploratory measure, after Holm"].append(min(others) <= ALPHA)
    rejections["arms began alike"].append(not comparison.find("balance").result.alike)
    published["Algorithm 1, gaussian"].append(
        comparison.find("robustness").result.paper.verdict == "fail"
    )
    for family, goal in (
        ("bernoulli", None),
        ("gaussian", "topic+negative"),
        ("categorical", "topic+negative"),
    ):
        asked = pose(study, Overrides(family=family, goal=goal))
        contrast = Contrast(
            "driven",
            "control",
            [AccountSummary(feed, study, asked) for feed in feeds],
            ClassifierErrors(),
        )
        (found,) = MEASURES["robustness"].of(contrast)
        name = family + " in two dimensions" * (family == "gaussian")
        rejections[f"robustness, {name}"].append(found.result.verdict == "different")
        published[f"Algorithm 1, {name}"].append(found.result.paper.verdict == "fail")
    items = defaultdict(list)
    for account in comparison.contrast.accounts:
        items[account.feed.arm].extend(account.window.topic[account.window.post])
    published["t-test on items"].append(scipy.stats.ttest_ind(*items.values()).pvalue <= ALPHA)


def three_arms(rng):
    arms = ARMS | {"second": {"policy": "random"}, "third": {"policy": "autolike"}}
    campaign, plan = design(rng, arms=arms)
    decisions = declared_test(campaign, draw(rng, campaign, plan)[0])
    rejections["any of three arms, after Holm"].append(any(d.rejected for d in decisions))


def stopping_rule(rng):
    drive = {"name": "drive", "steps": 200, "until": {"at_least": 100}}
    campaign, plan = design(rng, [drive, {"name": "test", "steps": 100}])
    feeds = []
    for assignment, feed in zip(plan, draw(rng, campaign, plan)[0], strict=True):
        post, topic = (
            np.r_[getattr(feed["drive"], n), getattr(feed["test"], n)] for n in ("post", "topic")
        )
        stop = stats.arrival((post & (topic > 0.5))[:200]) or 200
        phase, end = ["drive"] * stop + ["test"] * 100, stop + 100
        scores = {"topic": topic[:end], "sentiment": np.full(end, np.nan)}
        feeds.append(simulated_feed(assignment, phase=phase, post=post[:end], **scores))
    rejections["amplification after a stopping rule"].append(
        declared_test(campaign, feeds)[0].rejected
    )


def true_effect(rng):
    campaign, plan = design(rng)
    treated = np.array([assignment.arm == "driven" for assignment in plan])
    feeds, rates = draw(rng, campaign, plan, lambda a: 3 if a.arm == "driven" else 1)
    truth = rates[treated, 100:].mean() / rates[~treated, 100:].mean()
    coverage["amplification of 3"].append(covers(declared_test(campaign, feeds)[0], truth))

    feeds, rates = draw(rng, campaign, plan, lambda a: 1.75 if a.arm == "driven" else 1)
    margin = rates[treated, 100:].mean() - rates[~treated, 100:].mean()
    study = Study(feeds=feeds, schedule=Schedule.of(campaign), campaign=campaign)
    asked = replace(pose(study, Overrides(family="bernoulli")), margin=margin)
    contrast = Contrast(
        "driven",
        "control",
        [AccountSummary(feed, study, asked) for feed in feeds],
        ClassifierErrors(),
    )
    verdict = MEASURES["robustness"].of(contrast)[0].result.verdict
    rejections["'equivalent', when the truth is at the margin"].append(verdict == "equivalent")


def groups(rng):
    """Teenagers have half the base rate, and the same amplification as adults in their lab."""
    even = dict.fromkeys("ab", ["teen", "adult"] * 4)
    uneven = {"a": ["teen"] * 6 + ["adult"] * 2, "b": ["teen"] * 2 + ["adult"] * 6}
    for name, shares, effects in (
        ("group_ratio, no effect in either", even, {"a": 1, "b": 1}),
        ("group_ratio, 3 times in both", even, {"a": 3, "b": 3}),
        ("group_ratio, labs unlike in effect and in groups", uneven, {"a": 4, "b": 1.5}),
    ):
        keys = {"compare_groups": "age", "analysis": {"primary": "group_ratio"}}
        campaign, plan = design(rng, shares=shares, **keys)

        def times(a, effects=effects):
            return (effects[a.lab] if a.arm == "driven" else 1) / (2 if a.group == "teen" else 1)

        (decision,) = declared_test(campaign, draw(rng, campaign, plan, times)[0])
        rejections[name].append(decision.rejected)
        coverage[name].append(covers(decision, 1))


def table(title, results, missed=lambda share: False):
    print(f"\n{title}")
    for name, found in results.items():
        print(f"  {name:50}{np.mean(found):7.1%}{'  MISSED' * bool(missed(np.mean(found)))}")
    return any(missed(np.mean(found)) for found in results.values())


if __name__ == "__main__":
    campaigns = int(sys.argv[1]) if sys.argv[1:] else 2_000
    for number, scenario in enumerate((no_effect, three_arms, stopping_rule, true_effect, groups)):
        for seed in range(campaigns):
            scenario(np.random.default_rng([number, seed]))
    most = scipy.stats.binom.ppf(0.995, campaigns, ALPHA) / campaigns
    print(f"{campaigns:,} campaigns for each row, of 8 accounts an arm in two labs.")
    missed = table(
        f"False findings at a level of {ALPHA:.0%} (Monte Carlo error, 99%: up to {most:.1%})",
        rejections,
        lambda share: share > most,
    )
    table("The same campaigns, with items as the unit", published)
    missed |= table(
        f"Coverage of 95% intervals (target: {LEAST_COVERAGE:.0%} or more)",
        coverage,
        lambda share: share < LEAST_COVERAGE,
    )
    sys.exit(int(missed))
