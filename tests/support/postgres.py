"""A real PostgreSQL on loopback, in a temporary folder."""

from __future__ import annotations

import itertools
import os
import shutil
import socket
import subprocess
import tempfile
from pathlib import Path

PROGRAMS = max(Path("/usr/lib/postgresql").glob("*/bin"), default=None)


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return int(probe.getsockname()[1])


class Postgres:
    def __init__(self) -> None:
        self._folder = tempfile.TemporaryDirectory()
        self._user = "nobody" if os.getuid() == 0 else None  # it refuses to run as root
        self._names = (f"test{number}" for number in itertools.count())
        self.port = free_port()
        if self._user:
            shutil.chown(self._folder.name, self._user)
        self._run("initdb", "--auth=trust", "--username=smalti", "--no-sync", "-E", "UTF8", "data")
        self.start()

    def __enter__(self) -> Postgres:
        return self

    def __exit__(self, *_: object) -> None:
        if Path(self._folder.name, "data/postmaster.pid").exists():
            self.stop()
        self._folder.cleanup()

    def _run(self, program: str, *arguments: str) -> str:
        assert PROGRAMS
        done = subprocess.run(
            [PROGRAMS / program, *arguments],
            cwd=self._folder.name,
            user=self._user,
            capture_output=True,
            text=True,
            check=False,
        )
        assert done.returncode == 0, done.stderr
        return done.stdout

    def start(self) -> None:
        options = f"-h 127.0.0.1 -p {self.port} -k '' -N 200"
        self._run("pg_ctl", "start", "-D", "data", "-l", "log", "-o", options)

    def stop(self) -> None:
        """As abruptly as a crash."""
        self._run("pg_ctl", "stop", "-D", "data", "-m", "immediate")

    def url(self, name: str) -> str:
        return f"postgresql://smalti@127.0.0.1:{self.port}/{name}"

    def query(self, url: str, sql: str) -> str:
        return self._run("psql", "-XAtc", sql, url).strip()

    def new_database(self) -> str:
        name = next(self._names)
        self.query(self.url("postgres"), f"CREATE DATABASE {name}")
        return self.url(name)
