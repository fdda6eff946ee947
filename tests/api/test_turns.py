"""Callers who share a daemon: their turns, and what none of them can fill."""

import http.client
import json
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing

import pytest

from tests.support.daemon import Caller, Daemon

from .endless import submit_endless
from .images import assert_problem
from .jobs import ASYNC, SMALL, WIDE, jobs_in, result, slow, state, submit, under_way, wait_until
from .keys import KEY, OTHER, THIRD, Keeper, bearer

BOTH = f"{KEY}\n{OTHER}\n"


class Neighbour(Caller):
    """Has no key, and comes from another address of the loopback network."""

    def connect(self):
        host = self.url.removeprefix("http://")
        return http.client.HTTPConnection(host, source_address=("127.0.0.2", 0))


def send(stack, caller, target="/v1/ops/erode", body=SMALL):
    """Leaves the reply to be read. Closing the connection cancels the job."""
    connection = stack.enter_context(closing(caller.connect()))
    connection.request("POST", target, body, bearer(caller.key))
    return connection


def order_of_turns(daemon, *batches):
    """Queues each caller's requests behind one that holds the only stream, and then frees that.

    Returns the callers' numbers, in the order in which their jobs began.
    """
    with ExitStack() as stack:
        plug = send(stack, batches[0][0], slow(), WIDE)
        wait_until(lambda: daemon.devices()[0]["running"])
        waiting = []
        for number, (caller, count, size) in enumerate(batches):
            for _ in range(count):
                waiting.append((number, send(stack, caller, f"/v1/ops/resize?width={size}")))
            wait_until(lambda: jobs_in(daemon) == 1 + len(waiting))
        plug.close()
        ids = {}
        for number, connection in waiting:
            reply = connection.getresponse()
            assert reply.status == 200 and reply.read()
            ids[reply.headers["X-Request-Id"]] = number

    def logged():
        lines = [json.loads(line)["id"] for line in daemon.log if line.startswith("{")]
        order = [ids[each] for each in lines if each in ids]
        return len(order) == len(ids) and order

    return wait_until(logged)


def test_a_key_s_few_requests_pass_another_s_many(tmp_path):
    with Keeper(tmp_path / "keys", BOTH, "--streams=1") as daemon:
        order = order_of_turns(
            daemon, (Caller(daemon, KEY), 80, 300), (Caller(daemon, OTHER), 2, 300)
        )
    assert order[:50].count(1) == 2


def test_without_keys_addresses_take_turns():
    with Daemon("--devices=cpu", "--streams=1") as daemon:
        order = order_of_turns(
            daemon, (Caller(daemon, ""), 80, 300), (Neighbour(daemon, ""), 2, 300)
        )
    assert order[:50].count(1) == 2


@pytest.mark.parametrize("option, size", [("weight=10", 300), ("", 10)], ids=["weight", "cost"])
def test_more_weight_or_less_cost_gives_more_turns(tmp_path, option, size):
    with Keeper(tmp_path / "keys", f"{KEY}\n{OTHER} {option}", "--streams=1") as daemon:
        batches = (Caller(daemon, KEY), 40, 300), (Caller(daemon, OTHER), 40, size)
        order = order_of_turns(daemon, *batches)
    assert order[:60].count(1) > 32  # equal turns would give about 25


def test_a_key_that_fills_the_queue_leaves_room_for_another(tmp_path):
    with (
        Keeper(tmp_path / "keys", BOTH, "--max-queue=4", "--streams=2") as daemon,
        ExitStack() as stack,
    ):
        for _ in range(4):
            send(stack, Caller(daemon, KEY), slow(), WIDE)
        wait_until(lambda: jobs_in(daemon) == 4)
        assert_problem(daemon.op("erode", SMALL), 503, "queue_full", "max_queue")
        with ThreadPoolExecutor(2) as pool:
            replies = pool.map(Caller(daemon, OTHER).op, ["erode"] * 10, [SMALL] * 10)
            assert {reply.status for reply in replies} == {200}


def test_a_key_that_fills_the_memory_for_uploads_leaves_room_for_another(tmp_path):
    with (
        Keeper(tmp_path / "keys", BOTH, "--max-memory=16M") as daemon,
        closing(daemon.connect()) as upload,
    ):
        headers = bearer(KEY) | {"Content-Length": str(8 << 20)}
        upload.request("POST", "/v1/ops/erode", bytes((8 << 20) - 1), headers)
        wait_until(lambda: daemon.metrics()["memory_uploads_bytes"] == (8 << 20) - 1)
        other = Caller(daemon, OTHER)
        assert_problem(daemon.op("erode", SMALL), 503, "out_of_memory", "uploads")
        assert other.op("erode", SMALL.ljust(900 << 10)).status == 200
        assert_problem(other.op("erode", SMALL.ljust(3 << 20)), 503, "out_of_memory", "uploads")


