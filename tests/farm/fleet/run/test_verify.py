"""Sound runs that `verify` must pass, whatever came up on their phones."""

import pytest

from farm.device.phones.driver import Phone
from farm.fleet.run.verify import verify_run
from tests.bench import Bench, assert_sound


@pytest.mark.parametrize("cover", ["offer", "terms", "shade", "challenge"])
def test_a_screen_that_comes_up_just_before_a_like_leaves_the_step_unknown(tmp_path, cover):
    bench, covers = Bench(tmp_path, steps=12, arms=["threshold"]), [cover]

    class Overtaken(Phone):
        def tap(self, point):
            if covers:
                bench.lab.cover(bench.serial, covers.pop())
            super().tap(point)

    def clear(hold):
        bench.lab.cover(bench.serial, None)
        bench.lab.by_hand(bench.serial, "launch")

    bench.on_hold = clear
    first = next(row for row in bench.finish(phone=Overtaken) if "like" in row["action"])
    assert (first["applied"], first["outcome"]) == ("", "unknown")
    assert verify_run(tmp_path).unknown == 1
    assert_sound(bench)
