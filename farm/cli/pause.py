"""feedaudit pause"""

from farm.cli.options import PhoneOption, RunArgument
from farm.terminal import say


def pause(run: RunArgument, phone: PhoneOption = None) -> None:
    """Park a run's phones, or one of them, after their present step, until `resume`."""
    from farm.run import control

    sessions = control.find_sessions(run, phone or [])
    control.pause(run, sessions)
    if sessions:
        accounts = ", ".join(assignment.account for assignment in sessions)
        say(f"Pausing {accounts}. The others go on, so they will see other hours.")
    else:
        say("Pausing: each phone finishes its step and parks.")
