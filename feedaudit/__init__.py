"""Randomised audits of short-video recommenders, from Python.

Each function does what the command of its name does, and takes that command's options as keyword
arguments. It returns a `Result`, whose `to_dict()` equals the command's `--json`.

    import feedaudit

    table = feedaudit.steps("runs/pets")
    result = feedaudit.analyze("runs/pets", alpha=0.01)

Bad input raises `InputError`. Any other failure that has an explanation raises `FeedauditError`.
"""

try:
    from farm.ui import api
except ImportError as error:
    raise ImportError(
        "feedaudit cannot import its package `farm`. If you have a module of that name, rename it."
    ) from error

from farm.base.errors import FeedauditError, InputError
from farm.ui.api.result import Result
from feedaudit._child import public

__all__ = ["FeedauditError", "InputError", "Result", "steps"]
__all__ += [function.__name__ for group in api.COMMANDS.values() for function in group]
__all__ += [function.__name__ for function in api.CLUSTER_COMMANDS]

analyze = public(api.analyze)
bundle = public(api.bundle)
classify = public(api.classify)
cluster_status = public(api.cluster_status)
cluster_stop = public(api.cluster_stop)
compare = public(api.compare)
doctor = public(api.doctor)
erase = public(api.erase)
export = public(api.export)
freeze = public(api.freeze)
import_ = public(api.import_)
init = public(api.init)
judge = public(api.judge)
label = public(api.label)
merge = public(api.merge)
pathway = public(api.pathway)
pause = public(api.pause)
plan = public(api.plan)
rehearse = public(api.rehearse)
replay = public(api.replay)
report = public(api.report)
screen = public(api.screen)
status = public(api.status)
steps = public(api.data.steps)
stop = public(api.stop)
teach = public(api.teach)
trial = public(api.trial)
validate = public(api.validate)
verify = public(api.verify)

# These start Ray or handle signals.
cluster_join = public(api.cluster_join, in_child=True)
cluster_start = public(api.cluster_start, in_child=True)
console = public(api.console, in_child=True)
demo = public(api.demo, in_child=True)
resume = public(api.resume, in_child=True)
run = public(api.run, in_child=True)

# This one reads the caller's keyboard, and imports no package that the caller could shadow.
confirm = public(api.confirm, in_child=False)
