"""align's models and its refinement, against known motions and OpenCV's findTransformECC."""

import itertools

import cv2
import numpy as np
import pytest

from tests.support.daemon import SAMPLES

from .images import COFFEE, ROCKET, assert_problem, assert_same, decoded, noise, pixels, png
from .test_match import corner_error, match

FINE, SIDE = 4, 160  # scenes are drawn so much finer than they are seen
MOTIONS = {
    "translation": [[1, 0, 2.3], [0, 1, -1.6], [0, 0, 1]],
    "similarity": [[1.01, -0.02, 1.3], [0.02, 1.01, -2.4], [0, 0, 1]],
    "affine": [[1.01, 0.015, -2.2], [-0.005, 0.99, 1.7], [0, 0, 1]],
    "homography": [[1.01, 0.01, -1.2], [-0.01, 1, 2.1], [6e-5, -4e-5, 1]],
}


def tracks():
    scene, random = np.zeros((800, 800), np.uint8), np.random.default_rng(0)
    for x, y, length in random.integers(0, 800, (30, 3)):
        cv2.line(scene, (x, y), (x + length // 3 * (x % 2), y + length // 3 * (y % 2)), 255, 18)
    return scene


def dots():
    return np.tile(cv2.circle(np.zeros((50, 50), np.uint8), (25, 25), 14, 200, -1), (16, 16)) + 20


SCENES = {
    "photograph": lambda: cv2.resize(
        decoded(COFFEE)[:400, 100:500, 1], (800, 800), interpolation=cv2.INTER_CUBIC
    ),
    "two tones": tracks,
    "repeating": dots,
    "no keypoints": lambda: cv2.circle(
        cv2.rectangle(np.full((800, 800), 90, np.uint8), (170, 200), (640, 610), 160, -1),
        (300, 330),
        90,
        220,
        -1,
    ),
}


def view(scene, motion):
    """As a camera sees it: each pixel is the mean over its area."""
    to_fine = np.array([[FINE, 0, (FINE - 1) / 2], [0, FINE, (FINE - 1) / 2], [0, 0, 1]])
    crop = np.array([[1, 0, -80], [0, 1, -80], [0, 0, 1]])
    fine = cv2.warpPerspective(
        np.float32(scene), to_fine @ motion @ np.linalg.inv(to_fine) @ crop, (FINE * SIDE,) * 2
    )
    return np.uint8(cv2.resize(fine, (SIDE, SIDE), interpolation=cv2.INTER_AREA).round())


def aligned(daemon, image, other, **arguments):
    return match(daemon, png(image), png(other), "align", **arguments)


@pytest.mark.parametrize("model", ["translation", "homography"])
@pytest.mark.parametrize("name", SCENES)
def test_a_shift_is_found_to_a_twentieth_of_a_pixel(daemon, name, model):
    scene, true = SCENES[name](), MOTIONS["translation"]
    found = aligned(daemon, view(scene, np.eye(3)), view(scene, true), refine=True, model=model)
    assert found["aligned"]
    assert corner_error(found["homography"], true, (SIDE, SIDE)) < 0.05


@pytest.mark.parametrize("model", MOTIONS)
def test_under_other_light_it_is_as_good_as_ecc(cpu, model):
    scene, true = SCENES["photograph"](), MOTIONS[model]
    image, other = view(scene, np.eye(3)), view(scene * 0.6 + 30, true) + noise((SIDE, SIDE)) // 64
    kind = {"translation": cv2.MOTION_TRANSLATION, "homography": cv2.MOTION_HOMOGRAPHY}.get(
        model, cv2.MOTION_AFFINE
    )
    start = np.eye(3 if model == "homography" else 2, 3, dtype=np.float32)
    _, theirs = cv2.findTransformECC(image, other, start, kind, (3, 200, 1e-7), None, 5)
    theirs = np.vstack([theirs, [0, 0, 1]])[:3]
    ours = aligned(cpu, image, other, refine=True, model=model)["homography"]
    assert corner_error(ours, true, image.shape) < min(
        0.05, corner_error(theirs, true, image.shape) + 0.005
    )


@pytest.mark.parametrize(
    ("model", "refine"), [*itertools.product(list(MOTIONS)[:3], [False, True])]
)
def test_a_model_is_kept_to(cpu, model, refine):
    scene, true = SCENES["photograph"](), MOTIONS[model]
    found = aligned(
        cpu, view(scene, np.eye(3)), view(scene, true), model=model, refine=refine, detector="sift"
    )
    (a, b, _), (c, d, _), last = found["homography"]
    assert corner_error(found["homography"], true, (SIDE, SIDE)) < 0.2
    assert last == pytest.approx([0, 0, 1], abs=1e-12)
    assert model == "affine" or (a, b) == pytest.approx((d, -c), abs=1e-12)
    assert model != "translation" or (a, b) == pytest.approx((1, 0), abs=1e-12)


def test_without_keypoints_it_finds_a_long_way(cpu):
    scene, true = SCENES["no keypoints"](), [[1, 0, -13.4], [0, 1, 9.7], [0, 0, 1]]
    found = aligned(cpu, view(scene, np.eye(3)), view(scene, true), refine=True, model="affine")
    assert found["inliers"] == 0
    assert corner_error(found["homography"], true, (SIDE, SIDE)) < 0.05


@pytest.mark.large
def test_a_long_strip_is_found_by_its_far_end_alone(daemon):
    strip = np.full((48, 9000), 128, np.uint8)
    strip[:, 8300:8900] = cv2.GaussianBlur(noise((48, 600)), (0, 0), 1)
    moved = np.roll(strip, 17, 1)
    found = aligned(daemon, strip, moved, refine=True, model="translation", max_keypoints=1)
    assert np.abs(np.reshape(found["homography"], (3, 3))[:2, 2] - (17, 0)).max() < 0.05


def test_a_repeating_panel_is_found_far_from_its_place(cpu):
    panel = np.tile(cv2.resize(tracks(), (90, 90), interpolation=cv2.INTER_AREA), (6, 6))
    found = aligned(
        cpu,
        panel[50:450, 50:450],
        panel[73:473, 24:424],
        refine=True,
        model="translation",
        max_keypoints=1,
    )
    assert (
        corner_error(found["homography"], [[1, 0, 26], [0, 1, -23], [0, 0, 1]], (400, 400)) < 0.05
    )


def test_a_mask_keeps_out_what_moves_otherwise(cpu):
    scene, true = SCENES["photograph"](), MOTIONS["translation"]
    image, other, mask = view(scene, np.eye(3)), view(scene, true), np.ones((SIDE, SIDE), np.uint8)
    image[:70], mask[:78] = other[:70], 0
    found = aligned(cpu, image, other, mask=png(mask), refine=True, model="translation")
    assert corner_error(found["homography"], true, image.shape) < 0.05


def test_unrelated_pictures_are_not_aligned(cpu):
    names = ("astronaut.jpg", "cat.jpg", "coffee.png", "rocket.jpg", "recipes/table.jpg")
    pictures = [
        cv2.resize(cv2.imread(str(SAMPLES / name)), (150, 110), interpolation=cv2.INTER_AREA)
        for name in names
    ]
    for image, other in itertools.permutations(pictures, 2):
        assert not aligned(cpu, image, other, refine=True, on_failure="keep")["aligned"]


@pytest.mark.parametrize(
    "other",
    [np.full((30, 40, 3), 7, np.uint8), np.zeros((1, 1), np.uint8)],
    ids=["flat", "one pixel"],
)
def test_a_failure_is_an_error_or_keeps_the_picture(daemon, other):
    image = decoded(ROCKET)[200:230, 300:340]
    files = {"image": png(image), "other": png(other), "refine": True}
    assert_problem(daemon.op("align", **files), 422, "mismatched_inputs", "same thing")
    assert_same(
        pixels(daemon.op("align", **files, on_failure="keep")),
        image[: len(other), : other.shape[1]],
    )
    found = aligned(daemon, image, other, refine=True, on_failure="keep")
    assert (found["aligned"], found["homography"]) == (False, None)
