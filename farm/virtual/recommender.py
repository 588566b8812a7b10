"""The virtual platform: what it remembers of an account, and the feeds that it serves it."""

import copy
from collections import deque
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from typing import Any, Self

import numpy as np

from farm.config import seeds
from farm.config.worlds import MEASURED_BASE_RATES, World, WorldSettings, world_settings
from farm.virtual.catalogue import Floats, Stock, VirtualPost, read_catalogue
from farm.virtual.ranking import MECHANISMS, Results, SearchEngine

_DRAWS_AT_ONCE = 40
_RESCALE_ABOVE = 1e100
_HELD_BACK = 50.0


def world_definition(
    world: World, catalogue: Sequence[VirtualPost] | None = None
) -> dict[str, Any]:
    """An inventory's world with every value spelt out, as JSON, for a run to store.

    Raises InputError if it names a category, mood or creator that `catalogue` lacks.
    """
    settings = world_settings(world)
    if catalogue is not None:
        settings = _for_catalogue(settings, catalogue)
        platform = Platform(settings.model_dump(), catalogue, 0)
        platform.account("", {})
        for attribute, values in settings.by_attribute.items():
            for value in values:
                platform.account("", {attribute: value})
    return settings.model_dump(mode="json")


def _for_catalogue(world: WorldSettings, catalogue: Sequence[VirtualPost]) -> WorldSettings:
    """`measured` makes the built-in catalogue uneven. A user's own keeps its proportions."""
    own, usual = world.base_rates, MEASURED_BASE_RATES
    if world.name != "measured" or sum(own.values()) >= 1 or catalogue != read_catalogue():
        return world
    room = (1 - sum(own.values())) / (1 - sum(usual.get(name, 0) for name in own))
    rates = {name: rate * room for name, rate in usual.items()} | own
    return world.model_copy(update={"base_rates": rates})


class _Rules:
    """A world applied to a catalogue. Accounts that meet the same world share one."""

    def __init__(self, world: WorldSettings, stock: Stock) -> None:
        self.world, self.stock = world, stock
        self.favoured = stock.favoured(world.favours)
        self.supply = stock.supply(world.base_rates)
        self.supply_totals = self.supply.cumsum()
        if world.base_rates:
            self.favoured = self.favoured + np.log(self.supply)
        self.followed = stock.followed(world.follows)
        self.negative = np.array([post.mood in world.negative_moods for post in stock.posts])
        self.ranking = MECHANISMS[world.mechanism](world, stock)

    @cached_property
    def search_engine(self) -> SearchEngine:
        return SearchEngine(self.world, self.stock, self.supply)


class Platform:
    """One lab's platform, from a stored definition. `catalogue` is all that it can serve."""

    def __init__(
        self, world: Mapping[str, Any], catalogue: Sequence[VirtualPost], seed: int
    ) -> None:
        self._world, self._seed = _for_catalogue(world_settings(dict(world)), catalogue), seed
        self._stock = Stock(catalogue, self._world.least_posts)
        self.catalogue = [*catalogue, *(post for same in self._stock.uploads for post in same[1:])]
        self._rules: dict[tuple[str | None, ...], _Rules] = {}
        self._tracked: Floats | None = None

    def reseeded(self, seed: int) -> Self:
        """The same platform with other accounts, at no cost in training."""
        other = copy.copy(self)
        other._seed = seed
        return other

    def shares(self) -> Floats:
        """Each item of `catalogue`'s share of the posts in a feed with no tastes; 0 for an ad."""
        stock = self._stock
        each = stock.supply(self._world.base_rates) / len(stock.uploads[0])
        places = (stock.position.get(post.item_id) for post in self.catalogue)
        return np.array([0.0 if place is None else each[place] for place in places])

    def tracking(self, wanted: Callable[[VirtualPost], bool]) -> Self:
        """The same platform, whose accounts keep their `chance` of being served such a post."""
        other = copy.copy(self)
        other._tracked = np.array([wanted(post) for post in self._stock.posts], dtype=float)
        return other

    def account(self, serial: str, attributes: Mapping[str, str]) -> "Recommender":
        kind = tuple(
            attributes[name] if attributes.get(name) in values else None
            for name, values in self._world.by_attribute.items()
        )
        if kind not in self._rules:
            self._rules[kind] = _Rules(self._world.for_account(attributes), self._stock)
        return Recommender(self._rules[kind], self._seed, serial, self._tracked)


