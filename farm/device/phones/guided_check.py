"""Confirming a profile's markers, with an operator who shows the phone one screen at a time."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol

from farm.base.errors import FeedauditError
from farm.config.items import POSTS
from farm.device.phones.driver import Phone
from farm.device.phones.screen import DETAILS, Screen

_TRIES = 3


class Operator(Protocol):
    def ask(self, request: str) -> None:
        """Return once the operator has done it."""

    def tell(self, text: str) -> None: ...


class MisreadError(FeedauditError):
    """The profile does not read this `screen` as the operator sees it."""

    def __init__(self, message: str, screen: Screen) -> None:
        super().__init__(message)
        self.screen = screen


@dataclass(frozen=True)
class Confirmed:
    language: str
    markers: list[str]


def guided_check(phone: Phone, operator: Operator) -> Confirmed:
    """The operator makes every gesture. Each marker must be seen both on and off."""

    def expect(request: str, label: str, right: Callable[[Screen], bool]) -> Screen:
        for _ in range(_TRIES):
            operator.ask(request)
            if right(screen := phone.look()):
                return screen
            operator.tell(f"That is not what was read. It reads as {describe(screen)}.")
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
            operator.tell(f"{error} Phones will not bookmark. Take the bookmark back.")
    expect("Scroll on to an ad that is labelled as one, and do not touch it.", "ad", _is_ad)
    return Confirmed(first.language, [*markers, "ad"])


def _is_ad(screen: Screen) -> bool:
    """By its label. Its sound alone would confirm a label that is wrong."""
    return screen.item is not None and "ad" in screen.boxes


def describe(screen: Screen) -> str:
    if screen.item is None:
        return DETAILS[screen.detail or "elsewhere"]
    toggles = " and ".join(sorted(screen.done)) or "nothing"
    return f"the kind '{screen.item.kind}', by {screen.item.author or 'nobody'}, with {toggles} on"
