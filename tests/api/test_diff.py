"""diff against pixelmatch's recorded counts and pictures, and scikit-image's SSIM."""

import csv
import hashlib
import json
from base64 import b64encode

import numpy as np
import pytest
from skimage.metrics import structural_similarity

from tests.support.profiles import display_p3

from .images import COFFEE, assert_problem, assert_same, decoded, noise, npy, pixels, png, saved

OLD = np.full((60, 90, 3), 200, np.uint8)
NEW = OLD.copy()
NEW[5:9, 10:20] = NEW[6:9, 24:26] = NEW[40:43, 70:75] = 0


def result(daemon, old=OLD, new=NEW, op="diff", **arguments):
    reply = daemon.op(op, png(old), other=png(new), format="json", **arguments)
    assert reply.status == 200, reply.body
    return reply.json()["result"]


def table(data, name):
    with open(data / "diff" / name) as file:
        rows = list(csv.DictReader(file, delimiter="\t"))
    return [
        ((data / "diff" / r["a"]).read_bytes(), (data / "diff" / r["b"]).read_bytes(), r)
        for r in rows
    ]


@pytest.mark.large
@pytest.mark.parametrize("version", ["5.3.0", "7.2.0"])
def test_counts_and_pictures_are_pixelmatchs(daemon, data, version):
    compared = 0
    for old, new, row in table(data, "expected.tsv"):
        options = json.loads(row["options"])
        checker = options.pop("checkerboard", True) and version == "7.2.0"
        reply = daemon.op(
            "diff",
            old,
            other=new,
            threshold=options.pop("threshold", 0.1),
            antialiasing="count" if options.pop("includeAA", False) else "ignore",
            background="checker" if checker else "white",
        )
        assert json.loads(reply.headers["Smalti-Result"])["changed"] == int(
            row[f"count_{version}"]
        ), row
        if not options:  # the rest choose other colours
            overlay = np.pad(pixels(reply), [(0, 0), (0, 0), (0, 1)], constant_values=255)
            assert hashlib.sha256(overlay).hexdigest()[:16] == row[f"sha256_{version}"], row
            compared += 1
    assert compared > 40


@pytest.mark.large
def test_ssim_is_as_recorded(daemon, data):
    for old, new, row in table(data, "ssim.tsv"):
        ssim = daemon.op("diff", old, other=new, ssim=True, format="json").json()["result"]["ssim"]
        assert ssim == pytest.approx(float(row["ssim_gaussian"]), abs=1e-5), row


@pytest.mark.parametrize("part", [np.s_[:70, :83], np.s_[:11, :11], np.s_[:40, :30, 0]])
def test_ssim_is_scikit_images(daemon, part):
    old = decoded(COFFEE)[100:, 200:][part]
    new = old // 2 + noise(old.shape) // 8
    expected = structural_similarity(
        old,
        new,
        data_range=255,
        channel_axis=2 if old.ndim == 3 else None,
        gaussian_weights=True,
        sigma=1.5,
        use_sample_covariance=False,
    )
    assert result(daemon, old, new, ssim=True)["ssim"] == pytest.approx(expected, abs=1e-5)


def test_nearby_changes_make_one_region(daemon):
    found = result(daemon)
    assert (found["changed"], found["passed"], found["ssim"]) == (61, False, None)
    assert found["box"] == {"x": 10, "y": 5, "width": 65, "height": 38}
    assert [list(each.values()) for each in found["regions"]] == [
        [10, 5, 16, 4, 46],
        [70, 40, 5, 3, 15],
    ]


def test_only_the_largest_regions_are_listed(cpu):
    new = np.zeros((1200, 1200), np.uint8)
    new[::24, ::24] = new[-24, -24:-20] = 255
    found = result(cpu, 0 * new, new)
    assert (found["changed"], len(found["regions"])) == (2503, 1000)
    assert found["regions"][0] == {"x": 1176, "y": 1176, "width": 4, "height": 1, "changed": 4}


