"""JPEG in, and PNG and JPEG out, on the GPU: the same pixels, whichever route a file takes."""

import io
import subprocess
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise

import cv2
import numpy as np
import pytest
from PIL import Image, ImageOps

from tests.support import pictures
from tests.support.daemon import Daemon

from .images import (
    COFFEE,
    ROCKET,
    assert_problem,
    assert_read_on,
    assert_same,
    assert_sound_png,
    decoded,
    noise,
    npy,
    pixels,
    png,
    saved,
    unchanged,
)

PICTURE = decoded(COFFEE)[:251, :333]


def cjpeg(image, *options):
    command = ["cjpeg", *map(str, options)]
    return subprocess.run(
        command, input=saved(image, "PPM"), capture_output=True, check=True
    ).stdout


@pytest.mark.parametrize("restart", ["0", "1B", "7B", "1"])
@pytest.mark.parametrize("sampling", ["grey", "1x1", "2x1", "2x2", "1x2"])
def test_baseline_jpegs_are_read_on_the_gpu(gpu, sampling, restart):
    kind = ["-grayscale"] if sampling == "grey" else ["-sample", sampling]
    for image, more in ((PICTURE, ["-optimize"]), (PICTURE[:240, :320], ["-quality", 98])):
        assert_read_on("gpu", gpu, cjpeg(image, *kind, "-restart", restart, *more))


def bands(component, *edges):
    return "".join(f"{component}: {a + 1}-{b}, 0, 0;" for a, b in pairwise((0, *edges, 63)))


# Each scan is its components, its band, and the lowest bits before it and after it.
SCRIPTS = {
    "libjpeg": None,
    "mozjpeg": "0: 0-0, 0, 0; 1 2: 0-0, 0, 0; 0: 1-2, 0, 2; 0: 3-63, 0, 2; 0: 1-63, 2, 1;"
    f"0: 1-63, 1, 0; {bands(1, 8)} {bands(2)}",
    "Photoshop": f"0 1 2: 0-0, 0, 0; 0: 1-2, 0, 0; {bands(1, 5)} {bands(2, 5)}"
    "0: 3-20, 0, 0; 0: 21-63, 0, 0;",
}


def progressive(image, script, folder, *options):
    if not SCRIPTS[script]:
        return cjpeg(image, "-progressive", *options)
    (folder / "scans").write_text(SCRIPTS[script])
    return cjpeg(image, "-scans", folder / "scans", *options)


@pytest.mark.parametrize("restart", ["0", "5B"])
@pytest.mark.parametrize("sampling", ["1x1", "2x1", "2x2"])
@pytest.mark.parametrize("script", SCRIPTS)
def test_progressive_jpegs_are_read_on_the_gpu(gpu, tmp_path, script, sampling, restart):
    options = ["-sample", sampling, "-restart", restart, "-quality", 97]
    assert_read_on("gpu", gpu, progressive(PICTURE, script, tmp_path, *options))


def test_a_progressive_jpeg_without_its_last_scan_is_smoothed_by_libjpeg(cpu, gpu):
    whole = cjpeg(PICTURE, "-progressive")
    file = whole[: whole.rindex(b"\xff\xc4")] + b"\xff\xd9"
    assert_read_on("cpu", gpu, file, pixels(unchanged(cpu, file, format="npy")))


@pytest.mark.parametrize("orientation", range(2, 9))
def test_the_gpu_turns_pictures_upright(gpu, orientation):
    exif = Image.Exif()
    exif[0x112] = orientation
    file = saved(PICTURE, "JPEG", exif=exif)
    upright = np.asarray(ImageOps.exif_transpose(Image.open(io.BytesIO(file))))
    assert_read_on("gpu", gpu, file, upright)


@pytest.mark.parametrize(
    "options", ["-arithmetic", "-rgb", "-sample 4x1", "-sample 4x2", "-sample 2x2,2x1,1x2"]
)
def test_other_jpegs_are_read_on_the_cpu(gpu, options):
    assert_read_on("cpu", gpu, cjpeg(PICTURE, *options.split()))


def test_a_small_jpeg_is_read_on_the_cpu(gpu):
    assert_read_on("cpu", gpu, cjpeg(PICTURE[:64, :64]))


def test_two_inputs_may_take_different_routes(gpu):
    first, second = cjpeg(PICTURE), cjpeg(PICTURE[::-1], "-rgb")
    expected = cv2.absdiff(decoded(first), decoded(second))
    assert_same(pixels(gpu.op("absdiff", first, other=second, format="npy")), expected)
    assert gpu.op("absdiff", first, other=first, format="json").json()["result"]["changed"] == 0


@pytest.mark.parametrize("kind", ["flat", "stripes", "page"])
def test_pictures_that_fall_into_step_late(gpu, kind):
    image = np.full((1200, 1600, 3), (255, 255, 255) if kind == "page" else (9, 99, 200), np.uint8)
    if kind == "stripes":
        image[:, ::4] = 250
    if kind == "page":
        image[500:751, 600:933] = PICTURE
    file = cjpeg(image)
    assert_same(pixels(unchanged(gpu, file, format="npy")), decoded(file))


@pytest.mark.large
def test_photographs_are_read_on_the_gpu(gpu, data):
    files = sorted((data / "photos").glob("*.jpg"))
    assert len(files) >= 4
    for path in files:
        picture = Image.open(path)
        expected = np.asarray(ImageOps.exif_transpose(picture))
        assert_read_on("gpu", gpu, path.read_bytes(), expected)


