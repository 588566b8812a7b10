"""The item that a feed shows: its kind, its text, and its buttons."""

import hashlib
import json
import re
from dataclasses import dataclass
from decimal import Decimal
from typing import Literal

from farm.phones.hierarchy import Node, saying
from farm.phones.profile import Ids, Labels

Kind = Literal["video", "photo", "ad", "live", "other"]

_COUNTED = {"likes": "like", "comments": "comments", "bookmarks": "bookmark", "shares": "share"}
# The buttons stand in a rail to the right of this share of the item's width.
_RAIL = 0.8
# Counts as apps write them: 3,264 and 384.254, 480.1K and 160 mil.
_NUMBER = re.compile(r"(\d{1,3}(?:[,. ']\d{3})+(?!\d)|\d{1,12})(?:[.,](\d{1,2}))? ?([^\W\d]*)")


@dataclass(frozen=True, kw_only=True)
class Item:
    """`counts` tell apart two posts with one fingerprint, and `card` two cards."""

    kind: Kind
    author: str | None
    caption: str | None
    truncated: bool
    sound: str | None
    counts: dict[str, int]
    duration_s: float | None
    card: str | None

    @property
    def fingerprint(self) -> str:
        parts = json.dumps([self.author, self.caption, self.sound])
        return hashlib.sha256(parts.encode()).hexdigest()[:16]


@dataclass(frozen=True)
class Parts:
    """The nodes of an item, by what they were taken for."""

    found: dict[str, list[Node]]

    @classmethod
    def of(cls, root: Node, ids: Ids, labels: Labels) -> "Parts":
        """A creator chooses the name and caption, so neither may pass for a button or marker."""
        nodes = [node for node in root.walk(without=(ids.author, ids.caption)) if node.words]
        found = {
            name: [node for node in root.walk() if node.id == id and node.words][:1]
            for name, id in (("author", ids.author), ("caption", ids.caption))
        }
        found["avatar"] = saying(nodes, labels.avatar)
        if ids.caption is None:
            found["avatar"] = found["avatar"][:1]
            found["caption"] = _unnamed_caption(root, nodes, found["avatar"], labels)
        written = {part for node in found["caption"] for part in node.walk()}
        sounds = [node for node in saying(nodes, labels.sound) if node not in written]
        found["sound"] = sorted(sounds, key=lambda node: node in found["avatar"])
        on_a_live_card = [node for node in nodes if node.id in ids.live]
        written |= {*found["avatar"], *found["sound"], *on_a_live_card}
        controls = [node for node in nodes if node not in written]
        for name in (*_COUNTED.values(), "liked", "bookmarked", "ad", "live", "photo"):
            found[name] = saying(controls, getattr(labels, name))
        found["like"] = found["like"] or found["liked"]
        found["bookmark"] = found["bookmark"] or found["bookmarked"]
        found["live"] += on_a_live_card
        return cls(found)

    def buttons_found(self) -> int:
        return sum(bool(self.found[name]) for name in (*_COUNTED.values(), "avatar", "live"))

    def toggles_on(self) -> frozenset[str]:
        return frozenset(
            toggle
            for toggle, marker in (("like", "liked"), ("bookmark", "bookmarked"))
            if self.found[marker]
            or any(part.selected for button in self.found[toggle] for part in button.walk())
        )

    def item(self, root: Node, labels: Labels, duration_s: float | None) -> Item:
        found = self.found
        sound = self._kept("sound", labels.sound)
        kind: Kind
        if found["ad"] or (sound and labels.ad_sound.fullmatch(sound)):
            kind = "ad"
        elif found["live"]:
            kind = "live"
        elif not found["like"] and not found["share"]:
            kind = "other"
        else:
            kind = "photo" if found["photo"] else "video"
        caption, truncated = self._text("caption"), False
        if caption and (cut := _ending(caption, labels.more)):
            caption, truncated = caption[: cut.start()].rstrip(), True
        counts = {name: self._count(button, labels) for name, button in _COUNTED.items()}
        # A LIVE card's count of viewers changes while it is up.
        said = (words for node in root.walk() for words in node.words)
        everything = " | ".join(words for words in said if not words[0].isdigit())
        return Item(
            kind=kind,
            author=self._text("author") or self._kept("avatar", labels.avatar),
            caption=caption or None,
            truncated=truncated,
            sound=sound,
            counts={name: count for name, count in counts.items() if count is not None},
            duration_s=duration_s,
            card=everything if kind in ("live", "other") else None,
        )

    def _text(self, name: str) -> str | None:
        return next((node.text or node.description for node in self.found[name]), None)

    def _kept(self, name: str, label: re.Pattern[str]) -> str | None:
        matches = (node.says(label) for node in self.found[name])
        return next((match[1] for match in matches if match), None)

    def _count(self, button: str, labels: Labels) -> int | None:
        texts = (w for node in self.found[button][:1] for part in node.walk() for w in part.words)
        counts = (read_count(text, labels) for text in texts)
        return next((count for count in counts if count is not None), None)


def read_count(text: str, labels: Labels) -> int | None:
    """The first count in `text`; None if it has none, or one that this language cannot read."""
    match = _NUMBER.search(text)
    if match is None:
        return None
    whole, fraction, word = match.groups()
    digits = re.sub(r"\D", "", whole)
    for scale, label in ((3, labels.thousand), (6, labels.million), (9, labels.billion)):
        if label.fullmatch(word):
            return int(Decimal(f"{digits}.{fraction or 0}").scaleb(scale))
    # A fraction, or letters stuck to the number, must be a scale that the profile lacks.
    unknown_scale = fraction or (word and match.start(3) == match.end(1))
    return None if unknown_scale else int(digits)


def _ending(text: str, label: re.Pattern[str]) -> re.Match[str] | None:
    return next(
        (match for match in label.finditer(text) if match[0] and match.end() == len(text)), None
    )


def _unnamed_caption(
    root: Node, nodes: list[Node], avatar: list[Node], labels: Labels
) -> list[Node]:
    """The widest text under the avatar and beside the rail of buttons."""
    if not avatar:
        return []
    left, _, right, _ = root.box
    rail, under = left + _RAIL * (right - left), avatar[0].box[3]
    candidates = [node for node in nodes if node.box[0] < rail and node.box[1] >= under]
    widest = max(reversed(candidates), key=lambda node: node.box[2] - node.box[0], default=None)
    if widest is None:
        return []
    # An ad with no title has only its small badge there. In doubt, it is an ad.
    badge = widest.says(labels.ad) and widest.box[2] - widest.box[0] < (right - left) / 2
    return [] if badge else [widest]
