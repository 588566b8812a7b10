"""The app's own pages, found by label: the way through them, whose account it is, and set-up."""

from functools import partial

from farm.config.patterns import LabelPattern
from farm.config.profile import SetUpStep
from farm.device.phones.driver import Phone
from farm.device.phones.hierarchy import Point
from farm.device.phones.screen import Screen, find_label, shows_label
from farm.device.session.app_ui import AppUI, BlockedError

_LOOKS = 16
_LOOKS_BEFORE_SCROLLING = 4
_MOST_PAGES = 10
_LOOKS_FOR_HANDLE = 10


def open_on_the_feed(ui: AppUI) -> None:
    """Open the app on For You, also if it was left deep in its settings."""
    ui.launch()
    ui.accepts_results = False
    if leave_menus(ui) and ui.screen.detail == "away":
        # Back has closed the app, so that page may be a feed which the profile cannot read.
        ui.launch()
    ui.find_feed(opening=True, feed="for_you")


def find_in_menus(
    ui: AppUI, label: LabelPattern, key: str, swipe: tuple[Point, Point] | None = None
) -> Point:
    """Where the label is, once it has stopped moving. `key` is its name in the profile."""
    previous = None
    for looks in range(1, _LOOKS + 1):
        screen = ui.look()
        # Such a page has a Continue too. The words of the other stops are also those of settings.
        if screen.detail in ("banned", "challenge"):
            raise ui.stopped_by(screen)
        place = find_label(screen.dump, ui.phone.profile, label)
        if place and place == previous:
            return place
        previous = place
        if not place:
            if swipe and screen.detail == "elsewhere" and looks % _LOOKS_BEFORE_SCROLLING == 0:
                ui.gesture(partial(ui.phone.swipe, *swipe))
            ui.pause()
    raise give_up(ui, f"it does not show '{label.pattern}'. Mend `{key}` in the profile")


def give_up(ui: AppUI, reason: str) -> Exception:
    """Leave the page that is on screen, and return the error that keeps it."""
    if (page := ui.screen).stops:
        return ui.stopped_by(page)
    leave_menus(ui)
    return BlockedError("unknown", reason, page)


def leave_menus(ui: AppUI) -> bool:
    """Return whether it pressed Back. On the feed itself that would close the app, so a page must
    be seen twice first."""

    def in_menus() -> bool:
        screen = ui.look()
        return screen.detail == "elsewhere" or (screen.feed == "search" and not ui.accepts_results)

    pressed = False
    for _ in range(_MOST_PAGES):
        if not in_menus():
            break
        ui.pause()
        if in_menus():
            pressed |= ui.gesture(ui.phone.back)
    return pressed


def check_handle(ui: AppUI, handle: str | None) -> None:
    """From the feed to the profile page, and back."""
    labels = ui.phone.profile.languages[ui.language]
    ui.tap(find_in_menus(ui, labels.profile_tab, "profile_tab"))
    ui.look_until(lambda screen: screen.handle or screen.stops, _LOOKS_FOR_HANDLE)
    if (page := ui.screen).stops or page.detail == "doubtful":
        raise ui.stopped_by(page)
    # Instagram's page has a second "Reels", above the account's own posts.
    if page.detail in ("other_tab", "harmless", "promotion") and ui.phone.profile.ids.tab:
        ui.find_feed(opening=True, feed="for_you")
    else:
        ui.tap(find_in_menus(ui, labels.home_tab, "home_tab"))
    if (shown := page.handle) != handle:
        now = f"it is signed in as @{shown}" if shown else "its profile page shows no handle"
        reason = f"{now}. Sign in as @{handle}, and leave the profile page open"
        raise BlockedError("switch", reason, page)


def shown_handle(phone: Phone, screen: Screen) -> str | None:
    return screen.handle


def set_up(ui: AppUI, name: str) -> None:
    """Make the taps that the profile lists under `name`, from the feed and back to it.

    A step with no condition has worked if the next is found.
    """
    feed, steps = ui.screen, ui.phone.profile.languages[ui.language].steps_of(name)
    if not steps:
        raise BlockedError("unknown", f"its profile has no `{name}` for its language", feed)
    for step in steps:
        place = find_in_menus(ui, step.tap, name, feed.swipe)
        if step is steps[-1]:
            ui.journal.write({"type": "set_up", "name": name, "outcome": "unknown"})
        # A second tap on a switch would turn it off again.
        if not (step.shows and _succeeded(ui, step, ui.screen)):
            ui.tap(place)
        if (step.shows or step.hides) and not ui.look_until(partial(_succeeded, ui, step), _LOOKS):
            raise give_up(ui, f"its {name.replace('_', ' ')} was not seen to be done")
    ui.journal.write({"type": "set_up", "name": name, "outcome": "confirmed"})
    leave_menus(ui)


def _succeeded(ui: AppUI, step: SetUpStep, page: Screen) -> bool:
    showing = partial(shows_label, page.dump, ui.phone.profile)
    # A crash or a challenge takes a label away too.
    in_the_app = page.item is not None or page.detail in ("elsewhere", "other_tab", "promotion")
    return (
        in_the_app
        and (step.shows is None or showing(step.shows))
        and (step.hides is None or not showing(step.hides))
    )
