"""Telling a lab's people that a phone needs them: by a plain webhook, and in their chat apps."""

import os
import time
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor, wait
from dataclasses import dataclass
from functools import partial
from typing import Any

import requests

from farm import error_log
from farm.errors import InputError
from farm.study.inventory import Lab

Message = dict[str, Any]

_TIMEOUT_S = 5
_WAITS_S = (0, 1, 4)
_LAST_ALERTS_S = 10


@dataclass(frozen=True)
class Receiver:
    """`send` returns why a message did not arrive, or None. Neither that nor the `name` holds
    the address, which is often a secret."""

    name: str
    send: Callable[[Message], str | None]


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


def receivers(lab: Lab) -> list[Receiver]:
    """Raises InputError for an address that could never work. Contacts nobody."""
    address = webhook_address(lab)
    plain = [Receiver("webhook", partial(_post, address))] if address else []
    return plain + [_service(lab, number, text) for number, text in enumerate(lab.alerts, 1)]


class Alerts:
    """Sends from a thread of its own, so that a slow receiver holds up no phone."""

    def __init__(self, failed: Callable[[str], None]) -> None:
        self._failed = failed
        self._thread = ThreadPoolExecutor(max_workers=1)
        self._sending: list[Future[None]] = []

    def send(self, lab: Lab, message: Message) -> None:
        for receiver in receivers(lab):
            sent = self._thread.submit(self._deliver, lab.name, receiver, message)
            sent.add_done_callback(error_log.record_failure)
            self._sending = [sent]

    def close(self) -> None:
        """The last alerts often say why the run has ended, so they are given a moment."""
        wait(self._sending, timeout=_LAST_ALERTS_S)
        self._thread.shutdown(cancel_futures=True)

    def _deliver(self, lab: str, receiver: Receiver, message: Message) -> None:
        for wait_s in _WAITS_S:
            time.sleep(wait_s)
            if (problem := receiver.send(message)) is None:
                return
        self._failed(f"The {receiver.name} of lab '{lab}' could not be told ({problem}).")


def _post(address: str, message: Message) -> str | None:
    try:
        with requests.post(
            address, json=message, timeout=_TIMEOUT_S, allow_redirects=False, stream=True
        ) as response:
            return None if response.status_code < 300 else f"HTTP {response.status_code}"
    except requests.RequestException as error:
        return type(error).__name__


def _service(lab: Lab, number: int, written: str) -> Receiver:
    import apprise

    variable = written.startswith("$")
    address = os.environ.get(written[1:], "").strip() if variable else written
    # With no picture of its own, a message makes the receiver fetch nothing from elsewhere.
    asset = apprise.AppriseAsset(app_id="feedaudit", image_url_mask="", image_url_logo="")
    services = apprise.Apprise(asset=asset)
    if not address or not services.add(address):
        what = f"the variable {written}" if variable else f"entry {number}"
        raise InputError(
            f"lab '{lab.name}': {what} of its alerts holds no address of a known service. Give "
            "the webhook address from Slack, Discord or Teams, or one such as ntfy://TOPIC."
        )

    def send(message: Message) -> str | None:
        title = f"feedaudit: {message['campaign']}"
        sent = services.notify(message["text"], title, body_format=apprise.NotifyFormat.TEXT)
        return None if sent else "it did not answer, or refused the message"

    return Receiver(f"{services[0].service_name} alert", send)
