"""The protections that the apps give a teen's account: an hour a day, and none at night."""

from datetime import datetime
from zoneinfo import ZoneInfo

_DAILY_S = 3600
_NIGHT_FROM, _NIGHT_UNTIL = 22, 6


class TeenProtection:
    def __init__(self, zone: ZoneInfo) -> None:
        self._zone = zone
        self.day = 0
        self.used_s = 0.0

    def use(self, seconds: float, until: float) -> None:
        day = datetime.fromtimestamp(until, self._zone).toordinal()
        self.used_s = seconds + self.used_s if day == self.day else seconds
        self.day = day

    def screen(self, now: float) -> str | None:
        """The screen that is due, if any."""
        local = datetime.fromtimestamp(now, self._zone)
        if not _NIGHT_UNTIL <= local.hour < _NIGHT_FROM:
            return "wellbeing"
        return "limit" if local.toordinal() == self.day and self.used_s >= _DAILY_S else None
