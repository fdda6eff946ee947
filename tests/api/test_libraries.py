"""Tile libraries in SQLite and PostgreSQL: what goes in, what comes out, and what survives."""

import base64
import gzip
import io
import json
import signal
import sqlite3
import tarfile
import unicodedata
import uuid
import zipfile
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path
from urllib.parse import quote

import cv2
import numpy as np
import pytest
from PIL import Image

from tests.support.daemon import BOUNDARY, Daemon, multipart
from tests.support.mosaics import tar_of

from .images import COFFEE, assert_problem, assert_same, decoded, noise, pixels, png, png_of, saved
from .libraries import add, dot, listed

MULTIPART = {"Content-Type": f"multipart/form-data; boundary={BOUNDARY}"}


@pytest.fixture(scope="module", params=["sqlite", "postgres"])
def keeper(request):
    """One daemon for each kind of store, for the tests that need no empty one."""
    if request.param == "sqlite":
        yield request.getfixturevalue("cpu")
        return
    url = request.getfixturevalue("postgres").new_database()
    with Daemon("--devices=cpu", f"--database={url}") as daemon:
        yield daemon


@pytest.fixture
def path():
    return f"/v1/libraries/{uuid.uuid4().hex}"


def zip_of(files, method=zipfile.ZIP_DEFLATED):
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w", method) as archive:
        for name, data in files:
            archive.writestr(name, data)
    return packed.getvalue()


def heavy(count, seed=0):
    """48 KiB for each tile."""
    return tar_of((str(i), png(noise((128, 128, 3), seed=seed + i))) for i in range(count))


def is_control(letter):
    directions = ("LRE", "RLE", "LRO", "RLO", "PDF", "LRI", "RLI", "FSI", "PDI")
    return (
        unicodedata.category(letter) in ("Cc", "Zl", "Zp")
        or unicodedata.bidirectional(letter) in directions
    )


def test_a_new_name_has_no_control_character(keeper, path):
    """Emoji and Persian need the joiners, which lie among the controls."""
    letters = [chr(code) for code in (*range(0x7E, 0x100), *range(0x2000, 0x2100), 0x3028, 0x1F385)]
    for letter in filter(is_control, letters):
        reply = keeper.request("PUT", f"{path}{quote(letter)}z")
        assert_problem(reply, 400, "bad_parameter", "control characters")
    reply = keeper.request("POST", f"{path}%C2%85/tiles", dot(1), {"Prefer": "respond-async"})
    assert_problem(reply, 400, "bad_parameter", "U+0085")
    harmless = "".join(letter for letter in letters if not is_control(letter))
    for start in range(0, len(harmless), 30):
        assert keeper.request("PUT", path + quote(harmless[start : start + 30])).status == 201


def test_a_library_s_life(keeper, path):
    name = path.rsplit("/", 1)[1]
    assert_problem(keeper.get(path), 404, "not_found", name)
    assert keeper.request("PUT", path).status == 201
    assert keeper.get(path).json() == {
        "name": name,
        "tile_size": 128,
        "tile_height": 128,
        "tiles": 0,
    }
    assert keeper.request("PUT", path, b'{"tile_size": 64}').json()["tile_size"] == 64
    assert add(keeper, path, dot(1), "?name=one") == {
        "added": 1,
        "duplicates": 0,
        "skipped": [],
        "tiles": 1,
    }
    assert {"name": name, "tile_size": 64, "tile_height": 64, "tiles": 1} in keeper.get(
        "/v1/libraries"
    ).json()["libraries"]
    assert (
        keeper.request("PUT", path).status
        == keeper.request("PUT", f"{path}?tile_size=64").status
        == 200
    )
    assert_problem(keeper.request("PUT", f"{path}?tile_size=32"), 409, "conflict", "64")
    assert keeper.request("DELETE", path).status == 204
    for method, target in (("GET", ""), ("DELETE", ""), ("GET", "/tiles"), ("GET", "/tiles/1")):
        assert_problem(keeper.request(method, path + target), 404, "not_found")
    assert add(keeper, path, dot(1))["tiles"] == 1


