"""One audit's effect against another's: two months, apps or countries."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

import stats
from farm.audit.analysis.contrast import Contrast, Outcome
from farm.audit.analysis.estimate import Estimate, Rates, adjust, compared, figure, sign
from farm.audit.analysis.findings import against_control, verdicts_on
from farm.audit.analysis.fragility import of_judge
from farm.audit.analysis.measures import MEASURES
from farm.audit.analysis.measures.amplification import labelled_ratios, share_measure
from farm.audit.analysis.provenance import provenance
from farm.audit.analysis.question import Overrides, Question, resolve_analysis
from farm.audit.analysis.rescoring import Rescorer
from farm.audit.analysis.verdict import tell
from farm.audit.analysis.words import listed
from farm.base.errors import InputError
from farm.base.redaction import without_credentials
from farm.config.digest import campaign_json, differences, portable, portable_model
from farm.store.steps.dataset import Dataset, open_dataset
from farm.store.steps.study import Study, read_study

NOT_RANDOMISED = (
    "Time was not randomised, and nor was the app, the country or anything else that differs "
    "between the two audits. So a difference shows that the effect was not the same, and not why."
)
_SIMULATED = "SIMULATED: steps from a virtual lab say nothing about a real platform."
_FACTS = ("Platform", "App version", "Country", "Language", "Dates")
_NO_PART_OF_THE_DESIGN = {"name", "seed", "about", "app"}
_ENDINGS = {
    "interim": "A study is not complete, and a look before its end decides nothing.",
    "none": "A design has too few independent accounts for a test.",
    "unconfirmed": "That is only a lead, until `feedaudit label` has confirmed both audits.",
    "inconclusive": "No difference was shown. That is not evidence that there is none.",
}


Effects = tuple[Estimate[Rates], ...]
"""The amplification in each audit. Their estimate is the second's over the first's."""


class TwoAudits:
    """Two audits compared: `ratios` for each pair of arms, and the facts that are `differences`."""

    def __init__(self, a: Path, b: Path, overrides: Overrides) -> None:
        studies = [read_study(open_dataset(path)) for path in (a, b)]
        self.a, self.b = (study.path for study in studies)
        for study in studies:
            if study.failure:
                raise InputError(f"{study.path}: it cannot be compared. {study.failure}")
        questions = _one_question(studies, overrides)
        self.question, self.notes = questions[0], [NOT_RANDOMISED]
        questions = self._on_the_same_steps(studies, questions)
        if own_goals := sorted({arm for question in questions for arm in question.arm_goals}):
            self.notes.append(f"Arms with a goal of their own are left out: {listed(own_goals)}.")
        known = [_scoring(study.dataset) for study in studies]
        unlike = differences(*known) if all(known) else ""
        self.rescored = bool(unlike or overrides.topics)
        if self.rescored:
            studies = self._scored_alike(studies, unlike)
        elif not all(known):
            self.notes.append(
                "It is not recorded how all of these scores were made. Unless both audits used the "
                "same classifier, a difference may be the classifiers'. --topic scores both alike."
            )
        self.simulated = any(study.simulated for study in studies)
        if self.simulated:
            self.notes.append(_SIMULATED)
        pairs = _paired(*map(_contrasts, map(Outcome.of, studies, questions)))
        self.ratios = [_ratio(*pair) for pair in pairs]
        adjust(self.ratios)
        for ratio, pair in zip(self.ratios, pairs, strict=True):
            _conclude(ratio, pair, self.question.alpha)
        in_a, in_b = map(_facts, pairs[0])
        self.differences = {k: (in_a[k], in_b[k]) for k in in_a if in_a[k] != in_b[k]}
        campaigns = [portable(study.campaign) for study in studies if study.campaign]
        stored = (own.model_dump(mode="json", exclude=_NO_PART_OF_THE_DESIGN) for own in campaigns)
        designs = [without_credentials(campaign_json(own)) for own in stored]
        self.design = differences(*designs) if len(designs) == 2 else ""

    def _on_the_same_steps(self, studies: list[Study], questions: list[Question]) -> list[Question]:
        """An effect grows over the drive, so both audits take the window that ends first."""
        pairs = zip(studies, questions, strict=True)
        (one, ours), (other, theirs) = (
            replace(s.schedule, declared=q.window).window for s, q in pairs
        )
        if ours == theirs or not one == other == "drive":
            return questions
        steps = min(ours, theirs, key=lambda own: (own.stop, len(own)))
        self.notes.append(
            f"Their own windows differ, so both are compared on steps {steps[0]:,} to "
            f"{steps[-1]:,} of the drive. --window chooses others."
        )
        return [replace(question, window=(steps[0], steps[-1])) for question in questions]

    def _scored_alike(self, studies: list[Study], unlike: str) -> list[Study]:
        """By one classifier, from only what both hold of a post."""
        a, b = (study.dataset for study in studies)
        reference = b if b.scored_from and not a.scored_from else a
        rescorer = Rescorer(reference.manifest, self.question.topic)
        why = f"The audits were scored differently ({unlike}). " if unlike else ""
        try:
            columns = sorted({*a.scorable} & {*b.scorable})
            studies = [rescorer.rescored(study, columns, sentiment=True) for study in studies]
        except InputError as error:
            raise InputError(f"{why}They cannot be scored alike: {error}") from error
        whose = f"the classifier of {reference.path}" if reference.scored_from else "one classifier"
        self.notes.append(f"{why}Both were scored again by {whose}, from {listed(columns)}.")
        return studies


def _one_question(studies: list[Study], overrides: Overrides) -> list[Question]:
    asked = [resolve_analysis(study, overrides) for study in studies]
    on_flags = all(question.on_flags for question in asked)
    one, other = (
        replace(question, primary="amplification", direction="both", answer=None, on_flags=on_flags)
        for question in asked
    )
    both = " and ".join(str(study.path) for study in studies)
    if one.goal.threshold != other.goal.threshold:
        raise InputError(f"{both} have different score thresholds. Choose one with --threshold.")
    topics = {q.topic.casefold() for q in (one, other) if q.topic and q.goal.topic}
    if one.goal != other.goal or len(topics) > 1:
        raise InputError(
            f"{both} ask about different things: {one.goal_words()}, and {other.goal_words()}. "
            "Choose one with --topic and --goal."
        )
    topic = one.topic or other.topic
    return [replace(own, topic=topic, alpha=one.alpha, tracked={}) for own in (one, other)]


def _scoring(dataset: Dataset) -> dict[str, Any] | None:
    """All that decides a dataset's scores; None if they came from elsewhere."""
    if (manifest := dataset.manifest) is None or dataset.scored_from is None:
        return None
    return {
        "models": {
            role: f"{portable_model(model.name)} {model.revision[:12]}"
            for role, model in manifest.models.items()
        },
        "hypotheses": {
            name: text.casefold()
            for name, text in manifest.hypotheses.items()
            if name not in manifest.campaign.classifier.dimensions
        },
        "recipe": manifest.comparable_recipe | {"further": None},
        "what was read": ", ".join(sorted(dataset.scored_from)),
    }


