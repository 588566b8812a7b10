"""Which scorer gives a campaign's topic: a user's own class, keywords, or a Hugging Face model.

Reading this part of a campaign never runs the scorer's code.
"""

import ast
import hashlib
import json
import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any, Self

import yaml
from pydantic import (
    Field,
    JsonValue,
    PrivateAttr,
    ValidationInfo,
    field_validator,
    model_validator,
)

from classifiers import ScorerError
from classifiers.keywords import pattern_of
from farm.base.errors import InputError, counted, shorten
from farm.base.inputs import limits
from farm.base.inputs.form import OR_ONE, Form, FormError, Name, at_place, beside
from farm.base.inputs.text import check_file, read_text
from farm.base.redaction import without_credentials
from farm.config import own_code

FROM_FILES = ("sources", "checksums", "installed")
"""The keys that reading a campaign fills in, from the files that it names."""

UNNAMED_TOPIC = "the topic"
"""What a scorer's topic is called if a command is not told."""

_KINDS = ("name", "keywords", "model")
_ONLY_FOR = {"label": "model", "revision": "model"} | dict.fromkeys(
    ("settings", "files", *FROM_FILES), "name"
)
_FILE_NAME = re.compile(r"(?i)[^,]*\.(txt|csv|tsv|md|list|xlsx?|docx?|json|ya?ml)")
_SEPARATOR = re.compile(r"[\n\t,;，、；،]|(?<=\S) *(?=[#＃]\w)")
# A hashtag has no space after its #.
_COMMENT = re.compile(r"(?m)(?:^|\s)#+(?:\s.*?)??$")
_BULLET = re.compile(r"^(?:[-*•]|\d+[.)])\s+")
_MOST_SHOWN = 100
_HEADINGS = ("keyword", "keywords", "hashtag", "hashtags", "term", "terms", "word", "words")

_OneOrMore = Annotated[list[Name], OR_ONE]


