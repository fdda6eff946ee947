"""What a terminal is shown."""

import json
import os
import re
import shutil
from pathlib import Path

import pytest

from tests.client.command import CAT, picture
from tests.client.mock import FORMAT, SPARKLE, Answer, as_json, job, problem

NASTY = "\x1b]0;title\x07\x9b2J\r\x7f\u202eé😀"
TAMED = "\\x1b]0;title\\x07\\u009b2J\\x0d\\x7f\\u202eé😀"


def is_tame(shown):
    return not re.search("[\0-\t\v-\x1f\x7f-\x9f\u202e]", shown.decode())


def test_the_servers_text_is_escaped(mock, mocked):
    op = {**SPARKLE, "summary": NASTY, "parameters": [{"name": NASTY, "help": NASTY}]}
    mock.on("GET /v1/ops", as_json({"ops": [op], "output_parameters": [FORMAT]}))
    mock.on("POST /v1/ops/sparkle", problem(422, "bad", NASTY))
    mock.on("GET /v1/devices", as_json({"devices": [{"name": NASTY}]}))
    mock.on("GET /v1/jobs/j1", job("failed", error={"detail": NASTY}))
    mock.on(
        "POST /v1/libraries/a/tiles",
        as_json({"added": 1, "skipped": [{"name": NASTY, "reason": NASTY}]}),
    )
    for words, status in [
        (["ops"], 0),
        (["help", "sparkle"], 0),
        (["devices"], 0),
        (["job", "status", "j1"], 0),
        (["library", "add", "a", CAT], 0),
        (["sparkle", CAT], 2),
    ]:
        done = mocked(*words, status=status)
        assert is_tame(done.stdout + done.stderr) and TAMED.encode() in done.stdout + done.stderr


def test_json_is_escaped_and_keeps_its_meaning(mock, mocked):
    body = json.dumps({"name": NASTY}, ensure_ascii=False, indent="\t").encode()
    mock.on("POST /v1/ops/sparkle", Answer(200, body, {"Content-Type": "application/json"}))
    shown = mocked("sparkle", CAT, "--json").stdout
    assert is_tame(shown) and json.loads(shown) == {"name": NASTY} and shown.count(b"\n") == 1


def test_file_names_are_escaped(smalti):
    broken = os.fsdecode(b"\x9b\xc0\x9b\xed\xa0\x80\xe2\x80")
    Path("in").mkdir()
    shutil.copy(CAT, f"in/{NASTY}\n.jpg")
    Path("in", broken).write_text("no picture")
    done = smalti("info", f"in/{NASTY}\n.jpg", f"in/{broken}", status=2)
    assert json.loads(done.stdout)["file"] == f"in/{NASTY}\n.jpg" and is_tame(done.stdout)
    assert b"in/\\x9b\\xc0\\x9b\\xed\\xa0\\x80\\xe2\\x80: " in done.stderr
    assert is_tame(smalti("library", "add", "nasty", "in").stderr)
    listing = smalti("library", "tiles", "nasty").stdout
    assert is_tame(listing) and b"\\x1b]0;title" in listing


@pytest.mark.parametrize("words", [[], ["-o", "-"], ["-o", "/dev/stderr"]])
def test_no_picture_is_shown(smalti, words):
    shown = smalti.on_terminal("erode", CAT, "-q", *words, status=2)
    assert b"is a terminal" in shown and b"PNG" not in shown


def test_a_refusal_comes_before_any_progress(smalti):
    shown = smalti.on_terminal("diff", "--reference", "none/none", CAT, status=2)
    assert shown.startswith(b"smalti: the result is a picture, and stdout is a terminal")


def test_no_picture_is_shown_even_unasked(mock, mocked):
    mock.on("POST /v1/ops/sparkle", Answer(body=NASTY.encode()))
    assert b"\x1b" not in mocked.on_terminal("sparkle", CAT, "--json", "-q", status=2)


def test_a_terminal_is_not_read(smalti):
    assert b"name a FILE" in smalti.on_terminal("info", status=2)


def test_progress_is_shown_and_erased(smalti):
    shown = smalti.on_terminal("erode", CAT, "-o", "out.png")
    assert b"%  sending " in shown and shown.endswith(b"\r\x1b[K")
    files = [picture(Path(f"in/{shade}.png"), shade) for shade in range(3)]
    assert b"0 of 3 files" in smalti.on_terminal("erode", *files, "-d", "out")
    shown = smalti.on_terminal("library", "add", "metered", "in")
    assert b"0 of 3 files" in shown and b"\r\x1b[Kmetered: 3 added" in shown


def test_progress_of_a_job(mock, mocked):
    mock.on("GET /v1/jobs/j1", *[job("running")] * 6, job("done"))
    assert b"[############            ]  50%  running" in mocked.on_terminal("job", "wait", "j1")


def test_progress_can_be_unwanted(smalti):
    assert smalti.on_terminal("erode", CAT, "-o", "out.png", "-q") == b""
    assert smalti.on_terminal("erode", CAT, "-o", "out.png", env={"TERM": "dumb"}) == b""
