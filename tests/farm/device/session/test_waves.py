"""More accounts than phones, and making sure of whose account is where."""

from collections import Counter

import pytest
from hypothesis import given
from hypothesis import strategies as st

from farm.base.errors import InputError
from farm.config.campaign import Campaign
from farm.config.inventory import Inventory
from farm.config.plan import make_plan
from farm.store.events import read_events
from tests.bench import Bench


def plan(phones, per_arm, seed=0, *, arms="ab", attributes=None):
    campaign = Campaign(
        name="c",
        seed=seed,
        goal={"topic": "pets"},
        accounts_per_arm=per_arm,
        arms={arm: {"policy": "control"} for arm in arms},
        compare_groups="age",
        allot={"age": ["teen", "adult"]},
    )
    lab = {
        "name": "north",
        "adb": "127.0.0.1:15999",
        "phones": [{"serial": f"P{n}"} for n in range(phones)],
        "accounts": [
            {"account": f"a{n}", "attributes": attributes or {}}
            for n in range(2 * per_arm * len(arms))
        ],
    }
    return make_plan(campaign, Inventory(labs=[lab]), source="inventory.yaml")


@given(st.integers(3, 9), st.integers(1, 8), st.integers(0, 99), st.sampled_from(["ab", "abc"]))
def test_every_wave_holds_the_arms_in_equal_numbers_on_phones_of_their_own(
    phones, per_arm, seed, arms
):
    made = plan(phones, per_arm, seed, arms=arms)
    assert len({(a.wave, a.serial) for a in made}) == len({a.account for a in made}) == len(made)
    assert set(Counter((a.group, a.arm) for a in made).values()) == {per_arm}
    counts = Counter((a.wave, a.group, a.arm) for a in made)
    for wave in {a.wave for a in made}:
        assert all(
            counts[wave, g, "a"] == counts[wave, g, arm] for g in ("teen", "adult") for arm in arms
        )
        assert abs(counts[wave, "teen", "a"] - counts[wave, "adult", "a"]) <= 1


@given(st.integers(0, 99))
def test_no_phone_stands_for_an_arm_or_a_group(seed):
    made = plan(4, 4, seed)
    for trait in ("arm", "group"):
        assert set(Counter((a.serial, getattr(a, trait)) for a in made).values()) == {2}


def test_an_attribute_is_allotted_at_random_and_may_not_be_contradicted():
    teens = Counter(a.account for seed in range(200) for a in plan(4, 1, seed) if a.group == "teen")
    assert all(70 < count < 130 for count in teens.values())
    with pytest.raises(InputError, match="has age 'teen', and the campaign allots it 'adult'"):
        plan(4, 1, attributes={"age": "teen"})


def signed(path, account, handle, **keys):
    bench = Bench(path, steps=3, arms=["control"], **keys)
    update = {"account": account, "handle": handle}
    bench.plan = [bench.plan[0].model_copy(update=update)]
    return bench


@pytest.mark.parametrize("app", ["tiktok", "youtube", "instagram"])
def test_a_session_waits_for_its_own_account_to_be_signed_in(tmp_path, app):
    bench = signed(tmp_path, "a02", "second", app=app)

    def switch(hold):
        assert bench.rows() == []
        bench.lab.by_hand(bench.serial, "launch")
        bench.lab.by_hand(bench.serial, "sign_in", "Second")

    bench.on_hold = switch
    assert len(bench.finish()) == 3
    (hold,) = bench.holds
    assert hold.reason.startswith("it is signed in as @nobody. Sign in as @second")


def test_a_wave_begins_only_when_all_its_accounts_are_there(tmp_path):
    class Switching(Bench):
        def on_hold(self, hold):
            pass

        def lab_waits(self, lab, reason, until):
            super().lab_waits(lab, reason, until)
            if len(self.waits) in (1, 4) and reason:
                assignment = self.plan[len(self.waits) // 4]
                self.lab.by_hand(assignment.serial, "launch")
                self.lab.by_hand(assignment.serial, "sign_in", assignment.handle)
                assert not any(self.lab.calls(a.serial)["swipe"] for a in self.plan)

    bench = Switching(tmp_path, steps=2, arms=["random", "control"])
    bench.plan = [a.model_copy(update={"handle": a.session_id}) for a in bench.plan]
    assert len({row["time"] for row in bench.finish() if row["step"] == 0}) == 1
    assert len(bench.waits) >= 4


def test_a_phones_earlier_accounts_are_recorded(tmp_path):
    for account in ("a01", "a02"):
        bench = signed(tmp_path / account, account, None)
        bench.finish(state=tmp_path / "state")
    assert ("earlier_accounts", "a01") in [
        (e.kind, e.detail) for e in read_events(tmp_path / "a02")
    ]
