"""SIFT against OpenCV's, alone and as the detector of `match`."""

import base64

import cv2
import numpy as np
import pytest
from scipy.spatial import KDTree

from tests.support.daemon import SAMPLES

from .images import COFFEE, assert_problem, decoded, png
from .test_match import FIRST, SECOND, SEQUENCES, TRUE, corner_error, ends, match, project

GREY = cv2.cvtColor(decoded(COFFEE), cv2.COLOR_RGB2GRAY)
PART = cv2.resize(GREY, (163, 121), interpolation=cv2.INTER_AREA)


def sift(daemon, picture, **arguments):
    return daemon.op("sift", png(picture), **arguments).json()["result"]


def places(rows):
    """Within 0.02 pixels and 0.2 degrees, two keypoints are one."""
    x, y, size, angle = np.transpose(rows)
    turn = np.radians(angle)
    return np.transpose([x, y, size, 6 * np.cos(turn), 6 * np.sin(turn)])


def assert_like_opencvs(found, picture, *settings):
    keypoints, descriptors = cv2.SIFT_create(0, *settings).detectAndCompute(picture, None)
    ours = places([[k[name] for name in ("x", "y", "size", "angle")] for k in found["keypoints"]])
    distances, nearest = KDTree(ours).query(
        places([[*k.pt, k.size, k.angle] for k in keypoints]), p=np.inf
    )
    close = np.abs(np.array(found["descriptors"])[nearest] - descriptors).max(axis=1) <= 1
    assert len(keypoints) > 30
    assert ((distances < 0.02) & close).mean() >= 0.98
    assert found["count"] == pytest.approx(len(keypoints), rel=0.02)
    responses = [found["keypoints"][i]["response"] for i in nearest]
    assert np.median(np.abs(np.subtract(responses, [k.response for k in keypoints]))) < 1e-4


@pytest.mark.parametrize("settings", [(3, 0.04, 10, 1.6), (2, 0.02, 5, 1.2), (5, 0.04, 20, 2)])
def test_keypoints_and_descriptors_are_opencvs(daemon, settings):
    names = ("layers", "contrast_threshold", "edge_threshold", "sigma")
    assert_like_opencvs(
        sift(daemon, PART, **dict(zip(names, settings, strict=True))), PART, *settings
    )


@pytest.mark.large
@pytest.mark.parametrize("name", ["astronaut.jpg", "coffee.png", "recipes/table.jpg"])
def test_whole_pictures_have_opencvs_keypoints(daemon, name):
    picture = cv2.imread(str(SAMPLES / name), cv2.IMREAD_GRAYSCALE)
    assert_like_opencvs(sift(daemon, picture), picture)


def test_the_cap_keeps_the_strongest_within_the_mask(daemon):
    whole, mask = sift(daemon, PART), np.zeros_like(PART)
    mask[:, :80] = 1
    inside = [i for i, k in enumerate(whole["keypoints"]) if k["x"] < 79.5]
    found = sift(daemon, PART, mask=png(mask), max_keypoints=9, descriptors="base64")
    assert found["found"] == len(inside) > 9
    assert found["keypoints"] == [whole["keypoints"][i] for i in inside[:9]]
    values = np.frombuffer(base64.b64decode(found["descriptors"]), "<f4").reshape(9, 128)
    assert values.tolist() == [whole["descriptors"][i] for i in inside[:9]]


@pytest.mark.parametrize("shape", [(1, 1), (5, 300), (40, 40)])
def test_a_flat_or_tiny_picture_has_none(daemon, shape):
    assert sift(daemon, np.full(shape, 99, np.uint8)) == {
        "count": 0,
        "found": 0,
        "keypoints": [],
        "descriptors": [],
    }


def test_it_finds_a_homography(daemon):
    found = match(daemon, png(FIRST), png(SECOND), detector="sift")
    assert corner_error(found["homography"], TRUE, FIRST.shape) < 0.7


def test_half_a_turn_shows_no_bias(cpu):
    height, width = PART.shape
    found = match(cpu, png(PART), png(PART[::-1, ::-1]), detector="sift", model="similarity")
    assert (
        corner_error(
            found["homography"], [[-1, 0, width - 1], [0, -1, height - 1], [0, 0, 1]], PART.shape
        )
        < 0.1
    )


def test_each_detector_has_its_own_parameters(cpu, with_surf):
    files = {"image": png(PART), "other": png(PART)}
    assert_problem(cpu.op("match", **files, sigma=2), 400, "bad_parameter", "detector=sift")
    assert_problem(
        cpu.op("match", **files, detector="sift", upright=True),
        400,
        "bad_parameter",
        "detector=surf",
    )


@pytest.mark.large
@pytest.mark.parametrize("name", SEQUENCES)
def test_it_has_as_many_correct_matches_as_opencv(daemon, data, name):
    files = [data / "affine" / name / f"img{i}.png" for i in (1, 3)]
    true = np.loadtxt(data / "affine" / name / "H1to3p.txt")

    def correct(starts, stops):
        return (np.linalg.norm(project(true, starts) - stops, axis=1) < 3).sum()

    (a, from_a), (b, from_b) = (
        cv2.SIFT_create().detectAndCompute(cv2.imread(str(file), 0), None) for file in files
    )
    pairs = [
        m for m, n in cv2.BFMatcher().knnMatch(from_a, from_b, 2) if m.distance < 0.8 * n.distance
    ]
    theirs = correct([a[m.queryIdx].pt for m in pairs], [b[m.trainIdx].pt for m in pairs])
    found = match(daemon, *(file.read_bytes() for file in files), detector="sift")
    assert correct(*ends(found)) >= 0.98 * theirs > 100
