"""`validate`: the classifier measured against labels."""

from collections import Counter
from collections.abc import Collection, Iterator
from itertools import combinations

import numpy as np

from farm.audit.labels import modalities
from farm.audit.labels.groupings import Attribute, Scored, groupings, proxies
from farm.audit.labels.items import Items, MissingScores, Scorer
from farm.audit.labels.probes import ProbeSet
from farm.audit.labels.results import Part, Validation
from farm.audit.labels.store import ALL_QUESTIONS, QUESTIONS
from farm.audit.labels.votes import distinct, measure, truths
from farm.base.errors import InputError
from farm.config import seeds
from farm.store.steps.feeds import goal_score, goal_truth
from stats.error_rates import Rate, area_under_curve, suggest_threshold

_FEW = 30
_RELIABLE = 0.667
"""The least alpha on which Krippendorff would rest even tentative conclusions."""


def check(items: Items) -> None:
    """Refuse what cannot be validated, before anything is stored or a model is loaded."""
    if not any(
        label.modality == "both"
        and label.answer != "unsure"
        and label.question in QUESTIONS.values()
        for label in items.labels
    ):
        raise InputError(
            "No item has a yes or no from a labeller who was shown all of it. Labels made from "
            "the caption or the audio alone are compared with those, and cannot replace them."
        )
    _declared(items)


def validate(items: Items, scorer: Scorer | None, probes: ProbeSet | None) -> Validation:
    """Without a `scorer` the items must have scores, and there are no probes or modalities."""
    check(items)
    ids = items.ids.tolist()
    truth = {part: truths(items.labels, question, ids) for part, question in QUESTIONS.items()}
    labelled = np.isfinite(truth["topic"]) | np.isfinite(truth["sentiment"])
    scoring = MissingScores(items, labelled, scorer, probes)
    texts, threshold, classifier = scoring.texts, items.goal.threshold, items.classifier
    attributes = _declared(items) + [
        Attribute(name=name, values=values, declared=False)
        for name, values in proxies(texts, scoring.languages).items()
    ]
    # A row with no author is taken to have one of its own.
    writers = [
        a or f" {i or row}" for row, (a, i) in enumerate(zip(items.authors, ids, strict=True))
    ]
    authors = np.unique(writers, return_inverse=True)[1]

    parts, unscored, weighted = {}, set(), False
    for part in QUESTIONS:
        rng, scores = seeds.stream(0, "validate", part), scoring.final[part]
        unscored |= set(items.ids[np.isfinite(truth[part]) & np.isnan(scores)])
        weights = items.weigh(np.isfinite(truth[part]) & np.isfinite(scores))
        # A positive goal asks that 1 - score passes the threshold, which cuts the score elsewhere.
        turned = part == "sentiment" and items.goal.sentiment == "positive"
        cut = round(1 - threshold, 12) if turned else threshold
        said = scores > cut
        if (errors := measure(items.ids, truth[part], said, weights)) is None:
            continue
        merged = distinct(items.ids, scores, weights)
        y, x, w = (values[merged > 0] for values in (truth[part], scores, merged))
        weighted |= bool(np.ptp(w) > 1e-9)
        inputs = (items.ids, truth[part], scoring.by_modality(part), weights, cut)
        scored = Scored(
            ids=items.ids,
            authors=authors,
            truth=truth[part],
            scores=scores,
            said=said,
            weights=weights,
        )
        suggestion = suggest_threshold(y, x, weights=w, rng=rng)
        parts[part] = Part(
            threshold=cut,
            errors=errors,
            scored_by=(models := scoring.models(part)),
            helped_by=_helpers(items, models) if part == "topic" else [],
            auc=area_under_curve(y, x, weights=w),
            suggestion=suggestion,
            campaign_threshold=round(classifier.threshold_for(part, suggestion.threshold), 6)
            if classifier and suggestion
            else None,
            modalities=modalities.table_rows(*inputs),
            accuracy_tests=modalities.accuracy_tests(*inputs, rng),
            groupings=groupings(scored, attributes, rng),
            probes=probes.judge(scoring.probed(part), cut, rng) if probes and scorer else None,
        )
    if not parts:
        raise InputError("No labelled item has a score: their text is empty, or holds no word.")

    on_goal, score = goal_truth(truth, items.goal), goal_score(scoring.final, items.goal)
    weights = items.weigh(np.isfinite(on_goal) & np.isfinite(score))
    questions = {
        question: found
        for question in ALL_QUESTIONS
        if (found := modalities.labellers(items.labels, question, seeds.stream(0, question)))
    }
    result = Validation(
        simulated=items.simulated,
        model_labelled=items.model_labelled,
        labellers=len({label.labeller for label in items.labels}),
        topic=items.topic,
        text_model=classifier.text_models(items.topic).get("text") if classifier else None,
        threshold=threshold,
        weighted=weighted,
        goal=measure(items.ids, on_goal, score > threshold, weights),
        parts=parts,
        transcription=_transcription(items),
        questions=questions,
        notes=[],
    )
    result.notes = [*items.notes, *_notes(items, result, len(unscored))]
    told = [language for language in scoring.languages if language]
    if told and classifier and (warning := classifier.language_warning(told)):
        result.notes.append(warning)
    return result


