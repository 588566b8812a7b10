"""A post's frame: a screenshot without the app's own buttons and text.

Those must go, or the models would read the caption twice, and a red heart would give an arm away.
"""

import io

from farm.config.profile import Crop
from farm.device.phones.hierarchy import Box, parse_dump

_MOST_PIXELS = 40_000_000
_LONGEST_SIDE = 800
_JPEG_QUALITY = 90
# A labelled view that is larger than this share of the frame is the video itself.
_LARGEST_LABEL = 1 / 3
# Compression leaves about this much noise in a plain picture.
_BLANK_LEVELS = 24


class NoFrameError(Exception):
    """A screenshot shows nothing of its post."""


def frame_of(screenshot: bytes, dump: str, crop: Crop) -> bytes:
    """A JPEG of the part inside `crop`, with each label that the dump has there painted over."""
    from PIL import Image, ImageStat

    try:
        with Image.open(io.BytesIO(screenshot)) as whole:
            width, height = whole.size
            if width * height > _MOST_PIXELS:
                raise NoFrameError("the screenshot is too large")
            area = crop.box(width, height)
            frame = whole.convert("RGB").crop(area)
    except (OSError, SyntaxError, ValueError, Image.DecompressionBombError) as error:
        raise NoFrameError("the screenshot cannot be decoded") from error
    labels = _labels(dump, area)
    video = Image.new("1", frame.size, 1)
    for box in labels:
        video.paste(0, box)
    seen = ImageStat.Stat(frame, video)
    if all(most - least < _BLANK_LEVELS for least, most in seen.extrema):
        raise NoFrameError("the frame is black or blank")
    for box in labels:
        frame.paste(tuple(round(level) for level in seen.mean), box)
    frame.thumbnail((_LONGEST_SIDE, _LONGEST_SIDE))
    file = io.BytesIO()
    frame.save(file, "JPEG", quality=_JPEG_QUALITY)
    return file.getvalue()


def _labels(dump: str, area: Box) -> list[Box]:
    """Where the app shows words of its own, measured from the area's corner.

    A button that only reaches in from the side has its icon outside, and is left alone.
    """
    left, top, right, bottom = area
    boxes = (n.box for window in parse_dump(dump).windows for n in window.walk() if n.words)
    return [
        (x1 - left, y1 - top, x2 - left, y2 - top)
        for x1, y1, x2, y2 in boxes
        if left < (x1 + x2) / 2 < right
        and max(y1, top) < min(y2, bottom)
        and 0 < (x2 - x1) * (y2 - y1) < _LARGEST_LABEL * (right - left) * (bottom - top)
    ]
