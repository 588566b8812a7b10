"""Replacing whatever people wrote in a dump, so that it may be sent to strangers.

A bundle is made when a profile has failed, so nothing can be relied on to find the names. Every
word is therefore replaced, unless there is a reason to take it for the app's own.
"""

import re
from collections.abc import Iterable, Sequence, Set
from functools import cache, partial
from pathlib import Path
from string import ascii_lowercase
from xml.sax.saxutils import quoteattr

from lxml import etree

from farm.config.items import DISCLOSURES
from farm.config.profile import Profile
from farm.device.phones import prompts
from farm.device.phones.ad_marks import bearing
from farm.device.phones.hierarchy import RESOURCE_NUMBER, parse_dump, plain, saying
from farm.device.phones.pages import in_a_bar
from farm.device.phones.screen import Screen
from farm.fleet.trial.screens import app_windows, buttons_of_every_post, labels_in

_MARKS = r"\u200e\u200f\u202a-\u202e\u2060-\u2069\ufeff"
_SIGNS = r"\s!-/:-@\[-`{-~…·•’«»¿¡€£" + _MARKS
# A handle, an address and a number such as 480.1K are each one word.
_WORD = re.compile(rf"([^{_SIGNS}]+(?:[._'’@/]+[^{_SIGNS}]+)*)")
_COUNT = re.compile(r"\d{1,3}(?:[.,]\d{1,3})?(?:[KkMB]|Md)?")
_PHONE_NUMBER = re.compile(r"\d(?:[ ()./-]{0,3}\d){6,}")
_TEXTS = ("text", "content-desc", "hint")
_LAYOUT = re.compile(r"true|false|-?\d{1,3}|(\[-?\d+,-?\d+\]){2}")
_COMPILED_ID = re.compile(r"[\w.]+:id/\w+")
_SHORTEST_NAME = 4
# Up to four words, and what stands around them.
_PARTS_OF_A_COUNT = 9


@cache
def _interface_words() -> frozenset[str]:
    lines = Path(__file__).with_name("interface_words.txt").read_text("utf-8").splitlines()
    return frozenset(word for line in lines if not line.startswith("#") for word in line.split())


def _words(texts: Iterable[str]) -> set[str]:
    return {_folded(word) for text in texts for word in _WORD.findall(text)}


def _folded(word: str) -> str:
    return plain(word).casefold()


