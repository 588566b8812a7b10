"""A virtual lab's stored files without some of its posts."""

import json
from collections.abc import Callable, Iterator, Set
from pathlib import Path

from farm.data.journal import as_lines, read_records
from farm.virtual.catalogue import Post, handle
from farm.virtual.lab import DEFINITION


def without_posts(
    folder: Path,
    shown: Set[str],
    *,
    made: Callable[[str], bool],
    masked: Callable[[str], str],
    new_id: Callable[[str], str] | None,
) -> Iterator[tuple[Path, bytes]]:
    """The new content of each file of the lab in `folder` that holds one of a creator's posts.

    Those are the posts whose ids are in `shown`, and any other whose handle `made` accepts. They
    lose their words and pictures, and the others' words are `masked`. Only `new_id` changes their
    ids, after which no phone of the lab can be started again.
    """
    definition = json.loads((folder / DEFINITION).read_text(encoding="utf-8"))
    contents, ids = {item_id.partition("~")[0] for item_id in shown} | set(shown), set(shown)
    for post in definition["catalogue"]:
        if made(handle(Post(**post))):
            ids.add(post["item_id"])
        if post["item_id"] in ids | contents:
            post |= {"caption": "", "media": None, "picture": None, "screen_text": ""}
        post |= {key: masked(post[key]) for key in ("caption", "screen_text") if key in post}
        if new_id and post["item_id"] in ids:
            post["item_id"] = new_id(post["item_id"])
    yield folder / DEFINITION, json.dumps(definition).encode()
    for ledger in folder.glob("*.jsonl"):
        records = list(read_records(ledger))
        for post in (record["shows"] for record in records if "shows" in record):
            if new_id and post["item_id"] in ids:
                post["item_id"] = new_id(post["item_id"])
        yield ledger, "".join(f"{line}\n" for line in as_lines(records)).encode()
