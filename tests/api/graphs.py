"""Requests with files of any name, and replies with several pictures."""

import base64
import io
import json
import zipfile
from email import policy
from email.parser import BytesParser

from tests.support.daemon import BOUNDARY, multipart

FORM = {"Content-Type": f"multipart/form-data; boundary={BOUNDARY}"}


def form(steps, files, **fields):
    lists = {"steps": steps, **fields}
    texts = {k: json.dumps(v) if isinstance(v, list | dict) else v for k, v in lists.items()}
    return multipart(files, texts)


def run(daemon, steps, files, **fields):
    return daemon.request("POST", "/v1/pipeline", form(steps, files, **fields), FORM)


def parts(reply):
    assert reply.status == 200, reply.body
    head = f"Content-Type: {reply.headers['Content-Type']}\r\n\r\n".encode()
    message = BytesParser(policy=policy.HTTP).parsebytes(head + reply.body)
    assert message.get_content_type() == "multipart/form-data" and not message.defects
    return {
        part["Content-Disposition"].params["name"].replace("%22", '"'): part
        for part in message.iter_parts()
    }


def unpacked(reply):
    """The JSON reply, and each output's file by its name, from any of the three kinds of reply."""
    assert reply.status == 200, reply.body
    if reply.headers["Content-Type"] == "application/json":
        report = reply.json()
        urls = {name: output.pop("url") for name, output in report["outputs"].items()}
        return report, {name: base64.b64decode(url.split(",")[1]) for name, url in urls.items()}
    if reply.headers["Content-Type"] == "application/zip":
        with zipfile.ZipFile(io.BytesIO(reply.body)) as files:
            report = json.loads(files.read("result.json"))
            assert len(files.namelist()) == len(report["outputs"]) + 1
            return report, {name: files.read(o["file"]) for name, o in report["outputs"].items()}
    files = {name: part.get_payload(decode=True) for name, part in parts(reply).items()}
    return json.loads(files.pop("result")), files
