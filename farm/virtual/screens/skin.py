"""What every virtual app has: a feed, a sheet, and its words in one language."""

import copy
from abc import ABC, abstractmethod
from typing import Any, ClassVar, Self

from farm.virtual.catalogue import VirtualPost, shipped
from farm.virtual.screens.search import SearchScreens
from farm.virtual.screens.view import HEIGHT, WIDTH, Box, View, tabs


class Skin(ABC):
    """The look of one virtual app in one language."""

    name: str
    package: str
    activity: ClassVar[str]
    launch_action = "android.intent.action.MAIN"
    first_tab: ClassVar[str] = "for_you"
    page_id: str
    """The id of a post's page, which is the first child of the feed's pager."""
    way_home: str | None = None
    """The tab that leads from the profile page back to the feed, if that is not Home."""
    has_bare_cards: ClassVar[bool] = False
    """Whether the app puts cards in its feed whose page has no id."""
    floats: ClassVar[tuple[str, ...]] = ()
    """The kinds of post that go on playing in picture-in-picture after Home."""

    def __init__(self, language: str, package: str | None = None) -> None:
        self.package = package or self.package
        words, search = shipped("screens/words.yaml")[language], shipped("screens/search.yaml")
        self.words: dict[str, Any] = words["android"] | words[self.name]
        self.search = SearchScreens(search["all"][language] | search[self.name][language])
        self._added = 0

    @property
    def profile_tab(self) -> str:
        return str(self.words["settings"][0])

    def say(self, key: str, *values: object) -> str:
        return str(self.words[key]).format(*values, app=self.name)

    def with_counts_up(self, added: int) -> Self:
        later = copy.copy(self)
        later._added = added
        return later

    def count(self, value: int) -> str:
        value += self._added
        if value < 10_000:
            return f"{value:,}".replace(",", self.words["group"] or "\u202f")
        return self.say("thousands", f"{value / 1000:.1f}".replace(".", self.words["decimal"]))

    def disclosure(self, post: VirtualPost, box: Box) -> list[View]:
        """The label of a post that was paid for, if it is one."""
        return [View("TextView", box, text=self.say(post.disclosure))] if post.disclosure else []

    def own_page(self, handle: str) -> list[View]:
        """The account's profile page, but for its way to the settings."""
        bar = tabs({"to_feed": self.way_home or self.words["home"]}, "", (0, 2109, 216, HEIGHT))
        return [View("TextView", (300, 200, 780, 280), text=f"@{handle}"), bar]

    def menu_rows(self, shift: int) -> list[tuple[Box, str]]:
        """The place of each entry in a post's own menu, with what it does."""
        order = ("report", "not_interested")[:: 1 if shift % 2 else -1]
        return [((0, 1600 + 150 * i, WIDTH, 1750 + 150 * i), does) for i, does in enumerate(order)]

    @abstractmethod
    def feed(self, post: VirtualPost | None, tab: str, on: set[str], played_s: float) -> View:
        """`on` holds the toggles that are on. With no post, the tab has nothing to show."""

    @abstractmethod
    def sheet(self, on: set[str], shift: int) -> View:
        """The buttons move by `shift` places, so a tap by remembered position goes astray."""
