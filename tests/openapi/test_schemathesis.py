"""Schemathesis finds no 5xx and no reply outside the document.

SMALTI_TEST_EXAMPLES=50 makes a long run, with the boundary and stateful phases too, and
SMALTI_TEST_SEED another one.
"""

import os
import subprocess
import sys
from collections import Counter

import pytest

from tests.api import jobs
from tests.support.daemon import PATIENCE, ROOT, Daemon

from .contract import operations
from .inputs import FLAT, KEY, LIBRARY, PICTURE

EXAMPLES = os.environ.get("SMALTI_TEST_EXAMPLES")
LIMITS = ["--max-pixels=65536", "--max-steps=3", "--max-body=1M", "--max-archive=1M"]

# The daemon takes more than the document offers ("5" for 5), and refuses parameters that clash. So
# the checks that expect it to take exactly what is valid are left out.
CHECKS = [
    "not_a_server_error",
    "status_code_conformance",
    "content_type_conformance",
    "response_headers_conformance",
    "response_schema_conformance",
]


class KeyedDaemon(Daemon):
    """Sends the key, which a daemon without keys ignores."""

    def request(self, method, target, body=None, headers=None):
        headers = {"Authorization": f"Bearer {KEY}", **(headers or {})}
        return super().request(method, target, body, headers)


def stock(daemon):
    """Makes what hooks.py refers to, and returns the ids of the jobs."""
    for library, tile in (LIBRARY, PICTURE), (LIBRARY, FLAT), ("doomed", FLAT):
        assert daemon.post(f"/v1/libraries/{library}/tiles", tile).status == 200
    for path in f"{LIBRARY}/images/kept", f"{LIBRARY}/images/doomed", "doomed/images/a":
        assert daemon.request("PUT", f"/v1/collections/{path}", PICTURE).status == 201
    paths = [jobs.submit(daemon, f"/v1/ops/{op}", PICTURE) for op in ("gray", "flip", "regions")]
    assert all(jobs.result(daemon, path).status == 200 for path in paths)
    return [path.removeprefix("/v1/jobs/") for path in paths]


def fuzz(daemon, folder):
    command = [sys.executable, "-m", "schemathesis.cli", "run", f"{daemon.url}/openapi.json"]
    command += [
        f"--checks={','.join(CHECKS)}",
        f"--phases={'coverage,fuzzing,stateful' if EXAMPLES else 'fuzzing'}",
        f"--max-examples={EXAMPLES or 3}",
        f"--seed={os.environ.get('SMALTI_TEST_SEED', 1)}",
        f"--request-timeout={PATIENCE}",
        f"--header=Authorization: Bearer {KEY}",
        "--generation-database=none",
        "--suppress-health-check=all",
        "--no-shrink",
        "--no-color",
    ]
    env = os.environ | {
        "PYTHONHASHSEED": "0",
        "PYTHONPATH": str(ROOT),
        "SCHEMATHESIS_HOOKS": "tests.openapi.hooks",
        "FUZZ_JOBS": " ".join(stock(daemon)),
        "FUZZ_STATUSES": str(folder / "statuses"),
        "no_proxy": "127.0.0.1",
    }
    return subprocess.run(command, cwd=folder, env=env, capture_output=True, text=True)


@pytest.mark.parametrize("access", ["keys", "open"] if EXAMPLES else ["keys"])
def test_every_reply_is_in_the_document(with_schemathesis, keys_flag, tmp_path, access):
    flags = [*LIMITS, f"--timeout={PATIENCE}s", *([keys_flag] if access == "keys" else [])]
    with KeyedDaemon("--devices=cpu", *flags) as daemon:
        expected = set(operations(daemon.get("/openapi.json").json()))
        run = fuzz(daemon, tmp_path)
    print(run.stdout, run.stderr)
    assert run.returncode == 0
    replies = [line.split() for line in (tmp_path / "statuses").read_text().splitlines()]
    print(sorted(Counter(status for _, _, status in replies).items()))
    succeeded = {(method, path) for method, path, status in replies if status < "300"}
    assert expected - succeeded <= {("GET", "/openapi.json")}  # Schemathesis leaves out its source
