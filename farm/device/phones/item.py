"""The item that a feed shows: its kind, its text, and its buttons."""

import re
from dataclasses import dataclass
from decimal import Decimal

from farm.config.items import DISCLOSURES, Disclosure, Kind, fingerprint
from farm.config.patterns import LabelPattern
from farm.config.profile import Ids, Labels, Profile
from farm.device.phones.ad_marks import bearing
from farm.device.phones.hierarchy import Node, pieces, plain, saying, with_line
from farm.device.phones.search_page import marked

_COUNTED = {"likes": "like", "comments": "comments", "bookmarks": "bookmark", "shares": "share"}
# The buttons stand in a rail to the right of this share of the item's width.
_RAIL = 0.8
# Texts within this share of the widest are as wide as it is.
_AS_WIDE = 0.9
_LARGEST_COUNT = 10**15
# Counts as apps write them: 3,264 and 384.254, 480.1K and 160 mil.
_NUMBER = re.compile(r"(\d{1,3}(?:[,. ']\d{3})+(?!\d)|\d{1,12})(?:[.,](\d{1,2}))? ?([^\W\d]*)")


@dataclass(frozen=True, kw_only=True)
class Item:
    """What a feed shows on one page: a post, an ad or a card.

    `counts` tell apart two posts with one fingerprint, and `card` two cards.
    """

    kind: Kind
    disclosure: Disclosure | None
    author: str | None
    caption: str | None
    truncated: bool
    sound: str | None
    counts: dict[str, int]
    duration_s: float | None
    card: str | None

    @property
    def fingerprint(self) -> str:
        return fingerprint(self.author, self.caption, self.sound)


class Parts:
    """The nodes of an item, by what they were taken for."""

    def __init__(self, root: Node, around: list[Node], profile: Profile, language: str) -> None:
        """A creator chooses the name and caption, so neither may pass for a button or marker.

        `around` is what the app shows outside the item.
        """
        ids, labels = profile.ids, profile.languages[language]
        said = [node for node in root.walk() if node.words]
        nodes = [node for node in root.walk(without=(ids.author, ids.caption)) if node.words]
        badges = _small_marks(root, said, profile)
        parts = {
            "author": [node for node in said if node.id == ids.author][:1],
            "caption": _named_caption(root, ids, labels, badges),
            "avatar": saying(nodes, labels.avatar),
        }
        if ids.caption is None:
            parts["avatar"] = parts["avatar"][:1]
            # An ad has its advertiser and its marker in the avatar's place.
            lined = with_line(nodes, [own.ad for own in profile.languages.values()])
            texts = [node for node in nodes if node not in lined and node not in badges]
            parts["caption"] = _unnamed_caption(root, texts, parts["avatar"] or lined, labels)
        written = {part for node in parts["caption"] for part in node.walk()}
        sounds = [node for node in saying(nodes, labels.sound) if node not in written]
        parts["sound"] = sorted(sounds, key=lambda node: node in parts["avatar"])
        parts["live_card"] = [node for node in nodes if node.id in ids.live]
        named = {*parts["avatar"], *parts["sound"], *parts["live_card"]}
        controls = [node for node in nodes if node not in written and node not in named]
        for name in (*_COUNTED.values(), "menu", "liked", "bookmarked", "live", "photo"):
            parts[name] = saying(controls, getattr(labels, name))
        parts["like"] = parts["like"] or parts["liked"]
        parts["bookmark"] = parts["bookmark"] or parts["bookmarked"]
        parts["live"] += parts["live_card"]
        for name, id in ids.counts.items():
            parts[f"{name} count"] = [node for node in controls if node.id == id]
        # A marker that is missed leads to a tap, so it counts wherever and in any language.
        creators = [node for node in said if node.id in (ids.author, ids.caption)]
        repeats = {
            part
            for node in creators + parts["caption"]
            for part in node.walk()
            if part.words[:1] == node.words[:1]
        }
        own = [node for node in said if node not in repeats and node not in named] + around
        for name in ("ad", *DISCLOSURES):
            patterns = [getattr(labels, name) for labels in profile.languages.values()]
            if name == "ad":
                # The sound's name can stand on a line of its own, under the caption.
                patterns += [labels.ad_sound for labels in profile.languages.values()]
            parts[name] = [node for label in patterns for node in saying(own, label)]
            parts[name] += with_line(own, patterns)
        self.nodes, self._root, self._labels = parts, root, labels
        # Over a search's result stands the query, which is no more the app's than a caption is.
        queries = marked(around, labels.search.player) if labels.search else []
        loose = [n for n in own if n not in written and n not in queries and n.widget != "EditText"]
        for name in ("ad", *DISCLOSURES):
            parts[name] += bearing(loose, name, profile, self._quotable())

    def _quotable(self) -> list[str]:
        """The creator's words that the app may repeat, as in "Follow NAME"."""
        name = self._text("author") or self._kept("avatar", self._labels.avatar)
        caption = self._text("caption") or ""
        return [text for text in (name, len(pieces(caption)) > 1 and caption) if text]

    def buttons_found(self) -> int:
        return sum(bool(self.nodes[name]) for name in (*_COUNTED.values(), "avatar", "live"))

    def toggles_on(self) -> frozenset[str]:
        return frozenset(
            toggle
            for toggle, marker in (("like", "liked"), ("bookmark", "bookmarked"))
            if self.nodes[marker]
            or any(part.selected for button in self.nodes[toggle] for part in button.walk())
        )

    def item(self, duration_s: float | None) -> Item:
        parts, root, labels = self.nodes, self._root, self._labels
        sound = self._kept("sound", labels.sound)
        kind: Kind
        if parts["ad"] or (sound and labels.ad_sound.fullmatch(sound)):
            kind = "ad"
        elif parts["live"]:
            kind = "live"
        elif not parts["like"] and not parts["share"]:
            kind = "other"
        else:
            kind = "photo" if parts["photo"] else "video"
        caption, truncated = _creators_words(self._text("caption") or "", labels)
        counts = {name: self._count(name) for name in _COUNTED}
        # A LIVE card's chat and count of viewers change while it is up.
        steady = parts["live_card"] if len(parts["live_card"]) > 2 else root.walk()
        said = (words for node in steady for words in node.words)
        everything = " | ".join(words for words in said if not words[0].isdigit())
        author = self._text("author") or self._kept("avatar", labels.avatar)
        nameless_ad = kind == "ad" and not (author or caption)
        return Item(
            kind=kind,
            disclosure=next((name for name in DISCLOSURES if parts[name]), None),
            author=author and _without_ending(author, labels.after_author),
            caption=caption or None,
            truncated=truncated,
            sound=sound,
            counts={name: count for name, count in counts.items() if count is not None},
            duration_s=duration_s,
            card=everything if kind in ("live", "other") or nameless_ad else None,
        )

    def _text(self, name: str) -> str | None:
        return next((node.text or node.description for node in self.nodes[name]), None)

    def _kept(self, name: str, label: LabelPattern) -> str | None:
        matches = (node.says(label) for node in self.nodes[name])
        return next((match[1] for match in matches if match), None)

    def _count(self, name: str) -> int | None:
        holders = self.nodes.get(f"{name} count") or self.nodes[_COUNTED[name]]
        texts = (words for node in holders[:1] for part in node.walk() for words in part.words)
        counts = (read_count(text, self._labels) for text in texts)
        return next((n for n in counts if n is not None and n < _LARGEST_COUNT), None)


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


