"""Clients that are slow, that leave, or that never read."""

import select
import signal
import time
from contextlib import ExitStack, closing, suppress

import pytest

from tests.support.daemon import Daemon

from .images import assert_problem
from .jobs import SMALL, WIDE, jobs_in, slow, wait_until

LARGE_REPLY = "/v1/ops/resize?width=4000&filter=nearest&format=npy"


def sent(daemon, target, body):
    connection = daemon.connect()
    connection.request("POST", target, body)
    return closing(connection)


def test_work_whose_client_has_left_is_dropped():
    with Daemon("--devices=cpu", "--streams=1") as daemon:
        with ExitStack() as clients:
            for _ in range(12):  # running, at the lane, and in the line
                clients.enter_context(sent(daemon, slow(), WIDE))
            wait_until(lambda: jobs_in(daemon) == 12)
        dropped = 'requests_total{method="POST",route="/v1/ops/*",status="499"}'
        wait_until(lambda: daemon.metrics().get(dropped) == 12)


@pytest.mark.parametrize(
    ("start", "answer"),
    [
        (b"GET /healthz HTTP/1.1\r\nX: ", b""),
        (b"POST /v1/ops/erode HTTP/1.1\r\nContent-Length: 99999\r\n\r\n", b"HTTP/1.1 408"),
    ],
)
def test_a_trickle_is_cut_off(start, answer):
    with Daemon("--devices=cpu", "--timeout=500ms") as daemon, closing(daemon.connect()) as client:
        client.send(start)
        wait_until(lambda: select.select([client.sock], [], [], 0.05)[0] or client.send(b"x"))
        with suppress(ConnectionResetError):
            assert client.sock.recv(12) == answer
        wait_until(lambda: daemon.metrics()["connections"] == 1)


def test_unread_replies_count_as_memory():
    with Daemon("--devices=cpu", "--max-memory=100M") as daemon:
        with ExitStack() as clients:
            for count in (1, 2, 3):
                clients.enter_context(sent(daemon, LARGE_REPLY, SMALL))
                wait_until(
                    lambda count=count: daemon.metrics()["memory_unread_bytes"] > count * 16e6
                )
            assert_problem(
                daemon.request("POST", LARGE_REPLY, SMALL), 503, "out_of_memory", "replies"
            )
            assert daemon.op("erode", SMALL).status == daemon.get("/healthz").status == 200
        wait_until(lambda: daemon.request("POST", LARGE_REPLY, SMALL).status == 200)


def test_a_reply_that_is_never_read_is_given_up():
    with Daemon("--devices=cpu", "--timeout=3s") as daemon, sent(daemon, LARGE_REPLY, SMALL):
        wait_until(lambda: daemon.metrics()["memory_unread_bytes"] > 1e6)
        wait_until(lambda: daemon.metrics()["memory_unread_bytes"] < 1e6)


def test_idle_connections_make_way():
    with (
        Daemon("--devices=cpu", wrapper=["prlimit", "--nofile=512"]) as daemon,
        ExitStack() as idle,
    ):
        for _ in range(3):
            for _ in range(95):
                idle.enter_context(closing(daemon.connect())).connect()
            time.sleep(1.1)  # new ones are spared
            assert daemon.get("/healthz").status == 200


def test_small_jobs_pass_a_large_one_that_waits_for_memory():
    with Daemon("--devices=cpu", "--max-memory=12M") as daemon, sent(daemon, slow(), WIDE):
        wait_until(lambda: jobs_in(daemon) == 1)
        with sent(daemon, slow(), WIDE):
            wait_until(lambda: jobs_in(daemon) == 2)
            assert daemon.metrics()["memory_reserved_bytes"] > 6 << 20
            assert daemon.op("erode", SMALL).status == 200
            assert jobs_in(daemon) == 2


def test_a_drain_delay_fails_readiness_first():
    with Daemon("--devices=cpu", "--drain-delay=2s") as daemon:
        daemon.process.send_signal(signal.SIGTERM)
        wait_until(lambda: daemon.get("/readyz").status == 503)
        reply = daemon.op("erode", SMALL)
        assert (reply.status, reply.headers["Connection"]) == (200, "close")
