"""How a virtual phone misbehaves: faults, and what real apps do that gets in a reader's way.

Each has been seen or reported on a real phone.
"""

from dataclasses import dataclass, field, replace
from typing import Literal

from farm.virtual.catalogue import VirtualPost, number
from farm.virtual.screens.skin import Skin
from farm.virtual.screens.view import View

CARD = VirtualPost("card", "Stories from people you may know", "", "", "other", 0.0, None)
"""The app's own card, which no recommender has served."""

CARD_EVERY = 29

# A reader that takes the wrong page gives itself away by this caption.
_NEIGHBOUR = VirtualPost(
    "neighbour", "This page is not the one on screen", "", "", "video", 10.0, None
)
_COUNTS_A_SECOND = 2

FaultKind = Literal[
    # The call is applied, and then:
    "error",  # answered with an error on which uiautomator2 would resend it
    "dead_object",  # likewise
    "drop",  # never answered
    "cut",  # half answered
    "reset",  # its connection is reset
    "trickle",  # answered without end
    "offline",  # the phone drops off its hub
    "crash",  # the app dies
    # The call is not applied, or not at once:
    "ignore",  # answered as usual
    "empty",  # answered with nothing
    "denied",  # answered with a security exception
    "not_connected",  # until the server is restarted
    "server_dies",  # likewise
    "slow",  # applied late
    "stall",  # applied only after the next call
]


@dataclass
class Fault:
    """A failure of `times` calls of one uiautomator `method`, once `after` have gone well.

    `amount` is the seconds of `slow`, and the operations that `offline` lasts for.
    """

    method: str
    kind: FaultKind
    times: int = 1
    after: int = 0
    amount: float = 1


@dataclass
class Condition:
    """How a phone stands, until someone changes it.

    A `dead` phone is listed as ready and never answers. `other_automation` is a program that
    holds Android's one automation slot: a uiautomator2 server that `answers`, or a `silent` one.
    `nesting` adds levels to the app's views. `picture_in_picture` says that Android allows it.

    A phone that is `asleep` wakes to a swipe screen, and a `locked` one asks for a PIN. Each dump
    and swipe takes `slow_s` longer. An `exposed` phone has an address, which is one of this host's
    loopback addresses, and its automation server answers there.
    """

    link: Literal["device", "offline", "unauthorized", "missing", "dead"] = "device"
    other_automation: Literal["answers", "silent"] | None = None
    battery_percent: int = 80
    battery_celsius: float = 29.0
    charging: bool = True
    app_version: str | None = "1.0-virtual"
    auto_rotate: bool = False
    on_its_side: bool = False
    nesting: int = 0
    picture_in_picture: bool = False
    asleep: bool = False
    locked: bool = False
    muted: bool = False
    slow_s: float = 0.0
    exposed: bool = False
    renamed: dict[str, str] = field(default_factory=dict)
    """Texts of its dumps that an update of the app has changed, and what they are now."""


@dataclass(frozen=True)
class Harshness:
    """How harsh a phone is. No phone has been timed, so each figure is an assumption.

    A dump takes `dump_s`, give or take a share `jitter` of it, and shows the screen as it was at
    its start. A swipe of 19 moves takes `swipe_s`, give or take a fifth, and moves the feed at its
    end. `lost_swipes` and `prompts` are shares of swipes; `prompts` also of bookmarks.
    """

    dump_s: float = 0.4
    jitter: float = 0.15
    swipe_s: float = 0.375
    slide_s: float = 0.35
    lost_swipes: float = 0.015
    prompts: float = 0.02

    def feed(self, skin: Skin, post: VirtualPost, tab: str, on: set[str], played_s: float) -> View:
        """The skin's feed, with counts that rise, and a page that slides in or has a neighbour."""
        feed = skin.with_counts_up(int(played_s * _COUNTS_A_SECOND)).feed(post, tab, on, played_s)
        pager, other = _pager(feed, skin), _pager(skin.feed(_NEIGHBOUR, tab, set(), 0), skin)
        if pager is None or other is None:
            return feed
        page, neighbour = pager.children[0], other.children[0]
        if post.kind == "other" and skin.has_bare_cards:
            page.id = ""
        _, top, _, bottom = page.box
        if played_s < self.slide_s:
            below = round((bottom - top) * (0.1 + 0.4 * (1 - played_s / self.slide_s)))
            above = below - (bottom - top)
            pager.children = [_moved(neighbour, above, pager), _moved(page, below, pager)]
        elif number(post, "preloaded", 3) == 1:
            pager.children.append(_moved(neighbour, bottom - top, pager))
        return feed


def _pager(feed: View, skin: Skin) -> View | None:
    holders = (view for view in feed.walk() if view.children)
    return next((view for view in holders if view.children[0].id == skin.page_id), None)


def _moved(view: View, down: int, pager: View) -> View:
    """Android cuts a view's bounds to what is on screen, so one outside has no height."""
    left, top, right, bottom = view.box
    top, bottom = (min(max(y + down, pager.box[1]), pager.box[3]) for y in (top, bottom))
    children = [_moved(child, down, pager) for child in view.children]
    return replace(view, box=(left, top, right, bottom), children=children)
