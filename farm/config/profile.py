"""App profiles: the labels by which an app's screen is read, and a user's changes to them."""

import functools
import hashlib
import re
from dataclasses import replace
from pathlib import Path
from re import Pattern
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from farm.base.errors import InputError, shorten, suggest
from farm.base.inputs.form import Form, FormError, Name, fill, one_of
from farm.base.inputs.yaml_file import YamlFile, read_yaml

APPS = ("tiktok", "youtube", "instagram")

NEVER = re.compile("(?!)")
"""The label of something that an app does not have."""

MARKERS = ("ad", "liked", "bookmarked")
"""What must be read rightly before a phone may do more than skip."""

FRESH_START = "fresh_start"
"""The name of the set-up that makes the app forget what it has learnt about an account."""

_FOLDER = Path(__file__).parent / "profiles"
_SMALLEST_CROP = 0.1
_ALIASES = {name: name for name in APPS} | {
    "shorts": "youtube",
    "youtubeshorts": "youtube",
    "reels": "instagram",
    "instagramreels": "instagram",
}
_SYSTEM_WINDOWS = r"com\.android\.systemui|.*launcher.*|.*\.inputmethod\..*"


def _one_group(label: Pattern[str]) -> Pattern[str]:
    if label.groups < 1 and label.pattern != NEVER.pattern:
        raise ValueError("needs brackets around the part to keep, such as 'Sound: (.*)'.")
    return label


PatternWithGroup = Annotated[Pattern[str], AfterValidator(_one_group)]
Counted = Annotated[str, one_of("count", ("likes", "comments", "bookmarks", "shares"))]


class Ids(Form):
    """An app's readable view ids. With none for its author or caption, it is read by `avatar`."""

    item: str
    author: str | None = None
    caption: str | None = None
    sheet: str | None = None
    live: list[str] = Field(default_factory=list)
    pager: str | None = None
    tab: str | None = None
    handle: str | None = None
    counts: dict[Counted, str] = Field(default_factory=dict)


class Crop(Form):
    """The part of the screen that is clear of the app's tabs, buttons and caption, in shares of
    its width and height. The defaults suit the layout that short-video apps have in common."""

    left: float = Field(default=0, ge=0, le=1)
    top: float = Field(default=0.14, ge=0, le=1)
    right: float = Field(default=0.84, ge=0, le=1)
    bottom: float = Field(default=0.75, ge=0, le=1)

    @model_validator(mode="after")
    def _has_room(self) -> Self:
        if min(self.right - self.left, self.bottom - self.top) < _SMALLEST_CROP:
            raise FormError(
                f"right must exceed left, and bottom must exceed top, by {_SMALLEST_CROP} or more."
            )
        return self

    def box(self, width: int, height: int) -> tuple[int, int, int, int]:
        """Left, top, right and bottom, in pixels."""
        left, right = round(self.left * width), round(self.right * width)
        return left, round(self.top * height), right, round(self.bottom * height)


class Dialog(Form):
    says: Pattern[str]
    button: Pattern[str]


class SetUpStep(Form):
    """A label to tap. The tap has worked once the app `shows` one label, or `hides` another."""

    tap: Pattern[str]
    shows: Pattern[str] | None = None
    hides: Pattern[str] | None = None


def _ends_with_a_condition(steps: list[SetUpStep]) -> list[SetUpStep]:
    if not (steps[-1].shows or steps[-1].hides):
        raise FormError(
            "the last step needs `shows` or `hides`, to tell that it has worked. For example: "
            "{tap: 'Turn on', shows: 'Turn off'}.",
            len(steps) - 1,
        )
    return steps


_LabelAlone = BeforeValidator(lambda step: {"tap": step} if isinstance(step, str) else step)
_Steps = Annotated[list[Annotated[SetUpStep, _LabelAlone]], Field(min_length=1, max_length=30)]
SetUp = Annotated[_Steps, AfterValidator(_ends_with_a_condition)]


