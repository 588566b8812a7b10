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
PRIMARIES = {name: measure for name, measure in MEASURES.items() if measure.verdicts}
"""The measures that may be the primary outcome."""
