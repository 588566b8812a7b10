"""The functions behind `import feedaudit` and the commands of the same names.

A function's signature also declares its command's options. Each imports what it needs when it is
called, so that importing this package is quick and loads none of `agents`, `classifiers`, `stats`.
"""

# mypy: implicit-reexport

from farm.ui.api.analysis import analyze, compare, pathway, report
from farm.ui.api.cluster import cluster_join, cluster_start, cluster_status, cluster_stop
from farm.ui.api.data import export, import_, merge, verify
from farm.ui.api.erasing import erase
from farm.ui.api.judging import judge
from farm.ui.api.labelling import label, validate
from farm.ui.api.phones import confirm, doctor, init, screen
from farm.ui.api.planning import freeze, plan, rehearse
from farm.ui.api.running import console, demo, pause, resume, run, status, stop
from farm.ui.api.scoring import classify, teach
from farm.ui.api.trial import bundle, replay, trial

COMMANDS = {
    "Prepare": (demo, init, confirm, trial, doctor, plan, rehearse),
    "Mend": (screen, bundle, replay),
    "Run": (run, status, console, pause, resume, stop, verify, merge, freeze),
    "Score": (classify, judge, label, validate, teach),
    "Conclude": (analyze, report, compare, pathway, export, erase, import_),
}
"""The functions that are commands, under their headings in `feedaudit --help`."""
CLUSTER_COMMANDS = (cluster_start, cluster_join, cluster_status, cluster_stop)