def _helpers(items: Items, scorers: Collection[str]) -> list[str]:
    """The standard recipe weighs further models, which a step's `scored_by` leaves out."""
    roles = items.classifier.text_models(items.topic) if items.classifier else {}
    if "detector" in scorers or not {roles.get("text"), roles.get("small")} & {*scorers}:
        return []
    others = (roles[role] for role in ("small", "similarity") if role in roles)
    return [name for name in others if name not in scorers]


def _declared(items: Items) -> list[Attribute]:
    return [
        *(Attribute(name=name, values=values) for name, values in items.declared.items()),
        *(Attribute(name=name, values=v, audience=True) for name, v in items.audiences.items()),
    ]


def _transcription(items: Items) -> Rate | None:
    right = truths(items.labels, "transcript_correct", items.ids.tolist())
    found = measure(items.ids, right, np.ones(len(right), bool), items.weigh(np.isfinite(right)))
    return found.accuracy if found else None


def _notes(items: Items, result: Validation, unscored: int) -> Iterator[str]:
    if unscored:
        yield f"Labelled items left out because they have no score: {unscored:,}."
    for name, part in result.parts.items():
        question, errors = QUESTIONS[name], part.errors
        if (fewest := min(errors.positives, errors.items - errors.positives)) < _FEW:
            rarer = "yes" if fewest == errors.positives else "no"
            yield f"Few items have {rarer} for {question} ({fewest:g}), so label more."
        if part.auc is not None and part.auc < 0.4:
            yield f"The {name} score runs against the labels. Check that yes, or 1, is {question}."
        found = result.questions.get(question)
        agreed = found.agreement.get("both") if found else None
        if agreed is None:
            yield f"No item has two labels for {question}, so the labellers' own error is unknown."
        elif agreed.alpha is not None and agreed.alpha < _RELIABLE:
            yield (
                f"The labellers agree poorly on {question} (alpha {agreed.alpha:.2f}). Sharpen the "
                "codebook before relying on these rates."
            )
    for first, second in _copies(items):
        yield f"Labellers {first} and {second} never differ. Check that one is not a copy."
    if not any(items.authors) and any(part.groupings for part in result.parts.values()):
        yield (
            "No authors are given, so each item counts as its own. Where authors repeat, the "
            "groups' p-values are too small."
        )


def _copies(items: Items) -> list[tuple[int, int]]:
    answers: dict[tuple[str, str, str], list[tuple[int, str]]] = {}
    for label in items.labels:
        place = (label.item, label.modality, label.question)
        answers.setdefault(place, []).append((label.labeller, label.answer))
    shared, differing = Counter[tuple[int, int]](), set()
    for given in answers.values():
        for (first, one), (second, other) in combinations(sorted(given), 2):
            shared[first, second] += 1
            if one != other:
                differing.add((first, second))
    return [pair for pair, n in shared.items() if n >= 100 and pair not in differing][:5]
