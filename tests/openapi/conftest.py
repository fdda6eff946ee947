from importlib.util import find_spec

import pytest

from tests.conftest import lacking
from tests.support.daemon import Daemon

from .inputs import KEY, READ_ONLY_KEY


def require(*modules):
    for module in modules:
        if not find_spec(module):
            lacking(f"the Python package {module} is missing", "SMALTI_REQUIRE_TOOLS")


@pytest.fixture(scope="session")
def with_validators():
    require("jsonschema", "openapi_spec_validator")


@pytest.fixture(scope="session")
def with_schemathesis():
    require("schemathesis")


@pytest.fixture(scope="session")
def document(cpu):
    return cpu.get("/openapi.json").json()


@pytest.fixture(scope="session")
def keys_flag(tmp_path_factory):
    keys = tmp_path_factory.mktemp("keys") / "keys"
    keys.write_text(f"{KEY}\n{READ_ONLY_KEY} read-only\n")
    keys.chmod(0o600)
    return f"--api-keys-file={keys}"


@pytest.fixture(scope="session")
def locked(keys_flag):
    """A daemon with keys and small limits."""
    with Daemon("--devices=cpu", keys_flag, "--max-steps=3", "--max-body=1M") as daemon:
        yield daemon
