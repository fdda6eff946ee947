"""hash against PDQ's published values, and search against known views."""

import sqlite3
import uuid
from contextlib import closing

import cv2
import numpy as np
import pytest

from tests.support.daemon import SAMPLES, Daemon
from tests.support.mosaics import tar_of

from .images import COFFEE, assert_problem, decoded, noise, png, saved
from .libraries import dot
from .test_libraries import keeper  # noqa: F401

NAMES = ("astronaut.jpg", "coffee.png", "rocket.jpg", "recipes/good.jpg", "recipes/table.jpg")
PICTURES = {name: decoded((SAMPLES / name).read_bytes()) for name in NAMES}
PDQ_OF_COFFEE = (
    0x8C629E779A663698B9A33866C026726C21A679F61EB6E1F8C79BA7E23C8299E0  # by pdqhash 0.2.8
)


def hashed(daemon, file):
    result = daemon.op("hash", file).json()["result"]
    assert len(result["pdq"]) == 64
    return int(result["pdq"], 16), result["quality"]


@pytest.mark.parametrize("scale", [np.uint8(1), np.uint16(257)])
def test_the_hash_is_pdqs(daemon, scale):
    value, quality = hashed(daemon, png(decoded(COFFEE) * scale))
    assert (value ^ PDQ_OF_COFFEE).bit_count() <= 2 and quality == 100


def test_a_plain_or_tiny_picture_has_no_quality(daemon):
    assert hashed(daemon, png(np.full((50, 60), 200, np.uint8)))[1] == 0
    assert hashed(daemon, png(noise((4, 99)))) == (0, 0)


def stocked(daemon, files):
    name = uuid.uuid4().hex
    assert daemon.post(f"/v1/collections/{name}/images", tar_of(files)).status == 200
    return name


@pytest.fixture(scope="module")
def collection(cpu):
    return stocked(cpu, ((name, (SAMPLES / name).read_bytes()) for name in NAMES))


def search(daemon, collection, picture, **arguments):
    reply = daemon.op(
        "search", saved(picture, "JPEG", quality=60), collection=collection, **arguments
    )
    assert reply.status == 200, reply.body
    return reply.json()["result"]["matches"]


def seen(picture, corners, size):
    """Corners are those of the outermost pixels, as fractions."""
    corners = np.float32(corners * np.array(picture.shape[1::-1]))
    frame = np.float32([[0, 0], [size[0], 0], size, [0, size[1]]])
    view = cv2.getPerspectiveTransform(corners - 0.5, frame - 0.5)
    return cv2.warpPerspective(
        cv2.GaussianBlur(picture, (0, 0), 0.8), view, size, borderValue=(120, 90, 60)
    ), corners


VIEWS = {
    "crop": [[0.25, 0.25], [0.75, 0.25], [0.75, 0.75], [0.25, 0.75]],
    "turned and tilted": [[0.85, 0.2], [0.75, 0.85], [0.2, 0.9], [0.15, 0.15]],
    "a print on a table": [[-0.3, -0.15], [1.25, -0.3], [1.1, 1.2], [-0.15, 1.25]],
}


