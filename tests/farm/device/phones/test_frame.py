"""Cutting a post's frame out of a screenshot."""

import io
import re

import pytest
from PIL import Image

from farm.base.errors import InputError
from farm.config.profile import Crop, load_profile
from farm.device.phones.capture import NoFrameError, frame_of

LABEL = (100, 300, 300, 340)
DUMP = (
    '<hierarchy rotation="0"><node package="app" content-desc="Video" bounds="[0,0][400,800]">'
    '<node package="app" text="Repost to followers" bounds="[100,300][300,340]"/>'
    "</node></hierarchy>"
)


def screenshot(video):
    """A red label over the video, and a red heart beside it."""
    screen, file = Image.new("RGB", (400, 800)), io.BytesIO()
    screen.paste(video, (0, 400, 400, 500))
    for box in (LABEL, (345, 400, 395, 450)):
        screen.paste("red", box)
    screen.save(file, "PNG")
    return file.getvalue()


def test_the_apps_buttons_are_cropped_and_its_labels_painted_over():
    frame = Image.open(io.BytesIO(frame_of(screenshot("blue"), DUMP, Crop())))
    (_, most_red), _, (_, most_blue) = frame.getextrema()
    assert most_red < 60 < 200 < most_blue


@pytest.mark.parametrize("times", [1.8, 2.7, 3.6])
def test_a_small_picture_of_any_screen_has_about_one_size_and_no_label(times):
    size = round(400 * times), round(800 * times)
    Image.open(io.BytesIO(screenshot("blue"))).resize(size).save(file := io.BytesIO(), "JPEG")
    dump = re.sub(r"\d+(?=[,\]])", lambda number: str(round(int(number[0]) * times)), DUMP)
    picture = Image.open(io.BytesIO(frame_of(file.getvalue(), dump, Crop(), small=True)))
    (_, most_red), _, (_, most_blue) = picture.getextrema()
    assert most_red < 90 < 200 < most_blue
    assert 600 <= picture.height <= 700


def test_a_label_over_a_black_video_is_no_frame():
    with pytest.raises(NoFrameError, match="black"):
        frame_of(screenshot("black"), DUMP, Crop())


def test_an_enormous_screenshot_is_refused_before_it_is_decoded():
    Image.new("1", (8000, 8000)).save(file := io.BytesIO(), "PNG")
    with pytest.raises(NoFrameError, match="too large"):
        frame_of(file.getvalue(), DUMP, Crop())


def test_a_profiles_crop_must_have_room(tmp_path):
    (tmp_path / "mine.yaml").write_text("picture: {top: 0.8}")
    with pytest.raises(InputError, match=r"mine\.yaml, line 1: .*bottom must exceed top"):
        load_profile("tiktok", tmp_path / "mine.yaml")