class ScorerChoice(Form):
    """What gives the topic's score in place of the stock models. docs/scorers.md has each key.

    A class's modules are copied into `sources`. The data files that it reads stay where they are,
    and are fixed by their `checksums`. The code of a package is fixed by the digest `installed`.
    """

    name: Name | None = None
    settings: dict[Name, JsonValue] = Field(default={})
    files: _OneOrMore = Field(default=[])
    timeout_s: float = Field(default=60, gt=0, le=250)
    keywords: list[Name] | None = Field(default=None, min_length=1, max_length=limits.KEYWORDS)
    model: Name | None = None
    label: _OneOrMore = Field(default=[])
    revision: Name | None = None
    sources: dict[str, str] = Field(default={})
    checksums: dict[str, str] = Field(default={})
    installed: str | None = None
    # Where its files are. A scorer that was read from a manifest has none, and so cannot run.
    _folder: Path | None = PrivateAttr(default=None)

    @model_validator(mode="wrap")
    @classmethod
    def _with_its_files(cls, data: Any, fill: Any, info: ValidationInfo) -> Any:
        if isinstance(data, cls):
            return data
        if isinstance(data, list):
            raise FormError("for a list of keywords, write `scorer: {keywords: [cat, dog]}`.")
        if isinstance(data, str):
            data = {"name" if ":" in data else "model": data}
        choice: Self = fill(data)
        if len(kinds := [key for key in _KINDS if getattr(choice, key)]) != 1:
            raise FormError("a scorer needs one of `name`, `keywords` and `model`.")
        for key, kind in _ONLY_FOR.items():
            if getattr(choice, key) and kinds != [kind]:
                whose = "a model" if kind == "model" else "a class of your own"
                raise FormError(f"only {whose} takes `{key}`.", key)
        if not (choice.name and info.context):
            return choice
        try:
            return choice._found(info.context["folder"])
        except (InputError, OSError) as error:
            raise FormError(str(error)) from error

    @field_validator("name")
    @classmethod
    def _import_path(cls, name: str | None) -> str | None:
        if name is None or (path := own_code.import_path(name)):
            return name and path
        raise FormError(
            f"unknown scorer '{shorten(name)}'. Name your own as module:Class, with module.py "
            "beside the campaign or in the working folder."
        )

    @field_validator("model")
    @classmethod
    def _model_or_folder(cls, name: str | None, info: ValidationInfo) -> str | None:
        if name is None or info.context is None:
            return name
        local = beside(info.context["folder"], name)
        if name.endswith(".py") or local.with_name(f"{local.name}.py").is_file():
            module = name.removesuffix(".py")
            raise FormError(f"name the class too, as in {shorten(module)}:Scorer.")
        return model_place(info.context["folder"], name)

    @field_validator("keywords", mode="before")
    @classmethod
    def _read_keywords(cls, given: Any, info: ValidationInfo) -> Any:
        """A file's keywords become part of the campaign, so the manifest holds them."""
        if info.context is None or not isinstance(given, str | list):
            return given
        if isinstance(given, list):
            if not all(given):
                raise FormError('a keyword is empty. Put a hashtag in quotes, as in "#cats".')
            texts = all(isinstance(one, str) for one in given)
            if texts and (file_name := next(filter(_FILE_NAME.fullmatch, given), None)):
                raise FormError(f"'{shorten(file_name)}' is a file. Name one file, and no list.")
            return _keywords("\n".join(given), None) if texts else given
        if given.rstrip().endswith(","):
            raise FormError("this ends in a comma. Put it in quotes if it has a hashtag.")
        file = beside(info.context["folder"], given)
        if not (_FILE_NAME.fullmatch(given.strip()) or os.path.isfile(file)):  # noqa: PTH113
            return _keywords(given, None)
        with at_place():
            return _column(file) or _keywords(read_text(file, limit=limits.SMALL_TEXT_BYTES), file)

    def _found(self, beside_campaign: Path) -> Self:
        """With its code and the checksums of its data, from the first folder that has it."""
        module = str(self.name).partition(":")[0]
        if self.sources:
            return self.allowed_from(beside_campaign)
        for folder in (beside_campaign, Path.cwd()):
            if sources := own_code.sources_beside(folder, module):
                break
        else:
            folder = beside_campaign
        installed = None if sources else own_code.installed_digest(module)
        if not (sources or installed):
            raise InputError(
                f"scorer {self.name}: there is no module '{module}' beside the campaign, in the "
                "working folder or installed."
            )
        files = sorted(set(self._data_files(folder, sources)) - set(sources))
        if sum((folder / name).stat().st_size for name in files) > limits.SCORER_BYTES:
            raise InputError(
                f"scorer {self.name}: its data files are over the limit of "
                f"{limits.in_words(limits.SCORER_BYTES)}. Name a Hugging Face model with `model`, "
                "or install yours as a package."
            )
        checksums = {name: _checksum(folder / name) for name in files}
        stored = {"classifier": {"scorer": {"settings": self.settings, "sources": sources}}}
        if without_credentials(stored) != stored:
            raise InputError(
                f"scorer {self.name}: its code or settings hold a password or a token, and they "
                "are stored and published. Let it read that from an environment variable."
            )
        found = {"sources": sources, "checksums": checksums, "installed": installed}
        return self.model_copy(update=found).allowed_from(folder)

    def _data_files(self, folder: Path, sources: dict[str, str]) -> Iterator[str]:
        """Those in `files`, and those that a setting or a string in the code names."""
        for name in self.files:
            if not (inside := _files_at(folder, name)):
                raise InputError(f"scorer {self.name}: there is no file {name} inside {folder}.")
            yield from inside
        for text in texts_in(self.settings):
            # A plain word may be the name of a run's folder by chance.
            yield from _files_at(folder, text) if re.search(r"\w[./]", text) else ()
        for module, source in sources.items():
            for text in strings_in(source):
                for name in {text, f"{Path(module).parent}/{text}"}:
                    if re.search(r"\w\.\w+$", text) and os.path.isfile(folder / name):  # noqa: PTH113
                        yield from _files_at(folder, name)

    def allowed_from(self, folder: Path) -> Self:
        """The same scorer, which the user has asked to run. Its data files are in this folder."""
        allowed = self.model_copy()
        allowed._folder = folder
        return allowed

    @property
    def folder(self) -> Path | None:
        return self._folder

    @property
    def may_run(self) -> bool:
        return self.name is None or self._folder is not None

    def read_data(self) -> dict[str, bytes]:
        """The data files, as they were when the campaign was read. Raises InputError."""
        data = {}
        for name, checksum in self.checksums.items():
            assert self._folder
            if not (file := self._folder / name).is_file() or _checksum(file) != checksum:
                raise InputError(
                    f"scorer {self.name}: {file} is gone, or has changed since the run began. Put "
                    "it back."
                )
            data[name] = file.read_bytes()
        return data

    @property
    def title(self) -> str:
        """Its name in `scored_by`."""
        return self.name or self.model or "keywords"

    def fingerprint(self, topic: str | None) -> str:
        """Of all that decides its scores, apart from a model's weights. A class may ask for the
        topic."""
        deciding = self.model_dump(mode="json", exclude={"timeout_s", "files", "model", "revision"})
        text = json.dumps([deciding, self.name and topic], sort_keys=True)
        return hashlib.sha256(text.encode()).hexdigest()

    @property
    def described(self) -> str:
        """A sentence for the methods."""
        if self.keywords:
            listed = ", ".join(self.keywords[:30]) + ", …" * (len(self.keywords) > 30)
            number = counted(len(self.keywords), "keyword")
            return f"A post was on topic if its text matched a list of {number}: {listed}."
        if self.model:
            model = Path(self.model).name if Path(self.model).is_absolute() else self.model
            labels = " or ".join(f"'{label}'" for label in self.label)
            return f"The topic score was the probability that {model} gave to {labels}."
        settings = f", with its settings {', '.join(self.settings)}" if self.settings else ""
        return f"The topic scores came from the auditor's own scorer, {self.name}{settings}."

    @property
    def as_understood(self) -> list[str]:
        """A line that shows how the keywords were read, if there are any."""
        if not self.keywords:
            return []
        shown = [f'{"the phrase " * (" " in one)}"{one}"' for one in self.keywords[:_MOST_SHOWN]]
        more = ", …" * (len(self.keywords) > _MOST_SHOWN)
        return [f"Looking for {counted(len(self.keywords), 'keyword')}: {', '.join(shown)}{more}."]

    def is_mend_of(self, other: "ScorerChoice") -> bool:
        """Whether the two are one class with the same settings, whatever its code and data."""
        return bool(self.name) and (self.name, self.settings) == (other.name, other.settings)

    def changes_from(self, other: "ScorerChoice") -> list[str]:
        """The files of code or data in which the two differ."""
        now, then = (
            {**own.sources, **own.checksums, "its package": own.installed} for own in (self, other)
        )
        return sorted({name for name, _ in now.items() ^ then.items()})

    def not_for(self, own: str | None, other: str | None) -> str:
        which = "The keywords are" if self.keywords else f"The scorer {self.title} is"
        return f"{which} for '{own}', and '{other}' is left to the stock models."


