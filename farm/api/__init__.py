"""The functions behind `import feedaudit` and the commands of the same names.

A function's signature also declares its command's options. Each imports what it needs when it is
called, so that importing this package is quick and loads none of `agents`, `classifiers`, `stats`.
"""

from farm.api.analysis import analyze, report
from farm.api.comparing import compare
from farm.api.data import export, steps
from farm.api.pathway import pathway
from farm.api.rehearsal import rehearse
from farm.api.result import Result
from farm.api.running import resume, run
from farm.api.scoring import classify, teach

__all__ = [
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
