"""The inventory file: labs, their phones, and the account signed in on each."""

import re
from datetime import date
from pathlib import Path
from typing import Annotated, ClassVar, Self

from pydantic import AfterValidator, BeforeValidator, Field, ValidationInfo, model_validator

from farm.base.errors import InputError
from farm.base.inputs import limits
from farm.base.inputs.form import Form, FormError, Name, beside, fill, one_of
from farm.base.inputs.times import calendar_day
from farm.base.inputs.yaml_file import read_yaml
from farm.base.redaction import HIDDEN
from farm.config.campaign import Seed
from farm.config.hours import Hours, parse_span, zone_name
from farm.config.worlds import World

LANGUAGES = ("en", "fr", "de", "es")
"""Those in which a virtual lab can draw its app."""

IN_THE_INVENTORY = "(in the inventory)"
"""What a run stores in place of an alert's address."""

VARIABLE = re.compile(r"\$([A-Za-z_][A-Za-z0-9_]*)")
"""An alert whose address is in the environment."""

# An address or a token that has slipped under the wrong key.
_QUOTED_SECRET = re.compile(r"(?<!\w)'[^']*?(?:://|\w@|\.\w+/|[\w-]{24})[^']*'")


def host_and_port(address: str) -> str:
    """A server's address, as users write it. Raises ValueError for anything else."""
    match = re.fullmatch(r"[A-Za-z0-9_-]{1,63}(\.[A-Za-z0-9_-]{1,63})*:(\d{1,5})", address)
    if not match or not 0 < int(match[2]) < 65536:
        raise ValueError(f"should be a host and port such as 127.0.0.1:5037, not '{address}'.")
    return address


def _beside_the_inventory(path: Path, info: ValidationInfo) -> Path:
    return beside(info.context["folder"], path) if info.context else path


File = Annotated[Path, AfterValidator(_beside_the_inventory)]
Handle = Annotated[Name, AfterValidator(lambda handle: handle.removeprefix("@").casefold())]
_Address = Annotated[str, AfterValidator(lambda address: address and host_and_port(address))]
_Span = Annotated[
    str, AfterValidator(lambda hours: hours and "{:%H:%M}-{:%H:%M}".format(*parse_span(hours)))
]
_OneOrSeveral = BeforeValidator(lambda given: [given] if isinstance(given, str) else given)


class AccountEntry(Form):
    """An account, under the user's own label. The platform's `handle` stays out of exports."""

    account: Name
    handle: Handle | None = None
    attributes: dict[Name, Name] = Field(default_factory=dict)


class PhoneEntry(Form):
    """A phone, with the account that is signed in on it, unless its lab has a roster."""

    serial: Name
    account: Name | None = None
    handle: Handle | None = None
    attributes: dict[Name, Name] = Field(default_factory=dict)


class Virtual(Form):
    """A virtual lab. The values in `attributes` are dealt out to its accounts in turn."""

    phones: int = Field(ge=1, le=10_000)
    accounts: int | None = Field(default=None, ge=1, le=100_000)
    # A virtual lab is for trying the machinery, so its world has clear effects and few posts to
    # score. What a study can find on real accounts is a question for `rehearse`, in `measured`.
    world: World = Field(default="default", validate_default=True)
    seed: Seed | None = None
    catalogue: File | None = None
    language: Annotated[str, one_of("language", LANGUAGES)] = "en"
    start: Annotated[date, BeforeValidator(calendar_day)] | None = None
    real_time: bool = False
    dump_s: float | None = Field(default=None, ge=0, le=15)
    attributes: dict[Name, Annotated[list[Name], Field(min_length=1)]] = Field(default_factory=dict)

    @model_validator(mode="after")
    def _fits_its_clock(self) -> Self:
        if self.dump_s is not None and not self.real_time:
            raise FormError("a dump takes time only with `real_time: true`.", "dump_s")
        if self.start and self.real_time:
            raise FormError(
                "phones in real time follow the wall clock, so leave this out.", "start"
            )
        return self


