"""smalti job, and --as-job. A mock holds a job in states that the daemon would race through."""

import resource
import shlex
import signal
import socket
import time
from pathlib import Path

import pytest
from PIL import Image

from tests.client.command import CAT, Command, names, picture
from tests.client.mock import Answer, as_json, busy, job, problem
from tests.support.daemon import PATIENCE

JOB, RESULT, DELETE = "GET /v1/jobs/j1", "GET /v1/jobs/j1/result", "DELETE /v1/jobs/j1"
GONE = Answer(204, b"", {})


def test_life_of_a_job(smalti):
    job = smalti.text("job", "submit", "erode", CAT, "--size", 5, "--format", "jpeg").strip()
    assert smalti.text("job", "wait", job) == ""
    assert smalti.json("job", "status", job)["state"] == "done"
    assert smalti.text("job", "status", job).split()[3:] == [job, "done", "1"]
    assert "already ended" in smalti.fails("job", "cancel", job)
    assert "the result is jpeg" in smalti.fails("job", "result", job, "-o", "out.png")
    smalti("job", "wait", job, "-o", "out.jpg")
    expected = smalti("erode", CAT, "--size", 5, "--format", "jpeg").stdout
    assert Path("out.jpg").read_bytes() == smalti("job", "result", job).stdout == expected
    smalti("job", "remove", job)
    smalti.fails("job", "status", job)
    assert names(".") == ["out.jpg"]


def test_many_pipelines_are_submitted(smalti):
    files = [picture(Path(f"{width}.png"), size=(width, 9)) for width in (10, 11)]
    lines = smalti.text("job", "submit", "pipeline", "gray | invert", *files).splitlines()
    for line, file in zip(lines, files, strict=True):
        job, name = line.split()
        smalti("job", "wait", job, "-o", "out.png")
        assert (name, Image.open("out.png").size) == (file.name, Image.open(file).size)


def test_as_job_gives_what_a_request_would(smalti):
    Path("cut.jpg").write_bytes(CAT.read_bytes()[:9000])
    assert smalti("erode", CAT, "--as-job").stdout == smalti("erode", CAT).stdout
    assert smalti.fails("erode", "cut.jpg", "--as-job") == smalti.fails("erode", "cut.jpg")
    smalti("absdiff", CAT, "--value=0", "--as-job", "--exit-code", "-o", "diff.png", status=1)
    assert smalti.json("library", "add", "by-job", CAT, "--as-job")["added"] == 1


def test_as_job_leaves_no_job(mock, mocked):
    mock.on("POST /v1/ops/sparkle", job("queued", 202))
    mock.on(JOB, job("queued"), busy(), job("running"), job("done"))
    mock.on(RESULT, busy(), Answer())
    assert mocked.text("sparkle", CAT, "--as-job") == "picture"
    assert mock.requests()[0].headers["Prefer"] == "respond-async"
    assert (mock.seen[-1].method, mock.seen[-1].path) == ("DELETE", "/v1/jobs/j1")


@pytest.mark.parametrize(
    ("words", "deleted"), [(["sparkle", CAT, "--as-job"], 1), (["job", "wait", "j1"], 0)]
)
def test_a_signal_cancels_only_the_commands_own_job(mock, mocked, words, deleted):
    def running(_):
        mock.arrived.set()
        return job("running")

    mock.on("POST /v1/ops/sparkle", job("queued", 202))
    mock.on(JOB, running)
    with mocked.start(*words) as process:
        assert mock.arrived.wait(PATIENCE)
        process.terminate()
        assert process.wait(PATIENCE) == -signal.SIGTERM
    assert len(mock.requests("DELETE")) == deleted


@pytest.mark.parametrize(
    ("answer", "complaint"),
    [
        (job("failed", error={"code": "damaged_image", "detail": "it is cut"}), "it is cut"),
        (job("cancelled"), "was cancelled"),
        (Answer(), "does not describe a job"),
    ],
)
def test_waiting_for_a_job_that_ends_badly(mock, mocked, answer, complaint):
    mock.on(JOB, job("running"), answer)
    assert complaint in mocked.fails("job", "wait", "j1", "-o", "out.png")
    assert names(".") == []


def test_waiting_has_the_timeout(mock, mocked):
    mock.on(JOB, job("running"))
    assert "timeout" in mocked.fails("job", "wait", "j1", "--timeout", 0.1)


def test_a_stored_503_is_not_retried(mock, mocked):
    mock.on(JOB, job("failed"))
    mock.on(RESULT, busy())
    assert "the queue is full" in mocked.fails("job", "result", "j1")
    assert len(mock.seen) == 3


