"""What no export tells: who its creators are, the labs' phones, handles, hosts and folders, and
whatever its filters leave out."""

import hashlib
import json
import re
import secrets
from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import cache, cached_property, partial
from itertools import count
from pathlib import Path
from typing import Any, get_args

import pyarrow as pa
import pyarrow.compute as pc

from farm.audit.labels import store
from farm.audit.labels.results import Validation, without_accounts
from farm.base import files
from farm.base.errors import InputError, shorten
from farm.base.inputs import limits
from farm.base.inputs.text import read_bytes, read_text
from farm.config.arms import Arm
from farm.config.digest import portable, portable_model, study_digest
from farm.config.items import HIDDEN, MUTED, NOT_COPIED, SILENT, is_refusal
from farm.config.plan import Assignment
from farm.store.columns import Privacy, in_schema, names_of, with_column
from farm.store.events import Event
from farm.store.manifest import Exported, Manifest
from farm.store.masking import Masking, numbered
from farm.store.orders import OrderKind
from farm.store.steps.dataset import open_dataset

# Any other event's detail may quote a screen or an error, and so name a phone or its owner,
# or may name the accounts of another study.
_HARMLESS_DETAILS = ("app_changed", *get_args(OrderKind))
_IDENTITIES = (Privacy.CREATOR, Privacy.SOUND, Privacy.POST, Privacy.ITEM)
_KEY_FILE, _KEY_LOCK, _WAIT_S = "export.key", ".export.lock", 30
_FOLDER_OF_A_MODEL = re.compile(r"(^|: | \+ )/(?:(?! \+ |; ).)*/")


