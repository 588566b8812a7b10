"""The virtual form of a user's own app, drawn from its profile.

It agrees with that profile by construction, so it tests the campaign and never the profile.
"""

import functools
from typing import Any

from farm.base.errors import InputError
from farm.config.patterns import LabelPattern, label_pattern
from farm.config.profile import FRESH_START, NEVER, Labels, Profile
from farm.virtual.catalogue import VirtualPost, handle, number
from farm.virtual.screens.search import SearchScreens
from farm.virtual.screens.skin import Skin
from farm.virtual.screens.view import HEIGHT, WIDTH, Box, View, tabs, whole_screen

_PAGE: Box = (0, 88, WIDTH, 2030)
_CAPTION: Box = (36, 1830, 840, 1940)
_COUNTED = {"like": "likes", "comments": "comments", "bookmark": "bookmarks", "share": "shares"}
_DRAWN = (
    *("feed_tab", "following_tab", "avatar", "ad", *_COUNTED),
    *("menu", "sheet", "copy_link", "repost", "not_interested"),
)
_STOPS = ("banned", "challenge", "login", "limit", "wellbeing")
_BLANK = "\0"
_TRIED_CHARACTERS = "1a A._"


def check_drawable(profile: Profile, language: str) -> None:
    labels = _labels_in(profile, language)
    for name in _DRAWN:
        if (label := getattr(labels, name)) != NEVER and not example(label):
            raise InputError(
                f"cannot draw the app {profile.app}, because no text was found that fits its "
                f"label `{name}`. Begin that label with a plain text, as in 'Like|...'."
            )


def _labels_in(profile: Profile, language: str) -> Labels:
    return profile.languages.get(language) or next(iter(profile.languages.values()))


