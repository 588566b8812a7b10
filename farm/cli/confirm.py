"""feedaudit confirm"""

import sys
from pathlib import Path
from typing import Annotated

import typer

from farm.cli.options import USUAL_ADB, AdbOption, ProfileOption
from farm.errors import FeedauditError, InputError
from farm.terminal import say


class _AtTheTerminal:
    def ask(self, request: str) -> None:
        say(f"{request} Then press Enter.")
        if not sys.stdin.readline():
            raise InputError("The input ended before the check did. Nothing is confirmed.")

    def tell(self, text: str) -> None:
        say(text)


def confirm(
    serial: Annotated[str | None, typer.Option(help="The phone, if there are several.")] = None,
    app: Annotated[
        str, typer.Option(help="tiktok, youtube, instagram, or your own profile.")
    ] = "tiktok",
    adb: AdbOption = USUAL_ADB,
    profile: ProfileOption = None,
) -> None:
    """Check with you that ads and likes are read rightly. Until then, real phones only skip."""
    from datetime import datetime

    from farm import files
    from farm.phones.borrow import borrowed, choose_serial
    from farm.phones.confirmed_markers import ConfirmedMarkers
    from farm.phones.guided_check import MisreadError, guided_check
    from farm.phones.host import state_folder
    from farm.phones.profile import load_profile

    labels = load_profile(app, profile)
    with borrowed(adb, choose_serial(adb, serial), labels) as phone:
        version = phone.app_version()
        say(
            f"Phone {phone.serial} has version {version}. Sign in with a spare account: what you "
            "do here teaches the app. feedaudit only looks."
        )
        try:
            found = guided_check(phone, _AtTheTerminal())
        except MisreadError as error:
            saved = Path(f"misread-{datetime.now():%Y%m%d-%H%M%S}.xml")
            files.write_text(saved, error.screen.dump)
            raise FeedauditError(
                f"{error} Nothing is confirmed. The screen is saved as {saved}: find "
                "the marker in it, and put it in a profile of your own (docs/profiles.md)."
            ) from error
        phone.park()
    ConfirmedMarkers(state_folder(), labels).confirm(version, found.language, found.markers)
    say(
        f"Confirmed for every phone that this host runs with version {version} in "
        f"'{found.language}': {', '.join(found.markers)}."
    )