class PrivacyFilter:
    """A filter that takes out of one run all that its export must not tell.

    With `names`, accounts and units keep names that may be handles or serials.
    """

    def __init__(self, run: Path, manifest: Manifest, exported: Exported, *, names: bool) -> None:
        self._run, self._manifest, self._exported = run, manifest, exported
        labs = [lab for lab in manifest.labs if not lab.virtual]
        known = [serial for lab in labs for serial in lab.serials()]
        known += [account.handle or "" for lab in labs for account in lab.roster()]
        self._private = {name.casefold() for name in known if name}
        queries = (query for arm in manifest.campaign.arms.values() for query in arm.queries)
        self._declared = {*queries, *manifest.campaign.set_up}

        units = {assignment.unit for assignment in manifest.plan if assignment.unit}
        self._units = {unit: unit for unit in units} if names else numbered("unit", units)
        self._accounts: dict[str, str] = {}
        if not names:
            self._check_names()
            # Nothing says which of another tool's names are serials or handles.
            if manifest.imported:
                self._accounts = numbered("account", {a.account for a in manifest.plan})

    def _check_names(self) -> None:
        """A run's declared digest rests on its accounts' names, so none can be replaced."""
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
        steps = _changed(steps, names_of(Privacy.UNIT), self._units.get)
        if self._accounts:
            steps = _changed(steps, ["account"], self._accounts.get)
        steps = _changed(steps, names_of(Privacy.ERROR), _kind_of_error)
        steps = _changed(steps, names_of(Privacy.MODEL), partial(_FOLDER_OF_A_MODEL.sub, r"\1./"))
        if not exported.identities:
            return self._with_pseudonyms(self._masked(steps))
        # A fingerprint would confirm a guess at the caption.
        return steps if exported.text else self._replaced(steps, Privacy.ITEM)

    def _masked(self, steps: pa.Table) -> pa.Table:
        for column in names_of(Privacy.TEXT):
            if steps[column].null_count < len(steps):
                mask = cache(self._masking.text)
                posts = zip(
                    *(steps[n].to_pylist() for n in (column, "author", "sound")), strict=True
                )
                steps = with_column(steps, column, [post[0] and mask(*post) for post in posts])
        return steps

    @cached_property
    def _masking(self) -> Masking:
        return Masking(open_dataset(self._run), self._in_text)

    def _in_text(self, kind: str, written: str) -> str:
        """Mentions and links keep their form, so that scoring drops them as it did in the run."""
        name = self._pseudonym(kind, written.casefold() if kind == "user" else written)
        return {"user": f"@{name}", "link": f"https://{name}.invalid"}.get(kind, name)

    def _with_pseudonyms(self, steps: pa.Table) -> pa.Table:
        """With `advertisers`, an ad keeps its author's name.

        Its other pseudonyms then differ from those of the same sound or post outside an ad, which
        would tie that name to a creator's pseudonym.
        """
        masked, is_ad = steps, pc.fill_null(pc.equal(steps["kind"], "ad"), False)
        for kind in _IDENTITIES:
            masked = self._replaced(masked, kind)
            if self._exported.advertisers:
                ads = steps if kind is Privacy.CREATOR else self._replaced(masked, kind)
                for name in names_of(kind):
                    masked = with_column(masked, name, pc.if_else(is_ad, ads[name], masked[name]))
        return masked

    def _replaced(self, steps: pa.Table, kind: Privacy) -> pa.Table:
        return _changed(steps, names_of(kind), partial(self._pseudonym, kind))

    def _pseudonym(self, kind: str, value: str) -> str:
        digest = self._keyed.copy()
        digest.update(f"{kind} {value}".encode())
        return f"{kind}_{digest.hexdigest()}"

    @cached_property
    def _keyed(self) -> hashlib.blake2b:
        return hashlib.blake2b(key=run_key(self._run), digest_size=8)

    def event(self, event: Event) -> Event:
        harmless = event.kind in _HARMLESS_DETAILS or event.detail in self._declared
        return event if harmless else replace(event, detail=None)

    def labels(self, public: Manifest) -> dict[str, str]:
        """The files of labels by name, for the export with that manifest."""
        kinds: dict[str, type[store.Stored]] = {
            store.SAMPLE: store.Sample,
            store.ANSWERS: store.Answers,
            store.VALIDATION: Validation,
        }
        paths = {self._run / store.FOLDER / name: kind for name, kind in kinds.items()}
        # What a later format holds is unknown, so nothing could be taken out of it.
        kept = {p.name: self._portable(p) for p in paths if store.read_stored(paths[p], p)}
        if not kept:
            return {}
        if (sample := kept.get(store.SAMPLE)) and self._accounts:
            sample["run"] = store.run_key(public)
            sample["accounts"] = {self._accounts[n]: own for n, own in sample["accounts"].items()}
        if (validation := kept.get(store.VALIDATION)) and self._accounts:
            validation["notes"] = without_accounts(validation["notes"])
        if sample and self._exported.narrows:
            # The validation covers every account, so it goes.
            kept.pop(store.VALIDATION, None)
            held = {assignment.account for assignment in public.sessions}
            sample["accounts"] = {n: own for n, own in sample["accounts"].items() if n in held}
            codes = {drawn["code"] for own in sample["accounts"].values() for drawn in own["drawn"]}
            answers = kept.get(store.ANSWERS, {})
            for key in answers.keys() & {"labels", "replaced", "set_aside"}:
                answers[key] = [label for label in answers[key] if label["item"] in codes]
        books = store.read_codebooks(self._run, self._manifest).versions
        shown = {v: book.without_quotes(self._hides_quote) for v, book in books.items()}
        kept[store.CODEBOOKS] = store.Codebooks(versions=shown).model_dump(mode="json")
        return {n: json.dumps(own, indent=1, ensure_ascii=False) + "\n" for n, own in kept.items()}

    def _hides_quote(self, _: str) -> bool:
        """A codebook's examples may be from anywhere, so the names in them cannot be masked."""
        return not (self._exported.text and self._exported.identities)

    def _portable(self, path: Path) -> Any:
        """A file's JSON, without the folders of the models that it names."""
        text, manifest = read_text(path, limit=limits.JSON_BYTES), self._manifest
        models = [model.name for model in manifest.models.values()]
        for model in (manifest.campaign.classifier.text_model, *models):
            for escaped in (True, False):
                name = json.dumps(model, ensure_ascii=escaped)
                text = text.replace(name, json.dumps(portable_model(model)))
        return json.loads(text)

    def manifest(self) -> Manifest:
        public = self._manifest.model_copy(deep=True)
        public.kind, public.exported = "export", self._exported
        if detector := public.campaign.classifier.detector:
            public = public.with_detector(detector.withheld())
        public = public.without_credentials().without_quotes(self._hides_quote)
        if not public.sessions:
            raise InputError(f"{self._run}: no account is in both such an arm and such a lab.")
        public.inventory = public.inventory_file = public.campaign_file = None
        public.scorer_folder = None
        public.defaulted = []
        public.campaign = portable(public.campaign)
        public.plan = [
            a.model_copy(
                update={"serial": "", "handle": None, "unit": self._units.get(a.unit or "")}
            )
            for a in public.plan
        ]
        for source in public.imported.sources if public.imported else ():
            # A file's checksum would confirm a guess at its text, or at whose file it is.
            source.name, source.sha256 = None, source.sha256 if self._exported.text else None
            if not (self._exported.text and self._exported.identities):
                source.other_columns = []
        if new := self._accounts:
            # Nobody declared an import's digest, and the old one would confirm a guess at a name.
            public.plan = [a.model_copy(update={"account": new[a.account]}) for a in public.plan]
            public.digest, public.declared = study_digest(public.campaign, public.plan), None
        for model in public.models.values():
            model.name = portable_model(model.name)
        if self._exported.narrows:
            _narrow(public)
        return public


