"""Asynchronous jobs, in SQLite and in PostgreSQL."""

import http.client
import os
import re
import signal
from contextlib import ExitStack, suppress

import pytest

from tests.support.daemon import BOUNDARY, Daemon, multipart
from tests.support.mosaics import tar_of

from .endless import submit_endless
from .images import assert_problem, noise, npy, png
from .jobs import (
    ASYNC,
    JPEG,
    SMALL,
    WIDE,
    jobs_in,
    result,
    slow,
    state,
    submit,
    under_way,
    wait_until,
)

FORM = {"Content-Type": f"multipart/form-data; boundary={BOUNDARY}"}


@pytest.fixture
def start(store):
    return lambda *flags: Daemon("--devices=cpu", "--job-lease=1h", store, *flags)


@pytest.fixture
def kill(request, store):
    """Also ends the lease. One that was short enough to wait for might run out under load."""

    def kill(daemon):
        daemon.kill()
        if store.startswith("--database="):
            request.getfixturevalue("postgres").end_leases(store.removeprefix("--database="))

    return kill


def test_the_result_is_the_reply_that_the_request_would_have_had(store, device):
    large = npy(noise((1100, 2000, 3)))
    requests = [
        ("/v1/ops/erode?size=5&format=jpeg", JPEG, {}),
        ("/v1/ops/absdiff?value=9", JPEG, {"Accept": "image/tiff"}),
        ("/v1/ops/flip?format=npy", large, {}),
        ("/v1/pipeline", multipart({"image": SMALL}, {"steps": '[{"op":"regions"}]'}), FORM),
        ("/v1/ops/mosaic?columns=2", multipart({"image": SMALL, "tiles": SMALL}), FORM),
        ("/v1/ops/erode", JPEG[:2000], {}),
    ]
    with Daemon(f"--devices={device}", store) as daemon:
        for target, body, headers in requests:
            job = submit(daemon, target, body, **headers)
            later, direct = result(daemon, job), daemon.request("POST", target, body, headers)
            assert (later.status, later.body) == (direct.status, direct.body)
            for name in ("Content-Type", "Smalti-Device", "Smalti-Result"):
                assert later.headers[name] == direct.headers[name]
        failed = daemon.get(job).json()
        assert (failed["state"], failed["error"]) == ("failed", direct.json())


def test_a_job_s_life(start):
    with start() as daemon:
        accepted = daemon.request(
            "POST", "/v1/ops/erode", SMALL, {"Prefer": "wait=1, Respond-Async"}
        )
        assert accepted.headers["Preference-Applied"] == "respond-async"
        assert re.fullmatch("[0-9a-f]{32}", accepted.json()["id"])
        assert (accepted.json()["state"], accepted.json()["progress"]) == ("queued", 0)
        job = accepted.headers["Location"]
        assert result(daemon, job).status == daemon.get(f"{job}/result").status == 200
        done = daemon.get(job).json()
        assert done["progress"] == 1 and done["created"] < done["expires"]
        assert daemon.request("DELETE", job).status == 204
        for gone in (job, f"{job}/result", "/v1/jobs/%ff'"):
            assert_problem(daemon.get(gone), 404, "not_found")


def test_mistakes_are_refused_at_once(cpu):
    for target, body, status in (
        ("/v1/ops/erode?size=0", SMALL, 400),
        ("/v1/ops/erode", b"text", 415),
        ("/v1/ops/mosaic?library=absent", SMALL, 404),
        ("/v1/libraries/a/tiles?tile_size=0", SMALL, 400),
    ):
        assert cpu.request("POST", target, body, ASYNC).status == status


def test_tiles_can_be_added_later(start):
    archive = tar_of({f"{i}.png": png(noise((9, 9, 3), seed=i)) for i in range(5)}.items())
    with start() as daemon:
        assert (
            result(daemon, submit(daemon, "/v1/libraries/late/tiles?tile_size=8", archive)).json()[
                "added"
            ]
            == 5
        )
        assert daemon.get("/v1/libraries/late").json() == {
            "name": "late",
            "tile_size": 8,
            "tile_height": 8,
            "tiles": 5,
        }


def test_progress_rises(start):
    """Builds differ a hundredfold in speed, so the job grows until it can be watched."""

    def is_seen_to_rise(iterations):
        job, seen = submit(daemon, slow(iterations), npy(noise((100, 400 + 4 * iterations)))), []

        def has_told():
            seen.append(daemon.get(job).json()["progress"])
            return seen[-1] == 1 or len(set(seen) - {0}) > 1

        wait_until(has_told)
        daemon.request("DELETE", job)
        assert seen == sorted(seen)
        return seen[-1] < 1

    with start() as daemon:
        assert any(map(is_seen_to_rise, (30, 100, 300, 1000)))


