"""Tile libraries, as a client sees them."""

import numpy as np

from .images import png

# As max_storage counts them: an empty library or collection, and a dot's pixels with its patches.
SET_BYTES, DOT_BYTES = 256, 3 * 2 * 2 + 3 * 204


def dot(level):
    return png(np.full((2, 2, 3), level, np.uint8))


def add(daemon, path, body, query="", headers=None):
    reply = daemon.request("POST", f"{path}/tiles{query}", body, headers)
    assert reply.status == 200, reply.body
    return reply.json()


def listed(daemon, path):
    return [(tile["id"], tile["name"]) for tile in daemon.get(f"{path}/tiles").json()["tiles"]]
