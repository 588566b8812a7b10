"""What a rehearsal takes for granted: each lab's world and posts, and the classifier's errors."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from agents import Goal
from classifiers.recipe import TOPIC
from farm.audit.labels.results import Validation
from farm.audit.labels.store import FOLDER, VALIDATION, read_stored
from farm.base.errors import InputError, shorten, suggest
from farm.base.inputs.form import fill
from farm.base.inputs.yaml_file import read_yaml
from farm.config.campaign import Campaign
from farm.config.inventory import Inventory
from farm.config.items import POSTS
from farm.config.worlds import WORLDS, WorldSettings, world_settings
from farm.fleet.rehearsal.content import (
    JUDGE_ANSWERS,
    JUDGE_RIGHT,
    Errors,
    StockedWorld,
    WorldContent,
    goal_holders,
    with_base_rate,
)
from farm.fleet.rehearsal.fleet import Fleet
from farm.fleet.rehearsal.power import Trials
from farm.virtual import Platform, read_catalogue, world_definition

REAL_LAB_WORLD = "measured"

_RATES = ("sensitivity", "false_positive_rate")
# The topics that people audit, such as loneliness or gambling, are about this rare.
_UNKNOWN_BASE_RATE = 0.01
_RARE = 0.03
# Measured on real captions for four such topics. Their sensitivity was not, so it stays the usual.
_RARE_TOPIC = Errors(false_positive_rate=0.012)
_MOST_NEIGHBOURS = 200
_MOST_CLUSTERING = 5
# Steered accounts of Mosnar et al. reached 1.5 to 2.1 times their controls' rate.
_LARGEST_REAL_RATIO = 2.1
# Beyond what a rehearsal's own chance explains.
_TOLERANCE = 1.2


@dataclass(frozen=True, kw_only=True)
class Options:
    """The options with which the user describes the platform and the classifier."""

    world: str | None = None
    base_rate: float | None = None
    rates: Path | None = None
    sensitivity: float | None = None
    false_positive_rate: float | None = None
    clustering: float | None = None


def _read_world(given: str) -> WorldSettings:
    """A world's name, or a YAML file with the keys that an inventory's `world` takes."""
    name = given.strip().casefold()
    if name in WORLDS:
        return world_settings(name)
    if Path(given).suffix or Path(given).is_file():
        return fill(WorldSettings, read_yaml(Path(given)))
    raise InputError(f"--world: unknown world '{shorten(given)}'. {suggest(name, WORLDS)}")


def prepare(
    campaign: Campaign, inventory: Inventory | None, options: Options, source: str = ""
) -> Trials:
    """`source` names the inventory's file."""
    chosen = _read_world(options.world) if options.world else None
    fleet = Fleet(campaign, inventory, source, chosen)
    notes: list[str] = []
    _check_share("base_rate", options.base_rate, 0.001, 0.9, such_as=0.05)
    if options.base_rate is not None and campaign.goal.topic is None:
        raise InputError("--base-rate is the share of a topic, and this goal has none.")
    made: dict[tuple[str, Path | None], StockedWorld] = {}
    worlds = {}
    for lab in fleet.labs:
        world = chosen or world_settings(lab.virtual.world if lab.virtual else REAL_LAB_WORLD)
        catalogue = lab.virtual.catalogue if lab.virtual else None
        if (key := (world.model_dump_json(), catalogue)) not in made:
            made[key] = _stocked_world(campaign, world, catalogue, options.base_rate, notes)
        worlds[lab.name] = made[key]
    rare = all(w.contents[None].share(w.truths[TOPIC]) < _RARE for w in made.values())
    rare &= campaign.goal.topic is not None and campaign.classifier.recipe == "standard"
    errors = _errors(campaign, options, notes, rare=rare)
    if campaign.judged_arms:
        notes.append(
            f"The judge that steers is assumed to answer {JUDGE_ANSWERS:.0%} of candidates in "
            f"time, and to be right in {JUDGE_RIGHT:.0%} of its answers. Nobody has measured that, "
            "and no server was asked. Rehearse without the judge too, and plan for the worse."
        )
    return Trials(campaign, fleet, worlds, errors, list(dict.fromkeys(notes)))


def _check_share(option: str, share: float | None, low: float, high: float, such_as: float) -> None:
    if share is not None and not low <= share <= high:
        wanted = f"a share from {low} to {high}, such as {such_as}"
        raise InputError(f"--{option.replace('_', '-')} must be {wanted}, not {share:g}.")


