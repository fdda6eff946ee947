"""`smalti diff`, for two files and for two folders."""

from pathlib import Path

import pytest

from tests.client.command import names, picture, pixels


@pytest.fixture
def folders():
    old, new = Path("old"), Path("new")
    for name in ("same.png", "deep/changed.png", "resized.png", "removed.jpg"):
        picture(old / name)
    picture(new / "same.png")
    picture(new / "deep/changed.png", 200)
    picture(new / "resized.png", size=(24, 20))
    picture(new / "added.png")
    (old / "README.md").write_text("no picture")
    (new / ".hidden.png").write_text("no picture")
    return "old/", "new"


def test_folders_are_compared_by_name(smalti, folders):
    assert smalti.text("diff", *folders, status=1).splitlines() == [
        "added    added.png",
        "changed  deep/changed.png  383 pixels, 99.7%",
        "removed  removed.jpg",
        "resized  resized.png  96 pixels, 20%",
        "1 changed, 1 resized, 1 added, 1 removed, 1 passed",
    ]
    assert smalti.text("diff", "old", "old") == "4 passed\n"
    assert smalti.text("diff", *folders, "-q", status=1) == ""


def test_parameters_go_with_every_pair(smalti, folders):
    found = smalti.json("diff", *folders, "--max-changed", 383, "--sizes=pad", "--ssim", status=1)
    assert not found["passed"]
    assert [file["verdict"] for file in found["files"]] == [
        "added",
        "passed",
        "removed",
        "passed",
        "passed",
    ]
    assert found["files"][-1] == {
        "name": "same.png",
        "verdict": "passed",
        "changed": 0,
        "fraction": 0,
        "ssim": 1,
    }


def test_a_mask_of_another_size_does_not_make_a_pair_resized(smalti, folders):
    mask = picture(Path("mask.png"), size=(8, 8))
    files = smalti.json("diff", *folders, "--mask", mask, status=2)["files"]
    found = {each["name"]: each for each in files}
    assert found["resized.png"]["verdict"] == "resized"
    assert found["same.png"]["verdict"] == "unreadable" and "mask" in found["same.png"]["error"]


def test_a_report_has_its_own_pictures(smalti, folders):
    smalti("diff", *folders, "-d", "out/report", status=1)
    assert names("out/report") == [
        "1-new.png",
        "2-changes.png",
        "2-new.png",
        "2-old.png",
        "3-old.jpg",
        "4-changes.png",
        "4-new.png",
        "4-old.png",
        "index.html",
    ]
    assert Path("out/report/3-old.jpg").read_bytes() == Path("old/removed.jpg").read_bytes()
    assert pixels("out/report/2-changes.png")[0, 0].tolist() == [255, 0, 0]


@pytest.mark.parametrize("content", [b"", b"no picture"])
def test_a_broken_picture_is_trouble(smalti, folders, content):
    Path("new/same.png").write_bytes(content)
    assert "same.png" in smalti.fails("diff", *folders)


@pytest.mark.parametrize(
    ("words", "complaint"),
    [
        (["old", "missing"], "missing is no folder"),
        (["old"], "two folders"),
        (["empty", "empty"], "neither"),
        (["old", "new", "-d", "new/report"], "outside"),
        (["old", "new", "--threshold=9"], "from 0 to 1"),
        (["old", "new", "-o", "x.png"], "-o"),
    ],
)
def test_what_would_compare_nothing_is_refused(smalti, folders, words, complaint):
    Path("empty").mkdir()
    assert complaint in smalti.fails("diff", *words)


def test_two_files_fail_as_folders_do(smalti):
    old, new = picture(Path("a.png")), picture(Path("b.png"), 200)
    smalti("diff", old, new, "-o", "changes.png", status=1)
    assert pixels("changes.png").shape == (16, 24, 3)
    assert smalti.json("diff", old, new, "--max-fraction=1")["result"]["changed"] == 383


def test_a_second_file_is_other_only_where_that_is_wanted(smalti):
    files = picture(Path("a.png")), picture(Path("b.png"), 200)
    assert len(smalti.text("regions", *files).splitlines()) == 2
    assert len(smalti.text("pipeline", "gray | regions", *files).splitlines()) == 2
    assert "mean" in smalti.json("regions", *files, "--measure")["result"]["regions"][0]
    smalti("normalize", *files, "--method=match", "-o", "lit.png")
    assert pixels("lit.png")[0, 0].tolist() == [200, 0, 90]


def test_the_parameter_output_is_the_option_show(smalti):
    files = picture(Path("a.png")), picture(Path("b.png"), 200)
    smalti("absdiff", *files, "--show", "mask", "--output", "changes.png")
    assert pixels("changes.png").shape == (16, 24)
    assert b"--show mask" in smalti("absdiff", *files, "--output", "mask").stderr
