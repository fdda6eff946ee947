"""The page behind a proxy and behind a key, and the API from another origin."""

import subprocess
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from tests.support.daemon import Daemon, Reply, environment
from tests.web.driver import expect, flat

KEY, READER = "a-key-for-the-tests", "a-key-that-only-reads"

CALL = """async ([url, key, picture]) => {
    const headers = key ? { Authorization: `Bearer ${key}`, "Content-Type": "image/png" } : {};
    const body = new Uint8Array(picture);
    const response = await fetch(url, { method: "POST", headers, body }).catch(() => null);
    return response && {
        status: response.status,
        headers: Object.fromEntries(response.headers),
        body: [...new Uint8Array(await response.arrayBuffer())],
    };
}"""


@contextmanager
def serving(answer):
    """A server on loopback whose replies come from `answer(method, path, body, headers)`."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            reply = answer(self.command, self.path, body, self.headers)
            self.send_response_only(reply.status)
            for name, value in {**dict(reply.headers), "Connection": "close"}.items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(reply.body)

        do_POST = do_GET

    class Server(ThreadingHTTPServer):
        request_queue_size = 64

    with Server(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


def blank_site():
    return serving(lambda *_: Reply(200, {"Content-Type": "text/html"}, b"<title>A site</title>"))


def keyed_daemon(folder, *flags):
    (folder / "keys").write_text(f"{KEY}\n{READER} read-only\n")
    (folder / "keys").chmod(0o600)
    return Daemon("--devices=cpu", f"--api-keys-file={folder / 'keys'}", *flags)


def enter_key(ui, key):
    ui.page.get_by_label("Key", exact=True).fill(key)
    ui.page.keyboard.press("Enter")


def test_the_page_works_under_a_proxys_prefix(blank, cpu):
    paths = []

    def forward(method, path, body, headers):
        paths.append(path)
        return cpu.request(method, path.removeprefix("/tools/smalti"), body, headers)

    with serving(forward) as proxy:
        ui = blank
        ui.visit(f"{proxy}/tools/smalti/")
        ui.expect_size(600, 400)
        expect(ui.page.locator("#code")).to_contain_text(f"{proxy}/tools/smalti/v1/ops/open?")
    assert [path for path in paths if not path.startswith("/tools/smalti/")] == []


def test_a_key_is_asked_for_kept_and_never_copied(blank, node, tmp_path):
    with keyed_daemon(tmp_path) as daemon:
        ui = blank
        ui.page.goto(daemon.url)
        enter_key(ui, "not-one-of-the-keys")
        refusal = daemon.request("GET", "/v1/ops", headers={"Authorization": f"Bearer {KEY}x"})
        expect(ui.page.locator("#key-complaint")).to_have_text(refusal.json()["detail"])
        ui.press("Cancel")
        ui.button("Try again").click()
        enter_key(ui, READER)
        ui.expect_size(600, 400)

        ui.visit(daemon.url)
        name, wanted = ui.download()
        for language, command in (("curl", ["sh"]), ("fetch", [node, "--input-type=module"])):
            code = ui.copy(language)
            assert READER not in code
            env = environment({"SMALTI_API_KEY": READER})
            subprocess.run(command, input=code.encode(), cwd=tmp_path, env=env, check=True)
            assert (tmp_path / name).read_bytes() == wanted
            (tmp_path / name).unlink()

        (tmp_path / "tiles").mkdir()
        (tmp_path / "tiles/only.png").write_bytes(flat(9, 8, 8))
        ui.give("image", flat(9, 64, 8))
        ui.drop(ui.page.locator("#view"), tmp_path / "tiles")
        ui.press("Add tiles")
        expect(ui.page.locator("#upload-error")).to_contain_text("read-only")
        ui.press("Cancel")
        ui.press("API key")
        enter_key(ui, KEY)
        ui.drop(ui.page.locator("#view"), tmp_path / "tiles")
        ui.press("Add tiles")
        ui.press("Done")
        ui.page.locator("#canvas").press("Enter")
        expect(ui.page.locator("#tile canvas")).to_have_attribute("width", "8")


def test_a_listed_origin_calls_the_api_and_no_other_does(browser, tmp_path):
    picture = flat(200)
    with (
        blank_site() as listed,
        blank_site() as stranger,
        keyed_daemon(tmp_path, f"--cors-origins={listed}") as daemon,
        browser.new_context() as context,
    ):
        page = context.new_page()
        url = f"{daemon.url}/v1/ops/absdiff?value=50"
        page.goto(listed)
        reply = page.evaluate(CALL, [url, KEY, list(picture)])
        assert reply["status"] == 200
        assert bytes(reply["body"]).startswith(b"\x89PNG")
        assert '"max":150' in reply["headers"]["smalti-result"]
        assert {"smalti-device", "server-timing", "x-request-id"} <= reply["headers"].keys()
        assert page.evaluate(CALL, [url, "", list(picture)])["status"] == 401

        page.goto(stranger)
        assert page.evaluate(CALL, [url, KEY, list(picture)]) is None


def test_a_foreign_site_cannot_write_to_a_daemon_without_keys(browser, cpu):
    with blank_site() as stranger, browser.new_context() as context:
        page = context.new_page()
        page.goto(stranger)
        # No preflight precedes such a request, so only the daemon can stop it.
        url = f"{cpu.url}/v1/libraries/planted/tiles"
        assert page.evaluate(CALL, [url, "", list(flat(200))]) is None
    assert cpu.get("/v1/libraries/planted").status == 404
