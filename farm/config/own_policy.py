"""A user's own policy: holding it to the rules, and trying it before an account depends on it."""

import json
from typing import Any

import numpy as np

import agents
from farm.base.errors import FeedauditError, InputError
from farm.config.own_code import failure


class Guarded(agents.Policy):
    """A user's policy, held to what is on offer: a second tap would undo a like."""

    def __init__(self, path: str, inner: agents.Policy) -> None:
        super().__init__(inner.goal, rng=inner.rng)
        self._path, self._inner = path, inner

    def choose(self, observation: agents.Observation) -> agents.Bundle:
        try:
            chosen = self._inner.act(observation)
            if not isinstance(chosen, tuple | list):
                raise TypeError(f"choose must return a tuple of actions, not {chosen!r}")
            wanted = set(map(agents.Action, chosen)) - {agents.Action.SKIP}
        except Exception as error:
            raise FeedauditError(failure(f"policy {self._path}", error)) from error
        return observation.allowed(tuple(action for action in agents.Action if action in wanted))

    def state(self) -> dict[str, Any]:
        return self._inner.state()

    def restore(self, state: dict[str, Any]) -> None:
        self._inner.restore(state)


def check_resumable(path: str, first: agents.Policy, second: agents.Policy) -> None:
    """Try two like policies on made-up items, before an account depends on either."""
    offers = frozenset(map(agents.Action, ("skip", "watch", "like", "bookmark")))
    items = [
        agents.Observation(
            topic=topic if first.goal.topic else None, sentiment=sentiment, available=offers
        )
        for topic, sentiment in np.random.default_rng(0).random((400, 2)).tolist()
    ]
    try:
        for item in items[:137]:
            first.act(item)
        second.restore(json.loads(json.dumps(first.state(), allow_nan=False)))
        alike = all(first.act(item) == second.act(item) for item in items[137:])
    except FeedauditError as error:
        raise InputError(str(error)) from error
    except Exception as error:
        raise InputError(failure(f"policy {path}", error)) from error
    if not alike:
        raise InputError(
            f"policy {path} acts differently after restore(state()), so a run could not be "
            "resumed. Keep all that it remembers in state(), and draw only from self.rng."
        )
