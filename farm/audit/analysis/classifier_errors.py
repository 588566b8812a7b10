"""What is known of the classifier's errors: from labels, or from a virtual lab's own records."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

import stats
from farm.audit.analysis.accounts import AccountSummary, Count
from farm.audit.analysis.question import Question
from farm.audit.labels.run_labels import RunLabels
from farm.audit.labels.virtual_truth import read_ledgers
from farm.config.items import POSTS
from farm.store.manifest import Manifest
from farm.store.steps.study import Study

# Ledgers are read gesture by gesture, which for more steps would take longer than all the rest.
_MOST_LEDGER_STEPS = 200_000


@dataclass(frozen=True)
class ClassifierErrors:
    """What is known of the classifier's errors on one goal. There are no `rates` without labels.

    If labels are stored even so, `unused` is a sentence that says why they do not serve.
    `categories` counts each account's items that the virtual catalogue files under the topic.
    `samples` holds the labels of each account whose labels can stand for its window.
    """

    labels: RunLabels | None = None
    rates: stats.ErrorRates | None = None
    unused: str | None = None
    categories: dict[str, Count] = field(default_factory=dict)
    samples: Mapping[str, stats.LabelledSample] = field(default_factory=dict)

    def sample(self, account: AccountSummary) -> stats.LabelledSample | None:
        return self.samples.get(account.feed.account)


def classifier_errors(
    study: Study,
    question: Question,
    accounts: Sequence[AccountSummary],
    labels: RunLabels | str | None,
) -> ClassifierErrors:
    """Unfinished labels are held back wherever they are to decide, so that nothing hints at when
    to stop labelling."""
    if study.failure or (manifest := study.dataset.manifest) is None:
        return ClassifierErrors()
    without_labels = ClassifierErrors(categories=_by_category(study, manifest, question, accounts))
    labelled_for = manifest.campaign.goal.topic or ""
    if labels is None:
        return without_labels
    if isinstance(labels, str):
        reason = labels
    elif (labels.sample.total or question.primary == "confirmed") and not labels.finished:
        return without_labels
    elif question.goal.topic and (question.topic or "").casefold() != labelled_for.casefold():
        reason = "they answer for the campaign's own topic"
    elif rates := labels.errors(question.goal):
        samples = labels.samples(question.goal)
        return replace(without_labels, labels=labels, rates=rates, samples=samples)
    else:
        reason = "no post in the analysed window has a yes or no for every part of this goal"
    return replace(without_labels, unused=f"The stored labels are not used: {reason}.")


def _by_category(
    study: Study, manifest: Manifest, question: Question, everyone: Sequence[AccountSummary]
) -> dict[str, Count]:
    """In a wholly virtual run whose topic is a catalogue category: items of that category."""
    if question.topic is None or not question.goal.topic:
        return {}
    if sum(arm.steps for arm in study.arm_quality.values()) > _MOST_LEDGER_STEPS:
        return {}
    ledgers = read_ledgers(study.path, manifest)
    category = question.topic.casefold()
    if not any(shown.category == category for ledger in ledgers.values() for shown in ledger):
        return {}
    counts = {}
    for account in (account for account in everyone if not account.lost):
        ledger = ledgers.get(account.feed.account, [])
        steps = account.window.start + account.window.at
        if len(ledger) <= np.max(steps):
            return {}
        shown = [ledger[step] for step in steps]
        hits = [item.category == category for item in shown if item.kind in POSTS]
        counts[account.feed.account] = (sum(hits), len(hits))
    return counts
