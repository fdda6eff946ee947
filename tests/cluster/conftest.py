import pytest

from tests.conftest import lacking
from tests.support.postgres import PROGRAMS, Postgres


@pytest.fixture(scope="package")
def own_postgres():
    """Apart from the other tests', since no job is taken over for a while after it restarts."""
    if not PROGRAMS:
        lacking("there is no PostgreSQL", "SMALTI_REQUIRE_TOOLS")
    with Postgres() as server:
        yield server
