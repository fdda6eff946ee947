"""Collections in SQLite and PostgreSQL, and their pictures as references."""

import hashlib
import json
import subprocess
import uuid
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import quote

import cv2
import numpy as np
import pytest
from PIL import Image

from tests.support.daemon import Daemon, multipart
from tests.support.mosaics import tar_of
from tests.support.profiles import display_p3

from .images import assert_problem, assert_same, noise, npy, pixels, png, saved
from .jobs import result, submit
from .libraries import dot
from .test_libraries import MULTIPART, keeper  # noqa: F401


@pytest.fixture
def name():
    return uuid.uuid4().hex


@pytest.fixture
def path(name):
    return f"/v1/collections/{name}"


@pytest.fixture
def server(keeper):  # noqa: F811
    return keeper


def put(daemon, path, key, file, **headers):
    headers = {name.replace("_", "-"): value for name, value in headers.items()}
    return daemon.request("PUT", f"{path}/images/{quote(key)}", file, headers)


def keys(daemon, path, query=""):
    return [image["key"] for image in daemon.get(f"{path}/images{query}").json()["images"]]


def test_a_collection_is_made_listed_and_deleted(server, name, path):
    assert_problem(server.get(path), 404, "not_found", "no collection")
    assert [server.request("PUT", path).status for _ in range(2)] == [201, 200]
    assert {"name": name, "images": 0} in server.get("/v1/collections").json()["collections"]
    put(server, path, "a", dot(1))
    assert server.get(path).json() == {"name": name, "images": 1}
    assert [server.request("DELETE", path).status for _ in range(2)] == [204, 404]
    assert_problem(server.get(f"{path}/images/a"), 404, "not_found")


@pytest.mark.parametrize(
    "key", ["a/b/c.png", "../x", "./x", "/x/", "é '\";<b>%41?", "k" * 500], ids=lambda key: key[:9]
)
def test_a_key_is_only_a_name(server, path, key):
    file, target = saved(noise((9, 7, 3)), "JPEG") + b"trailing", f"{path}/images/{quote(key)}"
    etag = f'"{hashlib.sha256(file).hexdigest()}"'
    stored, fetched = put(server, path, key, file), server.get(target)
    assert (stored.status, stored.headers["ETag"], fetched.headers["ETag"]) == (201, etag, etag)
    assert stored.json() == {"key": key, "size": len(file), "width": 7, "height": 9, "etag": etag}
    assert (fetched.body, fetched.headers["Content-Type"]) == (file, "image/jpeg")
    assert keys(server, path) == [key]
    assert [server.request("DELETE", target).status for _ in range(2)] == [204, 404]
    assert server.get(path).json()["images"] == 0


@pytest.mark.parametrize(
    ("key", "file", "status"),
    [
        ("k" * 501, dot(1), 400),
        ("a\nb", dot(1), 400),
        ("a", b"", 400),
        ("a", b"no picture", 415),
        ("a", tar_of([("a", dot(1))]), 415),
        ("a", png(noise((40, 40)))[:500], 422),
    ],
    ids=["long key", "control", "empty", "text", "archive", "cut short"],
)
def test_what_cannot_be_stored_makes_nothing(server, path, key, file, status):
    assert put(server, path, key, file).status == status
    assert server.get(path).status == 404


def test_conditions(server, path):
    assert_problem(put(server, path, "a", dot(1), If_Match="*"), 412, "precondition_failed")
    first = put(server, path, "a", dot(1), If_None_Match="*").headers["ETag"]
    assert put(server, path, "a", dot(2), If_None_Match="*").status == 412
    assert (
        server.request("GET", f"{path}/images/a", None, {"If-None-Match": f'"x", {first}'}).status
        == 304
    )
    with ThreadPoolExecutor(4) as pool:
        rivals = pool.map(
            lambda level: put(server, path, "a", dot(level), If_Match=first).status, range(2, 6)
        )
    assert sorted(rivals) == [200, 412, 412, 412]
    assert server.request("DELETE", f"{path}/images/a", None, {"If-Match": first}).status == 412
    assert server.request("GET", f"{path}/images/a", None, {"If-None-Match": first}).status == 200


