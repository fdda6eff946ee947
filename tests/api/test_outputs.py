"""Several pictures in one reply."""

import io
import json
import shutil
import subprocess
import zipfile

import numpy as np
import pytest
from PIL import Image

from tests.conftest import lacking

from .graphs import parts, run, unpacked
from .images import COFFEE, assert_problem, assert_same, decoded, noise, npy, pixels, png, saved

PHOTO = saved(decoded(COFFEE)[:260, :330], "JPEG")
SMALL = {"image": png(noise((6, 7, 3)))}
INVERT = [{"op": "invert", "as": "x"}]
ODD_NAMES = ['say "a"; filename="b', "<b>é😀 %41", "a b'c=?utf-8?q?x?=", "x" * 128, "C:"]


@pytest.mark.parametrize("kind", ["png", "zip", "json"])
def test_outputs_equal_requests_of_their_own(daemon, kind):
    widths = {"small": 40, "large": 300}
    steps = [{"op": "resize", "image": "image", "width": w, "as": n} for n, w in widths.items()]
    outputs = [
        {"from": "small", "format": "webp", "quality": 80},
        {"from": "large", "format": "jpg"},
        {"from": "large", "name": "exact"},
        {"from": "large", "name": "raw", "format": "npy"},
    ]
    reply = run(daemon, steps, {"image": PHOTO}, outputs=outputs, format=kind, quality=60)
    report, files = unpacked(reply)
    assert files == {
        "small": daemon.op("resize", PHOTO, width=40, format="webp", quality=80).body,
        "large": daemon.op("resize", PHOTO, width=300, format="jpeg", quality=60).body,
        "exact": daemon.op("resize", PHOTO, width=300).body,
        "raw": daemon.op("resize", PHOTO, width=300, format="npy").body,
    }
    shape = {"width": 40, "height": 32, "channels": 3, "dtype": "u8"}
    assert report["outputs"]["small"] == shape | {"format": "webp", "file": "small.webp"}
    assert [step["op"] for step in report["steps"]] == ["resize"] * 2


def test_parts_have_types_and_file_names(cpu):
    outputs = [{"format": "jpeg"}, {"name": "a.PNG"}, {"name": "b.png", "format": "tiff"}]
    got = parts(run(cpu, INVERT, SMALL, outputs=outputs))
    assert [(name, p.get_filename(), p.get_content_type()) for name, p in got.items()] == [
        ("x", "x.jpg", "image/jpeg"),
        ("a.PNG", "a.PNG", "image/png"),
        ("b.png", "b.png.tif", "image/tiff"),
        ("result", None, "application/json"),
    ]


def test_the_result_is_whole_beside_the_pictures(daemon):
    mask = png(np.pad(np.full((2, 3), 255, np.uint8), 5))
    reply = daemon.op("regions", mask, format="zip")
    report, files = unpacked(reply)
    assert report["result"] == daemon.op("regions", mask).json()["result"]
    assert_same(decoded(files["image"]), pixels(daemon.op("regions", mask, format="png")))
    assert json.loads(reply.headers["Smalti-Result"]) == {"count": 1}


def test_one_operation_takes_outputs_and_an_upload_can_be_one(daemon):
    values = noise((5, 6), "float32")
    outputs = json.dumps([{"name": "flipped"}, {"from": "image", "format": "tiff"}])
    _, files = unpacked(daemon.op("flip", npy(values), outputs=outputs))
    assert_same(np.load(io.BytesIO(files["flipped"])), values[:, ::-1])
    assert_same(np.asarray(Image.open(io.BytesIO(files["image"]))), values)


@pytest.mark.parametrize("kind", ["zip", "json"])
def test_names_stay_text(cpu, kind):
    reply = run(cpu, INVERT, SMALL, outputs=[{"name": name} for name in ODD_NAMES], format=kind)
    assert list(unpacked(reply)[1]) == ODD_NAMES
    if kind == "zip":
        names = zipfile.ZipFile(io.BytesIO(reply.body)).namelist()
        assert names == [f"{name}.png" for name in ODD_NAMES] + ["result.json"]


