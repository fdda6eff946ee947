"""Keys, TLS, and other sites' pages."""

import http.client
import shutil
import signal
import ssl
from contextlib import closing

import pytest

from tests.support.daemon import Daemon, StartError
from tests.support.servers import make_certificate

from .images import ROCKET, assert_problem
from .jobs import SMALL, submit, wait_until
from .keys import bearer

FULL, READER, NEW = "full-0123456789abcdef", "reader-0123456789abcdef", "new-0123456789abcdef"
SITE = "https://app.example"


@pytest.fixture
def keys(tmp_path):
    path = tmp_path / "keys"
    path.write_text(f"\ufeff# ours\r\n  {FULL}  # for uploads\r\n\r\n{READER}\tread-only")
    return path


@pytest.fixture
def locked(keys):
    with Daemon("--devices=cpu", f"--api-keys-file={keys}", f"--cors-origins={SITE}") as daemon:
        yield daemon
    assert not any(key in line for line in daemon.log for key in (FULL, READER, NEW))


def test_everything_but_health_needs_a_key(locked):
    for wrong in ({}, bearer(""), bearer(FULL[:-1]), bearer(FULL + "0"), {"Authorization": FULL}):
        reply = locked.request("POST", f"/v1/ops/erode?key={FULL}", ROCKET, wrong)
        assert_problem(reply, 401, "unauthorized", "Bearer")
        assert reply.headers["WWW-Authenticate"].startswith("Bearer")
    for path in ("/v1/ops", "/v1/devices", "/v1/libraries", "/v1/jobs/0", "/metrics"):
        assert locked.get(path).status == 401
    assert [locked.get(path).status for path in ("/healthz", "/readyz", "/", f"/{FULL}")] == [
        200,
        200,
        200,
        404,
    ]
    assert (
        locked.request("POST", "/v1/ops/erode", SMALL, {"Authorization": f"bearer  {FULL}"}).status
        == 200
    )


def test_a_read_only_key_runs_operations_and_changes_no_library(locked):
    assert locked.request("POST", "/v1/libraries/a/tiles", SMALL, bearer(FULL)).status == 200
    assert (
        locked.request("POST", "/v1/ops/mosaic?library=a&columns=1", SMALL, bearer(READER)).status
        == 200
    )
    for method, path in (
        ("POST", "a/tiles"),
        ("PUT", "b"),
        ("DELETE", "a"),
        ("DELETE", "a/tiles/1"),
    ):
        for wish in ({}, {"Prefer": "respond-async"}):
            assert_problem(
                locked.request(method, f"/v1/libraries/{path}", SMALL, bearer(READER) | wish),
                403,
                "forbidden",
                "read-only",
            )


def test_a_job_is_visible_only_to_its_key(locked):
    job = submit(locked, **bearer(READER))
    wait_until(lambda: locked.request("GET", f"{job}/result", None, bearer(READER)).status == 200)
    for method, path in (("GET", job), ("GET", f"{job}/result"), ("DELETE", job)):
        assert_problem(locked.request(method, path, None, bearer(FULL)), 404, "not_found")
    assert locked.request("DELETE", job, None, bearer(READER)).status == 204
    wait_until(lambda: any('"DELETE"' in line and "204" in line for line in locked.log))
    assert job[-32:] not in "".join(locked.log)


def test_sighup_reads_the_keys_again_unless_they_are_wrong(locked, keys):
    for text, said in ((NEW, "read 1 key\n"), (f"{FULL} readonly", "line 1")):
        keys.write_text(text)
        locked.process.send_signal(signal.SIGHUP)
        wait_until(lambda said=said: said in "".join(locked.log))
        assert [
            locked.request("GET", "/v1/ops", None, bearer(key)).status for key in (FULL, NEW)
        ] == [401, 200]


@pytest.mark.parametrize(
    ("text", "word"),
    [("short", "16"), (f"{FULL} admin", "read-only"), ("a\0b", "not text"), (None, "cannot read")],
)
def test_a_wrong_file_of_keys_stops_the_start(tmp_path, text, word):
    if text:
        (tmp_path / "keys").write_text(text)
    with pytest.raises(StartError, match=word) as failure:
        Daemon(f"--api-keys-file={tmp_path}/keys")
    assert FULL not in str(failure.value)


def test_cors(locked):
    asking = {
        "Access-Control-Request-Method": "POST",
        "Access-Control-Request-Headers": "authorization,prefer",
    }
    allowed = locked.request("OPTIONS", "/v1/ops/erode", None, {"Origin": SITE} | asking)
    assert (allowed.status, allowed.headers["Access-Control-Allow-Origin"]) == (204, SITE)
    assert allowed.headers["Access-Control-Allow-Headers"] == "authorization,prefer"
    for headers in (bearer(FULL), {}):
        reply = locked.request("POST", "/v1/ops/erode", SMALL, {"Origin": SITE} | headers)
        assert reply.headers["Access-Control-Allow-Origin"] == SITE
        assert "Smalti-Result" in reply.headers["Access-Control-Expose-Headers"]
        assert "Origin" in reply.headers.get_all("Vary")
    for origin in (f"{SITE}.evil", "http://app.example", "null"):
        refused = locked.request("OPTIONS", "/v1/ops/erode", None, {"Origin": origin} | asking)
        assert_problem(refused, 403, "forbidden", "cors_origins")
        assert "Access-Control-Allow-Origin" not in refused.headers
    with pytest.raises(StartError, match="last slash"):
        Daemon(f"--cors-origins={SITE}/")