def test_cancelling(start):
    with start("--streams=1") as daemon:
        running, queued = submit_endless(daemon), submit_endless(daemon)
        under_way(daemon, running)
        assert state(daemon, queued) == "queued"
        assert_problem(daemon.get(f"{running}/result"), 409, "not_finished", "running")
        for job in (queued, running):
            assert daemon.request("DELETE", job).json()["state"] == "cancelled"
        assert result(daemon, submit(daemon)).status == 200
        assert_problem(result(daemon, running), 409, "cancelled")
        assert (jobs_in(daemon), daemon.devices()[0]["completed"]) == (0, 2)


def test_deadline_and_the_most_jobs(start):
    with start("--job-timeout=200ms", "--max-jobs=1") as daemon:
        job = submit_endless(daemon)
        assert_problem(result(daemon, job), 504, "deadline_exceeded", "job_timeout")
        assert_problem(
            daemon.request("POST", "/v1/ops/erode", SMALL, ASYNC), 503, "queue_full", "max_jobs"
        )


def test_an_ended_job_expires_and_makes_room(start):
    with start("--job-ttl=100ms", "--max-jobs=1") as daemon:
        job = submit(daemon)
        wait_until(lambda: daemon.get(job).status == 404)
        assert daemon.devices()[0]["completed"] == 1
        wait_until(lambda: daemon.request("POST", "/v1/ops/erode", SMALL, ASYNC).status == 202)


def test_storage_is_bounded(start):
    with start("--max-job-storage=100K") as daemon:
        assert_problem(
            daemon.request("POST", "/v1/ops/erode", WIDE, ASYNC),
            413,
            "body_too_large",
            "max_job_storage",
        )
        job = submit(daemon, "/v1/ops/resize?width=400&format=npy")
        assert_problem(result(daemon, job), 507, "storage_full", "max_job_storage")


def test_jobs_survive_a_kill_but_not_two_of_their_own(start, kill):
    with start("--streams=1") as daemon:
        guilty, waiting = submit_endless(daemon), submit(daemon)
        under_way(daemon, guilty)
        kill(daemon)
    with start("--streams=2") as daemon:
        assert result(daemon, waiting).status == 200
        under_way(daemon, guilty)
        kill(daemon)
    with start() as daemon:
        assert_problem(result(daemon, guilty), 500, "job_interrupted", "twice")
        assert result(daemon, waiting).status == 200


def test_sigterm_finishes_a_short_job(start):
    with start("--timeout=1h") as daemon:
        job = submit(daemon, slow(3), npy(noise((100, 400))))
        # One that has been claimed and has not reached a device yet would be handed back.
        wait_until(lambda: jobs_in(daemon) or state(daemon, job) == "done")
    with start() as daemon:
        assert (state(daemon, job), daemon.devices()[0]["completed"]) == ("done", 0)


def test_sigterm_hands_back_a_long_job(start, kill):
    """After one kill, a further run that counted against the job would be its last."""

    def is_working():
        with suppress(OSError, http.client.HTTPException):  # `timeout` also cuts off slow headers
            return jobs_in(daemon)

    with start() as daemon:
        job = submit_endless(daemon)
        under_way(daemon, job)
        kill(daemon)
    with start("--timeout=300ms") as daemon:
        wait_until(is_working)
    with start() as daemon:
        under_way(daemon, job)
        assert daemon.request("DELETE", job).json()["state"] == "cancelled"


def test_two_daemons_share_their_jobs(start):
    with start("--streams=1") as first:
        long = submit_endless(first)
        under_way(first, long)
        with start("--streams=1") as second:
            assert result(first, submit(first)).status == 200
            assert (jobs_in(second), second.devices()[0]["completed"]) == (0, 1)
            second.request("DELETE", long)
            wait_until(lambda: jobs_in(first) == 0)


def test_a_late_result_overwrites_nothing(postgres):
    """The first daemon wakes and tries to end a job that the second is running by then."""
    url = postgres.new_database()
    flags = ("--devices=cpu", "--job-lease=1h", f"--database={url}")
    with ExitStack() as later:
        with Daemon(*flags) as first:
            job = submit_endless(first)
            under_way(first, job)
            first.process.send_signal(signal.SIGSTOP)
            try:
                os.waitpid(first.process.pid, os.WUNTRACED)
                postgres.end_leases(url)
                second = later.enter_context(Daemon(*flags))
                later.callback(second.request, "DELETE", job)
                under_way(second, job)
            finally:
                first.process.send_signal(signal.SIGCONT)
            wait_until(lambda: jobs_in(first) == 0)
        assert (state(second, job), jobs_in(second)) == ("running", 1)
        assert postgres.query(url, "SELECT turn FROM smalti.jobs") == "2"
