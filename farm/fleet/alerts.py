"""Telling a lab's people that a phone needs them: by a plain webhook, and in their chat apps."""

import logging
import os
import re
import time
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor, wait
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import requests
from urllib3.exceptions import HTTPError

from farm.base import error_log
from farm.base.errors import InputError
from farm.base.inputs.versioned import Json
from farm.config.inventory import IN_THE_INVENTORY, VARIABLE, Inventory, Lab, read_inventory
from farm.store.manifest import Manifest

_TIMEOUT_S = 5
_WAITS_S = (0, 1, 4)
_LAST_ALERTS_S = 10
# These take a plain webhook's JSON and show nobody anything.
_CHAT_APPS = re.compile(
    r"https://[^/]*(?:discord(?:app)?\.com/(?!.*/slack$)|(?:office|logic\.azure|powerplatform)\.com)"
)


@dataclass(frozen=True)
class Receiver:
    """One of a lab's `alerts`: a chat app, or a webhook that gets plain JSON.

    `send` returns why a message did not arrive, or None. Neither that nor the `name` holds the
    address, which is often a secret. A `mistyped` address is a chat app's, in no known form.
    """

    name: str
    send: Callable[[Json], str | None]
    mistyped: bool = False


def receivers(lab: Lab) -> list[Receiver]:
    """Raises InputError for an address that could never work. Contacts nobody."""
    return [_receiver(lab, number, written) for number, written in enumerate(lab.alerts, 1)]


def with_alerts_from(file: Path, manifest: Manifest) -> Manifest:
    """The manifest of a run whose alerts now come from this inventory."""
    labs = []
    for lab in manifest.labs:
        if any(assignment.lab == lab.name for assignment in manifest.sessions):
            receivers(written := _lab_in(file, lab.name))
            lab = lab.model_copy(update={"alerts": written.alerts})
        labs.append(lab.without_secrets())
    inventory = Inventory.model_construct(labs=labs)
    return manifest.model_copy(update={"inventory": inventory, "inventory_file": file.absolute()})


def _lab_in(file: Path | None, name: str) -> Lab:
    for lab in read_inventory(file).labs if file else ():
        if lab.name == name:
            return lab
    raise InputError(f"{file or 'its inventory'}: it has no lab '{name}'.")


class Alerts:
    """A run's alerts, sent from a thread of their own so that a slow receiver holds up no phone.

    An address that cannot be found does not stop a run. `missing` says so, for each such lab.
    """

    def __init__(self, manifest: Manifest, failed: Callable[[str], None]) -> None:
        self._campaign, self._failed = manifest.campaign.name, failed
        self._thread = ThreadPoolExecutor(max_workers=1)
        self._sending: list[Future[None]] = []
        self._receivers: dict[str, list[Receiver]] = {}
        self.missing: dict[str, str] = {}
        for name in dict.fromkeys(assignment.lab for assignment in manifest.sessions):
            if manifest.lab(name).alerts:
                self._find(manifest.lab(name), manifest.inventory_file)

    def _find(self, lab: Lab, file: Path | None) -> None:
        found, problem = self._receivers.setdefault(lab.name, []), ""
        try:
            lab = _lab_in(file, lab.name) if IN_THE_INVENTORY in lab.alerts else lab
        except InputError as error:
            problem = str(error)
        for number, written in enumerate(lab.alerts, 1):
            try:
                found.append(_receiver(lab, number, written))
            except InputError as error:
                problem = problem or str(error)
        if problem or not found:
            self.missing[lab.name] = (
                f"Lab '{lab.name}' will send {'only some of its' if found else 'no'} alerts: "
                f"{problem or f'{file} no longer lists any.'} To mend that, stop the run and "
                "resume it with the variable set, or with --inventory FILE."
            )
            self._failed(f"Warning: {self.missing[lab.name]}")

    def send(self, lab: str, cause: str, text: str, **facts: Any) -> None:
        message = {"text": text, "campaign": self._campaign, "cause": cause, "lab": lab}
        for receiver in self._receivers.get(lab, ()):
            sent = self._thread.submit(self._deliver, lab, receiver, message | facts)
            sent.add_done_callback(error_log.record_failure)
            self._sending = [sent]

    def close(self) -> None:
        """The last alerts often say why the run has ended, so they are given a moment."""
        wait(self._sending, timeout=_LAST_ALERTS_S)
        self._thread.shutdown(cancel_futures=True)

    def _deliver(self, lab: str, receiver: Receiver, message: Json) -> None:
        for wait_s in _WAITS_S:
            time.sleep(wait_s)
            if (problem := receiver.send(message)) is None:
                return
        self._failed(f"The {receiver.name} of lab '{lab}' could not be told ({problem}).")


def _post(address: str, message: Json) -> str | None:
    try:
        with requests.post(
            address, json=message, timeout=_TIMEOUT_S, allow_redirects=False, stream=True
        ) as response:
            return None if response.status_code < 300 else f"HTTP {response.status_code}"
    except (requests.RequestException, HTTPError, ValueError) as error:
        return type(error).__name__


def _receiver(lab: Lab, number: int, written: str) -> Receiver:
    import apprise

    # Its messages quote addresses, and would reach the log of any program that calls us.
    logging.getLogger("apprise").disabled = True
    variable = VARIABLE.fullmatch(written)
    address = os.environ.get(variable[1], "").strip() if variable else written
    # With no picture of its own, a message makes the receiver fetch nothing from elsewhere.
    asset = apprise.AppriseAsset(app_id="feedaudit", image_url_mask="", image_url_logo="")
    services = apprise.Apprise(asset=asset)
    if not address or not services.add(address):
        if re.fullmatch(r"https?://\S+", address):
            return Receiver("webhook", partial(_post, address), bool(_CHAT_APPS.match(address)))
        what = f"the variable {written}" if variable else f"entry {number}"
        raise InputError(
            f"lab '{lab.name}': {what} of its alerts holds no address of a known service. Give "
            "an http or https address, as from Slack, Discord or Teams, or any of Apprise's."
        )

    def send(message: Json) -> str | None:
        title = f"feedaudit: {message['campaign']}"
        sent = services.notify(message["text"], title, body_format=apprise.NotifyFormat.TEXT)
        return None if sent else "it did not answer, or refused the message"

    return Receiver(f"{services[0].service_name} alert", send)
