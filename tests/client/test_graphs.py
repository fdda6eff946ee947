"""Pipelines with named pictures and files, through the command."""

import json
import re
import shlex
import shutil
from pathlib import Path

import cv2
import numpy as np
import pytest
from PIL import Image

from tests.client.command import CAT, names, picture, pixels
from tests.client.mock import FORMAT, SPARKLE, Answer, as_json
from tests.support.daemon import ROOT, SAMPLES

GUIDE = ROOT / "docs/client.md"


@pytest.fixture
def pair():
    return pixels(picture(Path("a.png"), 10)), pixels(picture(Path("b.png"), 73))


def example(word):
    """The arguments of the guide's one indented pipeline that has `word` in it."""
    blocks = re.findall(r"(?m)^    smalti (pipeline .*\n(?:     .*\n)*)", GUIDE.read_text())
    (block,) = [block for block in blocks if word in block]
    return shlex.split(block.replace("\\\n", ""))


def test_the_guides_table_is_the_recipes(smalti):
    shutil.copy(SAMPLES / "recipes/table.jpg", ".")
    smalti(*example("table.jpg"))
    assert np.array_equal(pixels("lines.png"), pixels(ROOT / "docs/recipes/lines.png"))


def test_the_guides_thumbnails_equal_requests_of_their_own(smalti, server):
    def resized(**parameters):
        return server.op("resize", CAT.read_bytes(), **parameters).body

    shutil.copy(CAT, "photo.jpg")
    done = smalti(*example("thumbs"))
    assert (done.stdout, done.stderr) == (b"", b"")
    assert {path.name: path.read_bytes() for path in Path("thumbs").iterdir()} == {
        "photo-large.jpg": resized(width=1024, format="jpeg"),
        "photo-medium.webp": resized(width=480, format="webp", quality=80),
        "photo-icon.png": resized(width=64, height=64, fit="cover"),
    }


@pytest.mark.parametrize(
    "words",
    [
        ["invert both | absdiff", "a.png", "b.png"],
        ["absdiff other=old", "a.png", "--file", "old=b.png"],
        ["absdiff image=new other=old", "--file=new=a.png", "--file=old=b.png"],
        ["absdiff other=x", "--file", "image=a.png", "--file", "x=b.png"],
        ["invert image=other as=x | invert image=image | absdiff other=x", "a.png", "b.png"],
        ['[{"op":"absdiff","other":"é \\"|"}]', "a.png", "--file", 'é "|=b.png'],
    ],
)
def test_ways_to_name_two_files(smalti, pair, words):
    assert smalti("pipeline", *words, "-o", "out.png").stderr == b""
    assert np.array_equal(pixels("out.png"), cv2.absdiff(*pair))


def test_stdin_is_the_image_beside_named_files(smalti, pair):
    words = ["pipeline", "absdiff other=old", "--file", "old=b.png"]
    assert smalti.json(*words, feed=Path("a.png").read_bytes())["result"]["max"] == 63


@pytest.mark.parametrize(
    "steps", ["invert as=other | absdiff image=image", "invert as=x | absdiff image=image other=x"]
)
def test_two_files_are_two_requests_where_the_steps_make_their_own_other(smalti, pair, steps):
    lines = smalti.text("pipeline", steps, "a.png", "b.png", "--json").splitlines()
    assert [json.loads(line)["file"] for line in lines] == ["a.png", "b.png"]


def test_a_last_step_that_draws_gives_its_picture(smalti, pair):
    smalti("pipeline", "threshold | regions draw=image", "a.png", "-d", "out")
    colours = {colour for _, colour in Image.open("out/a.png").getcolors()}
    assert {(10, 0, 90), (255, 160, 0)} <= colours


def test_an_unused_file_gets_one_warning(smalti, pair):
    words = ["pipeline", "gray", "a.png", "b.png", "--file", "lo, gó=a.png", "-d", "out"]
    warning = "smalti: warning: no step or output uses the file `lo, gó`\n"
    assert smalti(*words).stderr.decode() == warning
    assert smalti(*words, "-q").stderr == b""
    job = smalti.text("job", "submit", *words[:3], *words[4:6]).strip()
    assert smalti("job", "wait", job, "-o", "out.png").stderr.decode() == warning


def test_a_named_file_that_is_no_picture_stops_the_rest(smalti, pair):
    Path("bad.png").write_text("no picture")
    words = ["absdiff other=old", "--file=old=bad.png", "a.png", "b.png", "--json", "-j1"]
    assert "1 of the 2 files not tried" in smalti.fails("pipeline", *words)


def test_an_input_of_any_name_is_an_option(mock, mocked, pair):
    op = SPARKLE | {"inputs": [*SPARKLE["inputs"], {"name": "glint_map", "help": "Where."}]}
    mock.on("GET /v1/ops", as_json({"ops": [op], "output_parameters": [FORMAT]}))
    mock.on("POST /v1/ops/sparkle", Answer())
    mock.on("POST /v1/pipeline", Answer())
    for command in ["sparkle"], ["pipeline", "sparkle"]:
        mocked(*command, "a.png", "--glint-map", "b.png")
    assert [b'name="glint_map"' in seen.body for seen in mock.requests()] == [True, True]


@pytest.mark.parametrize(
    ("line", "complaint"),
    [
        ("pipeline gray a.png --file b.png", "--file takes NAME=PATH"),
        ("pipeline gray a.png --file =b.png", "--file takes NAME=PATH"),
        ("pipeline gray a.png --file steps=b.png", "cannot be named `steps`"),
        ("pipeline gray a.png --file x=gone.png", "cannot read gone.png"),
        ("pipeline gray a.png --file image=b.png", "both `image`"),
        ("pipeline gray a.png --file x=a.png --file x=b.png", "`x` is sent twice"),
        ("pipeline gray a.png --file x=b.png -o b.png", "b.png is an input"),
        ("pipeline gray --file image=a.png -d out", "no name to give its result"),
        ("pipeline 'gray image=x' a.png", "--file NAME=PATH"),
        ("gray a.png --file x=b.png", "has no option --file"),
    ],
)
def test_mistakes_are_named_and_write_nothing(smalti, pair, line, complaint):
    assert complaint in smalti.fails(*shlex.split(line))
    assert names(".") == ["a.png", "b.png"]
