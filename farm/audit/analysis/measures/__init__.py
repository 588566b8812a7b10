"""Every measure, in the order of the output. Analysis, `plan` and all reports loop over these."""

from importlib import import_module
from typing import Any

from farm.audit.analysis.measure import Measure

_MODULES = (
    "confirmed",
    "judged",
    "amplification",
    "difference",
    "groups",
    "interaction",
    "speed",
    "leaving",
    "sentiment",
    "robustness",
    "ads",
    "variety",
    "onset",
)

MEASURES: dict[str, Measure[Any]] = {
    declared.name: declared
    for name in _MODULES
    for declared in vars(import_module(f"{__name__}.{name}")).values()
    if isinstance(declared, Measure)
}
PRIMARIES = {name: own for name, own in MEASURES.items() if own.verdicts and "own" in own.scopes}
"""The measures that may be the primary outcome."""
