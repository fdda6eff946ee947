"""smalti library"""

import json
import os
import resource
import shutil
import tarfile
from pathlib import Path

import pytest
from PIL import Image

from tests.client.command import CAT, Command, picture
from tests.client.mock import as_json, problem
from tests.support.daemon import SAMPLES, Daemon

ADDED = as_json({"added": 1, "duplicates": 0, "skipped": [], "tiles": 1})


def tile_names(smalti, library):
    return [tile["name"] for tile in smalti.json("library", "tiles", library)["tiles"]]


def test_from_a_folder_to_a_poster(smalti):
    done = smalti("library", "add", "holiday", SAMPLES)
    assert (
        done.stdout.startswith(b"holiday: ")
        and f"skipped {SAMPLES.name}/README.md: ".encode() in done.stderr
    )
    smalti("mosaic", CAT, "--library", "holiday", "-o", "poster.jpg")
    assert (Image.open("poster.jpg").format, Image.open("poster.jpg").width) == ("JPEG", 64 * 32)


def test_life_of_a_library(smalti):
    name = "P5 été & 100% #1?"
    assert smalti.text("library", "create", name, "--tile-size", "9x6").split()[-2] == "9x6"
    assert smalti.json("library", "create", name, "--tile-size", 8)["tile_size"] == 8
    smalti("library", "add", name, *(picture(Path(f"in/{i}.png"), i) for i in range(3)))
    assert smalti.json("library", "show", name) == {
        "name": name,
        "tile_size": 8,
        "tile_height": 8,
        "tiles": 3,
    }
    assert name in smalti.text("library", "list")
    assert smalti.json("mosaic", CAT, "--library", name, "--columns=2")["result"]["columns"] == 2
    smalti("library", "tile", name, 2, "-o", "tile.jpg")
    assert (Image.open("tile.jpg").format, Image.open("tile.jpg").size) == ("JPEG", (8, 8))
    smalti("library", "remove-tile", name, 1, 3)
    assert smalti.text("library", "tiles", name) == "ID  SIZE  NAME\n2   8     1.png\n"
    smalti("library", "remove", name)
    assert "no library" in smalti.fails("library", "show", name)


@pytest.mark.parametrize(
    "words",
    [
        ["remove-tile", "a", ".."],
        ["remove-tile", "a", ""],
        ["remove", "a/tiles/1"],
        ["remove", "a", "1"],
    ],
)
def test_a_wrong_name_deletes_nothing_else(mocked, mock, words):
    mocked.fails("library", *words)
    assert mock.seen == []


def test_add_recurses_and_lists_what_it_skips(smalti):
    for shade, name in enumerate(["b.png", 'a/"q" \\.png', "a/deep/é.png", ".cache/t.png"]):
        picture(Path("in", name), shade)
    Path("in/twin.png").symlink_to("b.png")
    Path("in/a/circle").symlink_to("..")
    Path("in/dangling").symlink_to("gone")
    Path("in/empty.jpg").touch()
    Path("in/film.MOV").write_text("film")
    Path(os.fsdecode(b"in/\xe9.avi")).write_text("film")
    Path("in/notes.txt").write_text("notes")
    os.mkfifo("in/pipe")
    report = smalti.json("library", "add", "tree", "in/")
    assert (report["added"], report["duplicates"], report["tiles"]) == (3, 1, 3)
    assert {
        entry["name"].removeprefix("in/") for entry in report["skipped"] if entry["reason"]
    } == {
        *(
            ".cache",
            "a/circle",
            "dangling",
            "empty.jpg",
            "film.MOV",
            "\\xe9.avi",
            "notes.txt",
            "pipe",
        )
    }
    assert tile_names(smalti, "tree") == ['in/a/"q" \\.png', "in/a/deep/é.png", "in/b.png"]
    assert "0 added, 4 already there, 8 skipped; 3 in all" in smalti.text(
        "library", "add", "tree", "in"
    )


def test_more_files_than_one_request_or_the_process_can_hold(smalti):
    def limit():
        resource.setrlimit(resource.RLIMIT_NOFILE, (32, 32))

    Path("in").mkdir()
    files = [f"{i:04}.ppm" for i in range(4200)]
    for i, name in enumerate(files):
        Path("in", name).write_bytes(b"P6 1 1 255\n" + i.to_bytes(3, "big"))
    assert smalti.json("library", "add", "many", "in", preexec_fn=limit)["added"] == len(files)
    assert tile_names(smalti, "many") == [f"in/{name}" for name in files]


def test_a_large_archive_is_streamed(mock, mocked):
    def measure(_):
        status = Path(f"/proc/{process.pid}/status").read_text()
        peaks.append(int(status.split("VmHWM:")[1].split()[0]) << 10)
        return ADDED

    size, peaks = 160 << 20, []
    mock.on("POST /v1/libraries/big/tiles", measure)
    with open("big.tar", "wb") as file:
        file.truncate(size)
    with mocked.start("library", "add", "big", CAT, "big.tar", CAT) as process:
        assert process.wait() == 0
    assert [len(seen.body) > size for seen in mock.requests()] == [False, True, False]
    assert max(peaks) < size / 2


def test_an_archive_can_be_piped_in(smalti):
    with tarfile.open("a.tgz", "w:gz") as archive:
        archive.add(picture(Path("a.png")))
    smalti("library", "add", "piped", "-", feed=Path("a.tgz").read_bytes())
    assert tile_names(smalti, "piped") == ["a.png"]


def test_a_damaged_archive_costs_only_itself(smalti):
    for name in "abde":
        picture(Path(f"in/{name}.png"), ord(name))
    with tarfile.open("in/c.tar", "w") as archive:
        archive.add(CAT, "cat.jpg")
    os.truncate("in/c.tar", 5000)
    assert "skipped in/c.tar: " in smalti.fails("library", "add", "damaged", "in")
    assert tile_names(smalti, "damaged") == [f"in/{name}.png" for name in "abde"]


def test_batches_shrink_to_the_servers_limit():
    for shade in range(6):
        picture(Path(f"in/{shade}.bmp"), shade, (400, 400))
    with Daemon("--devices=cpu", "--max-archive=1M") as daemon:
        assert Command(daemon.url).json("library", "add", "small", "in")["added"] == 6


def test_nothing_to_add_is_trouble(smalti):
    Path("in").mkdir()
    assert "no pictures" in smalti.fails("library", "add", "none", "in")
    assert "cannot read gone" in smalti.fails("library", "add", "none", CAT, "gone")
    assert "no library" in smalti.fails("library", "show", "none")
    shutil.copy(SAMPLES / "README.md", "in")
    assert "no pictures" in smalti.fails("library", "add", "none", "in")


def test_an_unfinished_upload_says_how_far_it_came(mock, mocked):
    Path("in").mkdir()
    for i in range(1001):
        Path(f"in/{i}").write_text("x")
    mock.on("POST /v1/libraries/a/tiles", ADDED, problem(507, "storage_full", "the disk is full"))
    done = mocked("library", "add", "a", "in", "--json", status=2)
    assert b"the disk is full" in done.stderr and b"run it again" in done.stderr
    assert (json.loads(done.stdout)["added"], len(mock.requests())) == (1, 2)


def test_tiles_keep_their_folders_name(smalti):
    for shade, folder in enumerate(["a", "up/b", "c", ".d"]):
        picture(Path(folder, "x.png"), shade)
    smalti("library", "add", "folders", "../a", Path("up/b").absolute(), ".", "../.d//", cwd="c")
    assert tile_names(smalti, "folders") == ["a/x.png", "b/x.png", "c/x.png", ".d/x.png"]
