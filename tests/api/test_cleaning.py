"""normalize, median and fill_holes, against scikit-image, OpenCV and SciPy."""

import cv2
import numpy as np
import pytest
from scipy import ndimage
from skimage import exposure

from tests.support.pictures import spiral

from .images import (
    COFFEE,
    DTYPES,
    ROCKET,
    assert_problem,
    assert_same,
    decoded,
    noise,
    npy,
    pixels,
    png,
    run,
)

DULL = decoded(COFFEE)[100:170, 200:291] // 3 + 60


@pytest.mark.parametrize("picture", [DULL, DULL[..., 0] * np.uint16(211)], ids=["rgb", "deep"])
@pytest.mark.parametrize("clip", [0, 0.005, 0.2])
def test_stretching_is_scikit_images(daemon, picture, clip):
    ordered, clipped = np.sort(picture, None), int(clip * picture.size)
    expected = exposure.rescale_intensity(
        picture.astype(float),
        (ordered[clipped], ordered[-1 - clipped]),
        (0, np.iinfo(picture.dtype).max),
    )
    assert np.abs(run(daemon, "normalize", picture, clip=clip) - expected).max() <= 0.5001


@pytest.mark.parametrize("picture", [DULL, DULL[..., 0]], ids=["rgb", "grey"])
def test_equalizing_is_opencvs(daemon, picture):
    expected = cv2.equalizeHist(picture.reshape(len(picture), -1)).reshape(picture.shape)
    assert_same(run(daemon, "normalize", picture, method="equalize"), expected)


@pytest.mark.parametrize("scale", [np.uint8(1), np.uint16(257)])
def test_matching_is_scikit_images(daemon, scale):
    model = decoded(ROCKET)[::9, ::9] // 4 * 4
    expected = exposure.match_histograms(DULL.astype(float), model.astype(float), channel_axis=2)
    assert (
        np.abs(
            run(daemon, "normalize", DULL, method="match", other=png(model * scale)) - expected
        ).max()
        <= 0.5001
    )


@pytest.mark.parametrize("method", ["stretch", "equalize"])
@pytest.mark.parametrize(
    "picture", [np.full((1, 1), 9, np.uint8), np.zeros((3, 4, 4), np.uint8)], ids=["flat", "clear"]
)
def test_a_picture_without_contrast_stays(daemon, method, picture):
    assert_same(pixels(daemon.op("normalize", png(picture), method=method)), picture)


def test_other_goes_with_match(cpu):
    assert_problem(cpu.op("normalize", png(DULL), method="match"), 400, "missing_input", "other")
    assert_problem(
        cpu.op("normalize", png(DULL), other=png(DULL)), 400, "bad_parameter", "method=match"
    )


@pytest.mark.parametrize("size", [1, 3, 5, 7, 31])
@pytest.mark.parametrize("shape", [(70, 37), (9, 400, 3), (35, 150, 4), (2, 1, 4)])
def test_the_median_is_opencvs(daemon, size, shape):
    picture = noise(shape)
    assert_same(run(daemon, "median", picture, size=size), cv2.medianBlur(picture, size))


@pytest.mark.parametrize("dtype", DTYPES[1:])
def test_small_medians_take_every_type(daemon, dtype):
    picture = noise((13, 21), dtype)
    for size in 3, 5:
        assert_same(
            run(daemon, "median", picture, size=size),
            ndimage.median_filter(picture, size, mode="nearest"),
        )
    assert_problem(daemon.op("median", npy(picture), size=7), 422, "mismatched_inputs", "u8")


def test_a_median_has_a_middle(cpu):
    assert_problem(cpu.op("median", png(DULL), size=4), 400, "bad_parameter", "odd")


@pytest.mark.parametrize(
    "picture",
    [
        noise((50, 97)) // 140,
        noise((31, 64)) // 100,
        spiral(65),
        np.pad(spiral(40), 1, constant_values=1),
        noise((1, 1)) * 0,
    ],
    ids=["sparse", "dense", "open spiral", "closed spiral", "one pixel"],
)
def test_holes_are_scipys(daemon, picture):
    assert_same(
        run(daemon, "fill_holes", picture), ndimage.binary_fill_holes(picture) * np.uint8(255)
    )
