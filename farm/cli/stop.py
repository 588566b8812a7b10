"""feedaudit stop"""

from farm.cli.options import PhoneOption, RunArgument
from farm.terminal import say


def stop(run: RunArgument, phone: PhoneOption = None) -> None:
    """Park the phones and end the run's process; or give one account up, and go on without it."""
    from farm.run import control

    if phone:
        sessions = control.find_sessions(run, phone)
        control.withdraw(run, sessions)
        say(
            *(f"Account {a.account} is given up, and counts as lost in {a.arm}." for a in sessions),
            "Its steps are kept. `feedaudit resume --phone` takes it back.",
        )
    elif control.stop(run):
        say("Stopped. `feedaudit resume` continues it.")
        if playing := ", ".join(control.unparked(run)):
            say(f"Press Home on {playing}: it could not be parked.")
    else:
        say(f"{run} was not running.")
