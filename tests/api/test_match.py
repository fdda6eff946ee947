"""Matches against brute force, homographies against the true ones, and warps against OpenCV's."""

import csv
import itertools

import cv2
import numpy as np
import pytest
from scipy.spatial.distance import cdist

from .images import COFFEE, ROCKET, assert_problem, assert_same, decoded, noise, npy, pixels, png

pytestmark = pytest.mark.usefixtures("with_surf")

SEQUENCES = ("graf", "boat", "bikes", "leuven")
FIRST = decoded(COFFEE)[130:310, 200:420]
TRUE = np.array([[0.95, 0.22, -14], [-0.2, 0.98, 24], [2e-4, -1e-4, 1]])
SECOND = cv2.warpPerspective(FIRST, TRUE, (200, 170), borderMode=cv2.BORDER_REFLECT)


def match(daemon, image, other, op="match", **arguments):
    reply = daemon.op(op, image, other=other, format="json", **arguments)
    assert reply.status == 200, reply.body
    return reply.json()["result"]


def ends(result):
    return (np.array([m[end] for m in result["matches"]]).reshape(-1, 2) for end in ("from", "to"))


def project(homography, points):
    return cv2.perspectiveTransform(np.float64([points]), np.float64(homography))[0]


def corner_error(actual, expected, shape):
    corners = list(itertools.product((0, shape[1] - 1), (0, shape[0] - 1)))
    return np.linalg.norm(project(actual, corners) - project(expected, corners), axis=1).mean()


@pytest.mark.parametrize(("ratio", "extended"), [(0.8, False), (0.6, True), (1, False)])
def test_matches_equal_brute_force(daemon, ratio, extended):
    a, b = (
        daemon.op("surf", png(each), extended=extended).json()["result"] for each in (FIRST, SECOND)
    )
    distances = cdist(a["descriptors"], b["descriptors"])
    best, second = np.sort(distances)[:, :2].T
    kept = np.flatnonzero(best < ratio * second)
    result = match(daemon, png(FIRST), png(SECOND), ratio=ratio, extended=extended)
    starts, stops = ends(result)
    assert b["count"] > 128 and result["count"] == len(kept) > 20
    assert starts.tolist() == [[a["keypoints"][i][axis] for axis in "xy"] for i in kept]
    assert stops.tolist() == [
        [b["keypoints"][i][axis] for axis in "xy"] for i in distances.argmin(1)[kept]
    ]
    np.testing.assert_allclose([m["distance"] for m in result["matches"]], best[kept], atol=1e-5)


@pytest.mark.parametrize("tolerance", [1, 3, 20])
def test_the_homography_and_its_inliers(daemon, tolerance):
    result = match(daemon, png(FIRST), png(SECOND), tolerance=tolerance)
    starts, stops = ends(result)
    errors = np.linalg.norm(project(result["homography"], starts) - stops, axis=1)
    assert [m["inlier"] for m in result["matches"]] == (errors <= tolerance).tolist()
    assert result["inliers"] == (errors <= tolerance).sum() and result["homography"][2][2] == 1
    assert corner_error(result["homography"], TRUE, FIRST.shape) < 2


def test_both_back_ends_give_the_same_answer(cpu, gpu):
    for op in ("match", "align"):
        on_cpu, on_gpu = (
            each.op(op, png(FIRST), other=png(SECOND), embed="jpeg").json() for each in (cpu, gpu)
        )
        assert on_cpu["result"] == on_gpu["result"] and on_cpu["image"] == on_gpu["image"]


@pytest.mark.large
@pytest.mark.parametrize("length", [64, 128])
def test_the_oxford_sequences(daemon, data, length):
    with (data / "surf/affine_matching.tsv").open() as file:
        rows = [
            row
            for row in csv.DictReader(file, delimiter="\t")
            if row["detector"] == f"SURF{length}"
        ]
    correct, errors = 0, []
    for row in rows:
        folder, number = data / "affine" / row["sequence"], row["pair"][-1]
        first, true = (folder / "img1.png").read_bytes(), np.loadtxt(folder / f"H1to{number}p.txt")
        result = match(
            daemon,
            first,
            (folder / f"img{number}.png").read_bytes(),
            hessian_threshold=400,
            extended=length == 128,
        )
        starts, stops = ends(result)
        correct += (np.linalg.norm(project(true, starts) - stops, axis=1) <= 3).sum()
        if result["homography"]:
            errors.append(corner_error(result["homography"], true, decoded(first).shape))
    assert correct >= 0.98 * sum(int(row["correct_3px"]) for row in rows)
    assert sum(error <= 3 for error in errors) >= sum(
        float(row["corner_error_px"]) <= 3 for row in rows
    )
    assert max(errors) < 25


@pytest.mark.large
@pytest.mark.parametrize(
    "arguments",
    [
        {"hessian_threshold": 400},
        {"hessian_threshold": 800, "ratio": 1, "upright": True, "tolerance": 10},
    ],
)
def test_different_sequences_do_not_match(daemon, data, arguments):
    for number, names in enumerate(itertools.permutations(SEQUENCES, 2)):
        files = (
            (data / f"affine/{name}/img{1 + number * step % 6}.png").read_bytes()
            for step, name in enumerate(names, 1)
        )
        result = match(daemon, *files, **arguments)
        assert result["count"] > 0 and (result["homography"], result["inliers"]) == (None, 0), names