def model_place(folder: Path, name: str) -> str:
    """A model's own folder, if a form in this `folder` names one. Or else its name on the hub."""
    local = beside(folder, name)
    is_local = name.startswith((".", "/", "~")) or (local / "config.json").is_file()
    return str(local.resolve()) if is_local else name


def is_judge(scorer: object) -> bool:
    """A judge only steers, so `scorer: judge` leaves the scores to the stock models."""
    return isinstance(scorer, str) and scorer.strip().casefold() == "judge"


def texts_in(value: JsonValue) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for part in value.values() if isinstance(value, dict) else value:
            yield from texts_in(part)


def strings_in(source: str) -> Iterator[str]:
    constants = (node for node in ast.walk(ast.parse(source)) if isinstance(node, ast.Constant))
    return (node.value for node in constants if isinstance(node.value, str))


def _files_at(folder: Path, name: str) -> list[str]:
    """The file of that name inside `folder`, or the files under the folder of that name."""
    path = Path(name)
    if path.is_absolute() or ".." in path.parts or not os.path.exists(folder / path):  # noqa: PTH110
        return []
    files = [folder / path, *(folder / path).rglob("*")]
    return [
        file.relative_to(folder).as_posix()
        for file in files
        if file.is_file()
        and not any(p.startswith((".", "__pycache__")) for p in file.relative_to(folder).parts)
    ]


