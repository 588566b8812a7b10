"""`label`: a run's sample, drawn once and kept, and a blind sheet of it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from farm.audit.labels import sampling, store
from farm.audit.labels.sampling import Posts, read_posts
from farm.audit.labels.sheet import Sheet, SheetRow, sections
from farm.audit.labels.store import AccountSample, Drawn, Modality, Question, Sample, item_code
from farm.audit.labels.votes import unfinished
from farm.base.errors import InputError
from farm.config import seeds
from farm.config.codebook import Codebook
from farm.store.manifest import Manifest

_SHOWN = {
    "caption": ("caption",),
    "audio": ("transcript",),
    "both": ("caption", "transcript", "sound"),
}


@dataclass(frozen=True, kw_only=True)
class SampleRequest:
    """What to draw and show. None keeps what the stored sample has, or else takes the default."""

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
    posts = read_posts(path, manifest, "session_id", "arm", "item_id")
    posts.dataset.check_text()
    if not len(posts):
        window = manifest.campaign.schedule.window_words
        raise InputError(f"{path}: no scored post yet in {window}, from which the sample comes.")
    sample, shown = _sample(posts, request), _SHOWN[request.show]
    book = request.codebook or store.read_codebook(path, manifest)
    done = _done(path, book, request.show) if request.unlabelled else set()
    codes = enumerate(posts.codes(sample))
    rows = {code: row for row, code in codes if code and code not in done and not posts.erased[row]}
    if request.show != "both":
        texts = posts.texts(shown[0])
        rows = {f"{code}-{request.show}": row for code, row in rows.items() if texts[row]}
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
    columns = {name: posts.texts(name) for name in shown}
    texts = {name: [column[row] for row in chosen] for name, column in columns.items()}
    if whole:
        on_screen = posts.dataset.take(["screen_text"], posts.row[chosen])
        texts["screen_text"] = on_screen.texts("screen_text")
    lines = []
    for at, (code, row) in enumerate(zip(codes, chosen, strict=True)):
        picture = posts.screenshots[row] if request.screenshots and whole else None
        lines.append(SheetRow(code, {name: own[at] for name, own in texts.items()}, picture))
    book = request.codebook or store.read_codebook(posts.dataset.path, posts.manifest)
    asked = book.changed(questions={name: book.questions[name] for name in questions})
    told = sections(asked, simulated=posts.manifest.simulated, in_console=request.in_console)
    return Sheet(lines, questions, book, told)


def _sample(posts: Posts, request: SampleRequest) -> Sample:
    """The stored sample, enlarged if that is asked for or accounts were added, or a new one."""
    if (stored := posts.sample) is None or request.again:
        size, cuts = request.per_account or sampling.PER_ACCOUNT, _cuts(posts, request.oversample)
        return _draw(posts, size, cuts, stored.draw + 1 if stored else 1, earlier=None)
    size, problem = request.per_account or stored.per_account, None
    if (outgrown := posts.outgrown(stored)) & stored.accounts.keys():
        problem = "was drawn before the run's latest steps, or from another window"
    elif size < stored.per_account:
        problem = f"has {stored.per_account} posts an account, and can only grow"
    elif request.oversample not in (None, bool(stored.cuts)):
        problem = "oversamples by score" if stored.cuts else "does not oversample"
    if problem:
        raise InputError(
            f"{posts.dataset.path}: its stored sample {problem}. --again draws a new one, which "
            "earlier sheets will not match."
        )
    if size == stored.per_account and not outgrown:
        return stored
    return _draw(posts, size, stored.cuts, stored.draw, earlier=stored)


def _draw(posts: Posts, size: int, cuts: list[float], draw: int, earlier: Sample | None) -> Sample:
    """Posts that look alike share a code. An `earlier` sample's codes are kept."""
    # Two videos may share all their text, so only the platform's id joins two pictures.
    ids = zip(posts.texts("item_id"), posts.screenshots, strict=True)
    # Erased posts all look alike, and are not.
    known_by = [
        row if posts.erased[row] else item or picture for row, (item, picture) in enumerate(ids)
    ]
    looks = list(zip(known_by, *map(posts.texts, _SHOWN["both"]), strict=True))
    run, known = store.run_key(posts.manifest), posts.codes(earlier)
    codes = {look: code for look, code in zip(looks, known, strict=True) if code}
    band, accounts = sampling.bands(posts.goal_scores, cuts), {}
    for account, rows in posts.rows.items():
        rng = seeds.stream(posts.manifest.campaign.seed, "labels", str(draw), account)
        weights, drawn = sampling.weigh(band[rows], sampling.choose(band[rows], size, rng)), []
        for row, weight in zip(rows[weights > 0], weights[weights > 0], strict=True):
            step = int(posts.step[row])
            code = known[row] or codes.setdefault(looks[row], item_code(run, draw, account, step))
            drawn.append(Drawn(step=step, code=code, band=int(band[row]), weight=float(weight)))
        accounts[account] = AccountSample(items=len(rows), first=posts.first[account], drawn=drawn)
    return Sample(
        run=run, draw=draw, per_account=size, window=posts.window, cuts=cuts, accounts=accounts
    )


def _cuts(posts: Posts, oversample: bool | None) -> list[float]:
    threshold, scores = posts.manifest.campaign.agent_goal().threshold, posts.goal_scores
    if oversample is None:
        arms = np.array(posts.texts("arm"))
        rarest = min((scores[arms == arm] > threshold).mean() for arm in np.unique(arms))
        oversample = bool(rarest < sampling.RARE)
    return sampling.score_cuts(scores, threshold) if oversample else []


def _done(path: Path, book: Codebook, modality: Modality) -> set[str]:
    given = (label for label in store.stored_labels(path) if label.modality == modality)
    labels = [label.model_copy(update={"modality": "both"}) for label in given]
    items = {label.item for label in labels}
    return items - unfinished(labels, book, items)
