"""The cluster's token. Whoever has it can run code on every host."""

import os
import re
import shlex
from pathlib import Path

from farm import files
from farm.errors import InputError
from farm.inputs.text import read_text


def write_token(path: Path, token: str) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    with files.replacing(path) as draft:
        draft.unlink(missing_ok=True)
        with os.fdopen(os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600), "w") as file:
            file.write(f"{token}\n")


def read_token(path: Path) -> str:
    """No message quotes the file's contents."""
    if not path.exists():
        # In case the token itself was typed where its file belongs.
        place = "--token-file" if re.fullmatch(r"[0-9a-f]{32,}", path.name) else str(path)
        raise InputError(
            f"{place}: there is no such token file, and no host joins without the token. Copy "
            "the file that `feedaudit cluster start` named on the head, for example with scp -p."
        )
    token = read_text(path, limit=2**20).strip()
    if path.stat().st_mode & 0o077:
        raise InputError(
            f"{path}: other users can read or change this token. "
            f"Run: chmod 600 {shlex.quote(str(path))}"
        )
    if not re.fullmatch(r"[\w+/=.~-]{32,512}", token, re.ASCII):
        raise InputError(
            f"{path}: not a token, which is one line of at least 32 letters and digits. "
            "Copy the head's file again."
        )
    return token
