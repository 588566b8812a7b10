"""A tree of views, and what uiautomator makes of it: a dump or a screenshot."""

import io
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from typing import TYPE_CHECKING
from xml.sax.saxutils import escape

if TYPE_CHECKING:
    from PIL.Image import Image

WIDTH, HEIGHT = 1080, 2168

Box = tuple[int, int, int, int]

SCREEN: Box = (0, 0, WIDTH, HEIGHT)

# Android's dumper writes a dot for each UTF-16 unit that XML cannot hold.
_UNWRITABLE = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x84\x86-\x9f\ud800-\udfff\ufffe\uffff]")
_ASTRAL = re.compile("[\U00010000-\U0010ffff]")
_ENTITIES = {'"': "&quot;", "\n": "&#10;"}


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


def dump(windows: Sequence[Window], *, depth: int, rotation: int) -> str:
    nodes = "".join(_node(view, 0, package, depth) for package, view in windows)
    return (
        "<?xml version='1.0' encoding='UTF-8' standalone='yes' ?>\r\n"
        f'<hierarchy rotation="{rotation}"' + (f">{nodes}</hierarchy>" if nodes else " />")
    )


def screenshot(windows: Sequence[Window], format: str, video: "Image | None") -> bytes:
    """The views' words and icons, over the video if one is showing."""
    from PIL import ImageDraw, ImageFont
    from PIL.Image import new

    picture = video or new("RGB", (WIDTH, HEIGHT), "#18181c")
    pen, font = ImageDraw.Draw(picture), ImageFont.load_default(26)
    for view in (view for _, window in windows for view in window.walk()):
        if view.does == "notice":
            pen.rectangle(view.box, "#18181c")
            font = ImageFont.load_default(64)
        elif view.text:
            pen.text(view.box[:2], _written(view.text), "white", font)
        elif view.widget == "ImageView":
            pen.ellipse(view.box, "#fe2c55" if view.selected else "#55555c")
    file = io.BytesIO()
    picture.save(file, format)
    return file.getvalue()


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
    return escape(_written(text), _ENTITIES)


def _written(text: str) -> str:
    return text and _UNWRITABLE.sub(".", _ASTRAL.sub("..", text))
