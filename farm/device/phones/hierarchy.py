"""A uiautomator hierarchy dump, or an Appium page source, as a tree of nodes."""

import re
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, field
from functools import lru_cache

import regex
from lxml import etree

from farm.base.inputs import limits
from farm.config.patterns import LabelPattern
from farm.config.profile import NEVER

Point = tuple[int, int]
Box = tuple[int, int, int, int]
"""Left, top, right and bottom."""

# Apps wrap names in invisible direction marks, and tie words together with invisible joiners.
_MARKS = dict.fromkeys([0x200E, 0x200F, *range(0x202A, 0x202F), *range(0x2060, 0x206A), 0xFEFF])
# So that whoever writes a label need not know which space or apostrophe the app uses.
_PLAIN = str.maketrans("\u00a0\u202f\u2009\n’", "    '")
# Instagram describes some views by the number of a text that it has not looked up.
RESOURCE_NUMBER = re.compile(r"@21\d{8}")
_SEPARATORS = re.compile(r"[·•∙⋅‧・|,;()\n]|: | [-–—/] ")
_BOUNDS = re.compile(r"\[(-?\d{1,9}),(-?\d{1,9})\]\[(-?\d{1,9}),(-?\d{1,9})\]")


class DumpError(ValueError):
    """The text is not a whole hierarchy dump."""


@dataclass(frozen=True, slots=True, eq=False)
class Node:
    """One view in a dump. `words` are its text and description, as labels are matched to them.
    If one of those has several lines, `lines` holds each."""

    id: str = ""
    text: str = ""
    description: str = ""
    words: tuple[str, ...] = ()
    package: str = ""
    selected: bool = False
    bounds: str = ""
    children: list["Node"] = field(default_factory=list)
    widget: str = ""
    lines: tuple[str, ...] = ()

    def walk(self, *, without: Iterable["str | Node | None"] = ()) -> Iterator["Node"]:
        """This node and those below it, leaving out the subtrees and ids in `without`."""
        left_out = set(without)
        stack = [self]
        while stack:
            node = stack.pop()
            if node.id not in left_out and node not in left_out:
                yield node
                stack.extend(reversed(node.children))

    def says(self, label: LabelPattern) -> regex.Match[str] | None:
        for words in self.words:
            if match := label.fullmatch(words):
                return match
        return None

    @property
    def is_sentence(self) -> bool:
        """Longer than most names, and than the entries of a menu."""
        return any(words.count(" ") > 1 for words in self.words)

    @property
    def box(self) -> Box:
        return _box(self.bounds)

    @property
    def width(self) -> int:
        return self.box[2] - self.box[0]

    @property
    def height(self) -> int:
        return self.box[3] - self.box[1]

    def level_in(self, window: "Node") -> float:
        """How far down its middle lies, as a share of the window's height."""
        return ((self.box[1] + self.box[3]) / 2 - window.box[1]) / max(window.height, 1)

    def covers(self, point: Point) -> bool:
        left, top, right, bottom = self.box
        return left <= point[0] < right and top <= point[1] < bottom

    def at(self, across: float = 0.5, down: float = 0.5) -> Point | None:
        """A point inside the node, or None if it takes up no room."""
        left, top, right, bottom = self.box
        x, y = round(left + (right - left) * across), round(top + (bottom - top) * down)
        # uiautomator2 reads a coordinate below 1 as a share of the screen.
        return (x, y) if right > left and bottom > top and x >= 1 and y >= 1 else None


@dataclass(frozen=True)
class Hierarchy:
    """A whole dump. `windows` are the app's and any others that were merged in, in no order."""

    windows: list[Node]
    upright: bool

    @property
    def packages(self) -> frozenset[str]:
        return frozenset(window.package for window in self.windows)


@lru_cache(maxsize=2**10)
def _box(bounds: str) -> Box:
    match = _BOUNDS.fullmatch(bounds)
    left, top, right, bottom = map(int, match.groups()) if match else (0, 0, 0, 0)
    return left, top, right, bottom


def plain(text: str) -> str:
    """As labels are matched against it. Each character keeps its place."""
    return text.translate(_PLAIN)


def saying(nodes: Iterable[Node], label: LabelPattern | re.Pattern[str]) -> list[Node]:
    if label is NEVER:
        return []
    matches = label.fullmatch
    return list(dict.fromkeys(node for node in nodes for words in node.words if matches(words)))


def with_line(nodes: Iterable[Node], labels: Collection[LabelPattern]) -> list[Node]:
    """The nodes that say several lines, of which one is among these labels."""
    return [
        node
        for node in nodes
        if node.lines and any(label.fullmatch(line) for label in labels for line in node.lines)
    ]


def pieces(text: str) -> set[str]:
    """What stands between its separators, as in "Example Shop · Sponsored"."""
    return {plain(piece).strip() for piece in _SEPARATORS.split(text)} - {""}


def only_place(nodes: list[Node]) -> Point | None:
    """Where to tap. A label that stands in two places has none: one may be a contact's name."""
    return nodes[0].at() if nodes and {*nodes} <= {*nodes[0].walk()} else None


def parse_dump(dump: str) -> Hierarchy:
    if len(dump) > limits.DUMP_BYTES:
        raise DumpError(f"it is larger than the limit of {limits.in_words(limits.DUMP_BYTES)}")
    if dump.count("<") - dump.count("</") - dump.count("<?") - 1 > limits.DUMP_NODES:
        raise DumpError(f"it is over the limit of {limits.DUMP_NODES:,} nodes")
    if "<!DOCTYPE" in dump:
        raise DumpError("it declares a document type or entities, which no phone's dump does")
    # `adb exec-out uiautomator dump /dev/tty` adds a line of its own after the dump.
    dump = dump.rstrip().removesuffix("UI hierchary dumped to: /dev/tty")
    parser = etree.XMLParser(resolve_entities=False, no_network=True, encoding="utf-8")
    try:
        root = etree.fromstring(dump.lstrip().encode("utf-8", "replace"), parser)
    except etree.XMLSyntaxError as error:
        raise DumpError(f"it is cut off or not XML ({error.msg})") from error
    if root.tag != "hierarchy":
        raise DumpError(f"its root is <{root.tag}>, not <hierarchy>")
    return Hierarchy(_children(root), upright=root.get("rotation", "0") == "0")


def _children(parent: etree._Element) -> list[Node]:
    return [
        _node(element)
        # Appium names each element after its class.
        for element in parent.iterchildren(etree.Element)
        if "false" not in (element.get("visible-to-user"), element.get("displayed"))
    ]


def _node(element: etree._Element) -> Node:
    text, description = element.get("text", ""), element.get("content-desc", "")
    words: tuple[str, ...] = ()
    lines: tuple[str, ...] = ()
    if text or description:
        text, description = text.translate(_MARKS).strip(), description.translate(_MARKS).strip()
        description = "" if RESOURCE_NUMBER.fullmatch(description) else description
        words = tuple(plain(said) for said in (text, description) if said)
        if "\n" in text or "\n" in description:
            lines = tuple(plain(line.strip()) for line in f"{text}\n{description}".split("\n"))
    return Node(
        element.get("resource-id", "").rpartition("/")[2],
        text,
        description,
        words,
        element.get("package", ""),
        "true" in (element.get("selected"), element.get("checked")),
        element.get("bounds", ""),
        _children(element),
        element.get("class", element.tag).rpartition(".")[2],
        lines,
    )
