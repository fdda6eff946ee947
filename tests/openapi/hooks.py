"""Loaded by Schemathesis. Random bytes are never an image, and random names never a library, so
these hooks put real ones into most requests. They also note each reply's status."""

import base64
import json
import os
import random
from collections import Counter

import schemathesis

from tests.openapi.inputs import LIBRARY, NEEDS, OTHERS, PAIRED, PICTURE
from tests.support.mosaics import tar_of

# What is done to an operation's requests, in turn. All but the last get real files and names.
PLAIN, THINNED, WHOLE, UNTOUCHED = range(4)
TURNS = [PLAIN, THINNED, WHOLE, THINNED, UNTOUCHED]
FILES = ("image", "other", "mask", "tiles", "images")

turns = Counter()
jobs = os.environ["FUZZ_JOBS"].split()


def thinned(members, turn, dice):
    """Many parameters at once nearly always clash."""
    share = {PLAIN: 0, THINNED: 0.4, WHOLE: 1}[turn]
    members = members if isinstance(members, dict) else {}
    return {name: value for name, value in members.items() if dice.random() < share}


def needs_of(case):
    if case.path == "/v1/pipeline":
        return {"steps": '[{"op":"gray"},{"op":"regions"}]'}
    return NEEDS.get(case.path.removeprefix("/v1/ops/"), {})


def feed_body(case, turn, dice):
    def file():
        data = PICTURE if turn == PLAIN else dice.choice([PICTURE] * len(OTHERS) + OTHERS)
        return base64.b64encode(data).decode() if case.media_type == "application/json" else data

    if case.path.endswith("/images"):
        case.media_type, case.body = "application/octet-stream", tar_of([("new", PICTURE)])
        return
    if case.method == "PUT" or case.media_type not in ("application/json", "multipart/form-data"):
        case.media_type = "application/octet-stream"
        case.body = file()
        return
    body = thinned(case.body, turn, dice)
    names = {"tiles"} if case.path.endswith("/tiles") else {"image"}
    names |= {"other"} if case.path.rpartition("/")[2] in PAIRED else set()
    for name in sorted(names | body.keys() & FILES):
        body[name] = [file(), file()] if name == "tiles" else file()
    if isinstance(case.body, dict) and "steps" in case.body and turn != PLAIN:
        feed_steps(body, case.body["steps"], case.media_type, dice)
    case.body = body


def feed_steps(body, steps, media_type, dice):
    if isinstance(steps, list) and all(isinstance(step, dict) for step in steps):
        steps = [
            NEEDS.get(str(step.get("op")), {})
            | thinned(step, THINNED, dice)
            | {"op": step.get("op")}
            for step in steps
        ]
        body["steps"] = steps if media_type == "application/json" else json.dumps(steps)


def feed_path(case, turn, dice):
    """What is deleted is kept apart from what other requests need."""
    deletes = case.method == "DELETE"
    if "/jobs/" in case.path:
        case.path_parameters = {"id": jobs[0] if deletes else dice.choice(jobs[1:])}
    elif "{file}" in case.path and turn != WHOLE:
        case.path_parameters = {"file": dice.choice(["main.js", "base.css", "icon.svg", "cat.jpg"])}
    elif case.path.endswith("/tiles/{id}"):
        case.path_parameters = {"library": LIBRARY, "id": 2 if deletes else 1}
    elif "{key}" in case.path:
        case.path_parameters = {"collection": LIBRARY, "key": "doomed" if deletes else "kept"}
    elif "{collection}" in case.path and (turn == PLAIN or case.method == "GET"):
        case.path_parameters = {"collection": "doomed" if deletes else LIBRARY}
    elif "{library}" in case.path and (turn == PLAIN or case.method == "GET"):
        case.path_parameters = {"library": "doomed" if deletes else LIBRARY}


def spare_the_stock(case):
    """Schemathesis learns names from replies, and would delete what later requests need."""
    given = case.path_parameters or {}
    if given.get("library") == LIBRARY:
        case.path_parameters = given | ({"id": 2} if "id" in given else {"library": "doomed"})
    elif given.get("collection") == LIBRARY:
        case.path_parameters = given | {"key" if "key" in given else "collection": "doomed"}
    elif given.get("id") in jobs:
        case.path_parameters = {"id": jobs[0]}


@schemathesis.hook
def before_call(context, case, kwargs):
    label = case.operation.label
    turn = TURNS[turns[label] % len(TURNS)]
    dice = random.Random(f"{label} {turns[label]}")
    turns[label] += 1
    if case.method == "DELETE":
        spare_the_stock(case)
    if turn == UNTOUCHED or case.method.upper() != case.operation.method.upper():
        return
    feed_path(case, turn, dice)
    case.query = thinned(case.query, turn, dice)
    if turn == PLAIN:
        case.headers = {}
    elif case.method == "POST" and dice.random() < 0.1:
        case.headers = {**(case.headers or {}), "Prefer": "respond-async"}
    if case.method == "POST":
        feed_body(case, turn, dice)
        given = case.body if isinstance(case.body, dict) else {}
        case.query = {k: v for k, v in needs_of(case).items() if k not in given} | case.query
    elif case.method == "PUT" and "{key}" in case.path:
        feed_body(case, turn, dice)
    elif case.method == "PUT" and turn == PLAIN:
        case.body, case.media_type = {}, "application/json"


@schemathesis.hook
def after_call(context, case, response):
    with open(os.environ["FUZZ_STATUSES"], "a") as statuses:
        statuses.write(f"{case.operation.label} {response.status_code}\n")