def _contrasts(outcome: Outcome) -> list[Contrast]:
    study, question, (contrasts, _) = outcome.study, outcome.question, against_control(outcome, {})
    # An arm with a goal of its own answers another question.
    if not (same_goal := [c for c in contrasts if c.arm not in question.arm_goals]):
        goal = question.goal_words()
        raise InputError(f"{study.path}: no arm is compared with a control on {goal}.")
    return same_goal


def _paired(first: list[Contrast], second: list[Contrast]) -> list[tuple[Contrast, Contrast]]:
    if len(first) == len(second) == 1:
        return [(first[0], second[0])]
    if pairs := [(one, other) for one in first for other in second if one.arm == other.arm]:
        return pairs
    arms = (f"{own[0].study.path} has {', '.join(c.arm for c in own)}" for own in (first, second))
    raise InputError(f"No treated arm has the same name in both audits: {', and '.join(arms)}.")


def _ratio(first: Contrast, second: Contrast) -> Estimate[Effects]:
    """Its `causes` say what else could explain it, if it proves significant."""
    audits, effects, causes = [], [], []
    # Confirmed posts in one audit cannot be set against flagged ones in the other.
    by_labels = first.outcome.by_labels and second.outcome.by_labels
    for contrast in (first, second):
        path = contrast.study.path
        if (counts := contrast.gather(lambda a: a.on_goal if by_labels else a.flagged)) is None:
            raise InputError(f"{path}: an arm has no account with enough scored steps.")
        hits, items = np.array(counts[0]).T
        audits.append((hits, items, counts[1]))
        (effect,) = verdicts_on(contrast)
        tell(effect, MEASURES[effect.measure], contrast)
        effects.append(effect)
        causes += [f"In {path}: {cause}" for cause in (effect.refusal, *effect.causes) if cause]
        causes += [f"In {path}: {cause}" for cause in of_judge(contrast) if by_labels]
    if first.study.schedule.window != second.study.schedule.window:
        causes.append("The steps analysed could explain it, since they differ. Give one --window.")
    result = stats.effect_ratio(audits[1], audits[0])
    if result.explained_by is not None and not by_labels:
        causes.append(
            "The classifier's false positives could explain it: a false-positive rate of "
            f"{result.explained_by:.1%} hides more of the effect where the topic is rarer."
        )
    ratio = compared(tuple(effects), result)
    return replace(
        ratio, causes=tuple(causes), primary=True, basis="labels" if by_labels else "classified"
    )


