"""`label --codebook`: a YAML file of questions, or plain text that defines those in force."""

from pathlib import Path

from farm.audit.labels.store import Codebooks
from farm.base.errors import InputError
from farm.base.inputs import limits
from farm.base.inputs.text import read_text
from farm.config.campaign import Campaign
from farm.config.codebook import Codebook, completed, read_written
from farm.store.manifest import Manifest


def choose_codebook(
    stored: Codebooks, manifest: Manifest, path: Path | None, *, sentiment: bool
) -> Codebook:
    book = _from_file(path, stored.in_force, manifest.campaign) if path else stored.in_force
    book = book.with_sentiment() if sentiment else book
    # The user's file still has any example that was erased from the run's copy.
    return book if manifest.exported else stored.versions.get(book.version, book)


def _from_file(path: Path, in_force: Codebook, campaign: Campaign) -> Codebook:
    text = read_text(path, limit=limits.SMALL_TEXT_BYTES)
    if not text.strip():
        raise InputError(f"--codebook: {path} is empty. Was it saved?")
    # Notepad adds .txt to a name, and questions must not pass for prose.
    has_questions = any(line.rstrip() == "questions:" for line in text.splitlines())
    if has_questions or {".yaml", ".yml"} & {suffix.lower() for suffix in path.suffixes}:
        return completed(read_written(path, campaign), campaign)
    return in_force.with_definitions(text)
