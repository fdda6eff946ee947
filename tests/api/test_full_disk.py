"""A data_dir on a disk that is really full: a small tmpfs, in a mount namespace of its own."""

import os
import shutil
import sqlite3
import subprocess
from contextlib import closing, suppress
from pathlib import Path

import pytest

from tests.support.daemon import Daemon
from tests.support.mosaics import tar_of

from .endless import submit_endless
from .images import assert_problem, assert_same, noise, npy, pixels, png
from .jobs import ASYNC, result, submit, under_way, wait_until
from .libraries import add, listed

MIB = 1 << 20
DOOMED, KEPT = "/v1/libraries/doomed", "/v1/libraries/kept"


class Disk:
    def __init__(self, holder, mount_point):
        self._enter = ["nsenter", f"-t{holder.pid}", "-U", "-m", "--preserve-credentials"]
        self._mount_point = mount_point
        self.folder = Path(f"/proc/{holder.pid}/root{mount_point}")

    def start(self, *flags):
        place = f"--data-dir={self._mount_point}"
        return Daemon("--devices=cpu", place, *flags, wrapper=self._enter)

    def free(self):
        return shutil.disk_usage(self.folder).free

    def fill(self, leaving=0):
        with (self.folder / "filler").open("ab", buffering=0) as filler:
            with suppress(OSError):
                while True:
                    filler.write(bytes(MIB))
            filler.truncate(os.fstat(filler.fileno()).st_size - leaving)
        wait_until(lambda: self.free() == leaving)  # a reserve may be lent out for a moment


@pytest.fixture
def disk(tmp_path):
    script = 'mount -t tmpfs -o size=96m none "$0" && echo mounted && exec cat'
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen(["unshare", "-Urm", "sh", "-c", script, tmp_path], **pipes) as holder:
        if not holder.stdout.readline():
            pytest.skip(f"a tmpfs cannot be mounted: {holder.stderr.read().decode()}")
        yield Disk(holder, tmp_path)


def tiles(count, side=128):
    return tar_of((str(i), png(noise((side, side, 3), seed=i))) for i in range(count))


def check_whole(disk, tmp_path):
    with closing(sqlite3.connect(shutil.copy(disk.folder / "smalti.db", tmp_path))) as database:
        assert database.execute("PRAGMA integrity_check").fetchall() == [("ok",)]


@pytest.mark.parametrize("restart", [False, True], ids=["running", "restarted"])
@pytest.mark.parametrize(("count", "side"), [(100, 128), (3000, 16)], ids=["large", "small"])
def test_deleting_a_library_frees_its_space(disk, tmp_path, restart, count, side):
    """To delete small tiles takes as much log as they take room. The later library has to move."""

    def delete(daemon):
        disk.fill()
        assert_problem(daemon.request("POST", f"{KEPT}/tiles", tiles(99)), 507, "storage_full")
        disk.fill()
        assert daemon.request("DELETE", DOOMED).status == 204
        assert daemon.get(DOOMED).status == 404
        assert disk.free() > count * side * side * 3
        assert_same(pixels(daemon.get(f"{KEPT}/tiles/40")), noise((128, 128, 3), seed=39))
        assert add(daemon, KEPT, tiles(41))["tiles"] == 41

    with disk.start() as daemon:
        add(daemon, DOOMED, tiles(count, side), f"?tile_size={side}")
        add(daemon, KEPT, tiles(40))
        if not restart:
            delete(daemon)
    if restart:
        disk.fill()
        with disk.start() as daemon:
            delete(daemon)
    check_whole(disk, tmp_path)


def test_each_deleted_tile_frees_its_space(disk):
    with disk.start() as daemon:
        add(daemon, KEPT, tiles(6))
        for tile in range(1, 6):
            disk.fill()
            assert daemon.request("DELETE", f"{KEPT}/tiles/{tile}").status == 204
            assert disk.free() >= 40_000
        assert listed(daemon, KEPT) == [(6, "5")]


def test_tiles_that_fit_only_in_the_log_are_refused(disk, tmp_path):
    with disk.start() as daemon:
        add(daemon, DOOMED, tiles(10))
        disk.fill(leaving=4 * MIB)
        assert_problem(daemon.request("POST", f"{KEPT}/tiles", tiles(60)), 507, "storage_full")
        assert disk.free() >= 4 * MIB
        assert daemon.get(KEPT).status == 404
    check_whole(disk, tmp_path)


@pytest.mark.parametrize("reserve", [MIB, 80 << 10], ids=["whole", "nearly lost"])
def test_deleting_a_job_frees_its_space(disk, reserve):
    """The rest of the reserve is too small for this job, as all of it is for a huge one."""
    with disk.start() as daemon:
        job = submit(daemon, "/v1/ops/resize?width=6000&format=npy")
        assert len(result(daemon, job).body) > 36e6
        kept = submit(daemon)
        before = result(daemon, kept).body
    with suppress(FileNotFoundError):
        os.truncate(disk.folder / "jobs.db-reserve", reserve)
    disk.fill()
    with disk.start() as daemon:
        large = npy(noise((300, 300)))
        assert_problem(daemon.request("POST", "/v1/ops/flip", large, ASYNC), 507, "storage_full")
        assert daemon.request("DELETE", job).status == 204
        assert daemon.get(job).status == 404
        assert disk.free() > 34e6
        assert result(daemon, kept).body == before
        assert result(daemon, submit(daemon, body=large)).status == 200


def test_a_job_is_cancelled_and_the_next_fails(disk):
    with disk.start("--streams=1") as daemon:
        endless = submit_endless(daemon)
        under_way(daemon, endless)
        waiting = submit(daemon, "/v1/ops/resize?width=2000&format=npy")
        disk.fill()
        assert daemon.request("DELETE", endless).json()["state"] == "cancelled"
        assert_problem(result(daemon, waiting), 507, "storage_full")
