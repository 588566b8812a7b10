"""`label`: a run's sample, drawn once and kept, and a blind sheet of it."""

import shlex
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from farm.audit.labels import sampling, store
from farm.audit.labels.checking import choose_check
from farm.audit.labels.confirming import draw_posts, sought_by
from farm.audit.labels.sampling import Posts, read_posts
from farm.audit.labels.sheet import Sheet, SheetRow, sections
from farm.audit.labels.store import (
    AccountSample,
    Drawn,
    Label,
    Modality,
    Question,
    Sample,
    item_code,
)
from farm.audit.labels.votes import unfinished
from farm.base.errors import InputError
from farm.config import seeds
from farm.config.codebook import Codebook
from farm.store.manifest import Manifest
from farm.store.steps.feeds import Floats, Whole

_SHOWN = {
    "caption": ("caption",),
    "audio": ("transcript",),
    "both": ("caption", "transcript", "sound"),
}


@dataclass(frozen=True, kw_only=True)
class SampleRequest:
    """What to draw and show. None keeps what the stored sample has, or else takes the default.

    A sheet `for_judge` has every drawn post, or with `everything` all posts. Once a judge has
    answered, any other sheet has the posts that people check, and `total` is their number.
    """

    for_judge: bool = False
    everything: bool = False
    total: int | None = None
    per_account: int | None = None
    oversample: bool | None = None
    again: bool = False
    show: Modality = "both"
    screenshots: bool = True
    unlabelled: bool = False
    codebook: Codebook | None = None
    in_console: bool = False


def draw_sheet(path: Path, manifest: Manifest, request: SampleRequest) -> tuple[Sample, Sheet]:
    """A sample, and what labellers are shown of it. This stores nothing."""
    if manifest.imported and not manifest.imported.goal_stated:
        raise InputError(
            f"{path}: it was imported with no goal, so there is nothing to ask a labeller. Import "
            "it with --topic or --sentiment, and --keep-scores if the table has scores of its own."
        )
    confirming = _is_to_confirm(path, manifest, request)
    posts = read_posts(path, manifest, "session_id", "arm", "item_id", whole=confirming)
    posts.dataset.check_text()
    if manifest.imported and not posts.dataset.has_text:
        raise InputError(
            f"{path}: its posts have no text, so a labeller would see nothing. Import their "
            "captions too, or analyse the scores with --primary amplification."
        )
    if not np.isfinite(posts.goal_scores[posts.in_window]).any():
        window = manifest.campaign.schedule.window_words
        raise InputError(f"{path}: no scored post yet in {window}, from which the sample comes.")
    book = request.codebook or store.read_codebook(path, manifest)
    answers = [] if request.again else store.stored_labels(path)
    people, judge = posts.sample.parted(answers) if posts.sample else ([], [])
    if not confirming:
        sample = _from_each_account(posts, request)
    elif request.for_judge:
        sample = _to_confirm(posts, request)
    else:
        sample = _for_people(posts, request, book, people, judge)
    due, shown = sample.due if request.for_judge else sample.for_people, _SHOWN[request.show]
    done = _done(sample.parted(answers)[0], book, request.show) if request.unlabelled else set()
    codes = {
        row: one.code
        for row, one in sorted(posts.drawn(sample).items())
        if (request.everything or one.code in due) and not (one.code in done or posts.erased[row])
    }
    # Of a post's views, the last is shown, so those with a picture come last.
    views = sorted(zip(map(bool, posts.screenshots(list(codes))), codes, strict=True))
    rows = {codes[row]: row for _, row in views}
    if request.show != "both":
        texts = zip(rows.items(), posts.texts(shown[0], list(rows.values())), strict=True)
        rows = {f"{code}-{request.show}": row for (code, row), text in texts if text}
    if not rows:
        reason = "is still unlabelled" if done else f"has a {shown[0]}"
        raise InputError(f"{path}: no item in the sample {reason}, so the sheet would be empty.")
    return sample, blind_sheet(posts, rows, shown, list(book.questions), request)


