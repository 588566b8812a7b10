"""Text that some program read in the wrong encoding, and saved again."""

from collections.abc import Iterable
from contextlib import suppress

import ftfy
from ftfy.badness import is_bad


def repairs(texts: Iterable[str]) -> dict[str, str]:
    """The damaged ones among one file's texts, each with what it was meant to be."""
    suspects, undone = {text for text in texts if not text.isascii()}, {}
    # ftfy overlooks emoji and Cyrillic read as MacRoman: a quarter of one published audit's texts.
    for text in suspects:
        with suppress(UnicodeError):
            undone[text] = text.encode("mac-roman").decode()
    # Two letters can spell a character by chance. Three hardly do, and four never.
    plain = any(max(meant) > "\u07ff" or is_bad(text) for text, meant in undone.items())
    if not plain or 2 * len(undone) <= len(suspects):
        undone = {text: meant for text, meant in undone.items() if max(meant) > "\uffff"}
    return {t: fixed for t in suspects if (fixed := ftfy.fix_encoding(undone.get(t, t))) != t}
