import pytest

from tests.packaging.shell import make


@pytest.fixture(scope="package")
def prefix(tmp_path_factory):
    """An installation whose paths are true, for tests that change nothing."""
    root = tmp_path_factory.mktemp("root")
    # Any DESTDIR keeps ldconfig from being run.
    make("install", DESTDIR="/", PREFIX=root)
    return root
