"""SURF against OpenCV's own output."""

import base64
import gzip
import json
import re
from concurrent.futures import ThreadPoolExecutor

import cv2
import numpy as np
import pytest
from scipy.spatial import KDTree

from .images import COFFEE, assert_problem, assert_same, decoded, noise, npy, pixels, png

pytestmark = pytest.mark.usefixtures("with_surf")

FIELDS = ("x", "y", "size", "angle", "response", "octave", "laplacian")
COLOUR = decoded(COFFEE)[150:290, 230:400]
GREY = cv2.cvtColor(COLOUR, cv2.COLOR_RGB2GRAY)
REFERENCES = [
    *(
        f"{name}_h{h}_o4_l{n}"
        for name in ("graf1", "astronaut", "coffee")
        for h in (100, 400)
        for n in (2, 3)
    ),
    "graf1_h400_o4_l3_upright",
    "graf1_h400_o4_l3_masked",
]


def surf(daemon, file, **arguments):
    reply = daemon.op("surf", file, **arguments)
    assert reply.status == 200, reply.body
    return reply.json()["result"]


def table(result):
    return np.array([[k[field] for field in FIELDS] for k in result["keypoints"]]).reshape(-1, 7)


def identity(keypoints):
    """Coordinates in which only points of one size, octave and sign are near each other."""
    return keypoints[:, [0, 1, 2, 5, 6]]


def assert_like_opencv(daemon, data, name, **arguments):
    picture, threshold, layers, option = re.match(r"(\w+?)_h(\d+)_o4_l(\d)_?(\w*)", name).groups()
    reference = json.loads(gzip.decompress((data / f"surf/{name}.json.gz").read_bytes()))
    expected = np.array(reference["keypoints"])[: arguments.get("max_keypoints")]
    arguments |= {"hessian_threshold": threshold, "layers": layers, "upright": option == "upright"}
    if option == "masked":
        arguments["mask"] = (data / "surf/images/graf1_mask.png").read_bytes()
    for length, most_error in ((64, 0.01), (128, 0.03)):
        result = surf(
            daemon,
            (data / f"surf/images/{picture}.png").read_bytes(),
            extended=length == 128,
            **arguments,
        )
        actual = table(result)
        apart, partner = KDTree(identity(actual)).query(identity(expected))
        found = apart <= 0.1
        assert found.mean() >= 0.99 and len(actual) - found.sum() <= 0.01 * len(expected)
        assert abs(result["found"] / len(reference["keypoints"]) - 1) <= 0.01
        turn = abs((actual[partner, 3] - expected[:, 3] + 180) % 360 - 180)
        assert (turn[found] <= 2).mean() >= 0.99
        assert abs(actual[partner, 4] - expected[:, 4])[found].max() < 0.1
        errors = np.array(result["descriptors"])[partner[:300]] - reference[f"descriptors{length}"]
        assert np.median(np.linalg.norm(errors, axis=1)) < most_error


@pytest.mark.large
@pytest.mark.parametrize("name", REFERENCES)
def test_equals_opencv(daemon, data, name):
    assert_like_opencv(daemon, data, name)


def test_the_strongest_equal_opencv_s(daemon, data):
    assert_like_opencv(daemon, data, "coffee_h400_o4_l2", max_keypoints=300)


@pytest.mark.parametrize(
    "arguments", [{}, {"upright": True, "extended": True}, {"layers": 5, "octaves": 8}]
)
def test_both_back_ends_give_the_same_bits(cpu, gpu, arguments):
    on_cpu, on_gpu = (
        surf(each, png(COLOUR), descriptors="base64", **arguments) for each in (cpu, gpu)
    )
    assert on_cpu["count"] > 50 and on_cpu == on_gpu


@pytest.mark.large
def test_very_many_keypoints_are_in_order_too(daemon):
    """A GPU ranks up to 16,384 of them, and sorts more."""
    file = npy(noise((1100, 1100)))
    found = surf(daemon, file, hessian_threshold=0, upright=True, descriptors="none")
    responses = [k["response"] for k in found["keypoints"]]
    assert len(responses) > 16384 and responses == sorted(responses, reverse=True)


def test_a_cap_keeps_the_strongest_every_time(daemon):
    file = png(np.tile(GREY[40:88, 60:108], (2, 3)))  # so that responses tie
    whole = surf(daemon, file)
    order = [
        (-k["response"], -k["size"], -k["octave"], -k["y"], k["x"]) for k in whole["keypoints"]
    ]
    assert order == sorted(order) and len({key[0] for key in order}) < len(order)
    with ThreadPoolExecutor(8) as pool:
        (body,) = set(pool.map(lambda _: daemon.op("surf", file, max_keypoints=9).body, range(50)))
    capped = json.loads(body)["result"]
    assert (capped["count"], capped["found"]) == (9, whole["count"])
    assert (capped["keypoints"], capped["descriptors"]) == (
        whole["keypoints"][:9],
        whole["descriptors"][:9],
    )


