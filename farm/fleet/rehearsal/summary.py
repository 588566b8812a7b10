"""A rehearsal as its reader sees it: sentences, a table and a figure."""

from collections.abc import Iterator
from pathlib import Path

import stats
from farm.audit.analysis.measures import MEASURES
from farm.audit.analysis.words import listed
from farm.base.errors import counted
from farm.base.terminal import columns, duration
from farm.config.campaign import Campaign
from farm.config.worlds import world_settings
from farm.fleet.rehearsal.content import Errors
from farm.fleet.rehearsal.curves import Curve
from farm.fleet.rehearsal.power import RATIO_OUTCOMES
from farm.fleet.rehearsal.rehearsal import LABEL_S, ContrastPower, LabWorld, Rehearsal, Size

_COLUMNS = 5


def sentences(outcome: Rehearsal, campaign: Campaign) -> list[str]:
    parts = [part for part in outcome.classifier if getattr(campaign.goal, part)]
    times = "once" if outcome.campaigns == 1 else f"{outcome.campaigns:,} times"
    lines = [
        f"Simulated: {outcome.campaign}, rehearsed {times}.",
        *(_world(world, several=len(outcome.worlds) > 1) for world in outcome.worlds),
        *(_errors(part, outcome.classifier[part]) for part in parts),
        *_effect_and_warning(outcome, crossed=bool(campaign.factors)),
        "",
        f"As planned: {_size(outcome.planned)}.",
    ]
    for contrast in outcome.contrasts:
        lines += ["", *_contrast(contrast, outcome)]
    for name, arms in outcome.tracked.items():
        lines += ["", f"On the tracked topic {name}, the test finds a difference from the control:"]
        lines += [f"  for {arm} in {_rate(rate)} of campaigns." for arm, rate in arms.items()]
    if not outcome.contrasts:
        lines += ["", "No arm is compared with a control, so there is no power to give."]
    if outcome.false_positive_rate:
        lines += [
            "",
            f"With personalisation off, the test finds an effect in "
            f"{_rate(outcome.false_positive_rate)} of campaigns, at alpha {outcome.alpha:g}.",
        ]
    labelling = f"Labellers are assumed to make no mistakes, and to take {LABEL_S} s for a post."
    return [*lines, "", *outcome.notes, *([labelling] if outcome.planned.labels else [])]


def _errors(part: str, errors: Errors) -> str:
    spread = "clustered in some categories" if errors.clustering else "alike in all categories"
    return (
        f"The {part} score has a sensitivity of {errors.sensitivity:.3g} and a false-positive rate "
        f"of {errors.false_positive_rate:.3g}{f', {spread}' if errors.false_positive_rate else ''}."
    )


def _effect_and_warning(outcome: Rehearsal, *, crossed: bool) -> Iterator[str]:
    if outcome.effect:
        yield (
            f"Power is for a true ratio of {outcome.effect:g} from the drive's first step, "
            "whatever the arms do. The costs and the curves are the world's own."
        ) + " Each main effect and interaction is tested as if it were the only one." * crossed
    if outcome.kinder_than_real:
        yield ""
        yield (
            "WARNING: this world is kinder than real accounts, so the power below is probably too "
            f"high. {' '.join(outcome.kinder_than_real)} Plan with `--world measured`."
        )


def _world(lab_world: LabWorld, *, several: bool) -> str:
    name = lab_world.world["name"]
    plain = world_settings(name).model_dump(mode="json")
    changed = [key for key in plain if plain[key] != lab_world.world[key] and key != "neighbours"]
    where = f" in {', '.join(lab_world.labs)}" if several else ""
    return (
        f"The world{where} is {name}{f', with its own {listed(changed)}' if changed else ''}; "
        f"{lab_world.base_rate:.1%} of its posts are on goal."
    )


def _size(size: Size) -> str:
    accounts = f"{counted(size.accounts_per_arm, 'account')} an arm"
    hours = f"{size.labelling_hours:.1f} hours"
    labelling = f"; then {size.labels:,} labels, which take about {hours}"
    return (
        f"{accounts}, {size.accounts:,} in all, with {size.steps:,} steps each, in "
        f"{counted(size.waves, 'wave')}, taking about {duration(size.days * 86400)} and "
        f"{size.engagements:,.0f} engagements{labelling if size.labels else ''}"
    )


def _rate(rate: stats.Rate) -> str:
    return f"{rate.estimate:.1%} (95% interval {rate.low:.1%} to {rate.high:.1%})"


