"""The ways of sending a request, and the answers to wrong ones."""

import base64
import json
import subprocess

import cv2
import numpy as np
import pytest

from tests.support.daemon import BOUNDARY, SAMPLES, multipart

from .images import ROCKET, assert_problem, assert_same, noise, npy, pixels, png

IMAGE = noise((12, 17))
FILE = png(IMAGE)
TEXT = base64.b64encode(FILE).decode()
ERODED = cv2.erode(IMAGE, np.ones((5, 5), np.uint8))
FORM = f"multipart/form-data; boundary={BOUNDARY}"


def post(daemon, body, content_type, query=""):
    return daemon.request("POST", f"/v1/ops/erode?{query}", body, {"Content-Type": content_type})


def post_json(daemon, members, query=""):
    return post(daemon, json.dumps(members).encode(), "application/json", query)


def curl(daemon, *arguments):
    command = ["curl", "-sS", "--noproxy", "*", *arguments, f"{daemon.url}/v1/ops/erode"]
    return subprocess.run(command, capture_output=True, check=True).stdout


@pytest.mark.parametrize(
    "content_type",
    ["image/jpeg", "application/x-www-form-urlencoded", "application/json", FORM, "text/plain"],
)
def test_a_raw_body_under_any_type(cpu, content_type):
    assert_same(pixels(post(cpu, FILE, content_type, "size=5")), ERODED)


def test_a_chunked_body(cpu):
    assert_same(pixels(post(cpu, iter([FILE[:20], FILE[20:]]), "image/png", "size=5")), ERODED)


def test_curl_s_ways_agree(cpu):
    path, expected = SAMPLES / "rocket.jpg", cpu.op("erode", ROCKET).body
    assert curl(cpu, "--data-binary", f"@{path}") == expected
    assert curl(cpu, "-F", f"image=@{path}", "-F", "size=3") == expected
    assert curl(cpu, "-F", f"upload=@{path}") == expected


@pytest.mark.parametrize("name", ["rocket.jpg", "coffee.png"])
def test_curl_d_is_explained(cpu, name):
    assert "--data-binary" in json.loads(curl(cpu, "-d", f"@{SAMPLES / name}"))["detail"]


@pytest.mark.parametrize(
    ("content_type", "disposition"),
    [
        ("boundary=X", b"Content-Disposition: form-data; name=%s; filename=a.png"),
        ("boundary=X; charset=utf-8", b'Content-Disposition:form-data;name="%s"'),
        ('charset=utf-8; Boundary="X"', b'content-disposition: form-data; NAME = "%s"'),
        ("boundary=X", b"Content-Disposition: form-data; filename*=UTF-8''%%C3%%A9; name=%s"),
        ("boundary=X", b'Content-Disposition: form-data; filename="\\"; name=x"; name="%s"'),
        ("boundary=X", b'Content-Disposition: form-data; name="%s"; filename="\xe9<script>"'),
        ("boundary=X", b'Content-Type: a/b\r\nContent-Disposition: form-data;\r\n name="%s"'),
    ],
)
@pytest.mark.parametrize(
    ("before", "after", "newline"),
    [(b"", b"", b"\r\n"), (b"preamble\r\n", b"\r\n\r\n", b"\r\n"), (b"", b"\n", b"\n")],
)
def test_multipart_dialects(cpu, content_type, disposition, before, after, newline):
    lines = [b"--X", disposition % b"size", b"", b"5", b"--X", disposition % b"image", b""]
    body = before + newline.join([*lines, FILE + b"\r\n--Xtra", b"--X--"]) + after
    assert_same(pixels(post(cpu, body, f"multipart/form-data; {content_type}")), ERODED)


def test_a_browser_s_empty_fields_are_ignored(cpu):
    body = multipart({"image": FILE, "mask": b""}, {"size": 5, "pattern": ""})
    assert_same(pixels(post(cpu, body.replace(b"mask.bin", b""), FORM)), ERODED)


def test_wrong_multipart_bodies(cpu):
    body = multipart({"image": FILE})
    assert_problem(post(cpu, body, "multipart/form-data"), 400, "bad_request", "boundary")
    assert_problem(post(cpu, body[:-20], FORM), 400, "bad_request", "closing")
    assert_problem(post(cpu, multipart({}, {"size": 3}), FORM), 400, "missing_input", "image")
    wordy = body.replace(b"Content-Disp", b"A: b\r\n" * 2000 + b"Content-Disp")
    assert_problem(post(cpu, wordy, FORM), 400, "bad_request", "headers")
    two = multipart({"image": FILE, "second": FILE})
    assert_problem(post(cpu, two, FORM), 400, "unknown_parameter", "second")
    assert_problem(post(cpu, two.replace(b"second", b"image"), FORM), 400, "bad_parameter", "twice")


