"""The order in which bodies are read, where one caller sends many at once."""

import http.client
import json
import signal
import ssl
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing

import pytest

from tests.support.daemon import Daemon
from tests.support.servers import make_certificate

from .jobs import SMALL, wait_until
from .keys import KEY, OTHER, Keeper, bearer


def connected(stack, daemon):
    connection = stack.enter_context(closing(daemon.connect()))
    connection.request("GET", "/healthz")
    connection.getresponse().read()
    return connection


def test_a_key_s_body_is_read_before_another_s_many_shorter_ones(tmp_path):
    """They are all sent while the daemon is stopped, and each is refused as soon as it is whole."""
    senders = [(KEY, 500_000)] * 60 + [(OTHER, 700_000)]
    with (
        Keeper(tmp_path / "keys", f"{KEY}\n{OTHER}", "--threads=2") as daemon,
        ExitStack() as stack,
    ):
        # The two HTTP threads take new connections alternately.
        connections = [connected(stack, daemon) for _ in 2 * senders][::2]
        daemon.process.send_signal(signal.SIGSTOP)
        try:
            for connection, (key, size) in zip(connections, senders, strict=True):
                connection.request("POST", "/v1/ops/erode", bytes(size), bearer(key))
        finally:
            daemon.process.send_signal(signal.SIGCONT)
        assert {connection.getresponse().status for connection in connections} == {415}

        def sizes():
            lines = [json.loads(line) for line in daemon.log if '"status":415' in line]
            return len(lines) == len(senders) and [line["received"] for line in lines]

        assert wait_until(sizes).index(700_000) < 40


@pytest.mark.parametrize("encrypted", [False, True], ids=["plain", "tls"])
def test_uploads_that_stall_or_leave_hold_up_none_of_their_caller_s_others(
    tmp_path, cpu, encrypted
):
    make_certificate(tmp_path / "a", "127.0.0.1")
    flags = [f"--tls-cert={tmp_path}/a.pem", f"--tls-key={tmp_path}/a.key"] * encrypted
    trust = ssl.create_default_context(cafile=tmp_path / "a.pem")
    expected = cpu.op("erode", SMALL).body

    def upload(number):
        host = daemon.url.partition("://")[2]
        connection = (
            http.client.HTTPSConnection(host, context=trust, timeout=120)
            if encrypted
            else http.client.HTTPConnection(host, timeout=120)
        )
        stack.enter_context(closing(connection))
        body = SMALL.ljust(100_000 + 110_000 * number)
        sent = body if number % 3 == 0 else body[: len(body) * 2 // 3]
        connection.request("POST", "/v1/ops/erode", sent, {"Content-Length": str(len(body))})
        if number % 3 == 0:
            assert connection.getresponse().read() == expected
        elif number % 3 == 1:
            connection.close()

    with (
        Daemon("--devices=cpu", "--threads=2", "--timeout=300s", *flags) as daemon,
        ExitStack() as stack,
        ThreadPoolExecutor(24) as pool,
    ):
        assert len(list(pool.map(upload, range(48)))) == 48
