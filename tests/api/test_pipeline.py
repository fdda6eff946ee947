"""Several steps in one request."""

import base64
import json

import cv2
import numpy as np
import pytest

from .images import COFFEE, assert_problem, assert_same, decoded, noise, pixels, png, saved

PICTURE = decoded(COFFEE)[:240, :300]
GRAY, INFO = {"op": "gray"}, {"op": "info"}


def test_steps_equal_opencv_s(daemon, device):
    file = saved(PICTURE, "JPEG")
    reply = daemon.pipeline(
        [GRAY, {"op": "erode", "size": 5}, {"op": "rotate", "angle": "90"}], file
    )
    grey = cv2.cvtColor(decoded(file), cv2.COLOR_RGB2GRAY)
    assert_same(pixels(reply), np.rot90(cv2.erode(grey, np.ones((5, 5), np.uint8)), -1))
    assert set(reply.routes().values()) == {"cpu" if device == "cpu" else "gpu"}


def test_random_pipelines_equal_their_steps_one_by_one(daemon):
    choices = [
        GRAY,
        INFO,
        {"op": "invert"},
        {"op": "regions"},
        {"op": "lbp"},
        {"op": "threshold"},
        {"op": "flip"},
        {"op": "blur", "sigma": 0.8},
        {"op": "resize", "width": 41},
        {"op": "tophat", "pattern": "110,011"},
        {"op": "convert", "dtype": "u16"},
        {"op": "absdiff", "value": 99},
        {"op": "rotate"},
    ]
    random = np.random.default_rng(2)
    for _ in range(12):
        steps, file = (
            [*random.choice(choices, random.integers(1, 7)), {"op": "convert"}],
            png(PICTURE[:50, :60]),
        )
        reply = daemon.pipeline(steps, file, embed="png").json()
        for step, reported in zip(steps, reply["steps"], strict=True):
            arguments = {key: value for key, value in step.items() if key != "op"}
            alone = daemon.op(step["op"], file, format="json", **arguments).json()
            assert reported["op"] == step["op"]
            assert json.dumps(reported["result"])[:60] == json.dumps(alone["result"])[:60]
            if step["op"] not in ("info", "regions"):
                file = daemon.op(step["op"], file, **arguments).body
        assert_same(decoded(base64.b64decode(reply["image"]["url"].split(",")[1])), decoded(file))


def test_the_reply_of_one_that_measures(daemon, device):
    image = np.zeros((20, 30), np.uint8)
    image[3:6, 4:9] = 200
    steps = [{"op": "threshold", "value": 9}, {"op": "regions"}]
    result = {"count": 1, "regions": [{"x": 4, "y": 3, "width": 5, "height": 3, "area": 15}]}
    assert daemon.pipeline(steps, png(image)).json() == {
        "steps": [{"op": "threshold", "result": {"value": 9}}, {"op": "regions", "result": result}],
        "device": device,
        "image": {"width": 30, "height": 20, "channels": 1, "dtype": "u8"},
        "result": result,
    }
    drawn = daemon.pipeline(steps, png(image), format="png")
    assert (pixels(drawn).shape, drawn.headers["Smalti-Result"]) == ((20, 30, 3), '{"count":1}')


def test_other_and_mask_are_there_for_every_step(daemon):
    a, b, mask = noise((9, 9), seed=1), noise((9, 9), seed=2), noise((9, 9)) // 128
    steps = [
        {"op": "absdiff"},
        {"op": "invert"},
        {"op": "absdiff", "mask": False},
        {"op": "absdiff", "value": 7, "mask": False},
    ]
    expected = cv2.absdiff(cv2.absdiff(~(cv2.absdiff(a, b) * mask), b), 7)
    assert_same(pixels(daemon.pipeline(steps, png(a), other=png(b), mask=png(mask))), expected)


def test_a_mosaic_among_the_steps(daemon):
    tile = png(np.full((8, 8, 3), 90, np.uint8))
    mosaic = {"op": "mosaic", "columns": 3, "rows": 2, "tile_size": 4}
    reply = daemon.pipeline([GRAY, mosaic, mosaic, {"op": "invert"}], png(PICTURE), tiles=tile)
    assert_same(pixels(reply), np.full((8, 12, 3), 165, np.uint8))


def test_the_ways_to_send_steps(cpu):
    steps, file = [{"op": "erode", "pattern": [[1, 0], [1, 1]], "size": None}], png(PICTURE)
    expected = cpu.op("erode", file, pattern="10,11").body
    for spelling in (steps, json.dumps(steps)):
        body = json.dumps({"image": base64.b64encode(file).decode(), "steps": spelling}).encode()
        assert cpu.request("POST", "/v1/pipeline", body).body == expected
    assert (
        cpu.post("/v1/pipeline", file, steps=json.dumps(steps, indent=1).encode()).body == expected
    )


@pytest.mark.parametrize(
    ("steps", "status", "code", "words"),
    [
        ([], 400, "bad_parameter", ["1 to 32"]),
        ([GRAY] * 33, 400, "bad_parameter", ["max_steps"]),
        (GRAY, 400, "bad_parameter", ["array"]),
        ([GRAY, "erode"], 400, "bad_parameter", ["step 2", "`op`"]),
        ([GRAY, {"op": "shrink"}], 400, "bad_parameter", ["step 2", "`shrink`", "resize"]),
        ([GRAY, {"op": "erode", "sise": 3}], 400, "unknown_parameter", ["step 2 (erode)", "size"]),
        ([{"op": "erode", "size": 0}], 400, "bad_parameter", ["step 1 (erode)", "4095"]),
        ([{"op": "blur", "sigma": {}}], 400, "bad_parameter", ["step 1 (blur)"]),
        ([{"op": "absdiff", "other": "b.png"}], 400, "bad_parameter", ["step 1", "`b.png`"]),
        ([GRAY, {"op": "absdiff"}], 400, "missing_input", ["step 2 (absdiff)"]),
        (
            [{"op": "resize", "width": 9}, {"op": "crop", "x": 9}],
            422,
            "mismatched_inputs",
            ["step 2", "9x7"],
        ),
        ([{"op": "resize", "width": 99999}, INFO], 413, "image_too_large", ["step 1 (resize)"]),
        ([GRAY, {"op": "mosaic", "library": "absent"}], 404, "not_found", ["step 2 (mosaic)"]),
    ],
)
def test_an_error_names_its_step_before_anything_runs(cpu, steps, status, code, words):
    reply = cpu.pipeline(steps, png(PICTURE))
    assert_problem(reply, status, code, *words)
    assert "Smalti-Device" not in reply.headers


def test_other_mistakes(cpu):
    file = png(PICTURE)
    assert_problem(cpu.post("/v1/pipeline", file), 400, "bad_parameter", "needs `steps`")
    assert_problem(
        cpu.post("/v1/pipeline", file, steps="[{op:gray}]"), 400, "bad_parameter", "JSON"
    )
    assert_problem(cpu.pipeline([GRAY], file, size=3), 400, "unknown_parameter", "`size`")


def test_a_failure_while_it_runs_names_its_step(daemon, with_surf):
    reply = daemon.pipeline(
        [GRAY, {"op": "align"}, INFO], png(noise((40, 40))), other=png(PICTURE[:40, :40])
    )
    assert_problem(reply, 422, "mismatched_inputs", "step 2 (align)")
