"""Metrics and the log."""

import json
import os
import shutil
import subprocess

import pytest

from tests.conftest import lacking
from tests.support.daemon import BIN, Daemon, environment

from .jobs import JPEG, SMALL, result, submit, wait_until


def test_metrics_count_what_happened(device):
    route = "cpu" if device == "cpu" else "gpu"
    with Daemon(f"--devices={device}") as daemon:
        for size in (3, 3, 0):
            daemon.op("erode", JPEG, size=size)
        result(daemon, submit(daemon, "/v1/ops/flip?format=npy"))
        daemon.get('/"odd"')
        expected = {
            'requests_total{method="POST",route="/v1/ops/*",status="200"}': 2,
            'requests_total{method="POST",route="/v1/ops/*",status="400"}': 1,
            'requests_total{method="other",route="other",status="404"}': 1,
            'request_duration_seconds_bucket{method="POST",route="/v1/ops/*",le="+Inf"}': 4,
            'stage_duration_seconds_count{stage="run"}': 3,
            'operations_total{op="erode"}': 2,
            f'images_total{{stage="decode",format="jpeg",route="{route}"}}': 2,
            'images_total{stage="encode",format="npy",route="cpu"}': 1,
            f'device_memory_reserved_bytes{{device="{device}"}}': 0,
            'stored_jobs{state="done"}': 1,
            "queue_depth": 0,
            "memory_unread_bytes": 0,
            "memory_uploads_bytes": 0,
        }
        wait_until(lambda: expected.items() <= daemon.metrics().items())


def test_promtool_accepts_the_metrics(cpu):
    if not shutil.which("promtool"):
        lacking("there is no promtool", "SMALTI_REQUIRE_TOOLS")
    cpu.op("erode", SMALL)
    check = subprocess.run(
        ["promtool", "check", "metrics"],
        input=cpu.get("/metrics").body,
        capture_output=True,
        check=False,
    )
    assert (check.returncode, check.stdout + check.stderr) == (0, b"")


@pytest.mark.parametrize("wanted", [True, False])
def test_a_line_for_each_request(wanted):
    with Daemon("--devices=cpu", f"--log-requests={wanted}") as daemon:
        reply = daemon.request("POST", "/v1/ops/erode?size=5", SMALL, {"X-Request-Id": "one"})
        daemon.request(
            "GET", "/v1/libraries/%22%0a%1b%e9?token=hidden", None, {"X-Request-Id": "two"}
        )
    lines = {
        line["id"]: line for line in (json.loads(line) for line in daemon.log if line[0] == "{")
    }
    assert len(lines) == 2 * wanted and "hidden" not in "".join(daemon.log)
    if wanted:
        expected = {
            "method": "POST",
            "route": "/v1/ops/*",
            "subject": "erode",
            "status": 200,
            "device": "cpu",
            "peer": "127.0.0.1",
            "received": len(SMALL),
            "sent": len(reply.body),
        }
        assert expected.items() <= lines["one"].items()
        assert (lines["two"]["subject"], lines["two"]["code"]) == ('"\n\x1bé', "bad_parameter")


def test_a_log_that_nobody_reads_holds_nothing_up(tmp_path):
    command = [BIN / "smaltid", "--devices=cpu", "--listen=127.0.0.1:0", f"--data-dir={tmp_path}"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True, env=environment()) as process:
        try:
            url = next(line for line in process.stderr if "listening" in line).split()[-1]
            asking = ["curl", "-sfm60", "-o", os.devnull, f"{url}/healthz?[1-1000]"]
            assert subprocess.run(asking, check=False).returncode == 0
        finally:
            process.terminate()
        assert process.wait(60) == 0
