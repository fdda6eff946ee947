"""warp and rotate against OpenCV, and deskew against known angles."""

import json

import cv2
import numpy as np
import pytest

from tests.support.daemon import SAMPLES

from .images import COFFEE, assert_problem, assert_same, decoded, noise, npy, pixels, png

PICTURE = cv2.GaussianBlur(decoded(COFFEE)[100:190, 200:333], (0, 0), 0.7)
MATRIX = np.array([[0.9, 0.25, -6], [-0.2, 1.05, 14], [6e-4, -4e-4, 1]])
WHITE = {"borderValue": (255, 255, 255)}


def listed(numbers):
    return ",".join(map(str, np.ravel(numbers)))


def assert_near(reply, expected):
    """OpenCV 4 places its samples to a 32nd of a pixel, which shows at the picture's edge."""
    error = np.abs(pixels(reply) - expected.astype(float)) * 255 / np.iinfo(expected.dtype).max
    assert error.max() <= 6 and error.mean() < 0.15


@pytest.mark.parametrize(
    "picture", [PICTURE, PICTURE[..., 0] * np.uint16(257)], ids=["rgb", "deep"]
)
@pytest.mark.parametrize("scale", [1, -1e-9])
def test_a_homography_is_opencvs(daemon, picture, scale):
    reply = daemon.op(
        "warp", png(picture), homography=listed(MATRIX * scale), width=150, background="000000"
    )
    assert_near(reply, cv2.warpPerspective(picture, MATRIX, (150, 90)))


def test_corners_are_pulled_straight(daemon):
    corners = np.float32([[10, 8], [110, -5], [125, 80], [4, 70]])
    matrix = cv2.getPerspectiveTransform(
        corners, np.float32([[0, 0], [121, 0], [121, 86], [0, 86]])
    )
    assert_near(
        daemon.op("warp", png(PICTURE), corners=listed(corners)),
        cv2.warpPerspective(PICTURE, matrix, (122, 87), **WHITE),
    )


def test_a_step_takes_the_rows_that_match_gives(cpu):
    steps = [{"op": "warp", "homography": np.eye(3, dtype=int).tolist()}]
    assert_same(pixels(cpu.pipeline(steps, png(PICTURE))), PICTURE)


@pytest.mark.parametrize(
    ("arguments", "status", "word"),
    [
        ({}, 400, "corners"),
        ({"homography": "1,0,0,0,1,0"}, 400, "9 numbers"),
        ({"homography": "1,2,3,2,4,6,0,0,1"}, 422, "singular"),
        ({"homography": "0.1,0.2,0.3,0.4,0.5,0.6,0.7,0.8,0.9"}, 422, "singular"),
        ({"homography": listed([0] * 9)}, 422, "singular"),
        ({"corners": "0,0,9,9,9,0,0,9"}, 422, "cross"),
        ({"corners": "0,0,1,1,2,2,3,3"}, 422, "line"),
    ],
)
def test_what_is_no_view_is_refused(cpu, arguments, status, word):
    code = "bad_parameter" if status == 400 else "mismatched_inputs"
    assert_problem(cpu.op("warp", png(PICTURE), **arguments), status, code, word)


@pytest.mark.parametrize(
    ("angle", "expand", "size"),
    [(30, True, (161, 145)), (-7.5, False, (133, 90)), (90, False, (133, 90))],
)
def test_a_turn_is_opencvs(daemon, angle, expand, size):
    matrix = cv2.getRotationMatrix2D((66, 44.5), -angle, 1)
    matrix[:, 2] += (np.array(size) - (133, 90)) / 2
    assert_near(
        daemon.op("rotate", png(PICTURE), angle=angle, expand=expand),
        cv2.warpAffine(PICTURE, matrix, size, **WHITE),
    )


def test_the_corners_of_a_picture_with_alpha_are_transparent(daemon):
    turned = pixels(
        daemon.op("rotate", png(np.full((20, 20, 4), (200, 0, 0, 255), np.uint8)), angle=45)
    )
    assert turned[0, 0, 3] == 0 and len(np.unique(turned[..., 3])) > 2
    assert (turned[turned[..., 3] > 0][:, :3] == (200, 0, 0)).all()


def test_only_quarter_turns_take_floats(cpu):
    samples = noise((4, 5), "float32")
    assert_same(
        pixels(cpu.op("rotate", npy(samples), angle=-270, format="npy")), np.rot90(samples, -1)
    )
    assert_problem(cpu.op("rotate", npy(samples), angle=1), 422, "mismatched_inputs", "u8 or u16")


def skewed(page, angle):
    height, width = page.shape[:2]
    return cv2.warpAffine(
        page, cv2.getRotationMatrix2D((width / 2, height / 2), angle, 1), (width, height), **WHITE
    )


def angle_of(daemon, page, **arguments):
    return daemon.op("deskew", npy(page), format="json", **arguments).json()["result"]["angle"]


@pytest.mark.large
def test_a_scan_is_straightened(daemon, data):
    page = cv2.imread(str(data / "photos/scan_300dpi.png"), cv2.IMREAD_GRAYSCALE)
    own = angle_of(daemon, page)
    for angle in -13.1, -0.27, 0.15, 2.5:
        assert angle_of(daemon, skewed(page, angle)) == pytest.approx(own + angle, abs=0.05)


@pytest.mark.parametrize("name", ["page.jpg", "table.jpg"])
def test_a_page_is_turned_as_rotate_would(daemon, name):
    page = skewed(cv2.imread(str(SAMPLES / "recipes" / name), cv2.IMREAD_GRAYSCALE), 3.3)
    reply = daemon.op("deskew", npy(page), format="npy")
    angle = json.loads(reply.headers["Smalti-Result"])["angle"]
    assert angle == pytest.approx(3.3, abs=0.1)
    assert_same(
        pixels(reply),
        pixels(daemon.op("rotate", npy(page), angle=angle, expand=False, format="npy")),
    )
    assert abs(angle_of(daemon, page, max_angle=2)) <= 2


@pytest.mark.parametrize("angle", [0, -5])
def test_columns_need_not_share_their_baselines(cpu, angle):
    page, random = np.full((900, 1240), 255, np.uint8), np.random.default_rng(0)
    for column in range(3):
        for y in range(80 + 5 * column, 840, 26):
            text = "".join(random.choice(list("etaoinshrdlu  "), 36))
            cv2.putText(
                page[:, 60 + 380 * column :][:, :350], text, (0, y), 0, 0.6, 0, 1, cv2.LINE_AA
            )
    assert angle_of(cpu, skewed(page, angle)) == pytest.approx(angle, abs=0.1)


@pytest.mark.parametrize("shape", [(1, 1), (50, 70), (300, 600)])
def test_a_blank_page_stays(daemon, shape):
    page = 236 + noise(shape) // 32
    page[40:43, 50:53] = page[130:133, 500:503] = 0
    assert angle_of(daemon, page) == 0
    assert_same(pixels(daemon.op("deskew", png(page))), page)
