"""imaginary's routes. The sizes are those that imaginary 1d4e251 gave with bimg 1.1.7."""

import io
import json
import subprocess
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import urlencode

import numpy as np
import pytest
from PIL import Image, ImageOps

from tests.support.daemon import BIN, BOUNDARY, Daemon, multipart
from tests.support.profiles import display_p3

from .images import ROCKET, assert_same, decoded, noise, pixels, png, saved

KEY = "a-key/with+signs-0123456789"


@pytest.fixture(scope="module")
def server():
    with Daemon("--devices=cpu", "--imaginary=/imaginary") as daemon:
        yield daemon


def post(server, name, file=ROCKET, headers=None, prefix="/imaginary", **arguments):
    return server.request("POST", f"{prefix}/{name}?{urlencode(arguments)}", file, headers)


def preview(server, file, side=256, crop=False, first="autorotate", kind="jpeg", key="", **more):
    """As Nextcloud asks for it."""
    flags = {"stripmeta": "true", "type": kind, "norotation": "true", "quality": "80"}
    turning = {"operation": first, **({"params": {"type": kind}} if first == "convert" else {})}
    params = {"width": side, "height": side, **flags}
    sizing = {"operation": "smartcrop" if crop else "fit", "params": params}
    steps = [turning, sizing] if first else [sizing]
    return post(server, "pipeline", file, operations=json.dumps(steps), key=key, **more)


def described(reply):
    assert reply.status == 200, reply.body
    image = Image.open(io.BytesIO(reply.body))
    assert reply.headers["Content-Type"] == Image.MIME[image.format]
    assert (int(reply.headers["Image-Width"]), int(reply.headers["Image-Height"])) == image.size
    return image.format, *image.size


def assert_refused(reply, status, *words):
    assert (reply.status, reply.headers["Content-Type"]) == (status, "application/json"), reply.body
    assert reply.json().keys() == {"message", "status"} and reply.json()["status"] == status
    assert all(word in reply.json()["message"] for word in words), reply.body


@pytest.mark.parametrize(
    ("target", "expected"),
    [
        ("fit?width=256&height=256", ("JPEG", 256, 171)),
        ("fit?width=256&height=256&type=webp&unknown=1", ("WEBP", 256, 171)),
        ("fit?width=4096&height=4096", ("JPEG", 640, 427)),
        ("smartcrop?width=256&height=256", ("JPEG", 256, 256)),
        ("smartcrop?width=512&height=512", ("JPEG", 512, 512)),
        ("smartcrop?width=1024&height=1024", ("JPEG", 640, 427)),
        ("resize?width=300", ("JPEG", 300, 200)),
        ("resize?width=1000", ("JPEG", 640, 427)),
        ("resize?width=300&height=300", ("JPEG", 300, 300)),
        ("crop?width=300", ("JPEG", 300, 427)),
        ("thumbnail?width=100", ("JPEG", 100, 67)),
        ("enlarge?width=1000&height=1000", ("JPEG", 1000, 1000)),
        ("rotate?rotate=90", ("JPEG", 427, 640)),
        ("convert?type=png", ("PNG", 640, 427)),
        ("autorotate/", ("JPEG", 640, 427)),
    ],
)
def test_sizes_and_types(server, target, expected):
    assert described(server.request("POST", f"/imaginary/{target}", ROCKET)) == expected


def test_pixels(server):
    picture = noise((20, 30, 3))

    def after(name, file=picture, **arguments):
        return pixels(post(server, name, png(file), **arguments))

    assert_same(after("flip"), picture[:, ::-1])
    assert_same(after("flop"), picture[::-1])
    assert_same(after("rotate", rotate=90), np.rot90(picture, -1))
    assert_same(after("crop", width=10, gravity="east"), picture[:, 20:])
    assert_same(after("extract", top=2, left=3, areawidth=5, areaheight=7), picture[2:9, 3:8])
    assert_same(after("zoom", factor=1), picture.repeat(2, 0).repeat(2, 1))
    assert_same(after("resize", width=30, height=24), np.pad(picture, [(2, 2), (0, 0), (0, 0)]))
    assert_same(after("blur", sigma=2), pixels(server.op("blur", png(picture), sigma=2)))
    assert after("flip", colorspace="bw").ndim == 2
    for colour in [1, 2, 3], [0, 0, 0]:
        flat = after("flip", np.zeros((2, 2, 4), np.uint8), background=",".join(map(str, colour)))
        assert flat[0, 0].tolist() == colour
    assert after("flip", picture * np.uint16(257)).dtype == np.uint8


def test_nextclouds_previews(server):
    exif = Image.Exif()
    exif[0x112] = 6
    turned = saved(decoded(ROCKET)[:400, :600].transpose(1, 0, 2), "JPEG", exif=exif)
    reply = preview(server, turned, headers={"Expect": "100-Continue", "Accept-Encoding": "gzip"})
    assert described(reply) == ("JPEG", 256, 171)
    upright = ImageOps.exif_transpose(Image.open(io.BytesIO(turned))).resize((256, 171))
    assert np.abs(pixels(reply) - np.asarray(upright, float)).mean() < 4
    assert described(preview(server, ROCKET, crop=True, kind="webp")) == ("WEBP", 256, 256)
    small = noise((30, 50, 3))
    for kind, wanted in [("GIF", "png"), ("BMP", "jpeg"), ("TIFF", "jpeg"), ("WEBP", "jpeg")]:
        assert described(preview(server, saved(small, kind), kind=wanted)) == (
            wanted.upper(),
            50,
            30,
        )