def test_many_are_added_under_their_names(server, path):
    put(server, path, "old.png", dot(1))
    put(server, path, "same.png", dot(2))
    files = [
        ("./old.png", dot(9)),
        ("./same.png", dot(2)),
        ("a/new.png", dot(2)),
        ("notes.txt", b"text"),
        ("k" * 600, dot(3)),
    ]
    counts = server.post(f"{path}/images", tar_of(files)).json()
    skipped = {each["name"][:9]: each["code"] for each in counts.pop("skipped")}
    assert skipped == {"notes.txt": "unsupported_format", "k" * 9: "bad_parameter"}
    assert counts == {"added": 1, "replaced": 1, "duplicates": 1, "images": 3}
    assert server.get(f"{path}/images/old.png").body == dot(9)
    job = submit(server, f"{path}/images", tar_of([("later.npy", npy(noise((3, 3), "float32")))]))
    assert result(server, job).json()["images"] == 4
    assert_problem(server.post(f"{path}/images", dot(1)), 415, "unsupported_format", "PUT")


def test_a_parts_name_is_read_as_browsers_and_curl_write_it(cpu, path):
    part = r'images=@-;filename="a \"b\" 100%41.png"'
    command = ["curl", "-fsS", "-F", part, f"{cpu.url}{path}/images"]
    subprocess.run(command, input=dot(1), check=True, capture_output=True)
    body = multipart({"x": dot(1)}).replace(b'filename="x.bin"', b"filename*=UTF-8''c%2522.png")
    cpu.request("POST", f"{path}/images", body, MULTIPART)
    assert keys(cpu, path) == ['a "b" 100%41.png', "c%22.png"]


def test_a_picture_may_take_most_of_max_memory(path):
    def blank(side):
        return png(np.zeros((side, side, 3), np.uint8))

    with Daemon("--devices=cpu", "--max-memory=100M") as daemon:
        files = [("a", blank(3000)), ("b", blank(3000)), ("too large", blank(6000))]
        counts = daemon.post(f"{path}/images", tar_of(files)).json()
        assert counts["added"] == 2 and "max_memory" in counts["skipped"][0]["reason"]
        assert daemon.metrics()["memory_uploads_bytes"] == 0


def test_an_upload_is_added_whole_or_not_at_all(server, path):
    cut = tar_of((f"{i}.png", png(noise((40, 40), seed=i))) for i in range(9))[:9000]
    body = multipart({"good.png": dot(1), "archive": cut})
    assert server.request("POST", f"{path}/images", body, MULTIPART).status == 422
    assert server.get(path).status == 404


def test_no_picture_of_an_upload_replaces_another(server, path):
    assert_problem(
        server.post(f"{path}/images", tar_of([("a", dot(1)), ("a", dot(2))])),
        400,
        "bad_parameter",
        "named `a`",
    )
    assert server.get(path).status == 404
    years = {f"{year}/photos.tar": tar_of([("a", dot(year % 256))]) for year in (2020, 2021)}
    assert (
        server.request("POST", f"{path}/images", multipart(years), MULTIPART).json()["added"] == 2
    )
    assert keys(server, path) == ["2020/a", "2021/a"]


def test_keys_are_listed_in_pages_and_by_prefix(server, path):
    names = ["B", "a", "a%", "a/1", "a/2", "a/3", "a0", "é"]
    server.post(f"{path}/images", tar_of((name, dot(1)) for name in reversed(names)))
    assert keys(server, path) == names
    assert keys(server, path, "?prefix=a%25") == ["a%"]
    page = server.get(f"{path}/images?prefix=a/&limit=2").json()
    last = server.get(f"{path}/images?prefix=a/&limit=2&after={page['next']}").json()
    assert [image["key"] for image in page["images"] + last["images"]] == ["a/1", "a/2", "a/3"]
    assert last["next"] is None


def test_a_reference_stands_for_other_in_every_operation(cpu, name, path):
    image, other = png(noise((40, 50, 3))), png(noise((40, 50, 3), seed=1))
    put(cpu, path, "a/b", other)
    needs = {
        "regions": {"measure": True},
        "normalize": {"method": "match"},
        "align": {"on_failure": "keep"},
    }
    ops = [
        op
        for op in cpu.get("/v1/ops").json()["ops"]
        if "other" in (each["name"] for each in op["inputs"])
    ]
    assert len(ops) >= 9
    for op in ops:
        assert op["parameters"][-1]["name"] == "reference"
        arguments = {"format": "json", "embed": "png", **needs.get(op["name"], {})}
        sent, referred = (
            cpu.op(op["name"], image, **way, **arguments)
            for way in ({"other": other}, {"reference": f"{name}/a/b"})
        )
        assert (referred.status, referred.body) == (200, sent.body), op["name"]