def test_a_connection_that_ignores_retry_after_waits_for_its_next_refusal():
    with Daemon("--devices=cpu", "--max-queue=1") as daemon, ExitStack() as stack:
        send(stack, Caller(daemon, ""), slow(), WIDE)
        wait_until(lambda: jobs_in(daemon))
        start, connection = time.monotonic(), stack.enter_context(closing(daemon.connect()))
        for _ in range(2):
            connection.request("POST", "/v1/ops/erode", SMALL)
            reply = connection.getresponse()
            assert json.loads(reply.read())["code"] == "queue_full"
        assert time.monotonic() - start >= int(reply.headers["Retry-After"])
        connection.request("POST", "/v1/ops/erode", SMALL)  # and a drain does not overlook this one


def test_stored_jobs_take_turns_by_weight(tmp_path, store):
    keys = f"{KEY}\n{OTHER} weight=3\n{THIRD}"
    with Keeper(tmp_path / "keys", keys, store, "--streams=1") as daemon:
        plugger = Caller(daemon, THIRD)
        plug = submit_endless(plugger)
        under_way(plugger, plug)
        callers = Caller(daemon, KEY), Caller(daemon, OTHER)
        jobs = {submit(caller)[-32:-24]: caller.key for caller in callers for _ in range(30)}
        plugger.request("DELETE", plug)

        def ended():
            lines = [json.loads(line) for line in daemon.log if '"job":' in line]
            return len(lines) == len(jobs) and [jobs[line["job"]] for line in lines]

        assert 20 <= wait_until(ended)[:32].count(OTHER) <= 27


@pytest.mark.parametrize("has_keys", [True, False])
def test_long_stored_jobs_do_not_hold_up_another_caller_s(tmp_path, store, has_keys):
    flags = store, "--streams=2"
    with (
        Keeper(tmp_path / "keys", BOTH, *flags)
        if has_keys
        else Daemon("--devices=cpu", *flags) as daemon
    ):
        jobs = [submit_endless(daemon) for _ in range(3)]
        wait_until(lambda: jobs_in(daemon) == 2)
        other = Caller(daemon, OTHER) if has_keys else Neighbour(daemon, "")
        assert result(other, submit(other)).status == 200
        assert [state(daemon, job) for job in jobs] == ["running", "running", "queued"]
        for job in reversed(jobs):
            daemon.request("DELETE", job)


@pytest.mark.parametrize("limit, size", [("max-jobs=8", 0), ("max-job-storage=820K", 100 << 10)])
def test_a_key_that_fills_the_store_of_jobs_leaves_room_for_another(tmp_path, store, limit, size):
    def try_to_submit(caller):
        return caller.request("POST", "/v1/ops/erode", SMALL.ljust(size), ASYNC).status

    with Keeper(tmp_path / "keys", BOTH, store, f"--{limit}", "--streams=1") as daemon:
        plug = submit_endless(daemon)
        under_way(daemon, plug)
        assert [try_to_submit(daemon) for _ in range(8)] == [202] * 7 + [503]
        assert [try_to_submit(Caller(daemon, OTHER)) for _ in range(3)][::2] == [202, 503]
        daemon.request("DELETE", plug)


def assert_too_many(reply):
    assert_problem(reply, 429, "too_many_queued", "max_queued")
    assert reply.headers["Retry-After"] == "1"


def test_max_queued_bounds_a_key_s_requests(tmp_path):
    keys, flags = f"{KEY} max_queued=2\n{OTHER}", ("--streams=2", "--imaginary=/imaginary")
    with Keeper(tmp_path / "keys", keys, *flags) as daemon:
        with ExitStack() as stack:
            for _ in range(2):
                send(stack, Caller(daemon, KEY), slow(), WIDE)
            wait_until(lambda: jobs_in(daemon) == 2)
            assert_too_many(daemon.op("erode", SMALL))
            assert_too_many(daemon.get("/v1/libraries"))
            assert daemon.post("/imaginary/info", SMALL).status == 429
            assert daemon.get(f"/v1/jobs/{'0' * 32}").status == 404
            assert Caller(daemon, OTHER).op("erode", SMALL).status == 200
        wait_until(lambda: daemon.op("erode", SMALL).status == 200)


def test_max_queued_bounds_a_key_s_stored_jobs(tmp_path, store):
    with Keeper(tmp_path / "keys", f"{KEY} max_queued=3", store, "--streams=1") as daemon:
        plug = submit_endless(daemon)
        under_way(daemon, plug)
        jobs = [submit(daemon) for _ in range(2)]
        assert_too_many(daemon.request("POST", "/v1/ops/erode", SMALL, ASYNC))
        daemon.request("DELETE", plug)
        assert [result(daemon, job).status for job in jobs] == [200, 200]
        submit(daemon)


def test_a_running_stored_job_is_not_one_of_its_key_s_requests(tmp_path):
    with Keeper(tmp_path / "keys", f"{KEY} max_queued=1", "--streams=2") as daemon:
        plug = submit_endless(daemon)
        under_way(daemon, plug)
        assert daemon.op("erode", SMALL).status == 200
        daemon.request("DELETE", plug)
