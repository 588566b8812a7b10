"""From a copied link to the post's id, whole caption and media."""

import json
import re
import time
from collections.abc import Sequence
from dataclasses import dataclass
from urllib.parse import urljoin, urlsplit

import requests
from urllib3.exceptions import HTTPError
from urllib3.util import parse_url

from farm.config.items import HIDDEN

_PAGE_DATA = re.compile(
    rb'<script[^>]{0,200}id="__UNIVERSAL_DATA_FOR_REHYDRATION__"[^>]{0,200}>(.*?)</script>', re.S
)
_MAX_PAGE_BYTES = 5 * 2**20
_MAX_MEDIA_BYTES = 100 * 2**20
_MAX_REDIRECTS = 5
_DEADLINE_S = 120
_TIMEOUT_S = 30
_PHOTO = re.compile(r"^(https?://[^/?#]+/@[^/?#]*)/photo/")


class UnavailableError(Exception):
    """The post or its media cannot be had. This is recorded for the item; nothing is retried."""


@dataclass(frozen=True)
class LinkedPost:
    """A post as its page on the platform's site gives it.

    The page of a `hidden` post has no media, and may have no id or caption either.
    """

    item_id: str
    caption: str
    page_url: str
    media_url: str | None
    hidden: bool = False

    def begins_like(self, on_screen: str | None) -> bool:
        """Whether this can be the post whose caption the screen showed, cut short and mangled."""
        return _letters(self.caption).startswith(_letters(on_screen or ""))


def _letters(text: str) -> str:
    # A dump turns every character beyond U+FFFF into dots.
    return "".join(char for char in text if char.isalnum() and ord(char) <= 0xFFFF)


class LinkReader:
    """A client for the platform's site, which fetches a post by its link.

    It fetches only over HTTPS from `hosts` and their subdomains, across redirects too. With an
    `origin`, as a virtual lab has, it contacts that origin alone. It says what it is, and a
    challenge page is simply an unavailable post.
    """

    def __init__(self, hosts: Sequence[str], *, origin: str | None = None) -> None:
        self._hosts = hosts
        self._origin = origin
        self._http = requests.Session()
        self._http.headers["User-Agent"] = "feedaudit"
        # A proxy from the environment must not carry a virtual lab's requests off the machine.
        self._http.trust_env = origin is None

    def post(self, link: str) -> LinkedPost:
        if self._origin:
            # The lab's port changes when a run is resumed, and journalled links do not.
            link = self._origin + urlsplit(link).path
        url, page = self._get(link, _MAX_PAGE_BYTES)
        script = _PAGE_DATA.search(page)
        if script is None:
            raise UnavailableError("the page holds no post")
        try:
            detail = json.loads(script[1])["__DEFAULT_SCOPE__"]["webapp.video-detail"]
            if detail.get("statusCode"):
                raise UnavailableError(f"platform status {detail['statusCode']}")
            item = detail["itemInfo"]["itemStruct"]
            media = (item.get("video") or {}).get("playAddr")
            caption = _valid(item.get("desc") or "")
            if item.get("isContentClassified") and not (media or item.get("imagePost")):
                return LinkedPost(_valid(str(item.get("id") or "")), caption, url, None, True)
            if not (item.get("video") or item.get("imagePost")):
                raise UnavailableError("the page holds no video or photo")
            return LinkedPost(
                _valid(str(item["id"])), caption, url, urljoin(url, media) if media else None
            )
        except (ValueError, LookupError, TypeError, AttributeError, RecursionError) as error:
            raise UnavailableError("the page has an unknown shape") from error

    def media(self, post: LinkedPost) -> bytes | None:
        """None for a post that has no media file, such as a photo."""
        if post.hidden:
            raise UnavailableError(HIDDEN)
        if post.media_url is None:
            return None
        return self._get(post.media_url, _MAX_MEDIA_BYTES, {"Referer": post.page_url})[1]

    def close(self) -> None:
        self._http.close()

    def allows(self, url: str) -> bool:
        if self._origin:
            return url.startswith(self._origin + "/")
        # The parser that will make the connection, so that both read the same host.
        try:
            parts = parse_url(url)
        except ValueError:
            return False
        host = "." + (parts.host or "")
        return parts.scheme == "https" and host.endswith(tuple(f".{h}" for h in self._hosts))

    def _get(
        self, url: str, limit: int, headers: dict[str, str] | None = None
    ) -> tuple[str, bytes]:
        deadline = time.monotonic() + _DEADLINE_S
        try:
            for _ in range(_MAX_REDIRECTS + 1):
                # A photo's own page lacks the post's data, which its video address has.
                url = _PHOTO.sub(r"\1/video/", url)
                if not self.allows(url):
                    raise UnavailableError("the link leads to a host that is not allowed")
                with self._http.get(
                    url, headers=headers, stream=True, allow_redirects=False, timeout=_TIMEOUT_S
                ) as response:
                    if not response.is_redirect:
                        return url, _body(response, limit, deadline)
                    url = urljoin(url, response.headers["Location"])
        except (requests.RequestException, HTTPError, ValueError) as error:
            raise UnavailableError(f"the request failed: {type(error).__name__}") from error
        raise UnavailableError("too many redirects")


def _body(response: requests.Response, limit: int, deadline: float) -> bytes:
    if response.status_code != 200:
        raise UnavailableError(f"HTTP {response.status_code}")
    too_large = UnavailableError(f"larger than {limit // 2**20} MB")
    if int(response.headers.get("Content-Length", 0)) > limit:
        raise too_large
    body = bytearray()
    # read1 returns whatever has arrived, so a trickle cannot outlast the deadline.
    while chunk := response.raw.read1(2**16, decode_content=True):
        body += chunk
        if len(body) > limit:
            raise too_large
        if time.monotonic() > deadline:
            raise UnavailableError("the download took too long")
    return bytes(body)


def _valid(text: str) -> str:
    """JSON can hold half a surrogate pair, which Parquet cannot."""
    return text.encode("utf-8", "replace").decode()
