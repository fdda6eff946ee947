"""Real replies fit the document, with no member or header that it leaves out."""

import base64
from urllib.parse import urlencode

import pytest

from tests.api import jobs
from tests.support.daemon import BOUNDARY, ROOT, SAMPLES, Daemon, multipart
from tests.support.mosaics import tar_of

from .contract import Contract
from .inputs import FLAT, KEY, LIBRARY, NEEDS, OTHERS, PAIRED, PICTURE, READ_ONLY_KEY

FORM = {"Content-Type": f"multipart/form-data; boundary={BOUNDARY}"}


def encoded(file):
    return base64.b64encode(file).decode()


@pytest.fixture(scope="module")
def api(with_validators):
    with Daemon("--devices=cpu") as daemon:
        assert daemon.post(f"/v1/libraries/{LIBRARY}/tiles", PICTURE).status == 200
        assert daemon.request("PUT", f"/v1/collections/{LIBRARY}/images/a", PICTURE).status == 201
        yield Contract(daemon)


def result_of(api, name, image=PICTURE, **members):
    members = {key: encoded(v) if isinstance(v, bytes) else v for key, v in members.items()}
    body = {"image": encoded(image), "format": "json", **members}
    return api.request("POST", f"/v1/ops/{name}", body).json()["result"]


def test_every_operation_with_every_kind_of_body(api):
    for op in api.daemon.get("/v1/ops").json()["ops"]:
        path, needs = f"/v1/ops/{op['name']}", NEEDS.get(op["name"], {})
        files = {file["name"]: PICTURE for file in op["inputs"] if file["required"]}
        members = {name: encoded(file) for name, file in files.items()}
        assert (
            "url" in api.request("POST", path, members | needs | {"embed": "png"}).json()["image"]
        )
        api.request("POST", path, multipart(files, needs | {"format": "jpeg"}), FORM)
        api.request(
            "POST",
            f"{path}?{urlencode(needs)}",
            PICTURE,
            None,
            400 if files.keys() - {"image"} else 200,
        )


def test_a_pipeline_of_every_operation(api):
    names = api.document["components"]["schemas"]["OperationName"]["enum"]
    for name in names:
        step = {"op": name, **NEEDS.get(name, {})}
        body = {"image": encoded(PICTURE), "steps": [{"op": "flip"}, {"op": "flip"}, step]}
        if name in PAIRED:
            body["other"] = body["image"]
        assert (
            api.request("POST", "/v1/pipeline?format=json", body).json()["steps"][2]["op"] == name
        )
    steps = [{"op": "absdiff"}, {"op": "lbp", "other": False}, {"op": "info"}]
    api.request(
        "POST", "/v1/pipeline", {"image": encoded(FLAT), "other": encoded(FLAT), "steps": steps}
    )


def test_a_graph_with_several_outputs(api):
    body = {name: encoded(FLAT) for name in ("scan", "other", "spare")}
    body["steps"] = [
        {"op": "gray", "image": "scan", "both": True, "as": "grey"},
        {"op": "absdiff", "other": "grey"},
        {"op": "regions", "draw": "scan"},
    ]
    body["outputs"] = [{"from": "grey", "format": "jpeg", "quality": 9}, {"name": "boxes"}]
    reply = api.request("POST", "/v1/pipeline?format=json", body)
    assert list(reply.json()["outputs"]) == ["grey", "boxes"]
    assert api.request("POST", "/v1/pipeline", body).headers["Smalti-Unused"] == "spare"


def test_every_format(api):
    formats = api.document["components"]["schemas"]["OutputFormat"]["enum"]
    formats = [name for name in formats if name != "dzi"]  # which only a mosaic has
    replies = [api.request("POST", f"/v1/ops/gray?format={name}", PICTURE) for name in formats]
    replies.append(api.request("POST", "/v1/ops/gray?outputs=[{}]", PICTURE))
    declared = api.operations["POST", "/v1/ops/gray"]["responses"]["200"]["content"]
    assert {reply.headers.get_content_type() for reply in replies} == set(declared)


def test_members_that_are_null_or_absent(api):
    same = result_of(api, "absdiff", other=PICTURE)
    assert (same["psnr"], same["box"]) == (None, None)
    infinite = result_of(api, "absdiff", OTHERS[5], value=[1])
    assert (infinite["max"], infinite["mean"], infinite["mse"]) == (None, None, None)
    assert result_of(api, "threshold", method="adaptive")["value"] is None
    assert result_of(api, "lbp", other=FLAT, grid="2x1")["distance"] > 0
    assert result_of(api, "lbp", other=FLAT, radius=64)["distance"] is None
    assert result_of(api, "mosaic", tiles=[encoded(FLAT)], columns=1)["tiles_used"] == 1


def test_the_forms_of_keypoints_and_matches(api, with_surf):
    assert isinstance(result_of(api, "surf", descriptors="base64")["descriptors"], str)
    assert "descriptors" not in result_of(api, "surf", descriptors="none")
    assert result_of(api, "match", other=FLAT)["homography"] is None


def use_a_library(api):
    library = "/v1/libraries/walk"
    api.request("PUT", library, {"tile_size": 8}, status=201)
    api.request("PUT", library)
    archive = tar_of([("a.png", PICTURE), ("notes.txt", b"words")])
    assert api.request("POST", f"{library}/tiles", archive).json()["skipped"]
    api.request("POST", f"{library}/tiles", {"tiles": [encoded(FLAT)], "name": "flat"})
    api.request("POST", f"{library}/tiles", multipart({"tiles": FLAT}), FORM)
    api.request("PUT", f"{library}?tile_size=9", status=409)
    for rest in "", "/tiles", "/tiles?limit=1", "/tiles/1", "/tiles/1?format=json":
        api.request("GET", library + rest)
    api.request("GET", "/v1/libraries")
    for gone in f"{library}/tiles/1", library:
        api.request("DELETE", gone, status=204)
        api.request("GET", gone, status=404)