def dots_in_a_row():
    image = np.zeros((80, 700), np.uint8)
    for i, x in enumerate(range(30, 680, 26)):
        cv2.ellipse(image, (x, 40), (4 + i % 4, 3 + i % 3), 37 * i, 0, 360, 120 + 5 * i, -1)
    return image


@pytest.mark.parametrize(
    ("image", "other"),
    [
        (FIRST, decoded(ROCKET)[200:380, 220:440]),
        (FIRST, np.zeros((50, 50), np.uint8)),
        (noise((1, 1)), FIRST),
        (noise((90, 90)), noise((90, 90), seed=1)),
    ],
    ids=["unrelated", "flat", "tiny", "noise"],
)
def test_no_match(daemon, image, other):
    result = match(daemon, png(image), png(other))
    assert (result["homography"], result["inliers"]) == (None, 0)
    assert not any(m["inlier"] for m in result["matches"])
    assert_problem(
        daemon.op("align", png(image), other=png(other)), 422, "mismatched_inputs", "same thing"
    )


def page_of_text(seed):
    random, page = np.random.default_rng(seed), np.full((500, 700), 255, np.uint8)
    sentence = "the quick brown fox jumps over a lazy dog while seven others watch from afar"
    words = sentence.split()
    for y in range(30, 490, 28):
        cv2.putText(page, " ".join(random.choice(words, 12)), (10, y), 0, 0.7, 0, 2, cv2.LINE_AA)
    return page


@pytest.mark.large
def test_pages_match_only_if_their_text_does(cpu):
    for seed in range(1, 4):
        assert match(cpu, png(page_of_text(0)), png(page_of_text(seed)))["homography"] is None
    scrolled = match(cpu, png(page_of_text(0)[:320]), png(page_of_text(0)[200:]))["homography"]
    assert corner_error(scrolled, [[1, 0, 0], [0, 1, -200], [0, 0, 1]], (320, 700)) < 1


def test_a_drawing_that_is_not_asked_for_has_no_limit(cpu):
    wide, tall = npy(np.zeros((9, 20000), np.uint8)), npy(np.zeros((20000, 9), np.uint8))
    assert match(cpu, wide, tall)["keypoints"] == [0, 0]
    assert_problem(
        cpu.op("match", wide, other=tall, format="png"), 413, "image_too_large", "output"
    )


def test_matches_along_one_line_fix_no_homography(cpu):
    result = match(cpu, png(dots_in_a_row()), png(dots_in_a_row()), max_keypoints=20, octaves=1)
    assert result["count"] > 12 and result["homography"] is None


def test_a_picture_aligned_with_itself_is_itself(daemon):
    assert_same(pixels(daemon.op("align", png(FIRST), other=png(FIRST))), FIRST)


@pytest.mark.parametrize("kind", ["rgb", "grey", "deep", "alpha"])
def test_align_equals_opencv_s_warp(daemon, kind):
    image = {
        "rgb": FIRST,
        "grey": FIRST[..., 1],
        "deep": FIRST.astype(np.uint16) * 257,
        "alpha": np.dstack([FIRST, np.full(FIRST.shape[:2], 200, np.uint8)]),
    }[kind]
    homography = np.array(match(daemon, png(image), png(SECOND), "align")["homography"])
    black, filled = (
        pixels(daemon.op("align", png(image), other=png(SECOND), fill=fill))
        for fill in ("black", "other")
    )
    covered = cv2.warpPerspective(np.ones(FIRST.shape[:2], np.float32), homography, (200, 170))
    expected, scale = (
        cv2.warpPerspective(image, homography, (200, 170)),
        257 if kind == "deep" else 1,
    )
    error = cv2.absdiff(black, expected)[covered > 0.999] / scale
    assert error.mean() < 0.1 and error.max() <= 4  # OpenCV 4 rounds positions to a 32nd of a pixel
    assert (covered == 0).sum() > 99 and not black[covered == 0].any()
    assert_same(filled[covered == 0][:, :3], SECOND[covered == 0].astype(filled.dtype) * scale)
    assert_same(filled[covered > 0.999][:, 0], np.atleast_3d(black)[covered > 0.999][:, 0])


def test_the_drawing_joins_the_inliers(daemon):
    arguments = {"hessian_threshold": 800}
    result = match(daemon, png(FIRST), png(SECOND), **arguments)
    drawn = pixels(daemon.op("match", png(FIRST), other=png(SECOND), format="png", **arguments))
    plain = np.hstack([FIRST, np.pad(SECOND, ((0, 10), (0, 0), (0, 0)))])
    lines = np.zeros(plain.shape[:2], np.uint8)
    for m in (m for m in result["matches"] if m["inlier"]):
        start, stop = np.rint(m["from"]).astype(int), np.rint(np.add(m["to"], (220, 0))).astype(int)
        cv2.line(lines, start, stop, 1)
    changed = (drawn != plain).any(2)
    assert result["inliers"] > 10 and changed[lines > 0].mean() > 0.98
    assert not changed[cv2.dilate(lines, np.ones((41, 41), np.uint8)) == 0].any()
