"""One zip of what a phone showed and what was made of it, with nothing private in it."""

import io
import json
import re
import zipfile
import zlib
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import BaseModel

from farm.base.errors import InputError
from farm.base.inputs import limits
from farm.base.inputs.text import read_bytes, read_text
from farm.base.inputs.versioned import read_versioned
from farm.config.profile import Profile
from farm.device.phones.hierarchy import DumpError, parse_dump
from farm.device.phones.screen import Screen, read_screen
from farm.fleet.preflight.phone_checks import Check
from farm.fleet.trial.screens import Shown, identity
from farm.fleet.trial.scrubbing import Scrubber
from farm.store.masking import Masking
from farm.store.records import Record

FORMAT = 1

_INDEX = "bundle.json"
# Of screens that were read alike: posts, and any others.
_MOST_POSTS, _MOST_ALIKE = 8, 2
_MOST_STOPS, _MOST_PROBLEMS = 10, 200
_ADDRESS = re.compile(r"\b\d{1,3}(?:\.\d{1,3}){3}\b|\b[\w.-]*[a-z][\w.-]*:\d{2,5}\b")


@dataclass
class PhoneLog:
    """What is known of one phone. `seconds` has how long each kind of call took, each time."""

    serial: str
    names: list[str]
    """Its accounts' labels and handles."""
    versions: dict[str, str | None] = field(default_factory=dict)
    shown: list[Shown] = field(default_factory=list)
    records: list[Record] = field(default_factory=list)
    seconds: defaultdict[str, list[float]] = field(default_factory=lambda: defaultdict(list))
    checks: list[Check] = field(default_factory=list)

    def take_in(self, records: Iterable[Record], folder: Path) -> None:
        """A session's records, and the screens that stopped it, which lie in the run's folder."""
        for record in records:
            self.records.append(record)
            if record["type"] == "health":
                self.versions["app"] = record["app_version"]
            elif record["type"] == "intent" and "read_s" in record and not record["late"]:
                self.seconds["reading a post"].append(record["read_s"])
                self.seconds["waiting for a score"].append(record["score_s"])
            elif record["type"] == "hold":
                reason = record["reason"]
                named = re.search(r"Mend `(.+)` in the profile", reason)
                needs = named[1] if named else "handle" if "shows no handle" in reason else None
                # Another account's profile page is no fault of the labels.
                for path in map(folder.joinpath, record["files"]):
                    if path.suffix == ".xml" and path.is_file():
                        dump = read_text(path, limit=limits.DUMP_BYTES)
                        misread = record["kind"] != "switch" or needs
                        self.shown.append(Shown(dump, record["kind"] if misread else None, needs))

    def keep_a_sample(self, profile: Profile) -> None:
        """Keep the latest screens that stopped it, and a few of each other kind."""
        stops = list(dict.fromkeys(one for one in self.shown if one.hold or one.needs))
        alike: defaultdict[str, dict[str, Shown]] = defaultdict(dict)
        for one in (one for one in self.shown if not (one.hold or one.needs)):
            screen = read_screen(one.dump, profile)
            same = alike[json.dumps(reading(screen))]
            if len(same) < (_MOST_POSTS if screen.item else _MOST_ALIKE):
                same.setdefault(identity(screen), one)
        self.shown = stops[-_MOST_STOPS:] + [s for same in alike.values() for s in same.values()]

    def timings(self) -> dict[str, "Timing"]:
        return {
            call: Timing(calls=len(all), median_s=np.median(all), slow_s=np.quantile(all, 0.95))
            for call, all in sorted(self.seconds.items())
        }


class Timing(BaseModel):
    """`slow_s` is the 95th percentile."""

    calls: int
    median_s: float
    slow_s: float


class BundledScreen(BaseModel):
    file: str
    hold: str | None
    needs: str | None
    read_as: dict[str, Any]


class BundledPhone(BaseModel):
    """`problems` are its failed calls, holds and events, in their order."""

    name: str
    versions: dict[str, str | None]
    timings: dict[str, Timing]
    checks: list[Check]
    problems: list[str]
    screens: list[BundledScreen]


class Bundle(BaseModel):
    """A bundle's index. The dumps lie beside it, and so does the profile that read them."""

    format: int = FORMAT
    app: str
    versions: dict[str, str]
    phones: list[BundledPhone]


