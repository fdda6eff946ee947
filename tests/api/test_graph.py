"""Pipelines whose steps name their pictures."""

import base64
import io
import json
import time

import cv2
import numpy as np
import pytest
from PIL import Image, ImageCms

from tests.support.daemon import Daemon
from tests.support.profiles import display_p3

from .graphs import FORM, form, run, unpacked
from .images import COFFEE, assert_problem, assert_same, decoded, noise, npy, pixels, png, saved
from .jobs import jobs_in, result, submit, wait_until

PICTURE = decoded(COFFEE)[:200, :224]
A, B = noise((19, 23, 3), seed=1), noise((19, 23, 3), seed=2)
GRAY, INVERT, ABSDIFF = {"op": "gray"}, {"op": "invert"}, {"op": "absdiff"}
SQUARE = np.ones((3, 3), np.uint8)


def grey(picture):
    return cv2.cvtColor(picture, cv2.COLOR_RGB2GRAY)


def test_both_compares_like_with_like(daemon):
    file, steps = saved(PICTURE, "JPEG"), [GRAY | {"both": True}, ABSDIFF]
    same = daemon.pipeline(steps, file, other=file, format="json").json()
    assert (same["result"]["changed"], [s["op"] for s in same["steps"]]) == (0, ["gray", "absdiff"])
    reply = daemon.pipeline([steps[0], INVERT | {"both": True}, ABSDIFF], png(A), other=png(B))
    assert_same(pixels(reply), cv2.absdiff(grey(A), grey(B)))


def test_both_gives_an_optional_other_no_other(daemon):
    reply = daemon.pipeline([{"op": "lbp", "both": True}, ABSDIFF], png(A), other=png(B))
    a, b = (pixels(daemon.op("lbp", png(each))) for each in (A, B))
    assert_same(pixels(reply), cv2.absdiff(a, b))
    assert "distance" not in json.loads(reply.headers["Smalti-Steps"])[0]["result"]


def test_other_and_mask_are_the_latest_of_their_names(daemon):
    steps = [
        {"op": "threshold", "value": 99, "as": "mask"},
        {"op": "invert", "image": "other", "as": "other"},
        {"op": "absdiff", "image": "image"},
    ]
    reply = daemon.pipeline(steps, png(A), other=png(B), mask=png(A[..., 0] * 0))
    assert_same(pixels(reply), cv2.absdiff(A, ~B) * (grey(A) > 99)[..., None])
    assert reply.headers["Smalti-Unused"] == "mask"


NODES = [
    ({"op": "invert"}, lambda a, _: ~a),
    ({"op": "erode"}, lambda a, _: cv2.erode(a, SQUARE)),
    ({"op": "dilate"}, lambda a, _: cv2.dilate(a, SQUARE)),
    ({"op": "absdiff"}, cv2.absdiff),
    ({"op": "combine", "mode": "add"}, cv2.add),
    ({"op": "combine", "mode": "min"}, np.minimum),
]


@pytest.mark.parametrize("seed", range(4))
def test_random_graphs_equal_opencv_s(daemon, seed):
    """Memory is reused at once, so a value that is freed too early shows."""
    random = np.random.default_rng(seed)
    files = {"photo": saved(PICTURE, "JPEG"), "b": png(~PICTURE), "c": npy(PICTURE[::-1].copy())}
    values, steps, previous = {name: decoded(file) for name, file in files.items()}, [], None
    for number in range(12):
        step, function = NODES[random.integers(len(NODES))]
        image, other = random.choice(list(values), 2)
        if step["op"] in ("absdiff", "combine"):
            step = step | {"other": other}
        if previous is None or random.random() < 0.5:
            step, previous = step | {"image": image}, values[image]
        previous = function(previous, values[other])
        if random.random() < 0.6:
            step, values[f"v{number}"] = step | {"as": f"v{number}"}, previous
        steps += [step, {"op": "info"}][: random.integers(1, 3)]
    wanted = {f"out{i}": name for i, name in enumerate(random.choice(list(values), 4))}
    outputs = [{"from": value, "name": name} for name, value in wanted.items()] + [{}]
    _, got = unpacked(run(daemon, [*steps, INVERT], files, outputs=outputs, format="npy"))
    for name, value in wanted.items():
        assert_same(decoded(got[name]), values[value], steps)
    assert_same(decoded(got["image"]), ~previous, steps)


