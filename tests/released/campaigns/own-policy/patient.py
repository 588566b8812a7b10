from agents import SKIP, Action, Policy


class Patient(Policy):
    """Watches each on-goal item, and likes every few."""

    def __init__(self, goal, *, rng, every: int = 3):
        super().__init__(goal, rng=rng)
        self.every, self.seen = every, 0

    def choose(self, observation):
        if not self.goal.met(observation.topic, observation.sentiment):
            return SKIP
        self.seen += 1
        return (Action.WATCH,) if self.seen % self.every else (Action.WATCH, Action.LIKE)

    def state(self):
        return super().state() | {"seen": self.seen}

    def restore(self, state):
        super().restore(state)
        self.seen = state["seen"]
