"""The page in the system's Firefox, through WebDriver BiDi. Playwright would need its own."""

import json
import shutil
import subprocess

import pytest

from tests.conftest import lacking
from tests.web.browser import DEMAND
from tests.web.driver import TIMEOUT

PRELUDE = f"""
const find = (selector, text = "") =>
    [...document.querySelectorAll(selector)].find((each) => each.textContent.includes(text));
const fact = (name) => find("#results dt", name)?.nextElementSibling.textContent;
const until = async (condition) => {{
    for (const end = Date.now() + {TIMEOUT}; !condition(); await new Promise(requestAnimationFrame))
        if (Date.now() > end) throw new Error(`${{condition}}: ${{find("#notice").textContent}}`);
    await new Promise(requestAnimationFrame);
}};
const press = (title) => find("#examples button", title).click();
"""


class Firefox:
    def __init__(self, socket):
        self.socket = socket
        self.ask("session.new", capabilities={})
        self.tab = self.ask("browsingContext.create", type="tab")["context"]

    def ask(self, method, **params):
        self.socket.send(json.dumps({"id": 1, "method": method, "params": params}))
        answer = json.loads(self.socket.recv())
        assert answer["type"] == "success", answer
        return answer["result"]

    def run(self, code):
        expression = f"(async () => {{ {PRELUDE} {code} }})()"
        target = {"context": self.tab}
        answer = self.ask(
            "script.evaluate", expression=expression, target=target, awaitPromise=True
        )
        assert answer["type"] == "success", answer["exceptionDetails"]["text"]
        return answer["result"].get("value")


@pytest.fixture
def firefox(tmp_path):
    import websocket

    program = shutil.which("firefox-esr") or lacking("Firefox ESR is not installed", DEMAND)
    command = [program, "--headless", "--remote-debugging-port=0", "--profile", tmp_path]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        try:
            address = next(line for line in process.stderr if "ws://" in line).split()[-1]
            yield Firefox(websocket.create_connection(f"{address}/session", suppress_origin=True))
        finally:
            process.terminate()


def test_the_page_works_in_firefox(firefox, cpu):
    firefox.ask("browsingContext.navigate", context=firefox.tab, url=cpu.url, wait="complete")
    firefox.run("""
        await until(() => fact("picture")?.startsWith("600"));
        press("What changed?");
        await until(() => fact("regions count") === "3");
        press("HEIC");
        await until(() => fact("picture")?.startsWith("256") && location.hash.includes("heic"));""")
    firefox.ask("browsingContext.reload", context=firefox.tab, wait="complete")
    middle = firefox.run("""
        await until(() => fact("picture")?.startsWith("256"));
        const files = new DataTransfer(), flat = "P6 1 1 255\\n~@!";
        files.items.add(new File([flat], "flat.ppm"));
        const paste = new Event("paste", { bubbles: true });
        paste.clipboardData = files;
        find("input[value=result]").click();
        document.body.dispatchEvent(paste);
        await until(() => find("#inputs", "flat.ppm") && find("#view").ariaBusy === "false");
        const canvas = find("#canvas"), [x, y] = [canvas.width / 2, canvas.height / 2];
        return canvas.getContext("2d").getImageData(x, y, 1, 1).data.join();""")
    assert middle == "126,64,33,255"
