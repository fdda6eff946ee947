"""The document is valid, and says what the daemon's own tables say."""

import re

import pytest

from tests.support.daemon import ROOT

from .contract import operations
from .inputs import KEY

PUBLIC = {"/healthz", "/readyz", "/openapi.json", "/", "/web/{file}"}


def references(value):
    if isinstance(value, dict):
        yield from [value["$ref"]] if "$ref" in value else []
        value = list(value.values())
    for item in value if isinstance(value, list) else []:
        yield from references(item)


def test_it_is_valid_openapi(with_validators, locked):
    from openapi_spec_validator import OpenAPIV31SpecValidator

    OpenAPIV31SpecValidator(locked.get("/openapi.json").json()).validate()


def test_every_component_is_defined_and_used(document, locked):
    for each in document, locked.get("/openapi.json").json():
        kinds = {kind: of for kind, of in each["components"].items() if kind != "securitySchemes"}
        defined = {f"#/components/{kind}/{name}" for kind, of in kinds.items() for name in of}
        assert set(references(each)) == defined


def test_it_has_every_route(document):
    source = (ROOT / "server/api/routes.c").read_text()
    routes = re.findall(r'\{"([A-Z]+)",\s*"([^"]+)"', source)
    assert len(routes) == len(re.findall(r'\{"[A-Z]+",', source))
    described = {
        (method, re.sub(r"{\w+}|(?<=^/v1/ops/)\w+", "*", path))
        for method, path in operations(document)
    }
    assert described == {(method, path.replace("**", "*")) for method, path in routes}


def test_it_has_the_registry(cpu, document):
    ops = cpu.get("/v1/ops").json()["ops"]
    schemas = document["components"]["schemas"]
    paths = {path for method, path in operations(document) if method == "POST" and "/ops/" in path}
    assert paths == {f"/v1/ops/{op['name']}" for op in ops}
    assert list(schemas["Step"]["discriminator"]["mapping"]) == [op["name"] for op in ops]
    for op in ops:
        post = document["paths"][f"/v1/ops/{op['name']}"]["post"]
        query = {p["name"]: p["schema"] for p in post["parameters"] if "name" in p}
        assert list(query) == [p["name"] for p in op["parameters"]]
        for p in op["parameters"]:
            schema = query[p["name"]]
            first = schema.get("anyOf", [schema])[0]
            bounds = (None, None) if "count" in p else (p.get("min"), p.get("max"))  # it is text
            assert (first.get("minimum"), first.get("maximum")) == bounds
            assert (schema.get("enum"), schema.get("x-default")) == (p.get("choices"), p["default"])
        assert "application/octet-stream" in post["requestBody"]["content"]


def test_it_speaks_of_surf_only_where_that_is_built(cpu):
    traces = re.findall(rb"(?i)surf|hessian", cpu.get("/openapi.json").body)
    assert bool(traces) == (cpu.get("/v1/ops/surf").status == 200)


def test_results_are_declared_to_the_last_member(cpu):
    def check(field):
        assert ("items" in field) == (field["type"] == "array"), field
        assert ("members" in field) == (field["type"] == "object"), field
        assert "name" in field or "members" not in field, field
        for inner in [field["items"]] if "items" in field else field.get("members", []):
            check(inner)

    for op in cpu.get("/v1/ops").json()["ops"]:
        for field in op["result"]:
            check(field)


def test_without_keys_it_asks_for_none(document):
    assert "security" not in document
    assert "securitySchemes" not in document["components"]
    assert not any("401" in operation["responses"] for operation in operations(document).values())


def test_with_keys_it_says_which_routes_need_one(locked):
    document = locked.get("/openapi.json").json()
    assert document["security"] == [{"key": []}]
    assert document["components"]["securitySchemes"]["key"]["scheme"] == "bearer"
    for (method, path), operation in operations(document).items():
        refused = locked.request(method, re.sub("[{}]", "", path)).status == 401
        assert refused == (path not in PUBLIC) == ("401" in operation["responses"])
        assert operation.get("security") == (None if refused else [])


def test_it_has_the_daemon_s_limit_on_steps(locked):
    assert locked.get("/openapi.json").json()["components"]["schemas"]["Steps"]["maxItems"] == 3


@pytest.mark.parametrize("name", ["tile_size", "after", "limit"])
def test_the_libraries_ranges_are_the_daemon_s(locked, name):
    document = locked.get("/openapi.json").json()
    listing = document["paths"]["/v1/libraries/{library}/tiles"]["get"]["parameters"]
    schemas = {p["name"]: p["schema"] for p in listing if "name" in p}
    schema = schemas.get(name, document["components"]["schemas"]["TileSize"]["anyOf"][0])
    method, path = (
        ("GET", "/v1/libraries/a/tiles") if name in schemas else ("PUT", "/v1/libraries/a")
    )
    reply = locked.request(method, f"{path}?{name}=-1", None, {"Authorization": f"Bearer {KEY}"})
    assert reply.json()["detail"].endswith(f"from {schema['minimum']} to {schema['maximum']}")
