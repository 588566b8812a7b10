"""One audit's effect against another's: two months, apps or countries."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

import stats
from farm.analysis.classifier_errors import ClassifierErrors
from farm.analysis.contrast import Contrast
from farm.analysis.findings import summarised
from farm.analysis.measures.amplification import AMPLIFICATION
from farm.analysis.outcomes import Outcome, adjust, outcome
from farm.analysis.primary import against_control, decide
from farm.analysis.provenance import provenance
from farm.analysis.question import Overrides, Question, pose
from farm.analysis.rescoring import scored_like
from farm.analysis.words import goal_words
from farm.errors import InputError
from farm.steps.study import Study
from farm.study.digest import differences, portable, portable_model

NOT_RANDOMISED = (
    "Time was not randomised, and nor was the app, the country or anything else that differs "
    "between the two audits. So a difference shows that the effect was not the same, and not why."
)

_FACTS = ("Platform", "App version", "Country", "Language", "Dates")
_NO_PART_OF_THE_DESIGN = {"name", "seed", "about", "app"}


@dataclass(frozen=True, kw_only=True)
class Pair:
    """An arm of each audit against its control. `ratio` is the second's effect over the first's.

    `causes` say what else could explain a significant ratio.
    """

    first: Contrast
    second: Contrast
    ratio: Outcome
    causes: list[str]

    @property
    def word(self) -> str:
        if self.first.study.interim or self.second.study.interim:
            return "interim"
        if self.ratio.p_holm is None:
            return "none"
        if self.ratio.p_holm > self.first.question.alpha:
            return "inconclusive"
        return "fragile" if self.causes else "effects differ"


@dataclass(frozen=True, kw_only=True)
class TwoAudits:
    """`differences` has each fact that differs, with its value in the first and in the second."""

    pairs: list[Pair]
    differences: dict[str, tuple[str, str]]
    design: str
    rescored: bool
    notes: list[str]


def compare_audits(first: Study, second: Study, overrides: Overrides) -> TwoAudits:
    for study in (first, second):
        if failure := study.integrity.failure:
            raise InputError(f"{study.path}: it cannot be compared. {failure}")
    questions = _one_question(first, second, overrides)
    known = [_scoring(study) for study in (first, second)]
    unlike = differences(*known) if all(known) else ""
    rescored, notes = bool(unlike or overrides.topics), [NOT_RANDOMISED]
    if rescored:
        first, second, note = _scored_alike(first, second, questions[0].topic, unlike)
        notes.append(note)
    elif not all(known):
        notes.append(
            "It is not recorded how all of these scores were made. Unless both audits used the "
            "same classifier, a difference may be the classifiers'. --topic scores both alike."
        )
    if first.simulated or second.simulated:
        notes.append("SIMULATED: steps from a virtual lab say nothing about a real platform.")
    pairs = [_pair(*arms) for arms in _paired(*map(_contrasts, (first, second), questions))]
    adjust(pair.ratio for pair in pairs)
    facts = _facts(pairs[0].first), _facts(pairs[0].second)
    designs = [_design(study) for study in (first, second)]
    return TwoAudits(
        pairs=pairs,
        differences={k: (v, facts[1][k]) for k, v in facts[0].items() if v != facts[1][k]},
        design=differences(*designs) if all(designs) else "",
        rescored=rescored,
        notes=notes,
    )


def _one_question(first: Study, second: Study, overrides: Overrides) -> list[Question]:
    one, other = (
        replace(pose(study, overrides), primary="amplification", direction="both", tracked={})
        for study in (first, second)
    )
    both = f"{first.path} and {second.path}"
    if one.goal.threshold != other.goal.threshold:
        raise InputError(f"{both} have different score thresholds. Choose one with --threshold.")
    topics = {q.topic.casefold() for q in (one, other) if q.topic and q.goal.topic}
    if one.goal != other.goal or len(topics) > 1:
        raise InputError(
            f"{both} ask about different things: {goal_words(one)}, and {goal_words(other)}. "
            "Choose one with --topic and --goal."
        )
    topic = one.topic or other.topic
    return [replace(question, topic=topic, alpha=one.alpha) for question in (one, other)]


def _scoring(study: Study) -> dict[str, Any] | None:
    """All that decides a study's scores; None if they came from elsewhere."""
    manifest = study.manifest
    if manifest is None or not manifest.models:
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
        "recipe": {key: value for key, value in manifest.recipe.items() if key != "further"},
        "senses": _senses(study),
    }