def _checksum(file: Path) -> str:
    check_file(file, limits.SCORER_BYTES)
    with file.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()


def _column(file: Path) -> list[str] | None:
    """The keywords in a table's column `keyword`. None for a plain list."""
    if file.suffix.lower() not in (".csv", ".tsv", ".xlsx"):
        return None
    # Every phone's actor imports this module, and has no room for pyarrow.
    from farm.base.inputs.table import read_table

    try:
        cells = read_table(file, required=["keyword"]).texts("keyword")
    except InputError:
        if file.suffix.lower() == ".xlsx":
            raise
        return None
    return _keywords("\n".join(cells), None)


def _keywords(text: str, file: Path | None) -> list[str]:
    """The keywords in a text as people type it: on lines or with commas, quoted or in a list."""
    keywords: list[str] = []
    for number, line in enumerate(text.splitlines(), 1):
        cells = _SEPARATOR.split(_BULLET.sub("", _COMMENT.sub("", line).strip()))
        cells = [word for cell in cells if (word := " ".join(cell.split()).strip("\"'“”„‘’«»[] "))]
        if file and number == 1 and cells and cells[0].casefold().rstrip(":") in _HEADINGS:
            if len(cells) > 1:
                raise FormError(f"{file}: name the column of keywords `keyword`, in a .csv file.")
            continue
        for keyword in cells:
            try:
                pattern_of(keyword)
            except ScorerError as error:
                place = f"{file}, line {number}: " if file else ""
                raise FormError(f"{place}{shorten(str(error), 200)}.") from error
        keywords += cells
    if not keywords:
        raise FormError(f"{file}: it holds no keywords." if file else "there are no keywords.")
    return list(dict.fromkeys(keywords))


def scorer_options(options: dict[str, Any]) -> dict[str, Any]:
    """A command's options, with those about the scorer gathered as a campaign would give them."""
    options = dict(options)
    name, keywords = options.pop("scorer", None), options.pop("keywords", None)
    labels, settings = options.pop("scorer_label", []), options.pop("scorer_setting", [])
    if keywords is not None and len(keywords) == 1:
        [keywords] = keywords
    if name is not None and keywords is not None:
        raise InputError("Give either --scorer or --keywords.")
    if is_judge(name):
        raise InputError(
            "--scorer judge: as a scorer, a judge only steers a run. To have it read posts, "
            "`import` them and use `feedaudit judge`."
        )
    if name is None and (labels or settings):
        raise InputError(f"--scorer-{'label' if labels else 'setting'} needs --scorer.")
    if name is None:
        return options if keywords is None else options | {"scorer": {"keywords": keywords}}
    scorer = {"name" if ":" in name else "model": name, "label": labels}
    return options | {"scorer": scorer | {"settings": dict(map(_setting, settings))}}


def _setting(entry: str) -> tuple[str, Any]:
    """Its value is text, or a list of texts, as in a campaign file."""
    name, equals, value = entry.partition("=")
    try:
        if equals:
            listed = value.startswith(("[", "{"))
            return name.strip(), yaml.load(value, yaml.BaseLoader) if listed else value
    except yaml.YAMLError:
        pass
    raise InputError(f"--scorer-setting '{shorten(entry)}': write NAME=VALUE, as in cut=0.3.")