def blind_sheet(
    posts: Posts,
    rows: Mapping[str, int],
    shown: Sequence[str],
    questions: Sequence[Question],
    request: SampleRequest,
) -> Sheet:
    """A sheet of the posts in `rows`, each under its code, with the columns that are `shown`."""
    # Codes are digests, so their order says nothing of account, time or score.
    codes, whole = sorted(rows), request.show == "both"
    chosen = [rows[code] for code in codes]
    texts = {name: posts.texts(name, chosen) for name in shown}
    if whole:
        on_screen = posts.dataset.take(["screen_text"], posts.row[chosen])
        texts["screen_text"] = on_screen.texts("screen_text")
    pictures = posts.screenshots(chosen) if request.screenshots and whole else [None] * len(codes)
    lines = [
        SheetRow(code, {name: own[at] for name, own in texts.items()}, pictures[at])
        for at, code in enumerate(codes)
    ]
    book = request.codebook or store.read_codebook(posts.dataset.path, posts.manifest)
    asked = book.changed(questions={name: book.questions[name] for name in questions})
    told = sections(asked, simulated=posts.manifest.simulated, in_console=request.in_console)
    return Sheet(lines, questions, book, told)


def _is_to_confirm(path: Path, manifest: Manifest, request: SampleRequest) -> bool:
    """Whether posts are drawn to confirm, or else so many from each account."""
    stored = None if request.again else store.read_sample(path, manifest)
    if request.for_judge:
        if stored and not stored.total:
            raise InputError(
                f"{path}: its stored sample is of so many posts an account, and a judge reads the "
                "posts to confirm. Draw those first, and keep your labels, with "
                f"`feedaudit label {shlex.quote(str(path))} --total 400 --out FILE`."
            )
        return True
    if request.per_account or request.oversample is not None:
        if request.total:
            raise InputError("--total is for all accounts, so it cannot go with their own samples.")
        if stored and stored.total:
            raise _cannot_change(path, "is of posts to confirm, and not of so many an account")
        return False
    usual = stored.total if stored else manifest.campaign.analysis.primary != "corrected"
    return bool(request.total or usual)


def _cannot_change(path: Path, problem: str) -> InputError:
    return InputError(
        f"{path}: its stored sample {problem}. --again draws a new one, which earlier sheets will "
        "not match."
    )


def _to_confirm(posts: Posts, request: SampleRequest) -> Sample:
    """The stored sample, or a new one, or a further round. That keeps every earlier post's code."""
    campaign, stored = posts.manifest.campaign, posts.sample
    earlier = None if request.again else stored
    rounds = earlier.rounds if earlier else []
    total = request.total or (rounds[-1] if rounds else campaign.analysis.labels)
    if earlier and earlier.total:
        if total < earlier.total:
            raise _cannot_change(posts.dataset.path, f"has {rounds[-1]:,} posts, and can only grow")
        if total == earlier.total and not (request.everything or posts.outgrown(earlier)):
            return earlier
    number = (stored.draw + request.again) if stored else 1
    lots = [_rng(posts, number, name).random(len(rows)) for name, rows in posts.rows.items()]
    goals = list(sought_by(campaign).values())
    draw = draw_posts(posts, posts.ids, goals, total, np.hstack(lots))
    band = draw.candidate.astype(int)
    return Sample(
        run=store.run_key(posts.manifest),
        draw=number,
        rounds=list(dict.fromkeys([*rounds, total])),
        check=earlier.check if earlier else None,
        window=posts.window,
        accounts=_accounts(posts, number, draw.weight, band, earlier, keep_all=request.everything),
    )


