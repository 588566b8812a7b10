"""The words that stop a phone, and those on the buttons of a prompt.

They hold for every app, and no profile can take one away.
"""

import functools
import re
from collections.abc import Collection, Iterable
from pathlib import Path
from typing import NamedTuple

from farm.base.inputs.yaml_file import read_yaml
from farm.device.phones.hierarchy import Node, saying

ANDROID_PROMPTS = re.compile(
    r"android|.*permission.*|.*packageinstaller|com\.google\.android\.gms|com\.android\.vending"
)
"""The packages that ask something on an app's behalf."""

_LONGEST_TEXT = 500
_SOUGHT = ("statements", "hints", "doubts", "assurances", "products")


class Matter(NamedTuple):
    """Something that calls for a person, and the node that says so."""

    subject: str
    language: str
    node: Node


@functools.cache
def _words() -> dict[str, dict[str, dict[str, re.Pattern[str]]]]:
    """By section of the file, subject and language."""
    return {
        section: {
            subject: {
                language: re.compile(rf"(?<!\w)(?:{'|'.join(words)})(?!\w)", re.IGNORECASE)
                for language, words in languages.items()
            }
            for subject, languages in subjects.items()
        }
        for section, subjects in read_yaml(Path(__file__).with_name("prompts.yaml")).data.items()
    }


def has_words_for(language: str) -> bool:
    return re.split("[-_]", language)[0] in declining_words()


def declining_words() -> dict[str, re.Pattern[str]]:
    """By language."""
    return _words()["buttons"]["decline"]


def words_for_an_ad() -> list[re.Pattern[str]]:
    return list(_words()["markers"]["ad"].values())


def has_button(nodes: list[Node], kind: str) -> bool:
    return any(saying(nodes, words) for words in _words()["buttons"][kind].values())


def statements(nodes: Iterable[Node]) -> list[Matter]:
    """Each plain statement of a ban, and then each of an identity check."""
    return _matters("statements", nodes)


def hints(nodes: Iterable[Node], subjects: Collection[str] = ()) -> list[Matter]:
    """Each word that may call for a person, the gravest first. By default, on any subject."""
    return [m for m in _matters("hints", nodes) if m.subject in subjects or not subjects]


def raises_doubt(nodes: Collection[Node]) -> bool:
    """Whether a prompt that no statement or hint has stopped may yet be a ban or a check."""
    subjects = {matter.subject for matter in _matters("doubts", nodes)}
    offer = any(matter.subject == "offer" for matter in _matters("assurances", nodes))
    return bool(subjects - {"account"} if offer else subjects)


def is_an_offer(nodes: Collection[Node]) -> bool:
    """Whether a prompt is seen to promote something, and raises no doubt. No other may be left."""
    sells = _matters("assurances", nodes) or _matters("products", nodes)
    return bool(sells) and not raises_doubt(nodes)


def findings(node: Node) -> set[tuple[str, str]]:
    """Each section and subject that a text bears on, but for `foreign`, which a name may be."""
    found = {(name, matter.subject) for name in _SOUGHT for matter in _matters(name, [node])}
    found |= {("buttons", kind) for kind in _words()["buttons"] if has_button([node], kind)}
    return found - {("doubts", "foreign")}


def _matters(section: str, nodes: Iterable[Node]) -> list[Matter]:
    matters = [
        Matter(subject, language, node)
        for node in nodes
        for words in node.words
        for subject, language in _subjects_of(section, words)
    ]
    return sorted(matters, key=lambda matter: [*_words()[section]].index(matter.subject))


@functools.lru_cache(2**10)
def _subjects_of(section: str, text: str) -> list[tuple[str, str]]:
    # English comes last, since the other languages' phrases hold its product's name.
    products = (p for kind in _words()["products"].values() for p in reversed(kind.values()))
    for product in products if section != "products" else ():
        text = product.sub("", text)
    return [
        (subject, language)
        for subject, languages in _words()[section].items()
        for language, pattern in languages.items()
        if pattern.search(text)
    ]


def prompt_text(nodes: Iterable[Node]) -> str:
    said = dict.fromkeys(node.words[0] for node in nodes if node.text or not node.children)
    return " | ".join(said)[:_LONGEST_TEXT]
