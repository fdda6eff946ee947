"""Targets, headers and framing, as RFC 9110 and 9112 have them. The requests are written raw."""

import http.client
from contextlib import closing, suppress

import pytest

from tests.support.daemon import Daemon, Reply

from .images import assert_problem
from .jobs import SMALL

HOST = "Host: localhost"
ERODE = "POST /v1/ops/erode HTTP/1.1"
LENGTH = f"Content-Length: {len(SMALL)}"
CHUNKED = "Transfer-Encoding: chunked"
CHUNKS = b"%x\r\n%s\r\n0\r\n" % (len(SMALL), SMALL)


def exchange(daemon, *lines, body=b"", closes=False):
    with closing(daemon.connect()) as connection:
        connection.connect()
        connection.sock.settimeout(20)
        with suppress(ConnectionError):  # a refusal can come before the end
            connection.send("\r\n".join([*lines, "", ""]).encode() + body)
        response = http.client.HTTPResponse(connection.sock)
        response.begin()
        reply = Reply(response.status, response.headers, response.read())
        with suppress(ConnectionResetError):
            assert not closes or connection.sock.recv(1) == b""
        return reply


def erode(daemon, *lines):
    return exchange(daemon, ERODE, HOST, LENGTH, *lines, body=SMALL)


@pytest.mark.parametrize("origin", ["http://localhost", "HTTPS://127.0.0.1:1", "http://[::1]:80"])
def test_a_target_in_absolute_form(cpu, origin):
    start = f"POST {origin}/v1/ops/erode?size=5 HTTP/1.1"
    reply = exchange(cpu, start, "Host: other.example", LENGTH, body=SMALL)
    assert reply.body == cpu.op("erode", SMALL, size=5).body
    assert exchange(cpu, f"GET {origin}?a HTTP/1.1", HOST).body == cpu.get("/").body


def test_the_target_s_host_counts_and_not_the_header_s(cpu):
    reply = exchange(cpu, "GET http://other.example/v1/ops HTTP/1.1", HOST)
    assert_problem(reply, 403, "forbidden", "other.example")
    for host in ("", ":80", "localhost:1@other.example"):
        reply = exchange(cpu, f"GET http://{host}/v1/ops HTTP/1.1", HOST)
        assert_problem(reply, 400, "bad_request", "host")


def test_a_list_may_take_several_lines(cpu):
    reply = erode(cpu, "Accept: image/png;q=0.1", "Accept:", "ACCEPT: image/webp")
    assert reply.headers["Content-Type"] == "image/webp"
    tags = ('If-None-Match: "old"', f"If-None-Match: W/{cpu.get('/').headers['ETag']}")
    assert exchange(cpu, "GET / HTTP/1.1", HOST, *tags).status == 304


def test_a_preflight_may_ask_on_several_lines():
    lines = [f"Access-Control-Request-{end}" for end in ("Method: PUT", "Headers: a", "Headers: b")]
    with Daemon("--devices=cpu", "--cors-origins=*") as daemon:
        reply = exchange(daemon, "OPTIONS /v1/ops HTTP/1.1", HOST, "Origin: http://a", *lines)
    assert reply.headers["Access-Control-Allow-Headers"] == "a, b"


@pytest.mark.parametrize(
    ("values", "status"),
    [
        (["Respond-Async"], 202),
        (["wait=1", 'x=";", respond-async ; y'], 202),
        (['respond-async=""'], 202),
        (['x="a, respond-async, b"'], 200),
        (['x="\\", respond-async, b"'], 200),
        (["x; respond-async", "respond-asynchronously"], 200),
    ],
)
def test_preferences(cpu, values, status):
    assert erode(cpu, *(f"Prefer: {value}" for value in values)).status == status


def test_blanks_after_a_value_are_no_part_of_it(cpu):
    lines = ("Host: localhost \t", "Origin: http://localhost ", "X-Request-Id: mine ")
    reply = exchange(cpu, "GET /v1/ops HTTP/1.1", *lines)
    assert (reply.status, reply.headers["X-Request-Id"]) == (200, "mine")


def test_framing_that_leaves_no_doubt(cpu):
    assert erode(cpu, LENGTH).status == 200
    body = CHUNKS + b"Trailing: yes\r\n\r\n"
    assert exchange(cpu, ERODE, HOST, CHUNKED.upper(), body=body).status == 200


@pytest.mark.parametrize(
    "lines",
    [
        [ERODE, HOST, LENGTH, "Content-Length: 0"],
        [ERODE, HOST, "Content-Length: 0", LENGTH],
        [ERODE, HOST, LENGTH, CHUNKED],
        [ERODE, HOST, CHUNKED, CHUNKED],
        [ERODE, HOST, CHUNKED, "Transfer-Encoding: gzip"],
        [ERODE, HOST, "Transfer-Encoding: gzip, chunked"],
        [ERODE, HOST, "Transfer-Encoding: identity"],
        [ERODE, HOST, "Transfer-Encoding:", CHUNKED],
        [ERODE, HOST, "Transfer-Encoding : chunked"],
        [ERODE, HOST, f"X: a\r{CHUNKED}"],
        [ERODE, HOST, "Host: other.example", CHUNKED],
        [ERODE.replace("1.1", "1.0"), "Connection: keep-alive", CHUNKED],
    ],
    ids=lambda lines: " | ".join(lines[1:]),
)
def test_doubtful_framing_ends_the_connection(cpu, lines):
    """libmicrohttpd 1.0 answers an unknown coding itself, with a 501."""
    reply = exchange(cpu, *lines, body=CHUNKS + b"\r\n", closes=True)
    assert reply.status == 400 or (reply.status == 501 and b"Transfer-Encoding" in reply.body)


def test_a_folded_line_never_makes_another_header(cpu):
    """It may be refused, or read as a part of the value."""
    lines = ("Transfer-Encodin: chunked", " g", "Connection: close")
    assert exchange(cpu, ERODE, HOST, *lines, body=CHUNKS + b"\r\n").status == 400


@pytest.mark.parametrize(
    "query",
    ["size=3&" * 5000, "&" * 50_000, "a" * 150_000 + "&a" * 900, "a" * 170_000],
    ids=["many", "empty", "long and many", "long"],
)
def test_too_large_a_query_is_answered(cpu, query):
    reply = exchange(cpu, f"POST /v1/ops/erode?{query} HTTP/1.1", HOST, LENGTH, body=SMALL)
    assert_problem(reply, 400, "bad_request", "256 arguments")


def test_the_largest_query_leaves_room_for_a_body(cpu):
    query = "size=3&" * 255 + "a" * 160_000
    reply = cpu.request("POST", f"/v1/ops/erode?{query}", SMALL.ljust(1 << 20))
    assert_problem(reply, 400, "unknown_parameter", "aaa")


def test_too_many_headers_cookies_or_trailers_are_answered(cpu):
    for lines in (["A: b"] * 5000, ["Cookie: " + "; ".join(["a=b"] * 5000)]):
        assert exchange(cpu, "GET /v1/ops HTTP/1.1", HOST, *lines).status == 431
    trailers = b"A: b\r\n" * 5000 + b"\r\n"
    assert exchange(cpu, ERODE, HOST, CHUNKED, body=CHUNKS + trailers).status == 431