@pytest.mark.parametrize(
    "members",
    [
        {"image": TEXT, "size": 5},
        {"image": f"data:image/png;base64,{TEXT}", "size": "5"},
        {"image": base64.urlsafe_b64encode(FILE).decode().rstrip("="), "size": 5.0},
        {"image": base64.encodebytes(FILE).decode(), "size": "5x5", "pattern": None},
        {"image": TEXT, "pattern": ["11111"] * 5},
        {"image": TEXT, "pattern": [[1] * 5] * 5},
    ],
)
def test_json_bodies(cpu, members):
    assert_same(pixels(post_json(cpu, members)), ERODED)


def test_json_needs_no_content_type(cpu):
    body = b"\xef\xbb\xbf \n" + json.dumps({"image": TEXT, "size": 5}).encode()
    assert_same(pixels(post(cpu, body, "text/plain")), ERODED)


def test_a_parameter_of_the_type_does_not_make_it_json(cpu):
    assert_problem(post(cpu, b"hello", 'text/plain; name="a.json"'), 415, "unsupported_format")
    assert_problem(post(cpu, b"hello", "Application/Problem+JSON; a=b"), 400, "bad_request", "JSON")


def test_a_large_json_body(cpu):
    image = noise((400, 500))
    assert_same(
        pixels(post_json(cpu, {"image": base64.b64encode(npy(image)).decode(), "size": 1})), image
    )


@pytest.mark.parametrize(
    ("body", "status", "code", "word"),
    [
        ('{"image": ', 400, "bad_request", "JSON"),
        ("[1]", 400, "bad_request", "object"),
        ('{"size": 3, "size": 5}', 400, "bad_request", "size"),
        ('{"image": 5}', 400, "bad_request", "base64"),
        ('{"image": "not base64!"}', 400, "bad_request", "base64"),
        ('{"image": "https://example.com/a.png"}', 400, "bad_request", "URL"),
        ('{"image": ""}', 415, "unsupported_format", "empty"),
        ('{"size": {"width": 3}}', 400, "bad_parameter", "size"),
        ('{"size": 1e300}', 400, "bad_parameter", "4095"),
        ('{"size": 3}', 400, "missing_input", "image"),
        pytest.param('{"a":' + "[" * 5000, 400, "bad_request", "JSON", id="deep"),
        pytest.param('{"a":[' + "{}," * 10**6 + "0]}", 413, "body_too_large", "JSON", id="wide"),
    ],
)
def test_wrong_json_bodies(cpu, body, status, code, word):
    assert_problem(post(cpu, body.encode(), "application/json"), status, code, word)


def test_a_parameter_may_repeat_only_with_its_value(cpu):
    assert_same(pixels(post_json(cpu, {"image": TEXT, "size": 5}, "size=5&size=5x5&")), ERODED)
    assert_problem(post(cpu, FILE, "", "size=3&size=5"), 400, "bad_parameter", "size", "twice")
    reply = post_json(cpu, {"image": TEXT, "size": 5}, "size=3")
    assert_problem(reply, 400, "bad_parameter", "size", "twice")


@pytest.mark.parametrize(
    ("query", "code", "words"),
    [
        ("sise=3", "unknown_parameter", ["sise", "size", "format"]),
        ("Size=3", "unknown_parameter", ["Size"]),
        ("%e9%22%3Cb%3E=1", "unknown_parameter", ['é"<b>']),
        ("size", "bad_parameter", ["size"]),
        ("size=3%00", "bad_parameter", ["size"]),
        ("format=gif", "bad_parameter", ["format", "png"]),
        ("quality=101", "bad_parameter", ["quality", "100"]),
        ("format=png&embed=png", "bad_parameter", ["embed"]),
        ("image=/etc/hostname", "bad_parameter", ["image", "body"]),
    ],
)
def test_wrong_queries(cpu, query, code, words):
    assert_problem(post(cpu, FILE, "image/png", query), 400, code, *words)


def test_wrong_routes(cpu):
    assert_problem(cpu.op("erode", b""), 400, "missing_input", "empty", "--data-binary")
    assert_problem(cpu.op("melt", FILE), 404, "unknown_operation", "melt", "erode")
    assert_problem(cpu.request("POST", "/v2/erode", bytes(5_000_000)), 404, "not_found", "/v1/ops")
    reply = cpu.request("DELETE", "/v1/ops/erode")
    assert_problem(reply, 405, "method_not_allowed", "POST")
    assert reply.headers["Allow"] == "POST, GET, HEAD"