@pytest.mark.parametrize("view", VIEWS)
@pytest.mark.parametrize("name", ["astronaut.jpg", "coffee.png", "recipes/good.jpg"])
def test_a_view_is_found_and_placed(cpu, collection, name, view):
    picture = PICTURES[name]
    size = (600, 600 * len(picture) // picture.shape[1])
    query, corners = seen(picture, VIEWS[view], size[::-1] if "turned" in view else size)
    (match,) = search(cpu, collection, np.uint8(query * 0.8 + 20))
    assert match["key"] == name and match["inliers"] >= 12
    assert np.abs(match["corners"] - corners).max() < 0.02 * picture.shape[1]


@pytest.mark.parametrize("name", NAMES)
def test_a_copy_is_found_whole(cpu, collection, name):
    height, width = PICTURES[name].shape[:2]
    best = search(cpu, collection, PICTURES[name])[0]
    assert best["key"] == name and best["distance"] <= 12
    assert (
        np.abs(
            np.subtract(best["corners"], [[0, 0], [width, 0], [width, height], [0, height]])
        ).max()
        < 3
    )


def test_what_is_not_there_has_no_match(cpu, collection):
    cat = decoded((SAMPLES / "cat.jpg").read_bytes())
    for picture in cat, noise((200, 200)), np.zeros((99, 99), np.uint8), noise((1, 1)):
        assert search(cpu, collection, picture) == []


def test_a_watermark_is_no_match(cpu):
    def stamped(name):
        picture = cv2.resize(decoded((SAMPLES / name).read_bytes()), (600, 400))
        return cv2.putText(picture, "(c) Jane Doe Studio", (270, 380), 0, 1, (255, 255, 255), 2)

    name = stocked(cpu, [(each, png(stamped(each))) for each in ("rocket.jpg", "coffee.png")])
    assert (
        search(cpu, name, stamped("cat.jpg")) == search(cpu, name, stamped("astronaut.jpg")) == []
    )
    assert [match["key"] for match in search(cpu, name, stamped("coffee.png"))] == ["coffee.png"]


def test_the_best_come_first_and_changes_show_at_once(daemon):
    whole = cv2.resize(PICTURES["astronaut.jpg"], (128, 128), interpolation=cv2.INTER_AREA)
    name = stocked(
        daemon,
        [("a part", png(whole[:90])), ('"whole"', png(whole)), ("noise", png(noise((30, 30))))],
    )
    assert [match["key"] for match in search(daemon, name, whole)] == ['"whole"', "a part"]
    assert len(search(daemon, name, whole, limit=1)) == 1
    daemon.request("DELETE", f"/v1/collections/{name}/images/%22whole%22")
    assert [match["key"] for match in search(daemon, name, whole)] == ["a part"]


def test_pictures_are_found_in_every_segment_as_they_come_and_go(keeper):  # noqa: F811
    def blobs(seed):
        return cv2.resize(noise((12, 12), seed=seed), (96, 96), interpolation=cv2.INTER_CUBIC)

    def found(*seeds):
        return [[match["key"] for match in search(keeper, name, blobs(seed))] for seed in seeds]

    filling = [(str(i), dot(1)) for i in range(1024)]
    name = stocked(keeper, [("first", png(blobs(1))), *filling, ("last", png(blobs(2)))])
    images = f"/v1/collections/{name}/images"
    assert found(1, 2, 3) == [["first"], ["last"], []]
    keeper.request("PUT", f"{images}/last", png(blobs(3)))
    keeper.request("DELETE", f"{images}/first")
    assert found(1, 2, 3) == [[], [], ["last"]]
    keeper.post(images, tar_of([("in the gap", png(blobs(1))), ("beyond", png(blobs(2)))]))
    assert found(1, 2, 3) == [["in the gap"], ["beyond"], ["last"]]


def test_a_change_leaves_the_other_segments_cached(tmp_path):
    """The rest of the collection is damaged behind the daemon's back, so reading it would fail."""
    with Daemon("--devices=cpu", f"--data-dir={tmp_path}") as daemon:
        name = stocked(daemon, [(str(i), dot(1)) for i in range(1025)])
        assert search(daemon, name, PICTURES["coffee.png"]) == []
        with closing(sqlite3.connect(tmp_path / "smalti.db")) as database, database:
            assert database.execute("UPDATE images SET pdq = x'' WHERE segment = 0").rowcount
        daemon.request("PUT", f"/v1/collections/{name}/images/new", COFFEE)
        assert search(daemon, name, PICTURES["coffee.png"])[0]["key"] == "new"


def test_it_needs_a_collection_which_may_be_empty(cpu):
    assert_problem(cpu.op("search", COFFEE), 400, "missing_input", "collection")
    assert_problem(cpu.op("search", COFFEE, collection="nowhere"), 404, "not_found", "nowhere")
    cpu.request("PUT", f"/v1/collections/{(name := uuid.uuid4().hex)}")
    assert search(cpu, name, noise((40, 40))) == []