def _creators_words(text: str, labels: Labels) -> tuple[str, bool]:
    """The caption without what the app writes into it, and whether it was cut short."""
    if start := labels.before_caption.match(plain(text)):
        text = text[start.end() :]
    whole = _without_ending(text, labels.after_caption)
    caption = _without_ending(whole, labels.more)
    return caption.strip(), caption != whole


def _without_ending(text: str, label: LabelPattern) -> str:
    endings = (match for match in label.find_all(plain(text)) if match.end() == len(text))
    return next((text[: match.start()].rstrip() for match in endings if match[0]), text)


def _named_caption(root: Node, ids: Ids, labels: Labels, badges: list[Node]) -> list[Node]:
    """The node with the caption's id, or, if that says nothing, the longest text within it."""
    for holder in (node for node in root.walk() if node.id == ids.caption):
        within = [n for n in holder.walk() if n.words and not _is_badge(n, root, labels)]
        within = [node for node in within if node not in badges]
        if holder.words and not holder.says(labels.not_caption):
            return [holder]
        if within:
            return [max(within, key=lambda node: len(node.words[0]))]
    return []


def _small_marks(root: Node, nodes: list[Node], profile: Profile) -> list[Node]:
    """An ad with no caption has only its small badge in that place. In doubt, it is an ad."""
    return bearing((node for node in nodes if node.width < root.width / 2), "ad", profile)


def _is_badge(node: Node, root: Node, labels: Labels) -> bool:
    small_marker = node.width < root.width / 2 and (node.says(labels.ad) or node.says(labels.live))
    phrases = (labels.not_caption, labels.paid_partnership, labels.promotional)
    return bool(small_marker) or any(map(node.says, phrases))


def _unnamed_caption(
    root: Node, nodes: list[Node], above: list[Node], labels: Labels
) -> list[Node]:
    """The first of the widest texts under the avatar and beside the rail of buttons."""
    if not above:
        return []
    rail, under = root.box[0] + _RAIL * root.width, above[0].box[3]
    beside = [node for node in nodes if node.box[0] < rail and node.box[1] >= under]
    chips = {part for node in beside if _is_chip(node) for part in node.walk()}
    texts = [node for node in beside if node not in chips and not _is_badge(node, root, labels)]
    wide = _AS_WIDE * max((node.width for node in texts), default=0)
    widest = [node for node in texts if node.width >= wide]
    return [min(reversed(widest), key=lambda node: node.box[1])] if widest else []


def _is_chip(node: Node) -> bool:
    """A link to a sound, a search or another video, whose title it then shows."""
    return node.widget == "Button" or any(part.widget == "ImageView" for part in node.walk())
