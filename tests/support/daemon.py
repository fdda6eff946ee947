"""Starts a real smaltid and talks to it."""

from __future__ import annotations

import http.client
import json
import os
import re
import signal
import socket
import subprocess
import tempfile
import threading
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from email.message import Message
from pathlib import Path
from typing import Any
from urllib.parse import urlencode, urlsplit

ROOT = Path(__file__).resolve().parents[2]
BIN = Path(os.environ.get("SMALTI_BIN", ROOT / "build/bin")).resolve()
DATA = Path(os.environ.get("SMALTI_TEST_DATA", ROOT.parent / "shared/data")).resolve()
SAMPLES = ROOT / "samples"
BOUNDARY = "5d41402abc4b2a76b9719d911017c592"
PATIENCE = 300  # seconds; sanitizers and the emulator are slow
SKIPPED = 77  # the exit status of a C program that needs a GPU and has none


class StartError(Exception):
    """The daemon exited before it listened. The message is its log."""


@dataclass
class Reply:
    status: int
    headers: Message
    body: bytes

    def json(self) -> Any:
        return json.loads(self.body)

    def timing(self) -> dict[str, float]:
        stages = re.findall(r"(\w+);dur=([\d.]+)", self.headers["Server-Timing"])
        return {name: float(duration) for name, duration in stages}

    def routes(self) -> dict[str, str]:
        """Where `decode` and `encode` ran: cpu or gpu."""
        return dict(re.findall(r"(\w+);dur=[\d.]+;desc=(\w+)", self.headers["Server-Timing"]))


def multipart(files: Mapping[str, bytes], fields: Mapping[str, object] | None = None) -> bytes:
    parts = [(f'name="{name}"; filename="{name}.bin"', data) for name, data in files.items()]
    parts += [(f'name="{name}"', str(value).encode()) for name, value in (fields or {}).items()]
    body = b"".join(
        f"--{BOUNDARY}\r\nContent-Disposition: form-data; {names}\r\n\r\n".encode() + data + b"\r\n"
        for names, data in parts
    )
    return body + f"--{BOUNDARY}--\r\n".encode()


def benchmark_input(name: str, folder: str = "photos") -> Path:
    """A photograph of the reference data, or a sample where that is missing."""
    path = DATA / folder / name
    return path if path.exists() else SAMPLES / "rocket.jpg"


def environment(extra: Mapping[str, str] | None = None) -> dict[str, str]:
    """This process's, without the user's own settings."""
    kept = {name: value for name, value in os.environ.items() if not name.startswith("SMALTI_")}
    return {**kept, **(extra or {})}


class Daemon:
    """Listens on a free loopback port. Leaving its `with` block checks that it exits cleanly."""

    expected_status = 0

    def __init__(
        self,
        *flags: object,
        env: Mapping[str, str] | None = None,
        wrapper: Iterable[str] = (),
        program: str = "smaltid",
    ) -> None:
        self._home = tempfile.TemporaryDirectory()
        env = {"XDG_DATA_HOME": self._home.name, "EMULATOR_COLD": "1", **(env or {})}
        command = [*wrapper, str(BIN / program), "--listen=127.0.0.1:0", *map(str, flags)]
        self.process = subprocess.Popen(
            command, stderr=subprocess.PIPE, text=True, errors="replace", env=environment(env)
        )
        assert self.process.stderr
        self.log: list[str] = []
        for line in self.process.stderr:
            self.log.append(line)
            if "listening on " in line:
                self.url = line.split("listening on ")[1].strip()
                break
        else:
            self.process.communicate()
            raise StartError("".join(self.log))
        self._reader = threading.Thread(
            target=self.log.extend, args=[self.process.stderr], daemon=True
        )
        self._reader.start()

    def __enter__(self) -> Daemon:
        return self

    def __exit__(self, *_: object) -> None:
        self.process.send_signal(signal.SIGTERM)
        try:
            status = self.process.wait(PATIENCE)
        finally:
            self.process.kill()
            self._reader.join()
            self._home.cleanup()
        assert status == self.expected_status, "".join(self.log[-200:])

    def kill(self) -> None:
        self.process.kill()
        self.expected_status = self.process.wait()
        assert self.expected_status == -signal.SIGKILL, "".join(self.log)

    def connect(self) -> http.client.HTTPConnection:
        if not self.url.startswith("unix:"):
            return http.client.HTTPConnection(urlsplit(self.url).netloc, timeout=PATIENCE)
        connection = http.client.HTTPConnection("localhost")
        connection.sock = socket.socket(socket.AF_UNIX)
        connection.sock.connect(self.url.removeprefix("unix:"))
        return connection

    def request(
        self,
        method: str,
        target: str,
        body: bytes | Iterable[bytes] | None = None,
        headers: Mapping[str, str] | None = None,
    ) -> Reply:
        connection = self.connect()
        try:
            connection.request(method, target, body, dict(headers or {}))
            response = connection.getresponse()
            return Reply(response.status, response.headers, response.read())
        finally:
            connection.close()

    def get(self, target: str) -> Reply:
        return self.request("GET", target)

    def op(self, name: str, image: bytes, **arguments: object) -> Reply:
        return self.post(f"/v1/ops/{name}", image, **arguments)

    def pipeline(self, steps: object, image: bytes, **arguments: object) -> Reply:
        return self.post("/v1/pipeline", image, steps=json.dumps(steps), **arguments)

    def post(self, path: str, image: bytes, **arguments: object) -> Reply:
        """Arguments that are bytes go as further files, and the rest in the query."""
        files = {key: value for key, value in arguments.items() if isinstance(value, bytes)}
        query = urlencode({key: value for key, value in arguments.items() if key not in files})
        target = f"{path}?{query}"
        if not files:
            return self.request("POST", target, image)
        content_type = {"Content-Type": f"multipart/form-data; boundary={BOUNDARY}"}
        return self.request("POST", target, multipart({"image": image, **files}), content_type)

    def memory(self, field: str = "VmRSS") -> float:
        """A field of the process's status, in MiB."""
        found = re.search(
            rf"{field}:\s*(\d+)", Path(f"/proc/{self.process.pid}/status").read_text()
        )
        return int(found[1]) / 1024 if found else 0

    def cpu_seconds(self) -> float:
        """Its own and its children's. A loaded machine does not add to them."""
        fields = Path(f"/proc/{self.process.pid}/stat").read_text().rpartition(")")[2].split()
        return sum(map(int, fields[11:15])) / os.sysconf("SC_CLK_TCK")

    def devices(self) -> Any:
        return self.get("/v1/devices").json()["devices"]

    def metrics(self) -> dict[str, float]:
        """By their names and labels, without the prefix."""
        samples = re.findall(r"(?m)^smalti_(.*) (.*)$", self.get("/metrics").body.decode())
        return {name: float(value) for name, value in samples}


class Caller(Daemon):
    """A running daemon as the holder of a key sees it."""

    def __init__(self, daemon: Daemon, key: str) -> None:
        self.url, self.key = daemon.url, key

    def request(
        self,
        method: str,
        target: str,
        body: bytes | Iterable[bytes] | None = None,
        headers: Mapping[str, str] | None = None,
    ) -> Reply:
        headers = {"Authorization": f"Bearer {self.key}", **(headers or {})}
        return super().request(method, target, body, headers)
