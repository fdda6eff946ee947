import cv2
import numpy as np
import pytest
from scipy import ndimage

from .images import (
    DTYPES,
    ROCKET,
    assert_problem,
    assert_same,
    decoded,
    noise,
    pixels,
    png,
    run,
    specks,
)

L_SHAPE = np.array([[1, 0, 0], [1, 0, 0], [1, 1, 1], [0, 0, 0]], np.uint8)


def kernel(element, size):
    width, height = map(int, size.split("x")) if "x" in str(size) else (size, size)
    if element in ("slash", "backslash"):
        diagonal = np.eye(size, dtype=np.uint8)
        return np.ascontiguousarray(diagonal[::-1]) if element == "slash" else diagonal
    form = {"cross": cv2.MORPH_CROSS, "ellipse": cv2.MORPH_ELLIPSE}.get(element, cv2.MORPH_RECT)
    sides = {"hline": (width, 1), "vline": (1, height)}.get(element, (width, height))
    return cv2.getStructuringElement(form, sides)


def pattern(cells):
    return ",".join("".join(map(str, row)) for row in cells)


def assert_like_opencv(daemon, image, cells, **arguments):
    for op, reference in (("erode", cv2.erode), ("dilate", cv2.dilate)):
        expected = reference(image, cells, iterations=arguments.get("iterations", 1))
        assert_same(run(daemon, op, image, **arguments), expected, (op, arguments))


@pytest.mark.parametrize("element", ["hline", "vline", "slash", "backslash"])
@pytest.mark.parametrize("channels", [(), (3,)])
def test_lines_equal_opencv(daemon, element, channels):
    for size in (1, 2, 3, 4, 14, 15, 16, 43, 51, 74, 75, 76, 200, 511):
        image = specks((203, 277, *channels), seed=size, share=1 / size)
        assert_like_opencv(daemon, image, kernel(element, size), element=element, size=size)


@pytest.mark.parametrize("element", ["rect", "cross", "ellipse"])
def test_shapes_equal_opencv(daemon, element):
    for size in (1, 2, 3, 4, 5, 8, 15, 43, "1x9", "9x1", "2x7", "31x4", "20x61"):
        cells = kernel(element, size)
        image = specks((97, 131), share=1 / cells.sum())
        assert_like_opencv(daemon, image, cells, element=element, size=size)


def test_the_largest_elements(daemon):
    image = specks((270, 290), share=3e-5)
    assert_like_opencv(daemon, image, kernel("ellipse", 255), element="ellipse", size=255)
    line = specks((3, 9000), share=5e-4)
    assert_like_opencv(daemon, line, kernel("hline", 4095), element="hline", size=4095)
    assert_like_opencv(daemon, line.T.copy(), kernel("vline", 4095), element="vline", size=4095)


@pytest.mark.parametrize(
    ("channels", "dtype"), [((), np.uint8), ((3,), np.uint8), ((3,), np.uint16)]
)
def test_the_middle_of_a_wide_picture(daemon, channels, dtype):
    """A GPU has quicker ways for the tiles that reach no edge."""
    small = [("rect", 3), ("cross", 3), ("slash", 3), ("ellipse", 43), ("backslash", 80)]
    for element, size in (*small, ("hline", 600), ("hline", 601)):
        cells = kernel(element, size)
        shape = (300, 360, *channels) if 3 < size < 600 else (14, 1200, *channels)
        image = specks(shape, seed=size, share=1 / cells.sum()).astype(dtype)
        assert_like_opencv(daemon, image, cells, element=element, size=size)


def test_every_3x3_pattern(daemon):
    image = noise((11, 37))
    for bits in range(1, 512):
        cells = np.array([bits >> i & 1 for i in range(9)], np.uint8).reshape(3, 3)
        assert_same(run(daemon, "erode", image, pattern=pattern(cells)), cv2.erode(image, cells))


@pytest.mark.parametrize("seed", range(12))
def test_random_patterns_equal_opencv(daemon, seed):
    random = np.random.default_rng(seed)
    cells = (random.random(random.integers(1, 40, 2)) < random.random()).astype(np.uint8)
    cells.flat[random.integers(cells.size)] = 1
    image = specks((61, 83, 1 + seed % 4), seed=seed, share=1 / cells.sum()).squeeze()
    assert_like_opencv(daemon, image, cells, pattern=pattern(cells), iterations=1 + seed % 3)


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("channels", [1, 2, 3, 4])
def test_every_type_equals_scipy(daemon, dtype, channels):
    image = noise((45, 67, channels), dtype)
    for element, size in (("rect", 3), ("rect", 17), ("slash", 9), ("ellipse", 11)):
        footprint = kernel(element, size)[..., None]
        for op, reference, outside in (
            ("erode", ndimage.minimum_filter, image.max()),
            ("dilate", ndimage.maximum_filter, image.min()),
        ):
            expected = reference(image, footprint=footprint, mode="constant", cval=outside)
            assert_same(run(daemon, op, image, element=element, size=size), expected.squeeze())


