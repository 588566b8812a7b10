import pytest

from tests.farm.fleet.trial.rack import Rack


@pytest.fixture
def rack(tmp_path, monkeypatch):
    with Rack(tmp_path, monkeypatch) as running:
        yield running
