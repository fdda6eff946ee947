"""Mixed operations, damaged files, and clients that leave or dawdle, at 4 times the capacity.

Every answer must equal the one that its request got alone, which is first held against the CPU's.
"""

import http.client
import json
import multiprocessing
import os
import random
import socket
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import dataclass
from functools import partial
from urllib.parse import quote, urlsplit

import cv2
import numpy as np

from tests.bench.requests import device_memory
from tests.support.daemon import BOUNDARY, SAMPLES, Daemon, Reply, multipart
from tests.support.mosaics import tar_of
from tests.support.pictures import Array

HEADERS = {"Content-Type": f"multipart/form-data; boundary={BOUNDARY}"}
PROCESSES = max(1, min(8, len(os.sched_getaffinity(0)) // 2))
THREADS = 16
CAPACITY = PROCESSES * THREADS // 4
ROUNDS = 5
MOST_GROWTH = 1.05  # of memory, from the second round to the last


@dataclass
class Case:
    target: str
    body: bytes
    status: int = 0
    answer: bytes = b""


def encoded(kind: str, image: Array) -> bytes:
    return cv2.imencode(kind, image)[1].tobytes()


def make_cases(daemon: Daemon) -> list[Case]:
    photograph = cv2.imread(str(SAMPLES / "coffee.png"))
    assert photograph is not None
    crops = [photograph[9 * i :][: 180 + i, 11 * i :][:, : 240 + 3 * i] for i in range(16)]
    tiles = tar_of(
        {f"{i}.png": encoded(".png", crop[:32, :32]) for i, crop in enumerate(crops)}.items()
    )
    assert daemon.request("POST", "/v1/libraries/soak/tiles", tiles).status == 200
    steps = [{"op": "gray"}, {"op": "threshold"}, {"op": "open"}, {"op": "regions", "min_area": 9}]
    targets = [
        *(
            "erode?element=hline&size=43",
            "tophat?size=9&format=jpeg",
            "absdiff?value=99&format=json",
        ),
        *(
            "resize?width=64&format=webp",
            "blur?sigma=2&format=jpeg",
            "lbp?max_transitions=2&format=json",
        ),
        *(
            "mosaic?library=soak&columns=8&tile_size=8",
            "threshold?method=adaptive",
            "rotate?format=pnm",
        ),
        *(["surf?descriptors=none"] if daemon.get("/v1/ops/surf").status == 200 else []),
    ]
    targets = [
        *(f"/v1/ops/{each}" for each in targets),
        f"/v1/pipeline?steps={quote(json.dumps(steps))}",
    ]
    chance, cases = random.Random(1), []
    for target in targets:
        for i in range(10):
            file = bytearray(encoded(".png" if i in (0, 9) else ".jpg", chance.choice(crops)))
            if i == 7:
                del file[chance.randrange(len(file)) :]
            for _ in range(3 * (i > 7)):
                file[chance.randrange(len(file))] = chance.randrange(256)
            cases.append(Case(target, bytes(file)))
    pair = {"image": encoded(".jpg", crops[0]), "other": encoded(".png", crops[0])}
    return [*cases, Case("/v1/ops/absdiff", multipart(pair))]


def meaning(reply: Reply) -> object:
    if reply.headers["Content-Type"] == "image/png":
        pixels = cv2.imdecode(np.frombuffer(reply.body, np.uint8), cv2.IMREAD_UNCHANGED)
        return np.asarray(pixels).tobytes()
    return (
        reply.json()["result"]
        if reply.headers["Content-Type"] == "application/json"
        else reply.body
    )


def learn_answers(daemon: Daemon) -> list[Case]:
    cases = make_cases(daemon)
    with Daemon("--devices=cpu") as cpu:
        make_cases(cpu)
        for case in cases:
            ours, theirs = (
                each.request("POST", case.target, case.body, HEADERS) for each in (daemon, cpu)
            )
            assert ours.status < 500 and meaning(ours) == meaning(theirs), case.target
            case.status, case.answer = ours.status, ours.body
    return cases


class Client:
    def __init__(self, address: str) -> None:
        self.connection = http.client.HTTPConnection(address, timeout=120)
        self.counts: Counter[str] = Counter()

    def ask(self, method: str, target: str, body: bytes | None = None, **more: str) -> Reply:
        """Again and again while it is refused as too much."""
        while True:
            self.connection.request(method, target, body, HEADERS | more)
            response = self.connection.getresponse()
            reply = Reply(response.status, response.headers, response.read())
            if reply.status != 503:
                return reply
            assert reply.headers["Retry-After"] and reply.json()["code"] == "queue_full", reply.body
            self.counts["refused with 503"] += 1
            time.sleep(0.02)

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
    memory = []
    with (
        multiprocessing.get_context("spawn").Pool(PROCESSES) as pool,
        Daemon(f"--devices={device}", f"--max-queue={queue}") as daemon,
    ):
        work = partial(run_clients, urlsplit(daemon.url).netloc, learn_answers(daemon), each)
        print("| requests | 503s | host MiB | device MiB |\n|--:|--:|--:|--:|")
        for turn in range(ROUNDS):
            counts += sum(
                pool.map(work, range(PROCESSES * turn, PROCESSES * (turn + 1)), 1), Counter()
            )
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
    return counts, max(last / early for last, early in zip(memory[-1], memory[1], strict=True))
