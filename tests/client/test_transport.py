"""The way to the server: retries, broken replies, connections and signals."""

import json
import signal
import socket
import threading
from dataclasses import replace
from pathlib import Path

import pytest

from tests.client.command import CAT, Command, names, picture
from tests.client.mock import Answer, as_json, busy, problem
from tests.support.daemon import PATIENCE, Daemon

ROUTE = "POST /v1/ops/sparkle"
FUTURE, PAST = "Fri, 01 Jan 2100 00:00:00 GMT", "Sat, 01 Jan 2000 00:00:00 GMT"


def test_an_unknown_operation_needs_no_new_client(mock, mocked):
    mock.on(ROUTE, Answer())
    assert mocked.text("sparkle", "--gold", CAT, "--glint-size", -3) == "picture"
    mocked("sparkle", CAT, "--no-gold", "--glint_size=1", "--glint-size=2")
    assert [seen.query for seen in mock.requests()] == [
        {"gold": "true", "glint_size": "-3"},
        {"gold": "false", "glint_size": "2"},
    ]
    text = mocked.text("help", "sparkle")
    assert "Adds glints." in text and "Px. From -9 to 9. Default: 7." in text
    assert "--[no-]gold" in text and "Pixels that glint." in text


@pytest.mark.parametrize("topic", [[], ["pipeline"], ["library"], ["job"]])
def test_general_help_needs_no_server(mock, mocked, topic):
    assert mocked.text(*topic, "--help").startswith(" ".join(["usage: smalti", *topic]))
    assert mock.seen == []


def test_429_is_retried_too(mock, mocked):
    mock.on(ROUTE, replace(busy("0"), status=429), Answer())
    assert mocked.text("sparkle", feed=CAT.read_bytes()) == "picture"
    assert len(mock.requests()) == 2


def test_503_is_retried_with_the_whole_body_on_one_connection(mock, mocked):
    mock.on(ROUTE, busy("0"), busy(PAST), Answer())
    assert mocked.text("sparkle", feed=CAT.read_bytes()) == "picture"
    assert [CAT.read_bytes() in seen.body for seen in mock.requests()] == [True] * 3
    assert len({seen.port for seen in mock.seen}) == 1


@pytest.mark.parametrize(
    ("retry_after", "patience", "tries"),
    [
        ("0", 0, 1),
        ("0", 0.25, 3),
        ("1", 1.5, 2),
        ("61", 60, 1),
        (FUTURE, 60, 1),
        ("9" * 30, 60, 1),
        ("soon", 0.9, 1),
    ],
)
def test_retries_follow_retry_after_until_patience_ends(mock, mocked, retry_after, patience, tries):
    mock.on(ROUTE, busy(retry_after))
    assert "the queue is full" in mocked.fails("sparkle", CAT, "--patience", patience)
    assert len(mock.requests()) == tries


@pytest.mark.parametrize(
    ("answer", "complaint"),
    [
        (Answer(missing=10), "broke"),
        (problem(500, "internal", "it went wrong"), "it went wrong"),
        (Answer(502, b"<html>", {"Content-Type": "text/html"}), "HTTP status 502"),
        (Answer(500, b'{"detail":"cut', {"Content-Type": "application/json"}), "HTTP status 500"),
        (Answer(307, b"", {"Location": "/elsewhere"}), "HTTP status 307"),
    ],
)
def test_other_failures_are_final_and_spare_the_old_file(mock, mocked, answer, complaint):
    mock.on(ROUTE, answer)
    Path("out.png").write_text("precious")
    assert complaint in mocked.fails("sparkle", CAT, "-o", "out.png")
    assert (Path("out.png").read_text(), names(".")) == ("precious", ["out.png"])
    assert len(mock.requests()) == 1
    assert mocked("sparkle", CAT, status=2).stdout == b""


def test_a_connection_that_the_server_closed_is_replaced(mock, mocked):
    mock.on(ROUTE, Answer(hang_up=True))
    mocked("sparkle", *(picture(Path(f"{i}.png")) for i in range(5)), "-j1", "-d", "out")
    assert len(names("out")) == 5


def test_requests_overlap_and_results_keep_their_order(mock, mocked):
    def answer(seen):
        together.wait(PATIENCE)
        name = seen.body.split(b'filename="')[1].split(b'"')[0].decode()
        return as_json({"name": name})

    together = threading.Barrier(4)
    files = [str(picture(Path(f"{i}.png"))) for i in range(24)]
    mock.on(ROUTE, answer)
    lines = mocked.text("sparkle", *files, "--json", "-j", 4).splitlines()
    assert [json.loads(line) for line in lines] == [{"file": f, "name": f} for f in files]
    assert len({seen.port for seen in mock.seen}) == 4


