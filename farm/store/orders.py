"""What people have told a run to do, in a file that its process keeps reading."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock
from pydantic import BaseModel

from farm.base import files
from farm.base.inputs.versioned import FORMAT, read_versioned

_FILE_NAME = "orders.json"


class Orders(BaseModel):
    """The orders in force, by session id. Each rise in `retries` asks for another try at once."""

    format: int = FORMAT
    all_paused: bool = False
    paused: set[str] = set()
    withdrawn: set[str] = set()
    retries: dict[str, int] = {}

    def idles(self, session_id: str) -> bool:
        return self.all_paused or session_id in self.paused or session_id in self.withdrawn


def read_orders(run: Path) -> Orders:
    if not (run / _FILE_NAME).exists():
        return Orders()
    what = "a run's orders, so delete it and give them again"
    return read_versioned(Orders, run / _FILE_NAME, what=what)


@contextmanager
def changing_orders(run: Path) -> Iterator[Orders]:
    with FileLock(run / ".orders.lock"):
        before, orders = read_orders(run), read_orders(run)
        yield orders
        if orders != before:
            files.write_text(run / _FILE_NAME, orders.model_dump_json(indent=1))
