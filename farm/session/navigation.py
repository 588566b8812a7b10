"""Finding the way through the app's own pages, by label."""

import re
from functools import partial

from farm.phones.hierarchy import Point
from farm.phones.screen import find_label
from farm.session.app_ui import AppUI, BlockedError

_LOOKS = 16
_LOOKS_BEFORE_SCROLLING = 4
_MOST_PAGES = 10


def open_on_the_feed(ui: AppUI) -> None:
    """Open the app on For You, also if it was left deep in its settings."""
    ui.launch()
    ui.accepts_results = False
    leave_menus(ui)
    ui.find_feed(opening=True, feed="for_you")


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
    leave_menus(ui)
    reason = f"it does not show '{label.pattern}'. Mend `{key}` in the profile"
    raise BlockedError("unknown", reason, screen)


def leave_menus(ui: AppUI) -> None:
    """Back on the feed itself would close the app, so a page must be seen twice first."""

    def is_astray() -> bool:
        screen = ui.look()
        return screen.detail == "elsewhere" or (screen.feed == "search" and not ui.accepts_results)

    for _ in range(_MOST_PAGES):
        if not is_astray():
            return
        ui.pause()
        if is_astray():
            ui.gesture(ui.phone.back)