def test_an_iphones_picture_is_upright(server, data):
    file = (data / "phones/iphone8_rotated.heic").read_bytes()
    assert described(preview(server, file, first=None)) == ("JPEG", 192, 256)


def test_a_stripped_profile_is_converted_first(server):
    file = saved(np.full((9, 9, 3), (200, 100, 100), np.uint8), "PNG", icc_profile=display_p3())
    reply = preview(server, file, kind="png")
    assert "icc_profile" not in Image.open(io.BytesIO(reply.body)).info
    assert pixels(reply)[0, 0].tolist() == pytest.approx([215, 93, 97], abs=2)


def test_a_form_info_and_health(server):
    headers = {"Content-Type": f"multipart/form-data; boundary={BOUNDARY}"}
    assert post(server, "info", multipart({"file": ROCKET}), headers).json() == {
        "width": 640,
        "height": 427,
        "type": "jpeg",
        "space": "srgb",
        "hasAlpha": False,
        "hasProfile": "icc_profile" in Image.open(io.BytesIO(ROCKET)).info,
        "channels": 3,
        "orientation": 1,
    }
    assert server.get("/imaginary/health").json()["uptime"] >= 0
    assert "imaginary" in server.get("/imaginary/").json()


def test_a_pipeline_may_ignore_a_failure(server):
    outside = {"rotate": 90, "areawidth": 900, "areaheight": 9, "type": "png"}
    steps = [
        {"operation": "extract", "params": outside},
        {"operation": "thumbnail", "params": {"width": 64}},
    ]
    assert_refused(post(server, "pipeline", operations=json.dumps(steps)), 400, "outside")
    steps[0]["ignore_failure"] = True
    assert described(post(server, "pipeline", operations=json.dumps(steps))) == ("JPEG", 64, 43)
    assert_refused(post(server, "pipeline", operations=json.dumps(steps * 6)), 400, "10")


def test_refusals(server):
    assert_refused(post(server, "fit", width=300), 400, "`height`")
    assert_refused(post(server, "fit", width="wide", height=3), 400, "`width`")
    assert_refused(post(server, "convert", type="avif"), 400, "`type`")
    assert_refused(post(server, "pipeline"), 400, "operations")
    assert_refused(
        post(server, "pipeline", operations='[{"operation":"info"}]'), 400, "no operation"
    )
    assert_refused(post(server, "flip", b""), 400, "no picture")
    assert_refused(post(server, "flip", ROCKET[:9000]), 400, "ends early")
    assert_refused(post(server, "flip", url=f"{server.url}/healthz"), 400, "opens no path or URL")
    assert_refused(
        server.request("POST", "/imaginary/flip?file=a.jpg", ROCKET), 400, "opens no path"
    )
    assert_refused(post(server, "watermarkimage", image=server.url), 400, "fetches no URL")
    assert_refused(post(server, "watermark", text="hello"), 400, "no text")
    assert_refused(post(server, "enlarge", width=60000, height=60000), 422, "max_pixels")
    assert_refused(post(server, "nothing"), 404)
    assert_refused(server.get("/imaginary/fit"), 405)
    for file, word in [(b"%PDF-1.7\n", "PDF"), (b'<svg width="100" height="50"/>', "SVG")]:
        assert_refused(preview(server, file, first="convert", kind="png"), 406, word)


def test_it_is_off_unless_asked_for(cpu):
    assert post(cpu, "flip").json()["code"] == "not_found"
    for prefix in ("imaginary", "on", "/v1", "/a b", "/*"):
        check = subprocess.run(
            [BIN / "smaltid", "--check", "--imaginary", prefix], capture_output=True, check=False
        )
        assert check.returncode == 2 and b"such as /imaginary" in check.stderr


def test_keys_at_the_root_and_never_in_the_log(tmp_path):
    (tmp_path / "keys").write_text(KEY)
    with Daemon("--devices=cpu", "--imaginary=/", f"--api-keys-file={tmp_path}/keys") as daemon:
        assert (
            preview(daemon, ROCKET, key=KEY, prefix="", headers={"Prefer": "respond-async"}).status
            == 200
        )
        assert post(daemon, "flip", headers={"API-Key": KEY}, prefix="").status == 200
        assert_refused(preview(daemon, ROCKET, prefix=""), 401, "needs a key")
        assert_refused(preview(daemon, ROCKET, key=KEY[1:], prefix=""), 401, "not known")
        assert_refused(daemon.get("/health"), 401)
        assert daemon.op("flip", ROCKET, key=KEY).json()["code"] == "unauthorized"
        assert daemon.get("/").headers["Content-Type"].startswith("text/html")
    assert '"route":"/pipeline"' in "".join(daemon.log)
    assert "0123456789" not in "".join(daemon.log)


def test_previews_wait_where_other_requests_are_refused():
    file = saved(noise((700, 700, 3)), "PNG", compress_level=0)
    flags = ["--devices=cpu", "--imaginary=/imaginary", "--max-queue=2", "--max-memory=12M"]
    with Daemon(*flags) as daemon, ThreadPoolExecutor(24) as pool:
        replies = list(pool.map(lambda _: preview(daemon, file, side=64), range(24)))
        assert {(reply.status, reply.body) for reply in replies} == {(200, replies[0].body)}
        assert daemon.op("flip", ROCKET).status == 200
