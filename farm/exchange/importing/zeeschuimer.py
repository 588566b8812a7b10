"""Zeeschuimer's lines, or 4CAT's: each a post as TikTok or Instagram sent it to a browser."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any
from urllib.parse import urlsplit

from farm.base.errors import shorten
from farm.base.inputs.json_lines import Record, as_text, inside
from farm.base.inputs.table import Table

SHAPE = "Zeeschuimer file"
NOTE = (
    "Zeeschuimer records posts as they are loaded. Their order is only roughly the feed's, and "
    "some of them were never seen."
)

INSTAGRAM_NOTE = (
    "Zeeschuimer drops Instagram's ads as it captures posts, so these steps say nothing about ads."
)

_ENVELOPE = "__import_meta"
_COUNTS = {
    "likes": "diggCount",
    "comments": "commentCount",
    "bookmarks": "collectCount",
    "shares": "shareCount",
}
_HOME_PAGE = re.compile(r"([a-z]{2}(-\w+)?)?")
_INSTAGRAM_PAGES = {
    "reels": "foryou",
    "": "home",
    "explore": "explore",
    "p": "post",
    "reel": "post",
}


def is_collected(record: Any) -> bool:
    return isinstance(record, dict) and {"source_platform", "data"} <= _as_captured(record).keys()


def _as_captured(record: Record) -> Record:
    """4CAT stores a line inside out: the post at the top, and the rest under one key."""
    envelope = record.get(_ENVELOPE)
    return envelope | {"data": record} if isinstance(envelope, dict) else record


def site_of(record: Record) -> str:
    platform = as_text(_as_captured(record).get("source_platform"))
    return platform.removeprefix("www.").removesuffix(".com")


def as_row(record: Record) -> Record | str:
    """The row for one line, or why it cannot be one."""
    site, record = site_of(record), _as_captured(record)
    post = record.get("data")
    if site not in ("tiktok", "instagram"):
        return f"not a TikTok or Instagram post, but from '{shorten(site)}'"
    if not isinstance(post, dict):
        return "it holds no post"
    address = as_text(record.get("source_platform_url"))
    row = _tiktok(post, address) if site == "tiktok" else _instagram(post, address)
    return row | {
        "item_id": row["item_id"] or record.get("item_id"),
        "time": record.get("timestamp_collected"),
    }


def other_pages(table: Table, rows: Sequence[int]) -> Iterator[str]:
    """A note, if Zeeschuimer was left on beyond the For You feed, which on Instagram is Reels."""
    pages = table.texts("page")
    if others := Counter(pages[row] for row in rows if pages[row] != "foryou"):
        listed = ", ".join(f"{page} {count:,}" for page, count in others.most_common(4))
        yield (
            f"{others.total():,} of {len(rows):,} posts were not loaded on the For You page "
            f"({listed}). Importing with --where page=foryou leaves them out."
        )


def _tiktok(post: Record, address: str) -> Record:
    kinds = {
        "ad": post.get("isAd"),
        "live": post.get("liveRoomInfo"),
        "photo": post.get("imagePost"),
    }
    author = post.get("author")
    name = inside(author, "nickname") or inside(author, "uniqueId")
    return {
        "item_id": post.get("id"),
        "page": _page(address),
        "kind": next((kind for kind, sign in kinds.items() if sign), "video"),
        "caption": post.get("desc"),
        "author": author if isinstance(author, str) else name,
        "sound": inside(post.get("music"), "title"),
        "duration_s": inside(post.get("video"), "duration") or None,
        **{ours: inside(post.get("stats"), theirs) for ours, theirs in _COUNTS.items()},
    }


def _instagram(post: Record, address: str) -> Record:
    """Instagram sends posts in an older shape too, whose lists are `edges`."""
    ad = post.get("product_type") == "ad" or "/ads/ig_redirect" in as_text(post.get("link"))
    video = (
        post.get("media_type") == 2
        or post.get("is_video")
        or "Video" in as_text(post.get("__typename"))
    )
    older = inside(post, "edge_media_to_caption", "edges", 0, "node", "text")
    music = inside(post, "clips_metadata", "music_info", "music_asset_info", "title")
    first, caption = _first_folder(address), post.get("caption")
    return {
        "item_id": post.get("pk") or post.get("id"),
        "page": "other" if first is None else _INSTAGRAM_PAGES.get(first, "profile"),
        "kind": "ad" if ad or post.get("ad_id") else "video" if video else "photo",
        "caption": caption if isinstance(caption, str) else inside(caption, "text") or older,
        "author": inside(post, "user", "username") or inside(post, "owner", "username"),
        "sound": music,
        "duration_s": post.get("video_duration"),
        "likes": post.get("like_count", inside(post, "edge_media_preview_like", "count")),
        "comments": post.get("comment_count"),
    }


def _first_folder(address: str) -> str | None:
    try:
        return urlsplit(address).path.strip("/").partition("/")[0] if address else None
    except ValueError:
        return None


def _page(address: str) -> str:
    """Only the kind of page, since the address may hold a name or a search."""
    if (first := _first_folder(address)) is None:
        return "other"
    if _HOME_PAGE.fullmatch(first):
        return "foryou"
    known = ("foryou", "following", "friends", "explore", "search", "tag", "music", "live")
    return first if first in known else "profile" if first.startswith("@") else "other"