def _conclude(ratio: Estimate[Effects], pair: tuple[Contrast, Contrast], alpha: float) -> None:
    interim = any(contrast.study.interim for contrast in pair)
    waiting = any(effect.word == "unconfirmed" for effect in ratio.details)
    labelled = [e.value for contrast in pair for e in labelled_ratios(contrast) if e.value]
    if interim or ratio.p_holm is None:
        ratio.word = "interim" if interim else "none"
    elif waiting or pair[0].outcome.by_labels != pair[1].outcome.by_labels:
        ratio.word = "unconfirmed"
    elif ratio.p_holm > alpha:
        ratio.word = "inconclusive"
    elif len(labelled) == 2 and sign(labelled[1] - labelled[0]) != ratio.direction:
        by_labels = f"they make it {labelled[1] / labelled[0]:.2f} times"
        ratio.word = "contradicted"
        ratio.causes = (f"The labels do not point the same way: {by_labels}.",)
    else:
        ratio.word = "fragile" if ratio.causes else "effects differ"
    arm = f"“{ratio.details[1].arm}”"
    if ratio.value is None:
        ratio.text = f"The effects of {arm} have no ratio, since an arm has no on-goal item."
        return
    times = figure(ratio, ".2f", " times that in A")
    by = "In confirmed posts" if ratio.basis == "labels" else "By the classifier's flags"
    size = f"{by}, the effect of {arm} in B was {times}."
    ending = [_ENDINGS[ratio.word]] if ratio.word in _ENDINGS else ratio.causes
    ratio.text = " ".join([size, *ending]).strip()


def _facts(contrast: Contrast) -> dict[str, str]:
    study, (effect,) = contrast.study, share_measure(contrast).of(contrast)
    known = provenance(study.dataset, study.period, ())
    return {name: " ".join(known[name]) for name in _FACTS} | {
        "Steps analysed": study.schedule.window_words,
        "Accounts": contrast.sizes_words.replace(" accounts", ""),
        "Control's share": f"{effect.details.control_rate:.1%}",
    }
