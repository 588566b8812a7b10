"""Telling a lab's people, by a POST to an address of theirs, that a phone needs them."""

import os
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import requests

from farm import error_log
from farm.errors import InputError
from farm.study.inventory import Lab

_TIMEOUT_S = 5
_WAITS_S = (0, 1, 4)


def webhook_address(lab: Lab) -> str | None:
    if lab.webhook is None or not lab.webhook.startswith("$"):
        return lab.webhook
    address = os.environ.get(lab.webhook[1:], "")
    if not address.startswith(("https://", "http://")):
        raise InputError(
            f"lab '{lab.name}': its webhook is {lab.webhook}, and that variable holds no http or "
            "https address. Export it first."
        )
    return address


class Webhooks:
    """Sends from a thread of its own, so that a slow receiver holds up no phone."""

    def __init__(self, failed: Callable[[str], None]) -> None:
        self._failed = failed
        self._thread = ThreadPoolExecutor(max_workers=1)

    def send(self, lab: Lab, message: dict[str, Any]) -> None:
        if address := webhook_address(lab):
            sent = self._thread.submit(self._post, lab.name, address, message)
            sent.add_done_callback(error_log.record_failure)

    def close(self) -> None:
        self._thread.shutdown(cancel_futures=True)

    def _post(self, lab: str, address: str, message: dict[str, Any]) -> None:
        for wait_s in _WAITS_S:
            time.sleep(wait_s)
            try:
                with requests.post(
                    address, json=message, timeout=_TIMEOUT_S, allow_redirects=False, stream=True
                ) as response:
                    if response.status_code < 300:
                        return
                    problem = f"HTTP {response.status_code}"
            except requests.RequestException as error:
                # Its text would hold the address, which is often a secret.
                problem = type(error).__name__
        self._failed(f"The webhook of lab '{lab}' could not be told ({problem}).")
