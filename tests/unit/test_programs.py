"""Runs the C test programs, so that one command and one count cover everything."""

import subprocess

import pytest

from tests.support.daemon import BIN
from tests.support.hard_files import write_hard_files


def run(*command, env=None):
    result = subprocess.run(command, capture_output=True, text=True, env=env, check=False)
    assert result.returncode == 0, result.stdout[-3000:] + result.stderr[-3000:]
    return result.stdout


def test_the_base_library():
    assert "OK" in run(BIN / "test_base")


def test_the_scheduler():
    assert "OK" in run(BIN / "test_scheduler")


@pytest.mark.large
def test_every_operation_and_codec_keeps_to_its_deadline_and_its_plan(daemon, device, tmp_path):
    files = write_hard_files(tmp_path, 2)
    assert " 0 faults" in run(BIN / "test_limits", device.split(":")[0], "2", *files)


def test_back_ends_agree(daemon, device):
    assert "trials agree" in run(BIN / "test_backends", device.split(":")[0])


def test_the_jpeg_decoder_on_sound_and_mutated_files(daemon, device):
    assert "files agree" in run(BIN / "test_jpeg", device.split(":")[0])


def test_the_png_decoder_on_sound_and_mutated_files(gpu):
    assert "files agree" in run(BIN / "test_png")


def test_a_search_scores_pictures_alike_on_both_back_ends(gpu):
    assert "queries agree" in run(BIN / "test_votes")


def test_the_encoders_keep_to_their_memory(gpu):
    assert "pictures agree" in run(BIN / "test_encoders")