class Scrubber:
    """Gives each word that it replaces one stand-in, in all the `screens` of a bundle.

    A word is kept if a label needs it, if it is common in apps' menus, if it is on a tab or beside
    most creators' posts, or if the user says to `keep` it. `names` are known to be private.
    """

    def __init__(
        self, screens: Sequence[Screen], profile: Profile, names: Iterable[str], keep: Iterable[str]
    ) -> None:
        self._profile, self._names = profile, list(names)
        self._labels = list(dict.fromkeys(labels_in(profile.languages)))
        self._stand_ins: dict[str, str] = {}
        written = _words(text for screen in screens for text in self._written(screen))
        private = {re.sub(r"[\W\d_]", "", word) for word in written - _interface_words()}
        private = {word for word in private if len(word) >= _SHORTEST_NAME}
        tabs = (text for screen in screens for text in self._tabs(screen.dump))
        own = _words([*buttons_of_every_post(screens, profile), *tabs])
        own = {w for w in own if w.isalpha() and not any(name in w for name in private)}
        self._own = own | _words(keep)

    def dump(self, screen: Screen) -> str:
        written = self._written(screen)
        kept = self._own if self._hides_a_post(screen) else self._own | _interface_words()
        scrub = partial(self._text, kept=kept, may_stop=screen.item is None)
        parser = etree.XMLParser(resolve_entities=False, remove_comments=True, remove_pis=True)
        root = etree.fromstring(screen.dump.strip().encode("utf-8", "replace"), parser)
        for element in root.iter():
            element.text = element.tail = None
            for name, value in element.attrib.items():
                if not self._is_layout(name, value):
                    element.set(name, scrub(value, written if name in _TEXTS else [value]))
        etree.indent(root, " ")
        return str(etree.tostring(root, encoding="unicode"))

    def _hides_a_post(self, screen: Screen) -> bool:
        """Whether a name or a caption that was not found may be among its texts."""
        if item := screen.item:
            return not (item.author and item.caption)
        ids, languages = self._profile.ids, self._profile.languages.values()
        nodes = [node for w in app_windows(screen.dump, self._profile) for node in w.walk()]
        buttons = (saying(nodes, label) for own in languages for label in (own.like, own.share))
        return any(buttons) and not {ids.author, ids.caption} <= {node.id for node in nodes}

    def _is_layout(self, name: str, value: str) -> bool:
        """A web page makes up its own ids, and may put a name in one."""
        if name == "resource-id":
            return bool(_COMPILED_ID.fullmatch(value)) or value in dict(self._profile.ids).values()
        if name in _TEXTS:
            return bool(RESOURCE_NUMBER.fullmatch(value))
        return name in ("class", "package") or bool(_LAYOUT.fullmatch(value))

    def _written(self, screen: Screen) -> list[str]:
        """What is known to be people's own words on this screen."""
        item, ids = screen.item, self._profile.ids
        known = [item.author, item.caption, item.sound] if item else []
        languages = self._profile.languages.values()
        naming = {label for own in languages for label in (own.avatar, own.sound, own.handle)}
        for node in (n for w in parse_dump(screen.dump).windows for n in w.walk() if n.words):
            if node.id in (ids.author, ids.caption) or (
                ids.handle and ids.handle.fullmatch(node.id)
            ):
                known += node.words
            # A share sheet lists contacts, and an app writes its own buttons in small letters.
            known += [
                w for w in node.words if screen.detail == "sheet" and " " in w and w.istitle()
            ]
            known += [match[1] for match in map(node.says, naming) if match]
        return [*filter(None, known), *self._names]

    def _tabs(self, dump: str) -> list[str]:
        """The texts that stand in a row with a tab that the profile knows."""
        keys = ("feed_tab", "following_tab", "home_tab", "profile_tab")
        known = [getattr(own, key) for own in self._profile.languages.values() for key in keys]
        windows = app_windows(dump, self._profile)
        bars = [node for w in windows for node in w.walk() if node.words and in_a_bar(node, w)]
        rows = {node.box[1::2] for node in bars if any(map(node.says, known))}
        return [words for node in bars if node.box[1::2] in rows for words in node.words]

    def _text(self, text: str, written: Sequence[str], kept: Set[str], may_stop: bool) -> str:
        """A word goes unless that would change which labels match the text."""
        if not text:
            return text
        spans = [match.span() for match in _PHONE_NUMBER.finditer(text)]
        for phrase in filter(None, written):
            found = re.finditer(re.escape(plain(phrase)), plain(text), re.IGNORECASE)
            spans += [match.span() for match in found]
        parts, matched, at = _WORD.split(text), self._matched(text, may_stop), 0
        for number, word in enumerate(parts):
            start, at = at, at + len(word)
            theirs = any(first <= start and at <= last for first, last in spans)
            count = _COUNT.fullmatch(word) and (matched or len(parts) <= _PARTS_OF_A_COUNT)
            if number % 2 and (theirs or not (_folded(word) in kept or count)):
                # A pattern such as `sleep\w*` needs only the start of a name like "sleepyjane".
                starts = (word[:end] for end in range(1, len(word) + 1))
                for parts[number] in (self._stand_in(word), *starts):
                    if not matched or matched <= self._matched("".join(parts), may_stop):
                        break
        return "".join(parts)

    def _matched(self, text: str, may_stop: bool) -> set[object]:
        """Its labels and, on a screen that `may_stop` a phone, the subjects that would."""
        (node,) = parse_dump(f"<hierarchy><node text={quoteattr(text)}/></hierarchy>").windows
        said = (*node.words, *node.lines)
        matched: set[object] = {one for one in self._labels if any(map(one.fullmatch, said))}
        for own in self._profile.languages.values():
            ends = (own.before_caption, own.more, own.after_caption, own.after_author)
            matched.update(label for label in ends if any(map(label.find_all, node.words)))
            if (sound := node.says(own.sound)) and own.ad_sound.fullmatch(sound[1] or ""):
                matched.add(own.ad_sound)
        matched.update(m for m in ("ad", *DISCLOSURES) if bearing([node], m, self._profile))
        return matched | prompts.findings(node) if may_stop else matched

    def _stand_in(self, word: str) -> str:
        """In letters, since digits would be read as a count."""
        if (folded := _folded(word)) not in self._stand_ins:
            digits = str(len(self._stand_ins))
            self._stand_ins[folded] = "xq" + "".join(ascii_lowercase[int(d)] for d in digits)
        return self._stand_ins[folded]
