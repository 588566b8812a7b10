"""What a report says of an audit that no run can know: who did it, where, and why."""

from typing import Annotated

from pydantic import Field

from farm.base.inputs.form import Form

Text = Annotated[str, Field(min_length=1, max_length=4000)]


class About(Form):
    """An audit's circumstances, as free text. docs/report.md says what belongs in each key."""

    question: Text | None = None
    platform: Text | None = None
    country: Text | None = None
    language: Text | None = None
    auditor: Text | None = None
    interests: Text | None = None
    contact: Text | None = None
    population: Text | None = None
    preregistration: Text | None = None
    departures: Text | None = None