def _stocked_world(
    campaign: Campaign,
    world: WorldSettings,
    path: Path | None,
    base_rate: float | None,
    notes: list[str],
) -> StockedWorld:
    catalogue = read_catalogue(path)
    sizes = Counter(post.category for post in catalogue if post.kind in POSTS)
    if not (by_size := [category for category, _ in sizes.most_common()]):
        raise InputError(f"{path}: it has no video or photo, so nothing would be scored.")
    categories = _categories(campaign, by_size, path)
    topic, category = campaign.goal.topic, categories.get(TOPIC)
    if topic and category != topic.casefold():
        note = f"The catalogue has no category '{topic}', so '{category}' stands in for it"
        if base_rate is None:
            base_rate = _UNKNOWN_BASE_RATE
            note += f" at {base_rate:.0%} of posts. Power depends on that: set --base-rate"
        notes.append(f"{note}.")
    measured = world.name == "measured"
    if category and base_rate is not None and (measured or world.base_rates):
        world = world.model_copy(update={"base_rates": world.base_rates | {category: base_rate}})
    elif measured and category == "pets" and path is None and not world.base_rates:
        notes.append(
            "Here pets are as common as the hashtags that real accounts steered towards. Half of "
            "TikTok's categories were under 3% of posts, and a rarer topic needs more accounts: "
            "set --base-rate."
        )
    elif category and base_rate is not None:
        size, catalogue = len(catalogue), with_base_rate(catalogue, category, base_rate)
        # Copies of a post are its nearest neighbours, and would crowd out the others.
        neighbours = min(round(world.neighbours * len(catalogue) / size), _MOST_NEIGHBOURS)
        world = world.model_copy(update={"neighbours": neighbours})
    platform = Platform(world_definition(world, catalogue), catalogue, 0)
    goals = [*map(campaign.goal_of, [None, *campaign.arms]), *campaign.track.values()]
    moods = [mood for mood in world.negative_moods if any(p.mood == mood for p in catalogue)]
    if any(goal.sentiment for goal in goals) and not moods:
        raise InputError(
            f"{path or 'the catalogue'}: no post has a negative mood "
            f"({', '.join(world.negative_moods)}), so a sentiment cannot be rehearsed. Add a mood "
            "column, or set the world's negative_moods."
        )
    if not world.follows and any(arm.feed == "following" for arm in campaign.arms.values()):
        notes.append("In this world accounts follow nobody, so a following arm sees nothing.")
    null = world.unpersonalised()
    without = (
        platform if null == world else Platform(world_definition(null, catalogue), catalogue, 0)
    )
    contents, further = {}, {}
    for arm in goal_holders(campaign):
        aimed_at = categories.get(campaign.score_of(campaign.goal_of(arm)))
        contents[arm] = WorldContent(
            platform, campaign.agent_goal(arm), aimed_at, world.negative_moods
        )
        if not contents[arm].base_rate:
            goal = f"the goal of '{arm}'" if arm else "goal"
            raise InputError(f"{path or 'the catalogue'}: no post is on {goal}.")
    for name, other in campaign.further_topics.items():
        further[name] = WorldContent(platform, Goal(topic=True), categories[name], ())
        if categories[name] != other.casefold():
            notes.append(
                f"The catalogue has no category '{other}', so '{categories[name]}' stands in for "
                f"it, at {further[name].base_rate:.1%} of posts."
            )
    if typed := _stand_in_queries(campaign, categories, moods):
        notes.append(
            f"These queries are taken to find their arm's goal: {', '.join(typed)}. On a real "
            "platform, try them by hand first."
        )
    return StockedWorld(
        world=world,
        platform=platform,
        contents=contents,
        nulls={arm: without.tracking(content.is_on_goal) for arm, content in contents.items()},
        further=further,
        typed=typed,
    )


def _categories(campaign: Campaign, by_size: list[str], path: Path | None) -> dict[str | None, str]:
    """The category behind each topic's score. The largest free one stands in for a missing one."""
    own = {TOPIC: campaign.goal.topic} if campaign.goal.topic else {}
    topics = {name: topic.casefold() for name, topic in (own | campaign.further_topics).items()}
    free = [category for category in by_size if category not in topics.values()]
    if len(topics) > len(by_size):
        raise InputError(
            f"{path or 'the catalogue'}: it has {len(by_size)} categories, too few to stand in for "
            f"this campaign's {len(topics)} topics."
        )
    return {name: topic if topic in by_size else free.pop(0) for name, topic in topics.items()}


