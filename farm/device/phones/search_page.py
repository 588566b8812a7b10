"""An app's search page: the field for a query, the results under it, and the app's notices."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from farm.config.items import DISCLOSURES
from farm.config.patterns import LabelPattern, time_limit
from farm.config.profile import Labels, Profile
from farm.device.phones.ad_marks import bearing
from farm.device.phones.hierarchy import Node, Point, only_place, parse_dump, saying

NOTICES = ("blocked", "help", "empty")

# Shares of the window's height. A field any lower could be for a comment or a message.
_FIELD_ABOVE, _TABS_ABOVE = 0.2, 0.3
# A column of results is narrower than this share of the window.
_COLUMN = 0.6


@dataclass(frozen=True, kw_only=True)
class SearchPage:
    """What one look at an app's search page showed.

    `first` opens the first result that is not marked as an ad or as paid. `videos_tab` is given
    only while another tab is selected.
    """

    field: Point
    typed: str
    videos_tab: Point | None
    first: Point | None
    notices: frozenset[str]


def marked(nodes: Iterable[Node], label: LabelPattern) -> list[Node]:
    """The nodes with this label. A search's label may also match an id, written as `id/NAME`."""
    return [node for node in nodes if node.says(label) or label.fullmatch(f"id/{node.id}")]


def within_results(window: Node, label: LabelPattern) -> set[Node]:
    """The results and all that their tiles show: a creator's name, and subtitles on the picture."""
    results = set(marked(window.walk(), label))
    tiles = (
        node
        for node in window.walk()
        if node in results
        or (0 < node.width < _COLUMN * window.width and not results.isdisjoint(node.walk()))
    )
    return {part for tile in tiles for part in tile.walk()}


def search_field(window: Node) -> Node | None:
    top, bottom = window.box[1], window.box[3]
    fields = (node for node in window.walk() if node.widget == "EditText")
    return next((n for n in fields if n.box[3] - top < _FIELD_ABOVE * (bottom - top)), None)


@time_limit()
def read_search_page(dump: str, profile: Profile, labels: Labels) -> SearchPage | None:
    """None for any other screen, and for a profile that cannot search."""
    windows = [w for w in parse_dump(dump).windows if w.package in profile.packages]
    search = labels.search
    for window in windows:
        if search and (field := search_field(window)) and (place := field.at()):
            nodes = [node for node in window.walk() if node is not field]
            results = sorted(marked(nodes, search.result), key=lambda node: node.box[1::-1])
            # Creators write what is in and under a result, so none of it may pass for a notice.
            top = results[0].box[1] if results else window.box[3]
            written = within_results(window, search.result)
            above = [node for node in nodes if node.box[3] <= top and node not in written]
            bar = [node for node in above if node.box[3] < _TABS_ABOVE * window.box[3]]
            tabs = saying(bar, search.videos_tab)
            below = max(node.box[3] for node in (field, *tabs))
            return SearchPage(
                field=place,
                typed=field.text,
                videos_tab=None if any(tab.selected for tab in tabs) else only_place(tabs),
                first=next(_ways_in(window, results, profile, labels, below), None),
                notices=frozenset(name for name in NOTICES if saying(above, getattr(search, name))),
            )
    return None


def _ways_in(
    window: Node, results: list[Node], profile: Profile, labels: Labels, below: int
) -> Iterator[Point]:
    """A point on each result's picture. Its caption has links, and its creator's name a profile."""
    for result in results:
        tile = list(_tile(window, result, set(results) - {result}).walk())
        beside = [node for node in tile if node is not result]
        if any(
            saying(tile, getattr(labels, name)) or bearing(beside, name, profile)
            for name in ("ad", *DISCLOSURES)
        ):
            continue
        left, top, right, bottom = result.box
        is_caption = bottom - top < result.width
        y = top - result.width // 2 if is_caption else top + (bottom - top) // 3
        if y > below and right > left:
            yield (left + right) // 2, y


def _tile(node: Node, result: Node, others: set[Node]) -> Node:
    """The largest subtree that holds this result and no other."""
    if node is result or others.isdisjoint(node.walk()):
        return node
    return _tile(next(child for child in node.children if result in child.walk()), result, others)
