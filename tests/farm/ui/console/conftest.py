import pytest


@pytest.fixture(scope="module", autouse=True)
def _own_watchers(tmp_path_factory, _own_cache_and_no_adb):
    """A host keeps its watchers in its state folder, where one file's would meet another's."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("FEEDAUDIT_STATE", str(tmp_path_factory.mktemp("state")))
        yield
