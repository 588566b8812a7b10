"""Carrying the erasures of any part of a merge over to all of it."""

import json
from collections import defaultdict
from collections.abc import Mapping, Set
from datetime import datetime
from itertools import chain
from pathlib import Path

from farm.exchange.erasing.creator import Creators, Values, without_erasable
from farm.exchange.erasing.erase import as_carried
from farm.exchange.erasing.erased_list import ErasedCreator, read_erased
from farm.exchange.erasing.eraser import Eraser, stem
from farm.exchange.erasing.spellings import fold_name
from farm.store.manifest import STAND_IN, Manifest
from farm.store.migrate import upgrade_record
from farm.store.staged import Change


class CarriedErasures:
    """What some runs have erased, as their lists say and as their copies of one journal show."""

    def __init__(self, manifests: Mapping[Path, Manifest]) -> None:
        self._manifests = manifests
        self._aliases: dict[str, str] = {}
        self._names, self._screens = set[str](), set[str]()

    def explain(self, lines: list[bytes], others: list[bytes]) -> bool:
        """Whether two copies of a journal differ only by erasures, as far as both go."""
        for pair in zip(lines, others, strict=False):
            if pair[0] != pair[1]:
                one, other = (upgrade_record(json.loads(line)) for line in pair)
                if without_erasable(one) != without_erasable(other) or not self._learn(one, other):
                    return False
        return True

    def _learn(self, one: Values, other: Values) -> bool:
        self._screens.update(map(stem, {*one.get("files", ())} ^ {*other.get("files", ())}))
        for key in ("author", "fingerprint"):
            if len(values := {one.get(key) or "", other.get(key) or ""}) == 1:
                continue
            if not (stand_ins := sorted(filter(STAND_IN.fullmatch, values))):
                return False
            (value,) = values - {stand_ins[0]}
            self._aliases[fold_name(value)] = stand_ins[0]
            if key == "author" and len(stand_ins) == 1:
                self._names.add(value)
        return True

    def close(self, change: Change, manifest: Manifest, sources: Set[Path]) -> Manifest:
        """Erase from the merge that `change` holds, whose records come from `sources`."""
        listed: dict[datetime, ErasedCreator] = {}
        for one in (one for run in self._manifests for one in read_erased(run)):
            listed.setdefault(one.time, one).join(one)
        self._unify(list(listed.values()))
        creators = Creators(manifest, list(listed.values()), self._aliases)
        for name in sorted(self._names):
            creators.add(name)
        every = (erasure for part in self._manifests.values() for erasure in part.erasures)
        known = {erasure.time: erasure for erasure in sorted(every, key=lambda one: one.partial)}
        unlisted, learnt = sorted(known.keys() - listed.keys()), creators.listed[len(listed) :]
        for one, time in zip(learnt, unlisted, strict=True) if len(learnt) == len(unlisted) else ():
            one.time = time
        times = [{erasure.time for erasure in self._manifests[run].erasures} for run in sources]
        lacked = [erasure for time, erasure in known.items() if any(time not in t for t in times)]
        known |= {erasure.time: erasure for erasure in as_carried(lacked, creators.listed)}
        manifest = manifest.model_copy(update={"erasures": list(known.values())})
        eraser = Eraser(change, self._with_common_words(manifest), creators)
        if eraser.stage(self._screens).finds_anything:
            eraser.clear_cache()
        return eraser.close("merged")

    def _unify(self, listed: list[ErasedCreator]) -> None:
        """Parts that each erased a creator gave them, and each of their posts, two stand-ins."""
        alike = defaultdict(set)
        for shared, stand_in in chain(*(one.stand_ins.items() for one in listed)):
            alike[shared].add(stand_in)
        for first, *others in map(sorted, alike.values()):
            self._aliases |= dict.fromkeys(others, first)

    def _with_common_words(self, manifest: Manifest) -> Manifest:
        """Its detector has no word that any part has erased."""
        if (detector := manifest.campaign.classifier.detector) is None:
            return manifest
        others = (part.campaign.classifier.detector for part in self._manifests.values())
        kept = detector.words.intersection(*(other.words for other in others if other))
        return manifest.with_detector(detector.without(detector.words - kept))
