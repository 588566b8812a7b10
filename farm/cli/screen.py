"""feedaudit screen"""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from farm.cli.options import USUAL_ADB, AdbOption, JsonFlag, ProfileOption
from farm.errors import InputError
from farm.terminal import say, say_json

if TYPE_CHECKING:
    from farm.phones.profile import Profile
    from farm.phones.screen import Screen

_MAX_PICTURE_BYTES = 50 * 2**20


def screen(
    dump: Annotated[
        Path | None,
        typer.Argument(help="A saved dump, or a folder of them. Without one, a phone is read."),
    ] = None,
    app: Annotated[
        str | None,
        typer.Option(
            help="tiktok, youtube, instagram, or your own profile.",
            show_default="the one on screen",
        ),
    ] = None,
    profile: ProfileOption = None,
    serial: Annotated[str | None, typer.Option(help="The phone, if there are several.")] = None,
    adb: AdbOption = USUAL_ADB,
    save: Annotated[Path | None, typer.Option(help="A new file for the phone's dump.")] = None,
    draw: Annotated[
        Path | None, typer.Option(help="A new PNG file that shows what was found.")
    ] = None,
    screenshot: Annotated[
        Path | None,
        typer.Option(help="The picture to draw a saved dump on.", show_default="the one beside it"),
    ] = None,
    as_json: JsonFlag = False,
) -> None:
    """Explain what feedaudit reads from a saved screen or a live phone."""
    from farm import files
    from farm.phones.borrow import profile_for
    from farm.phones.hierarchy import DumpError, parse_dump
    from farm.phones.screen import read_screen

    if dump and serial:
        raise InputError("Give a saved dump or --serial, not both.")
    if dump and dump.is_dir():
        if save or draw or screenshot:
            raise InputError(
                f"{dump}: --save, --draw and --screenshot take one dump, not a folder."
            )
        _sum_up(dump, app, profile, as_json)
        return
    for out in filter(None, (save, draw)):
        files.check_new(out)
    text, picture = _saved(dump, screenshot) if dump else _live(adb, serial, wanted=bool(draw))
    try:
        labels = profile_for(parse_dump(text).packages, app, profile)
        read = read_screen(text, labels)
    except DumpError as error:
        raise InputError(f"{dump}: not a hierarchy dump: {error}.") from error
    if save:
        files.write_text(save, text)
    if draw:
        _draw(read, picture, draw)
    found = _facts(read, labels)
    if as_json:
        say_json(found)
    else:
        say(*_lines(found))


def _sum_up(folder: Path, app: str | None, profile: Path | None, as_json: bool) -> None:
    from dataclasses import asdict

    from farm.phones.survey import sentences, survey

    found = survey(folder, app, profile)
    if as_json:
        say_json(asdict(found))
    else:
        say(*sentences(found))


def _saved(dump: Path, screenshot: Path | None) -> tuple[str, bytes | None]:
    from farm.inputs.text import read_bytes, read_text
    from farm.phones.hierarchy import MAX_BYTES

    text = read_text(dump, limit=MAX_BYTES)
    beside = (path for suffix in (".jpg", ".png") if (path := dump.with_suffix(suffix)).is_file())
    screenshot = screenshot or next(beside, None)
    return text, read_bytes(screenshot, limit=_MAX_PICTURE_BYTES) if screenshot else None


def _live(address: str, serial: str | None, *, wanted: bool) -> tuple[str, bytes | None]:
    from farm.phones.borrow import borrowed, choose_serial
    from farm.phones.profile import APPS, load_profile

    with borrowed(address, choose_serial(address, serial), load_profile(APPS[0])) as phone:
        return phone.look().dump, phone.screenshot() if wanted else None


def _draw(read: "Screen", picture: bytes | None, out: Path) -> None:
    from PIL.Image import DecompressionBombError

    from farm import files
    from farm.phones.annotate import annotate

    try:
        drawn = annotate(read, picture)
    except (OSError, DecompressionBombError) as error:
        raise InputError("--screenshot: not a whole PNG or JPEG picture of a screen.") from error
    with files.replacing(out) as draft:
        drawn.save(draft, "PNG")


def _facts(read: "Screen", profile: "Profile") -> dict[str, Any]:
    from farm.phones.profile import MARKERS

    item, checked = read.item, profile.languages[read.language].checked if read.language else []
    names = (
        "kind",
        "disclosure",
        "author",
        "caption",
        "truncated",
        "sound",
        "counts",
        "duration_s",
    )
    return {
        "screen": read.name,
        "detail": read.detail,
        "prompt": read.prompt,
        "app": profile.app,
        "language": read.language,
        "feed": read.feed,
        **{name: getattr(item, name) if item else None for name in names},
        "liked": "like" in read.done if item else None,
        "bookmarked": "bookmark" in read.done if item else None,
        "actions": read.actions(),
        "buttons": read.buttons,
        "unchecked": [name for name in MARKERS if name not in checked] if item else [],
    }


def _lines(found: dict[str, Any]) -> list[str]:
    from farm.phones.screen import DETAILS

    plain = found | {
        "detail": DETAILS.get(found["detail"]),
        "counts": ", ".join(f"{n:,} {name}" for name, n in (found["counts"] or {}).items()),
        "actions": ", ".join(found["actions"]) or "none",
        "buttons": ", ".join(f"{name} at {x},{y}" for name, (x, y) in found["buttons"].items()),
        "unchecked": ", ".join(found["unchecked"]),
    }
    return [f"{name}: {value}" for name, value in plain.items() if value not in (None, "")]
