"""Clients that are slow, that leave, or that never read."""

import io
import json
import select
import signal
import socket
import time
import zipfile
from contextlib import ExitStack, closing, suppress
from http.client import HTTPException

import numpy as np
import pytest

from tests.support.daemon import Daemon

from .images import assert_problem, assert_same, noise, npy, pixels, png
from .jobs import SMALL, WIDE, jobs_in, slow, state, submit, under_way, wait_until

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
        (
            b"POST /v1/ops/erode HTTP/1.1\r\nHost: localhost\r\nContent-Length: 99999\r\n\r\n",
            b"HTTP/1.1 408",
        ),
    ],
)
def test_a_trickle_is_cut_off(start, answer):
    with Daemon("--devices=cpu", "--timeout=500ms") as daemon, closing(daemon.connect()) as client:
        client.send(start)
        wait_until(lambda: select.select([client.sock], [], [], 0.05)[0] or client.send(b"x"))
        with suppress(ConnectionResetError):
            assert client.sock.recv(12) == answer
        wait_until(lambda: daemon.metrics()["connections"] == 1)


def test_a_body_that_stalls_gets_408_however_much_of_it_has_come():
    with Daemon("--devices=cpu", "--timeout=500ms") as daemon, closing(daemon.connect()) as client:
        client.request("POST", "/v1/ops/erode", bytes(8 << 20), {"Content-Length": str(9 << 20)})
        assert json.load(client.getresponse())["code"] == "upload_too_slow"


def test_unread_replies_count_as_memory():
    with Daemon("--devices=cpu", "--max-memory=72M") as daemon:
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


def test_a_burst_beyond_the_limit_on_connections_passes():
    """A thread of libmicrohttpd that gets exactly 128 events at once sleeps until the next."""
    with Daemon("--devices=cpu", "--threads=2", wrapper=["prlimit", "--nofile=512"]) as daemon:
        with ExitStack() as burst:
            for _ in range(700):
                burst.enter_context(closing(daemon.connect())).connect()

        def answers():
            with suppress(ConnectionError):
                with closing(daemon.connect()) as one, closing(daemon.connect()) as other:
                    one.connect(), other.connect()  # to wake both threads
                    daemon.get("/healthz")
                return daemon.metrics()["connections"] == 1

        wait_until(answers)


def announced(daemon, target, size):
    upload = daemon.connect()
    upload.request("POST", target, None, {"Content-Length": str(size), "Expect": "100-continue"})
    assert upload.sock.recv(12, socket.MSG_PEEK | socket.MSG_WAITALL) == b"HTTP/1.1 100"
    return closing(upload)


def begun(daemon, start, size, headers=None, target="/v1/ops/erode"):
    upload = daemon.connect()
    upload.request("POST", target, start, {"Content-Length": str(size), **(headers or {})})
    return closing(upload)


def test_memory_follows_the_bytes_that_have_come():
    """Without a pool to speak of, whatever is set aside shows in the address space."""
    image = noise((1500, 1500))
    flags = ("--devices=cpu", "--threads=2", "--host-pool=16M", "--max-memory=1G")
    with Daemon(*flags) as daemon, ExitStack() as uploads:
        before = daemon.memory("VmData")
        for size in [1 << 20, 200 << 20] * 50:
            uploads.enter_context(begun(daemon, bytes(32), size))
        wait_until(lambda: daemon.metrics()["memory_uploads_bytes"] == 100 * 32)
        assert daemon.memory("VmData") - before < 300
        assert_same(pixels(daemon.op("erode", npy(image), size=1)), image)


@pytest.mark.parametrize(
    ("start", "content_type", "copies"),
    [
        (b'{"image": "', "application/json", 3),
        (b'{"image": "', None, 3),
        (b"\xef\xbb\xbf\n {", "application/x-www-form-urlencoded", 3),
        (SMALL, "application/json", 1),
        (b"--json", "multipart/form-data; boundary=json", 1),
    ],
    ids=["labelled", "unlabelled", "as curl sends it", "a picture", "a form"],
)
@pytest.mark.parametrize("target", ["/v1/ops/erode", "/v1/libraries/a/tiles"])
def test_a_body_is_counted_as_what_it_is(cpu, target, start, content_type, copies):
    headers = {"Content-Type": content_type} if content_type else {}
    with begun(cpu, start.ljust(5000, b"A"), 9000, headers, target):
        wait_until(lambda: cpu.metrics()["memory_uploads_bytes"] == copies * 5000)
    wait_until(lambda: cpu.metrics()["memory_uploads_bytes"] == 0)


