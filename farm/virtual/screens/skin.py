"""What every virtual app has: a feed, a sheet, and its words in one language."""

import copy
import functools
from abc import ABC, abstractmethod
from pathlib import Path
from typing import Any, ClassVar, Self

from farm.base.inputs.yaml_file import read_yaml
from farm.virtual.catalogue import VirtualPost
from farm.virtual.screens.search import SearchScreens
from farm.virtual.screens.view import Box, View


@functools.cache
def _words() -> Any:
    return read_yaml(Path(__file__).with_name("words.yaml")).data


class Skin(ABC):
    """The look of one virtual app in one language."""

    name: str
    packages: ClassVar[tuple[str, ...]]
    activity: ClassVar[str]
    launch_action: str
    first_tab: ClassVar[str] = "for_you"
    page_id: str | None = None
    """The id of a post's page, which is the first child of the feed's pager."""
    has_bare_cards: ClassVar[bool] = False
    """Whether the app puts cards in its feed whose page has no id."""
    floats: ClassVar[tuple[str, ...]] = ()
    """The kinds of post that go on playing in picture-in-picture after Home."""

    def __init__(self, language: str, package: str | None = None) -> None:
        self.package = package or self.packages[0]
        words = _words()[language]
        self.words: dict[str, Any] = words["android"] | words[self.name]
        self.search = SearchScreens.of(self.name, language)
        self._added = 0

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

    def way_home(self) -> str:
        """The tab that leads from the profile page back to the feed."""
        return self.say("home")

    @abstractmethod
    def feed(self, post: VirtualPost | None, tab: str, on: set[str], played_s: float) -> View:
        """`on` holds the toggles that are on. With no post, the tab has nothing to show."""

    @abstractmethod
    def sheet(self, on: set[str], shift: int) -> View:
        """The buttons move by `shift` places, so a tap by remembered position goes astray."""
