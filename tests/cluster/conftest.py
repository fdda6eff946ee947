import pytest

from tests.cluster.replicas import HAPROXY
from tests.conftest import lacking
from tests.support.postgres import PROGRAMS, Postgres


@pytest.fixture
def haproxy():
    if not HAPROXY:
        lacking("there is no HAProxy", "SMALTI_REQUIRE_TOOLS")


@pytest.fixture(scope="package")
def own_postgres():
    """Apart from the other tests', since no job is taken over for a while after it restarts."""
    if not PROGRAMS:
        lacking("there is no PostgreSQL", "SMALTI_REQUIRE_TOOLS")
    with Postgres() as server:
        yield server
