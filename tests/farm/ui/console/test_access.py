"""Who is let in, and what they can reach."""

import http.client
import re
import shutil
import signal
import socket
import stat
import subprocess
from itertools import product
from urllib.parse import urlsplit

import psutil
import pytest
import requests

from farm.base.errors import InputError
from farm.base.host import state_folder
from farm.ui.console.controls import ACTIONS
from farm.ui.console.server import ROUTES
from tests.command import FEEDAUDIT, feedaudit
from tests.farm.ui.console.harness import HOSTILE, Client, console, finished_run

PICTURE = "/runs/run/evidence/s0001/000001.jpg"
OPERATORS_PAGES = [
    "/",
    "/metrics",
    "/watchers",
    "/runs/run/pathways",
    "/runs/run/pathways/s0001",
    "/runs/run/phones/s0001",
    "/runs/run/labels",
    PICTURE,
]


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    run = finished_run(tmp_path_factory.mktemp("access") / "run")
    (folder := run / "evidence/s0001").mkdir(parents=True)
    (folder / "000001.jpg").write_text("picture")
    (folder / "000001.xml").write_text("<secret/>")
    (run.parent / "secret.jpg").write_text("secret")
    (folder / "000002.jpg").symlink_to(run.parent / "secret.jpg")
    return run


@pytest.fixture(scope="module")
def client(run):
    with console(run) as client:
        yield client


def raw(client, path, method="GET", **headers):
    """The status, with the path sent as it is and no cookie."""
    connection = http.client.HTTPConnection(urlsplit(client.link).netloc)
    connection.request(method, path, headers=headers)
    with connection.getresponse() as response:
        connection.close()
        return response.status


def test_the_token_is_exchanged_for_a_cookie_and_no_run_holds_either(client, run):
    (cookie,) = client.cookies
    assert client.first.url == client.link.partition("?")[0]
    assert "HttpOnly" in client.first.history[0].headers["set-cookie"]
    assert raw(client, f"/?token={cookie.value}") == 401
    secrets = [client.token, cookie.value, client.new_labeller().partition("=")[2]]
    stored = b"".join(file.read_bytes() for file in run.rglob("*") if file.is_file())
    assert not [secret for secret in secrets if secret.encode() in stored]
    assert stat.S_IMODE((state_folder() / "console/key").stat().st_mode) == 0o600


@pytest.mark.parametrize("path", [*OPERATORS_PAGES, "/label", "/static/console.js", "/nothing"])
def test_nothing_opens_without_a_token(client, path):
    wrong = [client.token[:-1], "console-", "", "%C3%A9"]
    assert {raw(client, path), *(raw(client, f"{path}?token={token}") for token in wrong)} == {401}


def test_a_labellers_link_opens_labelling_and_nothing_else(client):
    labeller = Client(client.new_labeller())
    assert labeller.first.status_code == labeller.get("/static/console.css").status_code == 200
    for path in [*OPERATORS_PAGES, "/runs/run/report"]:
        assert labeller.get(path).status_code == 403
        assert raw(client, f"{path}?token={labeller.token}") == 403
    for path in ("/runs/run/orders/pause", "/runs/run/labels/labellers"):
        assert labeller.post(path).status_code == 403
    bearer = f"Bearer {labeller.token}"
    own = urlsplit(labeller.link).path
    assert raw(client, f"{own}/../../runs/run/pathways", Authorization=bearer) == 404
    assert labeller.get(Client(client.new_labeller()).item).status_code == 403
    assert raw(client, "/static/../templates/rack.html", Authorization=bearer) == 404
    assert raw(client, f"/?token=console-{labeller.token.rpartition('-')[2]}") == 401


def test_a_watchers_link_opens_the_rack_and_two_buttons_until_it_is_ended(client, run):
    watcher, opened = client.new_watcher(HOSTILE[:40]), set()
    parts = {"run": "run", "session": "s0001", "name": "000001.jpg", "number": 1}
    for route, action in product(ROUTES[1:], ACTIONS):
        path = route.path_format.format(**parts, action=action, link="x", code="x")
        for method in route.methods - {"HEAD"}:
            if watcher.request(method, path, data={"confirmed": "yes"}).status_code != 403:
                opened.add(f"{method} {path.removeprefix('/runs/run')}")
    presses = product(("", "/phones/s0001"), ("pause", "try-again"))
    pages = {"GET /", "GET /phones/s0001", "GET /phones/s0001/screen"}
    assert opened == pages | {f"POST {place}/orders/{action}" for place, action in presses}
    shown = watcher.get("/").text + watcher.get("/runs/run/phones/s0001").text
    assert not re.search("<script>w|arm driven|arm control|/pathways|/watchers|/report", shown)

    assert client.post("/watchers", {"name": HOSTILE[:40]}).status_code == 409
    assert client.post("/watchers", {"name": " "}).status_code == 409
    other = client.new_watcher("Another")
    client.submit(client.page("/watchers").forms[0].action)
    assert watcher.get("/").status_code == raw(client, f"/?token={watcher.token}") == 401
    assert other.get("/").status_code == 200
    with Client(client.link) as shared:
        shared.get(other.link)
        assert shared.get("/watchers").status_code == 403


def test_the_metrics_token_opens_only_the_metrics(client):
    bearer = f"Bearer {(state_folder() / 'console/metrics-token').read_text()}"
    statuses = [raw(client, path, Authorization=bearer) for path in ("/metrics", "/", "/label")]
    assert statuses == [200, 403, 403]


