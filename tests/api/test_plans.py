"""Requests whose memory or work is far larger than their size keep to the plan and the deadline."""

import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from tests.support.daemon import Daemon
from tests.support.mosaics import tar_of

from .images import assert_problem, noise, npy, png, unchanged
from .jobs import SMALL, jobs_in, wait_until
from .libraries import add, dot

pytestmark = pytest.mark.large
FLAT = png(np.full((1024, 1024, 3), 90, np.uint8))


def test_a_tiles_name_in_every_cell_counts_against_memory():
    def mosaic(side, name):
        step = {"op": "mosaic", "columns": side, "rows": side, "tile_size": 1, "cuts": 1}
        return daemon.pipeline([step], FLAT, tiles=tar_of([(name, dot(90))]), format="json")

    with Daemon("--devices=cpu", "--max-memory=450M") as daemon:
        assert mosaic(600, "a").status == 200
        for side in (600, 1024):
            assert_problem(mosaic(side, "\1" * 120), 413, "image_too_large", "max_memory")
        assert daemon.memory("VmHWM") < 450


def test_mosaics_whose_cells_compete_leave_a_stream_free():
    tiles = tar_of((f"{i}.npy", npy(noise((4, 4, 3), seed=i))) for i in range(2000))
    target = "/v1/ops/mosaic?library=a&columns=140&rows=100&max_uses=7&assign=optimal&cuts=1"
    with Daemon("--devices=cpu", "--streams=2") as daemon:
        add(daemon, "/v1/libraries/a", tiles)
        clients = [daemon.connect() for _ in range(2)]
        for client in clients:
            client.request("POST", f"{target}&format=json", FLAT)
        wait_until(lambda: jobs_in(daemon) == 2 and daemon.devices()[0]["running"])
        time.sleep(0.3)  # for the second to be decoded, and to ask for a stream
        assert unchanged(daemon, SMALL).status == 200
        assert daemon.devices()[0]["completed"] == 1
        for client in clients:
            client.close()


def test_an_element_of_many_runs_stops_at_the_deadline():
    """Left alone it would keep the only stream for half a minute."""
    pattern = ",".join(("10" * 128)[y % 2 :][:255] for y in range(255))
    image = png(np.zeros((4000, 6000), np.uint8))
    with (
        Daemon("--devices=cpu", "--streams=1", "--threads=1", "--timeout=2s") as daemon,
        ThreadPoolExecutor(1) as pool,
    ):
        reply = pool.submit(daemon.op, "erode", image, pattern=pattern).result(15)
        assert_problem(reply, 504, "deadline_exceeded")
        assert unchanged(daemon, SMALL).status == 200
