"""Which platform a virtual lab simulates, as an inventory names it.

Only `measured` is fitted to real accounts; the rest are assumptions. docs/worlds.md explains each.
"""

from collections.abc import Mapping
from typing import Annotated, Any, Self

from pydantic import AfterValidator, BeforeValidator, Field, ValidationError, model_validator

from farm.base.errors import shorten, suggest
from farm.base.inputs import limits
from farm.base.inputs.form import Form, FormError, Name, one_of

_NO_TAPS = {"like": 0, "bookmark": 0, "repost": 0, "share": 0}
_NO_DWELL = {"watch": 0, "skip": 0}
_FRESH = {"least_posts": 10_000}

WORLDS: Mapping[str, Mapping[str, Any]] = {
    "measured": {
        "least_posts": 30_000,
        "repeat_gap": 2,
        "batch": 12,
        "ad_share": 0.03,
        "exploration": 0,
        "account_spread": 0.78,
        "taste_drift": 0.01,
        "category_pull": 0.7,
        "mood_pull": 0.4,
        "watch": 0.4,
        "like": 0.3,
        "bookmark": 0.3,
        "repost": 0.3,
    },
    "default": {},
    "unpersonalised": {"personalisation": 0},
    "fresh": _FRESH,
    "neighbours": _FRESH | {"mechanism": "neighbours"},
    "collaborative": _FRESH | {"mechanism": "collaborative"},
    "watch_only": _FRESH | _NO_TAPS,
    "likes_only": _FRESH | _NO_TAPS | _NO_DWELL | {"like": 0.10},
    "bookmarks_only": _FRESH | _NO_TAPS | _NO_DWELL | {"bookmark": 0.10},
    "sticky": _FRESH | {"forgetting": 0.001, "skip": 0, "not_interested": -0.02},
    "sentiment_blind": _FRESH | {"mood_pull": 0},
    "mood_following": _FRESH | {"category_pull": 1, "mood_pull": 3},
    "safety_brake": _FRESH | {"brake": 0.4},
    "search_blind": _FRESH | {"search_weight": 0},
}
"""How each named world differs from `default`."""

MEASURED_BASE_RATES = {
    "everyday": 0.23,
    "games": 0.19,
    "pets": 0.08,
    "music": 0.045,
    "beauty": 0.031,
    "food": 0.03,
    "cars": 0.009,
    "sports": 0.008,
}
"""The `base_rates` of `measured` with the built-in catalogue, whose own categories are even."""

_MECHANISMS = ("interests", "neighbours", "collaborative")

_Label = Annotated[Name, AfterValidator(str.casefold)]
_Labels = Annotated[
    list[_Label], BeforeValidator(lambda one: one.split(",") if isinstance(one, str) else one)
]
_Pull = Annotated[float, Field(ge=0, le=20)]
_Signal = Annotated[float, Field(ge=-10, le=10)]
_Share = Annotated[float, Field(ge=0, le=1)]
_Fading = Annotated[float, Field(ge=0, le=0.9)]


