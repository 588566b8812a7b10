"""Printing. Captions, names and other outside text reach the terminal only through `printable`."""

import shlex
import shutil
import sys
import textwrap
import unicodedata
from collections.abc import Sequence
from typing import TextIO


def printable(text: str) -> str:
    """Spell out control characters, so that text cannot move the cursor or reorder a line."""
    return "".join(
        ascii(char)[1:-1] if unicodedata.category(char) in ("Cc", "Cf", "Cs") else char
        for char in text
    )


def say(*lines: str, to: TextIO | None = None, fold: bool = True) -> None:
    """Print lines, folded at spaces if they go to a terminal."""
    stream = to or sys.stdout
    encoding = stream.encoding or "utf-8"
    for line in map(printable, lines):
        if fold and stream.isatty():
            line = textwrap.fill(
                line,
                min(shutil.get_terminal_size().columns, 100),
                subsequent_indent=" " * (len(line) - len(line.lstrip()) + 2),
                break_long_words=False,
                break_on_hyphens=False,
            )
        print(line.encode(encoding, "backslashreplace").decode(encoding), file=stream, flush=True)


def next_line(*words: object) -> str:
    """The last line of a command's output, with the command that leads on from there."""
    return f"Next: feedaudit {shlex.join(map(str, words))}"


def columns(header: Sequence[str], rows: Sequence[Sequence[object]]) -> list[str]:
    """A table's lines, aligned with spaces."""
    table = [[printable(str(cell)) for cell in row] for row in (header, *rows)]
    widths = [max(map(len, column)) for column in zip(*table, strict=True)]
    return ["  ".join(map(str.ljust, row, widths)).rstrip() for row in table]


def duration(seconds: float) -> str:
    if seconds < 90:
        return f"{seconds:.0f} s"
    if seconds < 5400:
        return f"{seconds / 60:.0f} min"
    return f"{seconds / 3600:.1f} h" if seconds < 2 * 86400 else f"{seconds / 86400:.1f} days"
