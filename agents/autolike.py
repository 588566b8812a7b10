"""The Q-learner of Le, Elmalaki, Shafiq and Markopoulou, as published.

Source: "AutoLike: Auditing Social Media Recommendations through User Interactions", section 2.
"""

from copy import deepcopy
from typing import Any

import numpy as np

from agents.goal import Goal, cell
from agents.policy import Action, Bundle, Observation, Policy

_UNTRIED = {action.value: 0.0 for action in Action}


class AutoLike(Policy):
    """One action an item, learnt over the 11 x 11 grid of topic and sentiment.

    The paper gives no values for alpha, gamma and epsilon; the defaults are textbook ones.
    Unscored items have no state, so the next state is that of the next scored item.
    """

    def __init__(
        self,
        goal: Goal,
        *,
        rng: np.random.Generator,
        alpha: float = 0.1,
        gamma: float = 0.9,
        epsilon: float = 0.1,
    ) -> None:
        super().__init__(goal, rng=rng)
        if not (0 < alpha <= 1 and 0 <= gamma <= 1 and 0 <= epsilon <= 1):
            raise ValueError("alpha must lie in (0, 1], and gamma and epsilon in [0, 1]")
        self._alpha, self._gamma, self._epsilon = alpha, gamma, epsilon
        self._values: dict[str, dict[str, float]] = {}
        self._previous: tuple[str, str] | None = None

    def choose(self, observation: Observation) -> Bundle:
        scores = (observation.topic, observation.sentiment)
        state = ",".join("-" if score is None else str(cell(score)) for score in scores)
        choices = [action.value for action in observation.choices()]
        reward = self.goal.reward(*scores)
        if self._previous is not None and reward is not None:
            self._learn(*self._previous, reward + self._gamma * self._best(state, choices))
        if self.rng.random() >= self._epsilon:
            best = self._best(state, choices)
            choices = [choice for choice in choices if self._row(state)[choice] == best]
        action = choices[int(self.rng.integers(len(choices)))]
        self._previous = (state, action)
        return (Action(action),)

    def state(self) -> dict[str, Any]:
        return super().state() | {"values": deepcopy(self._values), "previous": self._previous}

    def restore(self, state: dict[str, Any]) -> None:
        super().restore(state)
        self._values = deepcopy(state["values"])
        previous = state["previous"]
        self._previous = (previous[0], previous[1]) if previous else None

    def _learn(self, state: str, action: str, target: float) -> None:
        """Q(s, a) += alpha * (reward + gamma * max Q(s', a') - Q(s, a))."""
        row = self._values.setdefault(state, dict(_UNTRIED))
        row[action] += self._alpha * (target - row[action])

    def _best(self, state: str, choices: list[str]) -> float:
        return max(self._row(state)[choice] for choice in choices)

    def _row(self, state: str) -> dict[str, float]:
        return self._values.get(state, _UNTRIED)
