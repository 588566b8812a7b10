"""Whether a profile reads the screens that a phone showed. A trial and a replay both ask this."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from pydantic import BaseModel

from farm.base.errors import shorten
from farm.config.items import POSTS
from farm.config.patterns import LabelPattern
from farm.config.profile import Profile
from farm.device.phones.hierarchy import Node, parse_dump
from farm.device.phones.markers import describe
from farm.device.phones.screen import Screen, find_label, read_screen
from farm.device.phones.search_page import read_search_page
from farm.fleet.preflight.phone_checks import Check

# The buttons stand to the right of this share of the screen's width.
_RAIL = 0.75
_FEWEST_POSTS = 3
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
    least = max(_FEWEST_POSTS, len(by_creator) / 2)
    return [examples[text] for text, count in counts.items() if count >= least and text != "0"]


def check_screens(subject: str, shown: Sequence[Shown], profile: Profile) -> Iterator[Check]:
    screens = [read_screen(one.dump, profile) for one in shown]
    for number, (one, screen) in enumerate(zip(shown, screens, strict=True), 1):
        if one.hold or one.needs:
            yield _check_stop(subject, f"screen {number}", one, screen, profile)
    yield from _check_posts(subject, screens, profile)


def is_of_screens(check: Check) -> bool:
    """Whether a replay settles what this check of a trial found."""
    return check.name.startswith(("screen ", "label ", "feed screen", "held (unk", "held (unr"))


def _check_stop(subject: str, name: str, shown: Shown, screen: Screen, profile: Profile) -> Check:
    if screen.stops:
        return Check(subject, name, "ok", f"{describe(screen)}, which waits for a person")
    if key := shown.needs:
        found = _finds(key, screen, profile)
        if found is None:
            mend = "Run the trial again, since only a phone can go through these pages."
            return Check(subject, name, "warning", f"a page of the set-up `{key}`", mend)
        if found:
            return Check(subject, name, "ok", f"`{key}` is found")
        return Check(subject, name, "failed", f"`{key}` finds nothing on it", _MEND.format(key))
    if shown.hold == "unreadable" and not (screen.item and screen.item.caption):
        return Check(subject, name, "failed", "no caption is read", _MEND.format("ids.caption"))
    if screen.item or screen.way_back:
        return Check(subject, name, "ok", describe(screen))
    mend = (
        "If it is the feed, mend `feed_tab` or `ids.item` in a profile of your own. If it is a "
        "harmless prompt, add it under `dialogs` (docs/profiles.md)."
    )
    return Check(subject, name, "failed", f"it stops the phone, as {describe(screen)}", mend)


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
        screen.item.fingerprint: (screen, screen.item)
        for screen in screens
        if screen.item
        and (screen.item.kind in POSTS or (screen.item.kind == "other" and screen.item.caption))
    }.values()
    if len(posts) < _FEWEST_POSTS:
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
    if not lacking and read["ids.caption"]:
        captions = f"{read['ids.caption']} with a caption"
        yield Check(subject, "posts", "ok", f"{len(posts)} read with their buttons, {captions}")
