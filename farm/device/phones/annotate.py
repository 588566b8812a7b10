"""What was read from a screen, drawn over its screenshot."""

import io

from PIL import Image, ImageDraw, ImageFont

from farm.config.profile import MARKERS
from farm.device.phones.hierarchy import parse_dump
from farm.device.phones.screen import STOPS, Screen

_FOUND, _MARKER, _REST = "#00c853", "#ff3d00", "#9e9e9e"
_MARKERS = (*MARKERS, "live", "photo", *STOPS)
_LARGEST = 8192


def annotate(screen: Screen, screenshot: bytes | None) -> Image.Image:
    """Without a screenshot, the dump's own texts are drawn in their places.

    Raises OSError for a screenshot that is not a picture.
    """
    windows = parse_dump(screen.dump).windows
    width, height = (
        min(max([1, *(window.box[side] for window in windows)]), _LARGEST) for side in (2, 3)
    )
    font = ImageFont.load_default(max(width // 40, 10))
    if screenshot is None:
        picture = Image.new("RGB", (width, height), "#212121")
    else:
        picture = Image.open(io.BytesIO(screenshot)).convert("RGB")
        # By width alone, since a window leaves out the navigation bar.
        picture = picture.resize((width, max(picture.height * width // picture.width, 1)))
    pen = ImageDraw.Draw(picture)
    if screenshot is None:
        for node in (node for window in windows for node in window.walk() if node.text):
            pen.text(node.box[:2], node.words[0][:60], _REST, font)
    for name, (left, top, right, bottom) in screen.boxes.items():
        if right > left and bottom > top:
            colour = _MARKER if name in _MARKERS else _FOUND
            label = f"{name} (on)" if name in screen.done else name
            pen.rectangle((left, top, right, bottom), outline=colour, width=4)
            pen.rectangle(pen.textbbox((right, bottom), label, font, "rd"), colour)
            pen.text((right, bottom), label, "black", font, "rd")
    if screen.swipe:
        pen.line(screen.swipe, _FOUND, 4)
        pen.text(screen.swipe[0], "swipe", _FOUND, font)
    return picture
