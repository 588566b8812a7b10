"""Text that another tool once read in the wrong encoding."""

from collections.abc import Iterable
from contextlib import suppress

import ftfy


def repairs(texts: Iterable[str]) -> dict[str, str]:
    """Those of a file's texts that were once read in the wrong encoding, each as it was meant."""
    meant = {text: ftfy.fix_encoding(text) for text in set(texts) if not text.isascii()}
    # ftfy overlooks emoji and Cyrillic read as MacRoman: a quarter of one published audit's texts.
    undone = {}
    for text in meant:
        with suppress(UnicodeError):
            undone[text] = text.encode("mac-roman").decode()
    # Two letters can spell a character by chance. Three hardly do, and four never.
    plain = any(max(own) > "\u07ff" or own == meant[text] for text, own in undone.items())
    usual = plain and 2 * len(undone) > len(meant)
    meant |= {t: ftfy.fix_encoding(u) for t, u in undone.items() if usual or max(u) > "\uffff"}
    return {text: fixed for text, fixed in meant.items() if fixed != text}
