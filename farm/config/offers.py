"""What a campaign asks of an app, and whether each lab's profile offers it."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from farm.base.inputs.yaml_file import Place, read_yaml
from farm.config.campaign import Campaign
from farm.config.inventory import Lab
from farm.config.profile import FRESH_START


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
        written = read_yaml(file)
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