@pytest.mark.parametrize(
    "headers",
    [
        {"Host": "example.org"},
        {"Host": "localhost.example.org"},
        {"Host": "example.org@localhost"},
        {"Host": "[::1"},
        {"Origin": "http://example.org"},
        {"Origin": "http://127.0.0.1:1"},
        {"Origin": "null"},
        {"Sec-Fetch-Site": "same-site"},
    ],
)
def test_a_foreign_host_or_origin_is_refused(client, headers):
    path, bearer = "/runs/run/labels/labellers/1", f"Bearer {client.token}"
    assert raw(client, path, "POST", Authorization=bearer) == 409
    assert raw(client, path, "POST", Authorization=bearer, **headers) == 403


def test_a_tunnel_may_use_another_port_and_an_allowed_name(run):
    with console(run, names=["Rack.example.org"]) as client:
        for host in ("localhost:9", "rack.example.org"):
            assert raw(client, "/", Host=host, Authorization=f"Bearer {client.token}") == 200


@pytest.mark.skipif(not shutil.which("openssl"), reason="no openssl on PATH")
def test_labellers_elsewhere_get_an_encrypted_address_that_opens_nothing_else(run, tmp_path):
    pem, key = tmp_path / "certificate.pem", tmp_path / "key.pem"
    request = "openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=labels -addext"
    more = ["subjectAltName=IP:127.0.0.1", "-out", pem, "-keyout", key]
    subprocess.run([*request.split(), *more], check=True, capture_output=True)
    with socket.create_server(("127.0.0.1", 0)) as free:
        address = f"https://127.0.0.1:{free.getsockname()[1]}"
    with console(run, label_at=address, certificate=[pem, key]) as client:
        link = client.new_labeller()
        assert link.startswith(f"{address}/label/")
        labeller = Client(link, verify=pem)
        labeller.verify = str(pem)
        assert "Secure" in labeller.first.history[0].headers["set-cookie"]
        fields = dict(labeller.page(labeller.item).forms[0].fields, choice="no")
        saved = labeller.post(labeller.item, fields, headers={"Origin": address})
        assert "You have labelled 1." in saved.text
        for host in ({}, {"Host": urlsplit(client.link).netloc}):
            assert labeller.get(f"/?token={client.token}", headers=host).status_code == 403
    with (
        pytest.raises(InputError, match="Give the certificate and then its key"),
        console(run, label_at=address, certificate=[pem]),
    ):
        pass


def test_a_proxy_may_serve_the_labellers_address(run):
    with console(run, label_at="https://Label.example.org/") as client:
        link = urlsplit(client.new_labeller())
        assert (link.scheme, link.netloc) == ("https", "label.example.org")
        assert raw(client, f"{link.path}?{link.query}", Host=link.netloc) == 303
        assert raw(client, f"/?token={client.token}", Host=link.netloc) == 403


@pytest.mark.parametrize("address", ["http://a.example", "a.example", "https://a.example:99999"])
def test_the_labellers_address_must_be_an_encrypted_one(run, address):
    with pytest.raises(InputError, match="must be like https://"), console(run, label_at=address):
        pass


@pytest.mark.parametrize(
    "path",
    [
        "s0001/000002.jpg",
        "s0001/000001.xml",
        "s0001/../../manifest.json",
        "s0001/..%2F..%2F..%2Fsecret.jpg",
        "../manifest.json",
        "%2E%2E/manifest.json",
        "s0001/%00.jpg",
        "s0001/" + "a" * 300,
    ],
)
def test_only_the_runs_own_pictures_are_served(client, path):
    bearer = f"Bearer {client.token}"
    assert raw(client, PICTURE, Authorization=bearer) == 200
    assert raw(client, f"/runs/run/evidence/{path}", Authorization=bearer) == 404


@pytest.mark.parametrize("path", OPERATORS_PAGES)
def test_no_page_may_load_anything_from_elsewhere(client, path):
    response = client.get(path)
    assert response.status_code == 200
    assert response.headers["content-security-policy"].startswith("default-src 'none'")


def test_a_new_token_ends_the_old_one(run, tmp_path, monkeypatch):
    monkeypatch.setenv("FEEDAUDIT_STATE", str(tmp_path))
    with console(run) as first, console(run) as again:
        assert first.token == again.token
        metrics = f"/metrics?token={(tmp_path / 'console/metrics-token').read_text()}"
        assert (first.get("/").status_code, raw(first, metrics)) == (200, 200)
        with console(run, new_token=True) as renewed:
            for running in (first, renewed):
                assert raw(running, f"/?token={first.token}") == raw(running, metrics) == 401
                assert raw(running, f"/?token={renewed.token}") == 303
            assert first.get("/").status_code == 401
            (tmp_path / "console/key").write_text("")
            assert renewed.get("/").status_code == 401


@pytest.mark.slow
def test_the_command_prints_one_line_and_listens_on_loopback(run):
    arguments = [FEEDAUDIT, "console", run, "--port", "0"]
    with psutil.Popen(arguments, stdout=subprocess.PIPE, text=True) as process:
        try:
            address = process.stdout.readline().split()[-1]
            assert Client(address).first.status_code == requests.codes.ok
            assert {one.laddr.ip for one in process.net_connections()} == {"127.0.0.1"}
            taken = feedaudit("console", run, "--port", urlsplit(address).port, status=2)
            assert "is in use" in taken.stderr
        finally:
            process.send_signal(signal.SIGTERM)
        assert (process.stdout.read(), process.wait()) == ("", 0)
    assert "not a run" in feedaudit("console", run.parent, status=2).stderr
