"""Requests and command lines that can be kept in a file, and the lasting part of their answers."""

import base64
import hashlib
import io
import json
import math
import re
import subprocess
import time
import zipfile
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from email import policy
from email.parser import BytesParser
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from tests.releases import KEY, SHOP_KEY
from tests.support.daemon import BIN, BOUNDARY, PATIENCE, Daemon, Reply, environment, multipart

Inputs = Mapping[str, bytes]
# These are for people, or different on another machine.
PASSING = {"title", "detail", "message", "reason", "device"}
HEADERS = ("Smalti-Unused", "Image-Width", "Image-Height")
STORED_FILE = re.compile(r"/v1/collections/[^/]+/images/")


@dataclass
class Question:
    method: str
    target: str
    body: str | dict[str, str] = ""  # an input's name, or one for each part of a form
    headers: dict[str, str] = field(default_factory=dict)


def start(folder: Path, *flags: str) -> Daemon:
    (folder / "keys").write_text(f"{KEY}\n{SHOP_KEY} namespace=shop\n")
    return Daemon(f"--api-keys-file={folder}/keys", "--imaginary=/imaginary", *flags)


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


def content(name: str, file: bytes) -> Any:
    """Of a file that is neither data nor a picture, such as a viewer's script, the name lasts."""
    kind = name.rpartition(".")[2]
    if kind == "zip":
        with zipfile.ZipFile(io.BytesIO(file)) as archive:
            return {each: content(each, archive.read(each)) for each in archive.namelist()}
    if kind in ("html", "js", "dzi"):
        return None
    return lasting(file) if kind == "json" else pixels(file)


def parts(reply: Reply) -> dict[str, Any]:
    head = f"Content-Type: {reply.headers['Content-Type']}\r\n\r\n".encode()
    message: Any = BytesParser(policy=policy.HTTP).parsebytes(head + reply.body)
    return {
        part.get_param("name", header="Content-Disposition"): {
            "file": part.get_filename(),
            "body": content(part.get_filename("result.json"), part.get_payload(decode=True)),
        }
        for part in message.iter_parts()
    }


def body_of(question: Question, reply: Reply, kind: str) -> Any:
    if kind.endswith("json"):
        return lasting(reply.body)
    if STORED_FILE.match(question.target):
        return {"sha256": hashlib.sha256(reply.body).hexdigest(), "etag": reply.headers["ETag"]}
    if kind == "multipart/form-data":
        return parts(reply)
    return content(kind.replace("/", "."), reply.body)


def ask(daemon: Daemon, question: Question, inputs: Inputs) -> Any:
    """It waits for a job's result."""
    deadline = time.monotonic() + PATIENCE
    while b'"not_finished"' in (reply := send(daemon, question, inputs)).body:
        assert time.monotonic() < deadline, f"{question.target} never came"
        time.sleep(0.01)
    answer: dict[str, Any] = {"status": reply.status}
    if reply.body:
        answer["type"] = kind = reply.headers["Content-Type"].partition("; boundary=")[0]
        answer["body"] = body_of(question, reply, kind)
    for member, header in (("result", "Smalti-Result"), ("steps", "Smalti-Steps")):
        if header in reply.headers and question.target.startswith("/v1/"):
            answer[member] = lasting(reply.headers[header])
    return answer | {name: reply.headers[name] for name in HEADERS if name in reply.headers}


def command(daemon: Daemon, words: list[str], inputs: Inputs, folder: Path) -> Any:
    """Runs `smalti` in a new folder, among the inputs that it names, or whose folders it names."""
    folder.mkdir()
    named = {word.rpartition("=")[2] for word in words}
    given = {folder / name: name for name in inputs if name.partition("/")[0] in named}
    for path, name in given.items():
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(inputs[name])
    env = environment({"SMALTI_URL": daemon.url, "SMALTI_API_KEY": KEY})
    done = subprocess.run([BIN / "smalti", *words], cwd=folder, env=env, capture_output=True)
    written = sorted(set(folder.rglob("*.*")) - set(given))
    return {
        "status": done.returncode,
        "json": lasting(done.stdout or "null") if "--json" in words else None,
        "files": {
            str(path.relative_to(folder)): content(path.name, path.read_bytes()) for path in written
        },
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