@pytest.mark.parametrize(
    ("limits", "passed"),
    [
        ({"max_changed": 61}, True),
        ({"max_changed": 60}, False),
        ({"max_fraction": 0.012}, True),
        ({"max_fraction": 0.011, "max_changed": 99}, False),
        ({"max_fraction": 1, "max_changed": 0}, False),
    ],
)
def test_the_smaller_limit_decides(cpu, limits, passed):
    assert result(cpu, **limits)["passed"] == passed


@pytest.mark.parametrize("op", ["diff", "absdiff"])
def test_rectangles_and_a_mask_are_left_out(daemon, op):
    mask = np.ones(OLD.shape[:2], np.uint8)
    mask[42:] = 0
    left_out = {"ignore": "-3,-3,15.2,99; 24,0,1,7", "mask": png(mask)}
    expected = (OLD != NEW)[..., 0] & (mask > 0)
    expected[:, :13] = expected[:7, 24] = False
    found = result(daemon, op=op, **left_out)
    assert found["changed"] == expected.sum()
    assert found["fraction"] == pytest.approx(expected.sum() / (42 * 77 - 7))
    reply = daemon.op(op, png(OLD), other=png(NEW), output="mask", **left_out)
    assert_same(pixels(reply), expected * np.uint8(255))


def test_what_is_left_out_does_not_lower_ssim(daemon):
    found = result(daemon, ignore="0,0,30,10;60,30,30,30", ssim=True)
    assert (found["passed"], found["box"], found["regions"], found["ssim"]) == (True, None, [], 1)


def test_rectangles_may_be_rows_of_json(cpu):
    body = {
        "image": b64encode(png(OLD)).decode(),
        "other": b64encode(png(NEW)).decode(),
        "ignore": [[0, 0, 1, 1], [60, 30, 30, 30]],
    }
    reply = cpu.request(
        "POST",
        "/v1/ops/diff?format=json",
        json.dumps(body).encode(),
        {"Content-Type": "application/json"},
    )
    assert reply.json()["result"]["changed"] == 46


@pytest.mark.parametrize(
    "text",
    ["1,2,3", "1,2,3,4,5", "1,2,-3,4", "a", "1,2,3,4;;", "0,0,1,1;" * 1001],
    ids=lambda text: text[:12],
)
def test_bad_rectangles_are_refused(cpu, text):
    assert_problem(
        cpu.op("diff", png(OLD), other=png(NEW), ignore=text), 400, "bad_parameter", "X,Y,W,H"
    )


def test_sizes_must_be_equal_or_padded(daemon):
    assert_problem(
        daemon.op("diff", png(OLD), other=png(OLD[:50])), 422, "mismatched_inputs", "sizes=pad"
    )
    assert result(daemon, OLD, OLD[:50], sizes="pad")["changed"] == 900


def test_layouts_and_profiles_make_no_difference(daemon):
    grey = noise((20, 30))
    assert result(daemon, grey, np.dstack([grey] * 3) * np.uint16(257), threshold=0)["passed"]
    picture = noise((20, 30, 3))
    reply = daemon.op(
        "diff",
        png(picture),
        other=saved(picture, "PNG", icc_profile=display_p3()),
        threshold=0,
        format="json",
    )
    assert reply.json()["result"]["passed"]


def test_a_single_pixel_has_no_ssim(daemon):
    found = result(daemon, OLD[:1, :1], 0 * OLD[:1, :1], ssim=True)
    assert (found["changed"], found["fraction"], found["ssim"]) == (1, 1, None)


def test_absdiffs_mask_sees_every_channel_and_nan(daemon):
    old = np.zeros((1, 4, 3), np.float32)
    new = old.copy()
    new[0, 0, 2], new[0, 1, 0], new[0, 2:, 1], old[0, 3, 1] = 0.6, 0.5, np.nan, np.nan
    reply = daemon.op("absdiff", npy(old), other=npy(new), threshold=0.5, output="mask")
    assert pixels(reply).tolist() == [[255, 0, 255, 0]]
