"""The words in which a step says what its item was, and what became of the item's link.

Phones write them, and whatever reads steps must know them too.
"""

import hashlib
import json
import re
from typing import Literal, get_args

Kind = Literal["video", "photo", "ad", "live", "other"]
Disclosure = Literal["paid_partnership", "promotional"]

KINDS: tuple[str, ...] = get_args(Kind)
DISCLOSURES: tuple[Disclosure, ...] = get_args(Disclosure)

POSTS = ("video", "photo")
"""The kinds that are scored and may be engaged with. Ads and cards never are."""

LINKS_STOPPED = "links_stopped"
"""The event from which an account copies no more links."""

NOT_COPIED = "the link was left alone"
"""How a step's `media_error` begins if no copy was attempted."""

MUTED, SILENT = "the phone was muted", "the recording is silent"
"""A step's `media_error` if the volume was off, and if it was on but nothing was heard."""

HIDDEN = "the platform hides the post as sensitive"
"""A step's `media_error` if the site shows the post only to those who have signed in."""

_REFUSAL = re.compile(
    "the page h|platform status|HTTP|the request failed|too many redirects|the link leads to a host"
)


def is_refusal(media_error: str | None) -> bool:
    """Whether a step's error says that the platform's site did not give the post or its media."""
    return bool(media_error and _REFUSAL.match(media_error))


def fingerprint(author: str | None, caption: str | None, sound: str | None) -> str:
    return hashlib.sha256(json.dumps([author, caption, sound]).encode()).hexdigest()[:16]
