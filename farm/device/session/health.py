"""Whether a phone is fit to go on, and what it may safely do."""

from pathlib import Path
from typing import Any

from farm.base.host import Memo
from farm.config.items import MUTED, POSTS, SILENT
from farm.config.plan import Assignment
from farm.config.profile import MARKERS
from farm.device.phones.capture import IS_MUTED, UNMUTE
from farm.device.phones.driver import Phone
from farm.device.phones.item import Item
from farm.device.phones.markers import ConfirmedMarkers, may_engage
from farm.device.phones.screen import Screen
from farm.device.session.app_ui import BlockedError
from farm.device.session.journal import SessionJournal
from farm.store.records import CheckUp, Markers, Record

# A phone rests from the first figure of a pair until it is back at the second.
HOT_CELSIUS = (42.0, 38.0)
FLAT_PERCENT = (20.0, 35.0)
_UNREADABLE_IN_A_ROW = 15
_SILENT_IN_A_ROW = 5
_FAILED_TAPS_IN_A_ROW = 5
_WITHOUT_BOOKMARK_IN_A_ROW = 5

SPARE_ACCOUNT = "a trial's spare account"
"""The label by which a host remembers that an account has been through a trial."""


def last_label(state: Path, app: str, handle: str) -> str | None:
    """What the inventory called this account, when this host last used it."""
    serial = Memo(state / "phones", app, handle).read().get("serial")
    return Memo(state / "accounts", app, serial).read().get(handle)


def readable(item: Item | None) -> bool:
    return item is not None and item.kind in POSTS and item.caption is not None


