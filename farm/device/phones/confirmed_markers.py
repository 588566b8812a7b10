"""Which markers may be relied on: those checked against a dump, or confirmed by an operator.

A misread ad would be liked, and a misread like would be undone. A confirmation holds for one
app version and language, and for the labels that it was made with.
"""

from collections.abc import Collection
from datetime import UTC, datetime
from pathlib import Path

from farm.base.host import Memo
from farm.config.profile import MARKERS, Profile

_ESSENTIAL = frozenset({"ad", "liked"})


class ConfirmedMarkers:
    def __init__(self, state: Path, profile: Profile) -> None:
        self._folder, self._profile = state / "confirmed", profile

    def markers(self, version: str | None, language: str) -> set[str]:
        checked = set(MARKERS) & set(self._profile.languages[language].checked)
        return checked | set(self._memo(version, language).read().get("markers", ()))

    def confirm(self, version: str | None, language: str, markers: Collection[str]) -> None:
        now = datetime.now(UTC).isoformat(timespec="seconds")
        self._memo(version, language).write({"markers": sorted(markers), "time": now})

    def _memo(self, version: str | None, language: str) -> Memo:
        profile = self._profile
        return Memo(self._folder, profile.app, version, language, profile.markers_digest(language))


def may_engage(markers: Collection[str]) -> bool:
    return _ESSENTIAL.issubset(markers)


def permitted(actions: list[str], markers: Collection[str]) -> list[str]:
    """Those of the actions on offer that are safe with these markers."""
    if not may_engage(markers):
        return ["skip"]
    return [action for action in actions if action != "bookmark" or "bookmarked" in markers]
