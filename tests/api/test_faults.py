"""Faults of the GPU, which the test build smaltid_faulty provokes."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import pytest

from tests.support.daemon import Daemon

from .images import assert_problem
from .jobs import JPEG, SMALL, WIDE, jobs_in, result, slow, submit, wait_until


@pytest.fixture
def faulty(gpu):
    with Daemon("--devices=cuda:0", "--streams=2", program="smaltid_faulty") as daemon:
        yield daemon


def has_started(daemon, times):
    return sum("listening on" in line for line in daemon.log) == times


def test_running_out_of_memory_fails_that_job_alone(faulty):
    expected = faulty.op("erode", JPEG).body
    assert_problem(faulty.op("fault", SMALL, kind="memory"), 503, "out_of_memory", "GPU")
    assert faulty.get("/readyz").status == 200
    assert [faulty.op("erode", JPEG).body for _ in range(2)] == [expected] * 2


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


def test_the_product_has_no_such_operation(cpu):
    assert_problem(cpu.op("fault", SMALL), 404, "unknown_operation")