def use_jobs(api):
    for target, body, status in [
        ("/v1/ops/gray", PICTURE, 200),
        ("/v1/ops/info", PICTURE, 200),
        ("/v1/pipeline", {"image": encoded(FLAT), "steps": [{"op": "regions"}]}, 200),
        ("/v1/libraries/later/tiles", PICTURE, 200),
        ("/v1/ops/gray", PICTURE[: len(PICTURE) // 2], 422),
    ]:
        job = api.request("POST", target, body, jobs.ASYNC, 202).headers["Location"]
        jobs.result(api.daemon, job)
        assert ("error" in api.request("GET", job).json()) == (status != 200)
        api.request("GET", f"{job}/result", status=status)
        api.request("DELETE", job, status=204)
        api.request("GET", job, status=404)
    job = jobs.submit(api.daemon, jobs.slow(), jobs.WIDE)
    api.request("GET", f"{job}/result", status=409)
    assert api.request("DELETE", job).json()["state"] == "cancelled"
    api.request("GET", f"{job}/result", status=409)


def use_a_collection(api):
    path = "/v1/collections/passing"
    api.request("PUT", path, status=201)
    tag = api.request("PUT", f"{path}/images/a", PICTURE, None, 201).headers["ETag"]
    api.request("PUT", f"{path}/images/a", PICTURE, {"If-Match": '"another"'}, 412)
    api.request("POST", f"{path}/images", multipart({"b": FLAT, "c": b"no picture"}), FORM)
    for target in "/v1/collections", path, f"{path}/images", f"{path}/images?limit=1":
        api.request("GET", target)
    assert api.daemon.get(f"{path}/images/a").body == api.request("GET", f"{path}/images/a").body
    api.request("GET", f"{path}/images/a", None, {"If-None-Match": tag}, 304)
    api.request("DELETE", f"{path}/images/a", status=204)
    api.request("DELETE", path, status=204)


def use_the_page(api):
    files = [*(ROOT / "server/web").iterdir(), *SAMPLES.iterdir()]
    served = [f for f in files if api.daemon.get(f"/web/{f.name}").status == 200]
    types = {api.request("GET", f"/web/{f.name}").headers.get_content_type() for f in served}
    assert types == set(api.operations["GET", "/web/{file}"]["responses"]["200"]["content"])
    for path in "/", "/web/icon.svg":
        tag = api.request("GET", path).headers["ETag"]
        api.request("GET", path, None, {"If-None-Match": tag}, 304)


def test_every_other_route(api):
    use_the_page(api)
    use_a_library(api)
    use_a_collection(api)
    use_jobs(api)
    for path in "/v1/ops", "/v1/ops/lbp", "/v1/devices", "/healthz", "/readyz", "/metrics":
        api.request("GET", path)
    api.request("GET", "/openapi.json")
    others = {key for key, it in api.operations.items() if it["tags"] != ["operations"]}
    assert others <= api.succeeded


def test_problems(api):
    api.request("POST", "/v1/ops/erode?size=0", PICTURE, status=400)
    api.request("GET", "/v1/devices", None, {"Origin": "https://example.com"}, 403)
    for folder in "/v1/ops", "/v1/jobs", "/v1/libraries", "/web":
        api.request("GET", f"{folder}/a%2Fb", status=400)
        api.request("GET", f"{folder}/nothing", status=404)
    api.request("POST", "/v1/ops/mosaic?library=nothing", PICTURE, status=404)
    api.request("POST", "/v1/ops/resize?width=1000000", PICTURE, status=413)
    api.request("POST", "/v1/ops/erode", b"words", status=415)
    api.request("POST", "/v1/ops/crop?x=500", PICTURE, status=422)


def test_problems_with_keys_and_limits(with_validators, locked):
    api = Contract(locked)
    api.request("GET", "/v1/ops", status=401)
    api.request("PUT", "/v1/libraries/a", None, {"Authorization": f"Bearer {READ_ONLY_KEY}"}, 403)
    api.request("POST", "/v1/ops/gray", bytes(2 << 20), {"Authorization": f"Bearer {KEY}"}, 413)


def test_problems_of_a_daemon_under_strain(with_validators):
    with Daemon("--devices=cpu", "--job-timeout=50ms", "--max-jobs=1") as daemon:
        api = Contract(daemon)
        job = jobs.submit(daemon, jobs.slow(), jobs.WIDE)
        assert api.request("POST", "/v1/ops/gray", FLAT, jobs.ASYNC, 503).headers["Retry-After"]
        jobs.result(daemon, job)
        api.request("GET", f"{job}/result", status=504)


def test_the_problem_of_a_body_that_never_comes(api):
    with Daemon("--devices=cpu", "--timeout=500ms") as daemon:
        reply = daemon.request("POST", "/v1/ops/gray", None, {"Content-Length": "9"})
    assert reply.status == 408
    api.check(("POST", "/v1/ops/gray"), reply)


@pytest.mark.parametrize(
    "step",
    [{"op": "nothing"}, {"op": "erode", "size": 0}, {"op": "erode", "sigma": 1}, {"size": 3}],
)
def test_the_document_refuses_steps_that_the_daemon_does(api, step):
    body = {"image": encoded(FLAT), "steps": [step]}
    assert api.errors(body, {"$ref": "#/components/schemas/PipelineRequest"})
    api.request("POST", "/v1/pipeline", body, status=400)
