"""Databases of other releases, and the move from SQLite to PostgreSQL."""

import json
import sqlite3
import subprocess
from contextlib import closing
from pathlib import Path

import pytest

from tests.support.daemon import BIN, Caller, Daemon, StartError, environment
from tests.support.mosaics import tar_of

from .endless import submit_endless
from .images import COFFEE, assert_problem, assert_same, decoded, noise, npy, pixels, png
from .jobs import result, state, submit, wait_until
from .keys import KEY, OTHER, Keeper
from .libraries import DOT_BYTES, SET_BYTES, add, dot, listed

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


# Statements of the first release: how it lists, adds a library and a job, and claims one.
LISTING = "SELECT name, tile_size, tiles FROM libraries ORDER BY name"
LOOKING_UP = "SELECT tiles FROM libraries WHERE name = '{}' FOR UPDATE"
ADDING = """
    INSERT INTO libraries (name, tile_size) VALUES ('late', 5) ON CONFLICT DO NOTHING;
    INSERT INTO jobs (id, owner, created, size, head) VALUES ('e', '', now_ms(), 0, '')"""
CLAIMING = """
    SELECT id FROM jobs WHERE state = 0 AND (attempts = 0 OR 1 = 1)
    ORDER BY created LIMIT 1 FOR UPDATE SKIP LOCKED"""


def test_replicas_of_version_1_serve_on_and_see_no_namespace(postgres, tmp_path):
    """They check `number` at each new connection, and name their own tables and columns."""

    def as_before(sql):
        return postgres.query(url, f"SET search_path = smalti; {sql}")

    url = postgres.new_database()
    postgres.query(url, (HERE / "postgres_v1.sql").read_text())
    before, keys = as_before(LISTING), f"{KEY} namespace=team\n{OTHER}"
    with Keeper(tmp_path / "keys", keys, f"--database={url}", "--streams=1") as daemon:
        assert daemon.get("/v1/libraries").json() == {"libraries": []}
        assert Caller(daemon, OTHER).get("/v1/libraries/old").json()["tiles"] == 1
        assert (
            add(daemon, "/v1/libraries/old", tar_of([("a", dot(1)), ("b", dot(2))]))["tiles"] == 2
        )
        wait_until(lambda: as_before("SELECT count(*) FROM jobs WHERE state < 2") == "0")
        jobs = [submit_endless(daemon) for _ in range(3)]
        wait_until(lambda: state(daemon, jobs[0]) == "running")
        assert state(daemon, jobs[2]) == "queued"

        assert as_before(LISTING) == before and as_before(LOOKING_UP.format("old")) == "1"
        assert as_before(LOOKING_UP.format("team/old")) == as_before(CLAIMING) == ""
        as_before(ADDING)
        assert Caller(daemon, OTHER).get("/v1/libraries/late").status == 200
        assert daemon.get("/v1/libraries/late").status == 404
        for job in jobs:
            daemon.request("DELETE", job)
    assert as_before("SELECT number FROM version") == "1"


def test_what_was_stored_stays_with_keys_that_have_no_namespace(old_folder):
    keys = f"{KEY}\n{OTHER} namespace=team"
    with Keeper(old_folder / "keys", keys, f"--data-dir={old_folder}") as daemon:
        assert listed(daemon, "/v1/libraries/old") == [(2, "kept.png")]
        assert Caller(daemon, OTHER).get("/v1/libraries").json() == {"libraries": []}
        counted = wait_until(lambda: daemon.metrics().get('namespace_storage_bytes{namespace=""}'))
        assert counted == SET_BYTES + DOT_BYTES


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


def test_an_import_keeps_namespaces_and_what_they_take(postgres, tmp_path):
    url, keys = postgres.new_database(), f"{KEY} namespace=team\n{OTHER}"
    with Keeper(tmp_path / "keys", keys, f"--data-dir={tmp_path}") as daemon:
        add(daemon, "/v1/libraries/a", dot(7))
        daemon.request("PUT", "/v1/collections/a/images/a", dot(7))
        endless = submit_endless(daemon)
        job = submit(daemon, "/v1/ops/mosaic?library=a&columns=1", dot(7))
        daemon.kill()
    assert import_(tmp_path, url)[0] == 0
    with Keeper(tmp_path / "keys", keys, f"--database={url}") as daemon:
        daemon.request("DELETE", endless)
        assert pixels(result(daemon, job)).max() == 7
        assert daemon.get("/v1/collections/a/images/a").body == dot(7)
        taken = wait_until(
            lambda: daemon.metrics().get('namespace_storage_bytes{namespace="team"}')
        )
        assert taken == 2 * SET_BYTES + DOT_BYTES + len(dot(7))
        for kind in ("libraries", "collections"):
            assert Caller(daemon, OTHER).get(f"/v1/{kind}").json() == {kind: []}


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
