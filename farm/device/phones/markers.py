"""Which markers may be relied on: those checked against a dump, or confirmed by an operator.

A misread ad would be liked, and a misread like would be undone. A confirmation holds for one
app version and language, and for the labels that it was made with.
"""

from collections.abc import Callable, Collection
from datetime import UTC, datetime
from pathlib import Path

from farm.base.errors import FeedauditError
from farm.base.host import Memo
from farm.config.items import POSTS
from farm.config.profile import MARKERS, Profile
from farm.device.phones.driver import Phone
from farm.device.phones.screen import DETAILS, Screen

_ESSENTIAL = frozenset({"ad", "liked"})
_TRIES = 3


class ConfirmedMarkers:
    """The confirmations that this host holds for one profile."""

    def __init__(self, state: Path, profile: Profile) -> None:
        self._folder, self._profile = state / "confirmed", profile

    def markers(self, version: str | None, language: str) -> set[str]:
        checked = set(MARKERS) & set(self._profile.languages[language].checked)
        return checked | set(self._memo(version, language).read().get("markers", ()))

    def confirm(self, version: str | None, language: str, markers: Collection[str]) -> None:
        now = datetime.now(UTC).isoformat(timespec="seconds")
        self._memo(version, language).write({"markers": sorted(markers), "time": now})

    def _memo(self, version: str | None, language: str) -> Memo:
        profile = self._profile
        return Memo(self._folder, profile.app, version, language, profile.markers_digest(language))


def may_engage(markers: Collection[str]) -> bool:
    return _ESSENTIAL.issubset(markers)


def permitted(actions: list[str], markers: Collection[str]) -> list[str]:
    """Those of the actions on offer that are safe with these markers."""
    if not may_engage(markers):
        return ["skip"]
    return [action for action in actions if action != "bookmark" or "bookmarked" in markers]


class MisreadError(FeedauditError):
    """The profile does not read this `screen` as the operator sees it."""

    def __init__(self, message: str, screen: Screen) -> None:
        super().__init__(message)
        self.screen = screen


def guided_check(
    phone: Phone, ask: Callable[[str], None], tell: Callable[[str], None]
) -> tuple[str, list[str]]:
    """The app's language, and the markers that were seen on and off as an operator was asked."""

    def expect(request: str, label: str, right: Callable[[Screen], bool]) -> Screen:
        for _ in range(_TRIES):
            ask(request)
            if right(screen := phone.look()):
                return screen
            tell(f"That is not what was read. It reads as {describe(screen)}.")
        if screen.detail == "away":
            raise FeedauditError(
                f"phone {phone.serial}: the app is not open. Nothing is confirmed."
            )
        label = label if screen.item else "feed_tab"
        raise MisreadError(
            f"phone {phone.serial}: the profile's `{label}` does not fit this version of the app.",
            screen,
        )

    first = expect(
        "Open the feed, and scroll to an ordinary post that is neither liked nor bookmarked.",
        "like",
        lambda screen: "like" in screen.actions() and not screen.done,
    )
    assert first.item is not None and first.language is not None
    fingerprint = first.item.fingerprint

    def same_post_with(*done: str) -> Callable[[Screen], bool]:
        return lambda screen: (
            screen.item is not None
            and (screen.item.fingerprint, screen.done) == (fingerprint, frozenset(done))
            and screen.item.kind in POSTS
        )

    markers = ["liked"]
    expect("Like that post.", "liked", same_post_with("like"))
    expect("Take the like back.", "liked", same_post_with())
    if "bookmark" in first.buttons:
        try:
            expect("Bookmark that post.", "bookmarked", same_post_with("bookmark"))
            expect("Take the bookmark back.", "bookmarked", same_post_with())
            markers.append("bookmarked")
        except MisreadError as error:
            tell(f"{error} Phones will not bookmark. Take the bookmark back.")
    expect("Scroll on to an ad that is labelled as one, and do not touch it.", "ad", _is_ad)
    return first.language, [*markers, "ad"]


def _is_ad(screen: Screen) -> bool:
    """By its label. Its sound alone would confirm a label that is wrong."""
    return screen.item is not None and "ad" in screen.boxes


def describe(screen: Screen) -> str:
    if screen.item is None:
        return DETAILS[screen.detail or "elsewhere"]
    item, on = screen.item, " and ".join(sorted(screen.done))
    return f"a page of the feed ({item.kind}, by {item.author or 'nobody'}{on and f', {on} on'})"