def test_a_failure_that_all_would_share_stops_the_rest(mock, mocked):
    mock.on(ROUTE, problem(401, "unauthorized"))
    assert "9 of the 10 files not tried" in mocked.fails("sparkle", *[CAT] * 10, "--json", "-j1")
    assert len(mock.requests()) == 1


def test_exit_code_does_not_take_silence_for_equality(mock, mocked):
    mock.on(ROUTE, as_json({"result": {}}))
    assert "no value for `changed`" in mocked.fails("sparkle", CAT, "--exit-code")


def test_timeout(mock, mocked):
    mock.on("GET /v1/devices", mock.stall)
    assert "timeout of 0.1 s" in mocked.fails("devices", "--timeout", 0.1)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_ends_it_and_leaves_no_file(mock, mocked, number):
    def reset():
        signal.signal(number, signal.SIG_DFL)

    mock.on(ROUTE, mock.stall)
    with mocked.start("sparkle", CAT, "-o", "out.png", preexec_fn=reset) as process:
        assert mock.arrived.wait(PATIENCE)
        process.send_signal(number)
        assert (process.wait(PATIENCE), process.stderr.read()) == (-number, b"")
    assert names(".") == []


def test_no_server():
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{deaf.getsockname()[1]}"
        assert f"cannot connect to {url}; is smaltid running" in Command(url).fails("ops")


def test_another_kind_of_server(mock, mocked):
    mock.on("GET /v1/ops", Answer(200, b"<html>", {"Content-Type": "text/html"}))
    assert "is the URL that of smaltid?" in mocked.fails("ops")


@pytest.mark.parametrize(
    "url", ["ftp://{}", "http://me:secret@{}", "http://{}/?a", "unix:", "http://"]
)
def test_unusable_urls(mock, url):
    complaint = Command(url.format(mock.url.removeprefix("http://"))).fails("ops")
    assert "the URL must be" in complaint and "secret" not in complaint
    assert mock.seen == []


def test_a_url_may_have_a_prefix(mock):
    mock.on("GET /pictures/v1/devices", as_json({"devices": []}))
    assert Command(mock.url + "/pictures/").json("devices") == {"devices": []}


def test_loopback_needs_no_proxy(mock, smalti):
    smalti("devices", env={"http_proxy": mock.url, "no_proxy": "", "NO_PROXY": ""})
    assert mock.seen == []


def test_unix_socket():
    with Daemon("--devices=cpu", "--listen=unix:socket"):
        assert Command("unix:socket").json("info", CAT)["result"]["format"] == "jpeg"


def test_where_the_key_comes_from(mock, mocked):
    Path("a").write_text("# a comment\n\n  from-a read-only\r\n")
    Path("b").write_text("from-b")
    mocked("ops", "--key-file=a", env={"SMALTI_API_KEY": "plain", "SMALTI_KEY_FILE": "b"})
    mocked("ops", env={"SMALTI_API_KEY": "plain", "SMALTI_KEY_FILE": "b"})
    mocked("ops", env={"SMALTI_API_KEY": "", "SMALTI_KEY_FILE": "b"})
    mocked("ops")
    sent = [seen.headers["Authorization"] for seen in mock.seen]
    assert sent == ["Bearer from-a", "Bearer plain", "Bearer from-b", None]


def test_unusable_keys(mock, mocked):
    Path("empty").write_text("# none\n")
    assert "it holds none" in mocked.fails("ops", "--key-file=empty")
    assert "No such file" in mocked.fails("ops", "--key-file=gone")
    assert "control character" in mocked.fails("ops", env={"SMALTI_API_KEY": "a\r\nX-More: b"})
    assert mock.seen == []


@pytest.mark.parametrize("word", ["--key=s3cret", "-ks3cret"])
@pytest.mark.parametrize(
    "line", ["{} ops", "ops {}", "library {} list", "job submit {}", "help {}"]
)
def test_an_unknown_options_value_is_not_repeated(mocked, line, word):
    complaint = mocked.fails(*line.format(word).split())
    assert "-k" in complaint and "s3cret" not in complaint


def test_help_and_version_need_no_key(mocked):
    env = {"SMALTI_KEY_FILE": "gone"}
    for line in ("--help", "--version", "help job", "library --help"):
        assert mocked(*line.split(), env=env).stderr == b""
    assert "cannot read a key" in mocked.fails("sparkle", "--help", env=env)
