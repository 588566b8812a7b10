"""What is taken from a picture or a video before any model sees it."""

import io
import struct
import zlib

import av
import pytest
from PIL import Image, ImageDraw

from classifiers import MediaError
from classifiers.media import decode, frames
from tests.command import ROOT


def saved(picture, kind="PNG", **options):
    picture.save(data := io.BytesIO(), kind, **options)
    return data.getvalue()


def sign(words, size=(360, 640), ground="white", ink="black"):
    picture = Image.new("RGB", size, ground)
    ImageDraw.Draw(picture).text((30, size[1] // 3), words, fill=ink, font_size=44)
    return picture


def film(pictures, **tags):
    with av.open(data := io.BytesIO(), "w", format="mp4") as container:
        container.metadata.update(tags)
        stream = container.add_stream("mpeg4", rate=1, width=360, height=640)
        for picture in pictures:
            container.mux(stream.encode(av.VideoFrame.from_image(picture)))
        container.mux(stream.encode(None))
    return data.getvalue()


def enormous():
    """A small file that claims 100 million pixels."""
    data = saved(sign("a"))
    header = b"IHDR" + struct.pack(">II", 10_000, 10_000) + data[24:29]
    return data[:12] + header + struct.pack(">I", zlib.crc32(header)) + data[33:]


@pytest.mark.parametrize("kind", ["PNG", "JPEG", "WEBP", "AVIF"])
def test_black_bars_are_cut_off(kind):
    wide = Image.new("RGB", (1280, 640), (12, 12, 12))
    wide.paste(sign("hello"), (460, 0))
    (frame,) = frames(saved(wide, kind))
    assert frame.size == pytest.approx((360, 640), abs=16)


def test_words_on_black_are_a_picture_and_one_colour_is_none():
    (frame,) = frames(saved(sign("so tired", ground="black", ink="white")))
    assert frame.width > 250 and frame.height > 150
    for colour in ("black", "white", (9, 9, 9), "red"):
        assert frames(saved(Image.new("RGB", (360, 640), colour), "JPEG")) == []
    assert frames(ROOT / "farm/virtual/clips/04.ogg") == []


def test_a_photo_is_turned_upright():
    exif = Image.Exif()
    exif[0x0112] = 6
    assert frames(saved(sign("up", (640, 360)), "JPEG", exif=exif))[0].size == (360, 640)


def test_a_video_is_turned_upright():
    def matrix(*turn):
        a, b, c, d = (part << 16 for part in turn)
        return struct.pack(">9i", a, b, 0, c, d, 0, 0, 0, 1 << 30)

    stored = Image.new("RGB", (360, 640), "white")
    stored.paste("red", (0, 0, 100, 100))
    # The last matrix is the track's. A phone writes this one to ask for a quarter turn clockwise.
    before, _, after = film([stored]).rpartition(matrix(1, 0, 0, 1))
    frame, *_ = frames(before + matrix(0, 1, -1, 0) + after)
    assert frame.size == (640, 360)
    assert frame.getpixel((600, 40)) == pytest.approx((255, 0, 0), abs=16)


def test_a_video_whose_title_is_not_utf8_is_read():
    video = film([sign("day")], title="cafe").replace(b"cafe", "café".encode("latin-1"))
    assert frames(video)[0].size == (360, 640)
    assert decode(video).size == 0


def test_a_video_gives_frames_from_its_whole_length():
    shades = range(60, 260, 20)
    found = frames(film([sign("day", ground=(shade,) * 3) for shade in shades]))
    assert [frame.getpixel((5, 5))[0] for frame in found] == pytest.approx([80, 140, 200], abs=8)


@pytest.mark.parametrize(
    ("media", "message"),
    [
        (b"", "cannot be decoded"),
        (b"<html>no picture</html>", "cannot be decoded"),
        (saved(sign("cut short"), "JPEG")[:3000], "truncated"),
        (enormous(), "over the limit of 80 million pixels"),
        (ROOT / "absent.png", "No such file"),
    ],
    ids=range(5),
)
def test_a_bad_picture_says_what_is_wrong(media, message):
    with pytest.raises(MediaError, match=message):
        frames(media)
