"""The helpers that read untrusted formats: what one can do, and what its failure costs."""

import os
import shutil
import signal
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import pytest

from tests.support.daemon import BIN, Daemon
from tests.support.servers import children

from .images import ROCKET, assert_problem, assert_same, noise, read, saved, tiff, unchanged

PICTURE = noise((20, 30, 3))
BMP = saved(PICTURE, "BMP")
AVIF = saved(PICTURE, "AVIF")


def subverting(word):
    return b"\xff\x0a" + word.encode()


def beside(folder, helper):
    """A daemon's program in a folder of its own, with this helper or none."""
    (folder / "bin").mkdir(parents=True)
    with suppress(OSError):  # a bundle's libraries
        (folder / "lib").symlink_to(BIN.parent / "lib")
    shutil.copy(BIN / "smaltid", folder / "bin")
    if helper:
        shutil.copy(BIN / helper, folder / "bin/smaltid-codec")
    return folder / "bin/smaltid"


def is_sanitized():
    return b"__asan_init" in (program := (BIN / "smaltid").read_bytes()) or b"__tsan" in program


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    return beside(tmp_path_factory.mktemp("faulty"), "smaltid-codec-faulty")


@pytest.fixture(scope="module")
def faulty(program):
    flags = ["--devices=cpu", "--sandbox-timeout=1s"]
    with Daemon(*flags, program=program, env={"SECRET": "1"}) as daemon:
        yield daemon


@pytest.mark.parametrize("stage", ["", "!"])
@pytest.mark.parametrize(
    ("word", "status", "code", "words"),
    [
        ("crash", 422, "damaged_image", "crash"),
        ("hang", 504, "deadline_exceeded", "sandbox_timeout"),
        ("grow", 413, "image_too_large", "sandbox_memory"),
        ("long", 422, "damaged_image", "senseless"),
        ("code", 422, "damaged_image", "senseless"),
        ("short", 422, "damaged_image", "crash"),
    ],
)
def test_a_helper_that_fails_costs_one_request(faulty, stage, word, status, code, words):
    if word == "grow" and is_sanitized():
        pytest.skip("a sanitizer allows no limit on address space")
    before = len(children(faulty.process.pid))
    assert_problem(unchanged(faulty, subverting(stage + word)), status, code, "JPEG XL", words)
    assert_same(read(faulty, BMP), PICTURE)
    assert len(children(faulty.process.pid)) <= max(before, 5)
    assert faulty.get("/readyz").status == 200


def test_a_header_that_cannot_be_is_refused(faulty):
    assert read(faulty, subverting("honest")).shape == (8, 8, 3)
    for lie in ("channels", "dtype", "alpha", "orientation", "text", "negative"):
        assert_problem(unchanged(faulty, subverting(lie)), 422, "damaged_image")
    for lie in ("wide", "scratch"):
        assert_problem(unchanged(faulty, subverting(lie)), 413, "image_too_large")


def test_a_helper_can_reach_nothing(faulty, program):
    for stage in ("", "!"):
        assert unchanged(faulty, subverting(stage + "escape")).json()["detail"].endswith("could:")
    with Daemon("--devices=cpu", "--sandbox=off", program=program) as free:
        assert (
            "could: open socket fork signal"
            in unchanged(free, subverting("escape")).json()["detail"]
        )


def test_helpers_that_hang_hold_up_no_other_request(program):
    with Daemon("--devices=cpu", "--threads=2", program=program) as daemon:
        connections = [daemon.connect() for _ in range(6)]
        for i, connection in enumerate(connections):
            connection.request("POST", "/v1/ops/info", subverting("!" * (i % 2) + "hang"))
        time.sleep(0.2)
        assert unchanged(daemon, ROCKET, format="jpeg").status == 200
        assert_same(read(daemon, BMP), PICTURE)
        for connection in connections:
            connection.close()


def test_killed_helpers_are_replaced():
    with Daemon("--devices=cpu") as daemon:
        for _ in range(3):
            time.sleep(0.05)
            for child in children(daemon.process.pid):
                os.kill(child, signal.SIGKILL)
            time.sleep(0.05)
            assert_same(read(daemon, BMP), PICTURE)
        with ThreadPoolExecutor(12) as pool:
            for seed, seen in enumerate(
                pool.map(lambda seed: read(daemon, tiff(noise((9, 40), seed=seed))), range(60))
            ):
                assert_same(seen, noise((9, 40), seed=seed))
        left = children(daemon.process.pid)
    assert 0 < len(left) <= 5
    assert not [child for child in left if Path(f"/proc/{child}").exists()]


@pytest.mark.parametrize(
    ("folder", "helper", "logged", "advice"),
    [
        ("refused", "smaltid-codec-faulty", "the kernel refuses", "sandbox=off"),
        ("alone", None, "there is no sandbox", "smaltid-codec"),
    ],
)
def test_without_a_sandbox_only_the_old_formats_are_read(tmp_path, folder, helper, logged, advice):
    with Daemon("--devices=cpu", program=beside(tmp_path / folder, helper)) as daemon:
        assert logged in "".join(daemon.log)
        assert_same(read(daemon, BMP), PICTURE)
        assert_problem(unchanged(daemon, AVIF), 415, "unsupported_format", advice)
        assert (
            unchanged(daemon, saved(noise((600, 600, 4)) & 1, "PNG"), format="webp").status == 200
        )


def test_with_the_sandbox_off_all_formats_are_read(tmp_path):
    program = beside(tmp_path / "refused", "smaltid-codec-faulty")
    with Daemon("--devices=cpu", "--sandbox=off", program=program) as daemon:
        assert "refuses" not in "".join(daemon.log)
        assert_same(read(daemon, BMP), PICTURE)
        assert read(daemon, AVIF).shape == PICTURE.shape


def test_a_file_beyond_sandbox_memory_is_refused_from_its_header():
    with Daemon("--devices=cpu", "--sandbox-memory=2M") as daemon:
        assert_same(read(daemon, BMP), PICTURE)
        reply = unchanged(daemon, saved(noise((700, 700, 3)), "BMP"))
        assert_problem(reply, 413, "image_too_large", "sandbox_memory allows 2")
