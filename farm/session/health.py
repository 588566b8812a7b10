"""Whether a phone is fit to go on, and what it may safely do."""

from typing import Any

from farm.data.journal import Record
from farm.phones.confirmed_markers import ConfirmedMarkers, may_engage
from farm.phones.driver import Phone
from farm.phones.item import Item
from farm.phones.profile import MARKERS
from farm.phones.screen import POSTS
from farm.session.app_ui import BlockedError
from farm.session.journal import SessionJournal
from farm.session.sign_in import note_history
from farm.session.spec import Site
from farm.study.plan import Assignment

# A phone rests from the first figure of a pair until it is back at the second.
HOT_CELSIUS = (42.0, 38.0)
FLAT_PERCENT = (20.0, 35.0)
_UNREADABLE_IN_A_ROW = 15


def readable(item: Item | None) -> bool:
    return item is not None and item.kind in POSTS and item.caption is not None


class Health:
    def __init__(self, phone: Phone, site: Site, assignment: Assignment) -> None:
        self._phone, self._state, self._assignment = phone, site.state, assignment
        self._trust = ConfirmedMarkers(site.state, phone.profile) if site.state else None
        self._health: Record = {}
        self._markers: Record = {}
        self._looked_up = False
        self._unreadable = 0

    def observe(self, record: Record) -> None:
        if record["type"] == "health":
            self._health = record
        elif record["type"] == "markers":
            self._markers = record

    def snapshot(self) -> Any:
        return [self._health, self._markers]

    def load(self, snapshot: Any) -> None:
        self._health, self._markers = snapshot

    @property
    def skip_only(self) -> bool:
        return bool(self._markers) and not may_engage(self._markers["markers"])

    def check(self, log: SessionJournal, *, resting: bool) -> None:
        """Before the app is opened. These calls are also a real round trip to the phone."""
        battery, version = self._phone.battery(), self._phone.app_version()
        if self._state and (last := self._health.get("serial")) != self._phone.serial:
            note_history(log, self._state, self._phone.profile.app, self._assignment, last)
        log.write(
            "health",
            serial=self._phone.serial,
            app_version=version,
            profile=self._phone.profile.digest(),
            percent=battery.percent,
            celsius=battery.celsius,
        )
        self._looked_up = False
        if battery.celsius is not None and battery.celsius >= HOT_CELSIUS[resting]:
            raise BlockedError("rest", f"its battery is at {battery.celsius:g} °C")
        if battery.percent is not None and battery.percent < FLAT_PERCENT[resting]:
            raise BlockedError("rest", f"its battery is at {battery.percent:.0f}%")
        if self._markers.get("language") in self._phone.profile.languages:
            self.markers(log, self._markers["language"])

    def markers(self, log: SessionJournal, language: str) -> list[str]:
        """The markers that can be relied on.

        A phone that loses some in mid-run stops, or a treated account would become a control.
        """
        if self._trust is None:
            return list(MARKERS)
        if not self._looked_up or language != self._markers["language"]:
            version = self._health["app_version"]
            found = sorted(self._trust.markers(version, language))
            if not self.skip_only and set(self._markers.get("markers", ())) - set(found):
                raise BlockedError(
                    "unconfirmed",
                    f"nobody has confirmed the markers for version {version} in '{language}'. "
                    "Run `feedaudit confirm` on a spare phone with that version",
                )
            if [found, language] != [self._markers.get(key) for key in ("markers", "language")]:
                log.write("markers", markers=found, language=language, engages=may_engage(found))
            self._looked_up = True
        return list(self._markers["markers"])

    def expect_readable(self, item: Item) -> bool:
        """False once so many items had no caption that the app must have changed."""
        self._unreadable = 0 if readable(item) else self._unreadable + 1
        return self._trust is None or self._unreadable < _UNREADABLE_IN_A_ROW
