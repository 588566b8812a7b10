"""Set-ups: taps from a profile, each with a condition of success."""

import pytest

from farm.base.errors import InputError
from farm.config.profile import load_profile
from farm.fleet.preflight.preparation import lacking
from tests.bench import Bench, assert_sound


def profile(folder, steps):
    (folder / "mine.yaml").write_text(f"languages: {{en: {{set_up: {{privacy: {steps}}}}}}}")
    return folder / "mine.yaml"


def test_a_set_up_is_made_once_before_the_fresh_start(tmp_path):
    mine = profile(tmp_path, "[Profile, {tap: Profile menu, shows: Settings and privacy}]")
    bench = Bench(tmp_path / "run", steps=22, set_up=["privacy"], fresh_start=True)
    bench.finish(profile=mine)
    assert bench.events() == ["set_up", "fresh_start"]
    assert_sound(bench)


def test_a_set_up_that_is_not_seen_to_work_needs_a_person_and_takes_no_step(tmp_path):
    bench = Bench(tmp_path / "run", steps=2, set_up=["privacy"])
    with bench.running(profile=profile(tmp_path, "[{tap: Profile, shows: Private}]")):
        bench.pace()
    assert "its privacy was not seen to be done" in bench.holds[0].reason
    assert "seen" not in [record["type"] for record in bench.records()]
    assert "set_up" not in bench.events()
    ((place, problem),) = lacking(bench.campaign, [])
    assert (place, problem.endswith("has no `privacy`.")) == (("set_up", 0), True)


def test_the_last_step_needs_a_condition(tmp_path):
    with pytest.raises(InputError, match="line 1: the last step needs `shows` or `hides`"):
        load_profile("tiktok", profile(tmp_path, "[Profile, Profile menu]"))
