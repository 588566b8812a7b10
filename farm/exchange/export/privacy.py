"""What no export tells: who its creators are, the labs' phones, handles, hosts and folders, and
whatever its filters leave out."""

import hashlib
import json
import os
import re
import secrets
import unicodedata
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import cached_property, lru_cache, partial
from itertools import count, takewhile
from pathlib import Path
from typing import get_args

import pyarrow as pa
import pyarrow.compute as pc

from farm.audit.labels import store
from farm.base import files
from farm.base.errors import InputError, shorten
from farm.base.inputs.text import read_bytes, read_text
from farm.config.arms import Arm
from farm.config.digest import portable, portable_model
from farm.config.plan import Assignment
from farm.exchange.export.names import (
    NamePattern,
    all_bare_letters,
    bare_letters,
    plain_name,
    spellings,
)
from farm.store.columns import Privacy, in_schema, names_of, with_column
from farm.store.events import Event
from farm.store.manifest import Exported, Manifest
from farm.store.orders import OrderKind

# Any other event's detail may quote a screen or an error, and so name a phone or its owner,
# or may name the accounts of another study.
_HARMLESS_DETAILS = ("app_changed", *get_args(OrderKind), "set_up", "searched", "search_")
_PLAIN_WORD = re.compile(r"[A-Za-z]+[,:.]?|\d{1,5}")

_IDENTITIES = (Privacy.CREATOR, Privacy.SOUND, Privacy.POST, Privacy.ITEM)
# The same for everyone: an advertiser's name may be kept, and must not lead to a pseudonym.
_OWN_NAME = "[creator]"
_KEY_FILE = "export.key"
# `\w` lacks the combining marks and joiners that many scripts write within a word. Those past the
# first plane are slow to test, so they are looked for only after an at sign.
_MARKS = [char for char in map(chr, range(0x20000)) if unicodedata.category(char)[0] == "M"]
_WORD = r"\w\u200c\u200d" + "".join(mark for mark in _MARKS if mark <= "\uffff")
_HANDLE = _WORD + "".join(mark for mark in _MARKS if mark > "\uffff")
_NAMING = re.compile(
    r"(?P<link>(?:https?://|www\.)\S+|(?<![\w.@-])(?:[a-z0-9-]+\.)+[a-z]{2,6}/\S+)"
    rf"|(?P<mail>(?<![{_WORD}.+-])[{_WORD}.+-]+@(?:[a-z0-9-]+\.)+[a-z]{{2,}}\b)"
    rf"|[@＠](?P<user>[{_HANDLE}.]*[{_HANDLE}])"
    r"|(?P<post>(?<!\d)\d{19}(?!\d))",
    re.IGNORECASE,
)
# Arrow finds the few texts that could hold any of those far faster than `re` reads them all.
_MAY_NAME = r"(?i)[@＠/]|www\.|\d{19}"


