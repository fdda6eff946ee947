"""How the page's files are served. These need no browser."""

import pytest

from tests.support.daemon import ROOT, SAMPLES

WEB = ROOT / "server/web"
TYPES = {
    ".js": "text/javascript; charset=utf-8",
    ".css": "text/css; charset=utf-8",
    ".svg": "image/svg+xml",
    ".jpg": "image/jpeg",
    ".png": "image/png",
}


def test_the_page_is_at_the_root_under_a_strict_policy(cpu):
    reply = cpu.get("/")
    assert reply.body == (WEB / "index.html").read_bytes()
    assert reply.headers["Content-Type"] == "text/html; charset=utf-8"
    policy = dict(
        rule.split(" ", 1) for rule in reply.headers["Content-Security-Policy"].split("; ")
    )
    assert policy["default-src"] == policy["frame-ancestors"] == "'none'"
    assert set(policy.values()) == {"'none'", "'self'", "'script'"}


def test_every_asset_and_sample_is_built_in(cpu):
    paths = [path for path in [*WEB.iterdir(), *SAMPLES.iterdir()] if path.suffix in TYPES]
    assert {path.suffix for path in paths} == set(TYPES)
    for path in paths:
        reply = cpu.get(f"/web/{path.name}")
        assert reply.body == path.read_bytes(), f"server/api/page.c lacks {path.name}"
        assert reply.headers["Content-Type"] == TYPES[path.suffix]


def test_a_current_copy_is_not_sent_again(cpu):
    first = cpu.get("/web/main.js")
    tag = first.headers["ETag"]
    assert first.headers["Cache-Control"] == "no-cache"
    for held in (tag, f"W/{tag}", f'"old", {tag}', "*"):
        again = cpu.request("GET", "/web/main.js", headers={"If-None-Match": held})
        assert (again.status, again.body, again.headers["ETag"]) == (304, b"", tag)
        assert again.headers["Content-Length"] in (None, str(len(first.body)))
    assert cpu.request("GET", "/web/api.js", headers={"If-None-Match": tag}).status == 200


@pytest.mark.parametrize("name", ["", "index.html", "tsconfig.json", "main", "../README.md"])
def test_other_names_are_not_found(cpu, name):
    assert cpu.get(f"/web/{name}").json()["code"] == "not_found"
