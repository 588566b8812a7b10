"""What the host knows of an account beyond this run's folder: its phones, and its items."""

from pathlib import Path

from farm.base.errors import FeedauditError
from farm.base.host import Memo
from farm.config.plan import Assignment
from farm.device.session.journal import SessionJournal
from farm.device.session.spec import Site
from farm.store.folder import RunFolder


class ItemCount:
    """The host's own count of a real account's items in a run, by which a stale copy shows."""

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


def note_history(
    journal: SessionJournal, state: Path, app: str, assignment: Assignment, last_serial: str | None
) -> None:
    """The app may know a phone by its earlier accounts, and an account by its earlier phone.

    `last_serial` is the phone that this session was last on, if it has begun.
    """
    name = assignment.handle or assignment.account
    on_phone = Memo(state / "accounts", app, assignment.serial)
    accounts = on_phone.read()
    if earlier := [label for other, label in accounts.items() if other != name]:
        journal.write({"type": "event", "kind": "earlier_accounts", "detail": ", ".join(earlier)})
    on_phone.write(accounts | {name: assignment.account})
    if assignment.handle:
        of_account = Memo(state / "phones", app, assignment.handle)
        last_serial = last_serial or of_account.read().get("serial")
        of_account.write({"serial": assignment.serial})
    if last_serial not in (None, assignment.serial):
        journal.write(
            {"type": "event", "kind": "moved", "detail": f"{last_serial} to {assignment.serial}"}
        )
