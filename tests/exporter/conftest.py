import pytest

from pramana_exporter.store import open_store


@pytest.fixture(scope="module", params=["sqlite", "postgres"])
def shared_location(request, tmp_path_factory):
    local = request.param == "sqlite"
    return tmp_path_factory.mktemp("store") if local else request.getfixturevalue("postgres").new_database()


@pytest.fixture(scope="module")
def store(shared_location):
    """A store of each kind, shared by a module's tests."""
    with open_store(shared_location, create=True) as opened:
        yield opened
