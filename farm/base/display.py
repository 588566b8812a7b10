"""What a run tells whoever is watching it."""

from collections.abc import Mapping
from typing import Protocol


class Display(Protocol):
    """Where a job shows its progress. `notice` may be called from any thread."""

    def stage(self, text: str) -> None:
        """What the run is doing now."""

    def notice(self, text: str) -> None: ...

    def download(self, model: str, done: int, total: int) -> None:
        """A model's download, in bytes."""

    def items(self, job: str, done: int, total: int) -> None: ...

    def steps(self, arms: Mapping[str, tuple[int, int]]) -> None:
        """Each arm's steps done and planned."""
