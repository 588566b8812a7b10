"""Turning what a pilot's accounts learnt, in every lab, into one policy file."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

import agents
from farm.base.errors import InputError, counted, shorten, suggest
from farm.config.campaign import Campaign
from farm.config.policy_file import FORMAT, Pilot, PolicyFile
from farm.device.session.agent import Agent
from farm.store.folder import RunFolder
from farm.store.manifest import Manifest, read_run
from farm.store.records import read_session

_FEWEST_POSTS = 100
_SURE = 0.9


def freeze_run(run: Path, arm: str | None) -> tuple[PolicyFile, Manifest]:
    """The run is only read, and need not be finished."""
    manifest = read_run(run)
    arm = _pilot_arm(run, manifest.campaign, arm)
    learners = []
    for assignment in manifest.plan:
        if assignment.arm == arm:
            agent = Agent(manifest.campaign, assignment)
            for record in read_session(RunFolder(run).journal(assignment.session_id)):
                agent.observe(record)
            agent.restore()
            learners.append(agent.policy)
    if (posts := sum(learner.state()["posts"] for learner in learners)) < _FEWEST_POSTS:
        raise InputError(
            f"{run}: arm '{arm}' has learnt from {posts} scored posts, and a policy needs "
            f"{_FEWEST_POSTS} or more. A pilot of 8 accounts and 500 steps is a good size."
        )
    frozen = freeze(
        manifest.campaign, arm, learners, digest=manifest.digest, simulated=manifest.simulated
    )
    return frozen, manifest


def _pilot_arm(run: Path, campaign: Campaign, arm: str | None) -> str:
    learning = [n for n, a in campaign.arms.items() if a.policy == "qlearning" and not a.frozen]
    if not learning:
        raise InputError(f"{run}: no arm was learning by qlearning, so there is nothing to freeze.")
    if arm is None:
        pilots = [name for name in learning if campaign.arms[name].pool] or learning
        if len(pilots) > 1:
            raise InputError(f"{run}: choose an arm with --arm: {', '.join(pilots)}.")
        return pilots[0]
    if arm not in learning:
        raise InputError(f"{run}: '{shorten(arm)}' is no learning arm. {suggest(arm, learning)}")
    return arm


def freeze(
    campaign: Campaign, arm: str, policies: Sequence[agents.Policy], *, digest: str, simulated: bool
) -> PolicyFile:
    """Pool the experience of an arm's learners."""
    learners = [policy for policy in policies if isinstance(policy, agents.QLearning)]
    experience = np.sum([learner.experience() for learner in learners], axis=0)
    learners[0].pool(experience.tolist())
    posts = [learner.state()["posts"] for learner in learners]
    pilot = Pilot(
        campaign=campaign.name,
        digest=digest,
        simulated=simulated,
        topic=campaign.goal_of(arm).topic,
        sentiment=campaign.goal_of(arm).sentiment,
        steer=campaign.arms[arm].steer,
        watch_s=campaign.watch_s,
        accounts=sum(map(bool, posts)),
        posts=sum(posts),
    )
    return PolicyFile(format=FORMAT, pilot=pilot, **vars(learners[0].lesson()))


def sentences(frozen: PolicyFile) -> list[str]:
    """What the pilot found, and what the policy will do."""
    pilot, lesson = frozen.pilot, frozen.lesson()
    chances = ", ".join(f"{signal} {chance:.0%}" for signal, chance in frozen.signals.items())
    course: list[str] = []
    for level in sorted(frozen.values):
        if lesson.best(level) not in course[-1:]:
            course.append(lesson.best(level))
    lines = [
        f"Learnt from {pilot.posts:,} scored posts on {counted(pilot.accounts, 'account')}"
        + (", on a simulated platform." if pilot.simulated else "."),
        f"The chance that the platform responds to each signal: {chances}.",
        f"As the platform's interest grows, an on-goal item gets: {', then '.join(course)}.",
    ]
    if max(frozen.signals.values()) < _SURE:
        lines.append(
            "The pilot found no signal that clearly works. The platform may not respond to this "
            "goal, or the pilot may be too small."
        )
    lines.append("These chances guide the agent and are no test. To test a signal, give it an arm.")
    return lines
