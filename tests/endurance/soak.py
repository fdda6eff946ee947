"""Mixed requests at 4 times the capacity, from clients that also leave or dawdle, while the
sandbox's helpers are killed at random. Every answer must equal the one that its request got alone.
"""

import http.client
import multiprocessing
import os
import random
import re
import signal
import socket
import threading
import time
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager, suppress
from functools import partial
from urllib.parse import urlsplit

from tests.bench.requests import device_memory
from tests.endurance.cases import HEADERS, Case, learn_answers
from tests.support.daemon import Daemon, Reply
from tests.support.servers import children

PROCESSES = max(1, min(8, len(os.sched_getaffinity(0)) // 2))
THREADS = 16
CAPACITY = PROCESSES * THREADS // 4
ROUNDS = 5
MOST_TRIES = 500
MOST_GROWTH = 1.05  # of memory, from the second round to the last


class Client:
    def __init__(self, address: str) -> None:
        self.connection = http.client.HTTPConnection(address, timeout=120)
        self.counts: Counter[str] = Counter()

    def ask(self, method: str, target: str, body: bytes | None = None, **more: str) -> Reply:
        """Again and again while it is refused as too much."""
        for _ in range(MOST_TRIES):
            self.connection.request(method, target, body, HEADERS | more)
            response = self.connection.getresponse()
            reply = Reply(response.status, response.headers, response.read())
            if reply.status != 503:
                return reply
            killed = re.search("was killed|ends at once", reply.json()["detail"])
            assert killed or reply.json()["code"] == "queue_full", reply.body
            assert reply.headers["Retry-After"]
            self.counts["refused with 503"] += 1
            time.sleep(0.02)
        raise AssertionError(reply.body)

    def judge(self, kind: str, case: Case, status: int, body: bytes) -> None:
        assert status == 503 or (status, body) == (case.status, case.answer), (
            case.target,
            status,
            body[:200],
        )
        self.counts[
            "refused with 503" if status == 503 else kind if status == 200 else "damaged"
        ] += 1

    def plainly(self, case: Case) -> None:
        reply = self.ask("POST", case.target, case.body)
        self.judge("plain", case, reply.status, reply.body)

    def later(self, case: Case) -> None:
        reply = self.ask("POST", case.target, case.body, Prefer="respond-async")
        if job := reply.headers["Location"]:
            while (reply := self.ask("GET", f"{job}/result")).status == 409:
                time.sleep(0.05)
            assert self.ask("DELETE", job).status == 204
        self.judge("asynchronous", case, reply.status, reply.body)

    def oddly(self, case: Case, pieces: int, leaves: bool) -> None:
        head = f"POST {case.target} HTTP/1.1\r\nHost: localhost\r\n"
        head += f"Content-Type: {HEADERS['Content-Type']}\r\n"
        request = f"{head}Content-Length: {len(case.body)}\r\n\r\n".encode() + case.body
        size = len(request) // 4 + 1
        with socket.create_connection((self.connection.host, self.connection.port)) as line:
            for piece in range(pieces):
                time.sleep(0 if leaves else 0.02)
                line.sendall(request[piece * size :][:size])
            if leaves:
                self.counts["left"] += 1
                return
            with http.client.HTTPResponse(line) as response:
                response.begin()
                self.judge("slow", case, response.status, response.read())


def run_client(address: str, cases: list[Case], requests: int, seed: int) -> Counter[str]:
    client, chance = Client(address), random.Random(seed)
    with closing(client.connection):
        while client.counts.total() - client.counts["refused with 503"] < requests:
            case, luck = chance.choice(cases), chance.random()
            if luck < 0.02:
                client.oddly(case, chance.randint(1, 4), leaves=True)
            elif luck < 0.03:
                client.oddly(case, 4, leaves=False)
            elif luck < 0.032:
                client.later(case)
            else:
                client.plainly(case)
    return client.counts


def run_clients(address: str, cases: list[Case], requests: int, seed: int) -> Counter[str]:
    with ThreadPoolExecutor(THREADS) as pool:
        seeds = range(THREADS * seed, THREADS * (seed + 1))
        return sum(pool.map(partial(run_client, address, cases, requests), seeds), Counter())


@contextmanager
def killing_helpers(daemon: Daemon, counts: Counter[str]) -> Iterator[None]:
    done, chance = threading.Event(), random.Random(1)

    def kill() -> None:
        while not done.wait(0.1):
            with suppress(IndexError, OSError):
                os.kill(int(chance.choice(children(daemon.process.pid))), signal.SIGKILL)
                counts["helpers killed"] += 1

    with ThreadPoolExecutor(1) as pool:
        killer = pool.submit(kill)
        try:
            yield
        finally:
            done.set()
        killer.result()


def is_empty(daemon: Daemon) -> bool:
    held = ("queue_depth", "memory_reserved_bytes", "memory_uploads_bytes", "memory_unread_bytes")
    for _ in range(500):
        if not any(map(daemon.metrics().get, held)):
            return True
        time.sleep(0.02)
    return False


def soak(requests: int, device: str = "auto", queue: int = CAPACITY) -> tuple[Counter[str], float]:
    """The kinds of request that were made, and by what factor memory grew. A 503 is not counted."""
    each = -(-requests // (ROUNDS * PROCESSES * THREADS))
    counts: Counter[str] = Counter()
    kills: Counter[str] = Counter()
    memory = []
    with (
        multiprocessing.get_context("spawn").Pool(PROCESSES) as pool,
        Daemon(f"--devices={device}", f"--max-queue={queue}") as daemon,
    ):
        work = partial(run_clients, urlsplit(daemon.url).netloc, learn_answers(daemon), each)
        print("| requests | 503s | host MiB | device MiB |\n|--:|--:|--:|--:|")
        for turn in range(ROUNDS):
            with killing_helpers(daemon, kills):
                rounds = pool.map(work, range(PROCESSES * turn, PROCESSES * (turn + 1)), 1)
            counts += sum(rounds, Counter())
            assert is_empty(daemon)
            host, on_device, refused = (
                daemon.memory(),
                device_memory(daemon),
                counts["refused with 503"],
            )
            memory.append((host, max(on_device, 1)))
            print(
                f"| {counts.total() - refused} | {refused} | {host:.0f} | {on_device:.0f} |",
                flush=True,
            )
        assert sum("listening on" in line for line in daemon.log) == 1
    return counts + kills, max(
        last / early for last, early in zip(memory[-1], memory[1], strict=True)
    )
