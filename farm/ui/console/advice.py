"""Why a phone or a lab has stopped, and what to do, for someone who has never seen feedaudit."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Advice:
    """`quoted` says that the run's own reason can be shown, since it never tells the arm."""

    cause: str
    todo: tuple[str, ...]
    quoted: bool = False

    @property
    def hands_off(self) -> bool:
        """Whether it is a matter for the person in charge, which no button mends."""
        return TELL in self.todo


_OPEN = "Find the phone with this serial number, and open the app on it."
_LEAVE = "Put the phone down as soon as you see a video. Do not like or swipe anything."
TELL = "Tell the person in charge of the study."

PHONES = {
    "banned": Advice(
        "The app has suspended or disabled this account.",
        ("Leave the phone as it is. Do not appeal, sign out or make another account.", TELL),
    ),
    "challenge": Advice(
        "The app asks for proof that a person is using it.",
        (
            _OPEN,
            "If it is a puzzle, solve it yourself. If it asks for a selfie, an identity document "
            "or a phone number, give none, and tell the person in charge of the study.",
            _LEAVE,
        ),
    ),
    "age_check": Advice(
        "The app asks for the account's age.",
        ("Do not answer, since the age is part of the study.", TELL),
    ),
    "login": Advice(
        "The app has signed the account out.",
        (_OPEN, "Sign in to the account that is named here, and to no other.", _LEAVE),
    ),
    "switch": Advice(
        "The phone needs another account to be signed in.",
        (_OPEN, "Sign in to the account that is named here.", "Leave its profile page open."),
        quoted=True,
    ),
    "limit": Advice(
        "The app says that the account has reached a time limit.",
        ("Do not lift the limit. The phone tries again every hour by itself.",),
    ),
    "wellbeing": Advice(
        "The app asks the account to take a break.",
        ("Leave the reminder alone. The phone tries again every hour by itself.",),
    ),
    "unknown": Advice(
        "The app shows a screen that feedaudit does not know, or its videos do not move on.",
        (
            _OPEN,
            "If it only offers a feature, close it. If it is about the account, a code, an age, "
            "an agreement or a setting, ask the person in charge of the study first.",
            _LEAVE,
        ),
    ),
    "unreadable": Advice(
        "feedaudit can no longer read the captions. The app has probably changed its looks.",
        ("You cannot mend this on the phone.", TELL),
    ),
    "no_bookmarks": Advice(
        "The study needs bookmarks, and this version of the app shows no button for them.",
        ("You cannot mend this on the phone.", TELL),
    ),
    "unconfirmed": Advice(
        "The app was updated, and nobody has checked the new version.",
        (TELL, "They need to run “feedaudit confirm” on a spare phone."),
        quoted=True,
    ),
    "quarantine": Advice(
        "The phone does not answer.",
        (
            "Check that it is switched on and unlocked, and plug its cable in again.",
            "If it asks whether to allow USB debugging, allow it.",
            "Then press Try again.",
        ),
    ),
    "locked": Advice(
        "The phone is locked.",
        ("Unlock it, and choose None under Settings > Security > Screen lock.",),
    ),
    "muted": Advice(
        "The phone is muted, so its videos cannot be heard.",
        ("Turn its media volume up. It then goes on by itself within seconds.",),
    ),
    "silent": Advice(
        "The phone's volume is up, but many videos in a row had no sound.",
        (_OPEN, "Turn the sound on in the app, and press Home.", "Then press Try again."),
    ),
    "exposed": Advice(
        "Anyone on the network could control this phone, so it has been stopped.",
        (TELL, "They need to move it to a network that keeps its devices apart."),
        quoted=True,
    ),
    "rest": Advice(
        "The phone is too warm, or its battery is low.",
        ("It goes on by itself. If this lasts, check its cable and give it more air.",),
        quoted=True,
    ),
    "stopped": Advice(
        "An error has stopped this account.",
        ("Press Try again.", "If it stops again, tell the person in charge of the study."),
    ),
    "stalled": Advice(
        "The phone should be taking steps, and is not.",
        (
            "Check that it is switched on, and that its cable is in.",
            "If this lasts, tell the person in charge of the study.",
        ),
    ),
    "unparked": Advice(
        "A video may still be playing on this phone.",
        ("Find the phone with this serial number, and press Home on it.",),
    ),
    "skip_only": Advice(
        "The phone only swipes, because nobody has checked this version of the app.",
        (TELL, "They need to run “feedaudit confirm” on a spare phone."),
    ),
}
OTHER = Advice("The phone is on hold.", (TELL,))

_CLOSED = "Until then, do not open the app, because nothing would stop its videos."
_WAIT = f"Wait until the run is at work again. {_CLOSED}"
FIRST = {
    "interrupted": f"Resume first: the run is not running. {_CLOSED}",
    "paused": "Resume first: this phone is paused.",
    **dict.fromkeys(("starting", "stopping", "unresponsive"), _WAIT),
}
"""What takes the place of a phone's advice, by the state that keeps it from being followed."""