def _senses(study: Study) -> list[str]:
    """What was read of each post, besides the caption on screen."""
    if study.campaign is None:
        return ["unknown"]
    kept = not study.exported or study.exported.identities
    senses = [s.name for s in study.campaign.read_senses if kept or s.privacy != "private"]
    return [*senses, "whole caption"] if study.campaign.media == "link" else senses


def _scored_alike(
    first: Study, second: Study, topic: str | None, unlike: str
) -> tuple[Study, Study, str]:
    reference = next((s for s in (first, second) if _scoring(s)), first)
    captions_only = _senses(first) != _senses(second)
    why = f"The audits were scored differently ({unlike}). " if unlike else ""
    try:
        first, second = (
            scored_like(study, reference.manifest, topic, captions_only=captions_only)
            for study in (first, second)
        )
    except InputError as error:
        raise InputError(f"{why}They cannot be scored alike: {error}") from error
    what = "Only the captions on screen" if captions_only else "The items"
    whose = f"the classifier of {reference.path}" if _scoring(reference) else "one classifier"
    return first, second, f"{why}{what} of both were scored again, by {whose}."


def _contrasts(study: Study, question: Question) -> list[Contrast]:
    _, everyone = summarised(study, question)
    contrasts, _ = against_control(everyone, ClassifierErrors())
    # An arm with a goal of its own answers another question.
    if not (found := [c for c in contrasts if c.arm not in question.arm_goals]):
        raise InputError(f"{study.path}: no arm is compared with a control, so it has no effect.")
    return found


def _paired(first: list[Contrast], second: list[Contrast]) -> list[tuple[Contrast, Contrast]]:
    if len(first) == len(second) == 1:
        return [(first[0], second[0])]
    if pairs := [(one, other) for one in first for other in second if one.arm == other.arm]:
        return pairs
    arms = (f"{own[0].study.path} has {', '.join(c.arm for c in own)}" for own in (first, second))
    raise InputError(f"No treated arm has the same name in both audits: {', and '.join(arms)}.")


def _pair(first: Contrast, second: Contrast) -> Pair:
    audits = []
    for contrast in (second, first):
        if (found := contrast.gather(lambda account: account.on_goal)) is None:
            raise InputError(
                f"{contrast.study.path}: an arm has no account with enough scored steps."
            )
        hits, items = np.array(found[0]).T
        audits.append((hits, items, found[1]))
    result = stats.effect_ratio(*audits)
    causes = [*_doubts(first), *_doubts(second)]
    if result.explained_by is not None:
        causes.append(
            "The classifier's false positives could explain it: a false-positive rate of "
            f"{result.explained_by:.1%} hides more of the effect where the topic is rarer."
        )
    return Pair(first=first, second=second, ratio=outcome(result, p=result.p), causes=causes)


def _doubts(contrast: Contrast) -> Iterator[str]:
    for decision in decide(contrast):
        yield from (f"In {contrast.study.path}: {cause}" for cause in decision.causes)


def effect(contrast: Contrast) -> Outcome:
    return AMPLIFICATION.of(contrast)[0]


def _facts(contrast: Contrast) -> dict[str, str]:
    study = contrast.study
    known = provenance(study.manifest, study.period, ())
    return {name: " ".join(known[name]) for name in _FACTS} | {
        "Steps analysed": study.schedule.window_words,
        "Accounts": " + ".join(map(str, contrast.sizes)),
        "Control's share": f"{effect(contrast).result.control_rate:.1%}",
    }


def _design(study: Study) -> dict[str, Any] | None:
    if study.campaign is None:
        return None
    return portable(study.campaign).model_dump(mode="json", exclude=_NO_PART_OF_THE_DESIGN)
