"""The demo's challenge."""

from farm.fleet.run import control
from farm.fleet.run.labs import staged_challenge
from farm.store.events import read_events
from farm.store.status import read_status
from tests.bench import assert_sound
from tests.chaos import eventually
from tests.farm.ui.console.harness import LiveBench


def test_the_stand_in_solves_it_when_told_to_try_again(tmp_path, monkeypatch):
    monkeypatch.setattr("farm.fleet.run.labs._AFTER_STEPS", 0)
    bench = LiveBench(tmp_path, steps=20)
    with bench.live() as running, staged_challenge(tmp_path, bench.lab):
        eventually(lambda: read_status(tmp_path).phones[0].cause == "challenge")
        control.carry_on(tmp_path, bench.plan)
        running.join(60)
        assert not running.is_alive()
    assert {"challenge", "try_again"} <= {event.kind for event in read_events(tmp_path)}
    assert_sound(bench)
