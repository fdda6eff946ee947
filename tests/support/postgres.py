"""A real PostgreSQL on loopback, in a temporary folder."""

from __future__ import annotations

import itertools
import os
import shutil
import signal
import stat
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from tests.support.daemon import PATIENCE
from tests.support.servers import UNPACKED, Port, children

_TREE = UNPACKED / "postgresql"
_INITDB = "usr/lib/postgresql/*/bin/initdb"
_FOUND = [*_TREE.glob(_INITDB), *sorted(Path("/").glob(_INITDB), reverse=True)]
PROGRAMS = _FOUND[0].parent if _FOUND else None


def _memory_disk() -> str | None:
    """Some disks take seconds to remove the files of a few dozen databases."""
    roomy = os.access("/dev/shm", os.W_OK) and shutil.disk_usage("/dev/shm").free > 4 << 30
    return "/dev/shm" if roomy else None


class Postgres:
    """Unless it is `durable`, what it writes survives its own crash and not the machine's."""

    def __init__(self, durable: bool = False) -> None:
        self._user = "nobody" if os.getuid() == 0 else None  # it refuses to run as root
        self._temporary = ExitStack()
        self._folder = self._new_folder(None if durable else _memory_disk())
        self._names = (f"test{number}" for number in itertools.count())
        self._port = Port()
        self._options = f"-h 127.0.0.1 -p {self._port.number} -k '' -N 200 -c fsync={durable}"
        self._programs = self._reachable_programs()
        self._run("initdb", "-Atrust", "-Usmalti", "--no-sync", "--no-locale", "-EUTF8", "data")
        self.start()

    def __enter__(self) -> Postgres:
        return self

    def __exit__(self, *_: object) -> None:
        if (self._folder / "data/postmaster.pid").exists():
            self.stop()
        self._temporary.close()

    def _new_folder(self, parent: str | None = None) -> Path:
        folder = self._temporary.enter_context(tempfile.TemporaryDirectory(dir=parent))
        if self._user:
            shutil.chown(folder, self._user)
        return Path(folder)

    def _reachable_programs(self) -> Path:
        """Root's checkout may be in a folder that no other user can enter."""
        assert PROGRAMS
        if not self._user or all(up.stat().st_mode & stat.S_IXOTH for up in PROGRAMS.parents):
            return PROGRAMS
        copy = self._new_folder() / "tree"
        shutil.copytree(_TREE, copy, symlinks=True)
        return copy / PROGRAMS.relative_to(_TREE)

    def _run(self, program: str, *arguments: str, text: str = "") -> str:
        libraries = ":".join(map(str, self._programs.parents[2].glob("*-linux-gnu")))
        done = subprocess.run(
            [self._programs / program, *arguments],
            cwd=self._folder,
            user=self._user,
            env={"PATH": os.defpath, "LD_LIBRARY_PATH": libraries, "PGCTLTIMEOUT": str(PATIENCE)},
            input=text,
            capture_output=True,
            text=True,
            check=False,
        )
        assert done.returncode == 0, done.stderr
        return done.stdout

    def start(self) -> None:
        self._run("pg_ctl", "start", "-D", "data", "-l", "log", "-o", self._options)

    def stop(self) -> None:
        """As abruptly as a crash."""
        self._run("pg_ctl", "stop", "-D", "data", "-m", "immediate")

    @property
    def process(self) -> int:
        return int((self._folder / "data/postmaster.pid").read_text().split()[0])

    @contextmanager
    def away(self) -> Iterator[None]:
        self.stop()
        try:
            yield
        finally:
            self.start()

    @contextmanager
    def frozen(self) -> Iterator[None]:
        """Its connections stay open, and the kernel accepts new ones, but nothing answers."""
        try:
            self._signal_all(signal.SIGSTOP)
            self._signal_all(signal.SIGSTOP)  # for a child that was born meanwhile
            yield
        finally:
            self._signal_all(signal.SIGCONT)

    def _signal_all(self, number: int) -> None:
        os.kill(self.process, number)
        for child in children(self.process):
            with suppress(ProcessLookupError):
                os.kill(child, number)

    def url(self, name: str) -> str:
        return f"postgresql://smalti@{self._port}/{name}"

    def query(self, url: str, sql: str) -> str:
        return self._run("psql", "-XAtq", "--set=ON_ERROR_STOP=1", url, text=sql).strip()

    def new_database(self) -> str:
        name = next(self._names)
        self.query(self.url("postgres"), f"CREATE DATABASE {name}")
        return self.url(name)

    def demand_password(self, password: str) -> None:
        self.query(self.url("postgres"), f"ALTER ROLE smalti PASSWORD '{password}'")
        (self._folder / "data/pg_hba.conf").write_text("host all all all scram-sha-256\n")
        self._run("pg_ctl", "restart", "-D", "data", "-l", "log")

    def end_leases(self, url: str) -> None:
        """As if `job_lease` had passed in silence."""
        self.query(url, "UPDATE smalti.jobs SET lease = 0")
