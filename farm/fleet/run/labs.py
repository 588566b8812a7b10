"""Where each session's phone is. Virtual labs are made and started here."""

import hashlib
import threading
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from pathlib import Path

from farm.base import files
from farm.base.host import state_folder
from farm.config.profile import Profile
from farm.device.session.messages import SessionSpec, Site
from farm.store.folder import RunFolder
from farm.store.manifest import Manifest, read_run
from farm.store.orders import read_orders
from farm.store.status import PhoneStatus, read_status
from farm.virtual import Harshness, VirtualLab, VirtualPost

PATIENCE_S = 90
"""The demo's challenge is solved after this long, or as soon as someone says to try again."""

_AFTER_STEPS = 5


def create_virtual_labs(
    folder: RunFolder, manifest: Manifest, catalogues: Mapping[str, list[VirtualPost]]
) -> None:
    for position, lab in enumerate(manifest.labs):
        members = [assignment for assignment in manifest.sessions if assignment.lab == lab.name]
        if lab.virtual and members:
            dump_s = lab.virtual.dump_s
            VirtualLab.create(
                folder.virtual_lab(position),
                serials=[assignment.device for assignment in members],
                world=lab.virtual.world,
                seed=manifest.seeds[f"lab:{lab.name}"],
                catalogue=catalogues[lab.name],
                attributes={assignment.device: assignment.attributes for assignment in members},
                app=manifest.campaign.app_profile or manifest.campaign.app,
                language=lab.virtual.language,
                timezone=lab.active_hours().zone,
                start=lab.virtual.start,
                real_time=lab.real_time,
                harshness=None if dump_s is None else Harshness(dump_s=dump_s),
            )


def session_specs(
    folder: RunFolder,
    manifest: Manifest,
    profiles: Mapping[str, Profile],
    virtual_labs: ExitStack,
    *,
    challenge: bool = False,
) -> list[SessionSpec]:
    """The virtual labs live until `virtual_labs` is closed. The demo's gets a `challenge`."""
    run_id = hashlib.sha256(f"{manifest.created} {manifest.digest}".encode()).hexdigest()[:16]
    specs = []
    for position, lab in enumerate(manifest.labs):
        members = [assignment for assignment in manifest.sessions if assignment.lab == lab.name]
        if not members:
            continue
        address, origin, profile = lab.adb, None, profiles[lab.name]
        if address is None:
            virtual = virtual_labs.enter_context(VirtualLab(folder.virtual_lab(position)))
            address, origin = virtual.adb_address, virtual.web_origin
            if challenge:
                virtual_labs.enter_context(staged_challenge(folder.path, virtual))
        # The journals name each profile that was used by its digest.
        if not (copy := folder.profile(profile.digest())).exists():
            files.make_folder(copy.parent)
            files.write_text(copy, profile.model_dump_json(indent=1))
        site = Site(
            folder=folder,
            run_id=run_id,
            state=None if lab.virtual else state_folder(),
            hours=lab.active_hours(),
        )
        specs += [
            SessionSpec(
                campaign=manifest.campaign,
                assignment=assignment,
                site=site,
                profile=profile,
                adb_address=address,
                web_origin=origin,
                real_time=lab.real_time,
                far=manifest.cluster and lab.virtual is None,
            )
            for assignment in members
        ]
    return specs


@contextmanager
def staged_challenge(run: Path, lab: VirtualLab) -> Iterator[None]:
    """For the demo: a challenge on one phone, and a stand-in for the person who solves it.

    The challenge is gone at the end of the block, so that the run can always be resumed.
    """
    first, over = read_run(run).sessions[0], threading.Event()

    def phone() -> PhoneStatus | None:
        status = read_status(run)
        return status.phones[0] if status else None

    def wait_until(condition: Callable[[], object]) -> bool:
        while not (condition() or over.wait(0.2)):
            pass
        return not over.is_set()

    def play() -> None:
        if not wait_until(lambda: (now := phone()) and now.steps >= _AFTER_STEPS):
            return
        tries = read_orders(run).retries
        lab.cover(first.serial, "challenge")
        wait_until(lambda: (now := phone()) and now.cause)
        due = time.monotonic() + PATIENCE_S
        wait_until(lambda: read_orders(run).retries != tries or time.monotonic() > due)
        lab.cover(first.serial, None)
        # A held phone is parked, and goes on once a person has opened the app.
        if not over.wait(3) and (now := phone()) and now.cause:
            lab.by_hand(first.serial, "launch")

    thread = threading.Thread(target=play, daemon=True)
    thread.start()
    try:
        yield
    finally:
        over.set()
        thread.join()
