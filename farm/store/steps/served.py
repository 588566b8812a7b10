"""Which posts each account was served in the window: their creators, identities and words."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy.sparse import csr_array

from farm.base.inputs.table import Table
from farm.store.steps.feeds import Floats, Whole

POST_COLUMNS = ("author", "fingerprint", "item_id", "caption")

_MOST_TERMS = 2000
# A term that few creators use could be a name, and a report names nobody.
_LEAST_CREATORS = 3
_LEAST_POSTS = 5
# Mentions, links and addresses, also where an export has put pseudonyms in their place.
_NAMING = r"\S*[@＠/]\S*|www\.\S+"
_CUT_SHORT = r"\S*(…|\.\.\.)\s*$"
_NOT_A_WORD = r"[^\pL\pM\pN_#]+"
_TERM = r"^#[\pL\pM\pN_]{2,40}$|^\pL[\pL\pM]{2,39}$"


@dataclass(frozen=True)
class Served:
    """The posts in every window. `spans` has each account's rows of `table`, oldest first."""

    table: Table
    spans: Mapping[str, range]

    @cached_property
    def creators(self) -> dict[str, Whole]:
        """For each account, a number for each post's creator. Posts that name none are left out."""
        return self._by_account(self._numbered("author"))

    @cached_property
    def posts(self) -> dict[str, Whole]:
        """Likewise a number for each post, which is the same wherever the post was shown."""
        numbers = max(map(self._numbered, ("fingerprint", "item_id")), key=lambda n: (n >= 0).sum())
        return self._by_account(numbers)

    @cached_property
    def terms(self) -> tuple[list[str], dict[str, Floats]]:
        """The commonest hashtags and words, and the share of each account's posts that has each."""
        texts = pc.utf8_lower(pc.utf8_normalize(self._text("caption"), "NFKC"))
        for pattern, blank in ((_NAMING, " "), (_CUT_SHORT, ""), ("#", " #"), (_NOT_A_WORD, " ")):
            texts = pc.replace_substring_regex(texts, pattern, blank)
        words = pc.ascii_split_whitespace(texts)
        coded = pc.list_flatten(words).dictionary_encode()
        places = pc.list_parent_indices(words).to_numpy(), coded.indices.to_numpy()
        shape = len(self.table), len(coded.dictionary)
        has = csr_array((np.ones(len(coded), dtype=bool), places), shape=shape)
        posts = has.sum(axis=0)
        usable = pc.match_substring_regex(coded.dictionary, _TERM).to_numpy(zero_copy_only=False)
        usable &= posts >= _LEAST_POSTS
        if (creators := self._numbered("author")).max(initial=-1) >= 0:
            rows, terms = has.nonzero()
            by = (np.ones(len(rows), dtype=bool), (creators[rows] + 1, terms))
            usable &= csr_array(by, shape=(len(creators) + 1, shape[1])).sum(0) >= _LEAST_CREATORS
        kept = np.flatnonzero(usable)
        names = np.array(coded.dictionary.take(kept).to_pylist(), dtype=str)
        order = np.lexsort((names, -posts[kept]))[:_MOST_TERMS]
        has = has[:, kept[order]]
        shares = {a: has[s.start : s.stop].sum(axis=0) / len(s) for a, s in self.spans.items() if s}
        return names[order].tolist(), shares

    def _text(self, column: str) -> pa.Array:
        if column not in self.table or pa.types.is_nested(self.table.columns[column].type):
            return pa.repeat("", len(self.table))
        texts = self.table.columns[column].cast(pa.string()).combine_chunks()
        return pc.utf8_trim_whitespace(texts.fill_null(""))

    def _numbered(self, column: str) -> Whole:
        """The same number for the same text, and -1 for none."""
        texts = self._text(column)
        numbers = texts.dictionary_encode().indices.to_numpy().astype(np.int64)
        return np.where(pc.equal(texts, "").to_numpy(zero_copy_only=False), -1, numbers)

    def _by_account(self, numbers: Whole) -> dict[str, Whole]:
        own = {account: numbers[span.start : span.stop] for account, span in self.spans.items()}
        return {account: known[known >= 0] for account, known in own.items()}
