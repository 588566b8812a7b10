"""A run as `validate` sees it: its posts and stored labels, and the sheets that add to those."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

from farm.audit.labels import store
from farm.audit.labels.adding import SheetOptions, add_sheets
from farm.audit.labels.answers import read_sheets
from farm.audit.labels.changing import StoredLabels, changing_labels
from farm.audit.labels.results import Validation
from farm.audit.labels.sampling import read_posts
from farm.audit.labels.store import Answers, Sample
from farm.base.errors import InputError, shorten


class LabelledRun:
    """A run's sample and labels, with those of `sheets` added. Only `keep` stores anything."""

    def __init__(self, path: Path, sheets: Sequence[Path], options: SheetOptions) -> None:
        self.stored = stored = StoredLabels(path)
        if stored.sample is None:
            raise InputError(f"{path}: it has no sample yet. Draw one with `feedaudit label`.")
        _check_sampled(stored.answers, stored.sample, path)
        if not (sheets or stored.answers.labels):
            raise InputError(
                f"{path}: it has no stored labels. Name the filled-in sheets after it."
            )
        self.posts = read_posts(path, stored.manifest, "arm", "group", "language", "scored_by")
        shown = self.posts.captions(self.posts.codes(stored.sample))
        reader, self._passed_over = read_sheets(sheets, shown, path)
        erased = {code for code, caption in shown.items() if caption is None}
        self._add = partial(add_sheets, sheets=reader.sheets, erased=erased, options=options)
        self.added, self._draw = self._add(stored), stored.sample.draw
        self.added.warnings += self._passed_over

    def keep(self, result: Validation) -> None:
        """The sheets are added afresh, since others may have answered while the models ran."""
        with changing_labels(self.stored.run) as now:
            if now.sample is None or now.sample.draw != self._draw:
                raise InputError(
                    f"{now.run}: its sample was drawn again meanwhile, so nothing was stored."
                )
            self.added = self._add(now)
            self.added.warnings += self._passed_over
            if now.answers == self.stored.answers:
                now.validation = result
            else:
                self.added.warnings.append(
                    "Other answers arrived meanwhile. They are stored too, but this result is "
                    "without them, so validate again."
                )


def _check_sampled(answers: Answers, sample: Sample, run: Path) -> None:
    codes = {drawn.code for account in sample.accounts.values() for drawn in account.drawn}
    for position, label in enumerate(answers.labels):
        if label.item not in codes:
            raise InputError(
                f"{run / store.FOLDER / store.ANSWERS}: damaged at labels.{position}.item: "
                f"'{shorten(label.item)}' is not in the sample."
            )
