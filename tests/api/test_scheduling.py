"""Many clients, several devices, limits, and shutting down."""

import os
import signal
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import cv2
import numpy as np
import pytest

from tests.support.daemon import Daemon

from .images import (
    ROCKET,
    assert_problem,
    assert_same,
    decoded,
    noise,
    npy,
    pixels,
    png,
    saved,
    unchanged,
)
from .jobs import SMALL, WIDE, jobs_in, slow, wait_until


def slow_job(daemon, iterations=1000):
    return daemon.request("POST", slow(iterations), WIDE)


def half_sent(daemon, size, sent):
    connection = daemon.connect()
    connection.putrequest("POST", "/v1/ops/erode")
    connection.putheader("Content-Length", str(size))
    connection.endheaders(SMALL.ljust(sent))
    return connection


def crowd(daemon, clients=32, rounds=3):
    """Each client has its own picture, format and element. Returns the devices that answered."""

    def client(number):
        image = noise((60 + 7 * number, 300 - 5 * number, 3), seed=number)
        file = (png, npy, lambda image: saved(image, "JPEG", quality=95))[number % 3](image)
        expected = cv2.erode(decoded(file), np.ones((1, 2 + number), np.uint8))
        replies = [
            daemon.op("erode", file, element="hline", size=2 + number) for _ in range(rounds)
        ]
        for reply in replies:
            assert_same(pixels(reply), expected)
        return [reply.headers["Smalti-Device"] for reply in replies]

    with ThreadPoolExecutor(clients) as pool:
        return Counter(name for names in pool.map(client, range(clients)) for name in names)


@pytest.mark.large
def test_32_clients_each_get_their_own_answer(daemon, device):
    assert crowd(daemon) == {device: 96}


@pytest.mark.large
def test_a_device_listed_twice_acts_as_two(device):
    with Daemon(f"--devices={device},{device}", "--streams=2") as daemon:
        answers = crowd(daemon, clients=12)
        assert set(answers) == {device, f"{device}#2"}
        assert {each["id"]: each["completed"] for each in daemon.devices()} == answers


@pytest.mark.large
def test_a_gpu_and_the_cpu_share_the_work(gpu):
    with Daemon("--devices=cuda:0,cpu") as daemon:
        assert set(crowd(daemon, clients=12)) == {"cuda:0", "cpu"}


def test_a_larger_image_leaves_no_trace(device):
    small, large = png(noise((37, 53, 3))), png(noise((200, 301, 4), seed=1))
    with Daemon(f"--devices={device}", "--streams=1") as daemon:
        for name in ("png", "jpeg", "pnm", "npy"):
            first, _, again = (
                daemon.op("gradient", file, size=9, format=name) for file in (small, large, small)
            )
            assert first.status == 200 and first.body == again.body


@pytest.mark.large
def test_little_memory_makes_jobs_wait_not_fail(device):
    flags = ("--max-memory=12M", "--max-device-memory=24M", "--host-pool=2M")
    with Daemon(f"--devices={device}", *flags) as daemon:
        assert crowd(daemon, clients=16, rounds=2).total() == 32
        reply = unchanged(daemon, png(np.zeros((4000, 4000), np.uint8)))
        assert_problem(reply, 413, "image_too_large", "max_memory")


def test_a_full_queue_says_503_and_health_still_answers():
    with (
        Daemon("--devices=cpu", "--max-queue=2", "--timeout=2s") as daemon,
        ThreadPoolExecutor(2) as pool,
    ):
        jobs = [pool.submit(slow_job, daemon) for _ in range(2)]
        wait_until(lambda: jobs_in(daemon) == 2)
        reply = unchanged(daemon, SMALL)
        assert_problem(reply, 503, "queue_full", "max_queue")
        assert reply.headers["Retry-After"] == "1"
        assert daemon.get("/healthz").status == daemon.get("/readyz").status == 200
        assert [job.result().status for job in jobs] == [504, 504]
        assert unchanged(daemon, SMALL).status == 200


def test_jobs_that_run_or_wait_too_long_get_504():
    with Daemon("--devices=cpu", "--streams=1", "--timeout=300ms") as daemon:
        with ThreadPoolExecutor(2) as pool:
            for reply in pool.map(slow_job, [daemon] * 2):
                assert_problem(reply, 504, "deadline_exceeded", "timeout")
        assert jobs_in(daemon) == 0