def test_ids_rise_and_equal_bytes_are_stored_once(keeper, path):
    counts = add(keeper, path, tar_of([("a", dot(1)), ("b", dot(1)), ("a", dot(2)), ("c", dot(3))]))
    assert (counts["added"], counts["duplicates"]) == (3, 1)
    assert keeper.request("DELETE", f"{path}/tiles/3").status == 204
    for target in ("3", "x", "-1", "9" * 30):
        assert_problem(keeper.request("DELETE", f"{path}/tiles/{target}"), 404, "not_found")
    assert add(keeper, path, tar_of([("d", dot(2)), ("c", dot(3))]))["tiles"] == 3
    assert listed(keeper, path) == [(1, "a"), (2, "a"), (4, "c")]


def test_pages(keeper, path):
    add(keeper, path, tar_of((str(i), dot(i)) for i in range(6)))
    pages = [keeper.get(f"{path}/tiles?limit=3&after={after}").json() for after in (0, 3)]
    assert [[tile["id"] for tile in page["tiles"]] for page in pages] == [[1, 2, 3], [4, 5, 6]]
    assert [page["next"] for page in pages] == [3, None]
    assert_problem(keeper.get(f"{path}/tiles?page=2"), 400, "unknown_parameter", "after", "limit")


@pytest.mark.parametrize("pack", [tar_of, zip_of, lambda files: gzip.compress(tar_of(files))])
def test_an_archive_of_a_real_folder(keeper, path, pack):
    colour = np.full((6, 6, 3), (200, 40, 90), np.uint8)
    images = {
        "holiday/grey.png": (png(colour[..., 0]), [200] * 3),
        "holiday/day 1/palette.png": (
            saved(Image.fromarray(colour).quantize(), "PNG"),
            [200, 40, 90],
        ),
        "holiday/été/日本.png": (png(np.dstack([colour, np.zeros((6, 6), np.uint8)])), [255] * 3),
        '../../<script>".png': (png(colour.astype(np.uint16) * 257), [200, 40, 90]),
    }
    rest = {
        "holiday/.DS_Store": b"\0\0\0\1Bud1",
        "__MACOSX/holiday/._grey.png": b"\0\5\x16\7",
        "holiday/short.png": COFFEE[:999],
        "holiday/empty.jpg": b"",
        "holiday/vast.png": png_of(100_000, 100_000, 8, 0, b""),
        "holiday/more.zip": zip_of([("a.png", dot(1))]),
    }
    counts = add(
        keeper, path, pack([*rest.items(), *((name, file) for name, (file, _) in images.items())])
    )
    assert [each["name"] for each in counts["skipped"] if each["reason"]] == list(rest)
    assert listed(keeper, path) == list(enumerate(images, 1))
    for id, (_, expected) in enumerate(images.values(), 1):
        assert pixels(keeper.get(f"{path}/tiles/{id}"))[3, 3].tolist() == expected


def test_odd_entries_of_a_tar(keeper, path):
    packed = io.BytesIO()
    with tarfile.open(
        fileobj=packed, mode="w", format=tarfile.GNU_FORMAT, encoding="latin-1"
    ) as archive:
        for name, kind in (
            ("folder", tarfile.DIRTYPE),
            ("link", tarfile.SYMTYPE),
            ("café.png", tarfile.REGTYPE),
        ):
            member = tarfile.TarInfo(name)
            member.type, member.linkname = kind, "target" * (kind == tarfile.SYMTYPE)
            member.size = len(dot(1)) * member.isfile()
            archive.addfile(member, io.BytesIO(dot(1)))
    assert [each["name"] for each in add(keeper, path, packed.getvalue())["skipped"]] == ["link"]
    assert listed(keeper, path) == [(1, "café.png")]


