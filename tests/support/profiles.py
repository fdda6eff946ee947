"""ICC profiles for tests and samples."""

import struct
from collections.abc import Iterable

WHITE = (0.9642, 1.0, 0.8249)


def fixed(numbers: Iterable[float]) -> bytes:
    return b"".join(struct.pack(">i", round(number * 65536)) for number in numbers)


def profile(space: bytes, name: str, tags: dict[bytes, bytes]) -> bytes:
    text = name.encode("utf-16-be")
    title = b"mluc" + struct.pack(">III4sII", 0, 1, 12, b"enUS", len(text), 28) + text
    tags = {b"desc": title, b"wtpt": b"XYZ " + bytes(4) + fixed(WHITE), **tags}
    start = 132 + 12 * len(tags)
    table = body = b""
    for tag, data in tags.items():
        table += tag + struct.pack(">II", start + len(body), len(data))
        body += data + bytes(-len(data) % 4)
    head = struct.pack(">III", start + len(body), 0, 0x4000000) + b"mntr" + space + b"XYZ "
    head = (head + bytes(12) + b"acsp").ljust(68, b"\0") + fixed(WHITE)
    return head.ljust(128, b"\0") + struct.pack(">I", len(tags)) + table + body


def display_p3() -> bytes:
    curve = b"para" + struct.pack(">IHH", 0, 3, 0)
    curve += fixed([2.4, 1 / 1.055, 0.055 / 1.055, 1 / 12.92, 0.04045])
    primaries = {
        b"r": (0.51512, 0.24120, -0.00105),
        b"g": (0.29198, 0.69225, 0.04189),
        b"b": (0.15710, 0.06657, 0.78407),
    }
    tags = {c + b"XYZ": b"XYZ " + bytes(4) + fixed(xyz) for c, xyz in primaries.items()}
    return profile(b"RGB ", "Display P3", tags | {c + b"TRC": curve for c in primaries})


def linear_grey() -> bytes:
    return profile(b"GRAY", "Linear grey", {b"kTRC": b"curv" + bytes(8)})
