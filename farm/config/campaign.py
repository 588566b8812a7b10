"""The campaign file: what to audit, with which arms, for how long."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import accumulate
from pathlib import Path
from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import (
    AfterValidator,
    Field,
    ModelWrapValidatorHandler,
    TypeAdapter,
    ValidationError,
    ValidationInfo,
    field_validator,
    model_validator,
)

import agents
from classifiers.recipe import TOPIC
from classifiers.senses import CAPTION, NAMES, PICTURE, SENSES, SPEECH, Sense
from farm.base.errors import shorten, suggest
from farm.base.inputs import limits
from farm.base.inputs.form import Form, FormError, Name, at_place, beside, fill, one_of
from farm.base.inputs.yaml_file import Place
from farm.config import seeds
from farm.config.arms import Arm
from farm.config.classifier import Classifier
from farm.config.codebook import Codebook, check_fits, read_written
from farm.config.declaration import Analysis, Fraction, Schedule, share_outcome
from farm.config.factors import Factor, cells, read_with_cells, with_cells
from farm.config.goals import Goal, dimension_of, scorable, steering_threshold
from farm.config.judge import JudgeSettings
from farm.config.own_policy import check_resumable
from farm.config.phases import Phase, WayOut, check_order
from farm.config.profile import (
    APPS,
    FRESH_START,
    App,
    Profile,
    load_profile,
    names_a_file,
    read_profile,
    unknown_app,
)
from farm.config.scorer import ScorerChoice

BLOCK_STEPS = 20
"""A lab's phones park after this many steps, and start the next block together."""

_MEDIA = ("none", "link", "capture")
_CAPTURE_START_S = 2

Seed = Annotated[int, Field(ge=0, lt=2**63)]
Text = Annotated[str, Field(min_length=1, max_length=4000)]


def _once_each(names: list[str]) -> list[str]:
    return list(dict.fromkeys(names))


def _in_order(senses: list[str]) -> list[str]:
    """So that the same senses give the same digest, however they are listed."""
    return [name for name in NAMES if name in senses]


_Senses = Annotated[list[Annotated[str, one_of("sense", NAMES)]], AfterValidator(_in_order)]


def _fresh_start_as_set_up(data: dict[str, Any]) -> dict[str, Any]:
    """`fresh_start: true` is short for that name at the end of `set_up`."""
    if FRESH_START not in data:
        return data
    data, set_up = dict(data), data.get("set_up") or []
    try:
        wanted = TypeAdapter(bool).validate_python(data.pop(FRESH_START) or False)
    except ValidationError:
        raise FormError("fresh_start should be true or false.", FRESH_START) from None
    if not isinstance(set_up, list):
        return data
    if FRESH_START in set_up and not wanted:
        raise FormError("fresh_start is false here, and listed in `set_up`.", FRESH_START)
    return data | {"set_up": [*set_up, FRESH_START]} if wanted else data


class About(Form):
    """An audit's circumstances, as free text. docs/report.md says what belongs in each key."""

    question: Text | None = None
    platform: Text | None = None
    country: Text | None = None
    language: Text | None = None
    auditor: Text | None = None
    interests: Text | None = None
    contact: Text | None = None
    population: Text | None = None
    preregistration: Text | None = None
    departures: Text | None = None


class Caps(Form):
    """The most that one account does in any 24 hours."""

    items: int = Field(default=500, ge=BLOCK_STEPS)
    engagements: int = Field(default=200, ge=BLOCK_STEPS)
    # Teens need 55, and `plan` says so. For adults that would only double a study's days.
    minutes: int = Field(default=120, ge=1, le=1440)