def test_a_file_that_the_device_declines_leaves_the_graph_right(daemon):
    sound = saved(PICTURE, "JPEG")
    unended = saved(~PICTURE, "JPEG")[:-2] + bytes(300) + b"\xff\xd9"
    steps = [INVERT | {"image": "a", "as": "x"}, ABSDIFF | {"other": "b", "as": "y"}]
    outputs = [{"from": "x"}, {"from": "y", "format": "npy"}]
    _, got = unpacked(run(daemon, steps, {"a": sound, "b": unended}, outputs=outputs))
    assert_same(decoded(got["x"]), ~decoded(sound))
    assert_same(decoded(got["y"]), cv2.absdiff(~decoded(sound), decoded(unended)))


def test_draw_puts_the_boxes_on_another_picture(daemon):
    photo = np.full((40, 50, 3), (10, 60, 110), np.uint8)
    photo[15:25, 20:30] = 250
    steps = [{"op": "threshold"}, {"op": "regions", "draw": "image"}]
    drawn = pixels(daemon.pipeline(steps, png(photo)))
    ink = pixels(daemon.pipeline([steps[0], {"op": "regions"}], png(photo), format="png"))
    box = (ink[..., 0] > 0) & (ink[..., 2] == 0)
    assert box[12, 17:33].all() and (drawn[12, 17:33] == (255, 160, 0)).all()
    assert_same(drawn[~box], photo[~box])
    assert_same(pixels(daemon.pipeline([*steps, INVERT], png(photo))), ~drawn)


def test_as_names_a_drawing_and_the_measured_picture_goes_on(daemon):
    mask = png(np.pad(np.full((5, 5), 255, np.uint8), 9))
    steps = [{"op": "regions", "as": "boxes"}, INVERT]
    _, got = unpacked(run(daemon, steps, {"image": mask}, outputs=[{"from": "boxes"}, {}]))
    assert_same(decoded(got["boxes"]), pixels(daemon.op("regions", mask, format="png")))
    assert_same(decoded(got["image"]), ~decoded(mask))


@pytest.mark.parametrize("op", ["surf", "match"])
def test_keypoints_are_drawn_where_they_are_told(cpu, with_surf, op):
    files = {"image": png(PICTURE), "other": png(PICTURE), "paper": png(PICTURE * 0)}
    drawn = pixels(run(cpu, [{"op": op, "draw": "paper", "max_keypoints": 20}], files))[:, :224]
    assert 0.005 < drawn.any(2).mean() < 0.5


def test_each_file_is_decoded_once_and_an_unused_one_never(device):
    steps = [{"op": "resize", "image": "a", "width": w} for w in (9, 12)] + [{"op": "info"}]
    files = {"a": png(A), "not, é": b"no picture", "other": png(B)}
    with Daemon(f"--devices={device}") as daemon:
        reply = run(daemon, steps, files)
        decodes = {k: n for k, n in daemon.metrics().items() if 'images_total{stage="decode"' in k}
    assert (reply.status, reply.headers["Smalti-Unused"]) == (200, "not%2C%20%C3%A9, other")
    assert list(decodes.values()) == [1]


def test_a_lone_file_is_image_and_answers_to_its_name(cpu):
    reply = run(cpu, [INVERT, ABSDIFF | {"other": "photo"}], {"photo": png(A)})
    assert_same(pixels(reply), cv2.absdiff(~A, A))
    assert "Smalti-Unused" not in reply.headers
    assert_problem(run(cpu, [ABSDIFF], {"other": png(A)}), 400, "missing_input", "`other`")
    assert_same(pixels(run(cpu, [INVERT | {"image": "other"}], {"other": png(A)})), ~A)


def test_files_of_any_name_in_json(cpu):
    def post(**members):
        steps = [ABSDIFF | {"image": "new", "other": "old"}]
        return cpu.request("POST", "/v1/pipeline", json.dumps({"steps": steps} | members).encode())

    new, old = (base64.b64encode(png(each)).decode() for each in (A, B))
    reply = post(new=new, old=f"data:image/png;base64,{old}", spare=new, outputs=[{}])
    assert_same(decoded(unpacked(reply)[1]["image"]), cv2.absdiff(A, B))
    assert reply.headers["Smalti-Unused"] == "spare"
    assert_problem(post(new=new, old="old.png"), 400, "bad_parameter", "`old` is a file", "base64")
    assert_problem(post(new=new, old=old, element="rect"), 400, "unknown_parameter", "`element`")


