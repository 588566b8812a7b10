"""Drawing each account's sample, and weighting what came back labelled."""

import hashlib
import json
import re
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from farm.audit.labels.posts import Posts
from farm.audit.labels.store import FOLDER, SAMPLE, AccountSample, Drawn, Sample, read_stored
from farm.base.errors import InputError
from farm.config import seeds
from farm.store.manifest import Manifest
from farm.store.steps.feeds import goal_score
from stats.correction import LabelledSample
from stats.design import Flags, Floats

PER_ACCOUNT = 25

RARE = 0.15
"""A goal is rare if some arm has less than this share of its posts classified as on goal."""

# Neyman's allocation, for bands in which about 1%, 6% and 60% of the items are truly on goal.
_BOOST = np.array([1, 2, 4])
# Consonants alone: no spreadsheet takes them for a number, a date or a word to correct.
_LETTERS = "bcdfghjkmnpqrstvwxz"
_CODE_LENGTH = 10

CODE = re.compile(rf"([{_LETTERS}]{{{_CODE_LENGTH}}})(?:-(caption|audio))?")
"""An item on a sheet: its code, and what was shown if not everything."""


def run_key(manifest: Manifest) -> str:
    """Tells one run from another of the same campaign, and is the same in its export."""
    return item_code(manifest.digest, manifest.created.isoformat())


def read_sample(path: Path, manifest: Manifest) -> Sample | None:
    sample = read_stored(Sample, path / FOLDER / SAMPLE)
    if sample and sample.run != run_key(manifest):
        raise InputError(f"{path / FOLDER}: belongs to another run. Move it away from this one.")
    return sample


def score_cuts(scores: Floats, threshold: float) -> list[float]:
    """Three bands: above the threshold, the highest quarter of the rest, and all below."""
    rest = scores[scores <= threshold]
    return [float(np.quantile(rest, 0.75)) if len(rest) else threshold, threshold]


def bands(scores: Floats, cuts: Sequence[float]) -> NDArray[np.intp]:
    return np.searchsorted(cuts, scores)


def choose(band: NDArray[np.intp], size: int, rng: np.random.Generator) -> Flags:
    """A random sample within each band. With the same `rng`, a larger one holds every smaller."""
    keys, sizes = rng.random(len(band)), np.bincount(band, minlength=len(_BOOST))
    taken = np.minimum(sizes, 1)
    # Each further label goes to the band with the most boosted items for each label so far.
    claims = np.repeat(np.arange(len(sizes)), sizes - taken)
    so_far = np.concatenate([np.arange(1, items) for items in sizes])
    order = np.argsort(-(sizes * _BOOST)[claims] / (so_far + 0.5), kind="stable")
    taken += np.bincount(claims[order[: max(size - taken.sum(), 0)]], minlength=len(sizes))
    chosen = np.zeros(len(band), dtype=bool)
    for number, count in enumerate(taken):
        members = np.flatnonzero(band == number)
        chosen[members[np.argsort(keys[members])[:count]]] = True
    return chosen


def weigh(band: NDArray[np.intp], labelled: Flags) -> Floats:
    """The number of one account's items that each stands for; 0 for those without a label."""
    sizes, answered = np.bincount(band), np.bincount(band, labelled)
    return np.asarray(labelled * (sizes / np.maximum(answered, 1))[band])


def labelled_samples(
    accounts: Mapping[str, NDArray[np.intp]], labels: Floats, scores: Floats, band: NDArray[np.intp]
) -> dict[str, LabelledSample]:
    """Each account's weighted labels, given its rows. A label is NaN where there is none.

    A band in which an account has no label, as when its one item was answered "unsure", takes the
    mean label of that band over all accounts, which favours no arm.
    """
    labelled, samples = np.isfinite(labels) & np.isfinite(scores), {}
    for account, rows in accounts.items():
        rows = rows[np.isfinite(scores[rows])]
        if not labelled[rows].any():
            continue
        weights = weigh(band[rows], labelled[rows])
        drawn = rows[weights > 0]
        items = [np.column_stack([labels[drawn], scores[drawn], weights[weights > 0]])]
        for bare in sorted(set(band[rows].tolist()) - set(band[drawn].tolist())):
            own, others = scores[rows[band[rows] == bare]], labels[labelled & (band == bare)]
            label = others.mean() if len(others) else labels[labelled].mean()
            items.append(np.array([[label, own.mean(), len(own)]]))
        answers, predictions, weights = np.vstack(items).T
        samples[account] = LabelledSample(
            labels=answers,
            predictions=predictions,
            weights=weights,
            mean_prediction=float(scores[rows].mean()),
            items=len(rows),
        )
    return samples


def draw_sample(
    manifest: Manifest,
    posts: Posts,
    looks: Sequence[str],
    *,
    per_account: int,
    cuts: list[float],
    draw: int,
    earlier: Sample | None = None,
) -> Sample:
    """Posts with the same `looks` share a code. An `earlier` sample's codes are kept."""
    campaign, run = manifest.campaign, run_key(manifest)
    band = bands(goal_score(posts.scores, campaign.agent_goal()), cuts)
    known = sampled_codes(earlier, posts) if earlier else [""] * len(posts)
    codes = {look: code for look, code in zip(looks, known, strict=True) if code}
    accounts = {}
    for account, rows in posts.rows.items():
        rng = seeds.stream(campaign.seed, "labels", str(draw), account)
        weights = weigh(band[rows], choose(band[rows], per_account, rng))
        drawn = []
        for row, weight in zip(rows[weights > 0], weights[weights > 0], strict=True):
            step = int(posts.step[row])
            code = known[row] or codes.setdefault(looks[row], item_code(run, draw, account, step))
            drawn.append(Drawn(step=step, code=code, band=int(band[row]), weight=float(weight)))
        accounts[account] = AccountSample(items=len(rows), first=posts.first[account], drawn=drawn)
    return Sample(
        run=run,
        draw=draw,
        per_account=per_account,
        window=(posts.window.start, posts.window.stop),
        cuts=cuts,
        accounts=accounts,
    )


def sampled_codes(sample: Sample, posts: Posts) -> list[str]:
    """Each post's code; empty if it was not drawn."""
    codes = {(name, d.step): d.code for name, one in sample.accounts.items() for d in one.drawn}
    return [
        codes.get((account, step), "")
        for account, rows in posts.rows.items()
        for step in posts.step[rows].tolist()
    ]


def code_rows(sample: Sample, posts: Posts) -> dict[str, int]:
    """The post that stands for each code on a sheet."""
    return {code: row for row, code in enumerate(sampled_codes(sample, posts)) if code}


def outgrown(sample: Sample, posts: Posts) -> set[str]:
    """The accounts whose sample was drawn from other posts than those now in their window."""
    now = {account: (posts.first[account], len(rows)) for account, rows in posts.rows.items()}
    then = {account: (one.first, one.items) for account, one in sample.accounts.items()}
    return {account for account in now | then if now.get(account) != then.get(account)}


def post_weights(sample: Sample, posts: Posts, scores: Floats, labelled: Flags) -> Floats:
    """`weigh`, for all accounts. `scores` are the goal scores by which the sample was drawn."""
    band, weights = bands(scores, sample.cuts), np.zeros(len(posts))
    for rows in posts.rows.values():
        weights[rows] = weigh(band[rows], labelled[rows])
    return weights


def item_code(*parts: str | int) -> str:
    number = int.from_bytes(hashlib.sha256(json.dumps(parts).encode()).digest())
    base = len(_LETTERS)
    return "".join(_LETTERS[number // base**place % base] for place in range(_CODE_LENGTH))