class SearchLabels(Form):
    open: Pattern[str]
    result: Pattern[str]
    player: Pattern[str]
    videos_tab: Pattern[str] = NEVER
    blocked: Pattern[str] = NEVER
    help: Pattern[str] = NEVER
    empty: Pattern[str] = NEVER


class Labels(Form):
    """An app's labels in one language. docs/profiles.md says what each finds."""

    feed_tab: Pattern[str]
    like: Pattern[str]
    comments: Pattern[str]
    share: Pattern[str]
    avatar: PatternWithGroup
    bookmark: Pattern[str] = NEVER
    sound: PatternWithGroup = NEVER
    more: Pattern[str] = NEVER
    before_caption: Pattern[str] = NEVER
    after_caption: Pattern[str] = NEVER
    not_caption: Pattern[str] = NEVER
    duration: Pattern[str] = NEVER
    thousand: Pattern[str] = NEVER
    million: Pattern[str] = NEVER
    billion: Pattern[str] = NEVER
    liked: Pattern[str] = NEVER
    bookmarked: Pattern[str] = NEVER
    ad: Pattern[str] = NEVER
    ad_sound: Pattern[str] = NEVER
    paid_partnership: Pattern[str] = NEVER
    promotional: Pattern[str] = NEVER
    live: Pattern[str] = NEVER
    photo: Pattern[str] = NEVER
    following_tab: Pattern[str] = NEVER
    other_tab: Pattern[str] = NEVER
    follows_nobody: Pattern[str] = NEVER
    profile_tab: Pattern[str] = NEVER
    home_tab: Pattern[str] = NEVER
    handle: PatternWithGroup = re.compile(r"@([\w.-]+)(?: .*)?")
    menu: Pattern[str] = NEVER
    sheet: Pattern[str] = NEVER
    close: Pattern[str] = NEVER
    copy_link: Pattern[str] = NEVER
    repost: Pattern[str] = NEVER
    reposted: Pattern[str] = NEVER
    not_interested: Pattern[str] = NEVER
    challenge: Pattern[str] = NEVER
    login: Pattern[str] = NEVER
    age_check: Pattern[str] = NEVER
    limit: Pattern[str] = NEVER
    wellbeing: Pattern[str] = NEVER
    decline: Pattern[str] = NEVER
    dialogs: list[Dialog] = Field(default_factory=list)
    search: SearchLabels | None = None
    set_up: dict[Name, SetUp] = Field(default_factory=dict)
    fresh_start: list[Pattern[str]] = Field(default_factory=list)
    checked: list[str] = Field(default_factory=list)

    def steps_of(self, name: str) -> list[SetUpStep]:
        """A set-up's steps. A profile's `fresh_start` is a short form of the one of that name."""
        if name != FRESH_START or not self.fresh_start:
            return self.set_up.get(name, [])
        *way, last = self.fresh_start
        return [*(SetUpStep(tap=label) for label in way), SetUpStep(tap=last, hides=last)]

    @model_validator(mode="after")
    def _checked_are_labels(self) -> Self:
        known = [name for name in Labels.model_fields if name != "checked"]
        for name in self.checked:
            if name not in known:
                raise FormError(f"unknown label '{name}'. {suggest(name, known)}", "checked")
        return self


def _app(name: Any) -> Any:
    return _ALIASES.get(re.sub(r"[\W_]", "", str(name).casefold()), name)


App = Annotated[Name, BeforeValidator(_app)]
"""One of APPS, or the name that a user's own profile gives its app."""


