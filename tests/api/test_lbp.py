"""Local binary patterns against a reference in NumPy."""

import json

import cv2
import numpy as np
import pytest
from skimage import data as samples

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
)

CLOCKWISE = [(-1, -1), (-1, 0), (-1, 1), (0, 1), (1, 1), (1, 0), (1, -1), (0, -1)]


def table_of(max_transitions=8, rotation_invariant=False):
    """Each code's id, and the null id."""
    words = [f"{code:08b}" for code in range(256)]
    names = [min(w[i:] + w[:i] for i in range(8)) if rotation_invariant else w for w in words]
    kept = sorted({w for w in names if sum(w[i] != w[i - 1] for i in range(8)) <= max_transitions})
    return np.array([kept.index(w) if w in kept else len(kept) for w in names]), len(kept)


def reference(grey, radius=1, columns=1, rows=1, **options):
    table, null = table_of(**options)
    grey, codes = grey.astype(np.float32), 0
    for dy, dx in CLOCKWISE:
        codes = 2 * codes + (np.roll(grey, (-dy * radius, -dx * radius), (0, 1)) >= grey)
    inner = np.zeros(grey.shape, bool)
    inner[radius:-radius, radius:-radius] = True
    ids, (height, width) = np.where(inner, table[codes], null), grey.shape
    cells = [
        np.s_[
            y * height // rows : (y + 1) * height // rows,
            x * width // columns : (x + 1) * width // columns,
        ]
        for y in range(rows)
        for x in range(columns)
    ]
    return ids.astype(np.uint8), [
        np.bincount(ids[c][inner[c]], minlength=table.max() + 1).tolist() for c in cells
    ]


def assert_equals_reference(daemon, file, grey, columns=1, rows=1, **options):
    codes, histograms = reference(grey, columns=columns, rows=rows, **options)
    assert_same(pixels(daemon.op("lbp", file, **options)), codes)
    result = daemon.op("lbp", file, grid=f"{columns}x{rows}", format="json", **options).json()[
        "result"
    ]
    assert result == {"bins": len(histograms[0]), "histograms": histograms}


@pytest.mark.parametrize("rotation_invariant", [False, True])
@pytest.mark.parametrize("max_transitions", range(9))
def test_every_table(daemon, max_transitions, rotation_invariant):
    image = noise((41, 53)) // 40 * 40
    assert_equals_reference(
        daemon,
        npy(image),
        image,
        3,
        2,
        max_transitions=max_transitions,
        rotation_invariant=rotation_invariant,
    )


def test_the_number_of_bins(cpu):
    for transitions, invariant, bins in (
        (8, False, 256),
        (2, False, 59),
        (8, True, 36),
        (2, True, 10),
    ):
        reply = cpu.op("lbp", COFFEE, max_transitions=transitions, rotation_invariant=invariant)
        assert json.loads(reply.headers["Smalti-Result"]) == {"bins": bins}


@pytest.mark.parametrize("radius", [2, 3, 4, 5, 8, 13, 16, 17, 33, 45, 46, 5000])
def test_any_radius(daemon, radius):
    image = noise((91, 131), seed=radius)
    assert_equals_reference(daemon, npy(image), image, 4, 5, radius=radius, max_transitions=2)


@pytest.mark.parametrize("shape", [(1, 1), (2, 9), (3, 3), (3, 2100), (300, 3)])
def test_small_pictures_and_fine_grids(daemon, shape):
    image = noise(shape)
    assert_equals_reference(daemon, npy(image), image, 7, 4)


@pytest.mark.parametrize("dtype", DTYPES)
def test_every_type(daemon, dtype):
    image = noise((30, 37), dtype)
    assert_equals_reference(daemon, npy(image), image, radius=2)


@pytest.mark.parametrize("dtype", ["uint8", "uint16"])
@pytest.mark.parametrize("channels", [3, 4])
def test_colour_is_made_grey_as_by_opencv(daemon, dtype, channels):
    image = noise((60, 70, channels), dtype) // 32 + np.iinfo(dtype).max // 2
    image[..., 3:] = np.iinfo(dtype).max
    assert_equals_reference(daemon, png(image), cv2.cvtColor(image[..., :3], cv2.COLOR_RGB2GRAY))


def test_a_flat_picture_is_255_at_every_level(daemon):
    codes = pixels(
        daemon.op("lbp", npy(np.arange(256, dtype=np.uint8).repeat(3)[:, None].repeat(20, 1)))
    )
    assert (codes[1::3, 1:-1] == 255).all() and not codes[:, [0, -1]].any()


def test_the_distance_is_chi_square(daemon):
    first, second = noise((40, 50)), decoded(COFFEE)[:70, :90, 0]
    a, b = (
        np.array(reference(each, columns=2, rows=3, max_transitions=2)[1], float)
        for each in (first, second)
    )
    a, b = a / a.sum(1, keepdims=True), b / b.sum(1, keepdims=True)
    expected = ((a - b) ** 2 / np.maximum(a + b, 1e-300)).sum()
    for other, distance in ((second, expected), (first, 0), (noise((2, 9)), None)):
        reply = daemon.op("lbp", npy(first), other=npy(other), grid="2x3", max_transitions=2)
        assert json.loads(reply.headers["Smalti-Result"])["distance"] == pytest.approx(distance)


def test_textures_are_told_apart(daemon):
    textures = [samples.brick(), samples.grass(), samples.gravel()]

    def distance(a, b):
        return daemon.op("lbp", npy(a), other=npy(b), format="json").json()["result"]["distance"]

    for kind, texture in enumerate(textures):
        for crop in (texture[300:460, 40:200], texture[280:440, 300:460]):
            assert np.argmin([distance(crop, known[:200, :200]) for known in textures]) == kind


def test_codes_carry_no_profile_and_data_is_refused(cpu):
    assert b"iCCP" not in cpu.op("lbp", ROCKET).body
    assert_problem(cpu.op("lbp", npy(noise((5, 5, 2)))), 422, "mismatched_inputs", "2 channels")
