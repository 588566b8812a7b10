"""Built-in posts' sound and frames, with which to try a model out."""

import io

from classifiers.senses import Capture
from farm.virtual.catalogue import read_catalogue

_FRAME = (0, 270, 918, 1626)


def sample_captures(capture: Capture, count: int) -> list[bytes]:
    """Each has a voice or words in it, so no model can pass over it as empty."""
    from farm.virtual.pictures import picture_of

    posts = read_catalogue()
    if capture == "sound":
        return [file.read_bytes() for post in posts if (file := post.media_file())][:count]
    frames = []
    for post in [post for post in posts if post.screen_text][:count]:
        picture_of(post).crop(_FRAME).reduce(2).save(jpeg := io.BytesIO(), "JPEG")
        frames.append(jpeg.getvalue())
    return frames
