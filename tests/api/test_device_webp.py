"""Lossy WebP from the GPU, read by libwebp and held to the files that libwebp writes."""

import io

import cv2
import numpy as np
import pytest
from PIL import Image

from tests.support.daemon import Daemon
from tests.support.profiles import display_p3
from tests.support.quality import beside_libwebp
from tests.web.browser import launch_chromium, started_playwright

from .images import COFFEE, ROCKET, assert_same, decoded, noise, npy, png, saved, unchanged

PICTURE = decoded(ROCKET)[60:201, 220:423]


def written(gpu, file, route="gpu", **arguments):
    reply = unchanged(gpu, file, format="webp", **arguments)
    assert reply.routes()["encode"] == route
    return reply.body


@pytest.mark.parametrize("quality", [20, 60, 85, 95])
def test_size_and_look_are_about_libwebps(gpu, quality):
    picture = decoded(COFFEE)[200:392, 300:556]
    size, look = beside_libwebp(picture, written(gpu, npy(picture), quality=quality), quality)
    assert size < 1.07 and abs(look) < 0.6


@pytest.mark.parametrize("size", [(65, 65), (17, 300), (300, 15), (1, 4100), (4100, 1)])
@pytest.mark.parametrize("quality", [1, 99])
def test_no_error_builds_up_from_block_to_block(gpu, size, quality):
    """It would, if the encoder predicted from other samples than the decoder does."""
    grey = cv2.resize(PICTURE[..., 1], size, interpolation=cv2.INTER_NEAREST)
    ours = written(gpu, npy(grey), quality=quality)
    theirs = saved(grey, "WEBP", quality=quality)
    own, peer = (cv2.PSNR(decoded(file)[..., 1], grey) for file in (ours, theirs))
    assert own > min(peer - 2, 46)


def alphas():
    y, x = np.mgrid[: PICTURE.shape[0], : PICTURE.shape[1]]
    disc = np.clip(255 * (60 - np.hypot(x - 100 + y / 3, y - 70)), 0, 255).astype(np.uint8)
    skewed = np.repeat(np.arange(17), np.rint(1.62 ** np.arange(17)).astype(int))
    skewed = np.random.default_rng(0).permutation(skewed)
    return {
        "cut-out": disc,
        "shadow": cv2.GaussianBlur(disc, (0, 0), 15),
        "noise": np.where(y < 16, noise(disc.shape), 0),
        "none": 0 * disc,
        "long codes": np.pad(skewed, (0, disc.size - len(skewed))).reshape(disc.shape),
    }


@pytest.mark.parametrize("kind", alphas())
def test_alpha_is_exact_and_small(gpu, kind):
    picture = np.dstack([PICTURE, alphas()[kind].astype(np.uint8)])
    file = written(gpu, png(picture))
    assert_same(decoded(file)[..., 3], picture[..., 3])
    assert len(file) < 1.25 * len(saved(picture, "WEBP", quality=85)) + 100


def test_hidden_colours_leave_no_trace_and_no_fringe(gpu):
    alpha = alphas()["cut-out"]
    pictures = [np.where(alpha[..., None], (250, 40, 90), hidden) for hidden in (0, PICTURE)]
    first, second = (written(gpu, png(np.dstack([p, alpha]).astype(np.uint8))) for p in pictures)
    assert first == second
    assert np.abs(decoded(first)[alpha > 0][:, :3] - np.array([250, 40, 90])).max() < 16


def test_chromium_shows_what_libwebp_reads(gpu):
    script = """async (bytes) => {
        const picture = await createImageBitmap(new Blob([new Uint8Array(bytes)]));
        const canvas = new OffscreenCanvas(picture.width, picture.height).getContext("2d");
        canvas.drawImage(picture, 0, 0);
        return canvas.getImageData(0, 0, picture.width, picture.height).data.join();
    }"""
    with started_playwright() as playwright:
        page = launch_chromium(playwright).new_page()
        for alpha in alphas()["none"] | 255, alphas()["cut-out"], alphas()["shadow"]:
            file = written(gpu, png(np.dstack([PICTURE, alpha])))
            shown = np.array(page.evaluate(script, list(file)).split(","), np.uint8)
            shown = shown.reshape(*alpha.shape, 4)
            assert_same(shown[..., 3], alpha)
            assert_same(shown[alpha == 255][:, :3], decoded(file)[alpha == 255][:, :3])


def test_an_opaque_picture_gets_no_alpha(gpu):
    assert decoded(written(gpu, png(np.dstack([PICTURE, PICTURE[..., 0] | 255])))).shape[2] == 3


def test_deep_samples_are_narrowed(gpu):
    assert written(gpu, png(PICTURE * np.uint16(257))) == written(gpu, png(PICTURE))


def test_the_profile_travels(gpu):
    profile = display_p3()
    picture = np.dstack([PICTURE, alphas()["shadow"]])
    reply = Image.open(io.BytesIO(written(gpu, saved(picture, "PNG", icc_profile=profile))))
    assert reply.info["icc_profile"] == profile
    assert_same(np.asarray(reply)[..., 3], picture[..., 3])


@pytest.mark.parametrize("level", [0, 128, 255])
def test_a_flat_picture_takes_few_bytes(gpu, level):
    file = written(gpu, npy(np.full((160, 320), level, np.uint8)))
    assert len(file) < 250 and np.abs(decoded(file).astype(int) - level).max() <= 1


def test_what_is_left_to_libwebp(cpu, gpu):
    cases = [
        (PICTURE, {"quality": 100}),
        (PICTURE, {"compression": "small"}),
        (PICTURE[:60, :60], {}),
        (np.dstack([PICTURE, np.resize(noise(77), PICTURE.shape[:2])]), {}),
        (noise((80, 80, 3)) // 128 * 255, {"quality": 99}),
    ]
    for picture, arguments in cases:
        file = png(picture)
        assert written(gpu, file, "cpu", **arguments) == written(cpu, file, "cpu", **arguments)


def test_a_job_without_room_for_the_encoder_is_written_by_libwebp(gpu):
    with Daemon("--devices=cuda:0", "--max-device-memory=12M") as small:
        assert decoded(written(small, COFFEE, "cpu")).shape == (400, 600, 3)