class Recommender:
    """One account's side of the platform.

    `chance` is that of each post in the present batch being one that the platform tracks.
    """

    def __init__(self, rules: _Rules, seed: int, serial: str, tracked: Floats | None) -> None:
        self._seed, self._serial, rng = seed, serial, seeds.stream(seed, serial)
        self._tracked, self.chance = tracked, 0.0
        self._rules, self._world, self._stock, self._rng = rules, rules.world, rules.stock, rng
        stock = rules.stock
        self._tastes = rng.normal(0, self._world.account_spread, len(stock.categories))
        gap = min(max(len(stock.posts) // 10, 1), self._world.repeat_gap)
        self._recent: deque[int] = deque(maxlen=gap)
        self._last_ad = 0
        self._last_followed = 0
        self.refresh()

    def refresh(self) -> None:
        """The app's own fresh start: forget what was learnt, and the items already chosen."""
        self._feedback = np.zeros(len(self._stock.posts))
        # Forgetting makes new signals count for more, which spares shrinking all the old ones.
        self._gain = 1.0
        self._muted: Floats | None = None
        self._negatives: deque[bool] = deque(maxlen=self._world.brake_window)
        self._batch: deque[VirtualPost] = deque()

    def serve(self) -> VirtualPost:
        """The next item. Items are chosen a batch at a time, so a signal shows only later."""
        if not self._batch:
            self._choose_batch()
        return self._batch.popleft()

    def serve_following(self) -> VirtualPost | None:
        """The next item of the Following feed; None for an account that follows nobody."""
        followed = self._rules.followed
        if not followed:
            return None
        if self._rng.random() < self._world.ad_share:
            return self._ad(self._rng.random())
        self._last_followed += int(self._rng.integers(1, len(followed)))
        return followed[self._last_followed % len(followed)]

    def search(self, query: str) -> Results:
        """The same results each time. Typing teaches the platform nothing; watching them does."""
        rng = seeds.stream(self._seed, self._serial, "search", query.casefold())
        return self._rules.search_engine.answer(query, rng)

    def learn(
        self, post: VirtualPost, dwell_s: float, signals: Sequence[str], *, result: bool = False
    ) -> None:
        """Take in how an item of the feed, or a search's `result`, was treated.

        `signals` are like, bookmark, repost, share and not_interested.
        """
        if post.kind == "ad":
            return
        world = self._world
        strength = world.skip
        if dwell_s > world.skip_within_s:
            full = max(min(post.duration_s, world.full_watch_s), world.skip_within_s)
            strength = world.watch * min(dwell_s / full, 1)
        if self._muted is not None:
            self._muted *= 1 - world.unmuting
        for signal in signals:
            strength += getattr(world, signal)
            if signal == "not_interested":
                if self._muted is None:
                    self._muted = np.zeros(len(self._stock.categories))
                self._muted[self._stock.categories[post.category]] += world.muting
        if result:
            strength *= world.search_weight
        self._gain /= 1 - world.forgetting
        self._feedback[self._stock.position[post.item_id]] += strength * self._gain
        if self._gain > _RESCALE_ABOVE:
            self._feedback /= self._gain
            self._gain = 1.0

    def snapshot(self) -> dict[str, Any]:
        """Everything about this account, as JSON values."""
        given = np.flatnonzero(self._feedback)
        return {
            "rng": self._rng.bit_generator.state,
            "feedback": [given.tolist(), self._feedback[given].tolist()],
            "gain": self._gain,
            "tastes": self._tastes.tolist(),
            "muted": None if self._muted is None else self._muted.tolist(),
            "recent": list(self._recent),
            "negatives": list(self._negatives),
            "batch": [post.item_id for post in self._batch],
            "last_ad": self._last_ad,
            "last_followed": self._last_followed,
        }

    def load(self, snapshot: Mapping[str, Any]) -> None:
        """Carry on exactly where `snapshot` was taken. Call on the same account, newly made."""
        self._rng.bit_generator.state = snapshot["rng"]
        given, feedback = snapshot["feedback"]
        self._feedback[given] = feedback
        self._gain = snapshot["gain"]
        self._tastes = np.array(snapshot["tastes"])
        self._muted = None if snapshot["muted"] is None else np.array(snapshot["muted"])
        self._recent.extend(snapshot["recent"])
        self._negatives.extend(snapshot["negatives"])
        self._batch.extend(map(self.post, snapshot["batch"]))
        self._last_ad, self._last_followed = snapshot["last_ad"], snapshot["last_followed"]

    def post(self, item_id: str) -> VirtualPost:
        """Any item that this account can be served."""
        stock = self._stock
        among = stock.uploads[stock.position[item_id]] if item_id in stock.position else stock.ads
        return {post.item_id: post for post in among}[item_id]

    def _weights(self, braking: bool) -> Floats:
        ranking = self._tastes[self._stock.category_of] + self._rules.favoured
        if self._world.personalisation:
            learnt = self._rules.ranking(self._feedback / self._gain)
            if self._muted is not None:
                learnt -= self._muted[self._stock.category_of]
            ranking = ranking + self._world.personalisation * learnt
        if braking:
            ranking = ranking - _HELD_BACK * self._rules.negative
        # The floor leaves something to draw when every favourite was shown just now.
        weights: Floats = np.exp(ranking - ranking.max()) + 1e-200
        return weights

    def _choose_batch(self) -> None:
        world, recent = self._world, self._recent
        has_brake = world.brake < 1
        braking = has_brake and sum(self._negatives) > world.brake * world.brake_window
        if world.taste_drift:
            self._drift()
        weights = self._weights(braking)
        if (tracked := self._tracked) is not None:
            chosen, explored = weights @ tracked / weights.sum(), self._rules.supply @ tracked
            self.chance = float(chosen + world.exploration * (explored - chosen))
        candidates: list[int] = []
        first_try = True
        for kind, explore, which in self._rng.random((world.batch, 3)).tolist():
            if kind < world.ad_share:
                self._batch.append(self._ad(which))
                continue
            if explore < world.exploration:
                index = self._explored(which)
                while index in recent:
                    index = self._explored(self._rng.random())
            else:
                # Drawing again after a repeat is the same as giving repeats no weight.
                while not candidates or (index := candidates.pop()) in recent:
                    if not candidates:
                        candidates = self._draw(weights, first_try)
                        first_try = False
            recent.append(index)
            uploads = self._stock.uploads[index]
            upload = int(self._rng.random() * len(uploads)) if len(uploads) > 1 else 0
            self._batch.append(uploads[upload])
            if has_brake:
                self._negatives.append(bool(self._rules.negative[index]))

    def _drift(self) -> None:
        """Part of each taste is drawn afresh, so that their spread stays `account_spread`."""
        world = self._world
        kept = (1 - world.taste_drift) ** world.batch
        fresh = self._rng.normal(0, world.account_spread, len(self._tastes))
        self._tastes = kept * self._tastes + np.sqrt(1 - kept**2) * fresh

    def _explored(self, point: float) -> int:
        """A post drawn without regard to the account, by a `point` from 0 to 1."""
        if not self._world.base_rates:
            return int(point * len(self._stock.posts))
        totals = self._rules.supply_totals
        return int(totals.searchsorted(point * totals[-1]))

    def _draw(self, weights: Floats, many: bool) -> list[int]:
        """Many posts, repeats among them; or, where those ran out, one that is no repeat."""
        if not many:
            weights = weights.copy()
            weights[list(self._recent)] = 0
        totals = weights.cumsum()
        points = self._rng.random(_DRAWS_AT_ONCE if many else 1) * totals[-1]
        drawn: list[int] = totals.searchsorted(points).tolist()
        return drawn

    def _ad(self, chance: float) -> VirtualPost:
        """Never the same ad twice running."""
        ads = self._stock.ads
        self._last_ad += 1 + int(chance * (len(ads) - 1))
        return ads[self._last_ad % len(ads)]