def _for_people(
    posts: Posts, request: SampleRequest, book: Codebook, people: list[Label], judge: list[Label]
) -> Sample:
    """The posts to confirm, with a sample of them to check if a judge has read them."""
    stored = None if request.again else posts.sample
    if not (stored and stored.total and (judge or stored.check)):
        return _to_confirm(posts, request)
    sample = _to_confirm(posts, replace(request, total=max(request.total or 0, stored.total)))
    check = choose_check(posts, sample, book, people, judge, request.total)
    return sample.model_copy(update={"check": check})


def _from_each_account(posts: Posts, request: SampleRequest) -> Sample:
    """The stored sample, enlarged if that is asked for or accounts were added, or a new one."""
    if (stored := posts.sample) is None or request.again:
        size, cuts = request.per_account or sampling.PER_ACCOUNT, _cuts(posts, request.oversample)
        return _draw(posts, size, cuts, stored.draw + 1 if stored else 1, earlier=None)
    size, problem = request.per_account or stored.per_account or 0, None
    if (outgrown := posts.outgrown(stored)) & stored.accounts.keys():
        problem = "was drawn before the run's latest steps, or from another window"
    elif size < (stored.per_account or 0):
        problem = f"has {stored.per_account} posts an account, and can only grow"
    elif request.oversample not in (None, bool(stored.cuts)):
        problem = "oversamples by score" if stored.cuts else "does not oversample"
    if problem:
        raise _cannot_change(posts.dataset.path, problem)
    if size == stored.per_account and not outgrown:
        return stored
    return _draw(posts, size, stored.cuts, stored.draw, earlier=stored)


def _draw(posts: Posts, size: int, cuts: list[float], draw: int, earlier: Sample | None) -> Sample:
    band, weights = sampling.bands(posts.goal_scores, cuts), np.zeros(len(posts))
    for account, rows in posts.rows.items():
        chosen = sampling.choose(band[rows], size, _rng(posts, draw, account))
        weights[rows] = sampling.weigh(band[rows], chosen)
    return Sample(
        run=store.run_key(posts.manifest),
        draw=draw,
        per_account=size,
        window=posts.window,
        cuts=cuts,
        accounts=_accounts(posts, draw, weights, band, earlier),
    )


def _rng(posts: Posts, draw: int, account: str) -> np.random.Generator:
    return seeds.stream(posts.manifest.campaign.seed, "labels", str(draw), account)


def _accounts(
    posts: Posts,
    draw: int,
    weights: Floats,
    band: Whole,
    earlier: Sample | None,
    *,
    keep_all: bool = False,
) -> dict[str, AccountSample]:
    """Views of one post share a code. Those of an `earlier` sample stay, with their codes."""
    run, known = store.run_key(posts.manifest), posts.drawn(earlier)
    codes = {int(posts.ids[row]): drawn.code for row, drawn in known.items()}
    kept, accounts = (weights > 0) | keep_all, {}
    kept[list(known)] = True
    for account, rows in posts.rows.items():
        drawn = []
        for row in rows[kept[rows]].tolist():
            step, post = int(posts.step[row]), int(posts.ids[row])
            if post not in codes:
                codes[post] = item_code(run, draw, account, step)
            code = known[row].code if row in known else codes[post]
            drawn.append(Drawn(step=step, code=code, band=band[row], weight=weights[row]))
        accounts[account] = AccountSample(items=len(rows), first=posts.first[account], drawn=drawn)
    return accounts


def _cuts(posts: Posts, oversample: bool | None) -> list[float]:
    threshold, scores = posts.manifest.campaign.agent_goal().threshold, posts.goal_scores
    if oversample is None:
        arms = np.array(posts.texts("arm"))
        rarest = min((scores[arms == arm] > threshold).mean() for arm in np.unique(arms))
        oversample = bool(rarest < sampling.RARE)
    return sampling.score_cuts(scores, threshold) if oversample else []


def _done(answers: list[Label], book: Codebook, modality: Modality) -> set[str]:
    given = (label for label in answers if label.modality == modality)
    labels = [label.model_copy(update={"modality": "both"}) for label in given]
    items = {label.item for label in labels}
    return items - unfinished(labels, book, items)