def _contrast(contrast: ContrastPower, outcome: Rehearsal) -> list[str]:
    group = f", group {contrast.group}" if contrast.group else ""
    title = MEASURES[contrast.outcome].title
    pair, crossed = f"{contrast.arm} against {contrast.control}", contrast.outcome == "interaction"
    lines = [f"{'Main effect: ' if contrast.factor else ''}{pair}{group}, by {title}:"]
    if crossed:
        lines = [f"Interaction: the ratio of {pair}, with {contrast.group} and {contrast.against}:"]
    lines.append(
        f"  No verdict. {contrast.refusal}"
        if contrast.refusal
        else f"  Power: {_rate(contrast.power)}."
    )
    if contrast.about_false_positives and not contrast.refusal:
        lines.append(
            f"  In a further {contrast.about_false_positives:.1%} of campaigns, the test has a "
            "finding only because of the classifier's false positives."
        )
    if contrast.power_without_search and not contrast.refusal:
        lines.append(f"  Power without the search phase: {_rate(contrast.power_without_search)}.")
    if crossed and contrast.estimate is not None:
        lines.append(
            f"  A typical estimate of the one ratio over the other is {contrast.estimate:.3g}."
        )
    elif None not in (contrast.estimate, contrast.treated_rate, contrast.control_rate):
        lines.append(
            f"  A typical estimate is {contrast.estimate:.3g}, with {contrast.treated_rate:.1%} "
            f"against {contrast.control_rate:.1%} of posts on goal, "
            f"{'by their labels' if contrast.basis == 'labels' else 'as classified'}."
        )
    target = f"{100 * outcome.target_power:g}% power"
    if contrast.true_ratio and not outcome.effect:
        of = "the two ratios" if crossed else "on-goal rates"
        lines.append(f"  The true ratio of {of} is {contrast.true_ratio:.3g}.")
    if contrast.smallest_ratio:
        least = "true ratio" if contrast.smallest_ratio > 1 else "fall, as a true ratio,"
        lines.append(
            f"  The smallest {least} that this design detects with {target} is "
            f"{contrast.smallest_ratio:.2g}."
        )
    elif (crossed or contrast.outcome in RATIO_OUTCOMES) and not contrast.refusal:
        lines.append(f"  No ratio, however large, gives this design {target}.")
    if contrast.needed:
        lines.append(f"  For {target}: {_size(contrast.needed)}.")
    elif contrast.most_tried:
        lines.append(f"  Even {contrast.most_tried:,} accounts an arm do not give {target}.")
    if contrast.longer:
        lines.append(f"  A longer drive would do: {_size(contrast.longer)}.")
    return lines


def curve_table(curves: list[Curve]) -> list[str]:
    """The curves at up to five steps, in columns."""
    steps = sorted({point.step for curve in curves for point in curve.points})
    ends = sorted({-(-len(steps) * i // _COLUMNS) for i in range(1, _COLUMNS + 1)} - {0})
    shown = [steps[end - 1] for end in ends]
    header, rows = ["step", *map(str, shown), "window", "engagements", "minutes"], []
    for curve in curves:
        shares = {point.step: f"{point.share:.0%}" for point in curve.points}
        window = "-" if curve.share is None else f"{curve.share:.1%}"
        if curve.standard_error is not None:
            window += f" ± {100 * curve.standard_error:.1f}"
        spent = [f"{curve.engagements:,.0f}", f"{curve.screen_minutes:,.0f}"]
        rows.append([label(curve), *(shares.get(step, "-") for step in shown), window, *spent])
    return columns(header, rows)


def label(curve: Curve) -> str:
    return curve.name if curve.in_campaign else f"({curve.name})"


def draw_curves(outcome: Rehearsal, path: Path) -> None:
    from matplotlib.figure import Figure
    from matplotlib.ticker import PercentFormatter

    figure = Figure(figsize=(8, 4), layout="constrained")
    axes = figure.subplots()
    lines = []
    for curve in outcome.curves:
        steps = [point.step for point in curve.points]
        style = "-" if curve.in_campaign else "--"
        lines += axes.plot(steps, [point.share for point in curve.points], style)
        low, high = (
            [point.share + sign * 1.96 * (point.standard_error or 0) for point in curve.points]
            for sign in (-1, 1)
        )
        axes.fill_between(steps, low, high, color=lines[-1].get_color(), alpha=0.15, linewidth=0)
    worlds = ", ".join(dict.fromkeys(world.world["name"] for world in outcome.worlds))
    axes.set_title(f"{outcome.campaign}, simulated in the world {worlds}", parse_math=False)
    axes.set(xlabel="Step", ylabel="Posts truly on goal, with 95% intervals", ylim=(0, None))
    axes.yaxis.set_major_formatter(PercentFormatter(1, decimals=0))
    axes.spines[["top", "right"]].set_visible(False)
    names = [label(curve) for curve in outcome.curves]
    for text in figure.legend(lines, names, loc="outside right upper", frameon=False).get_texts():
        text.set_parse_math(False)
    figure.savefig(path, dpi=150)
