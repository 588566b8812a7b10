"""The general rule for prompts: which buttons decline one, and which are never declined.

These words hold for every app, and no profile can take one away.
"""

import functools
import re
from collections.abc import Iterable
from pathlib import Path

from farm.base.inputs.yaml_file import read_yaml
from farm.device.phones.hierarchy import Node

ANDROID_PROMPTS = re.compile(
    r"android|.*permission.*|.*packageinstaller|com\.google\.android\.gms|com\.android\.vending"
)
"""The packages that ask something on an app's behalf."""

_LONGEST_TEXT = 500


@functools.cache
def _words() -> dict[str, dict[str, re.Pattern[str]]]:
    stored = read_yaml(Path(__file__).with_name("prompts.yaml")).data
    return {
        subject: {
            language: re.compile(rf"\b(?:{'|'.join(words)})(?!\w)", re.IGNORECASE)
            for language, words in languages.items()
        }
        for subject, languages in stored.items()
    }


def declining_words() -> dict[str, re.Pattern[str]]:
    """By language."""
    return _words()["decline"]


def matter_for_a_person(nodes: Iterable[Node]) -> tuple[str, str, Node] | None:
    """The subject, the language and the place of the first word that calls for a person."""
    texts = [(words, node) for node in nodes for words in node.words]
    for subject, languages in _words().items():
        for language, pattern in languages.items() if subject != "decline" else ():
            for words, node in texts:
                if pattern.search(words):
                    return subject, language, node
    return None


def prompt_text(nodes: Iterable[Node]) -> str:
    said = dict.fromkeys(node.words[0] for node in nodes if node.text or not node.children)
    return " | ".join(said)[:_LONGEST_TEXT]