class PrivacyFilter:
    """A filter that takes one run's phones, handles, hosts and folders out of what is exported."""

    def __init__(self, run: Path, manifest: Manifest, exported: Exported) -> None:
        self._run, self._manifest, self._exported = run, manifest, exported
        labs = [lab for lab in manifest.labs if not lab.virtual]
        known = [serial for lab in labs for serial in lab.serials()]
        known += [account.handle or "" for lab in labs for account in lab.roster()]
        self._private = {name.casefold() for name in known if name}
        self._hosts = {lab.adb.rpartition(":")[0].casefold() for lab in labs if lab.adb}

    def check_names(self) -> None:
        """The digest and the labels' sample rest on accounts' names, so none can be replaced."""
        for assignment in self._manifest.plan:
            for name in (assignment.account, *assignment.attributes.values()):
                if name.removeprefix("@").casefold() in self._private:
                    raise InputError(
                        f"{self._run}: the inventory calls an account, or one of its attributes, "
                        f"'{shorten(name)}', which is also a handle or a serial. An export cannot "
                        "leave that name out. Give --keep-names if it may be published."
                    )

    def steps(self, steps: pa.Table) -> pa.Table:
        exported = self._exported
        if not exported.text:
            steps = in_schema(steps.drop_columns(names_of(Privacy.TEXT)))
        if not (exported.text and exported.identities):
            steps = in_schema(steps.drop_columns(names_of(Privacy.PRIVATE)))
        steps = changed(steps, Privacy.ERROR, self._opening_words)
        steps = changed(steps, Privacy.MODEL, portable_model)
        if exported.identities:
            return steps
        return with_pseudonyms(steps, self._key, advertisers=exported.advertisers)

    @cached_property
    def _key(self) -> bytes:
        return run_key(self._run)

    def event(self, event: Event) -> Event:
        return event if event.kind.startswith(_HARMLESS_DETAILS) else replace(event, detail=None)

    def labels(self, public: Manifest) -> dict[str, str]:
        """The files of labels by name, for the export with that manifest."""
        names = (store.SAMPLE, store.ANSWERS, store.VALIDATION)
        paths = (self._run / store.FOLDER / name for name in names)
        texts = {path.name: self._portable(path) for path in paths if path.is_file()}
        if not (self._exported.narrows and store.SAMPLE in texts):
            return texts
        # The validation covers every account, so it goes.
        kept = {store.SAMPLE: (sample := json.loads(texts[store.SAMPLE]))}
        held = {assignment.account for assignment in public.sessions}
        sample["accounts"] = {name: own for name, own in sample["accounts"].items() if name in held}
        if store.ANSWERS in texts:
            codes = {drawn["code"] for own in sample["accounts"].values() for drawn in own["drawn"]}
            kept[store.ANSWERS] = answers = json.loads(texts[store.ANSWERS])
            answers["labels"] = [label for label in answers["labels"] if label["item"] in codes]
        return {name: json.dumps(stored, indent=1) for name, stored in kept.items()}

    def _portable(self, path: Path) -> str:
        """A file's text, without the folders of the models that it names."""
        # What a later format holds is unknown, so nothing could be taken out of it.
        store.read_stored(store.Stored, path)
        text, manifest = read_text(path, limit=2**28), self._manifest
        models = [model.name for model in manifest.models.values()]
        for model in (manifest.campaign.classifier.text_model, *models):
            for escaped in (True, False):
                name = json.dumps(model, ensure_ascii=escaped)
                text = text.replace(name, json.dumps(portable_model(model)))
        return text

    def manifest(self) -> Manifest:
        public = self._manifest.model_copy(deep=True)
        if detector := public.campaign.classifier.detector:
            public = public.with_detector(detector.withheld())
        public.kind, public.exported = "export", self._exported
        if not public.sessions:
            raise InputError(f"{self._run}: no account is in both such an arm and such a lab.")
        public.inventory, public.campaign_file, public.defaulted = None, None, []
        public.campaign = portable(public.campaign)
        public.plan = [a.model_copy(update={"serial": "", "handle": None}) for a in public.plan]
        for source in public.imported.sources if public.imported else ():
            source.name = None
        for model in public.models.values():
            model.name = portable_model(model.name)
        if self._exported.narrows:
            _narrow(public)
        return public

    def _opening_words(self, error: str) -> str:
        """An error up to its first word that could be an address, a path, an id or a name."""

        def harmless(word: str) -> bool:
            bare = word.rstrip(",:.").casefold()
            known = bare in self._private or bare in self._hosts
            return bool(_PLAIN_WORD.fullmatch(word)) and not known

        words = error.split()
        kept = list(takewhile(harmless, words))
        return " ".join(kept if kept == words else [*kept, "…"])


def _narrow(manifest: Manifest) -> None:
    """The study's digest is kept, though it can no longer be worked out from what is left."""
    campaign, plan = manifest.campaign, manifest.sessions
    sessions, labs = {a.session_id for a in plan}, {a.lab for a in plan}
    arms = {a.arm for a in plan}
    analysis = campaign.analysis
    if analysis.control not in arms:
        analysis = analysis.model_copy(update={"control": None})
    kept_arms = _kept_arms(campaign.arms, arms)
    manifest.campaign = campaign.model_copy(update={"arms": kept_arms, "analysis": analysis})
    if imported := manifest.imported:
        gone = _names(manifest.plan) - _names(plan)
        imported.notes = [note for note in imported.notes if not any(name in note for name in gone)]
    if manifest.declared:
        manifest.declared.study = manifest.declared.settings = None
    seeds = {"campaign", *(f"lab:{lab}" for lab in labs)}
    manifest.plan = plan
    manifest.part = manifest.part and [lab for lab in manifest.part if lab in labs]
    manifest.seeds = {name: seed for name, seed in manifest.seeds.items() if name in seeds}
    manifest.withdrawn = [name for name in manifest.withdrawn if name in sessions]
    manifest.app_versions = {s: v for s, v in manifest.app_versions.items() if s in sessions}


def _kept_arms(arms: dict[str, Arm], held: set[str]) -> dict[str, Arm]:
    """A placebo is defined by the arm whose rate it follows, so that stays under another name."""
    kept = {name: arm for name, arm in arms.items() if name in held}
    unused = (name for n in count(1) if (name := f"not exported {n}") not in arms)
    followed = dict.fromkeys(a.rate_of for a in kept.values() if a.rate_of)
    new = {name: next(unused) for name in followed if name not in held}
    for name, arm in kept.items():
        if arm.rate_of in new:
            kept[name] = arm.model_copy(update={"rate_of": new[arm.rate_of]})
    return kept | {new[name]: arms[name].model_copy(update={"queries": []}) for name in new}


