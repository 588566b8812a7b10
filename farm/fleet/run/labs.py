"""Where each session's phone is. Virtual labs are made and started here."""

import hashlib
from collections.abc import Mapping
from contextlib import ExitStack

from farm.base import files
from farm.base.host import state_folder
from farm.config.profile import Profile
from farm.device.session.spec import SessionSpec, Site
from farm.fleet.run.staged_challenge import staged_challenge
from farm.store.folder import RunFolder
from farm.store.manifest import Manifest
from farm.virtual import Harshness, VirtualLab, VirtualPost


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
            copy.parent.mkdir(exist_ok=True)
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