@pytest.mark.parametrize(
    ("verb", "state", "deleted"),
    [("cancel", "running", 1), ("cancel", "cancelled", 0), ("remove", "running", 2)],
)
def test_cancel_and_remove(mock, mocked, verb, state, deleted):
    mock.on(JOB, job(state))
    mock.on(DELETE, job("cancelled"), GONE)
    mocked("job", verb, "j1")
    assert len(mock.requests("DELETE")) == deleted


@pytest.mark.parametrize(
    ("route", "words"),
    [("POST /v1/ops/sparkle", ["submit", "sparkle", CAT]), (DELETE, ["cancel", "j1"])],
)
def test_a_lost_reply_repeats_no_submission_and_no_delete(mock, mocked, route, words):
    mock.on(JOB, job("running"))
    mock.on(route, Answer(lost=True), job("queued"))
    assert "broke" in mocked.fails("job", *words)
    assert len(mock.requests(route.split()[0])) == 1


def test_waiting_rides_out_an_outage(mock, mocked):
    outage = [Answer(lost=True), Answer(502), job("running"), Answer(504), Answer(missing=3)]
    mock.on(JOB, *outage, job("done"))
    mocked("job", "wait", "j1")
    assert len(mock.seen) == 6


def test_an_outage_is_borne_only_within_the_patience():
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        smalti, start = Command(f"127.0.0.1:{deaf.getsockname()[1]}"), time.monotonic()
        assert "cannot connect" in smalti.fails("job", "wait", "j1", "--patience", 0.3)
        assert time.monotonic() - start >= 0.1


@pytest.mark.parametrize("verb", ["wait", "result"])
def test_a_name_of_no_format_is_refused_at_once(mock, mocked, verb):
    assert "writes no .gif files" in mocked.fails("job", verb, "j1", "-o", "j.gif")
    assert ([seen.path for seen in mock.seen], names(".")) == (["/v1/ops"], [])


@pytest.mark.parametrize(
    ("poll", "result", "words", "rest"),
    [
        (Answer(502), Answer(), ["sparkle", CAT, "--patience=0"], " -o -"),
        (job("running"), Answer(), ["sparkle", CAT, "--timeout=0.3", "-d."], " -o ./cat.png"),
        (job("done"), Answer(missing=9), ["sparkle", CAT, "-oa.x", "--json"], " -o - > a.x"),
        (job("done"), Answer(), ["sparkle", CAT, "-o/dev/full"], " -o /dev/full"),
        (job("done"), Answer(502), ["library", "add", "a", CAT], ""),
    ],
)
def test_as_job_leaves_and_names_a_job_that_it_could_not_deliver(
    mock, mocked, poll, result, words, rest
):
    mock.on("POST /v1/ops/sparkle", job("queued", 202))
    mock.on("POST /v1/libraries/a/tiles", job("queued", 202))
    mock.on(JOB, poll)
    mock.on(RESULT, result)
    assert mocked.fails(*words, "--as-job").endswith(f"run: smalti job wait j1{rest}\n")
    assert mock.requests("DELETE") == []


def test_the_printed_command_fetches_what_a_full_disk_lost(smalti, server):
    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000))

    words = ["gray", CAT, "--as-job", "--url", server.url, "-o", "it's here.png"]
    line = smalti.fails(*words, preexec_fn=limit).split("run: smalti ")[1]
    smalti(*shlex.split(line), env={"SMALTI_URL": "unix:"})
    assert Path("it's here.png").read_bytes() == smalti("gray", CAT).stdout
    with open("/dev/full", "wb") as full:
        assert "job wait" in smalti.fails("info", CAT, "--as-job", stdout=full)


@pytest.mark.parametrize(
    ("poll", "complaint", "deleted"),
    [
        (job("failed", error={"code": "damaged_image", "detail": "it is cut"}), "it is cut", 1),
        (job("cancelled"), "the job was cancelled", 1),
        (problem(404, "not_found", "it is gone"), "it is gone", 0),
    ],
)
def test_as_job_leaves_no_job_without_a_result(mock, mocked, poll, complaint, deleted):
    mock.on("POST /v1/ops/sparkle", job("queued", 202))
    mock.on(JOB, poll)
    mock.on(RESULT, Answer(502))
    assert mocked.fails("sparkle", CAT, "--as-job") == f"smalti: {complaint}\n"
    assert len(mock.requests("DELETE")) == deleted


def test_as_job_removes_each_of_many_jobs(mock, mocked):
    mock.on("POST /v1/ops/sparkle", job("queued", 202))
    mock.on(JOB, job("running"), job("done"))
    mock.on(RESULT, as_json({"a": 1}))
    assert len(mocked.text("sparkle", *[CAT] * 6, "--json", "--as-job").splitlines()) == 6
    assert len(mock.requests("DELETE")) == 6