def test_unusual_archives(keeper, path):
    whole, remarked = tar_of([("P6 trip/a.png", dot(1))]), io.BytesIO(zip_of([("b", dot(2))]))
    with zipfile.ZipFile(remarked, "a") as archive:
        archive.comment = b"x" * 20_000
    in_pieces = gzip.compress(tar_of([("c", dot(3))])[:600]) + gzip.compress(
        tar_of([("c", dot(3))])[600:]
    )
    bodies = (whole, remarked.getvalue(), in_pieces + bytes(99), zip_of([]))
    assert [add(keeper, path, body)["added"] for body in bodies] == [1, 1, 1, 0]


def test_mistakes_in_a_form(keeper, path):
    for fields, *problem in (
        ({"tilesize": 9}, "unknown_parameter"),
        ({"tiles": "a.zip"}, "bad_parameter", "@"),
    ):
        reply = keeper.request("POST", f"{path}/tiles", multipart({"a": dot(1)}, fields), MULTIPART)
        assert_problem(reply, 400, *problem)
    reply = keeper.request("POST", f"{path}/tiles", multipart({"half": heavy(1)[:9999]}), MULTIPART)
    assert_problem(reply, 422, "damaged_archive", "half.bin")
    assert keeper.get(path).status == 404


def test_deleting_gives_the_disk_back(tmp_path, path):
    def used():
        files = (file for file in tmp_path.iterdir() if file.suffix != ".db-reserve")
        return sum(file.stat().st_size for file in files)

    with Daemon("--devices=cpu", f"--data-dir={tmp_path}") as daemon:
        add(daemon, path, heavy(200))
        assert 9e6 < used() < 12e6
        daemon.request("DELETE", path)
        assert used() < 1e6


def test_a_damaged_entry_of_a_zip_is_skipped(keeper, path):
    archive = zip_of([("a", dot(1) + b"tail"), ("b", dot(2))], zipfile.ZIP_STORED).replace(
        b"tail", b"fail"
    )
    counts = add(keeper, path, archive)
    assert (counts["added"], [each["name"] for each in counts["skipped"]]) == (1, ["a"])


def test_many_parts_and_json(keeper, path):
    files = {f"f{i}": b"P5 1 1 255 \0" + str(i).encode() for i in range(5000)}
    body = multipart(
        {**files, "zip": zip_of([("z", COFFEE)]), "text": gzip.compress(b"hello")},
        {"tile_size": 20},
    )
    counts = add(keeper, path, body, headers=MULTIPART)
    assert (counts["added"], [each["name"] for each in counts["skipped"]]) == (5001, ["text.bin"])
    assert keeper.get(f"{path}/tiles/5001?format=json").json() == {
        "id": 5001,
        "name": "z",
        "size": 20,
        "height": 20,
    }
    body = json.dumps({"tiles": [base64.b64encode(dot(i)).decode() for i in (1, 2)]}).encode()
    assert add(keeper, path, body)["added"] == 2


@pytest.mark.parametrize("way", ["whole", "chunked", "multipart"])
def test_a_large_upload_is_spooled_past_max_body(path, way):
    archive = heavy(200)
    with Daemon("--devices=cpu", "--max-body=1M") as daemon:
        body = {
            "whole": archive,
            "chunked": iter([archive]),
            "multipart": multipart({"tiles": archive}),
        }[way]
        assert (
            add(daemon, path, body, headers=MULTIPART if way == "multipart" else None)["added"]
            == 200
        )
        assert_same(pixels(daemon.get(f"{path}/tiles/200")), noise((128, 128, 3), seed=199))


def test_limits_of_an_upload(path):
    with Daemon("--devices=cpu", "--max-body=100K", "--max-archive=1M") as daemon:
        for body in (heavy(30), zip_of([("zeros", bytes(2 << 20))]), COFFEE):
            assert_problem(
                daemon.request("POST", f"{path}/tiles", body), 413, "body_too_large", "max_"
            )
        assert "max_body" in add(daemon, path, zip_of([("big", COFFEE)]))["skipped"][0]["reason"]