@pytest.mark.large
def test_every_jpeg_of_the_data_is_the_same_on_both_back_ends(cpu, gpu, data):
    files = sorted(data.rglob("*.jp*g"))
    assert len(files) > 40
    for path in files:
        on_cpu, on_gpu = (unchanged(each, path.read_bytes(), format="npy") for each in (cpu, gpu))
        assert (on_cpu.status, on_cpu.body) == (on_gpu.status, on_gpu.body), path.name


def damaged_files():
    restarts = cjpeg(PICTURE, "-restart", 1)
    first, later = restarts.index(b"\xff\xd1"), restarts.rindex(b"\xff\xd1")
    random = np.random.default_rng(3)
    yield restarts[:first] + restarts[later:]
    for file in (cjpeg(PICTURE), restarts, cjpeg(PICTURE, "-progressive")):
        yield file[: len(file) // 2]
        yield file[: len(file) // 2] + b"\xff\xd9"
        yield file[:-3] + b"\xff\xd9"
        for at in random.integers(700, len(file) - 2, 6):
            yield file[:at] + bytes([file[at] ^ 4]) + file[at + 1 :]


def test_damaged_jpegs_among_good_ones(cpu, gpu):
    good = [cjpeg(np.roll(PICTURE, 9 * i, 1)) for i in range(4)] + [cjpeg(PICTURE, "-progressive")]
    files = [file for i, bad in enumerate(damaged_files()) for file in (good[i % 5], bad)]
    verdicts = [unchanged(cpu, file, format="npy") for file in files]
    assert {verdict.status for verdict in verdicts[1::2]} == {200, 422}
    with ThreadPoolExecutor(16) as pool:
        replies = list(pool.map(lambda file: unchanged(gpu, file, format="npy"), files * 2))
    for reply, verdict in zip(replies, verdicts * 2, strict=True):
        if verdict.status == 200:
            assert_same(pixels(reply), pixels(verdict))
        else:
            assert_problem(reply, 422, "damaged_image")


def test_a_verdict_on_one_file_does_not_hold_for_the_next(gpu):
    good, sound = cjpeg(PICTURE), cjpeg(PICTURE, "-progressive")
    short = good[: len(good) // 2] + b"\xff\xd9"
    with Daemon("--devices=cuda:0", "--streams=1") as daemon:
        assert daemon.request("PUT", "/v1/collections/a/images/b", sound).status == 201
        assert daemon.op("absdiff", short, other=short).status == 422
        assert daemon.op("absdiff", good, reference="a/b").routes()["decode"] == "gpu"


def test_what_the_gpu_writes(gpu):
    assert unchanged(gpu, ROCKET).routes() == {"decode": "gpu", "encode": "gpu"}
    assert unchanged(gpu, ROCKET, compression="small").routes()["encode"] == "cpu"
    assert unchanged(gpu, ROCKET, format="jpeg").routes()["encode"] == "gpu"


@pytest.mark.parametrize("quality", [1, 50, 85, 100])
@pytest.mark.parametrize("grey", [False, True])
def test_the_gpu_writes_libjpeg_s_bytes(gpu, quality, grey):
    for height, width in ((208, 208), (201, 233), (216, 215), (210, 200), (33, 1301), (1300, 39)):
        image = np.tile(PICTURE[..., 0] if grey else PICTURE, (6, 4) if grey else (6, 4, 1))
        image = image[:height, :width].copy()
        image[:20] = noise(image[:20].shape)
        reply = unchanged(gpu, npy(image), format="jpeg", quality=quality)
        assert reply.routes()["encode"] == "gpu"
        assert reply.body == cjpeg(image, "-baseline", "-quality", quality), (height, width)


@pytest.mark.parametrize("dtype", ["uint8", "uint16"])
@pytest.mark.parametrize("channels", [(), (2,), (3,), (4,)])
def test_jpeg_of_noise_is_the_same_on_both_back_ends(cpu, gpu, dtype, channels):
    file = png(noise((203, 205, *channels), dtype))
    on_cpu, on_gpu = (unchanged(each, file, format="jpeg", quality=100) for each in (cpu, gpu))
    assert on_cpu.status == 200 and on_cpu.body == on_gpu.body


def test_png_runs_of_every_length(gpu):
    lengths = np.arange(1, 800)
    row = np.repeat(noise(len(lengths)), lengths)
    for image in (row[None], row[: 500 * 600].reshape(500, 600), np.zeros((700, 900), np.uint8)):
        assert_sound_png(unchanged(gpu, npy(image)), image)


def test_png_codes_that_need_limiting(gpu):
    """Counts that grow as Fibonacci's numbers do would give codes of over 15 bits."""
    counts = np.rint(1.62 ** np.arange(22)).astype(int)
    row = np.random.default_rng(0).permutation(np.repeat(np.arange(22, dtype=np.uint8), counts))
    assert_sound_png(unchanged(gpu, npy(row[None])), row[None])


def test_png_of_noise_barely_grows(gpu):
    image = noise((300, 300, 3))
    assert len(unchanged(gpu, png(image)).body) < 1.01 * image.size


@pytest.mark.parametrize("name", ["photograph", "eroded", "mask", "screenshot"])
def test_png_sizes(gpu, name):
    photograph = decoded(ROCKET)
    image = photograph if name == "photograph" else pictures.derived(photograph)[name]
    reply = unchanged(gpu, npy(image))
    assert_sound_png(reply, image)
    if name == "photograph":
        assert len(reply.body) < 1.05 * pictures.png_size(image, level=6)
    else:
        assert len(reply.body) < 1.1 * pictures.png_size(image)