@pytest.mark.parametrize(
    ("accept", "expected"),
    [
        ("*/*", "image/png"),
        ("image/*", "image/png"),
        ("text/html", "image/png"),
        ("image/jpeg", "image/jpeg"),
        ("image/jpeg, image/png", "image/jpeg"),
        ("image/jpeg;q=0.5, image/png", "image/png"),
        ("image/png;q=0, image/*", "image/jpeg"),
        ("application/json, text/plain, */*", "application/json"),
        ("application/json;q=0.1, */*", "image/png"),
        ("text/html,image/avif,image/apng,*/*;q=0.8", "image/png"),
        ("application/x-npy", "application/x-npy"),
        (";;;,,q=", "image/png"),
        ("IMAGE/PNG ; Q=0 , Image/*", "image/jpeg"),
        ("image/webp;seq=0", "image/webp"),
        ('image/webp;a="q=0"', "image/webp"),
        ('text/html;a="\\", image/jpeg, b", image/webp;q=0.5', "image/webp"),
        ('image/png;a="b,c";q=0, image/*', "image/jpeg"),
    ],
)
def test_accept_picks_the_format(cpu, accept, expected):
    headers = {"Accept": accept}
    assert cpu.request("POST", "/v1/ops/erode", FILE, headers).headers["Content-Type"] == expected
    forced = cpu.request("POST", "/v1/ops/erode?format=jpg", FILE, headers)
    assert forced.headers["Content-Type"] == "image/jpeg"


def test_reply_headers(daemon, device):
    first, second = daemon.op("erode", ROCKET), daemon.op("erode", ROCKET, format="json")
    assert first.headers["X-Request-Id"] != second.headers["X-Request-Id"]
    for reply in (first, second):
        assert reply.headers["Smalti-Device"] == device
        assert list(reply.timing()) == ["queue", "decode", "run", "encode"]
        assert reply.timing()["decode"] > 0


def test_a_pipeline_s_picture_comes_with_each_step_s_scalars(cpu):
    steps = [{"op": "absdiff"}, {"op": "erode"}]
    reply = cpu.pipeline(steps, FILE, other=png(IMAGE ^ 1))
    first, second = json.loads(reply.headers["Smalti-Steps"])
    assert (first["op"], first["result"]["changed"]) == ("absdiff", IMAGE.size)
    assert second == {"op": "erode", "result": {}}
    long = cpu.pipeline(steps[:1] * 32, FILE, other=FILE)
    assert long.status == 200 and "Smalti-Steps" not in long.headers


@pytest.mark.parametrize(
    ("given", "kept"), [("trace-1.a", True), ("<b>", False), ("a" * 65, False)]
)
def test_a_plain_request_id_is_kept(cpu, given, kept):
    reply = cpu.request("GET", "/nowhere", headers={"X-Request-Id": given})
    assert (reply.headers["X-Request-Id"] == given) == kept


def test_a_connection_survives_errors(cpu):
    connection, sockets = cpu.connect(), set()
    for target, status in (
        ("/v1/ops/erode", 200),
        ("/nowhere", 404),
        ("/v1/ops/open?x=1", 400),
    ) * 2:
        connection.request("POST", target, FILE)
        sockets.add(connection.sock.getsockname())
        response = connection.getresponse()
        assert (response.status, bool(response.read())) == (status, True)
    connection.close()
    assert len(sockets) == 1


def test_the_catalogue(cpu):
    ops = {op["name"]: op for op in cpu.get("/v1/ops").json()["ops"]}
    assert {"absdiff", "erode", "dilate", "open", "close", "gradient", "tophat"} < set(ops)
    assert cpu.get("/v1/ops/absdiff").json() == ops["absdiff"]
    assert [item["name"] for item in ops["absdiff"]["inputs"]] == ["image", "other", "mask"]
    iterations = next(item for item in ops["erode"]["parameters"] if item["name"] == "iterations")
    assert iterations.items() >= {"type": "integer", "default": 1, "min": 1, "max": 1000}.items()
    assert_problem(cpu.get("/v1/ops/melt"), 404, "unknown_operation")


def test_health(daemon):
    for path in ("/healthz", "/readyz"):
        assert daemon.get(path).status == daemon.request("HEAD", path).status == 200
    (device,) = daemon.devices()
    assert device["state"] == "ready" and device["streams"] > 1 and device["name"]
    assert (device["queued"], device["running"], device["memory"]["reserved"]) == (0, 0, 0)
