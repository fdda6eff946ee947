"""Daemons that share a PostgreSQL, and what they do without it."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from tests.api.endless import submit_endless
from tests.api.images import assert_problem, npy, pixels
from tests.api.jobs import (
    ASYNC,
    SMALL,
    jobs_in,
    result,
    slow,
    state,
    submit,
    under_way,
    wait_until,
)
from tests.api.libraries import add, dot, listed
from tests.support.daemon import Daemon
from tests.support.mosaics import tar_of

LIBRARY = "/v1/libraries/shared"


@pytest.fixture
def url(own_postgres):
    return own_postgres.new_database()


@pytest.fixture
def start(url):
    return lambda: Daemon("--devices=cpu", "--job-lease=1h", f"--database={url}?connect_timeout=2")


def nearest(daemon, level):
    return pixels(daemon.op("mosaic", dot(level), library="shared", columns=1)).max()


def check_work_without_a_store(daemon):
    assert daemon.get("/readyz").status == 200
    assert daemon.op("erode", SMALL).status == 200
    assert daemon.op("mosaic", dot(1), tiles=dot(2), columns=1).status == 200


def check_refusal(reply):
    assert_problem(reply, 503, "storage_failed", "cannot be reached")
    assert reply.headers["Retry-After"] and b"127.0.0.1" not in reply.body


def wait_for_the_store(daemon):
    wait_until(lambda: daemon.metrics()["store_up"] and daemon.get("/v1/libraries").status == 200)


def test_a_change_through_one_daemon_shows_at_once_through_another(start):
    with start() as writer, start() as reader:
        for level in (10, 20, 30):
            add(writer, LIBRARY, dot(level))
            assert nearest(reader, 99) == level
        assert reader.devices()[0]["memory"]["cached"] > 0
        writer.request("DELETE", f"{LIBRARY}/tiles/3")
        assert nearest(reader, 99) == 20
        writer.request("DELETE", LIBRARY)
        assert reader.op("mosaic", dot(1), library="shared").status == 404
        add(writer, LIBRARY, dot(5))
        assert nearest(reader, 99) == 5


def test_daemons_start_and_fill_a_library_together(start):
    def fill(first):
        with start() as daemon:
            archive = tar_of((str(level), dot(level)) for level in range(first, first + 40))
            return add(daemon, LIBRARY, archive)["added"]

    with ThreadPoolExecutor(3) as pool:
        assert sum(pool.map(fill, (0, 20, 40))) == 80
    with start() as daemon:
        ids, names = zip(*listed(daemon, LIBRARY), strict=True)
    assert (list(ids), sorted(map(int, names))) == (list(range(1, 81)), list(range(80)))


def test_while_postgres_is_away(own_postgres, start):
    with start() as daemon:
        add(daemon, LIBRARY, dot(10))
        job = submit_endless(daemon)
        under_way(daemon, job)
        with own_postgres.away():
            check_work_without_a_store(daemon)
            check_refusal(daemon.get(job))
            check_refusal(daemon.request("POST", f"{LIBRARY}/tiles", dot(20)))
            check_refusal(daemon.request("POST", "/v1/ops/erode", SMALL, ASYNC))
            check_refusal(daemon.op("mosaic", dot(1), library="shared"))
            wait_until(lambda: daemon.metrics()["store_up"] == 0)
        wait_for_the_store(daemon)
        assert (state(daemon, job), jobs_in(daemon)) == ("running", 1)
        daemon.request("DELETE", job)
        assert result(daemon, submit(daemon)).status == 200
        assert nearest(daemon, 99) == 10
    assert "PostgreSQL is back" in "".join(daemon.log)


def test_a_daemon_starts_before_postgres(own_postgres, start):
    with own_postgres.away():
        daemon = start()
    with daemon:
        wait_for_the_store(daemon)
        assert result(daemon, submit(daemon)).status == 200


def test_while_postgres_is_frozen(own_postgres, start):
    with start() as daemon, ThreadPoolExecutor(1) as pool:
        add(daemon, LIBRARY, dot(10))
        with own_postgres.frozen():
            upload = pool.submit(daemon.request, "POST", f"{LIBRARY}/tiles", dot(20))
            check_work_without_a_store(daemon)
            check_refusal(upload.result())
        wait_for_the_store(daemon)
        assert nearest(daemon, 99) == 10


def test_a_locked_job_does_not_hold_up_the_lease_of_another(own_postgres, url):
    """The lock stands for the writing of a large result. It is kept until the other's renewal."""
    with Daemon("--devices=cpu", "--streams=4", f"--database={url}") as daemon:
        jobs = [submit_endless(daemon), submit_endless(daemon)]
        wait_until(lambda: jobs_in(daemon) == 2)
        locked, other = (job.rpartition("/")[2] for job in jobs)
        own_postgres.query(
            url,
            f"""SET statement_timeout = '20s';
            DO $$BEGIN
                PERFORM FROM smalti.jobs WHERE id = '{locked}' FOR UPDATE;
                WHILE (SELECT lease - 15000 FROM smalti.jobs WHERE id = '{other}')
                    < smalti.now_ms() + 600 LOOP PERFORM pg_sleep(0.05); END LOOP;
            END$$""",
        )
        assert [state(daemon, job) for job in jobs] == ["running"] * 2
        for job in jobs:
            daemon.request("DELETE", job)


def test_large_jobs_that_come_together_keep_to_the_storage(url):
    flags = ("--devices=cpu", "--max-job-storage=12M", f"--database={url}")
    with Daemon(*flags) as daemon, ThreadPoolExecutor(8) as pool:
        # Each lasts long enough to keep its body stored.
        body = npy(np.zeros((2000, 4000), np.uint8))
        replies = list(pool.map(lambda _: daemon.request("POST", slow(), body, ASYNC), range(8)))
        for job in filter(None, (reply.headers["Location"] for reply in replies)):
            daemon.request("DELETE", job)
        assert sorted(reply.status for reply in replies) == [202] + [503] * 7
