"""A stored job that outlasts a test, in passes so short that it can be stopped at once."""

import json
from urllib.parse import urlencode

import numpy as np

from .images import npy
from .jobs import submit

STEPS = [{"op": "open", "element": "ellipse", "size": 99, "iterations": 1000}] * 30


def submit_endless(daemon):
    target = f"/v1/pipeline?{urlencode({'steps': json.dumps(STEPS), 'format': 'json'})}"
    return submit(daemon, target, npy(np.zeros((100, 400), np.uint8)))
