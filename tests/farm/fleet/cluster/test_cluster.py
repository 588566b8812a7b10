"""Admission to a cluster, and its supervisors' care of runs and phones. None of it starts Ray."""

import json
import socket
import subprocess
import sys
from types import SimpleNamespace

import psutil
import pytest

from farm.base.errors import InputError
from farm.base.files import write_secret
from farm.config.profile import load_profile
from farm.device.phones.driver import Phone
from farm.fleet.cluster import control
from farm.fleet.cluster.handshake import Handshake, UnansweredError, introduce, read_token
from farm.fleet.cluster.kept_runs import Resumer, keep, kept_runs, release
from farm.fleet.cluster.orphaned_phones import park_if_abandoned, register, registered, unregister
from farm.fleet.cluster.records import (
    Host,
    cluster_folder,
    identity,
    living,
    own_versions,
    write_node,
)
from farm.fleet.cluster.start import attached_ray, private_home, ray_environment
from farm.fleet.cluster.supervisor import HeadSupervisor
from farm.virtual import VirtualLab, read_catalogue
from tests.command import feedaudit
from tests.network import until

TOKEN = "0123456789abcdef" * 4


@pytest.fixture(autouse=True)
def _own_state(tmp_path, monkeypatch):
    monkeypatch.setenv("FEEDAUDIT_STATE", str(tmp_path / "state"))


def free_ports():
    """The first of ten, below those that the system hands out."""
    for first in range(23000, 32000, 10):
        try:
            for port in range(first, first + 10):
                socket.create_server(("127.0.0.1", port)).close()
            return first
        except OSError:
            continue
    raise AssertionError("no free ports")


def record(**changes):
    usual = {"head": None, "address": "127.0.0.1", "lab": None, "gpu": False, "token_file": None}
    return control.prepare(**usual | {"port": free_ports()} | changes)


@pytest.fixture
def head():
    """A head that answers handshakes, and has not yet started Ray."""
    node, said = record(lab="here"), []
    token = read_token(node.token_file)
    with HeadSupervisor(node, token, said.append).serving():
        yield SimpleNamespace(at=f"127.0.0.1:{node.port}", node=node, token=token, said=said)


def shake_hands(head, address, lab, token=None, **versions):
    host = Host(address=address, lab=lab, versions=own_versions() | versions)
    return introduce(head.at, host, None, token or head.token)


def cluster(*arguments):
    return feedaudit("cluster", *arguments).stdout


def test_a_host_with_the_wrong_token_is_told_so_and_starts_nothing(head, tmp_path):
    write_secret(wrong := tmp_path / "wrong", TOKEN)
    options = ("--address", "127.0.0.2", "--lab", "north", "--token-file", wrong)
    for detach in ([], ["--detach"]):
        words = ("cluster", "join", head.at, *options, "--port", free_ports(), *detach)
        assert "refused this host's token" in feedaudit(*words, status=2).stderr
    assert head.said == ["127.0.0.2 was turned away: it does not have this cluster's token."]
    assert head.node.guests == []
    assert not (cluster_folder() / "ray.log").exists()


@pytest.mark.parametrize("part", ["feedaudit", "Ray", "Python"])
def test_another_version_is_explained_on_both_sides(head, part):
    with pytest.raises(InputError) as caught:
        shake_hands(head, "127.0.0.2", "north", **{part: "0.0.7"})
    explained = f"{part} 0.0.7 where the head has {own_versions()[part]}"
    assert explained in str(caught.value)
    head.node.owner = identity(psutil.Process())
    write_node(head.node)
    assert explained in cluster("status")
    assert json.loads(cluster("status", "--json"))["hosts"][1]["state"] == "turned away"
    assert shake_hands(head, "127.0.0.2", "north").refusal is None


def test_a_lab_has_one_host(head):
    shake_hands(head, "127.0.0.2", "north")
    for lab, holder in (("North", "127.0.0.2"), ("here", "127.0.0.1")):
        with pytest.raises(InputError, match=f"has a host already, at {holder}"):
            shake_hands(head, "127.0.0.3", lab)
    shake_hands(head, "127.0.0.2", "north")
    head.node.guests[0].heard -= 60
    shake_hands(head, "127.0.0.3", "north")