@pytest.mark.parametrize(("kind", "orientation"), [("PNG", 1), ("JPEG", 1), ("JPEG", 6)])
def test_a_tile_is_the_upright_centre_square(keeper, path, kind, orientation):
    exif = Image.Exif()
    exif[0x112] = orientation
    file = saved(decoded(COFFEE), kind, exif=exif, quality=95)
    add(keeper, path, file, "?tile_size=24")
    square = np.rot90(decoded(file)[:, 100:500], -1 if orientation == 6 else 0)
    error = cv2.absdiff(
        pixels(keeper.get(f"{path}/tiles/1")),
        cv2.resize(square, (24, 24), interpolation=cv2.INTER_AREA),
    )
    assert error.max() <= 1 if kind == "PNG" else error.mean() < 1.5
    assert keeper.get(f"{path}/tiles/1?format=jpeg").headers["Content-Type"] == "image/jpeg"


def test_an_oblong_library_keeps_the_middle_in_its_proportions(keeper, path):
    add(keeper, path, png(decoded(COFFEE)), "?tile_size=20x40")
    small = noise((10, 9, 3))
    add(keeper, path, png(small))
    middle = cv2.resize(decoded(COFFEE)[:, 200:400], (20, 40), interpolation=cv2.INTER_AREA)
    assert cv2.absdiff(pixels(keeper.get(f"{path}/tiles/1")), middle).max() <= 1
    assert_same(pixels(keeper.get(f"{path}/tiles/2")), small[:, 2:7])
    tiles, library = keeper.get(f"{path}/tiles").json()["tiles"], keeper.get(path).json()
    assert [(tile["size"], tile["height"]) for tile in tiles] == [(20, 40), (5, 10)]
    assert (library["tile_size"], library["tile_height"]) == (20, 40)
    assert_problem(keeper.request("PUT", f"{path}?tile_size=20"), 409, "conflict", "=20x40;")


def test_a_refused_upload_adds_nothing(keeper, path):
    add(keeper, path, dot(1))
    files = [(str(i), png(noise((40, 40, 3), seed=i))) for i in range(300)]
    for body, *problem in (
        (tar_of(files)[:-20_000], 422, "damaged_archive"),
        (zip_of(files)[:-20_000], 422, "damaged_archive"),
        (gzip.compress(tar_of(files))[:-20_000], 422, "damaged_archive"),
        (gzip.compress(tar_of(files), 0).replace(b"IEND", b"IENE", 1), 422, "damaged_archive"),
        (tar_of([("a", dot(2)), ("b", dot(3))])[:1024], 422, "damaged_archive"),
        (COFFEE[:999], 422, "damaged_image"),
        (b"%PDF-1.7", 415, "unsupported_format", "PDF", "zip"),
        (b"", 400, "missing_input"),
    ):
        assert_problem(keeper.request("POST", f"{path}/tiles", body), *problem)
    assert keeper.get(path).json()["tiles"] == 1


def test_names_stay_text(keeper):
    for name in ("'; DROP TABLE tiles; --", "Été <b> 100%"):
        assert add(keeper, f"/v1/libraries/{quote(name)}", dot(1))["tiles"] == 1
        assert keeper.get(f"/v1/libraries/{quote(name)}").json()["name"] == name
        assert keeper.op("mosaic", dot(1), library=name, columns=1).status == 200
    for name in ("..", "a%0Ab", "%E9", "n" * 129, "n" * 999):
        assert_problem(keeper.request("PUT", f"/v1/libraries/{name}"), 400, "bad_parameter")


def test_acknowledged_tiles_survive_a_kill(store, path):
    if store.startswith("--data-dir="):
        store += "/in/a/new/folder"
    flags = ("--devices=cpu", store)
    with Daemon(*flags) as daemon, ThreadPoolExecutor(1) as pool:
        pool.submit(add, daemon, path + "2", heavy(300))
        for level in range(20):
            add(daemon, path, dot(level))
        daemon.expected_status = -signal.SIGKILL
        daemon.process.kill()
    with Daemon(*flags) as daemon:
        assert [pixels(daemon.get(f"{path}/tiles/{id}"))[0, 0, 0] for id in range(1, 21)] == list(
            range(20)
        )
        assert daemon.get(path + "2").json().get("tiles") in (None, 300)
    if store.startswith("--data-dir="):
        left = sorted(file.name for file in Path(store.removeprefix("--data-dir=")).iterdir())
        assert left == [
            "jobs.db",
            "jobs.db-reserve",
            "jobs.db-runners",
            "smalti.db",
            "smalti.db-reserve",
        ]


