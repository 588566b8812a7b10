"""One virtual lab: its stored definition, its servers while it runs, and erasing its posts."""

import json
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence, Set
from dataclasses import asdict, replace
from datetime import date, datetime
from pathlib import Path
from typing import Self
from zoneinfo import ZoneInfo

from farm.base import files
from farm.base.errors import InputError
from farm.base.inputs import limits
from farm.base.inputs.text import read_bytes
from farm.config.profile import Profile
from farm.config.worlds import World
from farm.store.journal import as_lines, read_records
from farm.store.migrate import upgrade_world
from farm.virtual.adb_server import AdbServer
from farm.virtual.app import App, Cover, TeenProtection
from farm.virtual.catalogue import VirtualPost, handle
from farm.virtual.faults import Condition, Fault, Harshness
from farm.virtual.phone import VirtualPhone
from farm.virtual.recommender import Platform, world_definition
from farm.virtual.screens.drawn import DrawnApp
from farm.virtual.screens.reels import Reels
from farm.virtual.screens.shorts import Shorts
from farm.virtual.screens.skin import Skin
from farm.virtual.screens.tiktok import TikTok
from farm.virtual.website import PageFault, Website

DEFINITION = "lab.json"
# A fixed start makes the times of a seeded run repeat too.
_FIRST_DAY, _FIRST_HOUR = "2025-01-01", "09:00Z"
_SKINS: dict[str, type[Skin]] = {"tiktok": TikTok, "youtube": Shorts, "instagram": Reels}


class VirtualLab:
    """Serves the lab stored in `folder` on loopback, with every account as it was left."""

    @staticmethod
    def create(
        folder: Path,
        *,
        serials: Sequence[str],
        world: World,
        seed: int,
        catalogue: Sequence[VirtualPost],
        attributes: Mapping[str, Mapping[str, str]] | None = None,
        app: str | Profile = "tiktok",
        package: str | None = None,
        language: str = "en",
        timezone: str = "UTC",
        start: date | None = None,
        real_time: bool = False,
        harshness: Harshness | None = None,
    ) -> None:
        """Store a new lab, catalogue included, so that resuming needs none of the user's tables.

        Phones in `real_time` are always harsh, and others only if given a `harshness`.
        """
        if real_time and harshness is None:
            harshness = Harshness()
        definition = {
            "serials": list(serials),
            "attributes": attributes or {},
            "app": app if isinstance(app, str) else app.model_dump(mode="json"),
            "package": package,
            "language": language,
            "timezone": timezone,
            "start": start and start.isoformat(),
            "real_time": real_time,
            "harshness": harshness and asdict(harshness),
            "seed": seed,
            "world": world_definition(world, catalogue),
            "catalogue": [vars(post) for post in catalogue],
        }
        files.make_folder(folder)
        files.write_text(folder / DEFINITION, json.dumps(definition))

    def __init__(self, folder: Path) -> None:
        try:
            definition = json.loads(read_bytes(folder / DEFINITION, limit=limits.RECORD_BYTES))
            catalogue = [VirtualPost(**post) for post in definition["catalogue"]]
            platform = Platform(upgrade_world(definition["world"]), catalogue, definition["seed"])
            app, language = definition["app"], definition["language"]
            own = None if isinstance(app, str) else Profile.model_validate(app)
            skin = DrawnApp(own, language) if own else _SKINS[app](language, definition["package"])
            zone = ZoneInfo(definition["timezone"])
            start = datetime.fromisoformat(f"{definition.get('start') or _FIRST_DAY}T{_FIRST_HOUR}")
            harshness = Harshness(**given) if (given := definition.get("harshness")) else None
        except (OSError, ValueError, LookupError, TypeError) as error:
            raise InputError(f"{folder / DEFINITION}: missing or damaged ({error}).") from error
        for post in catalogue:
            if (file := post.media_file()) and not file.is_file():
                raise InputError(f"{file}: this run's catalogue needs that file. Put it back.")
        self._website = Website(platform.catalogue)
        self._phones = {}
        for serial in definition["serials"]:
            attributes = definition["attributes"].get(serial, {})
            teen = TeenProtection(zone) if attributes.get("age", "").casefold() == "teen" else None
            self._phones[serial] = VirtualPhone(
                serial,
                App(platform.account(serial, attributes), skin, teen, harshness, start.timestamp()),
                folder,
                self._website.short_link,
                real_time=definition["real_time"],
                seed=definition["seed"],
            )
        self._adb = AdbServer(self._phones)
        self.adb_address = self._adb.address
        self.web_origin = self._website.origin

    def __enter__(self) -> Self:
        self._adb.start()
        self._website.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._adb.stop()
        self._website.stop()
        for phone in self._phones.values():
            phone.close()

    def inject(self, serial: str, fault: Fault) -> None:
        self._phones[serial].faults.append(replace(fault))

    def inject_page(self, fault: PageFault) -> None:
        """Spoil the next post page that is asked for."""
        self._website.faults.append(fault)

    def condition(self, serial: str) -> Condition:
        """The phone's condition, to read or change."""
        return self._phones[serial].condition

    def dump(self, serial: str) -> str:
        """What a person standing by would see."""
        return self._phones[serial].dump(depth=100)

    def calls(self, serial: str) -> Counter[str]:
        return self._phones[serial].calls.copy()

    def cover(self, serial: str, cover: Cover | None) -> None:
        """Put a screen, such as a challenge, in front of the feed; None clears it."""
        self._phones[serial].do("cover", cover)

    def by_hand(self, serial: str, gesture: str, *arguments: float | str) -> None:
        """As a person would: launch, home, back, tap X Y, swipe X Y X Y, or sign_in HANDLE."""
        self._phones[serial].by_hand(gesture, *arguments)


def without_posts(
    folder: Path,
    shown: Set[str],
    *,
    made: Callable[[str], bool],
    masked: Callable[[str], str],
    new_id: Callable[[str], str],
) -> Iterator[tuple[Path, bytes]]:
    """The new content of each file of the lab in `folder` that holds one of a creator's posts.

    Those are the posts whose ids are in `shown`, and any other whose handle `made` accepts. They
    lose their words and pictures, and the others' words are `masked`. If `new_id` changes their
    ids, no phone of the lab can be started again.
    """
    definition = json.loads(read_bytes(folder / DEFINITION, limit=limits.RECORD_BYTES))
    contents, ids = {item_id.partition("~")[0] for item_id in shown} | set(shown), set(shown)
    for post in definition["catalogue"]:
        if made(handle(VirtualPost(**post))):
            ids.add(post["item_id"])
        if post["item_id"] in ids | contents:
            post |= {"caption": "", "media": None, "picture": None, "screen_text": ""}
        post |= {key: masked(post[key]) for key in ("caption", "screen_text") if key in post}
        if post["item_id"] in ids:
            post["item_id"] = new_id(post["item_id"])
    yield folder / DEFINITION, json.dumps(definition).encode()
    for ledger in folder.glob("*.jsonl"):
        records = list(read_records(ledger))
        for post in (record["shows"] for record in records if "shows" in record):
            if post["item_id"] in ids:
                post["item_id"] = new_id(post["item_id"])
        yield ledger, "".join(f"{line}\n" for line in as_lines(records)).encode()
