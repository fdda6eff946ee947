"""Daemons that have keys, and their callers."""

import hashlib
import signal

from tests.support.daemon import Daemon

from .jobs import submit, wait_until

KEY, OTHER, THIRD = (hashlib.sha256(word).hexdigest()[:48] for word in (b"one", b"two", b"three"))


def bearer(key):
    return {"Authorization": f"Bearer {key}"}


class Keeper(Daemon):
    """Has a file of keys to itself, and sends KEY unless a request has headers of its own."""

    def __init__(self, path, text, *flags):
        self.path = path
        path.write_text(text)
        super().__init__("--devices=cpu", f"--api-keys-file={path}", *flags)

    def request(self, method, target, body=None, headers=None):
        return super().request(method, target, body, bearer(KEY) | (headers or {}))

    def await_line(self, words):
        wait_until(lambda: any(words in line for line in self.log))

    def reload(self, text, words):
        self.log.clear()
        self.path.write_text(text)
        self.process.send_signal(signal.SIGHUP)
        self.await_line(words)

    def finish(self, key):
        job = submit(self, **bearer(key))
        wait_until(lambda: self.request("GET", f"{job}/result", None, bearer(key)).status == 200)
        return job