def _names(plan: list[Assignment]) -> set[str]:
    return {name for a in plan for name in (a.account, a.lab, a.arm)}


def run_key(run: Path) -> bytes:
    """The run's own secret. It stays behind, so exports of one run agree and none can be undone."""
    path = run / _KEY_FILE
    if not path.exists():
        draft = run / f".{_KEY_FILE}.{os.getpid()}"
        try:
            draft.touch(mode=0o600)
            draft.write_text(secrets.token_hex(32))
            files.sync(draft)
        except OSError as error:
            raise InputError(
                f"{path}: the key to the pseudonyms cannot be stored ({error.strerror}). Export "
                "from a copy of the run that you can write to."
            ) from error
        # A link fails if another export has just made the key. Not every disk has links.
        with suppress(OSError):
            os.link(draft, path)
        draft.unlink() if path.exists() else draft.rename(path)
    key = read_bytes(path, limit=2**20).strip()
    if not re.fullmatch(rb"[0-9a-f]{64}", key):
        raise InputError(f"{path}: damaged. Restore it, or remove it to get new pseudonyms.")
    return key


def with_pseudonyms(steps: pa.Table, key: bytes, *, advertisers: bool) -> pa.Table:
    """With `advertisers`, an ad keeps its author's name.

    Its other pseudonyms then differ from those of the same sound or post outside an ad, which
    would tie that name to a creator's pseudonym.
    """
    keyed = hashlib.blake2b(key=key, digest_size=8)

    def pseudonym(kind: str, value: str) -> str:
        digest = keyed.copy()
        digest.update(f"{kind} {value}".encode())
        return f"{kind}_{digest.hexdigest()}"

    def in_text(match: re.Match[str]) -> str:
        """Mentions and links keep their form, so that scoring drops them as it did in the run."""
        if match["link"]:
            return f"https://{pseudonym('link', match['link'])}.invalid"
        if match["post"]:
            return pseudonym("post", match["post"])
        return "@" + pseudonym("user", (match["user"] or match["mail"]).casefold())

    masked = _without_own_names(steps)
    masked = changed(masked, Privacy.TEXT, partial(_NAMING.sub, in_text), only=_MAY_NAME)
    is_ad = pc.fill_null(pc.equal(steps["kind"], "ad"), False)
    for kind in _IDENTITIES:
        masked = changed(masked, kind, named := partial(pseudonym, kind))
        if advertisers:
            ads = steps if kind is Privacy.CREATOR else changed(masked, kind, named)
            for column in names_of(kind):
                masked = with_column(masked, column, pc.if_else(is_ad, ads[column], masked[column]))
    return masked


def _without_own_names(steps: pa.Table) -> pa.Table:
    """A creator's name in their own text would undo the pseudonym beside it."""
    authors, sounds = steps["author"].to_pylist(), steps["sound"].to_pylist()
    names = list(map(_names_of, authors, sounds))
    for column in names_of(Privacy.TEXT):
        if steps[column].null_count == len(steps):
            continue
        letters = all_bare_letters(steps[column])
        named = [
            row
            for row, (text, own) in enumerate(zip(letters, names, strict=True))
            if text is not None and any(core in text for core in own.values())
        ]
        if named:
            texts = steps[column].to_pylist()
            for row in named:
                texts[row] = _outside_mentions(NamePattern(names[row]), texts[row])
            steps = with_column(steps, column, texts)
    return steps


@lru_cache(maxsize=2**16)
def _names_of(author: str | None, sound: str | None) -> dict[str, str]:
    """Each spelling, with its letters alone."""
    forms = spellings(author, sound) if author and plain_name(author) else ()
    return {name: bare_letters(name) for name in forms}


def _outside_mentions(name: NamePattern, text: str) -> str:
    """Mentions and links get pseudonyms of their own, which must agree between posts."""
    parts, end = [], 0
    for match in _NAMING.finditer(text):
        parts += [name.sub(_OWN_NAME, text[end : match.start()]), match[0]]
        end = match.end()
    return "".join([*parts, name.sub(_OWN_NAME, text[end:])])


def changed(
    steps: pa.Table, privacy: Privacy, change: Callable[[str], str], *, only: str | None = None
) -> pa.Table:
    """In the columns of that class, change each distinct text once, or those that match `only`."""
    for column in (name for name in names_of(privacy) if steps[name].null_count < len(steps)):
        encoded = steps[column].combine_chunks().dictionary_encode()
        texts = encoded.dictionary
        chosen = pc.match_substring_regex(texts, only) if only else None
        some = texts if chosen is None else texts.filter(chosen)
        new = pa.array(list(map(change, some.to_pylist())), pa.string())
        texts = new if chosen is None else pc.replace_with_mask(texts, chosen, new)
        steps = with_column(steps, column, texts.take(encoded.indices))
    return steps
