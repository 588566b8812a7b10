"""`validate`: the classifier measured against labels."""

from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import chain, combinations, compress, repeat

import numpy as np

from classifiers.cleaning import fullest_text
from classifiers.recipe import Scores, scorers
from classifiers.senses import SPEECH, Post
from farm.audit.labels.bias import ProbeSet, groupings, proxies
from farm.audit.labels.items import Items
from farm.audit.labels.results import Part, Validation
from farm.audit.labels.store import ALL_QUESTIONS, MODALITIES, QUESTIONS, Place, by_models
from farm.audit.labels.votes import (
    LabelledScores,
    compare_labellers,
    compare_modalities,
    distinct,
    part_truths,
    truths,
)
from farm.base.errors import InputError
from farm.config import seeds
from farm.store.steps.feeds import goal_score, goal_truth
from stats.design import Flags, Floats
from stats.error_rates import Rate, area_under_curve, suggest_threshold

ScorePosts = Callable[[Sequence[Post]], list[Scores]]
"""Scores texts with the classifier under test. Starting it is slow, so it is called once."""

_SCORED = ("caption", "sound", "transcript")
_FEW = 30
_RELIABLE = 0.667
"""The least alpha on which Krippendorff would rest even tentative conclusions."""


def validate(
    items: Items, threshold: float | None, scorer: ScorePosts | None, probes: ProbeSet | None
) -> Validation:
    """Without a `scorer` the items must have scores, and there are no probes or modalities."""
    if not items.can_be_measured:
        raise InputError(
            "No item has a yes or no from a labeller who was shown all of it. Labels made from "
            "the caption or the audio alone are compared with those, and cannot replace them."
        )
    goal = replace(items.goal, threshold=threshold or items.goal.threshold)
    ids, labels, classifier = items.ids.tolist(), items.labels, items.classifier
    truth = part_truths(labels, ids)
    labelled = np.isfinite(truth["topic"]) | np.isfinite(truth["sentiment"])
    texts = list(map(fullest_text, items.texts["caption"], repeat(None), items.texts["transcript"]))
    spoken = any(compress(items.texts["transcript"], labelled))
    fresh = _fresh_scores(items, labelled, spoken, scorer, probes) if scorer else {}
    final = items.scores or {part: _column(fresh["final"], part) for part in QUESTIONS}
    languages, scored_by = items.texts["language"], items.texts["scored_by"]
    if scores := fresh.get("final"):
        languages = [given or s.language or "" for given, s in zip(languages, scores, strict=True)]
        scored_by = [s.scored_by or "" for s in scores]
    attributes = items.attributes + proxies(texts, languages)
    # A row with no author is taken to have one of its own.
    writers = [a or f" {ids[row] or row}" for row, a in enumerate(items.texts["author"])]
    authors = np.unique(writers, return_inverse=True)[1]

    parts, unscored, weighted = {}, set(), False
    for part in QUESTIONS:
        rng = seeds.stream(0, "validate", part)
        unscored |= set(items.ids[np.isfinite(truth[part]) & np.isnan(final[part])])
        # A positive goal asks that 1 - score passes the threshold, which cuts the score elsewhere.
        turned = part == "sentiment" and goal.sentiment == "positive"
        cut = round(1 - goal.threshold, 12) if turned else goal.threshold
        scored = LabelledScores(items.ids, truth[part], final[part], cut, items.weigh)
        if (errors := scored.errors()) is None:
            continue
        merged = distinct(items.ids, final[part], scored.weights)
        y, x, w = (values[merged > 0] for values in (truth[part], final[part], merged))
        weighted |= bool(np.ptp(w) > 1e-9)
        suggestion = suggest_threshold(y, x, weights=w, rng=rng)
        by_modality = {m: _column(fresh[m], part) for m in MODALITIES if m in fresh}
        by_modality["both" if spoken or items.pictures else "caption"] = final[part]
        modalities, accuracy_tests = compare_modalities(scored, by_modality, rng)
        parts[part] = Part(
            threshold=cut,
            errors=errors,
            scored_by=(models := _models(compress(scored_by, labelled), part)),
            helped_by=_helpers(items, models) if part == "topic" else [],
            auc=area_under_curve(y, x, weights=w),
            suggestion=suggestion,
            campaign_threshold=round(classifier.threshold_for(part, suggestion.threshold), 6)
            if classifier and suggestion
            else None,
            modalities=modalities,
            accuracy_tests=accuracy_tests,
            groupings=groupings(scored, authors, attributes, rng),
            probes=probes.judge(_column(fresh["probes"], part), cut, rng) if probes else None,
        )
    if not parts:
        raise InputError("No labelled item has a score: their text is empty, or holds no word.")

    on_goal = (goal_truth(truth, goal), goal_score(final, goal), goal.threshold)
    asked = dict.fromkeys([*ALL_QUESTIONS, *sorted({label.question for label in labels})])
    agreed = {q: compare_labellers(labels, q, seeds.stream(0, q)) for q in asked}
    result = Validation(
        simulated=items.simulated,
        model_labelled=bool(by_models(labels)),
        mixed_sources=0 < by_models(labels) < len(labels),
        labellers=len({label.labeller for label in labels}),
        topic=items.topic,
        text_model=classifier.topic_model(items.topic) if classifier else None,
        threshold=goal.threshold,
        weighted=weighted,
        goal=LabelledScores(items.ids, *on_goal, items.weigh).errors(),
        parts=parts,
        transcription=_transcription(items),
        questions={question: own for question, own in agreed.items() if own},
        notes=[],
    )
    result.notes = [*items.notes, *_notes(items, result, len(unscored))]
    told = [language for language in languages if language]
    if told and classifier and (warning := classifier.language_warning(told)):
        result.notes.append(warning)
    return result


