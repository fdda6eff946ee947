"""Several outputs through the command."""

import io
import json
import shlex
import zipfile
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from tests.client.command import names, picture, pixels
from tests.client.mock import outputs

GRAPH = ["pipeline", "invert as=dark | flip as=back"]
BOTH = ["--outputs", "dark | back.tif"]
RESULT = "GET /v1/jobs/j1/result"


@pytest.fixture
def source():
    return pixels(picture(Path("a.png"), 10))


def assert_both(source, dark, back):
    assert (Image.open(dark).format, Image.open(back).format) == ("PNG", "TIFF")
    assert np.array_equal(pixels(dark), ~source)
    assert np.array_equal(pixels(back), ~source[:, ::-1])


@pytest.mark.parametrize("more", [[], ["--as-job"]])
def test_many_files_times_several_outputs(smalti, more):
    files = [picture(Path(f"in/{shade}.v1.png"), shade) for shade in range(5)]
    lines = smalti.text(*GRAPH, *files, *BOTH, "-d", "out/deep", "--json", *more).splitlines()
    assert [json.loads(line)["file"] for line in lines] == list(map(str, files))
    assert json.loads(lines[0])["outputs"]["dark"]["width"] == 24
    assert len(names("out/deep")) == 10
    for file in files:
        stem = f"out/deep/{file.stem}"
        assert_both(pixels(file), f"{stem}-dark.png", f"{stem}-back.tif")


@pytest.mark.parametrize(
    "words",
    [
        ["--outputs", "dark format=png", "--outputs", "format=tiff"],
        ["--outputs", '[{"from":"dark","format":"png"},{}]', "--format", "tiff"],
        ["--outputs", "@list", "--file", "image=a.png"],
    ],
)
def test_spellings_and_the_names_without_a_file(smalti, source, words):
    Path("list").write_text("dark\n| back.tif\n")
    smalti(*GRAPH, *words, "-d", "out", feed=Path("a.png").read_bytes())
    assert_both(source, "out/dark.png", "out/back.tif")


def test_one_operation_takes_outputs(smalti, source):
    smalti("invert", "a.png", "--outputs", "x | x.tiff | image.pnm", "-d", ".")
    assert np.array_equal([pixels("a-x.png"), pixels("a-x.tiff")], [~source] * 2)
    assert np.array_equal(pixels("a-image.pnm"), source)


def test_a_measure_gives_its_drawing_and_its_exit_code(smalti, source):
    steps = "absdiff value=0 as=d | threshold | regions as=boxes"
    smalti("pipeline", steps, "a.png", "--outputs=d|boxes", "--exit-code", "-d", "out", status=1)
    assert names("out") == ["a-boxes.png", "a-d.png"]


def test_names_stay_text_and_equal_a_jobs(smalti, source):
    odd = ['say "a"; filename="b', "é😀 %22", "-x", "b.PNG", "b.jpg"]
    words = ["invert", "a.png", "--outputs", json.dumps([{"name": name} for name in odd])]
    smalti(*words, "-d", "direct")
    smalti("job", "wait", smalti.text("job", "submit", *words).strip(), "-djob", "--prefix", "a-")
    expected = sorted(f"a-{name}{'' if name == 'b.PNG' else '.png'}" for name in odd)
    assert names("direct") == names("job") == expected


def test_zips(smalti, source):
    smalti(*GRAPH, "a.png", "--outputs", "dark.png | back", "--format", "tiff", "-o", "x.zip")
    smalti(*GRAPH, "a.png", *BOTH, "--format", "zip", "-d", "out")
    for path in "x.zip", "out/a.zip":
        with zipfile.ZipFile(path) as files:
            assert files.namelist() == ["dark.png", "back.tif", "result.json"]
            assert_both(source, *(io.BytesIO(files.read(name)) for name in files.namelist()[:2]))
    smalti("info", "a.png", "-o", "one.zip")
    with zipfile.ZipFile("one.zip") as files:
        assert files.namelist() == ["image.png", "result.json"]


def test_without_outputs_a_format_still_overrules_the_name_zip(smalti, source):
    smalti("invert", "a.png", "--format", "jpeg", "-o", "x.zip")
    assert Image.open("x.zip").format == "JPEG"


def test_json_holds_them_all_and_one_output_is_a_picture(smalti, source):
    listed = smalti.json(*GRAPH, "a.png", *BOTH)["outputs"]
    assert [output["url"][:15] for output in listed.values()] == [
        "data:image/png;",
        "data:image/tiff",
    ]
    smalti(*GRAPH, "a.png", "--outputs", "back", "-o", "back.tif")
    assert_both(source, io.BytesIO(smalti(*GRAPH, "a.png", "--outputs", "dark").stdout), "back.tif")


