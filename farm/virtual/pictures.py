"""What a virtual phone's screen looks like: a post's picture or a drawing, and words on top."""

import io
import textwrap
from collections.abc import Sequence
from dataclasses import replace
from functools import cache, lru_cache
from pathlib import Path

from PIL import Image, ImageDraw, ImageFont, ImageOps

from classifiers import MediaError
from classifiers.senses import Capture
from farm.virtual.catalogue import DRAWN, VirtualPost, number, read_catalogue, shipped
from farm.virtual.screens.view import HEIGHT, WIDTH, Window, as_dumped

_SIZE = (WIDTH, HEIGHT)
_WALLS = {"happy": "#ffe9a8", "calm": "#bfe0dc", "sad": "#7f8ca3", "annoyed": "#e8b0a0"}
_DRAWING_CORNER, _DRAWING_SCALE = (80, 720), 7.6
_WORDS_AT = (460, 340)
_BAND_HEIGHT = 380
_FRAME = (0, 270, 918, 1626)
_PEN, _font = ImageDraw.Draw(Image.new("L", (1, 1))), cache(ImageFont.load_default)


def screenshot(windows: Sequence[Window], format: str, playing: VirtualPost | None) -> bytes:
    """The views' words and icons, over the video if one is playing."""
    picture = picture_of(playing) if playing else Image.new("RGB", _SIZE, "#18181c")
    pen, size = ImageDraw.Draw(picture), 26
    for view in (view for _, window in windows for view in window.walk()):
        if view.does == "notice":
            pen.rectangle(view.box, "#18181c")
            size = 64
        elif view.text:
            picture.paste("white", view.box[:2], _lettering(as_dumped(view.text), size))
        elif view.widget == "ImageView":
            pen.ellipse(view.box, "#fe2c55" if view.selected else "#55555c")
    return _encoded(picture, format)


# A run takes a screenshot of every post, and most of its time would go to drawing letters.
@lru_cache(maxsize=256)
def _lettering(text: str, size: int) -> Image.Image:
    """A mask of a view's text."""
    _, _, width, height = _PEN.textbbox((0, 0), text, _font(size))
    mask = Image.new("L", (min(int(width), WIDTH), min(int(height), HEIGHT)))
    ImageDraw.Draw(mask).text((0, 0), text, "white", _font(size))
    return mask


@lru_cache(maxsize=128)
def _outlined(words: str) -> Image.Image:
    """A post's own words, on a clear band as wide as the screen."""
    band = Image.new("LA", (WIDTH, _BAND_HEIGHT))
    ImageDraw.Draw(band).multiline_text(
        (_WORDS_AT[0], 0),
        textwrap.fill(words, 24, max_lines=4),
        "white",
        _font(68),
        anchor="ma",
        align="center",
        spacing=14,
        stroke_width=5,
        stroke_fill="black",
    )
    return band


def sample_captures(capture: Capture, count: int) -> list[bytes]:
    """Built-in posts' sounds or frames, with which to try a model out.

    Each has a voice or words in it, so no model can pass over it as empty.
    """
    posts = read_catalogue()
    if capture == "sound":
        return [file.read_bytes() for post in posts if (file := post.media_file())][:count]
    worded = [post for post in posts if post.screen_text][:count]
    return [_encoded(picture_of(post).crop(_FRAME).reduce(2), "JPEG") for post in worded]


def _encoded(picture: Image.Image, format: str) -> bytes:
    picture.save(file := io.BytesIO(), format)
    return file.getvalue()


def picture_of(post: VirtualPost) -> Image.Image:
    """As large as the screen. With no picture, or one that cannot be read, it is black."""
    if post.picture is None:
        picture = Image.new("RGB", _SIZE)
    else:
        picture = _drawing(post) if post.picture == DRAWN else _from_file(post.picture)
    if post.screen_text:
        words = _outlined(post.screen_text)
        picture.paste(words, (0, _WORDS_AT[1]), words)
    return picture


def _from_file(path: str) -> Image.Image:
    # Imported here, since it loads the video decoder.
    from classifiers.media import open_picture

    try:
        picture = open_picture(Path(path))
    except MediaError:
        return Image.new("RGB", _SIZE)
    # As in the apps, an upright video fills the screen, and any other gets black bars.
    upright = picture.height > 1.5 * picture.width
    return (ImageOps.fit if upright else ImageOps.pad)(picture, _SIZE, Image.Resampling.BILINEAR)


def _drawing(post: VirtualPost) -> Image.Image:
    # Many real videos show only the person who talks, whatever their topic.
    talking = number(replace(post, item_id=post.item_id.partition("~")[0]), "picture", 3) == 0
    drawings = shipped("drawings.yaml")
    shapes = drawings.get("person" if talking else post.category, drawings["person"])
    picture = Image.new("RGB", _SIZE, _WALLS.get(post.mood, "#c9d3dd"))
    pen = ImageDraw.Draw(picture)
    for shape, colour, *numbers in map(str.split, shapes):
        points = [_DRAWING_CORNER[i % 2] + int(n) * _DRAWING_SCALE for i, n in enumerate(numbers)]
        if shape == "line":
            pen.line(points, colour, width=10, joint="curve")
        elif shape == "chord":
            pen.chord(points, 180, 360, colour)
        else:
            getattr(pen, shape)(points, colour)
    return picture
