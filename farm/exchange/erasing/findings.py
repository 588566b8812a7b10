"""What an erasure removes and leaves, in counts and examples."""

from collections.abc import Iterable
from dataclasses import dataclass, field

from farm.base.errors import shorten
from farm.exchange.erasing.creator import Creators, Values, posted
from farm.store.columns import OTHER_COLUMNS

_EXAMPLES = 5
_AROUND = 30


@dataclass(kw_only=True)
class Erased:
    """What an erasure removes: the creator's `steps`, and the other steps that are `mentions`.

    `doubtful` steps have the name where it may be an ordinary word, and are left as they are.
    `edited` names the sheets, detectors and logs that change, and `removed` the reports that go.
    `unchecked` names the files that are not the run's own, or in which a user wrote of the creator.
    """

    steps: int = 0
    mentions: int = 0
    doubtful: int = 0
    files_removed: int = 0
    cache_entries: int = 0
    edited: list[str] = field(default_factory=list)
    removed: list[str] = field(default_factory=list)
    unchecked: list[str] = field(default_factory=list)
    examples: dict[str, list[str]] = field(
        default_factory=lambda: {"steps": [], "mentions": [], "doubtful": []}
    )
    final_hash: str | None = None

    @property
    def finds_anything(self) -> bool:
        return any((self.steps, self.mentions, self.files_removed, self.edited, self.removed))

    def add_examples(self, creators: Creators, values: Values, *, own: bool) -> bool:
        """From a row or a record. Return whether it has a doubtful word."""
        doubtful = False
        for key, text in posted(values):
            if own:
                self._add(
                    "steps",
                    [shorten(text, 3 * _AROUND)] if key not in ("sound", OTHER_COLUMNS) else [],
                )
                continue
            mentions = creators.mentions(text, key == "sound", True)
            sure = [mention for mention in mentions if mention.sure]
            for start, end, is_sure in mentions:
                if is_sure or not any(one.start < end and start < one.end for one in sure):
                    around = text[max(start - _AROUND, 0) : end + _AROUND]
                    self._add("mentions" if is_sure else "doubtful", [" ".join(around.split())])
                    doubtful |= not is_sure
        return doubtful

    def _add(self, kind: str, texts: Iterable[str]) -> None:
        self.examples[kind] = list(dict.fromkeys([*self.examples[kind], *texts]))[:_EXAMPLES]
