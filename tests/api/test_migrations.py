"""Databases of other releases, and the move from SQLite to PostgreSQL."""

import json
import sqlite3
import subprocess
from contextlib import closing
from pathlib import Path

import pytest

from tests.support.daemon import BIN, Daemon, StartError, environment
from tests.support.mosaics import tar_of

from .images import COFFEE, assert_problem, assert_same, decoded, noise, npy, pixels, png
from .jobs import result, submit
from .libraries import add, dot, listed

HERE = Path(__file__).parent
DONE, QUEUED, ABANDONED = (f"/v1/jobs/{digit * 32}" for digit in "dab")
OLD_LIBRARY = {"name": "old", "tile_size": 2, "tile_height": 2, "tiles": 1}
FLIPPED = b"P5\n2 1\n255\nba"


def restore(path, script):
    with closing(sqlite3.connect(path)) as database:
        database.executescript((HERE / script).read_text())


@pytest.fixture
def old_folder(tmp_path):
    restore(tmp_path / "smalti.db", "store_v1.sql")
    restore(tmp_path / "jobs.db", "jobs_v1.sql")
    return tmp_path


def check_version_1(store, *jobs):
    with Daemon("--devices=cpu", store) as daemon:
        assert daemon.get("/v1/libraries/old").json() == OLD_LIBRARY
        reply = daemon.op("mosaic", dot(7), library="old", columns=1, tile_size=2)
        assert_same(pixels(reply), decoded(dot(7)))
        assert json.loads(reply.headers["Smalti-Result"])["total_cost"] == 0
        assert add(daemon, "/v1/libraries/old", dot(9), "?name=new")["tiles"] == 2
        assert listed(daemon, "/v1/libraries/old") == [(2, "kept.png"), (3, "new")]
        assert add(daemon, "/v1/libraries/other", dot(9))["tiles"] == 1
        assert daemon.request("PUT", "/v1/collections/new/images/a", dot(9)).status == 201
        for job in jobs:
            reply = result(daemon, job)
            assert (reply.status, reply.body) == (200, FLIPPED)
            assert reply.headers["Content-Type"] == "image/x-portable-anymap"


def test_a_folder_of_version_1_opens_whole(old_folder):
    check_version_1(f"--data-dir={old_folder}", DONE, QUEUED, ABANDONED)


def test_postgres_of_version_1_opens_whole(postgres):
    url = postgres.new_database()
    postgres.query(url, (HERE / "postgres_v1.sql").read_text())
    check_version_1(f"--database={url}", DONE, QUEUED)


def test_replicas_of_version_1_see_no_change_in_postgres(postgres):
    """They check `number` at each new connection, and know only their own columns."""
    url = postgres.new_database()
    postgres.query(url, (HERE / "postgres_v1.sql").read_text())
    columns = """
        SELECT table_name, column_name, data_type FROM information_schema.columns
        WHERE table_name IN ('libraries', 'tiles', 'pixels', 'jobs', 'parts')
        AND column_default IS NULL ORDER BY 1, 2"""
    before = postgres.query(url, columns)
    for _ in range(2):
        with Daemon("--devices=cpu", f"--database={url}") as daemon:
            assert daemon.get("/v1/collections").status == 200
    assert postgres.query(url, columns) == before
    assert postgres.query(url, "SELECT number FROM smalti.version") == "1"


def test_a_stored_name_that_could_not_be_made_now_still_works(old_folder):
    with closing(sqlite3.connect(old_folder / "smalti.db")) as database:
        database.executescript("UPDATE libraries SET name = 'a\u0085b'")
    path = "/v1/libraries/a%C2%85b"
    with Daemon("--devices=cpu", f"--data-dir={old_folder}") as daemon:
        assert daemon.request("PUT", path).json() == OLD_LIBRARY | {"name": "a\x85b"}
        assert add(daemon, path, dot(9))["tiles"] == 2
        assert pixels(daemon.op("mosaic", dot(7), library="a\x85b", columns=1)).max() == 7
        assert daemon.request("DELETE", path).status == 204
        assert daemon.request("PUT", path).status == 400


