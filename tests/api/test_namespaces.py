"""Namespaces and max_storage. The routes and the parameters come from the daemon's own tables."""

import json
import re
from concurrent.futures import ThreadPoolExecutor

from tests.support.daemon import ROOT, Caller
from tests.support.mosaics import tar_of

from .endless import submit_endless
from .images import assert_problem, noise, pixels, png
from .jobs import ASYNC, SMALL, result, submit, under_way, wait_until
from .keys import KEY, OTHER, THIRD, Keeper
from .libraries import DOT_BYTES, SET_BYTES, add, dot, listed

MATE = KEY[::-1]
KEYS = f"{KEY} namespace=ann\n{MATE} namespace=ann\n{OTHER} namespace=ann.2\n{THIRD}\n"
PICTURE = png(noise((64, 64, 3)))

# Those that remove come last, and the longest paths first among them.
ROUTES = sorted(
    re.findall(r'\{"([A-Z]+)",\s*"([^"]+)"', (ROOT / "server/api/routes.c").read_text()),
    key=lambda route: (route[0] == "DELETE", route[0] != "GET", -len(route[1])),
)
BODIES = {"images": tar_of([("c", dot(3))]), "pipeline": SMALL, "tiles": dot(3)}
CHANGING = {"/metrics", "/v1/devices"}

# Every parameter that takes free text either names something stored, or is known not to.
STORED = {"library": "secret", "collection": "secret", "reference": "secret/a/b"}
NOT_STORED = {"ignore", "pattern"}


def fill(owner):
    """Returns a job."""
    add(owner, "/v1/libraries/secret", dot(7), "?name=secret")
    assert owner.request("PUT", "/v1/collections/secret/images/a/b", PICTURE).status == 201
    job = submit(owner)
    result(owner, job)
    return job


def ask(caller, method, pattern, job):
    """A star is replaced by the segment before it, so a new kind of subject is a KeyError."""
    subjects = {"libraries": "secret", "collections": "secret", "tiles": "1", "images": "a/b"}
    subjects |= {"jobs": job[-32:], "ops": "erode", "web": "main.js"}
    path = re.sub(r"(\w+)/\*+", lambda found: f"{found[1]}/{subjects[found[1]]}", pattern)
    path += '?steps=[{"op":"erode"}]' if path == "/v1/pipeline" else ""
    makes_a_set = method == "PUT" and pattern.count("*") == 1
    body = BODIES.get(pattern.rpartition("/")[2], SMALL)
    reply = caller.request(method, path, body if method[0] == "P" and not makes_a_set else None)
    return reply.status, b"secret" in reply.body if pattern in CHANGING else reply.body


def ask_all(caller, job, methods="GET POST PUT DELETE"):
    return {route: ask(caller, *route, job) for route in ROUTES if route[0] in methods}


def test_no_route_shows_or_changes_another_namespace(tmp_path, store):
    with Keeper(tmp_path / "keys", KEYS, store) as daemon:
        callers = [Caller(daemon, key) for key in (KEY, OTHER, THIRD)]
        in_an_empty_store = ask_all(callers[0], "0" * 32)
        for owner in callers:
            job = fill(owner)
            own = ask_all(owner, job, "GET")
            for stranger in (each for each in callers if each is not owner):
                assert ask_all(stranger, job) == in_an_empty_store
            assert ask_all(owner, job, "GET") == own
            assert {status for status, _ in ask_all(owner, job).values()} <= {200, 201, 204}


def uses_of_stored_things(daemon):
    """Yields the arguments of each, as an operation and as a step."""
    for op in daemon.get("/v1/ops").json()["ops"]:
        names = {each["name"] for each in op["parameters"] if each["type"] == "text"}
        assert names <= STORED.keys() | NOT_STORED, op["name"]
        for name in names & STORED.keys():
            yield op["name"], {name: STORED[name]}


def test_no_parameter_reaches_another_namespace(tmp_path, store):
    with Keeper(tmp_path / "keys", KEYS, store) as daemon:
        fill(daemon)
        uses = list(uses_of_stored_things(daemon))
        assert {name for _, arguments in uses for name in arguments} == STORED.keys()
        for op, arguments in uses:
            steps = [{"op": op, **arguments}]
            assert Caller(daemon, MATE).op(op, PICTURE, **arguments).status != 404, op
            for stranger in (Caller(daemon, OTHER), Caller(daemon, THIRD)):
                assert_problem(stranger.op(op, PICTURE, **arguments), 404, "not_found")
                assert_problem(stranger.pipeline(steps, PICTURE), 404, "not_found")
                spelt_out = {name: f"ann/{value}" for name, value in arguments.items()}
                assert stranger.op(op, PICTURE, **spelt_out).status in (400, 404)


def test_imaginary_names_nothing_that_is_stored(tmp_path):
    with Keeper(tmp_path / "keys", KEYS, "--imaginary=/imaginary") as daemon:
        fill(daemon)
        for op, arguments in uses_of_stored_things(daemon):
            steps = json.dumps([{"operation": op, "params": arguments}])
            reply = daemon.post("/imaginary/pipeline", PICTURE, operations=steps)
            assert reply.status == 400, op


def test_a_device_keeps_equal_names_apart(tmp_path, device):
    with Keeper(tmp_path / "keys", KEYS, f"--devices={device}") as daemon:
        levels = {Caller(daemon, key): 50 * i for i, key in enumerate((KEY, OTHER, THIRD), 1)}
        for caller, level in levels.items():
            add(caller, "/v1/libraries/a", dot(level))
            caller.request("PUT", "/v1/collections/a/images/a", dot(level))
        for caller, level in [*levels.items()] * 2:
            assert pixels(caller.op("mosaic", dot(0), library="a", columns=1)).max() == level
            assert pixels(caller.op("absdiff", dot(0), reference="a/a")).max() == level


