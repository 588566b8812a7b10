"""What was read: from one dump, drawn over its screenshot, or from a folder of them, summed up."""

import functools
import io
import math
from collections import Counter, defaultdict
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from PIL import Image, ImageDraw, ImageFont

from farm.base.errors import InputError, shorten
from farm.base.inputs import limits
from farm.base.inputs.text import read_bytes, read_text
from farm.config.items import POSTS
from farm.config.profile import APPS, MARKERS, Profile, load_profile, profile_for
from farm.device.phones.borrow import borrowed, choose_serial
from farm.device.phones.hierarchy import DumpError, parse_dump
from farm.device.phones.screen import DETAILS, STOPS, Screen, read_screen

_PROBLEMS = DETAILS | {
    "damaged": "no dump that can be read",
    "like": "a post whose like button was not found",
    "author": "a post whose creator was not found",
    "buttons": "a post's caption without its buttons, so it was taken for a card",
    "caption": "posts of which none has a caption",
}
_MOST_TEXTS, _MOST_FILES = 12, 5
# Some posts have no caption, but not so many in a row.
_POSTS_WITHOUT_CAPTION = 5

_FOUND, _MARKER, _REST = "#00c853", "#ff3d00", "#9e9e9e"
_MARKERS = (*MARKERS, "live", "photo", *STOPS)
_LARGEST = 8192


@dataclass(frozen=True)
class Unread:
    """Dumps with one problem. `texts` are the commonest words on them that no dump that was read
    has, each with its number of dumps."""

    problem: str
    meaning: str
    files: list[str]
    texts: dict[str, int]


@dataclass(frozen=True)
class Survey:
    """What was read of a folder. `read` counts dumps by the item's kind or the screen's detail."""

    dumps: int
    read: dict[str, int]
    unread: list[Unread]


def dumps_in(folder: Path) -> list[Path]:
    paths = sorted(p for p in folder.rglob("*") if p.suffix.casefold() == ".xml" and p.is_file())
    if not paths:
        raise InputError(f"{folder}: there is no .xml dump in this folder, or in any below it.")
    return paths


def survey(folder: Path, app: str | None, changes: Path | None) -> Survey:
    paths = dumps_in(folder)
    read: Counter[str] = Counter()
    familiar: set[str] = set()
    problems: defaultdict[str, dict[str, list[str]]] = defaultdict(dict)
    uncaptioned: dict[str, list[str]] = {}
    profile_of = functools.cache(lambda packages: profile_for(packages, app, changes))
    for path in paths:
        name = str(path.relative_to(folder))
        try:
            dump = read_text(path, limit=limits.DUMP_BYTES)
            packages = parse_dump(dump).packages
        except (DumpError, InputError) as error:
            problems["damaged"][name] = [str(error).removeprefix(f"{path}: ")]
            continue
        profile = profile_of(packages)
        screen, words = read_screen(dump, profile), _words(dump, profile)
        if problem := _problem(screen):
            problems[problem][name] = words
            continue
        read[kind_of(screen)] += 1
        if screen.item and screen.item.kind in POSTS and screen.item.caption is None:
            uncaptioned[name] = words
        else:
            familiar.update(words)
    if len(uncaptioned) == sum(read[kind] for kind in POSTS) >= _POSTS_WITHOUT_CAPTION:
        problems["caption"] = uncaptioned
        read = Counter({kind: n for kind, n in read.items() if kind not in POSTS})
    unread = [_unread(problem, dumps, familiar) for problem, dumps in problems.items()]
    return Survey(len(paths), dict(read.most_common()), sorted(unread, key=lambda u: -len(u.files)))


def sentences(surveyed: Survey) -> list[str]:
    kinds = ", ".join(f"{count:,} {kind}" for kind, count in surveyed.read.items())
    read = f"Read {sum(surveyed.read.values()):,} of {surveyed.dumps:,} dumps"
    lines = [f"{read}: {kinds}." if kinds else f"{read}."]
    for group in surveyed.unread:
        files = group.files[:_MOST_FILES]
        if more := len(group.files) - len(files):
            files.append(f"and {more:,} more")
        lines += ["", f"Not read, {len(group.files):,}: {group.meaning}.", f"  {', '.join(files)}"]
        lines += [f"  {count:,} x {shorten(text)}" for text, count in group.texts.items()]
    return lines


def kind_of(screen: Screen) -> str:
    if screen.item:
        return screen.item.kind
    return "own_profile" if screen.handle and screen.name == "unknown" else str(screen.detail)


