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
    ("text", "words"),
    [
        (b"\nstream = 3", ["conf:2", "stream"]),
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
        ("--config=/nonexistent", "No such file"),
    ],
)
def test_a_wrong_flag_is_explained(flags, word):
    result = smaltid("--check", flags)
    assert result.returncode == 2 and word in result.stderr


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
