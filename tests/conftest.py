"""Tests that take `daemon` or `device` run once on the CPU and once on the GPU."""

import os
from collections import defaultdict

import pytest

from tests.support.daemon import DATA, Daemon, StartError
from tests.support.postgres import PROGRAMS, Postgres


def lacking(reason, demand):
    """Skips the test, or fails it if the variable `demand` is set."""
    if os.environ.get(demand):
        pytest.fail(f"{reason}, and {demand} is set")
    pytest.skip(reason)


@pytest.fixture(scope="session")
def cpu():
    with Daemon("--devices=cpu") as daemon:
        yield daemon


@pytest.fixture(scope="session")
def gpu():
    try:
        daemon = Daemon("--devices=cuda:0", env={"EMULATOR_COLD": "0"})
    except StartError as error:
        if "no GPU can be used" not in str(error):
            raise
        lacking("there is no GPU", "SMALTI_REQUIRE_GPU")
    with daemon:
        yield daemon


@pytest.fixture(params=["cpu", pytest.param("gpu", marks=pytest.mark.gpu)])
def daemon(request):
    return request.getfixturevalue(request.param)


@pytest.fixture
def device(daemon):
    """The id of a device that works, for tests that start a daemon of their own."""
    return daemon.devices()[0]["id"]


@pytest.fixture(autouse=True)
def _spare_the_emulator(request):
    marks = {mark.name for mark in request.node.iter_markers()}
    if {"large", "gpu"} <= marks and "Emulated" in request.getfixturevalue("gpu").log[0]:
        pytest.skip("too large for an emulated GPU")


@pytest.fixture(scope="session")
def with_surf(cpu):
    if cpu.get("/v1/ops/surf").status == 404:
        lacking("built with SURF=0", "SMALTI_REQUIRE_SURF")


@pytest.fixture(scope="session")
def data():
    if not DATA.is_dir():
        lacking("SMALTI_TEST_DATA names no folder of reference images", "SMALTI_REQUIRE_DATA")
    return DATA


@pytest.fixture(scope="session")
def postgres():
    if not PROGRAMS:
        lacking("there is no PostgreSQL", "SMALTI_REQUIRE_TOOLS")
    with Postgres() as server:
        yield server


@pytest.fixture(params=["sqlite", "postgres"])
def store(request, tmp_path):
    """The flag that names an empty store."""
    if request.param == "sqlite":
        return f"--data-dir={tmp_path}/store"
    return f"--database={request.getfixturevalue('postgres').new_database()}"


def pytest_addoption(parser):
    parser.addoption("--cases", type=int, help="of each test on each back end, run only so many")
    parser.addoption("--turn", type=int, default=0, help="a number that chooses those cases")


def thinned(items, most, turn):
    """Keeps cases that are evenly spread. Each turn keeps the neighbours of the last one's.

    Whole tests take turns too, except the C programs on the GPU. Those that need no GPU rest most,
    since CI runs them all without a sanitizer.
    """
    groups = defaultdict(list)
    for item in items:
        groups[item.nodeid.partition("[")[0], bool(item.get_closest_marker("gpu"))].append(item)
    kept = set()
    for place, ((name, on_gpu), group) in enumerate(sorted(groups.items(), key=lambda g: g[0][1])):
        period = 3 if not on_gpu else 1 if name.startswith("tests/unit") else 2
        first, rests = divmod(turn + place, period)
        if not rests:
            kept |= {group[(first + i * len(group) // most) % len(group)] for i in range(most)}
    return [item for item in items if item in kept]


def pytest_collection_modifyitems(config, items):
    for item in items:
        if "gpu" in item.fixturenames:
            item.add_marker(pytest.mark.gpu)
    if most := config.getoption("cases"):
        items[:] = thinned(items, most, config.getoption("turn"))
