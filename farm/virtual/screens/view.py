"""A tree of views, the plain ones that Android and every app have, and their dump."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from xml.sax.saxutils import escape

WIDTH, HEIGHT = 1080, 2168

Box = tuple[int, int, int, int]

SCREEN: Box = (0, 0, WIDTH, HEIGHT)

# Android's dumper writes a dot for each UTF-16 unit that XML cannot hold.
_UNWRITABLE = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x84\x86-\x9f\ud800-\udfff\ufffe\uffff]")
_ASTRAL = re.compile("[\U00010000-\U0010ffff]")
_ENTITIES = {'"': "&quot;", "\n": "&#10;"}

_SYSTEM = "com.android.systemui"


@dataclass
class View:
    """One view on screen. `does` is what a tap does; a dump shows only that it is clickable."""

    widget: str
    box: Box
    children: list["View"] = field(default_factory=list)
    id: str = ""
    text: str = ""
    description: str = ""
    selected: bool = False
    does: str | None = None

    def hit(self, x: float, y: float) -> str | None:
        left, top, right, bottom = self.box
        if not (left <= x < right and top <= y < bottom):
            return None
        return next(filter(None, (c.hit(x, y) for c in reversed(self.children))), self.does)

    def walk(self) -> Iterator["View"]:
        yield self
        for child in self.children:
            yield from child.walk()

    def nested(self, levels: int) -> "View":
        return View("FrameLayout", self.box, [self]).nested(levels - 1) if levels else self


Window = tuple[str, View]
"""A package, and the root of its window."""


def whole_screen(*views: View, does: str | None = None) -> View:
    return View("FrameLayout", SCREEN, list(views), does=does)


def status_bar() -> Window:
    clock = View("TextView", (40, 20, 160, 70), id="clock", text="9:00")
    return _SYSTEM, View("FrameLayout", (0, 0, WIDTH, 88), [clock])


def shade() -> Window:
    text = View("TextView", (40, 300, 1040, 1900), text="System update available")
    return _SYSTEM, whole_screen(text, does="shade")


def launcher(app: str) -> Window:
    icon = View("TextView", (60, 1900, 260, 2100), text=app)
    return "com.google.android.apps.nexuslauncher", whole_screen(icon)


def notice(text: str) -> View:
    """A screen of the app's own that covers the feed, such as a challenge."""
    return whole_screen(View("TextView", (90, 800, 990, 900), text=text), does="notice")


def dialog(text: str, agree: str, decline: str) -> View:
    return whole_screen(
        View("TextView", (140, 900, 940, 1000), text=text),
        View("Button", (140, 1050, 940, 1170), text=agree, does="agree"),
        View("Button", (140, 1200, 940, 1320), text=decline, does="dismiss"),
        does="notice",
    )


def promotion(text: str, agree: str) -> View:
    """A sheet with no button that declines it."""
    views = [
        View("TextView", (60, 1300, 1020, 1500), text=text),
        View("Button", (60, 1950, 1020, 2070), text=agree, does="agree"),
    ]
    return whole_screen(View("ViewGroup", (0, 1100, WIDTH, HEIGHT), views), does="notice")


def tabs(names: dict[str, str], current: str, box: Box) -> View:
    """`names` maps what each tab does to its label."""
    left, top, right, bottom = box
    width = (right - left) // len(names)
    views = []
    for i, (does, name) in enumerate(names.items()):
        place, on = (left + i * width, top, left + (i + 1) * width, bottom), does == current
        label = View("TextView", place, text=name, selected=on)
        views.append(View("LinearLayout", place, [label], description=name, selected=on, does=does))
    return View("LinearLayout", box, views)


def dump(windows: Sequence[Window], *, depth: int, rotation: int) -> str:
    nodes = "".join(_node(view, 0, package, depth) for package, view in windows)
    return (
        "<?xml version='1.0' encoding='UTF-8' standalone='yes' ?>\r\n"
        f'<hierarchy rotation="{rotation}"' + (f">{nodes}</hierarchy>" if nodes else " />")
    )


def _node(view: View, index: int, package: str, depth: int) -> str:
    below = enumerate(view.children) if depth else ()
    children = "".join(_node(child, i, package, depth - 1) for i, child in below)
    left, top, right, bottom = view.box
    resource = f"{package}:id/{view.id}" if view.id else ""
    return (
        f'<node index="{index}" text="{_escaped(view.text)}" resource-id="{resource}" '
        f'class="android.widget.{view.widget}" package="{package}" '
        f'content-desc="{_escaped(view.description)}" '
        f'clickable="{str(view.does is not None).lower()}" enabled="true" '
        f'selected="{str(view.selected).lower()}" visible-to-user="true" '
        f'bounds="[{left},{top}][{right},{bottom}]">{children}</node>'
    )


@lru_cache(maxsize=1024)
def _escaped(text: str) -> str:
    return escape(as_dumped(text), _ENTITIES)


def as_dumped(text: str) -> str:
    return text and _UNWRITABLE.sub(".", _ASTRAL.sub("..", text))