class Health:
    """A phone's battery, sound, taps, app version and confirmed markers, as last checked."""

    def __init__(self, phone: Phone, state: Path | None, assignment: Assignment) -> None:
        self._phone, self._state, self._assignment = phone, state, assignment
        self._confirmed = ConfirmedMarkers(state, phone.profile) if state else None
        self._check_up: CheckUp | None = None
        self._markers: Markers | None = None
        self._looked_up = False
        self._unreadable = self._silent = self._without_bookmark = 0
        self._deaf: BlockedError | None = None
        self._failed_taps: dict[str, int] = {}

    def observe(self, record: Record) -> None:
        if record["type"] == "health":
            self._check_up = record
        elif record["type"] == "markers":
            self._markers = record
        elif record["type"] == "outcome" and record["outcome"] != "unknown":
            # By action, or likes that work would hide bookmarks that never do.
            failed = self._failed_taps.get(record["action"], 0) + 1
            self._failed_taps[record["action"]] = failed if record["outcome"] == "failed" else 0

    def snapshot(self) -> Any:
        return {"health": self._check_up, "markers": self._markers, "taps": dict(self._failed_taps)}

    def load(self, snapshot: Any) -> None:
        self._check_up, self._markers = snapshot["health"], snapshot["markers"]
        self._failed_taps = dict(snapshot.get("taps", {}))

    @property
    def taps_fail(self) -> bool:
        return max(self._failed_taps.values(), default=0) >= _FAILED_TAPS_IN_A_ROW

    @property
    def skip_only(self) -> bool:
        return self._markers is not None and not may_engage(self._markers["markers"])

    @property
    def battery(self) -> tuple[float | None, float | None, bool | None]:
        """The percent, the degrees and whether it was charging, at the last check."""
        last = self._check_up
        return (last["percent"], last["celsius"], last.get("charging")) if last else (None,) * 3

    def check(self, journal: SessionJournal, *, resting: bool, listens: bool) -> None:
        """Before the app is opened. These calls are also a real round trip to the phone."""
        battery, version = self._phone.battery(), self._phone.app_version()
        last = self._check_up["serial"] if self._check_up else None
        if self._state and last != self._phone.serial:
            self._note_history(journal, self._state, last)
        journal.write(
            {
                "type": "health",
                "serial": self._phone.serial,
                "app_version": version,
                "profile": self._phone.profile.digest(),
                "percent": battery.percent,
                "celsius": battery.celsius,
                "charging": battery.charging,
            }
        )
        self._looked_up, self._deaf = False, None
        if battery.celsius is not None and battery.celsius >= HOT_CELSIUS[resting]:
            raise BlockedError("rest", f"its battery is at {battery.celsius:g} °C")
        if battery.percent is not None and battery.percent < FLAT_PERCENT[resting]:
            raise BlockedError("rest", f"its battery is at {battery.percent:.0f}%")
        if listens and self._phone.volume() == 0:
            raise BlockedError("muted", IS_MUTED)
        if self._markers and self._markers["language"] in self._phone.profile.languages:
            self.markers(journal, self._markers["language"])

    def markers(self, journal: SessionJournal, language: str) -> list[str]:
        """The markers that can be relied on.

        A phone that loses some in mid-run stops, or a treated account would become a control.
        """
        if self._confirmed is None:
            return list(MARKERS)
        before = self._markers
        if before and self._looked_up and language == before["language"]:
            return list(before["markers"])
        version = self._check_up["app_version"] if self._check_up else None
        confirmed = sorted(self._confirmed.markers(version, language))
        if before and not self.skip_only and set(before["markers"]) - set(confirmed):
            raise BlockedError(
                "unconfirmed",
                f"nobody has confirmed the markers for version {version} in '{language}'. "
                "Run `feedaudit confirm` on a spare phone with that version",
            )
        if not before or (confirmed, language) != (before["markers"], before["language"]):
            engages = may_engage(confirmed)
            journal.write(
                {"type": "markers", "markers": confirmed, "language": language, "engages": engages}
            )
        self._looked_up = True
        return confirmed

    def expect_readable(self, item: Item) -> bool:
        """False once so many items had no caption that the app must have changed."""
        self._unreadable = 0 if readable(item) else self._unreadable + 1
        return self._confirmed is None or self._unreadable < _UNREADABLE_IN_A_ROW

    def heard(self, error: str | None) -> None:
        """Take in what came of a recording. Its step is finished before the phone stops."""
        self._silent = self._silent + 1 if error == SILENT else 0
        if error == MUTED:
            self._deaf = BlockedError("muted", IS_MUTED)
        elif self._silent >= _SILENT_IN_A_ROW:
            self._deaf = BlockedError("silent", f"its posts have no sound. {UNMUTE}")

    def expect_sound(self) -> None:
        if self._deaf:
            raise self._deaf

    def check_bookmark_button(self, screen: Screen) -> None:
        """Some versions of Reels have none, and an arm would then get less than was declared."""
        if "like" in screen.buttons:
            self._without_bookmark = 0 if "bookmark" in screen.boxes else self._without_bookmark + 1
        if self._without_bookmark >= _WITHOUT_BOOKMARK_IN_A_ROW:
            reason = (
                "the campaign needs bookmarks, and the posts have no such button. Mend `bookmark` "
                "in the profile, or begin a campaign without bookmarks"
            )
            raise BlockedError("no_bookmarks", reason, screen)

    def _note_history(self, journal: SessionJournal, state: Path, last_serial: str | None) -> None:
        """The app may know a phone by its earlier accounts, and an account by its earlier phone.

        `last_serial` is the phone that this session was last on, if it has begun.
        """
        app, own = self._phone.profile.app, self._assignment
        name, on_phone = own.handle or own.account, Memo(state / "accounts", app, own.serial)
        accounts = on_phone.read()
        if earlier := [label for other, label in accounts.items() if other != name]:
            journal.note("earlier_accounts", ", ".join(earlier))
        on_phone.write(accounts | {name: own.account})
        if own.handle:
            of_account = Memo(state / "phones", app, own.handle)
            last_serial = last_serial or of_account.read().get("serial")
            of_account.write({"serial": own.serial})
        if last_serial not in (None, own.serial):
            journal.note("moved", f"{last_serial} to {own.serial}")
