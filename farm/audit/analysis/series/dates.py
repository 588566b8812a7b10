"""When each audit of a series took place, and on which side of a named date."""

from collections.abc import Sequence
from datetime import date

import numpy as np

from farm.audit.analysis.provenance import Period, dates
from farm.base.errors import InputError

_MONTH_DAYS = 30


def middle_day(period: Period) -> date:
    day: date = (period[0] + (period[1] - period[0]) / 2).astype("datetime64[D]").item()
    return day


class Dates:
    """The audits' `periods`, in the series' order.

    An audit stands at its middle day. Unless all have one, and not all the same, `days` is None and
    they stand in the order given. `times` count from the first audit, in `per_days` days or else in
    audits. `sides` has 0 for an audit that ended before `since`, 1 for one that began on that day
    or later, and None for one that was going on.
    """

    def __init__(self, periods: Sequence[Period | None], since: date | None = None) -> None:
        self.periods, self.since = periods, since
        known = [period for period in periods if period]
        days = list(map(middle_day, known))
        self.days = days if len(known) == len(periods) and len(set(days)) > 1 else None
        self.times, self.per_days = np.arange(len(periods), dtype=float), None
        if self.days:
            elapsed = np.array([(day - min(days)).days for day in days])
            self.per_days = _MONTH_DAYS if elapsed.max() >= _MONTH_DAYS else 1
            self.times = elapsed / self.per_days
        self.sides = self._sides(known, since) if since else []

    def _sides(self, known: list[Period], since: date) -> list[int | None]:
        day = np.datetime64(since)
        sides = [1 if first >= day else 0 if last < day else None for first, last in known]
        for side, lacking in enumerate(("ended before", "began on or after")):
            if side not in sides:
                listed = "; ".join(dict.fromkeys(dates(period) or "" for period in known))
                raise InputError(f"--since: no audit {lacking} {since}. Their dates are {listed}.")
        return sides

    @property
    def each(self) -> str:
        """The trend's unit of time."""
        if self.per_days is None:
            return "from each audit to the next"
        return f"every {self.per_days} days" if self.per_days > 1 else "every day"

    def name(self, audit: int) -> str:
        return str(self.days[audit]) if self.days else f"audit {audit + 1}"
