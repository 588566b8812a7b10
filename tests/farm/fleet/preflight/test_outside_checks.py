"""Alerts, links, the GPU and the on-phone server, each against a stand-in on loopback."""

import json
import threading
from functools import partial
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from farm.config.profile import load_profile
from farm.device.phones.adb import PhoneError
from farm.device.phones.driver import Phone
from farm.device.phones.links import LinkReader
from farm.fleet.alerts import Alerts
from tests.bench import Bench
from tests.labelled_run import command


@pytest.fixture
def receiver():
    """Keeps what is posted to it, and refuses whatever is sent to a path with `gone` in it."""
    posted = []

    class Request(BaseHTTPRequestHandler):
        def do_POST(self):
            posted.append(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
            self.send_response(404 if "gone" in self.path else 200)
            self.end_headers()

        def log_message(self, *_):
            pass

    with HTTPServer(("127.0.0.1", 0), Request) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield f"127.0.0.1:{server.server_port}", posted
        server.shutdown()


def doctor(folder, lab, *flags, status=0):
    inventory = folder / "inventory.yaml"
    inventory.write_text(json.dumps({"labs": [{"name": "a", "virtual": {"phones": 2}} | lab]}))
    said = command(
        "doctor", "--inventory", inventory, "--no-models", "--json", *flags, status=status
    )
    return json.loads(said)["checks"]


def named(checks, name):
    return [(check["result"], check["found"]) for check in checks if check["name"] == name]


def manifest_with(folder, alerts):
    lab = {"name": "lab", "virtual": {"phones": 1}, "alerts": alerts}
    (file := folder / "inventory.yaml").write_text(json.dumps({"labs": [lab]}))
    return Bench(folder / "run", lab=lab).manifest.model_copy(update={"inventory_file": file})


def test_an_alert_arrives_in_the_services_own_form_even_as_the_run_ends(receiver, tmp_path):
    address, posted = receiver
    addresses = [f"http://{address}/plain", f"ntfy://{address}/rack"]
    alerts = Alerts(manifest_with(tmp_path, addresses), failed=pytest.fail)
    message = {"text": "Phone P1 has stopped.", "campaign": "bench", "cause": "stopped"}
    alerts.send("lab", "stopped", message["text"])
    alerts.close()
    assert posted[0] == message | {"lab": "lab"}
    assert (posted[1]["topic"], posted[1]["message"]) == ("rack", "Phone P1 has stopped.")


def test_doctor_sends_a_test_only_when_asked_and_never_shows_an_address(tmp_path, receiver):
    address, posted = receiver
    lab = {"alerts": [f"ntfy://{address}/secret", f"json://{address}/gone"]}
    assert [result for result, _ in named(doctor(tmp_path, lab), "alerts")] == ["ok", "ok"]
    assert posted == []
    checks = doctor(tmp_path, lab, "--test-alerts", status=1)
    assert [result for result, _ in named(checks, "alerts")] == ["ok", "failed"]
    assert "This is a test" in posted[0]["message"]
    assert "secret" not in json.dumps(checks)


@pytest.mark.parametrize(
    ("address", "service"),
    [
        ("https://hooks.slack.com/services/T000/B000/abcdef", "Slack"),
        (f"https://discord.com/api/webhooks/{'1' * 18}/{'a' * 68}", "Discord"),
        (
            f"https://a.logic.azure.com/workflows/{'0' * 32}/triggers/manual/paths/invoke?sig=a",
            "Teams",
        ),
    ],
)
def test_a_chat_apps_own_address_is_understood_without_contacting_it(tmp_path, address, service):
    ((result, found),) = named(doctor(tmp_path, {"alerts": address}), "alerts")
    assert (result, service in found) == ("ok", True)


def test_a_chat_apps_address_that_would_only_get_plain_json_is_warned_of(tmp_path):
    checks = named(doctor(tmp_path, {"alerts": "https://discord.com/api/webhook/1"}), "alerts")
    assert [result for result, _ in checks] == ["warning", "ok"]


@pytest.mark.parametrize("address", ["$NOT_SET", "our chat"])
def test_an_address_that_could_never_work_fails(tmp_path, address):
    ((result, found),) = named(doctor(tmp_path, {"alerts": address}, status=1), "alerts")
    assert (result, "no address of a known service" in found) == ("failed", True)


def test_doctor_tries_a_link(tmp_path, lab, monkeypatch):
    reader = partial(LinkReader, origin=lab.web_origin)
    monkeypatch.setattr("farm.fleet.preflight.doctor.LinkReader", reader)
    link = ("--link", f"{lab.web_origin}/t/0/0")
    assert named(doctor(tmp_path, {}, *link), "link")[0][1].startswith("read a")
    lab.inject_page("interstitial")
    refused = named(doctor(tmp_path, {}, *link, status=1), "link")
    assert refused == [("failed", "the page holds no post")]


@pytest.mark.heavy
def test_doctor_flags_a_card_that_torch_cannot_use(tmp_path, monkeypatch):
    idle = "This host has an NVIDIA card, but the models run on the CPU"
    (tmp_path / "nvidia-smi").write_text("#!/bin/sh\necho 535.183.01")
    (tmp_path / "nvidia-smi").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    monkeypatch.setattr("classifiers.gpu_card._DRIVER", tmp_path / "none")
    monkeypatch.setattr("torch.cuda.is_available", lambda: False)
    monkeypatch.setattr("torch.version.cuda", "13.0")
    ((result, found),) = named(doctor(tmp_path, {}), "gpu")
    assert (result, found.startswith(idle)) == ("warning", True)
    assert found.endswith("needs driver 580.65 or later, and this host has 535.183.01")


def test_a_server_that_does_not_start_shows_its_own_error(lab, monkeypatch):
    def crash(request, _phone):
        trace = (
            "java.lang.Error: outer\n\tat a.Main\nCaused by: java.lang.NoSuchMethodError: a\n\tat b"
        )
        request.wfile.write(f"OKAY{trace}".encode())

    monkeypatch.setattr("farm.virtual.adb_server._Connection._run_uiautomator", crash)
    with pytest.raises(PhoneError, match=r"\(Caused by: java.lang.NoSuchMethodError: a\)"):
        Phone(lab.adb_address, "P1", load_profile("tiktok")).look()
