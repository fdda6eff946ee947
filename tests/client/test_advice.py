"""The command's advice, in place of the daemon's about HTTP."""

import re
from pathlib import Path

import pytest

from tests.client.command import CAT, picture
from tests.client.mock import job, problem

HTTP = re.compile(r"curl|/v1/|GET|POST|DELETE|Authorization|Prefer")


@pytest.mark.parametrize(
    ("line", "fact", "advice"),
    [
        ("library show nope", "no library `nope`", "smalti library list"),
        ("mosaic a.png --library nope", "no library `nope`", "smalti library add"),
        ("mosaic a.png --library nope --as-job", "no library `nope`", "smalti library add"),
        ("library tile advice 7", "no tile 7", "smalti library tiles"),
        ("mosaic a.png", "`tiles`", "--library NAME or --tiles PATH"),
        ("absdiff a.png name.png -d out", "or a `value`", "--other FILE"),
        ("pipeline gray|absdiff a.png", "step 2", "--other FILE"),
        ("gray name.png", "a file's name", "PNG"),
        ("mosaic a.png --tiles name.png", "(name.png: ", "PNG"),
        ("library add advice name.png", "skipped name.png", "PNG"),
    ],
)
def test_common_mistakes(smalti, line, fact, advice):
    picture(Path("a.png"))
    Path("name.png").write_text("a.png")
    smalti("library", "create", "advice")
    complaint = smalti.fails(*line.split())
    assert fact in complaint and advice in complaint and not HTTP.search(complaint)


@pytest.mark.parametrize(
    ("status", "code", "detail", "advice"),
    [
        (401, "unauthorized", "no key; send one as `Authorization: Bearer KEY`", "--key-file"),
        (404, "not_found", "there is no route /a; GET /v1/ops lists them", "is the URL"),
        (413, "body_too_large", "over it (max_job_storage); send it without Prefer", "--as-job"),
        (507, "storage_full", "the stored jobs are many; DELETE some", "smalti job remove"),
        (504, "deadline_exceeded", "it took too long", "--as-job"),
    ],
)
def test_rarer_trouble(mock, mocked, status, code, detail, advice):
    mock.on("POST /v1/ops/sparkle", problem(status, code, detail))
    mock.on("GET /v1/jobs/j1", job("failed", error={"code": code, "detail": detail}))
    for text in mocked.fails("sparkle", CAT), mocked("job", "status", "j1").stderr.decode():
        assert detail.split(";")[0] in text and advice in text and not HTTP.search(text)


def test_a_name_is_not_taken_for_advice(smalti):
    assert "`a (curl x); DELETE y`" in smalti.fails("library", "show", "a (curl x); DELETE y")
