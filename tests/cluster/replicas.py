"""Daemons behind a real HAProxy that reads config/haproxy.cfg."""

import csv
import subprocess
import time
from contextlib import ExitStack, suppress
from urllib.request import ProxyHandler, build_opener

from tests.api.jobs import wait_until
from tests.support.daemon import PATIENCE, ROOT, Daemon, environment
from tests.support.servers import Port, find_program

HAPROXY = find_program("haproxy")
CONFIG = ROOT / "config/haproxy.cfg"


class Proxy(Daemon):
    """It is spoken to as a daemon is."""

    def __init__(self, replicas):
        self._listen, self._status, self._count = Port(), Port(), len(replicas)
        self._nowhere = Port()
        replicas = [*replicas, self._nowhere][:3]
        self.url = f"http://{self._listen}"
        places = {f"REPLICA_{number}": port for number, port in enumerate(replicas, 1)}
        places |= {"PROXY_LISTEN": self._listen, "PROXY_STATUS": self._status}
        env = environment({name: str(port) for name, port in places.items()})
        env.pop("REPLICA_DNS", None)
        command = [HAPROXY, "-db", "-dMglobal", "-q", "-f", CONFIG]
        self.process = subprocess.Popen(command, env=env, stdout=subprocess.DEVNULL)

    def __exit__(self, *_):
        self.process.kill()
        self.process.wait()

    def replicas(self):
        """The rows of its status page; none until it listens."""
        assert self.process.poll() is None
        direct, rows = build_opener(ProxyHandler({})), []
        with suppress(OSError), direct.open(f"http://{self._status}/;csv", None, PATIENCE) as page:
            rows = list(csv.DictReader(page.read().decode().splitlines()))
        return [row for row in rows if row["svname"].startswith("replica")]

    def wait_for_all(self):
        """A replica counts as up before its first check, so this asks for one that has passed."""
        ready = [("UP", "L7OK")] * self._count + [("DOWN", "L4CON")] * (3 - self._count)
        wait_until(
            lambda: [(r["status"], r["check_status"].strip("* ")) for r in self.replicas()] == ready
        )


class Cluster:
    def __init__(self, postgres):
        self.postgres, self._url = postgres, postgres.new_database()
        self._ports = [Port() for _ in range(3)]
        self._lives = [ExitStack() for _ in self._ports]
        self.replicas = {}

    def __enter__(self):
        with ExitStack() as stack:
            for index, life in enumerate(self._lives):
                stack.enter_context(life)
                self._start(index)
            stack.callback(self._kill_all)
            self.proxy = stack.enter_context(Proxy(self._ports))
            self.proxy.wait_for_all()
            self._stack = stack.pop_all()
        return self

    def __exit__(self, *_):
        self._stack.close()

    def _kill_all(self):
        """Draining would only take time."""
        for replica in self.replicas.values():
            if replica.process.poll() is None:
                replica.kill()

    def _start(self, index):
        daemon = Daemon(
            *("--devices=cpu", "--streams=2", "--threads=1", "--log-requests=false"),
            *("--drain-delay=3s", "--job-lease=4s", f"--listen={self._ports[index]}"),
            f"--database={self._url}?application_name={index}",
        )
        self.replicas[index] = self._lives[index].enter_context(daemon)

    def restart(self, index):
        """By SIGTERM, unless it has been killed. Returns once the proxy uses it again."""
        self._lives[index].close()
        wait_until(lambda: self.proxy.replicas()[index]["status"] == "DOWN")
        self._start(index)
        self.proxy.wait_for_all()

    def wait_for_row(self, sql):
        def row():
            time.sleep(0.1)
            return self.postgres.query(self._url, sql)

        return wait_until(row)

    def wait_for_runner(self, job, attempt):
        """The index of the replica that makes this attempt at it."""
        return int(
            self.wait_for_row(
                "SELECT application_name FROM smalti.jobs JOIN pg_stat_activity ON pid = runner "
                f"WHERE id = '{job.rpartition('/')[2]}' AND jobs.state = 1 AND attempts = {attempt}"
            )
        )
