"""App profiles: the labels by which an app's screen is read, and a user's changes to them."""

import functools
import hashlib
import re
import unicodedata
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from farm.base.errors import InputError, shorten, suggest
from farm.base.inputs import limits
from farm.base.inputs.form import Form, FormError, Name, fill, one_of
from farm.base.inputs.yaml_file import Place, YamlFile, read_yaml
from farm.config.patterns import LabelPattern, label_pattern, time_limit

APPS = ("tiktok", "youtube", "instagram")

NEVER = label_pattern("(?!)")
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


def _one_group(label: LabelPattern) -> LabelPattern:
    if label.groups < 1 and label.pattern != NEVER.pattern:
        raise ValueError("needs brackets around the part to keep, such as 'Sound: (.*)'.")
    return label


PatternWithGroup = Annotated[LabelPattern, AfterValidator(_one_group)]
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
    handle: LabelPattern | None = None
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
    says: LabelPattern
    button: LabelPattern


class SetUpStep(Form):
    """A label to tap. The tap has worked once the app `shows` one label, or `hides` another."""

    tap: LabelPattern
    shows: LabelPattern | None = None
    hides: LabelPattern | None = None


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
    open: LabelPattern
    result: LabelPattern
    player: LabelPattern
    videos_tab: LabelPattern = NEVER
    blocked: LabelPattern = NEVER
    help: LabelPattern = NEVER
    empty: LabelPattern = NEVER


class Labels(Form):
    """An app's labels in one language. docs/profiles.md says what each finds."""

    feed_tab: LabelPattern
    like: LabelPattern
    comments: LabelPattern
    share: LabelPattern
    avatar: PatternWithGroup
    bookmark: LabelPattern = NEVER
    sound: PatternWithGroup = NEVER
    after_author: LabelPattern = NEVER
    more: LabelPattern = NEVER
    before_caption: LabelPattern = NEVER
    after_caption: LabelPattern = NEVER
    not_caption: LabelPattern = NEVER
    duration: LabelPattern = NEVER
    thousand: LabelPattern = NEVER
    million: LabelPattern = NEVER
    billion: LabelPattern = NEVER
    liked: LabelPattern = NEVER
    bookmarked: LabelPattern = NEVER
    ad: LabelPattern = NEVER
    ad_sound: LabelPattern = NEVER
    paid_partnership: LabelPattern = NEVER
    promotional: LabelPattern = NEVER
    live: LabelPattern = NEVER
    photo: LabelPattern = NEVER
    following_tab: LabelPattern = NEVER
    other_tab: LabelPattern = NEVER
    follows_nobody: LabelPattern = NEVER
    profile_tab: LabelPattern = NEVER
    home_tab: LabelPattern = NEVER
    handle: PatternWithGroup = label_pattern(r"@([\w.-]+)(?: .*)?")
    menu: LabelPattern = NEVER
    sheet: LabelPattern = NEVER
    close: LabelPattern = NEVER
    copy_link: LabelPattern = NEVER
    repost: LabelPattern = NEVER
    reposted: LabelPattern = NEVER
    not_interested: LabelPattern = NEVER
    banned: LabelPattern = NEVER
    challenge: LabelPattern = NEVER
    login: LabelPattern = NEVER
    age_check: LabelPattern = NEVER
    limit: LabelPattern = NEVER
    wellbeing: LabelPattern = NEVER
    decline: LabelPattern = NEVER
    dialogs: list[Dialog] = Field(default_factory=list)
    search: SearchLabels | None = None
    set_up: dict[Name, SetUp] = Field(default_factory=dict)
    fresh_start: list[LabelPattern] = Field(default_factory=list)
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
    system_windows: LabelPattern = label_pattern(_SYSTEM_WINDOWS)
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
    return app if changes is None else _changed(app, _read(changes))


def read_profile(path: Path, stored: Profile | None = None) -> Profile:
    """A whole profile, or changes to one of ours if it names that as its `app`.

    A whole profile with no `app` takes its file's name. No pattern is refused that is also in the
    profile which a run has `stored`.
    """
    file = _read(path)
    if not isinstance(file.data, dict):
        return fill(Profile, file)
    if (app := _app(file.data.get("app"))) in APPS:
        return _changed(load_profile(app), file, stored)
    profile = fill(Profile, replace(file, data=file.data | {"app": app or path.stem}))
    _check_patterns(profile, file.data, file, stored)
    return profile


def profile_for(packages: frozenset[str], app: str | None, changes: Path | None) -> Profile:
    """The profile of the app that was named, or else of the one among these packages."""
    if app is None and changes:
        written = _read(changes).data
        if isinstance(written, dict) and {"packages", "ids", "languages"} <= written.keys():
            return read_profile(changes)
    shown = (name for name in APPS if packages & set(load_profile(name).packages))
    return load_profile(app or next(shown, APPS[0]), changes)


def _read(path: Path) -> YamlFile:
    return read_yaml(path, limits.PROFILE_BYTES)


def _check_patterns(profile: Profile, written: Any, file: YamlFile, stored: Profile | None) -> None:
    """Only those that are `written` in this file and are new, since a run must still resume."""
    old = {label for _, label in _patterns(stored, stored and stored.model_dump(), ())}
    labels = {at: label for at, label in _patterns(profile, written, ()) if label not in old}
    characters = 0
    limits.check(file.path, len(labels), limits.PROFILE_LABELS, "labels")
    with time_limit(share=0.5):
        for place, label in labels.items():
            name = ".".join(key for key in place if isinstance(key, str))
            if (characters := characters + label.length) > limits.PROFILE_CHARACTERS:
                most = f"{limits.PROFILE_CHARACTERS:,} characters, with their repeats written out"
                raise file.error(place, f"with {name}, the labels are over the limit of {most}.")
            if fault := label.fault():
                raise file.error(place, f"{name} {fault}. Write it more simply, such as with .*")


def _patterns(part: Any, written: Any, place: Place) -> Iterator[tuple[Place, LabelPattern]]:
    if isinstance(written, str):
        if isinstance(label := part.tap if isinstance(part, SetUpStep) else part, LabelPattern):
            yield place, label
    elif isinstance(written, dict):
        values = dict(part or {})
        for key, inner in written.items():
            # As the form has stored it, for a name.
            name = unicodedata.normalize("NFC", key.strip())
            yield from _patterns(values.get(name), inner, (*place, key))
    elif isinstance(written, list):
        for number, (value, inner) in enumerate(zip(part or (), written, strict=False)):
            yield from _patterns(value, inner, (*place, number))


@functools.cache
def _built_in(path: Path) -> Profile:
    return fill(Profile, read_yaml(path))


def _changed(original: Profile, file: YamlFile, stored: Profile | None = None) -> Profile:
    if isinstance(written := file.data, dict):
        file = replace(file, data=_overlay(original.model_dump(mode="json"), written))
    profile = fill(Profile, file)
    _check_patterns(profile, written, file, stored or original)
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