def _kind_of_error(error: str) -> str:
    """All that an analysis asks of an error. Its own words could quote a post, a path or a host."""
    if error.startswith(NOT_COPIED):
        return NOT_COPIED
    if error in (HIDDEN, MUTED, SILENT) or re.fullmatch(r"HTTP \d{3}", error):
        return error
    return "the request failed" if is_refusal(error) else error and "an error"


def _narrow(manifest: Manifest) -> None:
    """The study's digest is kept, though it can no longer be worked out from what is left."""
    campaign, plan = manifest.campaign, manifest.sessions
    sessions, labs = {a.session_id for a in plan}, {a.lab for a in plan}
    arms = {a.arm for a in plan}
    analysis = campaign.analysis
    if analysis.control not in arms:
        analysis = analysis.model_copy(update={"control": None})
    kept_arms = _kept_arms(campaign.arms, arms)
    factors = campaign.factors if arms == campaign.arms.keys() else []
    changes = {"arms": kept_arms, "analysis": analysis, "factors": factors}
    manifest.campaign = campaign.model_copy(update=changes)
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
        try:
            with files.take_lock(run / _KEY_LOCK, f"{path}: it is being made.", wait_s=_WAIT_S):
                if not path.exists():
                    files.write_text(path, secrets.token_hex(32))
        except OSError as error:
            raise InputError(
                f"{path}: the key to the pseudonyms cannot be stored ({error.strerror}). Export "
                "from a copy of the run that you can write to."
            ) from error
    key = read_bytes(path, limit=limits.SMALL_TEXT_BYTES).strip()
    if not re.fullmatch(rb"[0-9a-f]{64}", key):
        raise InputError(f"{path}: damaged. Restore it, or remove it to get new pseudonyms.")
    return key


def _changed(
    steps: pa.Table, columns: Iterable[str], change: Callable[[str], str | None]
) -> pa.Table:
    """In those columns, change each distinct text once."""
    for column in (name for name in columns if steps[name].null_count < len(steps)):
        encoded = steps[column].combine_chunks().dictionary_encode()
        texts = pa.array(list(map(change, encoded.dictionary.to_pylist())), pa.string())
        steps = with_column(steps, column, texts.take(encoded.indices))
    return steps
