"""The seeded assignment of accounts to arms, phones and waves."""

from collections import Counter
from dataclasses import dataclass
from itertools import zip_longest

import numpy as np
from pydantic import BaseModel, ConfigDict

from farm.base.errors import InputError
from farm.config import seeds
from farm.config.campaign import Campaign
from farm.config.inventory import AccountEntry, Inventory, Lab

_Sets = dict[str | None, list[list[AccountEntry]]]
"""Each group's sets of accounts. A set holds one account for each arm."""


class Assignment(BaseModel):
    """One account's part in a run. `seed` drives its policy.

    Only an import has a `unit`: accounts that share one, such as a phone, are not independent.
    """

    model_config = ConfigDict(frozen=True)

    session_id: str
    account: str
    arm: str
    lab: str
    group: str | None
    wave: int = 1
    unit: str | None = None
    serial: str
    handle: str | None = None
    attributes: dict[str, str] = {}
    seed: int

    @property
    def device(self) -> str:
        """Its name in a virtual lab, where each wave has phones of its own."""
        return self.serial if self.wave == 1 else f"{self.serial}.{self.wave}"


@dataclass(frozen=True)
class _Seat:
    """`arm` is the arm's number, in the order of their names."""

    account: AccountEntry
    arm: int
    group: str | None
    wave: int
    serial: str


def make_plan(campaign: Campaign, inventory: Inventory, *, source: str) -> list[Assignment]:
    """Randomise accounts to arms within each lab and group. `source` names the inventory.

    Accounts are taken in sets of one for each arm, so that every lab holds the arms in equal
    numbers, and the sets are spread evenly over the labs. Spare ones stay untouched.
    """
    rosters = {lab.name: allotted(campaign, lab, source) for lab in inventory.labs}
    arms = sorted(campaign.arms)
    sets: dict[str, _Sets] = {name: {} for name in rosters}
    # A lab with fewer phones than arms could not run them at the same time.
    usable = {lab.name: len(lab.serials()) >= len(arms) for lab in inventory.labs}
    for group, labs in _strata(campaign, rosters, source).items():
        for name, count in _spread(campaign, labs, usable, group, source).items():
            rng = seeds.stream(campaign.seed, "plan", name, group or "")
            drawn = [labs[name][i] for i in rng.permutation(len(labs[name]))]
            sets[name][group] = [drawn[i * len(arms) : (i + 1) * len(arms)] for i in range(count)]
    plan: list[Assignment] = []
    for lab in sorted(inventory.labs, key=lambda lab: lab.name):
        seats = _seats(campaign, lab, sets[lab.name])
        for seat in sorted(seats, key=lambda seat: (seat.wave, seat.account.account)):
            assignment = Assignment(
                session_id=f"s{len(plan) + 1:04}",
                **seat.account.model_dump(),
                arm=arms[seat.arm],
                lab=lab.name,
                group=seat.group,
                wave=seat.wave,
                serial=seat.serial,
                seed=seeds.derive(campaign.seed, "policy", seat.account.account),
            )
            plan.append(assignment)
    return plan


def allotted(campaign: Campaign, lab: Lab, source: str) -> list[AccountEntry]:
    """The lab's accounts, with the values that the campaign allots at random in equal numbers."""
    # Sorted, so that the order of an inventory's lines does not change the plan.
    accounts = sorted(lab.roster(), key=lambda account: account.account)
    for attribute, values in campaign.allot.items():
        rng = seeds.stream(campaign.seed, "allot", lab.name, attribute)
        first = int(rng.integers(len(values)))
        for index, turn in enumerate(rng.permutation(len(accounts))):
            account, value = accounts[index], values[(first + turn) % len(values)]
            if account.attributes.get(attribute, value) != value:
                raise InputError(
                    f"{source}: account '{account.account}' has {attribute} "
                    f"'{account.attributes[attribute]}', and the campaign allots it '{value}'. "
                    "Leave that attribute out, and create each account as `feedaudit plan` says."
                )
            attributes = account.attributes | {attribute: value}
            accounts[index] = account.model_copy(update={"attributes": attributes})
    return accounts


