"""A run's posts as a sample is drawn from them, and the sample of so many for each account."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from farm.audit.labels.confirming import Draw, Views, all_posts, sought_by
from farm.audit.labels.store import Drawn, Sample, read_sample
from farm.base.inputs.table import Table
from farm.store.columns import SCORED_TEXTS
from farm.store.manifest import STAND_IN, Manifest
from farm.store.steps.dataset import open_dataset
from farm.store.steps.feeds import Whole, goal_score, rows_with
from farm.store.steps.study import Study, read_study
from stats.amplification import LabelledSample
from stats.design import Flags, Floats

PER_ACCOUNT = 25

RARE = 0.15
"""A goal is rare if some arm has less than this share of its posts classified as on goal."""

# Neyman's allocation, for bands in which about 1%, 6% and 60% of the items are truly on goal.
_BOOST = np.array([1, 2, 4])


class Posts(Views):
    """The posts that a sample is drawn from, in order of session and step.

    They are the scored ones of every account's window, or with `whole` all of every phase. By
    default they are what the stored sample was drawn from. `first` gives the step at which each
    account's posts begin, and `window` is where the campaign planned it. `columns` are read into
    `table`.
    """

    def __init__(
        self,
        study: Study,
        manifest: Manifest,
        columns: Sequence[str] = (),
        *,
        whole: bool | None = None,
    ) -> None:
        self.dataset, self.manifest = study.dataset, manifest
        self.sample = read_sample(study.path, manifest)
        self.whole = bool(self.sample and self.sample.total) if whole is None else whole
        goal, (phase, steps) = manifest.campaign.agent_goal(), study.schedule.window
        sessions = {assignment.account: assignment.session_id for assignment in manifest.sessions}
        served, self.first = {}, {}
        for feed in sorted(study.feeds, key=lambda feed: sessions[feed.account]):
            if self.whole:
                served[feed.account], self.first[feed.account] = all_posts(feed), 0
            else:
                window = feed.window(study.schedule)
                served[feed.account] = window.chosen(np.isfinite(window.on_goal(goal)))
                self.first[feed.account] = window.start + steps.start
        super().__init__(study, served)
        start = manifest.campaign.spans[phase].start
        self.window = (start + steps.start, start + steps.stop)
        unread = Table(study.path, pa.table({}))
        self.table = self.dataset.take(columns, self.row) if columns else unread

    @cached_property
    def goal_scores(self) -> Floats:
        """The scores by which a sample is drawn."""
        return goal_score(self.scores, self.manifest.campaign.agent_goal())

    @cached_property
    def ids(self) -> Whole:
        """A number for each post, which is the same wherever that post was served.

        The platform's id tells, or else the creator together with all of the words.
        """
        platform, author, *words = (
            self.table.columns[name].cast(pa.large_string()).fill_null("").combine_chunks()
            if name in self.table
            else pa.repeat(pa.scalar("", pa.large_string()), len(self))
            for name in ("item_id", "author", *SCORED_TEXTS, "sound")
        )
        known = pc.not_equal(platform, "")
        look = pc.binary_join_element_wise(author, *words, pa.scalar("\0", pa.large_string()))
        ids = pc.if_else(known, platform, look).dictionary_encode().indices.to_numpy()
        # Posts without words, and erased ones, look alike and are not.
        said = sum(pc.binary_length(own).to_numpy() for own in words[:-1]) > 0
        told = said | known.to_numpy(zero_copy_only=False)
        if self.manifest.erasures:
            told &= ~self.erased
        return np.where(told, ids, len(ids) + np.arange(len(ids)))

    def screenshots(self, rows: Sequence[int]) -> list[Path | None]:
        steps = self.step[list(rows)].tolist()
        return list(map(self.dataset.screenshot, self.texts("session_id", rows), steps))

    @cached_property
    def erased(self) -> Flags:
        """Whether each post's creator was erased. Its scores and its stored labels still count."""
        if (exported := self.manifest.exported) is None:
            return rows_with(self.table, "author", STAND_IN.fullmatch)
        if not (self.manifest.erasures and exported.text):
            return np.zeros(len(self), dtype=bool)
        # Here an erased creator has a pseudonym like any other.
        return np.asarray(~np.any([rows_with(self.table, c, bool) for c in SCORED_TEXTS], axis=0))

    def captions(self, codes: Sequence[str]) -> dict[str, str | None]:
        """Given each post's code, what a sheet shows under each code. None if it is erased."""
        posts = list(zip(codes, self.texts("caption"), self.erased, strict=True))
        kept = {code: caption for code, caption, erased in posts if not erased}
        return {code: kept.get(code) for code in codes if code}

    def texts(self, column: str, rows: Sequence[int] | None = None) -> list[str]:
        """A column of the table, or these `rows` of it. The caption is the fullest there is."""
        table = self.table
        if rows is not None:
            table = Table(table.path, table.columns.take(pa.array(rows, pa.int64())))
        if column != "caption":
            return table.texts(column)
        shown = zip(table.texts("full_caption"), table.texts("caption"), strict=True)
        return [full or short for full, short in shown]

    def drawn(self, sample: Sample | None) -> dict[int, Drawn]:
        """The sample's entry for each post that it holds, by the post's position."""
        found: dict[int, Drawn] = {}
        for account, own in sample.accounts.items() if sample else ():
            if len(rows := self.rows.get(account, ())):
                steps = [drawn.step for drawn in own.drawn]
                near = rows[np.searchsorted(self.step[rows], steps).clip(max=len(rows) - 1)]
                pairs = zip(near.tolist(), own.drawn, strict=True)
                found |= {row: drawn for row, drawn in pairs if self.step[row] == drawn.step}
        return found

    def codes(self, sample: Sample | None) -> list[str]:
        """Each post's code in the sample; empty if it was not drawn."""
        codes = [""] * len(self)
        for row, drawn in self.drawn(sample).items():
            codes[row] = drawn.code
        return codes

    def outgrown(self, sample: Sample) -> set[str]:
        """The accounts whose sample was drawn from other posts than they now have."""
        now = {account: (self.first[account], len(rows)) for account, rows in self.rows.items()}
        then = {account: (one.first, one.items) for account, one in sample.accounts.items()}
        if sample.total:
            # An export of some phases has fewer, all of which could have been drawn.
            return {account for account in now if now[account] > then.get(account, (0, 0))}
        return {account for account in now | then if now.get(account) != then.get(account)}

    def scores_in(self, study: Study) -> dict[str, Floats]:
        """The same posts' scores in a study that has scored them again."""
        windows = [steps for feed in study.feeds for steps in feed.phases.values()]
        rows = np.hstack([window.row for window in windows])
        order = np.argsort(rows)
        places = order[np.searchsorted(rows, self.row, sorter=order)]
        return {part: np.hstack([w.scores[part] for w in windows])[places] for part in self.scores}