@pytest.mark.parametrize("count", [50, 200], ids=["in the database", "in the spool"])
def test_a_full_disk_leaves_the_library_whole(tmp_path, path, count):
    with Daemon(
        "--devices=cpu", f"--data-dir={tmp_path}", wrapper=["prlimit", "--fsize=1500000"]
    ) as daemon:
        add(daemon, path, heavy(3))
        assert_problem(
            daemon.request("POST", f"{path}/tiles", heavy(count, 9)),
            507,
            "storage_full",
            "disk is full",
        )
        assert add(daemon, path, dot(1))["tiles"] == 4
        assert daemon.op("mosaic", COFFEE, library=path.rsplit("/", 1)[1], columns=4).status == 200
    with closing(sqlite3.connect(tmp_path / "smalti.db")) as database:
        assert database.execute("PRAGMA integrity_check").fetchall() == [("ok",)]


@pytest.fixture
def drawer(store, device):
    with Daemon(f"--devices={device}", store) as daemon:
        yield daemon


def test_a_mosaic_sees_one_library_while_tiles_come_and_go(drawer, path):
    """Tile n has level n, and the library always holds a few with ids in a row."""
    add(drawer, path, tar_of((str(level), dot(level)) for level in (1, 2, 3)))
    ramp = png(np.arange(64, dtype=np.uint8)[None])

    def churn():
        for level in range(4, 40):
            add(drawer, path, dot(level), f"?name={level}")
            assert drawer.request("DELETE", f"{path}/tiles/{level - 3}").status == 204

    def check():
        arguments = {"tile_size": 1, "cuts": 1, "metric": "rgb", "embed": "png"}
        reply = drawer.op("mosaic", ramp, library=path.rsplit("/", 1)[1], **arguments).json()
        ids = [cell["tile"] for cell in reply["result"]["cells"]]
        assert ids == np.clip(range(64), ids[0], ids[-1]).tolist() and ids[-1] - ids[0] in (2, 3)
        assert (
            decoded(base64.b64decode(reply["image"]["url"].split(",")[1]))[0, :, 0].tolist() == ids
        )
        return ids[0]

    def watch():
        while not churning.done():
            check()

    with ThreadPoolExecutor(4) as pool:
        churning = pool.submit(churn)
        for each in [churning, *(pool.submit(watch) for _ in range(3))]:
            each.result()
    assert check() == 37


def test_features_are_cached_under_a_cap(store, device):
    def cached(name, **arguments):
        assert daemon.op("mosaic", dot(1), library=name, columns=1, **arguments).status == 200
        return daemon.devices()[0]["memory"]["cached"]

    with Daemon(f"--devices={device}", store, "--library-cache=15000") as daemon:
        for name in "abc":
            add(daemon, f"/v1/libraries/{name}", tar_of((str(i), dot(i)) for i in range(100)))
        assert [cached(name) for name in "aabc"] == [6800, 6800, 13600, 13600]
        assert cached("a", cuts=8) <= 15000
        daemon.request("DELETE", "/v1/libraries/c")
        add(daemon, "/v1/libraries/c", dot(77))
        assert pixels(daemon.op("mosaic", dot(1), library="c", columns=1)).max() == 77


def test_without_a_home_everything_else_works():
    with Daemon("--devices=cpu", env={"XDG_DATA_HOME": "/dev/null"}) as daemon:
        assert_problem(daemon.get("/v1/libraries"), 503, "storage_failed", "data_dir")
        assert daemon.op("mosaic", dot(1), tiles=dot(2), columns=1).status == 200
