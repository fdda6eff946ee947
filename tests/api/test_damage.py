"""Databases that are damaged, and the ways to recover that docs/operations.md gives."""

import shutil
import sqlite3
from contextlib import closing

import pytest

from tests.support.daemon import Daemon, StartError
from tests.support.mosaics import tar_of

from .endless import submit_endless
from .images import assert_problem, assert_same, noise, npy, pixels, png
from .jobs import ASYNC, SMALL, result, submit, under_way, wait_until
from .libraries import add, dot

HURT, SOUND = "/v1/libraries/hurt", "/v1/libraries/sound"
PAGE = 4096
MARK = b"a mark to find the place by"


@pytest.fixture
def start(tmp_path):
    return lambda: Daemon("--devices=cpu", "--streams=1", f"--data-dir={tmp_path}")


def zero_pages(path, offset, count=1):
    with path.open("r+b") as file:
        file.seek(offset // PAGE * PAGE)
        file.write(bytes(count * PAGE))


def run_sql(path, statement):
    with closing(sqlite3.connect(path, isolation_level=None)) as database:
        return database.execute(statement).fetchall()


def remove(folder, name):
    for suffix in ("", "-wal", "-shm"):
        (folder / f"{name}{suffix}").unlink(missing_ok=True)


def check_damage(reply, name):
    assert_problem(reply, 500, "storage_damaged", f"{name} is damaged")
    assert "Retry-After" not in reply.headers


def check_reported(daemon, name):
    assert {"store_up": 0, "store_damaged": 1}.items() <= daemon.metrics().items()
    said = f"smaltid: {name} is damaged"
    assert wait_until(lambda: sum(line.startswith(said) for line in daemon.log)) == 1


def check_recovered(daemon):
    assert result(daemon, submit(daemon)).status == 200
    assert {"store_up": 1, "store_damaged": 0}.items() <= daemon.metrics().items()


def test_damaged_libraries_fail_their_jobs_until_they_are_restored(start, tmp_path):
    path, picture = tmp_path / "smalti.db", noise((128, 128, 3))
    with start() as daemon:
        add(daemon, SOUND, dot(7))
        add(daemon, HURT, png(picture))
        with (
            closing(sqlite3.connect(path)) as database,
            closing(sqlite3.connect(tmp_path / "backup")) as backup,
        ):
            database.backup(backup)
    zero_pages(path, path.read_bytes().index(picture[64, :8].tobytes()), 2)
    with start() as daemon:
        doomed, next_job = submit(daemon, "/v1/ops/mosaic?library=hurt&columns=1"), submit(daemon)
        check_damage(result(daemon, doomed), "smalti.db")
        assert result(daemon, next_job).status == 200
        check_damage(daemon.get(f"{HURT}/tiles/1"), "smalti.db")
        assert pixels(daemon.get(f"{SOUND}/tiles/1")).max() == 7
        assert daemon.get("/readyz").status == 200
        check_reported(daemon, "smalti.db")
    remove(tmp_path, "smalti.db")
    shutil.copy(tmp_path / "backup", path)
    with start() as daemon:
        assert_same(pixels(daemon.get(f"{HURT}/tiles/1")), picture)
        check_recovered(daemon)


@pytest.mark.parametrize("harm", ["header", "cut"])
def test_a_file_that_cannot_be_opened_stops_the_start_until_it_is_removed(start, tmp_path, harm):
    path = tmp_path / "smalti.db"
    with start() as daemon:
        add(daemon, HURT, png(noise((128, 128, 3))))
    whole = path.read_bytes()
    path.write_bytes(bytes(100) + whole[100:] if harm == "header" else whole[: -4 * PAGE])
    with pytest.raises(StartError, match=r"smalti\.db is damaged"), start():
        pass
    remove(tmp_path, "smalti.db")
    with start() as daemon:
        assert add(daemon, HURT, dot(1))["tiles"] == 1
        check_recovered(daemon)


@pytest.mark.parametrize(
    "harm",
    [
        "UPDATE {}pixels SET rgb = 'x'",
        "DELETE FROM {}pixels",
        "DELETE FROM {}tiles WHERE id = 1",
    ],
)
def test_a_library_that_lacks_a_part_can_be_deleted(request, store, harm):
    kind, _, place = store.partition("=")
    with Daemon("--devices=cpu", store) as daemon:
        add(daemon, HURT, tar_of((str(level), dot(level)) for level in (1, 2)))
        if kind == "--database":
            request.getfixturevalue("postgres").query(place, harm.format("smalti."))
        else:
            run_sql(f"{place}/smalti.db", harm.format(""))
        name = "the database" if kind == "--database" else "smalti.db"
        check_damage(result(daemon, submit(daemon, "/v1/ops/mosaic?library=hurt&columns=1")), name)
        check_reported(daemon, name)
        assert daemon.request("DELETE", HURT).status == 204


def marked():
    picture = noise((300, 300))
    picture[150, : len(MARK)] = list(MARK)
    return npy(picture)


@pytest.fixture
def queued(start, tmp_path):
    """Two jobs that have not run, in a file that has no log. The first has MARK in its body."""
    with start() as daemon:
        under_way(daemon, submit_endless(daemon))
        jobs = submit(daemon, body=marked()), submit(daemon)
        daemon.kill()
    run_sql(tmp_path / "jobs.db", "UPDATE jobs SET state = 4 WHERE state = 1")
    return jobs


@pytest.mark.parametrize("harm", ["zeros", "lost part"])
def test_a_damaged_job_fails_and_the_next_runs(start, tmp_path, queued, harm):
    path, (hurt, next_job) = tmp_path / "jobs.db", queued
    if harm == "zeros":
        zero_pages(path, path.read_bytes().index(MARK))
    else:
        run_sql(path, f"DELETE FROM parts WHERE job = '{hurt[-32:]}'")
    with start() as daemon:
        check_damage(result(daemon, hurt), "jobs.db")
        assert "is damaged" in daemon.get(hurt).json()["error"]["detail"]
        assert result(daemon, next_job).status == 200
        check_reported(daemon, "jobs.db")
    run_sql(path, f"UPDATE jobs SET expires = 1 WHERE id = '{hurt[-32:]}'")
    with start() as daemon:
        assert result(daemon, submit(daemon)).status == 200


def test_a_damaged_queue_refuses_jobs_until_its_file_is_removed(start, tmp_path, queued):
    path = tmp_path / "jobs.db"
    [(page,)] = run_sql(path, "SELECT rootpage FROM sqlite_master WHERE name = 'jobs'")
    zero_pages(path, (page - 1) * PAGE)
    with start() as daemon:
        check_damage(daemon.get(queued[0]), "jobs.db")
        check_damage(daemon.request("POST", "/v1/ops/erode", SMALL, ASYNC), "jobs.db")
        add(daemon, SOUND, dot(7))
        check_reported(daemon, "jobs.db")
    remove(tmp_path, "jobs.db")
    with start() as daemon:
        assert daemon.get(SOUND).json()["tiles"] == 1
        check_recovered(daemon)
