import pytest

from tests.client.command import Command
from tests.client.mock import Mock
from tests.support.daemon import Daemon


@pytest.fixture(autouse=True)
def _work_in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="session")
def server():
    """A daemon apart from the other tests', since these leave libraries and jobs in it."""
    with Daemon("--devices=cpu") as daemon:
        yield daemon


@pytest.fixture
def smalti(server):
    return Command(server.url)


@pytest.fixture
def mock():
    with Mock() as server:
        yield server


@pytest.fixture
def mocked(mock):
    return Command(mock.url)