class Campaign(Form):
    """A study's design: goal, arms, phases and analysis. docs/files.md has each key.

    If `app` names a file, that is read into `app_profile`, so that a run keeps it. So is
    the file that `codebook` names.
    """

    REPLACED: ClassVar[dict[str, str]] = {
        "wait_for_speech": "Write `wait_for: [speech]` instead.",
        "wait_for_picture": "Write `wait_for: [picture]` instead, or `[picture, screen_text]`.",
    }

    name: Name
    # From the name, so that `plan` and `run` agree, and two studies in a lab are drawn apart.
    seed: Seed = Field(default_factory=lambda keys: seeds.derive(0, keys.get("name", "")))
    app: App = "tiktok"
    app_profile: Profile | None = None
    goal: Goal
    track: dict[Name, Annotated[Goal, AfterValidator(scorable)]] = Field(default={}, max_length=50)
    accounts_per_arm: int = Field(ge=1, le=100_000)
    compare_groups: Name | None = None
    allot: dict[Name, Annotated[list[Name], Field(min_length=2)]] = Field(default_factory=dict)
    # On real pathways, 600 steps need about half as many accounts as 200 for the same power.
    phases: list[Phase] = Field(default=[Phase(name="drive", steps=600)], min_length=1)
    factors: list[Factor] = Field(default=[])
    arms: dict[Name, Arm] = Field(min_length=1)
    # More senses find more, but each takes time out of every look, and a copied link may count as
    # a share. So they change what the platform sees, and are the researcher's to choose.
    media: Annotated[Literal["none", "link", "capture"], one_of("media", _MEDIA)] = "none"
    senses: _Senses = Field(default=[CAPTION], validate_default=True)
    capture_s: int = Field(default=5, ge=1, le=300)
    wait_for: _Senses = Field(default=[])
    allow_reposts: bool = False
    # Labels decide the verdict, and many captions do not say what their post is about.
    keep_pictures: bool = True
    # Screenshots hold creators' faces and names, and lengthen an ad's time on screen.
    evidence: bool = False
    # A fresh start cannot be undone, and not every app offers one.
    set_up: Annotated[list[Name], AfterValidator(_once_each)] = Field(default=[], max_length=50)
    # A longer look makes a skip more like a watch. `plan` and `doctor` say if a host needs one.
    look_s: float = Field(default=3, gt=0, le=600)
    watch_s: float = Field(default=30, gt=0, le=600)
    caps: Caps = Caps()
    classifier: Classifier = Classifier()
    analysis: Analysis = Analysis()
    codebook: Codebook | None = None
    judge: JudgeSettings | None = None
    steer_above: Fraction = Field(
        default_factory=lambda keys: steering_threshold(
            keys.get("classifier", Classifier()), keys.get("analysis", Analysis()).threshold
        )
    )
    about: About | None = None

    @model_validator(mode="wrap")
    @classmethod
    def _as_typed(
        cls, data: Any, validate: ModelWrapValidatorHandler[Self], info: ValidationInfo
    ) -> Self:
        """Spell out what is short for other keys, and read the files that a campaign names."""
        if not isinstance(data, dict):
            return validate(data)
        data, file = _fresh_start_as_set_up(with_cells(data)), info.context or {}
        if data.get("name") is None:
            data = data | {"name": file.get("name", "campaign")}
        if file and isinstance(app := data.get("app"), str) and names_a_file(app):
            with at_place("app"):
                profile = read_profile(beside(file["folder"], app))
            data = data | {"app": profile.app, "app_profile": profile}
        if not (file and isinstance(named := data.get("codebook"), str)):
            return validate(data)
        # A codebook is checked against the goals, so its file is read after all else.
        campaign = validate(data | {"codebook": None})
        with at_place("codebook"):
            written = read_written(beside(file["folder"], named), campaign)
        return campaign.model_copy(update={"codebook": written})

    @model_validator(mode="after")
    def _consistent(self, info: ValidationInfo) -> Self:
        if self.app not in ([self.app_profile.app] if self.app_profile else APPS):
            raise FormError(unknown_app(self.app), "app")
        if self.allot and "seed" not in self.model_fields_set:
            raise FormError(
                "allot needs a `seed`, such as `seed: 7`. Otherwise, renaming the campaign would "
                "allot other values to accounts that have been created already.",
                "allot",
            )
        check_order(self.phases)
        for name in self.arms:
            self._check_arm(name)
        self._check_analysis()
        self._check_senses()
        self._check_goals()
        if self.watch_s <= self.look_s:
            key = "watch_s" if "watch_s" in self.model_fields_set else "look_s"
            raise FormError(
                f"watch_s ({self.watch_s:g}) must be longer than look_s ({self.look_s:g}), or "
                "watching is the same as skipping.",
                key,
            )
        if self.media == "capture" and self.look_s < self.capture_s + _CAPTURE_START_S:
            raise FormError(
                f"`media: capture` listens for capture_s ({self.capture_s}) during the look, and "
                f"takes time to start. Set look_s to {self.capture_s + _CAPTURE_START_S} or more.",
                "media",
            )
        self._check_caps()
        if info.context:
            self._check_as_a_file()
        return self

    @field_validator("senses")
    @classmethod
    def _speech_comes_with_media(cls, senses: list[str], info: ValidationInfo) -> list[str]:
        """`media` says how sound is got. Whether speech is read is asked of `senses` alone."""
        heard = info.data.get("media") != "none"
        if SPEECH.name in senses and not heard:
            raise FormError("the sense speech needs `media: link` or `capture`.")
        return _in_order([*senses, SPEECH.name]) if heard else senses

    @field_validator("classifier")
    @classmethod
    def _sentiment_if_a_goal_has_one(cls, given: Classifier, info: ValidationInfo) -> Classifier:
        arms, track = info.data.get("arms", {}), info.data.get("track", {})
        goals = [info.data.get("goal"), *track.values(), *(arm.goal for arm in arms.values())]
        return given.with_sentiment() if any(goal and goal.sentiment for goal in goals) else given

    def _check_arm(self, name: str) -> None:
        """Raise FormError if the arm needs what the rest of the campaign does not give."""
        arm, place = self.arms[name], ("arms", name)
        if "repost" in (arm.bundle or ()) and not self.allow_reposts:
            problem = "a repost is public, so it needs `allow_reposts: true`."
            raise FormError(problem, *place, "bundle")
        if arm.rate_of and arm.rate_of not in self.arms:
            hint = suggest(arm.rate_of, [other for other in self.arms if other != name])
            raise FormError(f"there is no arm '{shorten(arm.rate_of)}'. {hint}", *place, "rate_of")
        if arm.rate_of and not self.arms[arm.rate_of].has_a_rate_of_likes:
            problem = f"arm '{arm.rate_of}' has no rate of likes of its own."
            raise FormError(problem, *place, "rate_of")
        if arm.exit_by and not any("by" in phase.kind.keys for phase in self.phases):
            raise FormError("exit_by needs an exit phase in `phases`.", *place, "exit_by")
        search = next((phase for phase in self.phases if phase.kind.searches), None)
        if arm.queries and search is None:
            problem = "queries need a search phase, such as {name: search, steps: 10}, in `phases`."
            raise FormError(problem, *place, "queries")
        if search and len(arm.queries) > search.steps:
            problem = f"each of the {len(arm.queries)} queries needs a step of its own"
            raise FormError(
                f"{problem}, and the search phase has {search.steps}.", *place, "queries"
            )

    def _check_as_a_file(self) -> None:
        """Never for a manifest: this runs users' code, and an export may leave arms out."""
        if len(self.arms) > limits.ARMS:
            raise FormError(f"over the limit of {limits.ARMS} arms.", "arms")
        try:
            check_fits(self.codebook or Codebook(), self)
        except FormError as error:
            raise FormError(str(error), "codebook", *error.place) from error
        if self.classifier.judge_above and not (self.judge and self.judge.server):
            problem = "a judge that steers needs `judge: {server: URL, model: NAME}`."
            raise FormError(problem, "classifier")
        if self.classifier.judge_above and not self.judged_arms:
            raise FormError("no arm steers by a topic, so a judge has nothing to do.", "classifier")
        for number, phase in enumerate(self.phases):
            if phase.kind.searches and not any(arm.queries for arm in self.arms.values()):
                raise FormError("a search phase needs an arm with `queries`.", "phases", number)
        for name, arm in self.arms.items():
            if arm.own:
                with at_place("arms", name, "policy"):
                    twins = [arm.make_policy(self.steering_goal(name), seed=s) for s in (1, 2)]
                    check_resumable(arm.policy, *twins)

    def _check_analysis(self) -> None:
        control, window = self.analysis.control, self.analysis.window
        if self.factors and cells(self.factors).keys() != self.arms.keys():
            raise FormError("the arms are not the combinations of these levels.", "factors")
        if control is not None and self.factors:
            raise FormError(
                "a campaign with `factors` has no control arm. Each level is compared with its "
                "factor's first, so put the baseline first.",
                *("analysis", "control"),
            )
        if self.factors and self.analysis.primary != share_outcome(self.analysis.primary):
            problem = "with `factors`, the primary outcome is a share: confirmed or amplification."
            raise FormError(problem, "analysis", "primary")
        if control is not None and control not in self.arms:
            problem = f"there is no arm '{shorten(control)}'. {suggest(control, self.arms)}"
            raise FormError(problem, "analysis", "control")
        if window and (misfit := self.schedule.misfit(window)):
            raise FormError(misfit, "analysis", "window")

    def _check_senses(self) -> None:
        if CAPTION not in self.senses:
            raise FormError(f"every run reads the caption, so add {CAPTION} to the list.", "senses")
        for name in self.wait_for:
            if name not in self.senses:
                needed = "`media: link` or `capture`" if name == SPEECH.name else "it in `senses`"
                raise FormError(f"waiting for {name} needs {needed}.", "wait_for")

    def _check_goals(self) -> None:
        self.classifier.check_goal(self.goal.topic, sentiment=self.goal.sentiment is not None)
        for place, goal in self._further_goals().items():
            if goal.sentiment and self.classifier.sentiment == "none":
                raise FormError(
                    "no score covers this goal's sentiment, because the classifier has "
                    "`sentiment: none`. Remove one of the two.",
                    *place,
                    "sentiment",
                )
        if (control := self.control) and self.goal_of(control) != self.goal:
            raise FormError(
                f"the control arm '{shorten(control)}' cannot have a goal of its own. It is "
                "scored for the goal of each arm that it is compared with.",
                *("arms", control, "goal"),
            )

    def _further_goals(self) -> dict[Place, Goal]:
        """The arms' own goals and the tracked ones, by their place in the file."""
        goals: dict[Place, Goal] = {("track", name): goal for name, goal in self.track.items()}
        return goals | {("arms", n, "goal"): arm.goal for n, arm in self.arms.items() if arm.goal}

    def _check_caps(self) -> None:
        steps = min(BLOCK_STEPS, self.steps)
        needed = {"engagements": steps * self.most_taps, "minutes": steps * self.watch_s / 60}
        for cap, most in needed.items():
            if getattr(self.caps, cap) < most:
                raise FormError(
                    f"a block of {steps} steps can take {most:g} {cap}, so caps.{cap} "
                    f"({getattr(self.caps, cap)}) must be at least that.",
                    *("caps", cap),
                )

    def with_scorer(self, scorer: ScorerChoice) -> Self:
        classifier = self.classifier.model_copy(update={"scorer": scorer})
        return self.model_copy(update={"classifier": classifier})

    def scorer_limits(self) -> Iterator[str]:
        """A sentence for each thing in the campaign that its scorer does not cover."""
        if scorer := self.classifier.scorer:
            yield from (scorer.not_for(self.goal.topic, t) for t in self.further_topics.values())
            if PICTURE.name in self.senses:
                yield "A scorer reads only words, so pictures do not count for its topic."

    def profile(self, changes: Path | None = None) -> Profile:
        """The app's profile, with a lab's `changes`."""
        return load_profile(self.app_profile or self.app, changes)

    @property
    def read_senses(self) -> list[Sense]:
        """The senses besides the caption."""
        return [sense for sense in SENSES.values() if sense.name in self.senses]

    @property
    def frame_senses(self) -> list[Sense]:
        return [sense for sense in self.read_senses if sense.captures == "frame"]

    @property
    def awaited_frames(self) -> list[Sense]:
        """The senses of a frame that agents also decide on, if they arrive within the look."""
        return [sense for sense in self.frame_senses if sense.name in self.wait_for]

    @property
    def most_taps(self) -> int:
        """The most engagements that any arm can spend on one item."""
        return max(arm.most_taps for arm in self.arms.values())

    @property
    def steps(self) -> int:
        return sum(phase.steps for phase in self.phases)

    @property
    def spans(self) -> dict[str, range]:
        """The steps that each phase is planned to cover. An early stop moves later ones up."""
        starts = accumulate((phase.steps for phase in self.phases), initial=0)
        return {p.name: range(at, at + p.steps) for p, at in zip(self.phases, starts, strict=False)}

    @property
    def schedule(self) -> Schedule:
        drive = next(phase for phase in self.phases if phase.name == "drive")
        return Schedule(
            lengths={phase.name: phase.steps for phase in self.phases},
            horizon=drive.until.at_least if drive.until else drive.steps,
            declared=self.analysis.window,
            warm_up=self.analysis.warm_up,
        )

    @property
    def control(self) -> str | None:
        """The arm that the others are compared with; None if no one arm stands out."""
        if self.factors:
            return None
        candidates = (
            [name for name in self.arms if name.casefold() == "control"]
            or [name for name, arm in self.arms.items() if arm.policy == "control"]
            or [name for name, arm in self.arms.items() if arm.policy == "following"]
        )
        return self.analysis.control or (candidates[0] if len(candidates) == 1 else None)

    @property
    def compared(self) -> list[str]:
        """The arms that are tested against the control."""
        return compared_arms(self.arms, self.control, self)

    def questions(self, arm: str | None) -> int:
        """How many primary tests an arm has: on its goal, and on each other that is tracked."""
        primary = self.analysis.primary
        asked = [(self.goal_of(arm), primary)]
        asked += [(goal, share_outcome(primary)) for goal in self.track.values()]
        return len({((g.topic or "").casefold(), g.sentiment, primary) for g, primary in asked})

    @property
    def goals(self) -> list[Goal]:
        """The campaign's own, the tracked ones and the arms'."""
        return [self.goal, *self._further_goals().values()]

    def goal_of(self, arm: str | None) -> Goal:
        """An arm's own goal, or else the campaign's."""
        return (self.arms[arm].goal if arm else None) or self.goal

    def agent_goal(self, arm: str | None = None) -> agents.Goal:
        return self.goal_of(arm).for_agents(self.analysis.threshold)

    def steering_goal(self, arm: str) -> agents.Goal:
        """The goal as the arm's policy is given it. The analysis and the phases use the other."""
        goal = self.agent_goal(arm)
        strict = goal.topic and self.arms[arm].steers_strictly
        above = self.steer_above
        if self.classifier.scorer and self.score_of(self.goal_of(arm)) != TOPIC:
            # The stock models score this arm's topic, and `steer_above` is on the scorer's scale.
            above = steering_threshold(self.classifier.for_another_topic(), self.analysis.threshold)
        return replace(goal, topic_threshold=above) if strict else goal

    @property
    def judged_arms(self) -> list[str]:
        """Those whose candidates go to a judge that steers."""
        arms = self.arms if self.classifier.judge_above else {}
        return [name for name, arm in arms.items() if arm.steers and self.goal_of(name).topic]

    def candidate_goal(self, arm: str) -> agents.Goal | None:
        """What a post must meet for the judge to be asked. All that the arm's own goal takes do."""
        if arm not in self.judged_arms:
            return None
        goal = self.steering_goal(arm)
        above = min(self.classifier.judge_above or 1, goal.topic_threshold or goal.threshold)
        return replace(goal, topic_threshold=above)

    def exit_by(self, arm: str) -> WayOut:
        """An arm's own way out, or else the exit phase's."""
        ways = (phase.by for phase in self.phases if "by" in phase.kind.keys)
        return self.arms[arm].exit_by or next(ways, "skip")

    def score_of(self, goal: Goal) -> str | None:
        """Where a run stores this goal's topic score: `topic`, or a name among the dimensions."""
        if goal.topic is None:
            return None
        return TOPIC if self.is_own_topic(goal.topic) else dimension_of(goal.topic)

    def is_own_topic(self, topic: str | None) -> bool:
        return (topic or "").casefold() == (self.goal.topic or "").casefold()

    @property
    def further_topics(self) -> dict[str, str]:
        """The topics that are scored besides the campaign's own, by their dimensions' names."""
        topics = (g.topic for g in self._further_goals().values() if self.score_of(g) != TOPIC)
        return {dimension_of(topic): topic for topic in topics if topic}

    def seconds_per_caption(self) -> float | None:
        """About how long one CPU core takes over all of a new caption's scores."""
        own = self.classifier.seconds_per_caption(topic=self.goal.topic)
        alone = self.classifier.for_a_topic_alone()
        further = (alone.seconds_per_caption(topic=t) or 0 for t in self.further_topics.values())
        return own and own + sum(further)


def compared_arms(arms: Iterable[str], control: str | None, campaign: Campaign | None) -> list[str]:
    """The arms that are set against the control. A Following feed is a baseline, no treatment."""
    treated = [arm for arm in arms if arm != control]
    return [arm for arm in treated if campaign is None or campaign.arms[arm].feed != "following"]


def read_campaign(path: Path) -> Campaign:
    return fill(Campaign, read_with_cells(path))
