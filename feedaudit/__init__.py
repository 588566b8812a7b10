"""Randomised audits of short-video recommenders, from Python.

Each function does what the command of its name does, and takes that command's options as keyword
arguments. It returns a `Result`, whose `to_dict()` equals the command's `--json`.

    import feedaudit

    table = feedaudit.steps("runs/pets")
    result = feedaudit.analyze("runs/pets", alpha=0.01)

Bad input raises `InputError`. Any other failure that has an explanation raises `FeedauditError`.
"""

try:
    from farm import api
except ImportError as error:
    raise ImportError(
        "feedaudit cannot import its package `farm`. If you have a module of that name, rename it."
    ) from error

from farm.api import Result
from farm.errors import FeedauditError, InputError
from feedaudit._child import in_child, in_child_if_shadowed

__all__ = [
    "FeedauditError",
    "InputError",
    "Result",
    "analyze",
    "classify",
    "compare",
    "export",
    "pathway",
    "rehearse",
    "report",
    "resume",
    "run",
    "steps",
    "teach",
]

analyze = in_child_if_shadowed(api.analyze)
classify = in_child_if_shadowed(api.classify)
compare = in_child_if_shadowed(api.compare)
export = in_child_if_shadowed(api.export)
pathway = in_child_if_shadowed(api.pathway)
rehearse = in_child_if_shadowed(api.rehearse)
report = in_child_if_shadowed(api.report)
steps = in_child_if_shadowed(api.steps)
teach = in_child_if_shadowed(api.teach)

resume = in_child(api.resume)
run = in_child(api.run)
