"""Decoding a media file for the models: its sound, its picture, or a few frames of its video."""

import io
import warnings
from pathlib import Path
from typing import Any, BinaryIO

import av
import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageOps, UnidentifiedImageError

from classifiers.errors import MediaError
from classifiers.senses import Media

SAMPLE_RATE = 16_000
MAX_MINUTES = 65
"""TikTok's longest videos last an hour."""
_CONTAINERS = "mov,mp4,m4a,matroska,webm,ogg,wav,mp3,aac,flac,avi,aiff"
# Before 19, which needs Python 3.12, PyAV refuses a file whose tags are not UTF-8 unless told this.
_ANY_TAGS: dict[str, Any] = (
    {"metadata_errors": "ignore"} if hasattr(av.container.Container, "metadata_errors") else {}
)

MAX_PIXELS = 80_000_000
"""Above what a phone's camera saves."""

# Others, such as EPS, would make Pillow start another program.
_FORMATS = ("JPEG", "PNG", "WEBP", "GIF", "BMP", "TIFF", "AVIF")
_LONGEST_SIDE = 1280
_FRAMES_AT = (0.1, 0.4, 0.7)
_BLACK = 24
_NARROWEST = 0.4
_LEAST_DETAIL = 0.001


def _open(media: Media) -> BinaryIO:
    """Opened here, so that FFmpeg never reads a protocol into a file's name."""
    return io.BytesIO(media) if isinstance(media, bytes) else media.open("rb")


def _container(file: BinaryIO) -> av.container.InputContainer:
    """Playlist formats such as HLS would make the decoder open other files and addresses."""
    container: av.container.InputContainer = av.open(
        file, "r", options={"format_whitelist": _CONTAINERS}, **_ANY_TAGS
    )
    return container


def decode(media: Media) -> NDArray[np.float32]:
    """16 kHz mono samples; empty if the file has no sound track. Raises MediaError."""
    chunks = [np.zeros(0, dtype=np.float32)]
    samples, limit = 0, MAX_MINUTES * 60 * SAMPLE_RATE
    resampler = av.AudioResampler(format="flt", layout="mono", rate=SAMPLE_RATE)
    try:
        with _open(media) as file, _container(file) as container:
            if not container.streams.audio:
                if not container.streams.video:
                    raise MediaError("the media has neither sound nor picture")
                return chunks[0]
            for frame in container.decode(container.streams.audio[0]):
                for converted in resampler.resample(frame):
                    chunks.append(converted.to_ndarray()[0])
                    samples += converted.samples
                if samples > limit:
                    raise MediaError(f"the media is longer than the limit of {MAX_MINUTES} minutes")
            chunks.extend(rest.to_ndarray()[0] for rest in resampler.resample(None))
    except (av.FFmpegError, ValueError, OSError) as error:
        reason = getattr(error, "strerror", None) or error
        raise MediaError(f"the media cannot be decoded: {reason}") from error
    if not samples and len(chunks) == 1:
        raise MediaError("the media cannot be decoded: its sound track is empty")
    return np.clip(np.nan_to_num(np.concatenate(chunks)), -4, 4)


def frames(media: Media) -> list[Image.Image]:
    """The picture, or three frames of a video, without black bars. Raises MediaError.

    Blank frames are left out, so a black screen or a sound file gives none.
    """
    try:
        with _open(media) as file:
            try:
                pictures = [_still(file)]
            except UnidentifiedImageError:
                file.seek(0)
                pictures = _video(file)
    except MediaError:
        raise
    except Image.DecompressionBombError as error:
        raise _too_large() from error
    except Exception as error:  # Decoders raise anything from OSError to SyntaxError.
        reason = getattr(error, "strerror", None) or error
        raise MediaError(f"the picture cannot be decoded: {reason}") from error
    for frame in pictures:
        frame.thumbnail((_LONGEST_SIDE, _LONGEST_SIDE))
    return [frame for frame in map(without_bars, pictures) if not _blank(frame)]


def open_picture(path: Path) -> Image.Image:
    """One frame to show, which is black if the file shows nothing. Raises MediaError."""
    return next(iter(frames(path)), Image.new("RGB", (9, 16)))


def without_bars(picture: Image.Image) -> Image.Image:
    """Bars come in pairs, so a dark sky or words on black keep their surroundings."""
    width, height = picture.size
    box = picture.convert("L").point(lambda level: 255 if level > _BLACK else 0).getbbox()
    if box is None:
        return picture
    x, y = min(box[0], width - box[2]), min(box[1], height - box[3])
    x = min(x, max(0, int(width - _NARROWEST * (height - 2 * y)) // 2))
    y = min(y, max(0, int(height - _NARROWEST * (width - 2 * x)) // 2))
    return picture.crop((x, y, width - x, height - y))


def _blank(picture: Image.Image) -> bool:
    levels = np.asarray(picture, dtype=np.int16)[::2, ::2]
    usual = np.median(levels[::8, ::8], axis=(0, 1)).astype(np.int16)
    return bool((np.abs(levels - usual) > _BLACK).any(axis=2).mean() < _LEAST_DETAIL)


def _too_large() -> MediaError:
    return MediaError(f"the picture is over the limit of {MAX_PIXELS // 10**6} million pixels")


def _still(file: BinaryIO) -> Image.Image:
    with warnings.catch_warnings(action="ignore"), Image.open(file, formats=_FORMATS) as picture:
        if picture.width * picture.height > MAX_PIXELS:
            raise _too_large()
        picture.draft("RGB", (_LONGEST_SIDE, _LONGEST_SIDE))
        upright = ImageOps.exif_transpose(picture)
        if upright.mode.startswith("I;16"):
            upright = upright.point(lambda level: level / 256)
        if upright.has_transparency_data:
            grey = Image.new("RGBA", upright.size, "grey")
            upright = Image.alpha_composite(grey, upright.convert("RGBA"))
        return upright.convert("RGB")


def _video(file: BinaryIO) -> list[Image.Image]:
    with _container(file) as container:
        if not container.streams.video:
            return []
        stream, pictures = container.streams.video[0], []
        if stream.codec_context.width * stream.codec_context.height > MAX_PIXELS:
            raise _too_large()
        start, length = container.start_time or 0, container.duration or 0
        for share in _FRAMES_AT if length else (0,):
            at = start + int(share * length)
            container.seek(at)
            # Seeking stops at the key frame before, which in a short video is always the first.
            frame = None
            for frame in container.decode(stream):
                if frame.time is None or frame.time * av.time_base >= at:
                    break
            if frame is not None:
                pictures.append(frame.to_image().rotate(frame.rotation, expand=True))
    if not pictures:
        raise MediaError("the picture cannot be decoded: the video has no frame")
    return pictures