def _seats(campaign: Campaign, lab: Lab, sets: _Sets) -> list[_Seat]:
    if lab.has_roster:
        rng = seeds.stream(campaign.seed, "waves", lab.name)
        return _seat_in_waves(sets, sorted(lab.serials()), rng)
    serials = dict(zip((account.account for account in lab.roster()), lab.serials(), strict=True))
    return [
        _Seat(account, arm, group, 1, serials[account.account])
        for group, of_group in sets.items()
        for accounts in of_group
        for arm, account in enumerate(accounts)
    ]


def _seat_in_waves(sets: _Sets, serials: list[str], rng: np.random.Generator) -> list[_Seat]:
    """A wave takes whole sets, from the groups in turn. Within a wave, each account gets the phone
    that has least often had its arm and its group, so that no phone stands for either.
    """
    from scipy.optimize import linear_sum_assignment

    by_group = ([(group, one) for one in sets[group]] for group in sorted(sets, key=str))
    queue = [entry for turn in zip_longest(*by_group) for entry in turn if entry]
    if not queue:
        return []
    waves = -(-len(queue) // (len(serials) // len(queue[0][1])))
    had: Counter[tuple[str, object]] = Counter()
    seats = []
    for wave, numbers in enumerate(np.array_split(np.arange(len(queue)), waves), 1):
        waiting = [(a, arm, queue[n][0]) for n in numbers for arm, a in enumerate(queue[n][1])]
        traits = [(arm, group, (arm, group)) for _, arm, group in waiting]
        cost = np.array([[sum(had[s, t] for t in three) for s in serials] for three in traits])
        # Ties are broken at random, by amounts too small to outweigh one repeat.
        ties = rng.random(cost.shape) / len(waiting)
        for row, column in zip(*linear_sum_assignment(cost + ties), strict=True):
            seats.append(_Seat(*waiting[row], wave, serials[column]))
            had.update((serials[column], trait) for trait in traits[row])
    return seats


def lab_seeds(campaign: Campaign, inventory: Inventory, plan: list[Assignment]) -> dict[str, int]:
    """The seed of each virtual lab that the plan uses, under the key `lab:NAME`."""
    used = {assignment.lab for assignment in plan}
    # The lab's name goes into its seed, or two labs with one seed would hold identical twins.
    return {
        f"lab:{lab.name}": seeds.derive(
            campaign.seed if lab.virtual.seed is None else lab.virtual.seed, "lab", lab.name
        )
        for lab in inventory.labs
        if lab.virtual and lab.name in used
    }


def _strata(
    campaign: Campaign, rosters: dict[str, list[AccountEntry]], source: str
) -> dict[str | None, dict[str, list[AccountEntry]]]:
    """Accounts by group, then by lab."""
    strata: dict[str | None, dict[str, list[AccountEntry]]] = {}
    attribute = campaign.compare_groups
    for lab, accounts in rosters.items():
        for account in accounts:
            if attribute and attribute not in account.attributes:
                raise InputError(
                    f"{source}: account '{account.account}' in lab '{lab}' has no attribute "
                    f"'{attribute}', which the campaign's compare_groups needs."
                )
            group = account.attributes[attribute] if attribute else None
            strata.setdefault(group, {}).setdefault(lab, []).append(account)
    return strata


def _spread(
    campaign: Campaign,
    labs: dict[str, list[AccountEntry]],
    usable: dict[str, bool],
    group: str | None,
    source: str,
) -> Counter[str]:
    """How many accounts of each arm each lab takes."""
    arms, wanted = len(campaign.arms), campaign.accounts_per_arm
    slots = sorted(
        (turn, lab) for lab in labs for turn in range(len(labs[lab]) // arms) if usable[lab]
    )
    if len(slots) < wanted:
        have = sum(map(len, labs.values()))
        among = f" in group '{group}'" if group else ""
        uneven = (
            f", of which {len(slots) * arms} can be used, since each lab must hold every arm in "
            "equal numbers and at the same time"
        )
        raise InputError(
            f"{source}: too few phones or accounts{among}. {arms} arms of {wanted} accounts need "
            f"{arms * wanted}, and there are {have}{uneven if have >= arms * wanted else ''}. "
            "Add phones or a roster of `accounts`, or lower accounts_per_arm."
        )
    return Counter(lab for _, lab in slots[:wanted])