@pytest.mark.parametrize("element", ["rect", "hline", "slash", "cross", "ellipse"])
@pytest.mark.parametrize("size", [2, 5])
def test_iterations_equal_opencv(daemon, element, size):
    image = specks((50, 71))
    assert_like_opencv(
        daemon, image, kernel(element, size), element=element, size=size, iterations=4
    )


@pytest.mark.parametrize("op", ["open", "close", "gradient", "tophat", "blackhat"])
@pytest.mark.parametrize("dtype", ["uint8", "uint16", "int16", "float32"])
def test_compound_operations_equal_opencv(daemon, op, dtype):
    image = noise((53, 70, 3), dtype)
    for element, size, iterations in (("rect", 3, 1), ("hline", 21, 1), ("ellipse", 7, 2)):
        code = getattr(cv2, f"MORPH_{op.upper()}")
        expected = cv2.morphologyEx(image, code, kernel(element, size), iterations=iterations)
        actual = run(daemon, op, image, element=element, size=size, iterations=iterations)
        assert_same(actual, expected, element)


def test_an_even_square_leaves_a_block_in_place(daemon):
    image = np.zeros((6, 6), np.uint8)
    image[2:4, 2:4] = 255
    assert_same(run(daemon, "open", image, size=2), image)
    assert_same(run(daemon, "close", 255 - image, size=2), 255 - image)


def test_opening_and_closing_obey_their_laws(daemon):
    image, cells = noise((40, 55)), pattern(L_SHAPE)
    opened = run(daemon, "open", image, pattern=cells)
    closed = run(daemon, "close", image, pattern=cells)
    assert (opened <= image).all() and (image <= closed).all() and (opened < closed).any()
    assert_same(run(daemon, "open", opened, pattern=cells), opened)
    assert_same(run(daemon, "close", closed, pattern=cells), closed)


def test_a_cross_grows_a_diamond(daemon):
    image = np.full((21, 21), 255, np.uint8)
    image[10, 10] = 0
    y, x = np.nonzero(run(daemon, "erode", image, element="cross", iterations=5) == 0)
    assert len(x) == 61 and (abs(x - 10) + abs(y - 10)).max() == 5


def test_a_slash_rises_to_the_right(daemon):
    image = np.zeros((3, 3), np.uint8)
    image[1, 1] = 1
    assert run(daemon, "dilate", image, element="slash").tolist() == np.eye(3)[::-1].tolist()


@pytest.mark.parametrize("shape", [(1, 1), (1, 9), (9, 1), (5, 7)])
def test_elements_larger_than_the_image(daemon, shape):
    for element in ("rect", "hline", "vline", "slash", "backslash", "cross", "ellipse"):
        assert_like_opencv(daemon, noise(shape), kernel(element, 44), element=element, size=44)


@pytest.mark.parametrize("op", ["gradient", "tophat", "blackhat"])
@pytest.mark.parametrize("channels", [2, 4])
def test_subtraction_leaves_alpha(daemon, op, channels):
    image = noise((20, 33, channels))
    result = pixels(daemon.op(op, png(image)))
    assert_same(result[..., -1], image[..., -1])
    assert_same(result[..., :-1], run(daemon, op, image)[..., :-1])


def test_nan_never_wins(daemon):
    image = np.array([[1, np.nan, 3, np.nan, np.nan, np.nan]], np.float32)
    assert_same(run(daemon, "erode", image), np.array([[1, 1, 3, 3, np.nan, np.nan]], np.float32))


def test_a_photograph_from_jpeg_to_png(daemon, device):
    reply = daemon.op("erode", ROCKET, element="hline", size=43)
    assert reply.headers["Smalti-Device"] == device
    assert_same(pixels(reply), cv2.erode(decoded(ROCKET), kernel("hline", 43)))


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ({"size": 0}, ["size", "4095"]),
        ({"size": 4096}, ["size", "4095"]),
        ({"size": "3x"}, ["size", "WxH"]),
        ({"size": 2.5}, ["size", "whole"]),
        ({"element": "ellipse", "size": 256}, ["size", "255"]),
        ({"element": "star"}, ["element", "ellipse"]),
        ({"iterations": 0}, ["iterations", "1000"]),
        ({"pattern": "10,1"}, ["pattern"]),
        ({"pattern": "12"}, ["pattern"]),
        ({"pattern": "00,00"}, ["pattern"]),
        ({"pattern": "1" * 256}, ["pattern", "255"]),
        ({"pattern": "1", "size": 3}, ["pattern", "size"]),
    ],
)
def test_wrong_arguments_are_explained(cpu, arguments, words):
    assert_problem(cpu.op("erode", ROCKET, **arguments), 400, "bad_parameter", *words)
