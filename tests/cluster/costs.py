"""What requests cost PostgreSQL and HAProxy, for docs/performance.md."""

import json
import os
import time
from contextlib import ExitStack, contextmanager
from pathlib import Path

from tests.api.jobs import SMALL, submit
from tests.bench.load import wrk
from tests.bench.mosaic import FLOWERS, PHOTOGRAPH, lacks_flowers, stock
from tests.bench.requests import eroding
from tests.cluster.replicas import Proxy
from tests.support.daemon import Daemon
from tests.support.postgres import Postgres
from tests.support.servers import Port, children

ERODE = eroding("jpeg")
MOSAIC = "/v1/ops/mosaic?library=flowers0&columns=100&rows=100&tile_size=8&format=jpeg"
ENDED_JOBS = """
    INSERT INTO smalti.jobs (id, owner, state, created, expires, size, head)
    SELECT md5(n::TEXT), '', 2, n, 9e12, 200, repeat('h', 200)::BYTEA
    FROM generate_series(1, 9000) n;
    VACUUM ANALYZE smalti.jobs"""


class Meter:
    def __init__(self, postgres):
        self.postgres, self.url = postgres, postgres.new_database()

    def _seconds(self):
        """Of every process of the server, those that have ended included."""
        ticks = 0
        for process in (self.postgres.process, *children(self.postgres.process)):
            try:
                fields = Path(f"/proc/{process}/stat").read_text().rpartition(")")[2].split()
            except OSError:
                return self._seconds()
            ticks += sum(map(int, fields[11:15]))
        return ticks / os.sysconf("SC_CLK_TCK")

    def _logged(self):
        return int(self.postgres.query(self.url, "SELECT pg_current_wal_lsn() - '0/0'"))

    @contextmanager
    def row(self, name, count):
        logged, seconds = self._logged(), self._seconds()
        yield range(count)
        seconds, logged = self._seconds() - seconds, self._logged() - logged
        print(f"| {name} | {1e3 * seconds / count:.2f} | {logged / 1e3 / count:.0f} |", flush=True)

    def replica(self):
        return Daemon("--devices=cpu", "--log-requests=false", f"--database={self.url}")


def stored_job(daemon, body, pause):
    """The pause spares the server a stream of questions."""
    job = submit(daemon, ERODE, body)
    time.sleep(pause)
    while (reply := daemon.get(f"{job}/result")).status == 409:
        time.sleep(pause)
    assert (reply.status, daemon.request("DELETE", job).status) == (200, 204)


def libraries(meter, daemon):
    with meter.row("adding 2,000 tiles of 64x64", 3) as turns:
        for turn in turns:
            stock(daemon, f"flowers{turn}", FLOWERS.read_bytes())
    reply = daemon.request("POST", MOSAIC, PHOTOGRAPH.read_bytes())
    used = json.loads(reply.headers["Smalti-Result"])["tiles_used"]
    with meter.row(f"a mosaic that uses {used} of them", 30) as turns:
        for _ in turns:
            assert daemon.request("POST", MOSAIC, PHOTOGRAPH.read_bytes()).status == 200


def jobs(meter, daemon, name, body=SMALL, count=300, pause=0.01):
    with meter.row(name, count) as turns:
        for _ in turns:
            stored_job(daemon, body, pause)


def proxying(buffer):
    os.environ["PROXY_BUFFER"] = str(buffer)
    ports = Port(), Port()
    with (
        Daemon("--devices=cpu", "--log-requests=false", f"--listen={ports[0]}"),
        Daemon("--devices=cpu", "--log-requests=false", f"--listen={ports[1]}"),
        Proxy(ports) as proxy,
    ):
        proxy.wait_for_all()
        before = proxy.cpu_seconds()
        count = wrk(proxy, "/v1/ops/info?verify=false", PHOTOGRAPH, 8)["count"]
        each = 1e3 * (proxy.cpu_seconds() - before) / count
    print(f"With buffers of {buffer >> 10} KiB, the photograph costs HAProxy {each:.2f} ms of CPU.")


def main():
    for buffer in 16 << 10, 4 << 20:
        proxying(buffer)
    print("| | PostgreSQL's CPU, ms | its log, kB |\n|---|--:|--:|")
    with Postgres(durable=True) as postgres, ExitStack() as stack:
        meter = Meter(postgres)
        daemon = stack.enter_context(meter.replica())
        if not lacks_flowers():
            libraries(meter, daemon)
        jobs(meter, daemon, "a stored job: a tiny picture")
        jobs(meter, daemon, "the 1080p photograph, to JPEG", PHOTOGRAPH.read_bytes(), 60, 0.15)
        with ExitStack() as others:
            for _ in range(7):
                others.enter_context(meter.replica())
            jobs(meter, daemon, "a tiny picture, with 8 replicas")
        postgres.query(meter.url, ENDED_JOBS)
        jobs(meter, daemon, "a tiny picture, among 9,000 ended jobs")
        for _ in range(7):
            stack.enter_context(meter.replica())
        jobs(meter, daemon, "with both")
        with meter.row("a second of an idle replica, among 9,000 ended jobs", 8 * 10):
            time.sleep(10)


if __name__ == "__main__":
    main()
