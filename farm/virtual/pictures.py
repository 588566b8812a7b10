"""What a virtual post looks like: its catalogue's picture or a drawing, and its words on top."""

import functools
import textwrap
from dataclasses import replace
from pathlib import Path
from typing import Any

from PIL import Image, ImageDraw, ImageFont, ImageOps

from classifiers import MediaError
from farm.base.inputs.yaml_file import read_yaml
from farm.virtual.catalogue import DRAWN, VirtualPost, number
from farm.virtual.screens.view import HEIGHT, WIDTH

_SIZE = (WIDTH, HEIGHT)
_WALLS = {"happy": "#ffe9a8", "calm": "#bfe0dc", "sad": "#7f8ca3", "annoyed": "#e8b0a0"}
_DRAWING_CORNER, _DRAWING_SCALE = (80, 720), 7.6
_WORDS_AT = (460, 340)


def picture_of(post: VirtualPost) -> Image.Image:
    """As large as the screen. With no picture, or one that cannot be read, it is black."""
    if post.picture is None:
        picture = Image.new("RGB", _SIZE)
    else:
        picture = _drawing(post) if post.picture == DRAWN else _from_file(post.picture)
    if post.screen_text:
        ImageDraw.Draw(picture).multiline_text(
            _WORDS_AT,
            textwrap.fill(post.screen_text, 24, max_lines=4),
            "white",
            ImageFont.load_default(68),
            anchor="ma",
            align="center",
            spacing=14,
            stroke_width=5,
            stroke_fill="black",
        )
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
    shapes = _drawings().get("person" if talking else post.category, _drawings()["person"])
    picture = Image.new("RGB", _SIZE, _WALLS.get(post.mood, "#c9d3dd"))
    pen = ImageDraw.Draw(picture)
    for shape, colour, *numbers in map(str.split, shapes):
        points = [_DRAWING_CORNER[i % 2] + int(n) * _DRAWING_SCALE for i, n in enumerate(numbers)]
        if shape == "line":
            pen.line(points, colour, width=10, joint="curve")
        elif shape == "chord":
            pen.chord(points, 180, 360, colour)
        else:
            {"ellipse": pen.ellipse, "rectangle": pen.rectangle, "polygon": pen.polygon}[shape](
                points, colour
            )
    return picture


@functools.cache
def _drawings() -> Any:
    return read_yaml(Path(__file__).with_name("drawings.yaml")).data