def reading(screen: Screen) -> dict[str, Any]:
    """What was made of a screen, without any of its words."""
    item = screen.item
    return {
        "screen": screen.name,
        "detail": screen.detail,
        "language": screen.language,
        "kind": item and item.kind,
        "actions": screen.actions(),
        "found": sorted(screen.boxes),
        "on": sorted(screen.done),
    }


def pack(
    logs: Sequence[PhoneLog], profile: Profile, versions: dict[str, str], keep: Sequence[str]
) -> bytes:
    names = [name for log in logs for name in (log.serial, *log.names)]
    screens = [[read_screen(one.dump, profile) for one in log.shown] for log in logs]
    scrubber = Scrubber([screen for own in screens for screen in own], profile, names, keep)
    bundle, content = Bundle(app=profile.app, versions=versions, phones=[]), io.BytesIO()
    with zipfile.ZipFile(content, "w", zipfile.ZIP_DEFLATED) as archive:
        for number, (log, own) in enumerate(zip(logs, screens, strict=True), 1):
            name = f"phone-{number}"
            phone = BundledPhone(
                name=name,
                versions=log.versions,
                timings=log.timings(),
                checks=[_outcome(check, name, names) for check in log.checks],
                problems=[_impersonal(text, names) for text in _problems(log)][-_MOST_PROBLEMS:],
                screens=[],
            )
            for place, (one, screen) in enumerate(zip(log.shown, own, strict=True), 1):
                archive.writestr(file := f"{name}/{place:03}.xml", scrubber.dump(screen))
                read_as = reading(screen)
                phone.screens.append(
                    BundledScreen(file=file, hold=one.hold, needs=one.needs, read_as=read_as)
                )
            bundle.phones.append(phone)
        archive.writestr(_INDEX, bundle.model_dump_json(indent=1))
        archive.writestr("profile.json", profile.model_dump_json(indent=1))
    return content.getvalue()


def _outcome(check: Check, subject: str, names: Sequence[str]) -> Check:
    """A check that passed may quote a creator, and so may the advice of one that failed."""
    found = "" if check.result == "ok" else _impersonal(check.found, names)
    return replace(check, subject=subject, found=found, mend=None)


def _problems(log: PhoneLog) -> Iterator[str]:
    """An event's detail can be a prompt's whole text, so it is left out."""
    for record in log.records:
        if record["type"] == "error":
            yield f"failed call: {record['message']}"
        elif record["type"] == "hold":
            yield f"hold {record['kind']}: {record['reason']}"
        elif record["type"] == "event":
            yield f"event: {record['kind']}"


def _impersonal(message: str, names: Sequence[str]) -> str:
    """One of our own messages, without its serials, accounts, addresses and paths."""
    for name in sorted(names, key=len, reverse=True):
        message = re.sub(rf"(?<!\w){re.escape(name)}(?!\w)", "NAME", message, flags=re.IGNORECASE)
    message = _ADDRESS.sub("[address]", re.sub(r"(?<!\w)(/[^\s/]+){2,}", "[path]", message))
    return Masking(None).text(message, None, None)


def unpack(path: Path) -> tuple[Bundle, dict[str, list[Shown]]]:
    """The index, and each phone's screens."""
    content = io.BytesIO(read_bytes(path, limit=limits.ZIPPED_BYTES))
    try:
        with zipfile.ZipFile(content) as archive:
            size = sum(member.file_size for member in archive.infolist())
            limits.check(path, size, limits.ZIPPED_BYTES, "bytes when unpacked")
            index = archive.read(_INDEX)
            bundle = read_versioned(
                Bundle, path, what="a bundle", newest=FORMAT, read=lambda _: json.loads(index)
            )
            files = {s.file for phone in bundle.phones for s in phone.screens}
            dumps = {file: archive.read(file).decode() for file in files}
    except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, KeyError, ValueError) as error:
        problem = "damaged, or not a bundle of `feedaudit trial` or `feedaudit bundle`"
        raise InputError(f"{path}: {problem} ({error}).") from error
    for file, dump in dumps.items():
        try:
            parse_dump(dump)
        except DumpError as error:
            raise InputError(f"{path}: {file} is not a hierarchy dump: {error}.") from error
    shown = {
        phone.name: [Shown(dumps[s.file], s.hold, s.needs) for s in phone.screens]
        for phone in bundle.phones
    }
    return bundle, shown
