"""`deploy/monthly.sh`, with a stand-in for the command that notes how it was called."""

import os
import signal
import subprocess
import time

import pytest

from tests.command import ROOT

STAND_IN = r"""#!/bin/sh
case $1 in
status) printf '{\n  "state": "%s",\n      "state": "finished"\n}\n' "$(cat "$2/manifest.json")" ;;
run)
    echo "$@" >> calls
    [ ! -e no-phone ] || exit 2
    mkdir -p "$4"
    trap 'echo interrupted > "$4/manifest.json"; exit 1' TERM
    touch started
    while [ -e slow ]; do sleep 0.05; done
    echo finished > "$4/manifest.json" ;;
*) echo "$@" >> calls ;;
esac
"""


@pytest.fixture
def start(tmp_path):
    (tmp_path / "campaign.yaml").write_text("goal: {topic: pets}\n")
    (tmp_path / "feedaudit").write_text(STAND_IN)
    (tmp_path / "feedaudit").chmod(0o700)

    def start(month, **options):
        (tmp_path / "calls").write_text("")
        env = os.environ | options | {"MONTH": month, "PATH": f"{tmp_path}:{os.environ['PATH']}"}
        return subprocess.Popen([ROOT / "deploy/monthly.sh"], cwd=tmp_path, env=env)

    return start


def test_a_month_runs_once_and_a_failed_start_is_tried_again(start, tmp_path):
    def calls(month, status=0, **options):
        assert start(month, **options).wait() == status
        return (tmp_path / "calls").read_text().splitlines()

    assert calls("2026-01") == ["run 2026-01.yaml --out runs/2026-01"]
    assert calls("2026-01") == []
    (tmp_path / "no-phone").touch()
    assert calls("2026-03", status=2) == ["run 2026-03.yaml --out runs/2026-03"]
    (tmp_path / "no-phone").unlink()
    assert calls("2026-03", RUN_OPTIONS="--yes", COMPARE_OPTIONS="--since 2026-02-01") == [
        "run 2026-03.yaml --out runs/2026-03 --yes",
        "compare runs/2026-01 runs/2026-03 --out series.html --since 2026-02-01",
    ]


def test_a_stop_reaches_the_run_and_then_no_month_starts(start, tmp_path):
    (tmp_path / "slow").touch()
    script = start("2026-01")
    while not (tmp_path / "started").exists():
        assert script.poll() is None
        time.sleep(0.02)
    script.send_signal(signal.SIGTERM)
    assert script.wait() == 1
    assert (tmp_path / "runs/2026-01/manifest.json").read_text() == "interrupted\n"
    assert (start("2026-02").wait(), (tmp_path / "calls").read_text()) == (1, "")