def _fresh_scores(
    items: Items,
    rows: Flags,
    spoken: bool,
    scorer: ScorePosts,
    probes: ProbeSet | None,
) -> dict[str, list[Scores]]:
    """Every score that validation needs and these rows lack: final, by modality, and probes."""

    def posts(*read: str) -> list[Post | None]:
        columns = (items.texts[n] if n in read else repeat("") for n in _SCORED)
        return [
            Post(caption, sound or None, {SPEECH.name: said}) if wanted else None
            for caption, sound, said, wanted in zip(*columns, rows, strict=False)
        ]

    jobs = {} if items.scores else {"final": posts(*_SCORED)}
    if spoken:
        jobs["caption"], jobs["audio"] = posts("caption", "sound"), posts("transcript")
    if probes:
        jobs["probes"] = list(map(Post, probes.texts()))
    asked = list(dict.fromkeys(filter(None, chain(*jobs.values()))))
    known = dict(zip(asked, scorer(asked), strict=True)) if asked else {}
    return {name: [known[post] if post else Scores() for post in job] for name, job in jobs.items()}


def _column(scores: Sequence[Scores], part: str) -> Floats:
    return np.array([getattr(own, part) for own in scores], dtype=float)


def _models(scored_by: Iterable[str], part: str) -> dict[str, float]:
    """The share of the items in whose score for `part` each model had a say."""
    named = [models for cell in scored_by if (models := scorers(cell, part))]
    counts = Counter(chain.from_iterable(named))
    return {model: round(count / len(named), 3) for model, count in counts.most_common()}


def _helpers(items: Items, named: Collection[str]) -> list[str]:
    """The standard recipe weighs further models, which a step's `scored_by` leaves out."""
    roles = items.classifier.text_models(items.topic) if items.classifier else {}
    if "detector" in named or not {roles.get("text"), roles.get("small")} & {*named}:
        return []
    others = (roles[role] for role in ("small", "similarity", "retrieval") if role in roles)
    return [name for name in others if name not in named]


def _transcription(items: Items) -> Rate | None:
    right = truths(items.labels, "transcript_correct", items.ids.tolist())
    errors = LabelledScores(items.ids, right, np.ones(len(right)), 0, items.weigh).errors()
    return errors.accuracy if errors else None


def _notes(items: Items, result: Validation, unscored: int) -> Iterator[str]:
    if unscored:
        yield f"Labelled items left out because they have no score: {unscored:,}."
    for name, part in result.parts.items():
        question, errors = QUESTIONS[name], part.errors
        if (fewest := min(errors.positives, errors.items - errors.positives)) < _FEW:
            rarer = "yes" if fewest == errors.positives else "no"
            yield f"Few items have {rarer} for {question} ({fewest:g}), so the rates are imprecise."
        if part.auc is not None and part.auc < 0.4:
            yield f"The {name} score runs against the labels. Check that yes, or 1, is {question}."
        labellers = result.questions.get(question)
        if not (labellers and "both" in labellers.agreement):
            yield f"No item has two labels for {question}, so the labellers' own error is unknown."
    for question, labellers in result.questions.items():
        agreed = labellers.agreement.get("both")
        if agreed and agreed.alpha is not None and agreed.alpha < _RELIABLE:
            yield (
                f"The labellers agree poorly on {question} (alpha {agreed.alpha:.2f}). Sharpen the "
                "codebook before relying on their answers."
            )
    for first, second in _copies(items):
        yield f"Labellers {first} and {second} never differ. Check that one is not a copy."
    if not any(items.texts["author"]) and any(part.groupings for part in result.parts.values()):
        yield (
            "No authors are given, so each item counts as its own. Where authors repeat, the "
            "groups' p-values are too small."
        )


def _copies(items: Items) -> list[tuple[int, int]]:
    answers: dict[Place, list[tuple[int, str]]] = {}
    for label in items.labels:
        answers.setdefault(label.place, []).append((label.labeller, label.answer))
    shared, differing = Counter[tuple[int, int]](), set()
    for given in answers.values():
        for (first, one), (second, other) in combinations(sorted(given), 2):
            shared[first, second] += 1
            if one != other:
                differing.add((first, second))
    return [pair for pair, n in shared.items() if n >= 100 and pair not in differing][:5]
