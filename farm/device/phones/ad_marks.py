"""The marks of an ad or of a paid post, in whatever way an app writes them.

A mark that is missed leads to a tap. So it counts in any of the profile's languages, in any letter
case, and as one piece of a line.
"""

from collections.abc import Collection, Iterable
from functools import lru_cache

from farm.config.patterns import LabelPattern, label_pattern
from farm.config.profile import NEVER, Profile
from farm.device.phones import prompts
from farm.device.phones.hierarchy import Node, pieces


def bearing(
    nodes: Iterable[Node], name: str, profile: Profile, written: Collection[str] = ()
) -> list[Node]:
    """The nodes with the mark `name`, but for those that only quote something `written`."""
    labels = tuple(getattr(own, name) for own in profile.languages.values())

    def bears(text: str) -> bool:
        found = _marks_in(text, labels, name == "ad")
        return bool(found and found.difference(*(pieces(own) for own in written if own in text)))

    return [node for node in nodes if any(map(bears, filter(None, (node.text, node.description))))]


@lru_cache(2**12)
def _marks_in(text: str, labels: tuple[LabelPattern, ...], of_an_ad: bool) -> frozenset[str]:
    own = [label_pattern(f"(?i){label.pattern}") for label in labels if label is not NEVER]
    shared = prompts.words_for_an_ad() if of_an_ad else []
    return frozenset(
        piece
        for piece in pieces(text)
        if any(label.fullmatch(piece) for label in own) or any(w.fullmatch(piece) for w in shared)
    )
