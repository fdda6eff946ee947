"""Archives of tiles, and the mosaic's costs by NumPy and scikit-image."""

import io
import tarfile
from collections.abc import Iterable
from itertools import pairwise

import numpy as np
from skimage.color import rgb2lab

from tests.support.pictures import Array


def tar_of(files: Iterable[tuple[str, bytes]]) -> bytes:
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w") as archive:
        for name, data in files:
            member = tarfile.TarInfo(name)
            member.size = len(data)
            archive.addfile(member, io.BytesIO(data))
    return packed.getvalue()


def patch_means(image: Array, across: int, down: int) -> Array:
    sums, count = image.astype(np.int64), np.ones((1, 1, 1), np.int64)
    for axis, patches in ((0, down), (1, across)):
        edges = np.arange(patches + 1) * image.shape[axis] // patches
        sums = np.add.reduceat(sums, edges[:-1], axis)
        sizes = [max(1, end - first) for first, end in pairwise(edges)]
        count = count * np.reshape(sizes, (-1, 1, 1) if axis == 0 else (1, -1, 1))
    return ((sums + count // 2) // count).astype(np.uint8)


def cell_patches(image: Array, columns: int, rows: int, cuts: int) -> Array:
    means = patch_means(image, columns * cuts, rows * cuts).reshape(rows, cuts, columns, cuts, 3)
    return means.transpose(0, 2, 1, 3, 4).reshape(-1, cuts, cuts, 3)


def tile_patches(tiles: Iterable[Array], cuts: int) -> Array:
    return np.array([patch_means(tile, cuts, cuts) for tile in tiles])


def costs(cells: Array, tiles: Array, metric: str = "lab") -> Array:
    """Of each tile for each cell, from their patches."""
    a, b = (np.rint(rgb2lab(x)) if metric == "lab" else x.astype(float) for x in (cells, tiles))
    if metric == "euclidean":
        roots = np.floor(np.sqrt(((a[:, None] - b) ** 2).sum(-1)))
        return np.asarray(roots.sum((2, 3)), np.int64)
    a, b = a.reshape(len(a), -1), b.reshape(len(b), -1)
    return np.asarray((a * a).sum(1)[:, None] + (b * b).sum(1) - 2 * a @ b.T, np.int64)