def _problem(screen: Screen) -> str | None:
    item = screen.item
    if item is None:
        known = screen.stops or screen.way_back or screen.handle or screen.detail == "loading"
        return None if known else screen.detail
    if item.kind in POSTS:
        return next((part for part in ("like", "author") if _lacks(screen, part)), None)
    return "buttons" if item.kind == "other" and item.caption and item.author else None


def _lacks(screen: Screen, part: str) -> bool:
    return part not in screen.boxes and not (part == "author" and "avatar" in screen.boxes)


def _words(dump: str, profile: Profile) -> list[str]:
    windows = [
        w for w in parse_dump(dump).windows if not profile.system_windows.fullmatch(w.package)
    ]
    return list(dict.fromkeys(words for w in windows for node in w.walk() for words in node.words))


def _unread(problem: str, dumps: dict[str, list[str]], familiar: set[str]) -> Unread:
    texts = Counter(text for words in dumps.values() for text in words if text not in familiar)
    return Unread(problem, _PROBLEMS[problem], list(dumps), dict(texts.most_common(_MOST_TEXTS)))


def read_saved(dump: Path, screenshot: Path | None) -> tuple[str, bytes | None]:
    """The dump, and the picture that was named or lies beside it."""
    text = read_text(dump, limit=limits.DUMP_BYTES)
    beside = (path for suffix in (".jpg", ".png") if (path := dump.with_suffix(suffix)).is_file())
    screenshot = screenshot or next(beside, None)
    return text, read_bytes(screenshot, limit=limits.SCREENSHOT_BYTES) if screenshot else None


def read_live(address: str, serial: str | None, with_picture: bool) -> tuple[str, bytes | None]:
    with borrowed(address, choose_serial(address, serial), load_profile(APPS[0])) as phone:
        return phone.look().dump, phone.screenshot() if with_picture else None


def explained(screen: Screen, profile: Profile) -> tuple[dict[str, Any], list[str]]:
    """What was read, as JSON and as lines."""
    item, language = screen.item, screen.language
    checked = profile.languages[language].checked if language else []
    content = ("kind", "disclosure", "author", "caption", "truncated", "sound", "counts")
    facts: dict[str, Any] = {
        "screen": screen.name,
        "detail": screen.detail,
        "prompt": screen.prompt,
        "way_back": screen.way_back,
        "handle": screen.handle,
        "app": profile.app,
        "language": language,
        "feed": screen.feed,
        **{name: getattr(item, name) if item else None for name in (*content, "duration_s")},
        "liked": "like" in screen.done if item else None,
        "bookmarked": "bookmark" in screen.done if item else None,
        "actions": screen.actions(),
        "buttons": screen.buttons,
        "unchecked": [name for name in MARKERS if name not in checked] if item else [],
    }
    plain = facts | {
        "detail": DETAILS.get(facts["detail"]),
        "counts": ", ".join(f"{n:,} {name}" for name, n in (facts["counts"] or {}).items()),
        "actions": ", ".join(facts["actions"]) or "none",
        "buttons": ", ".join(f"{name} at {x},{y}" for name, (x, y) in screen.buttons.items()),
        "unchecked": ", ".join(facts["unchecked"]),
    }
    return facts, [f"{name}: {value}" for name, value in plain.items() if value not in (None, "")]


def draw(screen: Screen, screenshot: bytes | None, out: Path) -> None:
    try:
        picture = _annotated(screen, screenshot)
    except (OSError, Image.DecompressionBombError) as error:
        raise InputError("--screenshot: not a whole PNG or JPEG picture of a screen.") from error
    picture.save(out, "PNG")


def _annotated(screen: Screen, screenshot: bytes | None) -> Image.Image:
    """Without a screenshot, the dump's own texts are drawn in their places."""
    windows = parse_dump(screen.dump).windows
    width, height = (
        min(max([1, *(window.box[side] for window in windows)]), _LARGEST) for side in (2, 3)
    )
    font = ImageFont.load_default(max(width // 40, 10))
    if screenshot is None:
        picture = Image.new("RGB", (width, height), "#212121")
    else:
        picture = Image.open(io.BytesIO(screenshot))
        # By width alone, since a window leaves out the navigation bar.
        size = width, max(picture.height * width // picture.width, 1)
        pixels = max(map(math.prod, (picture.size, size)))
        limits.check("--screenshot", pixels, limits.SCREENSHOT_PIXELS, "pixels")
        picture = picture.convert("RGB").resize(size)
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
