"""`erase`: a run without one creator's name, words, pictures and embeddings."""

from collections.abc import Iterable, Sequence
from contextlib import nullcontext
from pathlib import Path

from farm.base.errors import FeedauditError, InputError, shorten
from farm.exchange.erasing.creator import Creators
from farm.exchange.erasing.erased_list import ErasedCreator, read_erased
from farm.exchange.erasing.eraser import Eraser
from farm.exchange.erasing.findings import Erased
from farm.exchange.erasing.spellings import fold_name
from farm.store.folder import RunFolder
from farm.store.manifest import Erasure, Manifest, read_manifest
from farm.store.seal import check_sources
from farm.store.staged import Change, staged_change
from farm.store.steps.dataset import ADVICE, check_integrity

_EMPTY = "--creator or --handle is empty. Give a name, as the steps have it."
# A run that ends while a judge reads it must still carry out its erasures.
_JUDGE_WAIT_S = 7 * 86_400


class _NothingToEraseError(Exception):
    """Ends a staged change with nothing changed."""


def erase_creator(
    run: Path, name: str, *, handles: Sequence[str] = (), bare: bool = False, agreed: bool
) -> Erased:
    """Unless `agreed`, this changes nothing, and tells what it would do.

    With `bare`, the name also goes where it may be an ordinary word.
    """
    if not all(map(fold_name, (name, *handles))):
        raise InputError(_EMPTY)
    if read_manifest(run).kind == "export":
        raise InputError(f"{run}: this is an export. Erase from its run, and export that again.")
    folder = RunFolder(run)
    with (
        folder.lock() if agreed else nullcontext(),
        folder.judge_lock() if agreed else nullcontext(),
    ):
        manifest = read_manifest(run)
        if failure := check_integrity(run, manifest).failure:
            raise FeedauditError(f"{run}: nothing was erased. {failure} {ADVICE}")
        check_sources(folder, manifest)
        creators = Creators(manifest, recorded := read_erased(run))
        listed = creators.add(name, handles, bare=bare)
        is_new = len(creators.listed) > len(recorded)
        creators.sought = [] if is_new else [listed]
        unwritten = nullcontext(Change(run, run / ".no-draft"))
        try:
            with staged_change(run) if agreed else unwritten as change:
                eraser = Eraser(change, manifest, creators, preview=not agreed)
                erased = eraser.stage()
                if is_new:
                    _check_known(run, manifest, name, creators.authors, erased)
                eraser.clear_cache()
                if not agreed or not (erased.finds_anything or creators.listed != recorded):
                    raise _NothingToEraseError
                eraser.close("erased")
        except _NothingToEraseError:
            return erased
    erased.final_hash = check_integrity(run, read_manifest(run)).final_hash
    return erased


def erase_again(run: Path, *, has_grown: bool) -> None:
    """Take the erased creators out of a finished run's later steps. The caller holds its lock."""
    manifest, recorded = read_manifest(run), read_erased(run)
    erasures = as_carried(manifest.erasures, recorded) if has_grown else manifest.erasures
    if not recorded and erasures == manifest.erasures:
        return
    noted = manifest.model_copy(update={"erasures": erasures})
    try:
        with RunFolder(run).judge_lock(_JUDGE_WAIT_S), staged_change(run) as change:
            eraser = Eraser(change, noted, Creators(manifest, recorded))
            if not eraser.stage().finds_anything and noted == manifest:
                raise _NothingToEraseError
            eraser.clear_cache()
            eraser.close("erased")
    except _NothingToEraseError:
        return


def as_carried(erasures: Iterable[Erasure], listed: Iterable[ErasedCreator]) -> list[Erasure]:
    """For a run that gains steps. An erasure that is not in its list cannot be applied to those."""
    times = {one.time for one in listed}
    return [e if e.time in times else e.model_copy(update={"partial": True}) for e in erasures]


def _check_known(
    run: Path, manifest: Manifest, name: str, authors: Iterable[str], erased: Erased
) -> None:
    """Someone whom other posts only mention can be erased, unless the name looks like a slip."""

    def letters(text: str) -> str:
        return "".join(filter(str.isalnum, fold_name(text)))

    if fold_name(name) in map(fold_name, authors):
        return
    if fold_name(name) == "@":
        raise InputError(_EMPTY)
    near = sorted(author for author in authors if letters(author) == letters(name) != "")
    if erased.mentions and not near:
        return
    advice = "Give the name as the steps' column `author` has it."
    if near:
        advice = f"Did you mean '{shorten(near[0])}'?"
    elif manifest.erasures:
        advice += " It may have been erased already."
    raise InputError(
        f"{run}: no step has the creator '{shorten(name)}', so nothing was changed. {advice}"
    )
