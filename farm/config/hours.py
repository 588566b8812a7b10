"""The hours of the day in which a lab's phones may be used."""

import re
from dataclasses import dataclass
from datetime import datetime, time, timedelta
from zoneinfo import ZoneInfo, available_timezones

from farm.base.errors import shorten, suggest

_CLOCK = r"(\d{1,2})(?:[:.h](\d\d))? ?(am|pm)?"
_SPAN = re.compile(rf"{_CLOCK}\s*(?:[-–—]|to)\s*{_CLOCK}", re.I)


def zone_name(name: str) -> str:
    """The time zone's own spelling. Raises ValueError."""
    zones = {zone.casefold(): zone for zone in available_timezones()}
    wanted = name.strip().replace(" ", "_").casefold()
    if wanted in zones:
        return zones[wanted]
    cities = {zone.rpartition("/")[2]: spelt for zone, spelt in zones.items()}
    hint = suggest(wanted.rpartition("/")[2], cities)
    near = cities.get(hint.split("'")[1]) if hint.startswith("Did") else None
    raise ValueError(f"should be a name such as {near or 'Europe/Berlin'}, not '{shorten(name)}'.")


def parse_span(text: str) -> tuple[time, time]:
    """When the hours begin and end. Raises ValueError."""
    match = _SPAN.fullmatch(text.strip())
    problem = ValueError(f"should be two times such as 08:00-22:00, not '{shorten(text)}'.")
    if match is None or bool(match[3]) != bool(match[6]):
        raise problem
    times = []
    for hour, minute, half in (match.groups()[:3], match.groups()[3:]):
        hours, minutes = int(hour), int(minute or 0)
        if minutes > 59 or (hours, minutes) > ((12, 59) if half else (24, 0)):
            raise problem
        if half:
            hours = hours % 12 + (12 if half.lower() == "pm" else 0)
        times.append(time(hours % 24, minutes))
    return times[0], times[1]


@dataclass(frozen=True)
class Hours:
    """A lab's daily hours, over midnight if need be. If `begin` equals `end`, that is all day."""

    zone: str = "UTC"
    begin: time = time(0)
    end: time = time(0)

    def earliest(self, at: float, *, lasting_s: float) -> float:
        """The first moment from `at` on at which that much time fits. An opening always does."""
        if self.begin == self.end:
            return at
        zone = ZoneInfo(self.zone)
        day = datetime.fromtimestamp(at, zone).date() - timedelta(days=1)
        while True:
            closing_day = day + timedelta(days=self.end < self.begin)
            opens = datetime.combine(day, self.begin, zone).timestamp()
            closes = datetime.combine(closing_day, self.end, zone).timestamp()
            if at <= opens or at + lasting_s <= closes:
                return max(at, opens)
            day += timedelta(days=1)

    def upcoming(self, at: float) -> str:
        """The present or the next active hours, as a sentence."""
        if self.begin == self.end:
            return "Active at all hours"
        opens = self.earliest(at, lasting_s=1)
        if opens == at:
            return f"Active now, until {self.end:%H:%M} {self.zone}. Next from {self.begin:%H:%M}"
        day = f"{datetime.fromtimestamp(opens, ZoneInfo(self.zone)):%A}"
        return f"Next active on {day}, {self.begin:%H:%M}–{self.end:%H:%M} {self.zone}"

    def local(self, at: float) -> str:
        return f"{datetime.fromtimestamp(at, ZoneInfo(self.zone)):%Y-%m-%d %H:%M %Z}"