def test_a_graph_as_a_stored_job(daemon):
    body = form(
        [GRAY | {"both": True, "as": "g"}, ABSDIFF],
        {"image": png(A), "other": png(B), "spare": b"?"},
        outputs=[{"from": "g"}, {"name": "d"}],
    )
    for query in ("", "?format=zip", "?format=json"):
        reply = result(daemon, submit(daemon, f"/v1/pipeline{query}", body, **FORM))
        assert_same(decoded(unpacked(reply)[1]["d"]), cv2.absdiff(grey(A), grey(B)))
        assert reply.headers["Smalti-Unused"] == "spare"


def test_each_picture_keeps_its_own_files_profile_and_resolution(daemon):
    def opened(steps):
        outputs = [{"from": "x"}, {"from": "y"}]
        _, got = unpacked(run(daemon, steps, files, outputs=outputs))
        return [Image.open(io.BytesIO(got[name])) for name in "xy"]

    p3 = display_p3()
    files = {"wide": saved(A, "PNG", icc_profile=p3, dpi=(300, 300)), "plain": png(B)}
    flips = [{"op": "flip", "image": n, "as": v} for n, v in (("wide", "x"), ("plain", "y"))]
    x, y = opened(flips)
    assert (x.info["icc_profile"], round(x.info["dpi"][0])) == (p3, 300)
    assert not {"icc_profile", "dpi"} & y.info.keys()
    assert_same(np.asarray(x), A[:, ::-1])

    x, _ = opened([*flips, {"op": "absdiff", "image": "x", "mask": "y", "value": 0}])
    assert x.info["icc_profile"] == p3

    x, _ = opened([*flips, {"op": "combine", "other": "x"}])
    srgb = ImageCms.createProfile("sRGB")
    expected = ImageCms.profileToProfile(Image.fromarray(A[:, ::-1]), io.BytesIO(p3), srgb)
    assert "icc_profile" not in x.info
    assert np.abs(np.asarray(x, int) - np.asarray(expected)).max() <= 1


@pytest.mark.parametrize("colour", ["auto", "srgb"])
def test_a_photograph_keeps_its_colours_beside_a_mask_in_either_order(cpu, colour):
    files = {"image": saved(A, "PNG", icc_profile=display_p3())}
    mask, product = {"op": "threshold", "as": "m"}, {"op": "combine", "mode": "multiply"}
    first, second = (
        run(cpu, [mask, product | {"image": a, "other": b}], files, colour=colour).body
        for a, b in (("m", "image"), ("image", "m"))
    )
    assert first == second
    assert (b"iCCP" in first) == (colour == "auto")


def test_one_output_cannot_convert_what_another_keeps(cpu):
    files = {"image": saved(A, "PNG", icc_profile=display_p3())}
    outputs = [{"from": "image", "colour": "keep"}, {"from": "g", "colour": "srgb"}]
    reply = run(cpu, [GRAY | {"as": "g"}], files, outputs=outputs)
    assert_problem(reply, 400, "bad_parameter", "output 1", "colour=keep")


def test_a_conversion_spreads_to_the_files_that_it_meets(cpu):
    wide = saved(A, "PNG", icc_profile=display_p3())
    steps = [ABSDIFF | {"image": "a", "other": "b"}, ABSDIFF | {"image": "b", "other": "plain"}]
    report = run(cpu, steps, {"a": wide, "b": wide, "plain": png(A)}, format="json").json()
    assert [step["result"]["changed"] > 0 for step in report["steps"]] == [False, True]


@pytest.mark.large
def test_a_chain_needs_the_memory_of_one_step_and_kept_pictures_count(device):
    picture = np.zeros((2048, 4096), np.uint8)  # 8 MiB
    chain = [INVERT] * 30
    kept = [INVERT | {"as": f"v{i}"} for i in range(16)]
    kept += [{"op": "combine", "other": f"v{i}"} for i in range(15)]
    limit = "--max-memory=40M" if device == "cpu" else "--max-device-memory=40M"
    with Daemon(f"--devices={device}", limit) as daemon:
        assert_same(pixels(daemon.pipeline(chain, png(picture), format="npy")), picture)
        assert_problem(daemon.pipeline(kept, png(picture), format="npy"), 413, "image_too_large")


@pytest.mark.large
def test_a_chain_takes_no_more_than_it_reserves():
    file = png(np.zeros((4096, 8192), np.uint8))  # 32 MiB
    with Daemon("--devices=cpu", "--host-pool=2M") as daemon:
        before, client = daemon.memory("VmHWM"), daemon.connect()
        client.request("POST", "/v1/pipeline?format=json", form([INVERT] * 30, {"a": file}), FORM)
        wait_until(lambda: jobs_in(daemon))
        time.sleep(0.01)
        reserved = daemon.devices()[0]["memory"]["reserved"] / 2**20
        assert client.getresponse().status == 200
        assert daemon.memory("VmHWM") - before < reserved + 8 < 3 * 32 + 8


