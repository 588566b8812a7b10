"""Parking without the phones' actors, and so without Ray."""

import threading
from contextlib import ExitStack

import pytest

from farm.base.files import take_lock
from farm.config.profile import load_profile
from farm.device.session.messages import SessionSpec, Site
from farm.fleet.run import parking
from farm.fleet.run.watchdog import watchdog
from farm.virtual import VirtualLab
from tests.bench import Bench
from tests.chaos import eventually


@pytest.fixture
def playing(tmp_path):
    """A lab, and the sessions of its three phones. All play, and the last does not answer."""
    bench = Bench(tmp_path, arms=["control"], accounts_per_arm=3)
    site = Site(folder=bench.folder, run_id="run", state=tmp_path / "state")
    bench.folder.spool("s0001").parent.mkdir()
    with VirtualLab(bench.folder.virtual_lab(0)) as lab:
        same = {"campaign": bench.campaign, "site": site, "profile": load_profile("tiktok")}
        same |= {"adb_address": lab.adb_address, "web_origin": None, "real_time": True}
        specs = [SessionSpec(assignment=assignment, **same) for assignment in bench.plan]
        for spec in specs:
            lab.by_hand(spec.device, "launch")
        lab.condition(specs[-1].device).link = "offline"
        yield lab, specs


def at_home(lab, specs):
    return ["launcher" in lab.dump(spec.device) for spec in specs]


def test_once_ray_is_gone_a_dead_actors_phone_is_parked_first_and_then_the_rest(
    playing, monkeypatch
):
    (lab, specs), now = playing, [0]
    clock = type("Clock", (), {"monotonic": lambda: now[0], "sleep": parking.time.sleep})
    monkeypatch.setattr(parking, "time", clock)
    with ExitStack() as actor:
        lock = specs[1].site.folder.spool("s0002").with_suffix(".lock")
        actor.enter_context(take_lock(lock, "held"))
        rescue = parking.Rescue(threading.Event(), lambda: specs, ray_is_gone=lambda: True)
        rescue.start()
        eventually(lambda: len(rescue.parked) == 2)
        assert at_home(lab, specs) == [True, False, False]
        now[0] = 7
        assert rescue.done.wait(60)
    assert at_home(lab, specs) == [True, True, False]
    assert rescue.parked == {"s0001": True, "s0002": True, "s0003": False}


def test_the_watchdog_parks_only_after_a_bad_end_and_names_the_phone_that_it_cannot(playing, capfd):
    lab, specs = playing
    with watchdog(specs):
        pass
    assert not any(at_home(lab, specs))
    with pytest.raises(KeyboardInterrupt), watchdog(specs):
        raise KeyboardInterrupt
    assert f"Press Home on {specs[2].device}:" in eventually(lambda: capfd.readouterr().err)
    assert at_home(lab, specs) == [True, True, False]