@pytest.mark.large
@pytest.mark.parametrize("shape", [(4000, 6000), (6000, 8400)])
def test_the_far_corner_of_a_large_bright_picture(daemon, shape):
    small, large = np.full((640, 640), 255, np.uint8), np.full(shape, 255, np.uint8)
    small[250:390, 240:410] = GREY
    large[-640:, -640:] = small
    expected, actual = (surf(daemon, npy(each)) for each in (small, large))
    moved = table(actual) - [shape[1] - 640, shape[0] - 640, 0, 0, 0, 0, 0]
    assert actual["count"] == expected["count"] > 50
    np.testing.assert_allclose(identity(moved), identity(table(expected)), atol=0.002)
    assert (
        np.median(
            np.linalg.norm(np.subtract(actual["descriptors"], expected["descriptors"]), axis=1)
        )
        < 0.002
    )


@pytest.mark.parametrize(
    "image",
    [
        np.full((90, 90), 77, np.uint8),
        noise((20, 20)),
        noise((1, 1)),
        noise((3, 500)),
        np.tile(np.arange(99, dtype=np.uint8), (70, 1)),
    ],
)
def test_featureless_pictures_give_nothing(daemon, image):
    empty = {"count": 0, "found": 0, "keypoints": [], "descriptors": []}
    assert surf(daemon, npy(image), hessian_threshold=0) == empty
    assert_same(pixels(daemon.op("surf", npy(image), format="png")), np.dstack([image] * 3))


def test_the_forms_of_descriptors(cpu):
    plain, packed, bare = (
        surf(cpu, png(GREY), descriptors=form) for form in ("array", "base64", "none")
    )
    values = np.frombuffer(base64.b64decode(packed["descriptors"]), "<f4").reshape(-1, 64)
    np.testing.assert_allclose(plain["descriptors"], values, atol=6e-8)
    np.testing.assert_allclose(np.linalg.norm(values, axis=1), 1, atol=1e-5)
    assert "descriptors" not in bare and bare["keypoints"] == plain["keypoints"]


def test_every_kind_of_picture_is_made_grey(daemon):
    expected = surf(daemon, png(GREY), descriptors="none")
    for image in (COLOUR, GREY.astype(np.uint16) * 257, np.dstack([COLOUR, GREY | 255])):
        assert surf(daemon, png(image), descriptors="none") == expected
    assert_problem(daemon.op("surf", npy(GREY.astype(np.float32))), 422, "mismatched_inputs", "f32")
    assert_problem(
        daemon.op("surf", png(GREY), mask=png(GREY.T)), 422, "mismatched_inputs", "170x140"
    )


def test_a_mask_keeps_keypoints_out(daemon):
    mask = np.zeros_like(GREY)
    mask[:, 80:] = 1
    whole, masked = (
        table(surf(daemon, png(GREY), descriptors="none", **more))
        for more in ({}, {"mask": png(mask)})
    )
    assert masked[:, 0].min() >= 79.5
    assert_same(masked[masked[:, 0] > 90], whole[whole[:, 0] > 90])


def test_accept_chooses_between_json_and_a_drawing(cpu):
    for accept, kind in (
        ("*/*", "application/json"),
        ("", "application/json"),
        ("image/*", "image/png"),
    ):
        assert (
            cpu.request("POST", "/v1/ops/surf", png(GREY), {"Accept": accept}).headers[
                "Content-Type"
            ]
            == kind
        )


def test_the_drawing_shows_size_and_direction(daemon):
    ((x, y, size, angle, *_),) = table(surf(daemon, png(GREY), max_keypoints=1))
    reply = daemon.op("surf", png(GREY), max_keypoints=1, format="png")
    drawn = np.ptp(pixels(reply), axis=2) > 0
    assert json.loads(reply.headers["Smalti-Result"])["count"] == 1
    assert_same(pixels(reply)[~drawn][:, 0], GREY[~drawn])
    rows, columns = np.indices(GREY.shape)
    offset = (columns - x + 1j * (rows - y)) * np.exp(-1j * np.radians(angle))
    apart = np.minimum(abs(abs(offset) - size / 2), abs(offset - offset.real.clip(0, size / 2)))
    assert drawn[apart < 1].all() and not drawn[apart > 1.2].any()