@pytest.mark.parametrize(
    ("line", "complaint"),
    [
        ("--outputs dark|back", "give -d DIR, -o FILE.zip or --json"),
        ("--outputs dark|back -o x.png", "2 outputs do not fit"),
        ("--outputs dark.jpg -o x.png", "the name x.png says png"),
        ("--outputs 'dark.jpg format=png' -d out", "the output dark.jpg says jpeg"),
        ("--outputs dark| -d out", "each output begins"),
        ("--outputs [] -d out", "at least one"),
        ("--outputs [{ -d out", "the outputs are not JSON"),
        ("--outputs [7] -d .", "output 1: it must be an object"),
        ("--outputs drak.jpg -d .", "no picture is named `drak`"),
        ("--outputs 'dark name=/../../x' -d out", "has a slash"),
        ("--outputs dark|dark.png -d out", "would both be written to out/a-dark.png"),
        ("a-b.png --outputs 'name=b-c | name=c' -d out", "would both be written to out/a-b-c.png"),
        ("a-b.png --outputs name=b -d .", "a-b.png is an input"),
        ("--file x=a-b.png --outputs name=b -d .", "a-b.png is an input"),
        ("--outputs @list.json -o list.json", "list.json is an input"),
    ],
)
def test_mistakes_are_named_and_write_nothing(smalti, source, line, complaint):
    before = picture(Path("a-b.png")).read_bytes()
    Path("list.json").write_text("[{}]")
    assert complaint in smalti.fails(*GRAPH, "a.png", *shlex.split(line))
    assert (names("."), Path("a-b.png").read_bytes()) == (["a-b.png", "a.png", "list.json"], before)


def test_a_stored_job(smalti, source):
    job = smalti.text("job", "submit", *GRAPH, "a.png", *BOTH).strip()
    assert list(smalti.json("job", "wait", job)["outputs"]) == ["dark", "back.tif"]
    for words in [], ["-o", "x.zip"]:
        assert "2 outputs; name a folder" in smalti.fails("job", "result", job, *words)
    assert "no slash" in smalti.fails("job", "result", job, "-d", "out", "--prefix", "../")
    assert names(".") == ["a.png"]
    smalti("job", "result", job, "-d", "out")
    assert_both(source, "out/dark.png", "out/back.tif")

    job = smalti.text("job", "submit", *GRAPH, "a.png", *BOTH, "--format", "zip").strip()
    smalti("job", "wait", job, "-d", "zips")
    assert zipfile.is_zipfile(f"zips/{job}.zip")


def test_the_printed_command_fetches_outputs_that_could_not_be_written(smalti, source):
    Path("out/a-back.tif").mkdir(parents=True)
    line = smalti.fails(*GRAPH, "a.png", *BOTH, "-d", "out", "--as-job").split("run: smalti ")[1]
    Path("out/a-back.tif").rmdir()
    smalti(*shlex.split(line))
    assert_both(source, "out/a-dark.png", "out/a-back.tif")


@pytest.mark.parametrize(
    ("file", "complaint"),
    [
        ("../x.png", "not a plain file name"),
        ("a\\x.png", "not a plain file name"),
        (".x.png", "not a plain file name"),
        ("\x1b.png", "`\\x1b.png` is not a plain file name"),
        ("", "not a plain file name"),
        (None, "malformed"),
        ("Makefile", "not a picture's file name"),
        ("good.png", "would both be written"),
        ("link.png", "it is a link"),
    ],
)
def test_a_servers_file_name_is_not_trusted(mock, mocked, file, complaint):
    Path("out").mkdir()
    Path("out/link.png").symlink_to("../x.png")
    mock.on(RESULT, outputs("good.png", file))
    assert complaint in mocked.fails("job", "result", "j1", "-d", "out")
    assert (names("."), names("out")) == (["out"], ["link.png"])


@pytest.mark.parametrize(
    ("answer", "complaint"),
    [
        (outputs("x.png"), "not the 2 that were asked for"),
        (outputs("x.png", parts=2), "malformed"),
        (outputs("x.png", "y.png", parts=1), "malformed"),
    ],
)
def test_a_reply_without_all_outputs_writes_none(mock, mocked, source, answer, complaint):
    mock.on("POST /v1/ops/sparkle", answer)
    assert complaint in mocked.fails("sparkle", "a.png", "--outputs", "x | y", "-d", "out")
    assert names("out") == []
