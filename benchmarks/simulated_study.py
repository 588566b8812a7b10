"""Studies with a known truth, drawn as whole arrays and judged by the code behind `analyze`."""

from dataclasses import dataclass, field, replace
from functools import cache, cached_property

import numpy as np
import pyarrow as pa
from scipy.signal import lfilter
from scipy.special import ndtr, ndtri

from farm.audit.analysis.contrast import Outcome
from farm.audit.analysis.findings import Findings, against_control, arm_outcomes, verdicts_on
from farm.audit.analysis.measures import MEASURES
from farm.audit.analysis.question import Overrides, resolve_analysis
from farm.audit.analysis.simulated_labels import Truth, for_each_account, labelled_outcome
from farm.audit.analysis.verdict import tell
from farm.base.inputs.table import Table
from farm.config.declaration import Schedule
from farm.store.steps.feeds import AccountSteps, PhaseSteps, phase_of, split_phases
from farm.store.steps.study import Served, Study


class Uncaptioned(Served):
    terms = [], {}


class StudyInMemory(Study):
    @cached_property
    def served(self):
        """Every account draws 100 posts from one stock, by its own breadth of taste."""
        rng = np.random.default_rng(int(1e9 * self.feeds[0]["drive"].sentiment[0]))
        posts = rng.geometric(
            rng.uniform(0.001, 0.004, (len(self.feeds), 1)), (len(self.feeds), 100)
        )
        columns = pa.table({"item_id": posts.ravel(), "author": posts.ravel() // 3})
        spans = {f.account: range(100 * i, 100 * i + 100) for i, f in enumerate(self.feeds)}
        return Uncaptioned(Table(self.path, columns), spans)


@dataclass
class Simulation:
    """Arrays have a row for each account and a column for each step. Change them, then `judge`.

    `truth` is whether an item is on topic, and `topic` its score. `reached` is how many steps
    each account took. `labels` gives each account's lab, group or wave. `further` holds
    the scores of other topics and dimensions. Labellers give `answers`, by default the truth.
    If a judge has `judged` the posts, they only check it. Steps with the same one of `ids` served
    the same post.
    """

    rng: np.random.Generator
    arms: np.ndarray
    phases: dict[str, int]
    truth: np.ndarray
    topic: np.ndarray
    sentiment: np.ndarray
    post: np.ndarray
    reached: np.ndarray
    labels: dict[str, np.ndarray] = field(default_factory=dict)
    further: dict[str, np.ndarray] = field(default_factory=dict)
    paid: np.ndarray | None = None
    finished: bool = True
    answers: np.ndarray | None = None
    judged: np.ndarray | None = None
    ids: np.ndarray | None = None

    def classify(self, sensitivity, false_positives):
        """Replace the perfect scores by a classifier's. Either rate may be an array."""
        centre = np.where(self.truth, ndtri(sensitivity), ndtri(false_positives))
        self.topic = ndtr(centre + self.rng.normal(size=self.truth.shape))
        return self

    def hide(self, *, ads=0, unscored=0):
        """Make each step an ad, or take away its score, with these chances."""
        self.post = self.rng.random(self.truth.shape) >= ads
        self.topic = np.where(self.rng.random(self.truth.shape) < unscored, np.nan, self.topic)
        return self

    def feeds(self):
        codes = np.repeat([phase_of(name) for name in self.phases], list(self.phases.values()))
        arrays = {"post": self.post, "topic": self.topic, "sentiment": self.sentiment}
        arrays["ad"] = ~self.post
        if self.paid is not None:
            arrays["paid"] = self.paid
        return [
            AccountSteps(
                account=f"a{i:03}",
                arm=str(self.arms[i]),
                **{name: str(values[i]) for name, values in self.labels.items()},
                phases=split_phases(
                    codes[:end],
                    PhaseSteps(
                        at=np.arange(end),
                        row=np.arange(end),
                        further={name: values[i, :end] for name, values in self.further.items()},
                        **{name: values[i, :end] for name, values in arrays.items()},
                    ),
                ),
            )
            for i, end in enumerate(self.reached)
        ]

    def study(self):
        schedule = Schedule(lengths=self.phases, horizon=self.phases["drive"])
        return StudyInMemory(feeds=self.feeds(), schedule=schedule, finished=self.finished)

    def judge(self, *, labelled=False, study=None, goals=None, **flags):
        """The primary outcome alone, which is quick. `flags` are those of `analyze`.

        If it is `labelled`, the default budget confirms it, or else so many labels, or a sample
        from "each account". Otherwise its verdict is on flags. `goals` gives the question's
        `arm_goals` and `tracked`.
        """
        study, flags = (
            study or self.study(),
            flags if labelled else {"primary": "amplification"} | flags,
        )
        question = replace(resolve_analysis(study, Overrides(**flags)), **goals or {})
        accounts = [feed.account for feed in study.feeds]
        answers = dict(
            zip(accounts, self.truth if self.answers is None else self.answers, strict=True)
        )
        if labelled and labelled != "each account":
            ids = None if self.ids is None else dict(zip(accounts, self.ids, strict=True))
            total = None if labelled is True else labelled
            judged = (
                None
                if self.judged is None
                else lambda _: dict(zip(accounts, self.judged, strict=True))
            )
            truth = Truth(lambda _: answers, ids, judged)
            main = labelled_outcome(study, question, truth, self.rng, total)
        else:
            main = Outcome.of(study, question)
        if labelled == "each account":
            main = replace(main, errors=for_each_account(main.accounts, answers, self.rng))
        own, tracked = against_control(main, arm_outcomes(main))
        return [Judged(contrast) for each in (own, *tracked.values()) for contrast in each]

    def verdict(self, **flags):
        (judged,) = self.judge(**flags)
        return judged

    def analyse(self, **flags):
        """Every measure, on flags."""
        study, flags = self.study(), {"primary": "amplification"} | flags
        (comparison,) = Findings(study, resolve_analysis(study, Overrides(**flags))).comparisons
        return comparison


class Judged:
    """One arm against the control: its `decision`, and any other measure on request."""

    def __init__(self, contrast):
        self.contrast, (self.decision,) = contrast, verdicts_on(contrast)
        self.word = self.decision.word

    def measure(self, name):
        return next(iter(MEASURES[name].of(self.contrast)), None)

    @property
    def text(self):
        tell(self.decision, MEASURES[self.decision.measure], self.contrast)
        return self.decision.text


@cache
def arms_of(each, names=("driven", "control")):
    return np.tile(names, each)


def simulate(rng, rates, *, each=8, phases=None, spread=0.3, arms=None, **labels):
    """`rates` broadcasts to accounts by steps; treated and control accounts alternate.

    Each account's rates are multiplied by its own factor, whose mean is 1 and whose standard
    deviation is `spread`. Within an account, scores have an autocorrelation of 0.3 to 0.6.
    """
    arms, phases = arms_of(each) if arms is None else arms, phases or {"drive": 200}
    shape = len(arms), sum(phases.values())
    shape_parameter = 1 / np.square(spread)
    own = rng.gamma(shape_parameter, 1 / shape_parameter, (shape[0], 1))
    rho = rng.uniform(0.3, 0.6)
    noise = rng.normal(size=(2, shape[0], shape[1] + 20))
    topical, mood = lfilter([np.sqrt(1 - rho**2)], [1, -rho], noise)[:, :, 20:]
    latent = ndtri(np.clip(rates * own, 1e-6, 0.95)) + topical
    return Simulation(
        rng=rng,
        arms=arms,
        phases=phases,
        truth=latent > 0,
        # Scores crowd at the ends, as an entailment model's do.
        topic=ndtr(2 * latent),
        sentiment=ndtr(mood - 0.7 + rng.normal(0, 0.25, (shape[0], 1))),
        post=np.ones(shape, dtype=bool),
        reached=np.full(shape[0], shape[1]),
        labels=labels,
    )


def by_arm(treated, control, each=8):
    """A row for each account, from one value, or one value for each step, for each arm."""
    return np.tile(np.reshape(np.broadcast_arrays(treated, control), (2, -1)), (each, 1))
