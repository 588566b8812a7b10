"""A campaign's declared outcome, checked against the measures and put into words."""

from pathlib import Path

from farm.audit.analysis.measures import PRIMARIES
from farm.base.errors import shorten, suggest
from farm.base.inputs.form import fill
from farm.base.inputs.yaml_file import read_yaml
from farm.config.campaign import Campaign

SIDES = {"both": "two-sided", "up": "one-sided, for a rise", "down": "one-sided, for a fall"}


def read_declared(path: Path) -> Campaign:
    """A campaign that is to be carried out, and so must be able to give its primary outcome."""
    campaign = fill(Campaign, file := read_yaml(path))
    name, place = campaign.analysis.primary, ("analysis", "primary")
    if name not in PRIMARIES:
        raise file.error(place, f"unknown outcome '{shorten(name)}'. {suggest(name, PRIMARIES)}")
    if needed := PRIMARIES[name].needs(campaign.schedule, campaign.compare_groups is not None):
        raise file.error(place, f"the outcome {name} needs {needed}.")
    if campaign.analysis.direction != "both" and not PRIMARIES[name].sides:
        raise file.error(("analysis", "direction"), f"the outcome {name} has no direction.")
    return campaign


def describe(campaign: Campaign) -> str:
    """The declaration in one sentence."""
    analysis, measure = campaign.analysis, PRIMARIES[campaign.analysis.primary]
    control = campaign.control
    if control is None or len(campaign.arms) < 2:
        return (
            "No arm is compared with a control, so the run will only be described; name one "
            "with `analysis: {control: ARM}`."
        )
    window = f" over {campaign.schedule.window_words}" if measure.windowed else ""
    sides = SIDES[analysis.direction] + ("" if analysis.direction == "both" else ",")
    arms = campaign.compared
    several = ["several arms"] if len(arms) > 1 else []
    if any(campaign.questions(arm) > 1 for arm in arms):
        several.append("the tracked topics")
    adjusted = f", Holm-adjusted for {' and '.join(several)}" if several else ""
    margins = [f"a margin of {analysis.margin:g}"] if analysis.margin else []
    if analysis.margin_ratio:
        margins.append(f"a margin of {analysis.margin_ratio:g} times")
    return (
        f"The primary outcome is {measure.title}{window}, against the arm {control}, tested "
        f"{sides} by {measure.test} at alpha {analysis.alpha:g}{adjusted}, with "
        f"a score threshold of {analysis.threshold:g} and {' and '.join(margins) or 'no margin'} "
        "for equivalence; all else is exploratory."
    )
