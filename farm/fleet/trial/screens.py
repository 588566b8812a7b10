"""Whether a profile reads the screens that a phone showed. A trial and a replay both ask this."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial

from pydantic import BaseModel

from farm.base.errors import shorten
from farm.config.items import POSTS
from farm.config.patterns import LabelPattern
from farm.config.profile import Profile
from farm.device.phones.hierarchy import Node, parse_dump
from farm.device.phones.markers import describe
from farm.device.phones.screen import Screen, find_label, read_screen
from farm.device.phones.search_page import read_search_page
from farm.fleet.preflight.phone_checks import Check, check

# The buttons stand to the right of this share of the screen's width.
_RAIL = 0.75
FEWEST_POSTS = 3
_STOP = "screen that stopped it"
_DIALOGS = "add its button under `dialogs` (docs/profiles.md)."
_MEND = "Mend `{}` in a profile of your own (docs/profiles.md)."


@dataclass(frozen=True)
class Shown:
    """A dump. If the phone was stopped on it, that was for a `hold` of this kind.

    `needs` is the key of the profile that was looked for on it, and not found.
    """

    dump: str
    hold: str | None = None
    needs: str | None = None


def labels_in(part: object) -> Iterator[LabelPattern]:
    """Every label of a profile, or of a part of one."""
    if isinstance(part, LabelPattern):
        yield part
    elif isinstance(part, BaseModel | dict):
        yield from labels_in(list(dict(part).values()))
    elif isinstance(part, list):
        for inner in part:
            yield from labels_in(inner)


def identity(screen: Screen) -> str:
    """What two looks at one post have in common, if any of its words were read."""
    item = screen.item
    return item.fingerprint if item and (item.author or item.caption) else screen.dump


def app_windows(dump: str, profile: Profile) -> list[Node]:
    return [window for window in parse_dump(dump).windows if window.package in profile.packages]


def buttons_of_every_post(screens: Sequence[Screen], profile: Profile) -> list[str]:
    """The texts that stand in the rail of buttons beside most creators' posts.

    Those are the app's own words, whether or not the profile knows them.
    """
    by_creator = {s.item.author: s for s in screens if s.item and s.item.author}
    counts: Counter[str] = Counter()
    examples: dict[str, str] = {}
    for screen in by_creator.values():
        alike = {
            re.sub(r"\d[\d.,]*\w*", "0", words): words
            for window in app_windows(screen.dump, profile)
            for node in window.walk()
            if node.box[0] >= _RAIL * window.width
            for words in node.words
        }
        counts.update(alike.keys())
        examples |= alike
    least = max(FEWEST_POSTS, len(by_creator) / 2)
    return [examples[text] for text, count in counts.items() if count >= least and text != "0"]


def check_screens(subject: str, shown: Sequence[Shown], profile: Profile) -> Iterator[Check]:
    screens = [read_screen(one.dump, profile) for one in shown]
    for number, (one, screen) in enumerate(zip(shown, screens, strict=True), 1):
        if one.hold or one.needs:
            yield _check_stop(subject, f"screen {number}", one, screen, profile)
    yield from _check_posts(subject, screens, profile)


def is_of_screens(check: Check) -> bool:
    """Whether `check_screens` gave it, so that a replay settles it."""
    return check.name == _STOP or check.name.startswith("label ")


def _check_stop(subject: str, where: str, shown: Shown, screen: Screen, profile: Profile) -> Check:
    stop = partial(Check, subject, _STOP)
    if screen.stops:
        return stop("ok", f"{where} is {describe(screen)}, which waits for a person")
    if shown.hold == "unreadable":
        key, found = "ids.caption", bool(screen.item and screen.item.caption)
    elif shown.needs:
        key = shown.needs
        if (outcome := _finds(key, screen, profile)) is None:
            mend = "Run the trial again, since only a phone can go through these pages."
            return stop("warning", f"{where} is a page of the set-up `{key}`", mend)
        found = outcome
    elif screen.way_back == "back":
        mend = f"If Back does not close it, {_DIALOGS}"
        return stop("warning", f"{where} is {describe(screen)}", mend)
    elif screen.item or screen.way_back:
        return stop("ok", f"{where} is read as {describe(screen)}")
    else:
        mend = (
            "If it is the feed, mend `feed_tab` or `ids.item` in a profile of your own. If it is "
            f"a harmless prompt, {_DIALOGS}"
        )
        return stop("failed", f"{where} is {describe(screen)}", mend)
    outcome_in_words = f"{'found' if found else 'not found'} on {where}"
    return check(subject, f"label `{key}`", found, outcome_in_words, _MEND.format(key))


def _finds(key: str, screen: Screen, profile: Profile) -> bool | None:
    """None for a set-up, whose one page does not show whether the others would be found."""
    dump, languages = screen.dump, profile.languages.values()
    if key == "handle":
        return screen.handle is not None
    if key == "search":
        return any(
            find_label(dump, profile, labels.search.open)
            if screen.item
            else (page := read_search_page(dump, profile, labels)) and (page.first or page.notices)
            for labels in languages
            if labels.search
        )
    labels = [dict(labels).get(key) for labels in languages]
    if not isinstance(labels[0], LabelPattern):
        return None
    return any(find_label(dump, profile, label) for label in labels_in(labels))


def _check_posts(subject: str, screens: Sequence[Screen], profile: Profile) -> Iterator[Check]:
    """A post with none of its buttons read passes for a card, so a card with a caption counts."""
    posts = {
        identity(screen): (screen, screen.item)
        for screen in screens
        if screen.item
        and (screen.item.kind in POSTS or (screen.item.kind == "other" and screen.item.caption))
    }.values()
    if len(posts) < FEWEST_POSTS:
        return
    read = Counter(name for screen, _ in posts for name in screen.boxes if name != "caption")
    read["avatar"] = sum(item.author is not None for _, item in posts)
    read["ids.caption"] = sum(item.caption is not None for _, item in posts)
    labels = list(labels_in(profile.languages))
    strange = [
        f"'{shorten(text)}'"
        for text in buttons_of_every_post([screen for screen, _ in posts], profile)
        if not any(label.fullmatch(text) for label in labels)
    ]
    hint = f" No label matches these texts beside the posts: {', '.join(strange)}." * bool(strange)
    keys = ["like", "share", "comments", *["bookmark"] * profile.has("bookmark")]
    # Many posts have no caption, and some versions of an app have no button to bookmark.
    lacking = [key for key in (*keys, "avatar") if read[key] <= len(posts) / 2]
    for key in lacking + ["ids.caption"] * (not read["ids.caption"]):
        yield Check(
            subject,
            f"label `{key}`",
            "warning" if key in ("comments", "bookmark") else "failed",
            f"found on {read[key]} of {len(posts)} posts",
            _MEND.format(key) + hint * (key in keys),
        )
    if not any("ad" in screen.boxes for screen in screens):
        mend = "If the feed had ads, a run could like one. Run `feedaudit confirm` again to see."
        yield Check(subject, "label `ad`", "warning", "no ad was seen with it", mend)
    if not lacking and read["ids.caption"]:
        captions = f"{read['ids.caption']} with a caption"
        yield Check(subject, "posts", "ok", f"{len(posts)} read with their buttons, {captions}")
