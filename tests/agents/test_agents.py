import json
import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from agents import POLICIES, SKIP, Action, AutoLike, Goal, Observation

TOPIC = Goal(topic=True)
BOTH = Goal(topic=True, sentiment="negative")
USUAL = frozenset({Action.WATCH, Action.LIKE, Action.BOOKMARK})

scores = st.none() | st.floats(0, 1)
observations = st.builds(
    Observation, topic=scores, sentiment=scores, available=st.frozensets(st.sampled_from(Action))
)


def item(topic, sentiment=0.0, available=USUAL):
    return Observation(topic=topic, sentiment=sentiment, available=available)


def policy(name, goal=TOPIC, seed=0):
    return POLICIES[name](goal, rng=np.random.default_rng(seed))


def test_reward_is_the_papers():
    assert BOTH.reward(1, 1) == 1
    assert BOTH.reward(0, 0) == 0
    assert BOTH.reward(0.06, 0.07) == pytest.approx(1 - math.hypot(0.9, 0.9) / math.sqrt(2))
    assert TOPIC.reward(0.25, None) == pytest.approx(0.3)
    assert Goal(sentiment="positive").reward(None, 0.2) == pytest.approx(0.8)
    assert BOTH.reward(0.9, None) is None


def test_every_part_of_a_goal_must_pass():
    assert [BOTH.met(*s) for s in [(0.6, 0.6), (0.6, 0.5), (0.5, 0.9), (None, 1)]] == [
        True,
        False,
        False,
        None,
    ]
    assert Goal(sentiment="positive").met(None, 0.1)
    with pytest.raises(ValueError, match="topic, a sentiment or both"):
        Goal()


@pytest.mark.parametrize("name", POLICIES)
@given(st.lists(observations, max_size=60))
def test_only_actions_on_offer_are_taken_and_unscored_items_are_skipped(name, items):
    agent = policy(name, BOTH)
    for observation in items:
        bundle = agent.act(observation)
        assert bundle == SKIP or (bundle and set(bundle) <= observation.available - {Action.SKIP})
        if None in (observation.topic, observation.sentiment):
            assert bundle == SKIP


@pytest.mark.parametrize("name", POLICIES)
@pytest.mark.parametrize("cut", [0, 1, 39, 40, 131])
def test_a_restored_policy_carries_on_exactly(name, cut):
    items = [item(*pair) for pair in np.random.default_rng(1).random((400, 2)) ** 0.5]
    original, restored = policy(name), policy(name, seed=99)
    for observation in items[:cut]:
        original.act(observation)
    restored.restore(json.loads(json.dumps(original.state())))
    assert [restored.act(o) for o in items[cut:]] == [original.act(o) for o in items[cut:]]
    assert restored.state() == original.state()


def test_autolike_applies_the_papers_update():
    agent = AutoLike(TOPIC, rng=np.random.default_rng(0))
    for topic in (0.2, 0.8, 0.2, 0.8):
        agent.act(item(topic, available=frozenset()))
    values = agent.state()["values"]
    first = 0.1 * 0.8
    second = 0.1 * (0.2 + 0.9 * first)
    assert values["8,0"]["skip"] == pytest.approx(second)
    assert values["2,0"]["skip"] == pytest.approx(first + 0.1 * (0.8 + 0.9 * second - first))


def test_autolike_explores_a_tenth_of_the_time_and_breaks_ties_at_random():
    assert {policy("autolike", seed=seed).act(item(1))[0] for seed in range(40)} == {*USUAL, *SKIP}
    agent = policy("autolike")
    agent.restore(agent.state() | {"values": {"0,0": dict.fromkeys(Action, 0) | {"like": 1e9}}})
    others = np.mean([agent.act(item(0)) != (Action.LIKE,) for _ in range(80)])
    assert 0 < others < 0.2


def test_the_fixed_rules():
    assert policy("threshold").act(item(0.51)) == (Action.LIKE,)
    assert policy("threshold").act(item(0.5)) == SKIP
    assert policy("threshold").act(item(0.9, available=frozenset({Action.WATCH}))) == SKIP
    assert policy("control").act(item(1)) == SKIP
    agent = policy("random")
    assert {agent.act(item(0))[0] for _ in range(60)} == {*USUAL, *SKIP}


def test_qlearning_starts_from_watch_and_like_and_skips_the_rest():
    agent = policy("qlearning")
    assert agent.act(item(0.9)) == (Action.WATCH, Action.LIKE)
    assert agent.act(item(0.1)) == SKIP


def test_qlearning_finds_a_signal_that_it_did_not_start_with():
    """On a platform where only bookmarks count, watch and like alone would stay at 0.1."""
    shares = []
    for seed in range(10):
        agent, rng, interest, hits = (
            policy("qlearning", seed=seed),
            np.random.default_rng(seed),
            0,
            [],
        )
        for _ in range(1000):
            hits.append(rng.random() < 0.1 + 0.5 * math.tanh(interest))
            interest = 0.99 * interest + 0.1 * (Action.BOOKMARK in agent.act(item(float(hits[-1]))))
        shares.append(np.mean(hits[500:]))
    assert np.mean(shares) > 0.3