class DrawnPosts:
    """A stored sample, matched to the `posts`.

    `codes` has each drawn post once, after an empty one for all others. `post` gives each view's
    place among those, so that a post is looked up once however often it was served.
    """

    def __init__(self, posts: Posts, sample: Sample) -> None:
        self._posts, self._drawn = posts, posts.drawn(sample)
        self.codes = ["", *sorted({drawn.code for drawn in self._drawn.values()})]
        numbers = {code: number for number, code in enumerate(self.codes)}
        self.post = np.zeros(len(posts), dtype=np.int64)
        self.post[list(self._drawn)] = [numbers[drawn.code] for drawn in self._drawn.values()]

    @cached_property
    def draw(self) -> Draw:
        """For posts to confirm, before any check."""
        weight = np.zeros(len(self._posts))
        candidate = self._posts.flagged(list(sought_by(self._posts.manifest.campaign).values()))
        for row, drawn in self._drawn.items():
            if drawn.weight:
                weight[row], candidate[row] = drawn.weight, drawn.band
        return Draw(self.post, weight, candidate)


def read_posts(path: Path, manifest: Manifest, *columns: str, whole: bool | None = None) -> Posts:
    """With their words and creators, and these further columns."""
    dataset = open_dataset(path)
    # Samples and error rates from changed steps would outlast the steps' repair.
    dataset.check_intact()
    # An export has pseudonyms for sounds, which tell a labeller or a model nothing.
    sound = () if manifest.exported else ("sound",)
    wanted = list(dict.fromkeys((*SCORED_TEXTS, "author", *sound, *columns)))
    return Posts(read_study(dataset), manifest, wanted, whole=whole)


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