def test_a_later_folder_is_left_alone(tmp_path):
    with closing(sqlite3.connect(tmp_path / "smalti.db")) as database:
        database.execute("PRAGMA user_version = 999")
    before = (tmp_path / "smalti.db").read_bytes()
    with pytest.raises(StartError, match="later release"):
        Daemon("--devices=cpu", f"--data-dir={tmp_path}")
    assert (tmp_path / "smalti.db").read_bytes() == before


def test_a_later_postgres_is_left_alone(postgres):
    url = postgres.new_database()
    postgres.query(url, "CREATE SCHEMA smalti; CREATE TABLE smalti.version AS SELECT 999 AS number")
    with Daemon("--devices=cpu", f"--database={url}") as daemon:
        assert_problem(daemon.get("/v1/libraries"), 503, "storage_failed", "later release")
    assert postgres.query(url, "SELECT count(*) FROM pg_tables WHERE schemaname = 'smalti'") == "1"


def import_(folder, url):
    command = [BIN / "smaltid", "--import", f"--data-dir={folder}", f"--database={url}"]
    done = subprocess.run(command, env=environment(), capture_output=True, text=True, check=False)
    return done.returncode, done.stderr


def test_an_import_changes_no_reply(postgres, tmp_path):
    def replies(daemon):
        targets = ("/v1/libraries", f"{path}/tiles", f"{path}/tiles/300", job, f"{job}/result")
        found = [*map(daemon.get, targets), daemon.op("mosaic", COFFEE, library="été", columns=9)]
        found += [
            daemon.get("/v1/collections/c/images/a/b"),
            daemon.op("search", COFFEE, collection="c"),
        ]
        assert {reply.status for reply in found} == {200}
        return [reply.body for reply in found]

    url, path = postgres.new_database(), "/v1/libraries/%C3%A9t%C3%A9"
    with Daemon("--devices=cpu", f"--data-dir={tmp_path}") as daemon:
        add(
            daemon,
            path,
            tar_of((f"№{i}", png(noise((9, 9, 3), seed=i))) for i in range(300)),
            "?tile_size=9x6",
        )
        daemon.request("DELETE", f"{path}/tiles/5")
        daemon.request("PUT", "/v1/libraries/empty?tile_size=5x3")
        daemon.request("PUT", "/v1/collections/c/images/a/b", COFFEE)
        job = submit(daemon, "/v1/ops/flip?format=npy", npy(noise((1100, 2000))))
        result(daemon, job)
        before = replies(daemon)
        status, log = import_(tmp_path, url)
        assert status == 1 and "stop it first" in log
    status, log = import_(tmp_path, url)
    assert status == 0 and "299 tiles" in log
    status, log = import_(tmp_path, url)
    assert status == 1 and "an empty one" in log
    with Daemon("--devices=cpu", f"--database={url}") as daemon:
        assert replies(daemon) == before
        assert daemon.request("PUT", "/v1/collections/d/images/a", dot(1)).status == 201


def test_imported_jobs_run_and_imported_libraries_grow(postgres, old_folder):
    url = postgres.new_database()
    assert import_(old_folder, url)[0] == 0
    check_version_1(f"--database={url}", DONE, QUEUED, ABANDONED)


def test_an_import_that_fails_leaves_nothing(postgres, old_folder):
    url = postgres.new_database()
    status, log = import_(old_folder / "absent", url)
    assert status == 1 and "no smalti.db" in log
    with closing(sqlite3.connect(old_folder / "jobs.db")) as database:
        database.executescript("INSERT INTO parts VALUES ('of no job', 0, X'00')")
    assert import_(old_folder, url)[0] == 1
    assert postgres.query(url, "SELECT count(*) FROM smalti.libraries") == "0"
    (old_folder / "jobs.db").unlink()
    assert import_(old_folder, url)[0] == 0
    check_version_1(f"--database={url}")
