"""Set-up before an account's first step, such as a fresh start: taps that a profile lists."""

from functools import partial

from farm.phones.profile import SetUpStep
from farm.phones.screen import Screen, shows_label
from farm.session.app_ui import AppUI, BlockedError
from farm.session.journal import SessionJournal
from farm.session.navigation import find_in_menus, leave_menus

_LOOKS = 16


def set_up(ui: AppUI, journal: SessionJournal, name: str) -> None:
    """From the feed and back to it. A step with no condition has worked if the next is found."""
    feed, phone = ui.screen, ui.phone
    assert feed.language is not None
    steps = phone.profile.languages[feed.language].steps_of(name)
    if not steps:
        raise BlockedError("unknown", f"its profile has no `{name}` for its language", feed)
    for step in steps:
        place = find_in_menus(ui, step.tap, name, feed.swipe)
        if step is steps[-1]:
            journal.write({"type": "set_up", "name": name, "outcome": "unknown"})
        # A second tap on a switch would turn it off again.
        if not (step.shows and _succeeded(ui, step, ui.screen)):
            ui.gesture(partial(phone.tap, place))
        if step.shows or step.hides:
            _await_success(ui, step, name)
    journal.write({"type": "set_up", "name": name, "outcome": "confirmed"})
    leave_menus(ui)


def _await_success(ui: AppUI, step: SetUpStep, name: str) -> None:
    for _ in range(_LOOKS):
        if _succeeded(ui, step, page := ui.look()):
            return
        ui.pause()
    leave_menus(ui)
    raise BlockedError("unknown", f"its {name.replace('_', ' ')} was not seen to be done", page)


def _succeeded(ui: AppUI, step: SetUpStep, page: Screen) -> bool:
    showing = partial(shows_label, page.dump, ui.phone.profile)
    # A crash or a challenge takes a label away too.
    in_the_app = page.item is not None or page.detail in ("elsewhere", "other_tab")
    return (
        in_the_app
        and (step.shows is None or showing(step.shows))
        and (step.hides is None or not showing(step.hides))
    )
