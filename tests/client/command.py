"""Runs the command."""

import contextlib
import json
import os
import pty
import subprocess

import numpy as np
from PIL import Image

from tests.support.daemon import BIN, PATIENCE, SAMPLES, environment

CAT = SAMPLES / "cat.jpg"


def picture(path, shade=0, size=(24, 16)):
    """Writes a small picture that differs with `shade`, and returns its path."""
    image = Image.new("RGB", size, (shade % 256, shade // 256, 90))
    image.putpixel((5, 5), (255, 255, 255))
    path.parent.mkdir(parents=True, exist_ok=True)
    image.save(path)
    return path


def pixels(file):
    return np.asarray(Image.open(file))


def names(folder):
    return sorted(os.listdir(folder))


class Command:
    """`smalti`, aimed at one server, in the current folder."""

    def __init__(self, url):
        self.url = url

    def start(self, *words, env=None, wrapper=(), **options):
        streams = {
            "stdin": subprocess.DEVNULL,
            "stdout": subprocess.PIPE,
            "stderr": subprocess.PIPE,
        }
        return subprocess.Popen(
            [*wrapper, BIN / "smalti", *map(str, words)],
            env=environment({"SMALTI_URL": self.url, "TERM": "xterm", **(env or {})}),
            **{**streams, **options},
        )

    def __call__(self, *words, status=0, feed=None, **options):
        if feed is not None:
            options["stdin"] = subprocess.PIPE
        with self.start(*words, **options) as process:
            try:
                out, err = process.communicate(feed, PATIENCE)
            finally:
                process.kill()
        assert process.returncode == status and b"Sanitizer" not in err, err
        return subprocess.CompletedProcess(words, status, out, err)

    def text(self, *words, **options):
        return self(*words, **options).stdout.decode()

    def json(self, *words, **options):
        return json.loads(self(*words, "--json", **options).stdout)

    def fails(self, *words, **options):
        """Returns the complaint."""
        return self(*words, status=2, **options).stderr.decode()

    def on_terminal(self, *words, status=0, **options):
        """Returns what a terminal that is its stdin, stdout and stderr receives."""
        ours, theirs = pty.openpty()
        shown = b""
        with self.start(*words, stdin=theirs, stdout=theirs, stderr=theirs, **options) as process:
            os.close(theirs)
            with contextlib.suppress(OSError):  # how Linux says that the other end has closed
                while chunk := os.read(ours, 65536):
                    shown += chunk
        os.close(ours)
        assert process.returncode == status, shown
        return shown
