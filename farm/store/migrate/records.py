"""Journal records of earlier formats.

A session that an earlier release began holds records of both, so each is known by its shape.
"""

from farm.base.inputs.versioned import Json


def upgrade_record(record: Json) -> Json:
    """The record as it would be written today. The one given is left as it is."""
    match record.get("type"):
        case "session":
            # A session goes on as it began, so that all of its steps are scored alike.
            return {"scores_ads": False} | record
        case "fresh_start":
            return record | {"type": "set_up", "name": "fresh_start"}
    return record
