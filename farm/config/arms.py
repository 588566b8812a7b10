"""A campaign's arms: which feed each reads, what it searches for, and by which policy it acts."""

import re
import unicodedata
from dataclasses import replace
from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    ValidationInfo,
    model_validator,
)
from pydantic_core import to_jsonable_python

import agents
from farm.base.errors import InputError, shorten
from farm.base.inputs.form import Form, FormError, Name, at_place, from_file, one_of
from farm.config import own_code, own_policy
from farm.config.goals import Goal, scorable
from farm.config.phases import WayOut
from farm.config.policy_file import Direction, PolicyFile, read_policy_file

_SIGNALS = ("watch", "like", "bookmark", "repost")
_NOT_STEERING = ("control", "following", "random", "random_likes")
_ONLY_FOR = {
    "bundle": "threshold",
    "rate_of": "random_likes",
    "pool": "qlearning",
    "frozen": "qlearning",
}
_GIVEN_TO_ALL = ("goal", "rng")
_GIVEN_TO_OURS = (*_GIVEN_TO_ALL, "bundle", "watch_s", "bookmarks")

_LONGEST_QUERY = 100
_LINK = re.compile(r"://|\bwww\.|\w\.[a-z]{2,}/|\.(?:com|org|net|be|me|ly|tv)\b|\d{12}", re.I)
# The apps find an account by its handle without the at sign, too.
_HANDLE = re.compile(r"@|_|\w\.\w")
_PUNCTUATION = " #'&,.?!-¿¡·、・،؟\u200c\u200d"
_WRITTEN = ("Lu", "Ll", "Lt", "Lm", "Lo", "Mn", "Mc", "Nd")
# Letters and marks that show nothing, and those that look like a dot or a low line.
_INVISIBLE = re.compile("[\u115f\u1160\u200c\u200d]")
_LIKE_A_DOT = re.compile(
    r"(?<=[a-z0-9])(?!(?<=l)·l)[。·・\u0660\u06f0\u119e\u1427\ua4f8\ua78f](?=[a-z0-9])", re.I
)
_LIKE_A_LOW_LINE = re.compile(r"(?<=[a-z0-9])[\u02cd\u0640\u07fa](?=[a-z0-9])", re.I)


def _policy(value: Any) -> str:
    name = str(value).strip()
    if ":" not in name and "." not in name:
        return str(one_of("policy", [*agents.POLICIES, "following"]).func(name))  # type: ignore[call-arg]
    if (path := own_code.import_path(name)) is None:
        raise FormError(
            f"unknown policy '{shorten(str(value))}'. Name your own as module:Class, and a "
            "policy file as {policy: qlearning, frozen: FILE}."
        )
    return path


def _shape(query: str) -> str:
    """The query without accents, and with each look-alike as the sign that it stands for."""
    bare = (c for c in unicodedata.normalize("NFKD", query) if unicodedata.category(c) != "Mn")
    return _LIKE_A_LOW_LINE.sub("_", _LIKE_A_DOT.sub(".", _INVISIBLE.sub("", "".join(bare))))


def _topic_words(given: str) -> str:
    query = " ".join(unicodedata.normalize("NFKC", given).replace("’", "'").split())
    quoted = f"the query '{shorten(given)}'"
    shape = _shape(query)
    for pattern, what in ((_LINK, "a link or a post's id"), (_HANDLE, "a handle")):
        if pattern.search(shape):
            raise FormError(
                f"{quoted} looks like {what}. A search may name a topic, never a creator or a post."
            )
    for char in query:
        if unicodedata.category(char) not in _WRITTEN and char not in _PUNCTUATION:
            raise FormError(
                f"a search cannot have '{char}', as in {quoted}. Use letters of any script, "
                "digits, spaces and # ' & , . ? ! -"
            )
    if not any(map(str.isalpha, shape)):
        raise FormError(f"{quoted} has no word in it.")
    if len(query) > _LONGEST_QUERY:
        raise FormError(f"{quoted} is longer than {_LONGEST_QUERY} characters.")
    return query


def _distinct(queries: list[str]) -> list[str]:
    typed = [query.casefold() for query in queries]
    for number, query in enumerate(typed):
        if query in typed[:number]:
            raise FormError(f"the query '{queries[number]}' is listed twice.", number)
    return queries


def _split_at(separator: str) -> BeforeValidator:
    """A list may also be written as one text."""
    return BeforeValidator(
        lambda given: re.split(separator, given.strip()) if isinstance(given, str) else given
    )


_Signals = list[Annotated[str, one_of("action", _SIGNALS)]]
_Bundle = Annotated[_Signals, Field(min_length=1), _split_at(r"\s*[+,]\s*|\s+and\s+")]
_Query = Annotated[Name, AfterValidator(_topic_words)]
_Queries = Annotated[list[_Query], _split_at(","), AfterValidator(_distinct)]


