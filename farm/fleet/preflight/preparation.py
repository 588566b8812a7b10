"""Everything that can be checked or fetched before a phone is touched or a file written."""

import platform
from collections.abc import Iterator, Mapping, Sequence
from datetime import UTC, datetime
from functools import cache, partial
from importlib.metadata import version
from pathlib import Path

from classifiers.checkpoints import Checkpoint
from farm.audit.analysis.declaration import read_declared
from farm.audit.scoring.models import recipe_record
from farm.base.errors import InputError, shorten, suggest
from farm.base.host import state_folder
from farm.base.inputs import limits
from farm.base.inputs.yaml_file import Place
from farm.config.campaign import Campaign
from farm.config.digest import left_out, study_digest
from farm.config.factors import read_with_cells
from farm.config.inventory import Inventory, Lab, read_inventory
from farm.config.plan import Assignment, lab_seeds, make_plan
from farm.config.profile import FRESH_START, Profile
from farm.device.phones.borrow import check_lab
from farm.device.session.health import SPARE_ACCOUNT, last_label
from farm.store.manifest import Manifest, Model
from farm.virtual import VirtualPost, check_drawable, read_catalogue, world_definition

_RECORDED_VERSIONS = (
    *("feedaudit", "ray", "uiautomator2", "adbutils", "torch", "transformers"),
    *("openai-whisper", "silero-vad", "numpy", "scipy", "pyarrow"),
    *("implicit", "wordninja", "py3langid"),
)


class Setup:
    """A campaign and an inventory, with the files that its `labs` name, by the labs' names.

    Those labs are all that the plan uses, or `only` some, which `part` then names.
    """

    def __init__(self, campaign_file: Path, inventory_file: Path, only: Sequence[str] = ()) -> None:
        self.campaign = campaign = read_declared(campaign_file)
        self.inventory = read_inventory(inventory_file)
        self.plan = make_plan(campaign, self.inventory, source=str(inventory_file))
        used = sorted({assignment.lab for assignment in self.plan})
        for name in set(only) - set(used):
            raise InputError(f"--lab: the plan has no account in '{name}'. {suggest(name, used)}")
        self.labs = [lab for lab in self.inventory.labs if lab.name in (only or used)]
        self.part = sorted(set(only)) if len(self.labs) < len(used) else None
        check_offers(campaign_file, campaign, self.labs)
        self.catalogues: dict[str, list[VirtualPost]] = {}
        for lab in self.labs:
            if lab.virtual:
                self.catalogues[lab.name] = read_catalogue(lab.virtual.catalogue)
                try:
                    world_definition(lab.virtual.world, self.catalogues[lab.name])
                    if campaign.app_profile:
                        check_drawable(campaign.app_profile, lab.virtual.language)
                except InputError as error:
                    raise InputError(f"{inventory_file}: lab '{lab.name}': {error}") from error
        self.profiles = lab_profiles(campaign, self.labs)


def lab_profiles(campaign: Campaign, labs: Sequence[Lab]) -> dict[str, Profile]:
    return {lab.name: campaign.profile(lab.profile) for lab in labs}


def check_labs(
    campaign: Campaign,
    labs: Sequence[Lab],
    plan: Sequence[Assignment],
    profiles: Mapping[str, Profile],
    *,
    cluster: bool,
) -> list[str]:
    """Raise if a lab is not ready for these accounts, and return any warnings."""
    warnings = []
    for lab in labs:
        if lab.adb is None:
            continue
        members = [assignment for assignment in plan if assignment.lab == lab.name]
        if lab.has_roster and (nameless := [a.account for a in members if a.handle is None]):
            raise InputError(
                f"lab '{lab.name}': {shorten(', '.join(nameless))} must have a `handle`, by "
                "which to tell that the right account is signed in."
            )
        warnings += [
            f"WARNING: account '{a.account}' has been through a trial, which taught the app. Use "
            "a new account, unless this run is a pilot."
            for a in members
            if a.handle and last_label(state_folder(), campaign.app, a.handle) == SPARE_ACCOUNT
        ]
        serials = sorted({assignment.serial for assignment in members})
        check = partial(check_lab, lab.name, lab.adb, serials, profiles[lab.name], campaign.media)
        if cluster:
            from farm.fleet.actors.calls import on_host

            warnings += on_host(lab.name, check)
        else:
            warnings += check()
    return warnings


def new_manifest(
    campaign: Campaign,
    inventory: Inventory,
    plan: list[Assignment],
    checkpoints: Mapping[str, Checkpoint],
    part: list[str] | None = None,
) -> Manifest:
    labs = lab_seeds(campaign, inventory, [a for a in plan if part is None or a.lab in part])
    return Manifest(
        simulated=bool(labs),
        created=datetime.now(UTC),
        campaign=campaign,
        inventory=inventory.without_secrets(),
        plan=plan,
        seeds={"campaign": campaign.seed} | labs,
        models={role: Model(name=c.name, revision=c.revision) for role, c in checkpoints.items()},
        part=part,
        digest=study_digest(campaign, plan),
        defaulted=left_out(campaign.model_dump(), campaign.model_dump(exclude_unset=True)),
        **recipe_record(campaign),
        versions=installed_versions(),
    )


@cache
def installed_versions() -> dict[str, str]:
    installed = {name: version(name) for name in _RECORDED_VERSIONS}
    return {"python": platform.python_version()} | installed


def lacking(campaign: Campaign, labs: Sequence[Lab]) -> Iterator[tuple[Place, str]]:
    """Each thing that is not offered, with its place in the campaign. With no labs, the app's
    own profile decides."""
    for name, changes in [(lab.name, lab.profile) for lab in labs] or [("", None)]:
        profile = campaign.profile(changes)
        for label, feature, place in _needs(campaign):
            offered = profile.has_set_up if place[0] == "set_up" else profile.has
            if not offered(label):
                whose = f"the profile of lab '{name}'" if changes else "its profile"
                problem = f"the app {campaign.app} does not offer {feature}"
                yield place, f"{problem}: {whose} has no `{label}`."


def check_offers(file: Path, campaign: Campaign, labs: Sequence[Lab] = ()) -> None:
    for place, problem in lacking(campaign, labs):
        written = read_with_cells(file, values=limits.INVENTORY_VALUES)
        short_form = place[0] == "set_up" and place not in written.lines
        raise written.error((FRESH_START,) if short_form else place, problem)


def _needs(campaign: Campaign) -> Iterator[tuple[str, str, Place]]:
    if campaign.media == "link":
        yield "copy_link", "`media: link`", ("media",)
    if campaign.allow_reposts:
        yield "repost", "reposts", ("allow_reposts",)
    for number, name in enumerate(campaign.set_up):
        yield name, "a fresh start" if name == FRESH_START else "this set-up", ("set_up", number)
    for name, arm in campaign.arms.items():
        if arm.queries:
            yield "search", "a search", ("arms", name, "queries")
        if arm.feed == "following":
            yield "following_tab", "a Following feed", ("arms", name)
        if arm.needs_bookmarks:
            yield "bookmark", "bookmarks", ("arms", name)
        if "exit" in campaign.spans and campaign.exit_by(name) == "not_interested":
            yield "not_interested", '"not interested"', ("phases",)
