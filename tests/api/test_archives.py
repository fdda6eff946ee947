"""Archives as other programs write them, and ones that take long to read."""

import gzip
import io
import struct
import tarfile
import uuid
import zipfile
import zlib

import pytest

from tests.support.daemon import Daemon
from tests.support.mosaics import tar_of

from .images import assert_problem
from .libraries import add, dot, listed

ENCRYPTED, UTF8 = 1, 1 << 11


@pytest.fixture
def path():
    return f"/v1/libraries/{uuid.uuid4().hex}"


def entry(name, data, method=0, flags=0, extra=b""):
    """Its data are stored as they are, whatever the method claims."""
    sizes = (zlib.crc32(data), len(data), len(data), len(name), len(extra))
    return struct.pack("<5H3I2H", 20, flags, method, 0, 33, *sizes), name + extra, data


def zip_of(*entries):
    """zipfile can write neither the names nor the methods that are needed here."""
    files = directory = b""
    for header, name, data in entries:
        directory += b"PK\1\2\x14\0" + header + struct.pack("<10xI", len(files)) + name
        files += b"PK\3\4" + header + name + data
    end = struct.pack("<4x2H2I2x", len(entries), len(entries), len(directory), len(files))
    return files + directory + b"PK\5\6" + end


def test_names_in_cp437_are_read_as_zipfile_reads_them(cpu, path):
    names = ["Größe/café.png".encode("cp437"), bytes(range(128, 160)), bytes(range(224, 256))]
    archive = zip_of(*(entry(name, dot(i)) for i, name in enumerate(names)))
    add(cpu, path, archive)
    assert listed(cpu, path) == list(enumerate(zipfile.ZipFile(io.BytesIO(archive)).namelist(), 1))


def test_names_in_utf8_need_no_mark(cpu, path):
    name, stand_in = "été 日本.png", b"\x82t\x82 __.png"
    unicode_path = struct.pack("<2HBI", 0x7075, 5 + len(name.encode()), 1, zlib.crc32(stand_in))
    archive = zip_of(
        entry(name.encode(), dot(1), flags=UTF8),
        entry(name.encode(), dot(2)),
        entry(stand_in, dot(3), extra=unicode_path + name.encode()),
    )
    add(cpu, path, archive)
    assert listed(cpu, path) == [(1, name), (2, name), (3, name)]


@pytest.mark.parametrize(
    ("how", "word"),
    [
        ({"method": 9}, "Deflate64"),
        ({"method": 6}, "imploded"),
        ({"method": 96}, "96"),
        ({"flags": ENCRYPTED}, "encrypted"),
    ],
)
def test_files_that_cannot_be_unpacked(cpu, path, how, word):
    entries = [entry(b"a/", b""), entry(b"a/empty", b""), entry(b"a/b.png", dot(1), **how)]
    reply = cpu.request("POST", f"{path}/tiles", zip_of(*entries))
    assert_problem(reply, 415, "unsupported_format", word, "pack them again")
    assert cpu.get(path).status == 404
    assert_problem(
        cpu.op("mosaic", dot(1), tiles=zip_of(*entries)), 415, "unsupported_format", word
    )
    counts = add(cpu, path, zip_of(*entries, entry(b"c.png", dot(2))))
    assert counts["added"] == 1 and word in counts["skipped"][-1]["reason"]


def test_a_zip_whose_files_are_all_damaged(cpu, path):
    archive = zip_of(entry(b"a.png", dot(1) + b"tail")).replace(b"tail", b"fail")
    assert_problem(cpu.request("POST", f"{path}/tiles", archive), 422, "damaged_archive", "no file")


@pytest.mark.parametrize("method", [zipfile.ZIP_DEFLATED, zipfile.ZIP_BZIP2, zipfile.ZIP_LZMA])
def test_a_file_is_read_whole_and_checked(cpu, path, method):
    picture, packed = dot(1).ljust(1 << 20), io.BytesIO()
    with zipfile.ZipFile(packed, "w", method) as archive:
        archive.writestr("a.png", picture)
    assert add(cpu, path, packed.getvalue())["added"] == 1
    assert add(cpu, path, picture)["duplicates"] == 1
    wrong = packed.getvalue().replace(struct.pack("<I", zlib.crc32(picture)), b"oops")
    assert_problem(cpu.request("POST", f"{path}/tiles", wrong), 422, "damaged_archive")


def test_a_zip_s_directory_is_bounded_as_a_file_is():
    header, name, _ = entry(b"a" * 60_000 + b"/", b"")
    listing = (b"PK\1\2\x14\0" + header + bytes(14) + name) * 400
    first = b"PK\3\4" + header + name
    end = b"PK\5\6" + struct.pack("<4x2H2I2x", 400, 400, len(listing), len(first))
    with Daemon("--devices=cpu", "--max-body=1M") as daemon:
        reply = daemon.request("POST", "/v1/libraries/a/tiles", first + listing + end)
        assert_problem(reply, 413, "body_too_large", "list of files")


def header_of(kind, size=0):
    member = tarfile.TarInfo("a")
    member.type, member.size = kind, size
    return member.tobuf(tarfile.GNU_FORMAT)


@pytest.mark.parametrize(
    ("start", "filler", "count"),
    [
        (header_of(tarfile.DIRTYPE), header_of(tarfile.DIRTYPE) * 2000, 2000),
        (header_of(tarfile.REGTYPE, 1 << 33), bytes(1 << 20), 4000),
        (tar_of([("a", dot(1))]), bytes(1 << 20), 4000),
        (header_of(tarfile.DIRTYPE), b"", 2_000_000),
    ],
    ids=["folders", "too large a file", "zeros after the end", "empty streams"],
)
def test_unpacking_stops_at_the_deadline(start, filler, count):
    """The last stream is cut short, so reading it all would give a 422."""
    archive = gzip.compress(start) + (gzip.compress(filler) * count)[:-4]
    with Daemon("--devices=cpu", "--job-timeout=20ms") as daemon:
        reply = daemon.request("POST", "/v1/libraries/a/tiles", archive)
        assert_problem(reply, 504, "deadline_exceeded")