def test_form_data_reads_the_parts_and_their_names(cpu):
    if not shutil.which("node"):
        lacking("there is no Node.js", "SMALTI_REQUIRE_TOOLS")
    script = """
        const body = require("fs").readFileSync(0), headers = {"Content-Type": process.argv[1]};
        new Response(body, {headers}).formData().then((form) => console.log(JSON.stringify(
            [...form].map(([name, part]) => [name, part.size ?? JSON.parse(part).device]))));"""
    reply = run(cpu, INVERT, SMALL, outputs=[{"name": name} for name in ODD_NAMES])
    read = subprocess.check_output(
        ["node", "-e", script, reply.headers["Content-Type"]], input=reply.body
    )
    size = len(run(cpu, INVERT, SMALL).body)
    assert json.loads(read) == [[name, size] for name in ODD_NAMES] + [["result", "cpu"]]


def test_a_picture_that_holds_an_earlier_boundary_cannot_end_its_part(cpu):
    first = run(cpu, INVERT, SMALL, outputs=[{}])
    boundary = first.headers.get_boundary().encode()
    trap = np.frombuffer(b"\r\n--" + boundary + b"--\r\n", np.uint8).reshape(1, -1)
    outputs = [{"from": "image", "format": "npy"}]
    _, files = unpacked(run(cpu, INVERT, {"image": npy(trap)}, outputs=outputs))
    assert_same(decoded(files["image"]), trap)


@pytest.mark.parametrize(
    ("outputs", "code", "words"),
    [
        ([], "bad_parameter", ["1 to 16"]),
        ([{"name": f"n{i}"} for i in range(17)], "bad_parameter", ["1 to 16", "image, x"]),
        ("[{from:x}]", "bad_parameter", ["not valid JSON"]),
        (["x"], "bad_parameter", ["output 1", "an object"]),
        ([{}, {"from": "y"}], "bad_parameter", ["output 2", "`y`", "image, x"]),
        ([{"from": "x"}, {"from": "x"}], "bad_parameter", ["output 2", "twice", "`name`"]),
        ([{"name": "result"}], "bad_parameter", ["output 1", "`result`"]),
        ([{"name": "../a"}], "bad_parameter", ["output 1", "slashes"]),
        ([{"name": "a\\b"}], "bad_parameter", ["output 1", "slashes"]),
        ([{"name": "a\r\nX: y"}], "bad_parameter", ["output 1", "control"]),
        ([{"format": "json"}], "bad_parameter", ["output 1", "beside `outputs`"]),
        ([{"quality": 0}], "bad_parameter", ["output 1", "1 to 100"]),
        ([{"width": 9}], "unknown_parameter", ["output 1", "`width`", "from, name, format"]),
        ([{"name": "a"}, {"name": "A.png"}], "bad_parameter", ["outputs 1 and 2", "`A.png`"]),
    ],
)
def test_a_bad_output_is_refused_with_its_number(cpu, outputs, code, words):
    assert_problem(run(cpu, INVERT, SMALL, outputs=outputs, format="zip"), 400, code, *words)


def test_an_output_that_its_format_cannot_hold_is_named(cpu):
    files = {"image": npy(noise((4, 4), "float32"))}
    reply = run(cpu, INVERT, files, outputs=[{}, {"name": "photo", "format": "jpeg"}])
    assert_problem(reply, 422, "unencodable", "output `photo`")


def test_16_outputs(daemon):
    outputs = [{"name": f"n{i}", "format": ("png", "pnm")[i % 2]} for i in range(16)]
    _, files = unpacked(run(daemon, INVERT, SMALL, outputs=outputs))
    assert len(files) == 16
    for file in files.values():
        assert_same(decoded(file), ~decoded(SMALL["image"]))
