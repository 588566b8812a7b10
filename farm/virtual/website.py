"""The virtual platform's site: short links, post pages and media, shaped like the real ones."""

import json
import time
from collections.abc import Sequence
from http.server import BaseHTTPRequestHandler
from typing import Any, Literal

from farm.virtual.catalogue import VirtualPost, handle
from farm.virtual.serving import LoopbackServer

PageFault = Literal[
    "interstitial",  # a challenge page
    "reshaped",  # JSON of another shape
    "private",  # a refusal
    "sensitive",  # a post that is hidden until one signs in
    "elsewhere",  # a redirect to another host
    "loop",  # a redirect to itself
    "huge",  # beyond any limit
    "trickle",  # without end
]

_DETAILS: dict[PageFault, dict[str, Any]] = {
    "reshaped": {"statusCode": 0},
    "private": {"statusCode": 10216},
    "sensitive": {"statusCode": 0, "itemInfo": {"itemStruct": {"isContentClassified": True}}},
}


class Website(LoopbackServer):
    """The platform's site. Posts are addressed by place, so no id or path is ever parsed."""

    def __init__(self, catalogue: Sequence[VirtualPost]) -> None:
        super().__init__(_Request)
        self.origin = f"http://{self.address}"
        self.faults: list[PageFault] = []
        self.posts = {str(number): post for number, post in enumerate(catalogue)}
        self._numbers = {post.item_id: number for number, post in self.posts.items()}

    def short_link(self, post: VirtualPost, copy: int) -> str:
        """As on the real platform, each copy of a post's link has a code of its own."""
        return f"{self.origin}/t/{copy}/{self._numbers[post.item_id]}"


class _Request(BaseHTTPRequestHandler):
    server: Website
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_GET(self) -> None:
        number = self.path.rpartition("/")[2]
        post = self.server.posts.get(number)
        file = post.media_file() if post else None
        if post and self.path.startswith("/@") and self.server.faults:
            self._misbehave(self.server.faults.pop(0))
        elif post and self.path.startswith("/t/"):
            self._send(302, b"", {"Location": f"/@{handle(post)}/{post.kind}/{number}"})
        elif post and "/photo/" in self.path:
            # As on the real site, only a post's video address has its data.
            self._send(200, b"<!DOCTYPE html><title>Virtual photo</title>", {})
        elif post and self.path.startswith("/@"):
            self._send(200, _page(post, number), {"Content-Type": "text/html; charset=utf-8"})
        elif file and file.is_file() and self.path.startswith("/media/"):
            self._send(200, file.read_bytes(), {"Content-Type": "application/octet-stream"})
        else:
            self._send(404, b"", {})

    def _misbehave(self, fault: PageFault) -> None:
        if fault == "interstitial":
            self._send(200, b"<!DOCTYPE html><title>Please wait</title>", {})
        elif fault in _DETAILS:
            self._send(200, _holding(_DETAILS[fault]), {})
        elif fault == "elsewhere":
            # This very server under another name, so that following it would reach nobody else.
            other = self.server.origin.replace("127.0.0.1", "localhost")
            self._send(302, b"", {"Location": other + self.path})
        elif fault == "loop":
            if self.path.count("/@") < 6:
                self.server.faults.insert(0, "loop")
            self._send(302, b"", {"Location": "/@" + self.path})
        else:
            self.close_connection = True
            self.wfile.write(b"HTTP/1.1 200 OK\r\nConnection: close\r\n\r\n")
            while True:
                self.wfile.write(b" " * (2**20 if fault == "huge" else 1))
                time.sleep(0.01)

    def log_message(self, format: str, *args: Any) -> None:
        """The default prints every request."""

    def _send(self, status: int, body: bytes, headers: dict[str, str]) -> None:
        self.send_response(status)
        for name, value in (headers | {"Content-Length": str(len(body))}).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)


def _page(post: VirtualPost, number: str) -> bytes:
    item = {
        "id": post.item_id,
        "desc": post.caption,
        "isAd": post.kind == "ad",
        "author": {"uniqueId": handle(post)},
        "video": {"duration": post.duration_s, "playAddr": post.media and f"/media/{number}"},
    }
    if post.kind == "photo":
        item |= {"video": {"duration": 0, "playAddr": ""}, "imagePost": {"images": []}}
    return _holding({"statusCode": 0, "itemInfo": {"itemStruct": item}})


def _holding(detail: dict[str, Any]) -> bytes:
    data = json.dumps({"__DEFAULT_SCOPE__": {"webapp.video-detail": detail}}).replace(
        "<", "\\u003c"
    )
    script = '<script id="__UNIVERSAL_DATA_FOR_REHYDRATION__" type="application/json">'
    return f"<!DOCTYPE html><title>Virtual post</title>{script}{data}</script>".encode()
