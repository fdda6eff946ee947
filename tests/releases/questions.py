"""Requests and command lines that can be kept in a file, and the lasting part of their answers."""

import base64
import hashlib
import io
import json
import math
import subprocess
import time
import zipfile
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from tests.releases import KEY
from tests.support.daemon import BIN, BOUNDARY, PATIENCE, Daemon, Reply, environment, multipart

Inputs = Mapping[str, bytes]
PASSING = {"title", "detail", "device"}  # for people, or different on another machine


@dataclass
class Question:
    method: str
    target: str
    body: str | dict[str, str] = ""  # an input's name, or one for each part of a form
    headers: dict[str, str] = field(default_factory=dict)


def start(folder: Path, *flags: str) -> Daemon:
    (folder / "keys").write_text(f"{KEY}\n")
    return Daemon(f"--api-keys-file={folder}/keys", *flags)


def inputs_of(record: Path) -> Inputs:
    with zipfile.ZipFile(record / "inputs.zip") as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def send(daemon: Daemon, question: Question, inputs: Inputs) -> Reply:
    headers = {"Authorization": f"Bearer {KEY}", **question.headers}
    if isinstance(question.body, dict):
        headers["Content-Type"] = f"multipart/form-data; boundary={BOUNDARY}"
        body = multipart({part: inputs[name] for part, name in question.body.items()})
    else:
        body = inputs[question.body] if question.body else b""
    return daemon.request(question.method, question.target, body or None, headers)


def pixels(file: bytes) -> str:
    """An encoder may choose other bytes for the same picture."""
    if file.startswith(b"\x93NUMPY"):
        array = np.load(io.BytesIO(file))
    else:
        array = cv2.imdecode(np.frombuffer(file, np.uint8), cv2.IMREAD_UNCHANGED)
    digest = hashlib.sha256(array.tobytes()).hexdigest()[:32]
    return f"{'x'.join(map(str, array.shape))} {array.dtype} {digest}"


def lasting(text: bytes | str) -> Any:
    def members(found: dict[str, Any]) -> dict[str, Any]:
        if "url" in found:
            kind, _, data = found["url"].partition(",")
            found["url"] = f"{kind} {pixels(base64.b64decode(data))}"
        return {name: value for name, value in found.items() if name not in PASSING}

    return json.loads(text, object_hook=members)


def ask(daemon: Daemon, question: Question, inputs: Inputs) -> Any:
    """It waits for a job's result."""
    deadline = time.monotonic() + PATIENCE
    while b'"not_finished"' in (reply := send(daemon, question, inputs)).body:
        assert time.monotonic() < deadline, f"{question.target} never came"
        time.sleep(0.01)
    answer: dict[str, Any] = {"status": reply.status}
    if reply.body:
        answer["type"] = kind = reply.headers["Content-Type"]
        answer["body"] = lasting(reply.body) if kind.endswith("json") else pixels(reply.body)
    if "Smalti-Result" in reply.headers:
        answer["result"] = lasting(reply.headers["Smalti-Result"])
    return answer


def command(daemon: Daemon, words: list[str], inputs: Inputs, folder: Path) -> Any:
    """Runs `smalti` among the inputs that it names, in a new folder."""
    folder.mkdir()
    given = {folder / name for name in words if name in inputs}
    for path in given:
        path.write_bytes(inputs[path.name])
    env = environment({"SMALTI_URL": daemon.url, "SMALTI_API_KEY": KEY})
    done = subprocess.run([BIN / "smalti", *words], cwd=folder, env=env, capture_output=True)
    written = sorted(set(folder.rglob("*.*")) - given)
    return {
        "status": done.returncode,
        "json": lasting(done.stdout or "null") if "--json" in words else None,
        "files": {str(path.relative_to(folder)): pixels(path.read_bytes()) for path in written},
    }


def differences(old: Any, new: Any, place: str) -> Iterator[str]:
    """An object may have gained members."""
    if isinstance(old, dict) and isinstance(new, dict):
        for name, value in old.items():
            yield from differences(value, new.get(name, "absent"), f"{place} .{name}")
    elif isinstance(old, list) and isinstance(new, list) and len(old) == len(new):
        for index, value in enumerate(old):
            yield from differences(value, new[index], f"{place} [{index}]")
    elif old != new and not (
        isinstance(old, float) and isinstance(new, float) and math.isclose(old, new, rel_tol=1e-6)
    ):
        yield f"{place} was {old!r:.200}, and is {new!r:.200}"


def replay(daemon: Daemon, rows: list[Any], inputs: Inputs) -> list[str]:
    """Asks the recorded questions in their order, and lists what is answered otherwise."""
    return [
        difference
        for asked, answer in rows
        for difference in differences(answer, ask(daemon, Question(*asked), inputs), str(asked))
    ]
