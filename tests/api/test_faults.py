"""Faults of the GPU, which the test build smaltid_faulty provokes."""

import signal
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import cv2
import numpy as np
import pytest

from tests.support.daemon import BIN, Daemon, StartError

from .images import assert_problem, assert_same, noise, npy, pixels
from .jobs import JPEG, SMALL, WIDE, jobs_in, result, slow, submit, wait_until


def start(*flags, flaw=""):
    return Daemon("--streams=2", *flags, env={"FAULTY_GPU": flaw}, program="smaltid_faulty")


@pytest.fixture
def faulty(gpu):
    with start("--devices=cuda:0") as daemon:
        yield daemon


def erodes_rightly(daemon, side=200):
    image = noise((side, side))
    reply = daemon.op("erode", npy(image), format="npy")
    assert_same(pixels(reply), cv2.erode(image, np.ones((3, 3), np.uint8)))
    return reply.headers["Smalti-Device"]


def has_started(daemon, times):
    return sum("listening on" in line for line in daemon.log) == times


def test_running_out_of_memory_fails_that_job_alone(faulty):
    expected = faulty.op("erode", JPEG).body
    assert_problem(faulty.op("fault", SMALL, kind="memory"), 503, "out_of_memory", "GPU")
    assert faulty.get("/readyz").status == 200
    assert [faulty.op("erode", JPEG).body for _ in range(2)] == [expected] * 2


def test_an_error_that_leaves_the_context_sound_fails_that_job_alone(faulty):
    assert_problem(faulty.op("fault", SMALL, kind="refusal"), 500, "internal", "refused")
    assert faulty.get("/readyz").status == 200
    assert [erodes_rightly(faulty) for _ in range(2)] == ["cuda:0"] * 2


def test_after_an_illegal_access_everyone_is_answered_and_it_starts_afresh(faulty):
    expected = faulty.op("erode", JPEG).body
    with ThreadPoolExecutor(9) as pool:
        waiting = [pool.submit(faulty.request, "POST", slow(), WIDE) for _ in range(9)]
        wait_until(lambda: jobs_in(faulty) + faulty.devices()[0]["completed"] == 10)
        assert_problem(faulty.op("fault", SMALL), 503, "device_fault", "illegal")
        assert_problem(faulty.get("/readyz"), 503, "not_ready", "cuda:0")
        statuses = [each.result().status for each in waiting]
    assert 503 in statuses and set(statuses) <= {200, 503}
    wait_until(lambda: any("afresh" in line for line in faulty.log))
    with suppress(ConnectionError):  # the old process may still have accepted this one
        faulty.get("/healthz")
    assert faulty.op("erode", JPEG).body == expected
    assert faulty.get("/readyz").status == 200


def test_a_job_that_poisons_the_gpu_gets_two_tries(faulty):
    job = submit(faulty, "/v1/ops/fault")
    wait_until(lambda: has_started(faulty, 3))
    assert_problem(result(faulty, job), 500, "job_interrupted")
    assert result(faulty, submit(faulty)).status == 200


@pytest.mark.parametrize(
    "timeout, status, code", [("1s", 504, "deadline_exceeded"), ("5m", 503, "device_fault")]
)
def test_a_kernel_that_never_ends_fails_its_gpu(gpu, timeout, status, code):
    with start("--devices=cuda:0", "--device-timeout=2s", f"--timeout={timeout}") as daemon:
        assert_problem(daemon.op("fault", SMALL, kind="hang"), status, code, "device_timeout")
        assert_problem(daemon.get("/readyz"), 503, "not_ready", "cuda:0")
        wait_until(lambda: has_started(daemon, 2))
        assert erodes_rightly(daemon, 8) == "cuda:0"


def test_everyone_is_answered_when_every_stream_hangs(gpu):
    with start("--devices=cuda:0", "--device-timeout=2s") as daemon, ThreadPoolExecutor(5) as pool:
        replies = [pool.submit(daemon.op, "fault", SMALL, kind="hang") for _ in range(5)]
        assert [reply.result().status for reply in replies] == [503] * 5


def test_sigterm_ends_a_daemon_whose_gpu_hangs(gpu):
    with ThreadPoolExecutor(1) as pool, start("--devices=cuda:0", "--device-timeout=2s") as daemon:
        hung = pool.submit(daemon.op, "fault", SMALL, kind="hang")
        wait_until(lambda: jobs_in(daemon))
        daemon.process.send_signal(signal.SIGTERM)
        assert hung.result().status == 503
        assert daemon.process.wait(60) == 0
    assert not any("afresh" in line for line in daemon.log)


def test_sigterm_ends_a_daemon_whose_gpu_hangs_at_the_start(gpu):
    with start(flaw="hangs_at_start") as daemon:
        daemon.process.send_signal(signal.SIGTERM)
        assert daemon.process.wait(60) == 0


def test_a_gpu_that_does_not_come_back_is_missed(gpu):
    with start("--devices=auto", flaw="vanishes") as daemon:
        assert daemon.get("/readyz").json() == {"status": "ready"}
        assert daemon.metrics()["devices_missing"] == 0
        assert daemon.op("fault", SMALL).status == 503
        wait_until(lambda: has_started(daemon, 2))
        assert erodes_rightly(daemon) == "cpu"
        assert "did not come back" in daemon.get("/readyz").json()["warning"]
        assert daemon.metrics()["devices_missing"] >= 1
        assert any("did not come back" in line for line in daemon.log)


@pytest.mark.parametrize(
    "flaw, logged",
    [("no_pools", "streams"), ("pins_100M", "only 64 of the 512"), ("pins_nothing", "only 0 of")],
)
def test_a_lesser_gpu_works(gpu, flaw, logged):
    if flaw.startswith("pins") and b"__asan_init" in (BIN / "smaltid_faulty").read_bytes():
        pytest.skip("a build under ASan has no host pool to pin")
    flags = ("--devices=cuda:0", "--host-pool=512M", "--max-device-memory=8M")
    with start(*flags, flaw=flaw) as daemon:
        assert erodes_rightly(daemon, 600) == "cuda:0"  # too large for a stream's arena
        assert daemon.op("erode", JPEG, format="jpeg").routes()["decode"] == "gpu"
        assert logged in "".join(daemon.log)


def test_auto_goes_on_without_a_gpu_whose_workers_cannot_start(gpu):
    with start("--devices=auto", flaw="few_streams") as daemon:
        assert erodes_rightly(daemon) == "cpu"
        assert "leaving out cuda:" in daemon.get("/readyz").json()["warning"]
    with pytest.raises(StartError, match="cannot start cuda:0"):
        start("--devices=cuda:0", flaw="few_streams")


def test_a_gpu_that_shares_the_hosts_memory_keeps_within_max_memory(gpu):
    with start("--devices=cuda:0", "--max-memory=256M", flaw="integrated") as daemon:
        assert daemon.devices()[0]["memory"]["limit"] < 256 << 20
        reply = daemon.op("resize", SMALL, width=12000, format="png")
        assert_problem(reply, 413, "image_too_large", "max_memory")
        assert erodes_rightly(daemon) == "cuda:0"


def test_the_product_has_no_such_operation(cpu):
    assert_problem(cpu.op("fault", SMALL), 404, "unknown_operation")
