"""An inventory of the phones that are attached, written for a person to edit."""

import json
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

from farm.config.hours import zone_name
from farm.config.profile import APPS, load_profile
from farm.device.phones.adb import PhoneError, attached, why_not_ready
from farm.device.phones.driver import Phone

_VIRTUAL = """\
# No phone was ready, so this is a virtual lab. With phones attached, run `feedaudit init` again
# in a new folder.
labs:
  - name: sandbox
    virtual: {phones: 16, world: measured, seed: 1}
"""


@dataclass
class Rack:
    """The phones on an adb server: the `models` of those that are ready, and others' `problems`."""

    address: str
    models: dict[str, str] = field(default_factory=dict)
    problems: list[str] = field(default_factory=list)
    app: str = APPS[0]
    timezone: str | None = None


def survey(address: str) -> Rack:
    rack, states = Rack(address), attached(address)
    for serial in sorted(states):
        if problem := why_not_ready(address, serial, states):
            rack.problems.append(problem)
            continue
        rack.models[serial] = ""
        with suppress(PhoneError, ValueError):
            phone = Phone(address, serial, load_profile(rack.app))
            rack.models[serial] = phone.setting("ro.product.model")
            rack.timezone = rack.timezone or zone_name(phone.setting("persist.sys.timezone"))
    for app in APPS if rack.models else ():
        with suppress(PhoneError):
            Phone(address, next(iter(rack.models)), load_profile(app)).package()
            return replace(rack, app=app)
    return rack


def inventory_text(rack: Rack, profile: Path) -> str:
    text = f"""\
labs:
  - name: lab
    adb: {rack.address}
    timezone: {rack.timezone or "UTC"}
    # hours: 08:00-22:00           # park the phones outside these hours
    # alerts: [$FEEDAUDIT_ALERTS]  # your Slack, Discord, Teams or ntfy address
    # profile: {profile}        # when the app changes, mend its labels there
    # `account` is your own label. It appears in exports, so do not use the handle.
    phones:
"""
    for number, (serial, model) in enumerate(rack.models.items(), 1):
        # As JSON, since a phone chooses these texts and a quote in one must not end it.
        comment = f"  # {json.dumps(model)[1:-1]}" if model else ""
        text += f"      - {{serial: {json.dumps(serial)}, account: a{number:02}}}{comment}\n"
    return text if rack.models else _VIRTUAL


def trial_inventory(
    rack: Rack, spare: list[str], profile: Path | None, dump_s: float | None
) -> str:
    """The lab as a trial found it. Its `spare` phones are listed only if it has no others."""
    serials = [serial for serial in rack.models if serial not in spare] or spare
    lines = ["labs:", "  - name: lab", f"    adb: {rack.address}"]
    lines += [f"    timezone: {rack.timezone or 'UTC'}"]
    lines += [f"    profile: {json.dumps(str(profile))}"] if profile else []
    lines += ["    phones:  # each with a study's own account signed in, and that one's handle"]
    for number, serial in enumerate(serials, 1):
        entry = f"serial: {json.dumps(serial)}, account: a{number:02}, handle: HANDLE{number}"
        lines.append(f"      - {{{entry}}}")
    if dump_s is not None:
        virtual = f"phones: {len(serials)}, real_time: true, dump_s: {min(dump_s, 15):.2f}"
        lines.append(f"# To practise on virtual phones of this speed: virtual: {{{virtual}}}")
    return "\n".join(lines) + "\n"
