"""A scripted HTTP server on loopback, for what the daemon can't be made to do on demand."""

import json
import threading
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlsplit

# The daemon has no such operation, so whatever the command does with it, it learnt from here.
SPARKLE = {
    "name": "sparkle",
    "summary": "Adds glints.",
    "measures": False,
    "inputs": [{"name": "image", "required": True, "help": "The dull picture."}],
    "parameters": [
        {"name": "glint_size", "type": "integer", "default": 7, "min": -9, "max": 9, "help": "Px."},
        {"name": "gold", "type": "boolean", "default": False, "help": "Not silver."},
    ],
    "result": [{"name": "changed", "type": "integer", "help": "Pixels that glint."}],
}
FORMAT = {"name": "format", "type": "choice", "choices": ["png", "jpeg", "json"], "help": ""}


@dataclass
class Answer:
    status: int = 200
    body: bytes = b"picture"
    headers: dict = field(default_factory=lambda: {"Content-Type": "image/png"})
    missing: int = 0  # bytes that are announced and never sent
    hang_up: bool = False
    lost: bool = False  # the connection closes in place of it


@dataclass
class Seen:
    method: str
    path: str
    query: dict
    headers: dict
    body: bytes
    port: int  # the client's, which tells connections apart


def as_json(value, status=200, **headers):
    return Answer(
        status, json.dumps(value).encode(), {"Content-Type": "application/json", **headers}
    )


def problem(status, code, detail="no", **headers):
    return as_json({"code": code, "detail": detail}, status, **headers)


def busy(retry_after="0"):
    return problem(503, "queue_full", "the queue is full", **{"Retry-After": retry_after})


def job(state, status=200, **more):
    return as_json({"id": "j1", "state": state, "progress": 0.5, **more}, status)


def outputs(*files, parts=None):
    """A multipart reply that lists these file names, with a part for each unless told otherwise."""
    listed = {f"n{i}": {"file": file} for i, file in enumerate(files)}
    head = '--b\r\nContent-Disposition: form-data; name="{}"\r\nContent-Type: {}\r\n\r\n'.format
    body = "".join(head(f"n{i}", "image/png") + "picture\r\n" for i in range(parts or len(files)))
    body += head("result", "application/json") + json.dumps({"outputs": listed}) + "\r\n--b--\r\n"
    return Answer(200, body.encode(), {"Content-Type": 'multipart/form-data; boundary="b"'})


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def answer(self):
        url = urlsplit(self.path)
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        query, port = dict(parse_qsl(url.query)), self.client_address[1]
        answer = self.server.answer(Seen(self.command, url.path, query, self.headers, body, port))
        if answer.lost:
            self.close_connection = True
            return
        self.send_response(answer.status)
        self.send_header("Content-Length", len(answer.body) + answer.missing)
        for name, value in answer.headers.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(answer.body)
        self.close_connection = answer.hang_up or answer.missing > 0

    do_GET = do_POST = do_PUT = do_DELETE = answer

    def log_message(self, *_):
        pass


class Mock(ThreadingHTTPServer):
    request_queue_size = 64

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.seen = []
        self.scripts = {}
        self.lock = threading.Lock()
        self.arrived = threading.Event()
        self.released = threading.Event()
        self.on("GET /v1/ops", as_json({"ops": [SPARKLE], "output_parameters": [FORMAT]}))
        self.thread = threading.Thread(target=self.serve_forever, args=[0.005])
        self.thread.start()

    def __exit__(self, *_):
        self.released.set()
        self.shutdown()
        self.thread.join()
        self.server_close()

    def on(self, route, *answers):
        """They are given in turn, and the last for ever. One may be a function of the request."""
        self.scripts[route] = list(answers)

    def stall(self, _):
        """An answer that doesn't come until the test is over."""
        self.arrived.set()
        self.released.wait()
        return Answer()

    def answer(self, seen):
        with self.lock:
            self.seen.append(seen)
            script = self.scripts.get(f"{seen.method} {seen.path}", [problem(404, "not_found")])
            answer = script.pop(0) if len(script) > 1 else script[0]
        return answer(seen) if callable(answer) else answer

    def requests(self, method="POST"):
        return [seen for seen in self.seen if seen.method == method]

    def handle_error(self, *_):
        """Clients hang up on purpose here."""