def test_a_handshake_tells_nothing_of_a_hosts_own_note(head):
    told = Handshake(host=head.node, epoch=None, nonce="").model_dump()["host"]
    assert told.keys() == Host.model_fields.keys()


def test_a_head_that_is_down_is_not_taken_for_a_refusal():
    nobody = SimpleNamespace(at=f"127.0.0.1:{free_ports()}", token=TOKEN)
    with pytest.raises(UnansweredError, match="does not answer"):
        shake_hands(nobody, "127.0.0.2", "north")


def test_the_token_is_made_once_and_for_its_owner_alone():
    path = record().token_file
    token = read_token(path)
    assert path.stat().st_mode & 0o777 == 0o600
    assert read_token(record().token_file) == token
    for encoding in ("utf-8-sig", "utf-16"):
        path.write_text(f" {token}\r\n\r\n", encoding=encoding)
        assert read_token(path) == token
    path.chmod(0o644)
    with pytest.raises(InputError, match="chmod 600"):
        record()
    write_secret(path, "hunter2")
    with pytest.raises(InputError, match="not a token") as caught:
        record()
    assert "hunter2" not in str(caught.value)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"address": "0.0.0.0"}, "not one IPv4 address"),
        ({"address": "localhost"}, r"It has: .*127\.0\.0\.1"),
        ({"address": "192.0.2.99"}, "not an address of this host"),
        ({"head": "http://127.0.0.1"}, "should be an address"),
        ({"head": "127.0.0.1"}, "no such token file"),
        ({"lab": " "}, "the lab's name"),
    ],
)
def test_bad_options_are_refused(changes, message):
    with pytest.raises(InputError, match=message):
        record(**changes)


def test_a_port_in_use_is_named(head):
    with pytest.raises(InputError, match=f"Port {head.node.port} is in use"):
        record(port=head.node.port)


def test_attaching_needs_a_head_on_this_host_with_this_version():
    with pytest.raises(InputError, match="feedaudit cluster start"), attached_ray():
        pass
    node = record()
    node.owner, node.ready = identity(psutil.Process()), True
    write_node(node.model_copy(update={"head": "127.0.0.9:21000"}))
    with pytest.raises(InputError, match="started on its head"), attached_ray():
        pass
    write_node(node.model_copy(update={"versions": own_versions() | {"Ray": "2.1"}}))
    with pytest.raises(InputError, match=r"the running cluster has 2\.1"), attached_ray():
        pass
    with pytest.raises(InputError, match="runs a node already"):
        record()


