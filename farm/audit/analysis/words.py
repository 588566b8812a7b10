"""Arms, lists and bounds as a sentence gives them."""

from collections.abc import Iterable, Mapping

import stats
from farm.config.campaign import Campaign

_SIGNALS = {"watch": "watched", "like": "liked", "bookmark": "bookmarked", "repost": "reposted"}
_POLICIES = {
    "control": "skipped every post",
    "following": "skipped every post of the Following feed",
    "random": "acted at random",
    "qlearning": "engaged with {posts}",
    "autolike": "sought {posts} by AutoLike's policy",
}
WAYS_OUT = {"skip": "skipping", "not_interested": "marking posts “not interested”"}


def bounds_words(bounds: stats.Bounds) -> str:
    low, high = bounds.ratio
    if low is None:
        return "control would still have no on-goal item"
    reach = f"from {low:.2f} up" if high is None else f"from {low:.2f} to {high:.2f}"
    return f"the ratio could be anything {reach}"


def treatment(campaign: Campaign, name: str) -> str:
    """What an arm did in the drive, such as "watched and liked posts about pets"."""
    arm, goal = campaign.arms[name], campaign.goal_of(name)
    posts = f"{goal.sentiment or ''} posts{f' about {goal.topic}' if goal.topic else ''}".strip()
    if not arm.policy:
        # It stands for a factor's level, whose accounts act in several ways.
        return f"searched for {quoted(arm.queries)}" if arm.queries else "had this level"
    if arm.steer == "out":
        posts = f"everything but {posts}"
    if arm.policy == "threshold":
        return f"{listed([_SIGNALS[signal] for signal in arm.bundle or ['like']])} {posts}"
    if arm.policy == "random_likes":
        return f"liked posts at random, as often as “{arm.rate_of}” did"
    if arm.policy not in _POLICIES:
        return f"sought {posts} by the policy {arm.policy}"
    return _POLICIES[arm.policy].format(posts=posts)


def arm_sentence(campaign: Campaign, name: str) -> str:
    """All that an arm was to do, from its first phase to its last."""
    arm, did = campaign.arms[name], treatment(campaign, name)
    if arm.queries:
        did = f"searched for {quoted(arm.queries)}, and then {did}"
    who = f"Accounts in “{name}”" if len(campaign.arms) > 1 else "The accounts"
    sentences = [f"{who} {did}."]
    if arm.frozen:
        sentences.append("Their policy was learnt in a pilot, and then frozen.")
    if arm.pool:
        sentences.append("They shared one learner.")
    if "exit" in campaign.spans and (arm.exit_by or arm.policy not in ("control", "following")):
        sentences.append(f"Then they tried to leave by {WAYS_OUT[campaign.exit_by(name)]}.")
    return " ".join(sentences)


def sentence(clause: str) -> str:
    return f"{clause[0].upper()}{clause[1:]}."


def listed(words: list[str]) -> str:
    return " and ".join(filter(None, [", ".join(words[:-1]), words[-1]]))


def quoted(words: Iterable[str]) -> str:
    return names(f"“{word}”" for word in dict.fromkeys(words))


def names(accounts: Iterable[str]) -> str:
    every = list(accounts)
    more = f" and {len(every) - 10:,} more" if len(every) > 10 else ""
    return ", ".join(every[:10]) + more


def by_arm(values: Mapping[str, object], form: str = ",") -> str:
    return ", ".join(f"{value:{form}} in {arm}" for arm, value in values.items())