@pytest.mark.large
def test_a_gpu_stops_at_the_deadline(gpu):
    with Daemon("--devices=cuda:0", "--timeout=300ms") as daemon:
        image = png(np.zeros((6000, 6000), np.uint8))
        reply = daemon.op("open", image, element="ellipse", size=255, iterations=1000)
        assert_problem(reply, 504, "deadline_exceeded")
        assert unchanged(daemon, SMALL).status == 200


def test_long_jobs_leave_a_stream_free_and_ctrl_c_ends_them():
    with ThreadPoolExecutor(2) as pool, Daemon("--devices=cpu", "--streams=2") as daemon:
        jobs = [pool.submit(slow_job, daemon) for _ in range(2)]
        wait_until(lambda: jobs_in(daemon) == 2)
        assert unchanged(daemon, SMALL).status == 200
        daemon.process.send_signal(signal.SIGINT)
        wait_until(lambda: daemon.get("/readyz").status == 503)
        assert not any(job.done() for job in jobs)
        daemon.process.send_signal(signal.SIGINT)
        daemon.expected_status = 1


def test_sigterm_lets_accepted_jobs_finish():
    with (
        Daemon("--devices=cpu", "--streams=1", "--timeout=5m") as daemon,
        ThreadPoolExecutor(3) as pool,
    ):
        jobs = [pool.submit(slow_job, daemon, 2) for _ in range(3)]
        wait_until(lambda: jobs_in(daemon) + daemon.devices()[0]["completed"] >= 3)
        daemon.process.send_signal(signal.SIGTERM)
        wait_until(lambda: daemon.get("/readyz").status == 503)
        assert [job.result().status for job in jobs] == [200] * 3


def test_uploads_share_a_budget():
    with Daemon("--devices=cpu", "--max-memory=16M", "--max-body=8M") as daemon:
        padded = SMALL.ljust(4 << 20)
        for pause in (0.1, 1, 10):  # until the daemon has read the first before the second comes
            first = half_sent(daemon, 7 << 20, 6 << 20)
            time.sleep(pause)
            if (reply := unchanged(daemon, padded)).status != 200:
                break
            first.close()
        assert_problem(reply, 503, "out_of_memory", "uploads")
        first.close()
        wait_until(lambda: unchanged(daemon, padded).status == 200)


def test_clients_that_leave_do_no_harm(daemon):
    head = (
        f"POST /v1/ops/erode HTTP/1.1\r\nHost: localhost\r\nContent-Length: {len(ROCKET)}\r\n\r\n"
    )
    for sent in (0, 1000, len(ROCKET)) * 3:
        connection = daemon.connect()
        connection.send(head.encode() + ROCKET[:sent])
        connection.close()
    assert daemon.op("erode", ROCKET).status == 200
    wait_until(lambda: jobs_in(daemon) == 0)


@pytest.fixture(scope="module")
def strict():
    with Daemon("--devices=cpu", "--max-body=1M", "--max-pixels=10000") as daemon:
        yield daemon


@pytest.mark.parametrize("chunked", [False, True])
def test_the_sender_of_a_large_body_receives_its_413(strict, chunked):
    body = os.urandom(1 << 20) * 30
    reply = strict.request("POST", "/v1/ops/erode", iter([body]) if chunked else body)
    assert_problem(reply, 413, "body_too_large", "1048576", "max_body")


def test_a_client_that_asks_first_need_not_send(strict):
    headers = {"Expect": "100-continue", "Content-Length": str(1 << 25)}
    assert_problem(strict.request("POST", "/v1/ops/erode", None, headers), 413, "body_too_large")


def test_limits_are_inclusive_and_cover_the_output(strict):
    assert unchanged(strict, png(noise((100, 100))).ljust(1 << 20)).status == 200
    reply = unchanged(strict, png(noise((100, 101))))
    assert_problem(reply, 413, "image_too_large", "101x100", "max_pixels")
    reply = strict.op("absdiff", png(noise((1, 200))), other=png(noise((200, 1))), sizes="pad")
    assert_problem(reply, 413, "image_too_large", "200x200")
