"""The labs that a rehearsed campaign would use, with as many fresh accounts as it needs."""

import itertools
from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import suppress

from farm.base.errors import InputError
from farm.config.campaign import Campaign
from farm.config.inventory import AccountEntry, Inventory, Lab, PhoneEntry
from farm.config.plan import Assignment, lab_seeds, make_plan
from farm.config.seeds import derive
from farm.config.worlds import WorldSettings


class Fleet:
    """An inventory's labs or, without one, a single lab with as many phones as are wanted.

    Where accounts are too few, more like them are made up, and take the same phones in waves.
    """

    def __init__(
        self,
        campaign: Campaign,
        inventory: Inventory | None,
        source: str,
        world: WorldSettings | None,
    ) -> None:
        self._inventory, self._source = inventory, source
        self.labs = inventory.labs if inventory else [Lab.model_construct(name="lab")]
        self._kinds: list[dict[str, str]] = [{}]
        attribute = campaign.compare_groups
        if inventory is None and attribute in campaign.allot:
            self._kinds *= len(campaign.allot[attribute])
        elif inventory is None and attribute:
            values = world.by_attribute.get(attribute, {}) if world else {}
            self._kinds = [{attribute: value} for value in values]
            if len(values) < 2:
                raise InputError(
                    f"compare_groups needs the values of '{attribute}'. Give an --inventory "
                    "whose accounts have them, or a --world that lists them under by_attribute."
                )
        # This refuses an inventory that no number of fresh accounts would make do.
        one = campaign.model_copy(update={"accounts_per_arm": 1})
        ample = len(campaign.arms) * max(map(len, campaign.allot.values()), default=1)
        plan = make_plan(one, self._enlarged(one, ample), source=source)
        self._groups = len({assignment.group for assignment in plan})

    def accounts(self, campaign: Campaign) -> int:
        return campaign.accounts_per_arm * len(campaign.arms) * self._groups

    def waves_by_lab(self, campaign: Campaign) -> Counter[str]:
        return Counter(lab for lab, _ in {(a.lab, a.wave): None for a in self.plan(campaign)})

    def waves(self, campaign: Campaign, *, as_run: bool) -> Iterator[tuple[list[Assignment], int]]:
        """The accounts of each lab in each wave, and their platform's seed.

        With `as_run`, a virtual lab has the seed that `feedaudit run` would give it.
        """
        plan, waves = self.plan(campaign), defaultdict(list)
        seeds = lab_seeds(campaign, self._inventory, plan) if self._inventory and as_run else {}
        for assignment in plan:
            waves[assignment.lab, assignment.wave].append(assignment)
        for (lab, _), wave in waves.items():
            yield wave, seeds.get(f"lab:{lab}", derive(campaign.seed, "lab", lab))

    def plan(self, campaign: Campaign) -> list[Assignment]:
        have = sum(len(lab.roster()) for lab in self.labs) or self.accounts(campaign)
        times = -(-self.accounts(campaign) // have)
        while times <= self.accounts(campaign):
            with suppress(InputError):
                return make_plan(campaign, self._enlarged(campaign, times), source=self._source)
            times += 1
        return make_plan(campaign, self._enlarged(campaign, times), source=self._source)

    def _enlarged(self, campaign: Campaign, times: int) -> Inventory:
        """The labs with `times` as many accounts."""
        if self._inventory is None:
            count = times * campaign.accounts_per_arm * len(campaign.arms) * len(self._kinds)
            phones = [
                PhoneEntry(serial=f"P{i}", account=f"a{i:06}", attributes=kind)
                for i, kind in zip(range(count), itertools.cycle(self._kinds))
            ]
            return Inventory.model_construct(labs=[Lab.model_construct(name="lab", phones=phones)])
        if times == 1:
            return self._inventory
        labs = [
            Lab.model_construct(
                name=lab.name,
                phones=[PhoneEntry(serial=serial) for serial in lab.serials()],
                accounts=[
                    _like(account, copy) for copy in range(times) for account in lab.roster()
                ],
            )
            for lab in self.labs
        ]
        return Inventory.model_construct(labs=labs)


def _like(account: AccountEntry, copy: int) -> AccountEntry:
    name = f"{account.account[:190]} +{copy}" if copy else account.account
    return account.model_copy(update={"account": name, "handle": None})