class Profile(Form):
    """All that it takes to open one app and read its screen."""

    format: int = 1
    app: App
    packages: list[str] = Field(min_length=1)
    launch_action: str = Field(default="android.intent.action.MAIN", pattern=r"^[\w.]+$")
    system_windows: Pattern[str] = re.compile(_SYSTEM_WINDOWS)
    ids: Ids
    not_interested_in: Literal["share", "menu"] = "share"
    link_hosts: list[str] = Field(default_factory=list)
    picture: Crop = Crop()
    languages: dict[Name, Labels] = Field(min_length=1)

    def has(self, label: str) -> bool:
        """Whether the app has this feature in any language."""
        return any(getattr(own, label) not in (NEVER, [], None) for own in self.languages.values())

    def has_set_up(self, name: str) -> bool:
        return any(labels.steps_of(name) for labels in self.languages.values())

    def digest(self) -> str:
        return _digest(self.model_dump_json())

    def markers_digest(self, language: str) -> str:
        """Changes with anything that decides what is read as an ad, liked or bookmarked."""
        used = {*MARKERS, "ad_sound", "sound", "like", "bookmark", "avatar"}
        labels = self.languages[language].model_dump_json(include=used)
        ids = self.ids.model_dump_json(include={"item", "author", "caption", "sheet", "live"})
        return _digest(ids + labels)


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:16]


def names_a_file(app: str) -> bool:
    return app.strip().casefold().endswith((".yaml", ".yml")) or "/" in app


def unknown_app(app: str) -> str:
    return (
        f"unknown app '{shorten(app)}'. {suggest(app, APPS)} For another app, name its profile, "
        "such as my-app.yaml."
    )


def built_in_file(app: str) -> Path:
    if (name := _app(app)) not in APPS:
        raise InputError(unknown_app(app))
    return _FOLDER / f"{name}.yaml"


def load_profile(app: str | Profile, changes: Path | None = None) -> Profile:
    """An app's profile, with every key that the file `changes` has laid over it.

    The app is one of ours, a profile, or a profile's path.
    """
    if isinstance(app, str):
        app = read_profile(Path(app)) if names_a_file(app) else _built_in(built_in_file(app))
    return app if changes is None else _changed(app, read_yaml(changes))


def read_profile(path: Path) -> Profile:
    """A whole profile, or changes to one of ours if it names that as its `app`.

    A whole profile with no `app` takes its file's name.
    """
    file = read_yaml(path)
    if not isinstance(file.data, dict):
        return fill(Profile, file)
    if (app := _app(file.data.get("app"))) in APPS:
        return _changed(load_profile(app), file)
    return fill(Profile, replace(file, data=file.data | {"app": app or path.stem}))


def profile_for(packages: frozenset[str], app: str | None, changes: Path | None) -> Profile:
    """The profile of the app that was named, or else of the one among these packages."""
    if app is None and changes:
        written = read_yaml(changes).data
        if isinstance(written, dict) and {"packages", "ids", "languages"} <= written.keys():
            return read_profile(changes)
    shown = (name for name in APPS if packages & set(load_profile(name).packages))
    return load_profile(app or next(shown, APPS[0]), changes)


@functools.cache
def _built_in(path: Path) -> Profile:
    return fill(Profile, read_yaml(path))


def _changed(original: Profile, file: YamlFile) -> Profile:
    if isinstance(file.data, dict):
        file = replace(file, data=_overlay(original.model_dump(mode="json"), file.data))
    profile = fill(Profile, file)
    if profile.app != original.app:
        raise file.error(("app",), f"this profile is for {profile.app}, not {original.app}.")
    languages = {
        language: _still_checked(labels, original.languages.get(language))
        for language, labels in profile.languages.items()
    }
    return profile.model_copy(update={"languages": languages})


def _overlay(base: Any, changes: Any) -> Any:
    if not (isinstance(base, dict) and isinstance(changes, dict)):
        return base if changes is None else changes
    return base | {key: _overlay(base.get(key), value) for key, value in changes.items()}


def _still_checked(labels: Labels, original: Labels | None) -> Labels:
    """Our check of a label says nothing for the label that a user has put in its place."""
    if original is None:
        return labels
    changed = {n for n in original.checked if getattr(labels, n) != getattr(original, n)}
    return labels.model_copy(update={"checked": [n for n in labels.checked if n not in changed]})
