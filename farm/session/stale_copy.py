"""Noticing that an account has been shown more than this copy of its run has recorded."""

from pathlib import Path

from farm.data.folder import RunFolder
from farm.errors import FeedauditError
from farm.phones.host import Memo
from farm.session.spec import Site


class ItemCount:
    """The host's own count of a real account's items in a run, kept outside the run's folder."""

    def __init__(self, site: Site, session_id: str) -> None:
        self._folder, self._session_id = site.folder, session_id
        self._memo = Memo(site.state / "items", site.run_id, session_id) if site.state else None

    def remember(self, items: int) -> None:
        if self._memo:
            self._memo.write({"items": items, "folder": str(self._folder.path)})

    def unrecorded(self, items: int) -> int:
        """How many the account was shown beyond these. Refuses if another copy has them."""
        stored = self._memo.read() if self._memo else {}
        if (missing := int(stored.get("items", 0)) - items) <= 0:
            return 0
        other = RunFolder(Path(stored["folder"]))
        theirs, ours = other.spool(self._session_id), self._folder.spool(self._session_id)
        if theirs.exists() and theirs.stat().st_size > ours.stat().st_size:
            raise FeedauditError(
                f"this is an older copy of the run. Its accounts have since been shown items that "
                f"only {other.path} holds, so resume that one."
            )
        return missing
