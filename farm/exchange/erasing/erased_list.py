"""A run's list of erased creators, by which steps that come later are erased too.

It holds no name, only salted hashes. They can confirm a guess, so no export has this file.
"""

import hashlib
import re
import secrets
from collections.abc import Iterator
from datetime import UTC, datetime
from pathlib import Path
from typing import Self

from pydantic import BaseModel, Field

from farm.base.inputs.versioned import FORMAT, read_versioned
from farm.config.digest import json_digest
from farm.exchange.erasing.spellings import Spelling

FILE_NAME = "erased.json"

_WORD_OR_SIGN = re.compile(r"#\w+|[a-z0-9]+|\S")


class ErasedCreator(BaseModel):
    """One erasure, at the `time` that the manifest gives for it.

    `name` is the hash of the creator's folded name, and `author` is what their steps have now.
    `spellings` are by their lengths, and then by their hashes. `stand_ins` are by a hash that
    all parts of the study share, so that labs which each erased the creator can count them once.
    """

    time: datetime = Field(default_factory=lambda: datetime.now(UTC))
    salt: str = Field(default_factory=lambda: secrets.token_hex(16))
    name: str = ""
    author: str = ""
    spellings: dict[int, dict[str, Spelling]] = {}
    stand_ins: dict[str, str] = {}

    def new_stand_in(self, value: str, study: str) -> str:
        """For the folded name, or for a fingerprint."""
        return self.stand_ins.setdefault(json_digest([study, value])[:16], self.hashed(value))

    def hashed(self, value: str) -> str:
        content = f"{self.salt}{value}".encode(errors="surrogatepass")
        return f"erased-{hashlib.sha256(content).hexdigest()[:16]}"

    def add(self, text: str, spelling: Spelling) -> Spelling:
        """Return it joined with what was known of that spelling before."""
        return self._add(len(text), self.hashed(text), spelling)

    def join(self, copy: Self) -> None:
        """Take in another run's copy, to which a later erasure may have added."""
        self.stand_ins |= copy.stand_ins
        for length, spellings in copy.spellings.items():
            for hashed, spelling in spellings.items():
                self._add(length, hashed, spelling)

    def _add(self, length: int, hashed: str, spelling: Spelling) -> Spelling:
        known = self.spellings.setdefault(length, {}).get(hashed, spelling)
        both = Spelling(known.sure | spelling.sure, known.guessed and spelling.guessed)
        self.spellings[length][hashed] = both
        return both

    def find(self, folded: str) -> Iterator[tuple[int, int, Spelling]]:
        """Try each place in a text at which a name could begin."""
        for token in _WORD_OR_SIGN.finditer(folded):
            for start in range(*token.span()) if token[0][0] == "#" else [token.start()]:
                for length, known in self.spellings.items():
                    end = start + length
                    if end <= len(folded) and (own := known.get(self.hashed(folded[start:end]))):
                        yield start, end, own


class _List(BaseModel):
    format: int = FORMAT
    creators: list[ErasedCreator]


def read_erased(run: Path) -> list[ErasedCreator]:
    if not (run / FILE_NAME).exists():
        return []
    return read_versioned(_List, run / FILE_NAME, what="a list of erasures").creators


def as_bytes(creators: list[ErasedCreator]) -> bytes:
    return _List(creators=creators).model_dump_json(indent=1).encode() + b"\n"