def _stand_in_queries(
    campaign: Campaign, categories: Mapping[str | None, str], moods: list[str]
) -> dict[str, str]:
    """Where a category stands in for an arm's topic, its queries would find nothing of it."""
    control, typed = campaign.control, dict[str, str]()
    neutral = campaign.arms[control].queries if control else []
    for name, arm in campaign.arms.items():
        goal = campaign.goal_of(name)
        category = categories.get(campaign.score_of(goal))
        if goal.topic and category != goal.topic.casefold():
            words = f"{category} {moods[0]}" if goal.sentiment == "negative" else category
            for query in (query for query in arm.queries if query not in neutral):
                # The search engine ignores the number, which only keeps the queries apart.
                typed.setdefault(query, f"{words} {len(typed)}")
    return typed


def _errors(
    campaign: Campaign, options: Options, notes: list[str], *, rare: bool
) -> dict[str, Errors]:
    given = {name: rate for name in _RATES if (rate := getattr(options, name)) is not None}
    for name, rate in given.items():
        _check_share(name, rate, 0, 1, such_as=0.5)
    base = Errors()
    if (clustering := options.clustering) is not None:
        if not (clustering == 0 or 0.01 <= clustering <= _MOST_CLUSTERING):
            raise InputError(
                f"--clustering must be 0, for even errors, or from 0.01 to {_MOST_CLUSTERING}, not "
                f"{clustering:g}."
            )
        base = Errors(clustering=clustering)
    errors = dict.fromkeys(("topic", "sentiment"), replace(base, **given))
    if rare:
        errors["topic"] = replace(_RARE_TOPIC, clustering=base.clustering, **given)
    if options.rates is None:
        if not given:
            notes.append(
                "The classifier's error rates are those of the standard recipe on TikTok captions"
                f"{', for rare topics' if rare else ''}. Measure yours with `feedaudit validate`, "
                "and name the run with --rates."
            )
        if (scorer := campaign.classifier.scorer) and len(given) < len(_RATES):
            notes.append(
                f"A rehearsal does not run the scorer, so it knows nothing of {scorer.title}."
            )
        return errors

    path = options.rates
    measured = read_stored(Validation, path / FOLDER / VALIDATION if path.is_dir() else path)
    if measured is None:
        raise InputError(
            f"{path}: no stored error rates. Name a run on which `feedaudit validate` was used, or "
            "the file from its --out."
        )
    parts = [part for part in errors if getattr(campaign.goal, part)]
    usable = {name: part.errors for name, part in measured.parts.items()}
    usable = {name: e for name, e in usable.items() if e.sensitivity and e.false_positive_rate}
    if not set(parts) & set(usable):
        raise InputError(f"{options.rates}: it has no error rates for {' or '.join(parts)}.")
    for part in errors:
        if part_errors := usable.get(part):
            errors[part] = replace(
                base, **{name: getattr(part_errors, name).estimate for name in _RATES} | given
            )
            kind = "model-labelled" if measured.model_labelled else "labelled"
            rates = [name.replace("_", " ") for name in _RATES if name not in given]
            if part in parts and rates:
                what = f"{rates[0]} was" if given else "error rates were"
                notes.append(f"The {part} {what} measured on {part_errors.items} {kind} posts.")
        elif part in parts:
            notes.append(f"{options.rates} has no error rates for {part}, so those are assumed.")
    for what, then, now in (
        ("topic", measured.topic, campaign.goal.topic),
        ("model", measured.text_model, campaign.classifier.topic_model(campaign.goal.topic)),
        ("threshold", measured.threshold, campaign.analysis.threshold),
    ):
        if then and now and then != now:
            notes.append(f"They were measured with the {what} {then}, not this campaign's {now}.")
    return errors


def kinder_than_real(worlds: Sequence[WorldSettings], ratios: Sequence[float | None]) -> list[str]:
    """One sentence for each way. `ratios` are the true effects that the study met."""
    real, reasons = world_settings("measured"), []
    if any(world.account_spread * _TOLERANCE < real.account_spread for world in worlds):
        reasons.append("Its accounts differ less from each other than real ones did.")
    if any(world.account_spread and not world.taste_drift for world in worlds):
        reasons.append("Its accounts keep their tastes, whereas real feeds drifted.")
    largest = max((max(ratio, 1 / ratio) for ratio in ratios if ratio), default=1)
    if largest > _LARGEST_REAL_RATIO * _TOLERANCE:
        reasons.append(
            f"Steering changes the on-goal rate {largest:.1f}-fold, and real accounts reached 1.5 "
            f"to {_LARGEST_REAL_RATIO}."
        )
    return reasons
