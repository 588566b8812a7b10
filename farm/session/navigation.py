"""Finding the way through the app's own pages, by label."""

import re
from functools import partial

from farm.phones.hierarchy import Point
from farm.phones.profile import NEVER
from farm.phones.screen import find_label
from farm.session.app_ui import AppUI, BlockedError
from farm.session.journal import SessionJournal

_LOOKS = 16
_LOOKS_BEFORE_SCROLLING = 4
_MOST_PAGES = 10


def open_on_the_feed(ui: AppUI) -> None:
    """Open the app on For You, also if it was left deep in its settings."""
    ui.launch()
    _leave_menus(ui)
    ui.find_feed(opening=True, feed="for_you")


def refresh_feed(ui: AppUI, journal: SessionJournal) -> None:
    """The app's own "Refresh your For You feed", from the feed and back to it."""
    feed, phone = ui.screen, ui.phone
    assert feed.language is not None
    find = partial(find_in_menus, ui, key="fresh_start", swipe=feed.swipe)
    *way, last = phone.profile.languages[feed.language].fresh_start or [NEVER]
    for label in way:
        ui.gesture(partial(phone.tap, find(label)))
    place = find(last)
    journal.write({"type": "fresh_start", "outcome": "unknown"})
    ui.gesture(partial(phone.tap, place))
    for _ in range(_LOOKS):
        page = ui.look()
        # A crash or a challenge takes the button away too.
        in_the_app = page.item is not None or page.detail == "elsewhere"
        if in_the_app and find_label(page.dump, phone.profile, last) is None:
            journal.write({"type": "fresh_start", "outcome": "confirmed"})
            _leave_menus(ui)
            return
        ui.pause()
    _leave_menus(ui)
    raise BlockedError("unknown", "its fresh start was not seen to be done", page)


def find_in_menus(
    ui: AppUI, label: re.Pattern[str], key: str, swipe: tuple[Point, Point] | None = None
) -> Point:
    """Where the label is, once it has stopped moving. `key` is its name in the profile."""
    previous = None
    for looks in range(1, _LOOKS + 1):
        screen = ui.look()
        place = find_label(screen.dump, ui.phone.profile, label)
        if place and place == previous:
            return place
        previous = place
        if not place:
            if swipe and screen.detail == "elsewhere" and looks % _LOOKS_BEFORE_SCROLLING == 0:
                ui.gesture(partial(ui.phone.swipe, *swipe))
            ui.pause()
    _leave_menus(ui)
    reason = f"it does not show '{label.pattern}'. Mend `{key}` in the profile"
    raise BlockedError("unknown", reason, screen)


def _leave_menus(ui: AppUI) -> None:
    """Back on the feed itself would close the app, so a page must be seen twice first."""
    for _ in range(_MOST_PAGES):
        if ui.look().detail != "elsewhere":
            return
        ui.pause()
        if ui.look().detail == "elsewhere":
            ui.gesture(ui.phone.back)