@pytest.mark.parametrize("kind", ["PNG", "JPEG", "TIFF", "CMYK", "P3"])
def test_cached_pixels_are_those_of_the_file_that_is_there_now(daemon, name, path, kind):
    def file(seed):
        picture = cv2.resize(noise((2, 2, 3), seed=seed), (200, 160))
        if kind == "CMYK":
            return saved(Image.fromarray(picture).convert("CMYK"), "JPEG")
        return (
            saved(picture, "JPEG", icc_profile=display_p3())
            if kind == "P3"
            else saved(picture, kind)
        )

    image = saved(noise((160, 200, 3)), "BMP")
    for seed in 1, 2:
        put(daemon, path, "golden", file(seed))
        expected = pixels(daemon.op("absdiff", image, other=file(seed)))
        for _ in range(3):
            assert_same(pixels(daemon.op("absdiff", image, reference=f"{name}/golden")), expected)


def test_a_references_keypoints_are_cached_for_each_setting(daemon, name, path):
    def cached():
        return daemon.devices()[0]["memory"]["cached"]

    for seed in 11, 12:
        scene = cv2.resize(noise((10, 10), seed=seed), (64, 64), interpolation=cv2.INTER_CUBIC)
        image, other = png(scene[4:, 6:]), png(scene)
        put(daemon, path, "scene", other)
        daemon.op("absdiff", other, reference=f"{name}/scene")
        for most in 20, 9:
            settings = {"detector": "sift", "max_keypoints": most}
            expected = daemon.op("match", image, other=other, **settings).json()["result"]
            assert expected["keypoints"][1] == most and expected["count"] > 0
            before = cached()
            for _ in range(2):
                reply = daemon.op("match", image, reference=f"{name}/scene", **settings)
                assert reply.json()["result"] == expected
                assert cached() - before == 256 << 10


def test_steps_take_references(cpu, name, path):
    for level in 10, 40, 45:
        put(cpu, path, str(level), dot(level))
    steps = [
        {"op": "absdiff", "reference": f"{name}/10"},
        {"op": "absdiff"},
        {"op": "absdiff", "reference": f"{name}/10"},
        {"op": "combine", "mode": "min", "reference": f"{name}/45"},
    ]
    target = f"/v1/pipeline?reference={name}/40&steps={quote(json.dumps(steps))}"
    assert np.unique(pixels(cpu.request("POST", target, dot(100)))) == [40]
    assert np.unique(pixels(result(cpu, submit(cpu, target, dot(100))))) == [40]


def test_a_bad_reference_is_refused(cpu, name, path):
    put(cpu, path, "a", dot(1))
    assert_problem(
        cpu.op("diff", dot(1), reference=f"{name}/b"), 404, "not_found", "no picture `b`"
    )
    assert_problem(cpu.op("diff", dot(1), reference="nowhere/a"), 404, "not_found", "no collection")
    assert_problem(cpu.op("diff", dot(1), reference=name), 400, "bad_parameter", "COLLECTION/KEY")
    assert_problem(
        cpu.op("diff", dot(1), other=dot(1), reference=f"{name}/a"),
        400,
        "bad_parameter",
        "`other` or `reference`",
    )
    assert_problem(cpu.op("blur", dot(1), reference=f"{name}/a"), 400, "unknown_parameter")
    assert_problem(
        cpu.pipeline([{"op": "diff", "other": "image", "reference": f"{name}/a"}], dot(1)),
        400,
        "bad_parameter",
        "not both",
    )


def test_no_replica_serves_a_replaced_picture(postgres, name, path):
    flags = ("--devices=cpu", f"--database={postgres.new_database()}")
    with Daemon(*flags) as writer, Daemon(*flags) as reader:
        for seed in 1, 2:
            picture = png(cv2.resize(noise((30, 30), seed=seed), (150, 150)))
            put(writer, path, "a", picture)
            assert reader.op("diff", picture, reference=f"{name}/a", format="json").json()[
                "result"
            ]["passed"]
            assert (
                reader.op("search", picture, collection=name).json()["result"]["matches"][0][
                    "distance"
                ]
                == 0
            )
