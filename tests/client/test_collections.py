"""`smalti collection`, `search`, and `diff --collection`."""

import shutil
import uuid
from pathlib import Path

import pytest

from tests.client.command import CAT, Command, names, picture
from tests.support.daemon import Daemon


@pytest.fixture
def name():
    return uuid.uuid4().hex


def keys(smalti, name, *words):
    return [image["key"] for image in smalti.json("collection", "images", name, *words)["images"]]


def test_a_folder_goes_in_and_comes_out(smalti, name):
    picture(Path("shots/a b/é.png"))
    shutil.copy(CAT, "shots/cat.jpg")
    Path("shots/notes.txt").write_text("no picture")
    lone = picture(Path("elsewhere/lone.png"), 9)
    assert (
        smalti.text("collection", "add", name, "shots//", lone)
        == f"{name}: 3 added, 0 already there, 1 skipped; 3 in all\n"
    )
    assert keys(smalti, name) == ["a b/é.png", "cat.jpg", "lone.png"]
    assert keys(smalti, name, "--prefix", "a ") == ["a b/é.png"]
    assert smalti("collection", "image", name, "cat.jpg").stdout == CAT.read_bytes()
    assert (
        smalti.json("search", "--collection", name, CAT)["result"]["matches"][0]["key"] == "cat.jpg"
    )
    assert smalti.json("absdiff", lone, "--reference", f"{name}/lone.png")["result"]["changed"] == 0
    assert smalti.json("collection", "add", name, picture(lone, 10))["replaced"] == 1
    smalti("collection", "remove-image", name, "a b/é.png", "lone.png")
    assert smalti.json("collection", "show", name) == {"name": name, "images": 1}
    smalti("collection", "remove", name)
    assert name not in smalti.text("collection", "list")


def test_a_key_is_the_files_very_name(smalti, name):
    given = ['"q" \\\\.png', "%22q%22 %41;é.png"]
    smalti("collection", "add", name, *(picture(Path(each)) for each in given))
    assert keys(smalti, name) == given


def test_two_files_of_one_key_are_refused(smalti, name):
    files = picture(Path("a/x.png")), picture(Path("b/x.png"), 1)
    assert "x.png" in smalti.fails("collection", "add", name, *files)
    assert "no collection" in smalti.fails("collection", "show", name)


def test_a_picture_past_a_limit_is_a_failure(name):
    files = picture(Path("small.png")), picture(Path("large.png"), size=(50, 50))
    with Daemon("--devices=cpu", "--max-pixels=2000") as strict:
        smalti = Command(strict.url)
        assert "max_pixels" in smalti.fails("collection", "add", name, *files)
        assert keys(smalti, name) == ["small.png"]


def test_a_visual_test_without_baselines_on_the_disk(smalti, name):
    def diff(*words, **options):
        return smalti.text("diff", "--collection", name, "new", *words, **options).splitlines()[-1]

    old = picture(Path("new/deep/a.png")).read_bytes()
    picture(Path("new/b.png"))
    assert "no collection" in smalti.fails("diff", "--collection", name, "new")
    assert diff("--approve") == "2 added; approved"
    assert diff() == "2 passed"
    picture(Path("new/deep/a.png"), 200)
    Path("new/b.png").unlink()
    assert diff("-d", "report", status=1) == "1 changed, 1 removed"
    assert names("report") == ["1-old.png", "2-changes.png", "2-new.png", "2-old.png", "index.html"]
    assert Path("report/2-old.png").read_bytes() == old
    assert diff("--approve") == "1 changed, 1 removed; approved"
    assert diff() == "1 passed"
    Path("new/deep/a.png").unlink()
    assert "would empty" in smalti.fails("diff", "--collection", name, "new", "--approve")


def test_approving_spares_what_a_folder_would_not_show(smalti, server, name):
    file = picture(Path("new/a.png")).read_bytes()
    server.request("PUT", f"/v1/collections/{name}/images/.cover.png", file)
    assert smalti.json("diff", "--collection", name, "new", "--approve")["approved"]
    assert keys(smalti, name) == [".cover.png", "a.png"]
    Path("new/a.png").rename("new/caf\udce9.png")
    assert "UTF-8" in smalti.fails("diff", "--collection", name, "new", "--approve")
    assert keys(smalti, name) == [".cover.png", "a.png"]