class DrawnApp(Skin):
    """A skin drawn from a profile. Where that has no word, the virtual TikTok's stands in."""

    name = "TikTok"
    activity = "virtual.MainActivity"

    def __init__(self, profile: Profile, language: str) -> None:
        super().__init__(language, profile.packages[0])
        self.name, self.launch_action = profile.app, profile.launch_action
        self._ids = profile.ids
        self.page_id = profile.ids.item
        self._labels = _labels_in(profile, language)
        self.words |= {name: text for name in _STOPS if (text := self._label(name))}
        self.words["home"] = self._label("home_tab")
        if search := self._labels.search:
            renamed = {"result": "tile", "videos_tab": "videos"}
            # A result's label has room for a caption, which must not be left empty.
            filled = {
                name: label_pattern(label.pattern.replace(".*", ".+")) for name, label in search
            }
            drawn = {renamed.get(name, name): example(label) for name, label in filled.items()}
            drawn["ad"] = self._label("ad")
            self.search = SearchScreens(self.search.words | {k: v for k, v in drawn.items() if v})
        pages = [example(step.tap) or "…" for step in self._labels.steps_of(FRESH_START)]
        self.words["settings"] = pages or [self._label("profile_tab") or "Me", "…", "…"]

    def feed(self, post: VirtualPost | None, tab: str, on: set[str], played_s: float) -> View:
        if post is None:
            page = View("TextView", (90, 1000, 990, 1100), text=self._label("follows_nobody"))
        else:
            page = View("FrameLayout", _PAGE, self._post(post, on), id=self._ids.item, does="pause")
        top = {"for_you": self._label("feed_tab"), "following": self._label("following_tab")}
        bar = tabs({does: text for does, text in top.items() if text}, tab, (219, 88, 862, 230))
        bar.children[0].id = self._ids.tab or ""
        menu = View("ImageView", (954, 100, WIDTH, 226), description=self._label("menu"))
        menu.does = "open_sheet"
        return whole_screen(
            View("ViewPager", _PAGE, [page], id=self._ids.pager or ""),
            bar,
            menu,
            tabs({"settings": self.profile_tab}, "", (864, 2030, WIDTH, HEIGHT)),
        )

    def sheet(self, on: set[str], shift: int) -> View:
        buttons = [
            (self._label("copy_link"), "copy_link"),
            (self._label("reposted" if "repost" in on else "repost"), "repost"),
            (self._label("not_interested"), "not_interested"),
            (self._label("close"), "close_sheet"),
        ]
        shift %= len(buttons)
        rows = [
            View("Button", (0, 1400 + 180 * i, WIDTH, 1570 + 180 * i), description=text, does=does)
            for i, (text, does) in enumerate(buttons[shift:] + buttons[:shift])
            if text
        ]
        sheet = View("FrameLayout", (0, 1300, WIDTH, HEIGHT), rows, id=self._ids.sheet or "")
        sheet.description = self._label("sheet")
        return whole_screen(sheet, does="close_sheet")

    def own_page(self, handle: str) -> list[View]:
        title, bar = super().own_page(handle)
        title.id = (self._ids.handle and example(self._ids.handle)) or ""
        return [title, bar]

    def _label(self, name: str, value: str = "") -> str:
        return example(getattr(self._labels, name), value) or ""

    def _post(self, post: VirtualPost, on: set[str]) -> list[View]:
        ids, author = self._ids, handle(post)
        views = [
            View("ImageView", (42, 1700, 126, 1784), description=self._label("avatar", author)),
            View("TextView", _CAPTION, id=ids.caption or "", text=post.caption),
        ]
        if ids.author:
            views.append(View("Button", (150, 1710, 560, 1770), id=ids.author, text=author))
        if badge := self._label(post.kind) if post.kind in ("ad", "live", "photo") else "":
            views.append(View("TextView", (900, 700, WIDTH, 760), text=badge))
        if post.disclosure:
            label = self._label(post.disclosure) or self._label("paid_partnership")
            views.append(View("TextView", (900, 620, WIDTH, 680), text=label))
        # An ad that the profile could not tell from a post is drawn as a card, and so not tapped.
        if post.kind in ("live", "other") or (post.kind == "ad" and not badge):
            return views
        for top, (does, counted) in zip(range(900, 1700, 190), _COUNTED.items(), strict=False):
            count = self.count(number(post, counted, 900) + (does in on))
            if label := self._label(does, count):
                text = View("TextView", (900, top + 130, WIDTH, top + 180), text=count)
                text.id = ids.counts.get(counted, "")
                button = View("Button", (900, top, WIDTH, top + 180), [text], description=label)
                button.selected, button.does = does in on, "open_sheet" if does == "share" else does
                views.append(button)
        return views


def example(label: LabelPattern, value: str = "") -> str | None:
    """A text that the label matches, with `value` where it leaves room. None if none was found."""
    template = _template(label)
    for filling in (value, *_TRIED_CHARACTERS):
        if label.fullmatch(text := template.replace(_BLANK, filling).strip()) and text:
            return text
    return None


@functools.cache
def _template(label: LabelPattern) -> str:
    return _written(label.parsed, kept=False)


def _written(parts: Any, *, kept: bool) -> str:
    """Takes the first of any alternatives. What is optional is left out, unless it is `kept`."""
    text = ""
    for operation, argument in parts:
        match operation.name, argument:
            case "LITERAL", code:
                text += chr(code)
            case "IN", [(kind, code), *_] if kind.name == "LITERAL":
                text += chr(code)
            case "IN", [(kind, (lowest, _)), *_] if kind.name == "RANGE":
                text += chr(lowest)
            case "IN", [(_, category)] if str(category) == "CATEGORY_SPACE":
                text += " "
            case "IN" | "ANY" | "NOT_LITERAL", _:
                text += _BLANK
            case "BRANCH", (_, [first, *_]):
                text += _written(first, kept=kept)
            case "SUBPATTERN", (group, _, _, inner):
                text += _written(inner, kept=kept or group is not None)
            case "MAX_REPEAT" | "MIN_REPEAT" | "POSSESSIVE_REPEAT", (least, _, inner):
                text += _written(inner, kept=kept) * max(least, int(kept))
    return text
