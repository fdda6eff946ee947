"""ICC profiles for tests and samples."""

import itertools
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


P3_PRIMARIES = [
    (0.51512, 0.24120, -0.00105),
    (0.29198, 0.69225, 0.04189),
    (0.15710, 0.06657, 0.78407),
]


def with_matrix(name: str, primaries: list[tuple[float, float, float]], curve: bytes) -> bytes:
    channels = dict(zip((b"r", b"g", b"b"), primaries, strict=True))
    tags = {c + b"XYZ": b"XYZ " + bytes(4) + fixed(xyz) for c, xyz in channels.items()}
    return profile(b"RGB ", name, tags | {c + b"TRC": curve for c in channels})


def display_p3() -> bytes:
    curve = b"para" + struct.pack(">IHH", 0, 3, 0)
    curve += fixed([2.4, 1 / 1.055, 0.055 / 1.055, 1 / 12.92, 0.04045])
    return with_matrix("Display P3", P3_PRIMARIES, curve)


def adobe_rgb() -> bytes:
    primaries = [
        (0.60974, 0.31111, 0.01947),
        (0.20528, 0.62567, 0.06087),
        (0.14919, 0.06322, 0.74457),
    ]
    return with_matrix("Adobe RGB", primaries, b"curv" + struct.pack(">IIH", 0, 1, 563))


def tabulated_p3() -> bytes:
    """P3's primaries and a gamma of 2.2, as curves of 256 points and a table of its 8 corners."""
    curve = [round(65535 * (i / 255) ** 2.2) for i in range(256)]
    corners = [
        round(
            32768
            * max(0, sum(on * xyz[axis] for on, xyz in zip(corner, P3_PRIMARIES, strict=True)))
        )
        for corner in itertools.product((0, 1), repeat=3)
        for axis in range(3)
    ]
    numbers = [256, 2, *curve * 3, *corners, *[0, 65535] * 3]
    table = b"mft2" + bytes([0, 0, 0, 0, 3, 3, 2, 0]) + fixed([1, 0, 0, 0, 1, 0, 0, 0, 1])
    return profile(
        b"RGB ", "Tabulated", {b"A2B0": table + struct.pack(f">{len(numbers)}H", *numbers)}
    )


def linear_grey() -> bytes:
    return profile(b"GRAY", "Linear grey", {b"kTRC": b"curv" + bytes(8)})
