"""Clients that keep a proxy busy, check each answer, and note what was acknowledged."""

import http.client
import io
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import cv2
import numpy as np

from tests.api.jobs import wait_until
from tests.endurance.kills import Ledger, picture
from tests.support.pictures import npy

LONGEST = 600  # seconds
PHOTO = picture(0, 160)  # more than a buffer of HAProxy's
BODY, ERODED = npy(PHOTO), cv2.erode(PHOTO, np.ones((3, 3)))


class UnavailableError(Exception):
    """A request that a client would send again."""


def erode(server):
    reply = server.request("POST", "/v1/ops/erode?format=npy", BODY)
    assert reply.status == 200 and np.array_equal(np.load(io.BytesIO(reply.body)), ERODED)


def mosaic(server):
    reply = server.request("POST", "/v1/ops/mosaic?library=kept&columns=6&tile_size=8", BODY)
    assert reply.status == 200, reply.body
    return reply.body


class Load:
    def __init__(self, proxy):
        self._proxy = proxy
        self._over = threading.Event()
        self.ledger = Ledger()
        self.statuses = []  # 0 for a connection that broke

    def __enter__(self):
        ledger = self.ledger
        ledger.upload(self)
        ledger.replace(self)
        pauses = [(erode, 0.02), (erode, 0.02), (mosaic, 0.1), (ledger.erode_later, 0.1)]
        pauses += [(ledger.upload, 0.3), (ledger.upload_later, 0.3), (ledger.replace, 0.3)]
        self._pool = ThreadPoolExecutor(len(pauses))
        self._clients = [self._pool.submit(self._repeat, *each) for each in pauses]
        return self

    def __exit__(self, *_):
        self._over.set()
        self._pool.shutdown()
        for client in self._clients:
            client.result()

    def _repeat(self, action, pause):
        end = time.monotonic() + LONGEST
        while not self._over.wait(pause) and time.monotonic() < end:
            try:
                action(self)
            except UnavailableError:
                continue

    def request(self, *arguments):
        try:
            reply = self._proxy.request(*arguments)
        except (OSError, http.client.HTTPException) as error:
            self.statuses.append(0)
            raise UnavailableError from error
        self.statuses.append(reply.status)
        if reply.status in (502, 503):
            raise UnavailableError
        return reply

    def go_on(self):
        """Until more tiles and more jobs have been acknowledged."""
        tiles, jobs = len(self.ledger.batches), len(self.ledger.erosions)
        wait_until(lambda: len(self.ledger.batches) > tiles and len(self.ledger.erosions) > jobs)

    def failures(self):
        return Counter(f"failed with {each}" for each in self.statuses if each not in (200, 202))