def test_the_private_home_hides_none_of_the_users_folders(tmp_path, monkeypatch):
    for name in ("FEEDAUDIT_STATE", "FEEDAUDIT_CACHE", "HF_HOME"):
        monkeypatch.delenv(name, raising=False)
    for name in ("XDG_CACHE_HOME", "XDG_STATE_HOME"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("HOME", str(tmp_path))
    (tmp_path / ".android").mkdir()
    (key := tmp_path / ".android" / "adbkey").write_text("key")
    with private_home() as home:
        settings = ray_environment(home, home / "token")
        assert (home / ".android" / "adbkey").read_text() == "key"
    assert key.exists()
    assert settings["FEEDAUDIT_STATE"] == str(tmp_path / ".local/state/feedaudit")
    assert settings["FEEDAUDIT_CACHE"] == str(tmp_path / ".cache/feedaudit")
    assert settings["HF_HOME"] == str(tmp_path / ".cache/huggingface")


def test_stop_ends_what_a_killed_supervisor_left_and_nothing_else():
    assert "runs no node" in cluster("stop")
    with private_home() as own, private_home() as other:
        ours, theirs = (subprocess.Popen(["sleep", "600"], cwd=home) for home in (own, other))
        write_node(record().model_copy(update={"home": own}))
        assert "has stopped" in cluster("stop")
        assert (ours.wait(10), theirs.poll()) == (-9, None)
    theirs.wait(10)


def test_a_kept_run_is_resumed_with_back_off_until_it_is_released(tmp_path, monkeypatch):
    calls, run, said = tmp_path / "calls", tmp_path / "a run", []
    failing = f'echo "$@" >> {calls}; echo feedaudit: no disk. >&2; exit 1'
    monkeypatch.setattr("farm.fleet.cluster.kept_runs.FEEDAUDIT", ("sh", "-c", failing, "-"))
    clock = SimpleNamespace(now=1.0)
    monkeypatch.setattr(
        "farm.fleet.cluster.kept_runs.time", SimpleNamespace(monotonic=lambda: clock.now)
    )
    resumer = Resumer(said.append)
    keep(run)
    resumer.resume_due()
    assert said == []

    as_driver(run, "").wait()
    for attempts, wait_s in enumerate((5, 10, 20), 1):
        resumer.resume_due()
        clock.now += wait_s - 0.5
        resumer.resume_due()
        assert len(said) == 2 * (attempts - 1)
        clock.now += 1
        until(lambda n=attempts: resumer.resume_due() or len(said) == 2 * n, "the attempt fails")
    assert said[-1] == f"{run} could not be resumed: no disk."
    assert calls.read_text() == f"resume {run} --detach --as-planned --keep-paused\n" * 3
    release(run)
    clock.now += 1000
    resumer.resume_due()
    assert len(said) == 6


def test_a_run_that_is_stopped_while_it_is_being_resumed_stays_stopped(tmp_path, monkeypatch):
    loading = f"setsid sleep 600 & echo $! > {tmp_path}/new; mv {tmp_path}/new {tmp_path}/pid; wait"
    monkeypatch.setattr("farm.fleet.cluster.kept_runs.FEEDAUDIT", ("sh", "-c", loading))
    as_driver(tmp_path, "").wait()
    resumer = Resumer(lambda _: None)
    resumer.resume_due()
    until((tmp_path / "pid").exists, "the new driver starts")
    driver = identity(psutil.Process(int((tmp_path / "pid").read_text())))
    release(tmp_path)
    resumer.resume_due()
    until(lambda: living(driver) is None, "the new driver ends")


def as_driver(run, then):
    code = "import pathlib, signal, sys, time; "
    code += "from farm.fleet.cluster.kept_runs import keep, release; "
    code += f"run = pathlib.Path(sys.argv[1]); {then and then + '; '}keep(run); "
    return subprocess.Popen([sys.executable, "-c", f"{code}time.sleep({600 * bool(then)})", run])


@pytest.mark.parametrize("meanwhile", ["None", "release(run)"])
def test_a_run_stays_kept_when_the_head_stops_its_driver_unless_it_is_released(tmp_path, meanwhile):
    driver = as_driver(tmp_path, f"signal.signal(15, lambda *_: ({meanwhile}, sys.exit()))")
    until(kept_runs, "the run is kept")
    Resumer(lambda _: None).end_drivers(gently=True)
    assert driver.wait(10) == 0
    assert kept_runs() == ({tmp_path: None} if meanwhile == "None" else {})


def test_a_kept_run_whose_folder_is_gone_can_be_stopped(tmp_path):
    keep(tmp_path / "gone")
    assert "was not running" in feedaudit("stop", tmp_path / "gone").stdout
    assert kept_runs() == {}


def test_a_dead_actors_phone_is_parked_and_a_live_ones_is_not(tmp_path, monkeypatch):
    monkeypatch.setenv("FEEDAUDIT_IN_CLUSTER", "1")
    posts, profile, said = read_catalogue(None), load_profile("tiktok"), []
    VirtualLab.create(tmp_path, serials=["P1"], world="default", seed=1, catalogue=posts)
    with VirtualLab(tmp_path) as lab:
        phone = Phone(lab.adb_address, "P1", profile)
        phone.open_app()
        register(lab.adb_address, "P1", profile)
        park_if_abandoned(*registered(), said.append)
        assert phone.look().item
        unregister(lab.adb_address, "P1")
        assert registered() == []

        code = "import sys, farm.fleet.cluster.orphaned_phones as m, farm.config.profile as p; "
        code += "m.register(sys.argv[1], 'P1', p.load_profile('tiktok'))"
        subprocess.run([sys.executable, "-c", code, lab.adb_address], check=True)
        park_if_abandoned(*registered(), said.append)
        assert phone.look().item is None
        assert (registered(), said) == ([], ["Parked phone P1, whose actor is gone."])
        phone.close()
