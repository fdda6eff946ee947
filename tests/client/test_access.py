"""Keys and TLS, against the daemon."""

from pathlib import Path

from tests.client.command import CAT, Command
from tests.support.daemon import Daemon
from tests.support.servers import make_certificate


def test_keys():
    full, limited = "f" * 16, "r" * 16
    Path("keys").write_text(f"{full}\n{limited} read-only\n")
    Path("keys").chmod(0o600)
    with Daemon("--devices=cpu", "--api-keys-file=keys") as daemon:
        smalti = Command(daemon.url)
        assert "SMALTI_API_KEY" in smalti.fails("info", CAT)
        smalti.fails("info", CAT, env={"SMALTI_API_KEY": "x" * 16})
        smalti("info", CAT, env={"SMALTI_API_KEY": limited})
        smalti.fails("library", "add", "a", CAT, env={"SMALTI_API_KEY": limited})
        assert smalti.json("library", "add", "a", CAT, "--key-file=keys")["added"] == 1


def test_https_needs_the_right_certificate():
    make_certificate("stranger", "127.0.0.1")
    with Daemon("--devices=cpu", *make_certificate("ours", "127.0.0.1")) as daemon:
        smalti = Command(daemon.url)
        assert smalti.json("info", CAT, "--ca-file=ours.pem")["result"]["format"] == "jpeg"
        smalti("devices", env={"SMALTI_CA_FILE": "ours.pem"})
        for words in ([], ["--ca-file=stranger.pem"], ["--ca-file=gone.pem"]):
            assert "no secure connection" in smalti.fails("devices", *words)


def test_https_checks_the_address():
    with Daemon("--devices=cpu", *make_certificate("other", "127.0.0.2")) as daemon:
        assert "no secure connection" in Command(daemon.url).fails("ops", "--ca-file=other.pem")