@pytest.mark.parametrize("target", ["/v1/ops/erode", "/v1/libraries/late/tiles"])
def test_a_drain_waits_for_a_body_that_has_begun(target):
    with Daemon("--devices=cpu") as daemon, announced(daemon, target, len(SMALL)) as upload:
        daemon.process.send_signal(signal.SIGTERM)
        wait_until(lambda: daemon.op("erode", SMALL).status == 503)
        upload.send(SMALL)
        assert upload.getresponse().status == 200


@pytest.mark.parametrize("part", [0, 1000])
def test_an_upload_whose_client_has_left_ends_at_once(part):
    """The daemon is stopped, so that the bytes and the hang-up reach it together."""
    with Daemon("--devices=cpu", "--timeout=2m") as daemon:
        daemon.process.send_signal(signal.SIGSTOP)
        with closing(daemon.connect()) as client:
            client.request("POST", "/v1/ops/erode", bytes(part), {"Content-Length": "9000"})
        daemon.process.send_signal(signal.SIGCONT)
        left = 'requests_total{method="POST",route="/v1/ops/*",status="499"}'
        wait_until(lambda: daemon.metrics().get(left) == 1)


def test_silent_and_refused_clients_cannot_prolong_a_drain():
    with Daemon("--devices=cpu", "--timeout=1s") as daemon, announced(daemon, "/v1/ops/erode", 9):
        daemon.process.send_signal(signal.SIGTERM)

        def has_ended():
            with suppress(OSError, HTTPException):
                daemon.get("/metrics")
            return daemon.process.poll() is not None

        wait_until(has_ended)


def test_a_slow_encoder_stops_at_the_deadline():
    with Daemon("--devices=cpu", "--timeout=500ms") as daemon:
        reply = daemon.op("resize", SMALL, width=3000, format="webp", quality=100)
        assert_problem(reply, 504, "deadline_exceeded")


@pytest.mark.parametrize(
    ("content_type", "start", "filler"),
    [
        ("application/json", b'{"image": "', b"AAAA"),
        ("application/json", b'{"image": "', b'\\"\\"'),
        ("multipart/form-data; boundary=X", b"--X\r\n\r\n", b"\r\n--Xtra"),
    ],
)
def test_reading_a_body_stops_at_the_deadline(content_type, start, filler):
    """Each lacks its end, so reading it all would give a 400."""
    with Daemon("--devices=cpu", "--job-timeout=50ms") as daemon:
        body = start + filler * 8_000_000
        reply = daemon.request(
            "POST", "/v1/libraries/a/tiles", body, {"Content-Type": content_type}
        )
        assert_problem(reply, 504, "deadline_exceeded")


def test_jobs_can_be_seen_and_cancelled_in_a_full_queue():
    with Daemon("--devices=cpu", "--max-queue=2", "--streams=4") as daemon:
        first, second = submit(daemon, slow(), WIDE), submit(daemon, slow(), WIDE)
        under_way(daemon, first)
        with sent(daemon, slow(), WIDE):
            wait_until(lambda: jobs_in(daemon) == 2)
            assert_problem(daemon.op("erode", SMALL), 503, "queue_full")
            assert state(daemon, second) == "queued"
            for job in (second, first):
                assert daemon.request("DELETE", job).json()["state"] == "cancelled"


def test_tiles_count_as_memory_and_as_disk():
    archive = io.BytesIO()
    with zipfile.ZipFile(archive, "w", zipfile.ZIP_DEFLATED) as zipped:
        zipped.writestr("padded.png", SMALL.ljust(11 << 20))
        for level in range(9):
            zipped.writestr(f"{level}.png", png(np.full((256, 256), level, np.uint8)))
    with Daemon("--devices=cpu", "--max-memory=70M") as daemon:
        counts = daemon.request("POST", "/v1/libraries/a/tiles", archive.getvalue()).json()
        assert counts["added"] == 9 and "max_memory" in counts["skipped"][0]["reason"]
        assert daemon.metrics()["memory_reserved_bytes"] == 0
    with Daemon("--devices=cpu", "--max-body=100K") as daemon:
        assert daemon.op("mosaic", SMALL, tiles=archive.getvalue(), columns=1).status == 200
        reply = daemon.op("mosaic", SMALL, tiles=archive.getvalue(), columns=1, tile_size=256)
        assert_problem(reply, 413, "body_too_large", "max_body")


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