class Lab(Form):
    """Phones that run together: those on one adb server, or virtual ones."""

    REPLACED: ClassVar[dict[str, str]] = {"webhook": "List its address under `alerts` instead."}

    name: Name
    adb: _Address | None = None
    phones: list[PhoneEntry] = Field(default_factory=list, fail_fast=True)
    accounts: list[AccountEntry] = Field(default_factory=list, fail_fast=True)
    virtual: Virtual | None = None
    profile: File | None = None
    timezone: Annotated[str, AfterValidator(zone_name)] | None = None
    hours: _Span | None = None
    alerts: Annotated[list[str], Field(max_length=50), _OneOrSeveral] = Field(
        default_factory=list, repr=False
    )

    @model_validator(mode="after")
    def _real_or_virtual(self) -> Self:
        if self.virtual and (self.adb or self.phones or self.accounts):
            raise FormError(
                f"lab '{self.name}' is virtual, so it takes no adb, phones or accounts."
            )
        if not self.virtual and not (self.adb and self.phones):
            raise FormError(f"lab '{self.name}' needs either adb and phones, or virtual.")
        for number, phone in enumerate(self.phones):
            if self.accounts and (phone.account or phone.handle or phone.attributes):
                problem = "this lab has a roster of accounts, so a phone takes only its serial."
                raise FormError(problem, "phones", number)
            if not self.accounts and phone.account is None:
                problem = "needs an `account`, or its lab a list of `accounts`."
                raise FormError(f"phone {phone.serial} {problem}", "phones", number)
        if self.hours and not self.timezone:
            raise FormError("hours needs the lab's `timezone`, such as Europe/Berlin.", "hours")
        return self

    def without_secrets(self) -> Self:
        alerts = [one if VARIABLE.fullmatch(one) else IN_THE_INVENTORY for one in self.alerts]
        return self.model_copy(update={"alerts": alerts})

    @property
    def real_time(self) -> bool:
        return self.virtual is None or self.virtual.real_time

    def active_hours(self) -> Hours:
        return Hours(self.timezone or "UTC", *parse_span(self.hours or "0-24"))

    @property
    def has_roster(self) -> bool:
        """Whether the plan chooses each account's phone and wave."""
        return bool(self.virtual.accounts if self.virtual else self.accounts)

    def serials(self) -> list[str]:
        if self.virtual is None:
            return [phone.serial for phone in self.phones]
        return [f"VIRTUAL{index + 1:04}" for index in range(self.virtual.phones)]

    def roster(self) -> list[AccountEntry]:
        """Its accounts. Unless it `has_roster`, each is on the phone in the same place."""
        if self.virtual is None:
            on_phones = (phone.model_dump(exclude={"serial"}) for phone in self.phones)
            return self.accounts or [AccountEntry(**account) for account in on_phones]
        attributes = self.virtual.attributes.items()
        return [
            AccountEntry(
                account=f"{self.name[:190]}-{index + 1:02}",
                attributes={name: values[index % len(values)] for name, values in attributes},
            )
            for index in range(self.virtual.accounts or self.virtual.phones)
        ]


class Inventory(Form):
    """The labs in which a campaign can run."""

    labs: list[Lab] = Field(min_length=1, fail_fast=True)

    @model_validator(mode="after")
    def _nothing_repeated(self) -> Self:
        virtual = (lab.virtual for lab in self.labs if lab.virtual)
        if sum(max(own.accounts or 0, own.phones) for own in virtual) > limits.ACCOUNTS:
            raise FormError(f"over the limit of {limits.ACCOUNTS:,} accounts.", "labs")
        first: dict[tuple[str, str], str] = {}

        def claim(what: str, value: str, holder: str, *place: str | int) -> None:
            if (what, value.casefold()) in first:
                raise FormError(
                    f"{what} '{value}' is repeated: it is already used by "
                    f"{first[what, value.casefold()]}.",
                    "labs",
                    *place,
                )
            first[what, value.casefold()] = holder

        for i, lab in enumerate(self.labs):
            claim("lab name", lab.name, f"lab {i + 1}", i, "name")
            key, entry = ("accounts", "account") if lab.accounts else ("phones", "phone")
            for j, account in enumerate(lab.roster()):
                holder = f"{entry} {j + 1} of lab '{lab.name}'"
                claim("account", account.account, holder, i, key, j, "account")
                if account.handle:
                    claim("handle", account.handle, holder, i, key, j, "handle")
            for j, phone in enumerate(lab.phones):
                holder = f"phone {j + 1} of lab '{lab.name}'"
                claim("serial", phone.serial, holder, i, "phones", j, "serial")
        return self

    def without_secrets(self) -> Self:
        return self.model_copy(update={"labs": [lab.without_secrets() for lab in self.labs]})


def read_inventory(path: Path) -> Inventory:
    try:
        return fill(Inventory, read_yaml(path, values=limits.INVENTORY_VALUES))
    except InputError as error:
        # Without its cause, which would quote the file in a traceback.
        raise InputError(_QUOTED_SECRET.sub(f"'{HIDDEN}'", str(error))) from None