def named(count):
    return [INVERT | {"as": f"v{i}"} for i in range(count)]


@pytest.mark.parametrize(
    ("steps", "code", "words"),
    [
        ([*named(1), ABSDIFF | {"other": "v"}], "bad_parameter", ["step 2", "`v`", "image, b, v0"]),
        ([GRAY | {"image": "v0"}, *named(1)], "bad_parameter", ["step 1", "step 2", "image, b"]),
        ([GRAY | {"image": "x", "as": "x"}], "bad_parameter", ["step 1", "`x`", "image, b"]),
        (named(1) * 2, "bad_parameter", ["step 2", "`v0` is given twice", "image, b, v0"]),
        ([GRAY | {"as": "b"}], "bad_parameter", ["step 1", "`b` is given twice"]),
        ([GRAY | {"as": "image"}], "bad_parameter", ["step 1", "`image` is given twice"]),
        ([GRAY | {"as": ""}], "bad_parameter", ["step 1", "1 to 128 bytes"]),
        ([GRAY | {"as": "é" * 65}], "bad_parameter", ["step 1", "1 to 128 bytes"]),
        ([GRAY | {"as": "a\r\nb"}], "bad_parameter", ["step 1", "control"]),
        ([GRAY | {"as": "a" + "é" * 70}], "bad_parameter", ['"a' + "é" * 29 + '"']),
        ([GRAY | {"as": "false"}], "bad_parameter", ["step 1", "true and false"]),
        ([{"op": "combine"}], "missing_input", ["step 1", '"other":"NAME"', "image, b"]),
        (
            [*(GRAY | {"as": f"{'€' * 40}{i}"} for i in range(9)), GRAY | {"image": "x"}],
            "bad_parameter",
            ["step 10", "€8 and 8 earlier ones"],
        ),
        ([GRAY | {"both": True}], "missing_input", ["step 1", "`both`", "image, b"]),
        ([GRAY | {"both": "maybe"}], "bad_parameter", ["step 1", "true or false"]),
        ([GRAY | {"both": True, "as": "other"}], "bad_parameter", ["step 1", "twice"]),
        ([{"op": "combine", "both": True}], "bad_parameter", ["step 1", "one input"]),
        ([{"op": "regions", "both": True}], "bad_parameter", ["step 1", "measure"]),
        ([GRAY | {"other": "b"}], "unknown_parameter", ["step 1", "`other`", "as, both, image"]),
        ([GRAY | {"draw": "b"}], "unknown_parameter", ["step 1", "`draw`"]),
        ([{"op": "regions", "draw": "c"}], "bad_parameter", ["step 1", "`c`", "image, b"]),
        ([ABSDIFF | {"other": "b", "value": 1}], "bad_parameter", ["step 1", "not both"]),
    ],
)
def test_a_bad_name_is_refused_with_its_step_and_the_names(cpu, steps, code, words):
    assert_problem(run(cpu, steps, {"image": png(A), "b": png(B)}), 400, code, *words)


def test_other_mistakes(cpu):
    files = {"a": png(A), "b": png(B[:9]), "c": png(A)[:60]}
    assert_problem(run(cpu, [GRAY], files), 400, "missing_input", "step 1", "a, b, c")
    drawing = [{"op": "regions", "image": "a", "draw": "b"}]
    assert_problem(run(cpu, drawing, files), 422, "mismatched_inputs", "`draw` is 23x9")
    assert_problem(run(cpu, [GRAY | {"image": "c"}], files), 422, "damaged_image", "`c`")
    crop = [{"op": "crop", "y": 10, "both": True}]
    reply = cpu.pipeline(crop, files["a"], other=files["b"])
    assert_problem(reply, 422, "mismatched_inputs", "step 1 (crop, on `other`)")


def test_64_pictures_may_have_names(daemon):
    files = {f"f{i}": png(np.full((4, 4), i, np.uint8)) for i in range(65)}
    steps = [{"op": "combine", "image": f"f{2 * i}", "other": f"f{2 * i + 1}"} for i in range(32)]
    assert_problem(run(daemon, steps, files), 400, "bad_parameter", "over 64 files")
    del files["f64"]
    assert_same(pixels(run(daemon, steps, files)), np.full((4, 4), 63, np.uint8))
    reply = run(daemon, [steps[0] | {"as": "more"}], files)
    assert_problem(reply, 400, "bad_parameter", "step 1", "over 64 pictures")
