"""Finding the page that a feed shows, among pages that are preloaded or sliding past."""

from collections.abc import Callable, Collection, Iterator

from farm.config.profile import Ids
from farm.device.phones.hierarchy import Node

_PAGER_WIDGETS = ("ViewPager", "RecyclerView")
# A page that shows less than this share of its height is not on screen.
_SLIVER = 0.01
# The bars of tabs lie within this share of the top and of the bottom.
_BARS = 0.12


def drop_hidden_pages(window: Node, ids: Ids) -> None:
    """The next page can be in the dump already, with no height or beyond the edge."""
    for parent in window.walk():
        pager = is_pager(parent, ids)
        parent.children[:] = [
            child
            for child in parent.children
            if not ((pager and child.children) or child.id == ids.item)
            or _share_shown(child, parent if parent.at() else child) > _SLIVER
        ]


def known_pages(window: Node, ids: Ids) -> list[Node]:
    """Each item that has the app's id for one, together with its buttons."""
    pagers = [node for node in window.walk() if node.id == ids.pager]
    outside = [node for node in window.walk(without=pagers) if node.id == ids.item]
    return outside + [p for p in pagers for node in p.walk() if node.id == ids.item]


def is_sliding(window: Node, page: Node, ids: Ids) -> bool:
    """Whether the page shares its pager with another, which need not have an id."""
    pagers = (node for node in window.walk() if is_pager(node, ids) and len(node.children) > 1)
    return any(
        (pager is page or page in pager.children or pager in page.children)
        and all(_share_shown(child, pager) < 1 - _SLIVER for child in pager.children)
        for pager in pagers
    )


def unknown_page(window: Node, ids: Ids, is_tab: Callable[[Node], bool]) -> Node | None:
    """Whatever stands between the bars of tabs. None while nothing has loaded there."""
    parts = list(apart_from(window, is_tab))
    for node in (node for part in parts for node in part.walk()):
        if is_pager(node, ids) and node.children and _share_shown(node, window) > 1 / 2:
            return node
    between = [
        part
        for part in parts
        if any(node.words and not in_a_bar(node, window) for node in part.walk())
    ]
    return Node(bounds=window.bounds, children=between) if between else None


def in_a_bar(node: Node, window: Node) -> bool:
    return not _BARS < node.level_in(window) < 1 - _BARS


def lists_around(node: Node, marks: Collection[Node], ids: Ids) -> Iterator[Node]:
    """The innermost list or pager around each of the marks."""
    lists = [part for part in node.walk() if is_pager(part, ids)]
    for one in lists:
        if any(part in marks for part in one.walk(without=set(lists) - {one})):
            yield one


def drawn_over(window: Node, under: Node) -> list[Node]:
    """What is said in front of a node: Android draws views in their order in the dump."""
    nodes = list(window.walk())
    later = nodes[nodes.index(under) + sum(1 for _ in under.walk()) :]
    return [node for node in later if node.words]


def apart_from(node: Node, unwanted: Callable[[Node], bool]) -> Iterator[Node]:
    """The largest subtrees that hold no unwanted node."""
    if not any(map(unwanted, node.walk())):
        yield node
    elif not unwanted(node):
        for child in node.children:
            yield from apart_from(child, unwanted)


def is_pager(node: Node, ids: Ids) -> bool:
    return node.id in ("viewpager", ids.pager) or node.widget in _PAGER_WIDGETS


def _share_shown(node: Node, within: Node) -> float:
    (left, top, right, bottom), outer = node.box, within.box
    if min(right, outer[2]) <= max(left, outer[0]):
        return 0
    return (min(bottom, outer[3]) - max(top, outer[1])) / max(within.height, 1)