class WorldSettings(Form):
    """A named world, with any of its values changed."""

    name: Annotated[str, one_of("world", WORLDS)] = "default"
    mechanism: Annotated[str, one_of("mechanism", _MECHANISMS)] = "interests"
    personalisation: float = Field(default=1, ge=0, le=5)
    category_pull: _Pull = 3.0
    mood_pull: _Pull = 1.0
    word_pull: _Pull = 4.0
    neighbours: int = Field(default=10, ge=1, le=200)
    neighbour_pull: float = Field(default=20, ge=0, le=1000)
    population: int = Field(default=2000, ge=10, le=100_000)
    factors: int = Field(default=16, ge=1, le=128)
    factor_pull: _Pull = 4.0
    like: _Signal = 0.10
    bookmark: _Signal = 0.10
    repost: _Signal = 0.10
    share: _Signal = 0.002
    not_interested: _Signal = -0.2
    watch: _Signal = 0.12
    skip: _Signal = -0.005
    skip_within_s: float = Field(default=5, gt=0)
    full_watch_s: float = Field(default=30, gt=0)
    forgetting: _Fading = 0.01
    search_weight: _Pull = 1.0
    search_precision: _Share = 0.8
    blocked_searches: _Labels = Field(default_factory=list)
    help_searches: _Labels = Field(default_factory=list)
    muting: _Pull = 1.0
    unmuting: _Fading = 0.05
    brake: _Share = 1.0
    brake_window: int = Field(default=20, ge=1, le=1000)
    negative_moods: _Labels = Field(default=["sad", "annoyed"])
    exploration: _Share = 0.2
    account_spread: float = Field(default=0.3, ge=0, le=5)
    taste_drift: _Fading = 0.0
    base_rates: dict[_Label, Annotated[float, Field(gt=0, lt=1)]] = Field(default_factory=dict)
    repeat_gap: int = Field(default=50, ge=1, le=1000)
    ad_share: float = Field(default=0.2, ge=0, le=0.9)
    batch: int = Field(default=10, ge=1, le=1000)
    least_posts: int = Field(default=0, ge=0, le=200_000)
    favours: dict[_Label, _Signal] = Field(default_factory=dict)
    follows: _Labels = Field(default_factory=list)
    by_attribute: dict[Name, dict[Name, dict[str, Any]]] = Field(default_factory=dict)

    @model_validator(mode="before")
    @classmethod
    def _from_the_named_world(cls, data: Any) -> Any:
        if not isinstance(data, dict):
            return data
        given = {key: value for key, value in data.items() if value is not None}
        return {**WORLDS.get(str(given.get("name")).strip().casefold(), {}), **given}

    @model_validator(mode="after")
    def _valid_for_every_attribute(self) -> Self:
        if sum(map(len, self.by_attribute.values())) > limits.WORLD_VARIANTS:
            problem = f"by_attribute is over the limit of {limits.WORLD_VARIANTS:,} values."
            raise FormError(problem, "by_attribute")
        for attribute, values in self.by_attribute.items():
            for value, changes in values.items():
                place = ("by_attribute", attribute, value)
                for key in changes:
                    if key not in _BY_ATTRIBUTE:
                        hint = suggest(key, _BY_ATTRIBUTE)
                        raise FormError(f"unknown key '{shorten(key)}'. {hint}", *place, key)
                try:
                    self._changed(changes)
                except ValidationError as error:
                    first = error.errors()[0]
                    key = str(first["loc"][0])
                    problem = first["msg"].removeprefix("Input ").removeprefix("Value error, ")
                    raise FormError(f"{key} {problem.rstrip('.')}.", *place, key) from None
        return self

    def for_account(self, attributes: Mapping[str, str]) -> "WorldSettings":
        """The world as an account with these attributes meets it. Later attributes win."""
        changes: dict[str, Any] = {}
        for attribute, values in self.by_attribute.items():
            changes |= values.get(attributes.get(attribute, ""), {})
        return self._changed(changes) if changes else self

    def unpersonalised(self) -> "WorldSettings":
        """The same world, except that nothing an account does has any effect."""
        off = {"personalisation": 0.0}
        by_attribute = {
            attribute: {value: changes | off for value, changes in values.items()}
            for attribute, values in self.by_attribute.items()
        }
        return self.model_copy(update=off | {"by_attribute": by_attribute})

    def _changed(self, changes: Mapping[str, Any]) -> "WorldSettings":
        return WorldSettings.model_validate({**self.model_dump(), **changes, "by_attribute": {}})


_FOR_EVERYONE = ("name", "least_posts", "by_attribute")
_BY_ATTRIBUTE = [key for key in WorldSettings.model_fields if key not in _FOR_EVERYONE]


def world_settings(world: Any) -> WorldSettings:
    """The settings for a world's name, or for a mapping of changes to one."""
    if isinstance(world, WorldSettings):
        return world
    return WorldSettings.model_validate(world if isinstance(world, dict) else {"name": world})


World = Annotated[str | WorldSettings, BeforeValidator(world_settings)]
