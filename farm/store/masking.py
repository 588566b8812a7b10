"""Taking out of a post's text whatever names or reaches a person. Exports and reports share it."""

import re
from collections.abc import Callable
from functools import lru_cache
from typing import TYPE_CHECKING

from farm.store.names import MARKS, WORD, KnownNames, NamePattern, spellings

if TYPE_CHECKING:
    # A phone's actor masks too, and has no room for pyarrow.
    from farm.store.steps.dataset import Dataset

Replace = Callable[[str, str], str]
"""From a kind ("user", "link", "post" or "phone") and what was written, to what stands for it."""

# The same for everyone: an advertiser's name may be kept, and must not lead to a pseudonym.
_CREATOR = "[creator]"
# Marks past the first plane are slow to test, so they are looked for only after an at sign.
_HANDLE = WORD + "".join(mark for mark in MARKS if mark > "\uffff")
_DOMAIN = r"(?<![\w.@-])(?:[a-z0-9-]+\.)+"
_NAMING = re.compile(
    rf"(?P<mail>(?<![{WORD}.+-])[{WORD}.+-]+[@＠﹫](?:[{WORD}-]+\.)+[^\W\d_]{{2,}}\b"
    # A screen may cut a caption short in the middle of an address.
    r"|(?<![a-z0-9_.+#-])[a-z0-9_.+-]{3,64}[@＠﹫][\w.-]*(?=…|$))"
    rf'|(?P<link>(?:https?://|www\.)[^\s<>"]+|{_DOMAIN}(?:[a-z]{{2,6}}/\S+|(?:com|net|org|io|tv)\b))'
    rf"|[@＠﹫](?P<user>[{_HANDLE}.-]*[{_HANDLE}])"
    r"|(?P<post>(?<!\d)\d{19}(?!\d))"
    r"|(?P<phone>\+?\(?\d(?:[ \u00a0()./\u2010-\u2013-]{0,3}\d){6,})",
    re.IGNORECASE,
)
# Few texts could hold any of those, and this finds them far faster.
_MAY_NAME = re.compile(r"[@＠﹫/]|\.\w|\d\D{0,3}\d")
_DATE_OR_AMOUNT = re.compile(
    r"(19|20)\d\d([-./]\d\d?){2}|(\d\d?[-./]){2}(19|20)\d\d|(19|20)\d\d\D{1,3}(19|20)\d\d"
    r"|[1-9]\d{0,2}[ .]?\d{3}[ .]?000"
)


def _left_out(kind: str, written: str) -> str:
    return "@…" if kind == "user" else f"[{kind}]"


class Masking:
    """Masks mentions, addresses, links, posts' ids, phone numbers and the dataset's creators."""

    def __init__(self, dataset: "Dataset | None", replace: Replace = _left_out) -> None:
        posts: set[tuple[str | None, str | None]] = set()
        if dataset is not None:
            table = dataset.read(["step"], ["author", "sound"])
            posts = set(zip(table.texts("author"), table.texts("sound"), strict=True))
        self._known = KnownNames(name for post in posts for name in _spellings(*post))
        self._replace = replace

    def text(self, text: str, author: str | None, sound: str | None) -> str:
        """The author's own name goes in any form, even if it is also an everyday word."""
        names = self._known.possibly_in(text, _spellings(author, sound))
        spans = _pattern(names).spans(text) if names else []
        parts, end = [], 0
        for match in _NAMING.finditer(text) if _MAY_NAME.search(text) else ():
            if match["phone"] and _DATE_OR_AMOUNT.fullmatch(match["phone"].lstrip("(")):
                continue
            kind = "user" if match["mail"] else str(match.lastgroup)
            written = match["user"] or match[0]
            parts += [_without(spans, text, end, match.start()), self._replace(kind, written)]
            end = match.end()
        return "".join([*parts, _without(spans, text, end, len(text))])


def _without(spans: list[tuple[int, int]], text: str, start: int, end: int) -> str:
    """That stretch of the text. A name may begin before it, as in "@Jane Doe"."""
    kept = []
    for first, last in spans:
        if first < end and last > start and start < end:
            kept.append(text[start : max(first, start)])
            start = min(last, end)
    return _CREATOR.join([*kept, text[start:end]])


@lru_cache(maxsize=2**16)
def _spellings(author: str | None, sound: str | None) -> frozenset[str]:
    return frozenset(spellings(author, sound) if author and author.strip() else ())


_pattern = lru_cache(maxsize=2**12)(NamePattern)


def numbered(kind: str, names: set[str]) -> dict[str, str]:
    """New names in the same order, so that a test which draws at random gives the same figures."""
    return {name: f"{kind}-{n:0{len(str(len(names)))}}" for n, name in enumerate(sorted(names), 1)}