class Arm(Form):
    """A group of accounts that act by one policy. docs/agents.md has each key.

    `following` is the control policy on the Following feed. Reading a campaign file copies the
    files that an arm names into `frozen` and `sources`.
    """

    policy: Annotated[str, BeforeValidator(_policy)]
    steer: Direction = "in"
    goal: Annotated[Goal, AfterValidator(scorable)] | None = None
    queries: _Queries = Field(default_factory=list)
    exit_by: WayOut | None = None
    bundle: _Bundle | None = None
    rate_of: Name | None = None
    pool: bool = False
    frozen: Annotated[PolicyFile | None, from_file(read_policy_file)] = None
    settings: dict[Name, Any] = Field(default_factory=dict)
    sources: dict[str, str] = Field(default_factory=dict)

    @model_validator(mode="after")
    def _keys_suit_the_policy(self) -> Self:
        for key, policy in _ONLY_FOR.items():
            if getattr(self, key) and self.policy != policy:
                raise FormError(f"only the policy {policy} takes `{key}`.", key)
        if self.sources and not self.own:
            raise FormError("only a policy of your own has `sources`.", "sources")
        if self.policy == "random_likes" and not self.rate_of:
            raise FormError("random_likes needs `rate_of`: the arm whose rate of likes it keeps.")
        if self.steer == "out" and self.policy in _NOT_STEERING:
            raise FormError(f"the policy {self.policy} does not steer.", "steer")
        if self.frozen and (self.pool or self.settings):
            key = "pool" if self.pool else "settings"
            raise FormError(f"a frozen policy learns nothing more, so it takes no `{key}`.", key)
        if self.frozen and self.frozen.pilot.steer != self.steer:
            raise FormError(
                f"this policy learnt to steer {self.frozen.pilot.steer}, and the arm steers "
                f"{self.steer}.",
                "frozen",
            )
        return self

    @model_validator(mode="after")
    def _load_policy(self, info: ValidationInfo) -> Self:
        """A user's code runs when a campaign file is read, but never when a manifest is."""
        if self.own and info.context is None:
            return self
        with at_place("policy" if self.own else "settings"):
            if self.own and info.context and not self.sources:
                module = self.policy.partition(":")[0]
                self.sources.update(own_code.sources_beside(info.context["folder"], module))
            self.settings.update(to_jsonable_python(self._typed_settings()))
            if self.settings and not self.own:
                self.make_policy(agents.Goal(topic=True), seed=1)
        return self

    def _typed_settings(self) -> dict[str, Any]:
        """The settings as the policy's constructor takes them. Raises FormError."""
        reserved = _GIVEN_TO_ALL if self.own else _GIVEN_TO_OURS
        return own_code.typed_settings(self._class(), self.policy, self.settings, reserved)

    @property
    def feed(self) -> Literal["for_you", "following"]:
        return "following" if self.policy == "following" else "for_you"

    @property
    def own(self) -> bool:
        """Whether the policy is a user's own."""
        return ":" in self.policy

    @property
    def steers(self) -> bool:
        """Whether its policy goes by what a post is."""
        return self.policy not in _NOT_STEERING

    @property
    def steers_strictly(self) -> bool:
        """Whether the campaign's `steer_above` applies. AutoLike's two rules stay as published.

        Steering out engages below the threshold, so there a higher one would feed the topic.
        """
        published = self.policy == "autolike" or (self.policy == "threshold" and not self.bundle)
        return self.steer == "in" and not published and self.steers

    @property
    def needs_bookmarks(self) -> bool:
        """Whether the policy counts on them. One that is still learning does without."""
        if self.frozen:
            lesson = self.frozen.lesson()
            return any("bookmark" in lesson.best(level) for level in lesson.values)
        return "bookmark" in (self.bundle or ())

    @property
    def has_a_rate_of_likes(self) -> bool:
        likes = not self.bundle or "like" in self.bundle
        return likes and self.policy not in ("control", "following", "random_likes")

    @property
    def most_taps(self) -> int:
        """The most likes, bookmarks and reposts that the policy can spend on one item."""
        if self.bundle:
            return len(set(self.bundle) - {"watch"})
        return 3 if self.own else 2

    def make_policy(
        self, goal: agents.Goal, *, seed: int, watch_s: float = 30, bookmarks: bool = True
    ) -> agents.Policy:
        """One account's policy. `watch_s` is the time that a watch adds to a look."""
        goal, rng = replace(goal, away=self.steer == "out"), np.random.default_rng(seed)
        if self.frozen:
            return agents.Frozen(goal, rng=rng, lesson=self.frozen.lesson())
        given: dict[str, Any] = {"bundle": self.bundle} if self.bundle else {}
        if self.policy == "qlearning":
            given = {"watch_s": watch_s, "explore": self.pool, "bookmarks": bookmarks}
        kind = self._class()
        try:
            policy = kind(goal, rng=rng, **given | self._typed_settings())
            return own_policy.Guarded(self.policy, policy) if self.own else policy
        except Exception as error:
            message = own_code.failure(f"policy {self.policy}", error) if self.own else f"{error}."
            raise InputError(message) from error

    def _class(self) -> type[agents.Policy]:
        if self.own:
            return own_code.load_class(self.policy, self.sources, agents.Policy)  # type: ignore[type-abstract]
        return agents.POLICIES.get(self.policy, agents.Control)