def test_a_stored_job_stays_in_the_namespace_that_it_was_sent_to(tmp_path, store):
    with Keeper(tmp_path / "keys", KEYS, store, "--streams=1") as daemon:
        plug = submit_endless(daemon)
        under_way(daemon, plug)
        job = submit(daemon, "/v1/libraries/a/tiles?name=late", dot(7))
        daemon.reload(f"{KEY}\n{MATE} namespace=ann", "read 2 keys")
        daemon.request("DELETE", plug)
        assert result(daemon, job).status == 200
        assert listed(Caller(daemon, MATE), "/v1/libraries/a") == [(1, "late")]
        assert daemon.get("/v1/libraries").json() == {"libraries": []}


def assert_over_quota(reply):
    assert_problem(reply, 507, "storage_full", "max_storage")


def test_max_storage_bounds_a_namespace_s_libraries_and_collections(tmp_path, store):
    room = 2 * SET_BYTES + 2 * DOT_BYTES + 500
    keys = f"{KEY} namespace=ann max_storage={room}\n{MATE} namespace=ann\n{OTHER}"
    tiles, image = "/v1/libraries/a/tiles", "/v1/collections/a/images/a"
    with Keeper(tmp_path / "keys", keys, store) as daemon:
        fill(Caller(daemon, OTHER))
        assert_over_quota(daemon.request("POST", tiles, tar_of((str(i), dot(i)) for i in range(9))))
        assert daemon.get("/v1/libraries").json() == {"libraries": []}
        assert [daemon.request("POST", tiles, dot(i)).status for i in (1, 2, 2)] == [200] * 3
        assert_over_quota(daemon.request("PUT", image, dot(1).ljust(501)))
        assert daemon.request("PUT", image, dot(1).ljust(500)).status == 201
        assert daemon.request("PUT", image, dot(2).ljust(500)).status == 200
        for path in ("/v1/libraries/b", "/v1/collections/b"):
            assert_over_quota(daemon.request("PUT", path))
        assert_over_quota(result(daemon, submit(daemon, tiles, dot(3))))

        add(Caller(daemon, MATE), "/v1/libraries/a", dot(3))
        assert daemon.request("PUT", image, dot(3).ljust(499)).status == 200
        for path in (f"{tiles}/1", f"{tiles}/2", image):
            assert daemon.request("DELETE", path).status == 204
        add(daemon, "/v1/libraries/a", dot(4))
        assert daemon.request("PUT", image, dot(1).ljust(500)).status == 201


def test_writers_at_the_same_moment_do_not_overstep_it(tmp_path, store):
    keys = f"{KEY} max_storage={3 * (SET_BYTES + DOT_BYTES)}"
    with Keeper(tmp_path / "keys", keys, store) as daemon, ThreadPoolExecutor(7) as pool:
        paths = [f"/v1/libraries/{i}/tiles" for i in range(14)]
        replies = pool.map(lambda path: daemon.request("POST", path, dot(1)).status, paths)
        assert sorted(replies) == [200] * 3 + [507] * 11


def test_max_storage_bounds_a_key_s_stored_jobs(tmp_path, store):
    with Keeper(tmp_path / "keys", f"{KEY} max_storage=20K\n{OTHER}", store) as daemon:
        assert_over_quota(daemon.request("POST", "/v1/ops/erode", SMALL.ljust(20 << 10), ASYNC))
        large = "/v1/ops/resize?width=200&format=npy"
        assert_over_quota(result(daemon, submit(daemon, large)))
        other = Caller(daemon, OTHER)
        assert result(other, submit(other, large)).status == 200


def test_jobs_at_the_same_moment_do_not_overstep_it(tmp_path, store):
    body = SMALL.ljust(900_000)
    with Keeper(tmp_path / "keys", f"{KEY} max_storage=1M", store, "--streams=1") as daemon:
        plug = submit_endless(daemon)
        under_way(daemon, plug)
        with ThreadPoolExecutor(12) as pool:
            replies = pool.map(
                lambda _: daemon.request("POST", "/v1/ops/erode", body, ASYNC), range(12)
            )
            assert sorted(reply.status for reply in replies) == [202] + [507] * 11
        daemon.request("DELETE", plug)


def test_a_key_in_a_namespace_sees_only_its_own_metrics(tmp_path):
    def by_namespace(caller):
        return {name: value for name, value in caller.metrics().items() if "namespace_" in name}

    with Keeper(tmp_path / "keys", KEYS) as daemon:
        operator, stored = Caller(daemon, THIRD), 'namespace_storage_bytes{namespace="ann"}'
        add(daemon, "/v1/libraries/a", dot(7))
        assert Caller(daemon, MATE).op("erode", PICTURE).status == 200
        assert Caller(daemon, OTHER).get("/v1/libraries/a").status == 404
        assert wait_until(lambda: by_namespace(operator).get(stored)) == SET_BYTES + DOT_BYTES
        figures = by_namespace(operator)
        assert figures['namespace_requests_total{namespace="ann",status="200"}'] == 2
        assert figures['namespace_requests_total{namespace="ann.2",status="404"}'] == 1
        assert figures['namespace_job_seconds_total{namespace="ann"}'] > 0
        assert figures['namespace_job_seconds_total{namespace="ann.2"}'] == 0
        assert by_namespace(daemon) == {k: v for k, v in figures.items() if '"ann"' in k}
