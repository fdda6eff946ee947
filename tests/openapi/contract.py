"""Holds real requests and replies against the document."""

import json
import re
from urllib.parse import urlsplit

METHODS = ("get", "put", "post", "delete")


def operations(document):
    """By their methods and paths."""
    paths = document["paths"].items()
    return {(m.upper(), path): item[m] for path, item in paths for m in METHODS if m in item}


def closed(value):
    """The document lets replies gain members. Here they may not, so that none goes undeclared."""
    if isinstance(value, list):
        return [closed(item) for item in value]
    if not isinstance(value, dict):
        return value
    shut = {"additionalProperties": False} if "properties" in value else {}
    return shut | {key: closed(item) for key, item in value.items()}


class Contract:
    """Stands for a daemon, and checks each of its replies."""

    def __init__(self, daemon):
        self.daemon = daemon
        self.document = closed(daemon.get("/openapi.json").json())
        self.operations = operations(self.document)
        self.succeeded = set()

    def resolve(self, node):
        if "$ref" not in node:
            return node
        _, _, kind, name = node["$ref"].split("/")
        return self.document["components"][kind][name]

    def errors(self, value, schema):
        from jsonschema import Draft202012Validator as Validator  # tests skip without it

        root = schema | {"components": self.document["components"]}
        validator = Validator(root, format_checker=Validator.FORMAT_CHECKER)
        return [
            f"{error.json_path}: {error.message:.300}" for error in validator.iter_errors(value)
        ]

    def find(self, method, target):
        path = urlsplit(target).path
        (found,) = (
            (its_method, template)
            for its_method, template in self.operations
            if its_method == method and re.fullmatch(re.sub(r"{\w+}", "[^/]+", template), path)
        )
        return found

    def check_headers(self, reply, declared):
        plain = {"Date", "Connection", "Content-Length", "Content-Type", "Vary", "Cache-Control"}
        assert set(reply.headers) - plain - {"X-Content-Type-Options"} <= set(declared)
        for name, header in declared.items():
            header, value = self.resolve(header), reply.headers[name]
            assert value or not header.get("required"), name
            if value:
                is_number = header["schema"].get("type") == "integer"
                assert not self.errors(int(value) if is_number else value, header["schema"])

    def check(self, key, reply):
        response = self.resolve(self.operations[key]["responses"][str(reply.status)])
        self.check_headers(reply, response.get("headers", {}))
        assert bool(reply.body) == ("content" in response)
        if reply.body:
            kinds, family = response["content"], f"{reply.headers.get_content_maintype()}/*"
            schema = (kinds.get(family) or kinds[reply.headers.get_content_type()])["schema"]
            if reply.headers.get_content_type().endswith("json"):
                assert not self.errors(reply.json(), schema)

    def request(self, method, target, body=None, headers=None, status=200):
        """A dict is sent as JSON. If that is to succeed, it must fit the document too."""
        key = self.find(method, target)
        if isinstance(body, dict):
            schema = self.operations[key]["requestBody"]["content"]["application/json"]["schema"]
            assert status >= 400 or not self.errors(body, schema)
            body = json.dumps(body).encode()
        reply = self.daemon.request(method, target, body, headers)
        assert reply.status == status, reply.body
        self.check(key, reply)
        if status < 300:
            self.succeeded.add(key)
        return reply
