"""Making sure of whose account is on a phone, and remembering whose was before."""

from functools import partial
from pathlib import Path

from farm.phones.driver import Phone
from farm.phones.host import Memo
from farm.phones.screen import Screen, read_handle
from farm.session.app_ui import AppUI, BlockedError
from farm.session.journal import SessionJournal
from farm.session.navigation import find_in_menus
from farm.study.plan import Assignment

_LOOKS = 10


def check_handle(ui: AppUI, handle: str | None) -> None:
    """From the feed to the profile page, and back."""
    phone, language = ui.phone, ui.screen.language
    assert language is not None
    labels = phone.profile.languages[language]
    ui.gesture(partial(phone.tap, find_in_menus(ui, labels.profile_tab, "profile_tab")))
    for _ in range(_LOOKS):
        if found := shown_handle(phone, page := ui.look()):
            break
        ui.pause()
    ui.gesture(partial(phone.tap, find_in_menus(ui, labels.home_tab, "home_tab")))
    if found != handle:
        now = f"it is signed in as @{found}" if found else "its profile page shows no handle"
        raise BlockedError(
            "switch",
            f"{now}. Sign in as @{handle}, and leave the profile page open",
            page,
        )


def shown_handle(phone: Phone, screen: Screen) -> str | None:
    return read_handle(screen.dump, phone.profile) if screen.detail == "elsewhere" else None


def note_history(
    journal: SessionJournal, state: Path, app: str, assignment: Assignment, last_serial: str | None
) -> None:
    """The app may know a phone by its earlier accounts, and an account by its earlier phone.

    `last_serial` is the phone that this session was last on, if it has begun.
    """
    name = assignment.handle or assignment.account
    on_phone = Memo(state / "accounts", app, assignment.serial)
    accounts = on_phone.read()
    if earlier := [label for other, label in accounts.items() if other != name]:
        journal.write({"type": "event", "kind": "earlier_accounts", "detail": ", ".join(earlier)})
    on_phone.write(accounts | {name: assignment.account})
    if assignment.handle:
        of_account = Memo(state / "phones", app, assignment.handle)
        last_serial = last_serial or of_account.read().get("serial")
        of_account.write({"serial": assignment.serial})
    if last_serial not in (None, assignment.serial):
        journal.write(
            {"type": "event", "kind": "moved", "detail": f"{last_serial} to {assignment.serial}"}
        )
