"""Two replicas with a GPU each behind config/haproxy.cfg, while one of the GPUs fails."""

import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import numpy as np
import pytest

from tests.api.images import assert_problem, assert_same, noise, npy, pixels, png
from tests.api.jobs import SMALL, result, submit, wait_until
from tests.cluster.replicas import Proxy
from tests.support.daemon import Daemon
from tests.support.servers import Port

IMAGE = noise((40, 50))
FLIPPED = np.fliplr(IMAGE)


def flip(proxy):
    assert_same(pixels(proxy.op("flip", npy(IMAGE), format="npy")), FLIPPED)


def flip_a_large_file(proxy):
    assert_same(pixels(proxy.op("flip", png(IMAGE).ljust(3900 << 10), format="npy")), FLIPPED)


def flip_later(proxy):
    job = submit(proxy, "/v1/ops/flip?format=npy", npy(IMAGE))
    assert_same(pixels(result(proxy, job)), FLIPPED)


def repeat(action, proxy, over):
    for _ in range(2000):
        action(proxy)
        if over.wait(0.05):
            return


def start_replica(port, store):
    flags = "--devices=cuda:0", "--streams=2", "--threads=2", "--device-timeout=2s"
    flags += f"--listen={port}", store, "--job-lease=2s"
    return Daemon(*flags, program="smaltid_faulty")


@pytest.mark.usefixtures("haproxy")
@pytest.mark.parametrize("kind", ["access", "hang"])
def test_no_client_sees_a_fault(gpu, store, kind):
    def has_served(replica):
        return replica.devices()[0]["completed"] > 2

    ports, over = [Port(), Port()], threading.Event()
    with ExitStack() as stack:
        victim, other = (stack.enter_context(start_replica(port, store)) for port in ports)
        proxy = stack.enter_context(Proxy(ports))
        proxy.wait_for_all()
        pool = stack.enter_context(ThreadPoolExecutor(4))
        stack.callback(over.set)
        actions = flip, flip, flip_a_large_file, flip_later
        clients = [pool.submit(repeat, action, proxy, over) for action in actions]
        wait_until(lambda: has_served(victim) and has_served(other))

        assert_problem(victim.op("fault", SMALL, kind=kind), 503, "device_fault")
        wait_until(lambda: sum("listening on" in line for line in victim.log) == 2)
        wait_until(lambda: has_served(victim) or any(client.done() for client in clients))
        over.set()
        for client in clients:
            client.result()
        refused = [line for line in victim.log if '"status":503' in line and '"flip"' in line]
        assert refused and not any("afresh" in line for line in other.log)
