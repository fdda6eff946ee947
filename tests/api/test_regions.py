"""Connected components, against SciPy and OpenCV."""

import cv2
import numpy as np
import pytest
from scipy import ndimage
from skimage import measure

from tests.support.pictures import spiral

from .images import assert_problem, noise, npy, pixels, png


def listed(daemon, file, **arguments):
    result = daemon.op("regions", file, **arguments).json()["result"]
    keys = ("x", "y", "width", "height", "area")
    return result["count"], [tuple(region[key] for key in keys) for region in result["regions"]]


def by_scipy(image, connectivity=8):
    """SciPy numbers them in reading order, which breaks ties."""
    labels, _ = ndimage.label(image, np.ones((3, 3)) if connectivity == 8 else None)
    areas = np.bincount(labels.ravel())[1:]
    boxes = zip(ndimage.find_objects(labels), areas, strict=True)
    found = [(x.start, y.start, x.stop - x.start, y.stop - y.start, a) for (y, x), a in boxes]
    return sorted(found, key=lambda region: -region[4])


@pytest.mark.parametrize("connectivity", [8, 4])
def test_regions_equal_scipy_s(daemon, connectivity):
    images = [noise((97, 131), seed=level) > level for level in (30, 104, 150, 240)]
    images += [noise(shape) > 99 for shape in ((1, 1), (1, 200), (200, 1), (40, 32), (40, 64))]
    images += [spiral(150), np.eye(70), np.eye(70)[::-1], np.indices((50, 66)).sum(0) % 2]
    for image in (*images, np.ones((70, 99)), np.zeros((5, 5))):
        expected = by_scipy(image, connectivity)
        actual = listed(daemon, npy(image.astype(np.uint8)), connectivity=connectivity)
        assert actual == (len(expected), expected)


@pytest.mark.large
def test_large_noise_equals_opencv_s(daemon):
    image = (noise((2000, 3000)) > 150).astype(np.uint8)
    stats = cv2.connectedComponentsWithStats(image)[2][1:]
    assert sorted(listed(daemon, npy(image), max_regions=10**6)[1]) == sorted(map(tuple, stats))


def test_small_ones_are_left_out_and_the_list_is_capped(daemon):
    image = noise((60, 80)) // 200
    large = [region for region in by_scipy(image) if region[4] >= 4]
    assert listed(daemon, npy(image), min_area=4, max_regions=5) == (len(large), large[:5])


def test_any_channel_counts_unless_it_is_transparent(daemon):
    image = np.zeros((9, 9, 4), np.uint16)
    image[1, 1], image[4, 4], image[7, 7] = (0, 0, 1, 9), (9, 9, 9, 0), (0, 0, 0, 9)
    assert listed(daemon, png(image)) == (1, [(1, 1, 1, 1, 1)])


def test_the_drawing_has_a_box_around_each(daemon):
    image = np.zeros((60, 80), np.uint8)
    image[20:30, 30:50] = 255
    drawn = pixels(daemon.op("regions", png(image), format="png")).astype(int)
    ys, xs = np.nonzero(drawn[..., 0] - drawn[..., 2] > 100)
    assert (xs.min(), xs.max(), ys.min(), ys.max()) == (27, 52, 17, 32)
    assert (drawn[20:30, 30:50] == 255).all()


BLOBS = cv2.GaussianBlur(noise((70, 101)), (0, 0), 1.2) // 135 | noise((70, 101), seed=2) // 245


@pytest.mark.parametrize("connectivity", [4, 8])
def test_labels_and_measures_are_scikit_images(daemon, connectivity):
    other = noise(BLOBS.shape, "uint16")
    arguments = {
        "connectivity": connectivity,
        "other": png(other),
        "measure": True,
        "output": "labels",
    }
    labels = pixels(daemon.op("regions", png(BLOBS), format="png", **arguments))
    found = daemon.op("regions", png(BLOBS), **arguments).json()["result"]["regions"]
    theirs = measure.label(BLOBS, connectivity=connectivity // 4)
    assert (
        len(np.unique([labels.ravel(), theirs.ravel()], axis=1).T)
        == theirs.max() + 1
        == len(found) + 1
    )
    for ours, peer in zip(found, measure.regionprops(labels, other), strict=True):
        numbers = [
            ours["area"],
            *ours["centroid"],
            *(ours[name] for name in ("perimeter", "major_axis", "minor_axis", "mean")),
        ]
        expected = [
            peer.area,
            *peer.centroid[::-1],
            peer.perimeter,
            peer.axis_major_length,
            peer.axis_minor_length,
            peer.intensity_mean,
        ]
        assert numbers == pytest.approx(expected, abs=1e-5)
        if ours["major_axis"] > ours["minor_axis"]:
            assert np.sin(ours["angle"] - peer.orientation) == pytest.approx(0, abs=1e-5)


def test_max_area_leaves_out_the_large(daemon):
    areas = np.bincount(measure.label(BLOBS).ravel())[1:]
    found = daemon.op("regions", png(BLOBS), min_area=2, max_area=9).json()["result"]["regions"]
    assert [each["area"] for each in found] == sorted(areas[(areas >= 2) & (areas <= 9)])[::-1]


def test_other_is_for_measuring_alone(cpu):
    small = png(BLOBS[:9])
    assert_problem(cpu.op("regions", png(BLOBS), other=small), 400, "bad_parameter", "measure")
    assert_problem(
        cpu.op("regions", png(BLOBS), other=small, measure=True), 422, "mismatched_inputs", "101x9"
    )
    assert cpu.pipeline([{"op": "regions"}], png(BLOBS), other=small).status == 200


def test_labels_do_not_wrap(cpu):
    dots = png(np.tile(np.uint8([[1, 0], [0, 0]]), (257, 256)))
    assert_problem(
        cpu.op("regions", dots, output="labels", format="png"), 422, "mismatched_inputs", "65535"
    )
