"""Long requests, and asynchronous jobs, as a client sees them."""

import time

import numpy as np

from .images import noise, npy, png, saved

ASYNC = {"Prefer": "respond-async"}
SMALL = png(noise((8, 8)))
JPEG = saved(noise((26, 26, 3)).repeat(8, 0).repeat(8, 1), "JPEG")  # just large enough for a GPU
WIDE = npy(np.zeros((300, 4000), np.uint8))


def slow(iterations=1000):
    """With WIDE, a thousand would keep the CPU busy for many seconds."""
    return f"/v1/ops/open?element=ellipse&size=99&format=json&iterations={iterations}"


def wait_until(condition):
    deadline = time.monotonic() + 60
    while not (outcome := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.005)
    return outcome


def jobs_in(daemon):
    return sum(device["queued"] + device["running"] for device in daemon.devices())


def submit(daemon, target="/v1/ops/erode", body=SMALL, **headers):
    reply = daemon.request("POST", target, body, ASYNC | headers)
    assert reply.status == 202, reply.body
    assert reply.headers["Location"] == f"/v1/jobs/{reply.json()['id']}"
    return reply.headers["Location"]


def state(daemon, job):
    return daemon.get(job).json().get("state")


def result(daemon, job):
    wait_until(lambda: state(daemon, job) in ("done", "failed", "cancelled"))
    return daemon.get(f"{job}/result")


def under_way(daemon, job):
    wait_until(lambda: state(daemon, job) == "running" and jobs_in(daemon))