@pytest.mark.parametrize(
    ("flag", "allowed", "refused"),
    [
        (
            "--devices=cpu",
            [
                {"Host": "localhost:1"},
                {"Host": "[::1]:1"},
                {"Host": "localhost:1", "Origin": "http://localhost:1"},
                {"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": "document"},
            ],
            [
                {"Origin": SITE},
                {"Origin": "null"},
                {"Host": "localhost:1", "Origin": "http://localhost:2"},
                {"Host": "evil.example"},
                {"Host": "127.0.0.1.evil.example"},
                {"Host": "evil.example", "Origin": "http://evil.example"},
                {"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": "image"},
            ],
        ),
        (
            "--allowed-hosts=a.example,b.example",
            [{"Host": "B.example:80"}],
            [{"Host": "c.example"}],
        ),
        (
            "--allow-anonymous",
            [{"Host": "gpu.example"}],
            [
                {"Host": "gpu.example", "Origin": "http://gpu.example"},
                {"Host": "gpu.example", "Referer": "http://gpu.example/"},
                {"Origin": SITE},
            ],
        ),
        (
            f"--cors-origins={SITE}",
            [{"Origin": SITE}, {"Sec-Fetch-Site": "cross-site", "Referer": f"{SITE}/page"}],
            [{"Origin": "https://evil.example"}],
        ),
        ("--cors-origins=*", [{"Origin": SITE}], [{"Host": "evil.example"}]),
    ],
)
def test_without_keys_foreign_pages_are_kept_out(flag, allowed, refused):
    with Daemon("--devices=cpu", flag) as daemon:
        for headers in refused:
            assert_problem(
                daemon.request("POST", "/v1/libraries/a/tiles", SMALL, headers), 403, "forbidden"
            )
        for headers in allowed:
            assert daemon.request("GET", "/v1/libraries", None, headers).json() == {
                "libraries": []
            }, headers


def test_tls(tmp_path, cpu):
    for name in "ab":
        make_certificate(tmp_path / name, "127.0.0.1")
    certificate = f"--tls-cert={tmp_path}/a.pem"
    with Daemon("--devices=cpu", certificate, f"--tls-key={tmp_path}/a.key") as daemon:
        trust = ssl.create_default_context(cafile=tmp_path / "a.pem")
        connection = http.client.HTTPSConnection(daemon.url.removeprefix("https://"), context=trust)
        for _ in range(2):
            connection.request("POST", "/v1/ops/erode", ROCKET)
            assert connection.getresponse().read() == cpu.op("erode", ROCKET).body
        connection.close()
        with pytest.raises((http.client.HTTPException, OSError)):
            daemon.get("/healthz")
    for flags, word in (([], "both"), ([f"--tls-key={tmp_path}/b.key"], "match")):
        with pytest.raises(StartError, match=word):
            Daemon(certificate, *flags)


@pytest.mark.parametrize("version", [ssl.TLSVersion.TLSv1_2, ssl.TLSVersion.TLSv1_3])
def test_sighup_brings_a_new_certificate_and_keeps_connections(tmp_path, version):
    def connect(name):
        trust = ssl.create_default_context(cafile=tmp_path / f"{name}.pem")
        trust.maximum_version = version
        connection = http.client.HTTPSConnection(daemon.url.removeprefix("https://"), context=trust)
        connection.connect()
        return closing(connection)

    def install(certificate, key):
        shutil.copy(tmp_path / f"{certificate}.pem", tmp_path / "chain")
        shutil.copy(tmp_path / f"{key}.key", tmp_path / "key")

    def reload(words):
        daemon.process.send_signal(signal.SIGHUP)
        wait_until(lambda: any(words in line for line in daemon.log))

    for name in "ab":
        make_certificate(tmp_path / name, "127.0.0.1")
    install("a", "a")
    flags = f"--tls-cert={tmp_path}/chain", f"--tls-key={tmp_path}/key"
    with Daemon("--devices=cpu", *flags) as daemon:
        install("b", "a")
        reload("the certificate stays as it was")
        with connect("a") as before:
            install("b", "b")
            reload("read the certificate")
            with connect("b") as after:
                for connection in (before, after):
                    connection.request("GET", "/healthz")
                    assert connection.getresponse().status == 200
        with pytest.raises(ssl.SSLCertVerificationError):
            connect("a")
