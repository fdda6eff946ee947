import re
import socket
import subprocess

import pytest

from tests.support.daemon import BIN, ROOT, Daemon, StartError, environment


def smaltid(*flags):
    command = [BIN / "smaltid", *flags]
    return subprocess.run(command, capture_output=True, text=True, env=environment(), check=False)


def streams(*flags, env=None):
    with Daemon("--devices", "cpu", *flags, env=env) as daemon:
        return daemon.devices()[0]["streams"]


def test_flag_beats_variable_beats_file(tmp_path):
    config = tmp_path / "smaltid.conf"
    config.write_text("streams = 3\n")
    assert streams("--config", config) == streams(env={"SMALTI_CONFIG": str(config)}) == 3
    assert streams("--config", config, env={"SMALTI_STREAMS": "4"}) == 4
    assert streams("--streams", 5, f"--config={config}", env={"SMALTI_STREAMS": "4"}) == 5


@pytest.mark.parametrize(
    "text",
    ["streams=3", "\ufeff# note\r\n\r\n\tstreams\t= 3 # why\r\n", 'streams = "3" # "why"\n'],
)
def test_spellings_of_a_file(tmp_path, text):
    (tmp_path / "conf").write_bytes(text.encode())
    assert streams("--config", tmp_path / "conf") == 3


@pytest.mark.parametrize(
    "form", ["{}, {}", "{}\t{},", '"{},{}"', '"{}", "{}" # why', "'{}' '{}'", '[ "{}", "{}" ]']
)
@pytest.mark.parametrize("in_file", [True, False])
def test_spellings_of_a_list(tmp_path, form, in_file):
    lists = {
        "devices": ("cpu", "cpu"),
        "allowed_hosts": ("a.example", "b.example:8770"),
        "cors_origins": ("http://c.example:81", "https://d.example:443"),
    }
    texts = {name: form.format(*items) for name, items in lists.items()}
    (tmp_path / "conf").write_text("\n".join(map(" = ".join, texts.items())))
    env = {f"SMALTI_{name.upper()}": text.removesuffix("# why") for name, text in texts.items()}
    with Daemon(env={"SMALTI_CONFIG": str(tmp_path / "conf")} if in_file else env) as daemon:
        assert len(daemon.devices()) == 2
        for headers, status in (
            ({"Host": "a.example:8770", "Origin": "http://c.example:81"}, 200),
            ({"Host": "b.example:8770", "Origin": "https://d.example"}, 200),
            ({"Host": "b.example"}, 200),
            ({"Host": "c.example:8770"}, 403),
            ({"Origin": "http://c.example"}, 403),
            ({"Origin": "http://d.example"}, 403),
        ):
            assert daemon.request("GET", "/v1/devices", None, headers).status == status, headers


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (b"\nstream = 3", ["conf:2", "stream"]),
        ("streams =\u00a03".encode(), ["conf:1", "no-break space"]),
        (b"streams 3", ["conf:1", "name = value"]),
        (b"max_body = lots", ["conf:1", "max_body", "256M"]),
        ("streams = 3".encode("utf-16"), ["UTF-8"]),
    ],
)
def test_a_wrong_file_is_explained(tmp_path, text, words):
    (tmp_path / "conf").write_bytes(text)
    result = smaltid("--check", "--config", tmp_path / "conf")
    assert result.returncode == 2 and all(word in result.stderr for word in words)


@pytest.mark.parametrize(
    ("flags", "word"),
    [
        ("--bogus", "--help"),
        ("--streams", "needs a value"),
        ("--streams=0", "streams"),
        ("--streams=1.5", "whole"),
        ("--max-body=-1", "max_body"),
        ("--timeout=nan", "timeout"),
        ("--devices=tpu", "cuda:0"),
        ("--listen=8770", "HOST:PORT"),
        ("--listen=127.0.0.1:70000", "HOST:PORT"),
        ("--listen=0.0.0.0:0", "--allow-anonymous"),
        ("--listen=[::]:0", "--allow-anonymous"),
        ("--allowed-hosts=http://a.example", "no scheme"),
        ("--allowed-hosts=*.example", "whole names"),
        ("--allowed-hosts=.example", "whole names"),
        ("--allowed-hosts=a.example;b.example", "commas"),
        ("--allowed-hosts=[a.example, b.example]", "[a.example"),
        ("--allowed-hosts=\u201ca.example\u201d", "ASCII"),
        ("--allowed-hosts=,", "a list"),
        ("--cors-origins=https://a.example;", "commas"),
        ("--cors-origins=https://b\u00fccher.example", "ASCII"),
        ("--cors-origins=https://", "origins such as"),
        ("--config=/nonexistent", "No such file"),
    ],
)
def test_a_wrong_flag_is_explained(flags, word):
    result = smaltid("--check", flags)
    assert result.returncode == 2 and word in result.stderr


def test_addresses_may_be_among_the_hosts():
    hosts = "--allowed-hosts=[::1],::1,10.0.0.1:80,my_host.,[fe80::1]:80"
    assert (
        smaltid("--check", hosts, "--cors-origins=moz-extension://a-1,http://[::1]:1").returncode
        == 0
    )


def test_leave_to_listen_anywhere():
    assert smaltid("--listen=0.0.0.0:0", "--allow-anonymous", "--check").returncode == 0


def test_the_example_file_shows_every_default(tmp_path):
    defaults = re.findall(r"\(SMALTI_(\w+); default (\S+)\)", smaltid("--help").stdout)
    lines = re.findall(r"^#(\w+) = (\S+)$", (ROOT / "config/smaltid.conf").read_text(), re.M)
    assert lines == [(name.lower(), value) for name, value in defaults] != []
    (tmp_path / "conf").write_text("\n".join(map(" = ".join, lines)))
    assert smaltid("--check", "--config", tmp_path / "conf").returncode == 0


def test_without_a_gpu_auto_takes_the_cpu_and_cuda_refuses():
    hidden = {"CUDA_VISIBLE_DEVICES": ""}
    with Daemon(env=hidden) as daemon:
        assert [device["id"] for device in daemon.devices()] == ["cpu"]
    with pytest.raises(StartError, match="no GPU can be used"):
        Daemon("--devices=cuda", env=hidden)


def test_a_taken_port_is_refused(cpu):
    with pytest.raises(StartError, match="in use"):
        Daemon("--listen", cpu.url.removeprefix("http://"))


def test_ipv6_loopback():
    try:
        socket.create_server(("::1", 0), family=socket.AF_INET6).close()
    except OSError:
        pytest.skip("this machine has no IPv6")
    with Daemon("--devices=cpu", "--listen=[::1]:0") as daemon:
        assert daemon.url.startswith("http://[::1]:") and daemon.get("/healthz").status == 200


def test_a_unix_socket_replaces_only_a_dead_one(tmp_path):
    path = tmp_path / "s"
    flags = ("--devices=cpu", f"--listen=unix:{path}")
    with socket.socket(socket.AF_UNIX) as dead:
        dead.bind(str(path))
    with Daemon(*flags) as daemon:
        with pytest.raises(StartError, match="in use"):
            Daemon(*flags)
        assert daemon.get("/healthz").status == 200
    assert not path.exists()
    path.write_text("precious")
    with pytest.raises(StartError):
        Daemon(*flags)
    assert path.read_text() == "precious"
