"""Works the page as a user would, and reads what it shows."""

import io

import numpy as np
from PIL import Image

from tests.api.images import saved

TIMEOUT = 60_000  # milliseconds; a sanitized daemon is slow
AMBER = (255, 194, 71)


def expect(subject):
    """Imported late, so that the tests can skip where Playwright is missing."""
    from playwright import sync_api

    return sync_api.expect(subject)


def encoded(pixels, kind="PNG", **options):
    return saved(np.asarray(pixels, np.uint8), kind, **options)


def flat(colour, width=60, height=40, kind="PNG"):
    return encoded(np.full((height, width, 3), colour), kind)


def pixels_of(file):
    return np.asarray(Image.open(io.BytesIO(file)).convert("RGB"))


class Driver:
    def __init__(self, browser, **options):
        usual = {"viewport": {"width": 1100, "height": 700}, "reduced_motion": "reduce"}
        context = browser.new_context(
            permissions=["clipboard-read", "clipboard-write"], **{**usual, **options}
        )
        context.set_default_timeout(TIMEOUT)
        self.page = context.new_page()
        self.notice = self.page.locator("#notice")
        self._faults = []
        self.page.on("pageerror", lambda error: self._faults.append(str(error)))
        self.page.on("console", self._note)

    def _note(self, message):
        # Chromium logs each 4xx reply, and several tests ask for those.
        if message.type == "error" and not message.text.startswith("Failed to load resource"):
            self._faults.append(message.text)

    def leave(self):
        """Forgets the test, and fails it if the page threw or broke its security policy."""
        self.page.unroute_all(behavior="ignoreErrors")
        self.page.evaluate("location.host && (localStorage.clear(), sessionStorage.clear())")
        faults, self._faults = self._faults, []
        assert faults == []

    def visit(self, url):
        self.page.goto(url)
        self.settle()

    def settle(self):
        """Waits until nothing is on its way. Playwright's own waits poll ever more slowly."""
        self.page.evaluate(
            """(timeout) => new Promise((resolve, reject) => {
                const view = document.getElementById("view");
                const look = () => view.ariaBusy === "false" && resolve();
                new MutationObserver(look).observe(view, { attributes: true });
                setTimeout(reject, timeout, new Error("the page stays busy"));
                look();
            })""",
            TIMEOUT,
        )

    def button(self, name, within=None):
        return (within or self.page).get_by_role("button", name=name, exact=True)

    def press(self, name, within=None):
        self.button(name, within).click()
        self.settle()

    def step(self, index):
        return self.page.locator(".step").nth(index)

    def slot(self, name):
        return self.page.locator(f"[data-input={name}]")

    def give(self, slot, file, name="picture.png"):
        with self.page.expect_file_chooser() as picker:
            self.slot(slot).locator(".file").click()
        picker.value.set_files({"name": name, "mimeType": "", "buffer": file})
        expect(self.slot(slot).or_(self.notice).filter(has_text=name).first).to_be_visible()
        self.settle()

    def drop(self, target, *paths):
        """Through the browser's own drag and drop, since a script cannot make a folder's entry."""
        box = target.bounding_box()
        where = {"x": box["x"] + 30, "y": box["y"] + 20}
        data = {"items": [], "files": list(map(str, paths)), "dragOperationsMask": 1}
        session = self.page.context.new_cdp_session(self.page)
        for kind in ("dragEnter", "dragOver", "drop"):
            session.send("Input.dispatchDragEvent", {"type": kind, **where, "data": data})

    def choose(self, op, **values):
        """Makes `op` the first step."""
        self._pick(self.step(0).locator(".op"), op, 0, values)

    def add(self, op, **values):
        self._pick(self.button("Add a step"), op, self.page.locator(".step").count(), values)

    def _pick(self, opener, op, index, values):
        opener.click()
        self.page.keyboard.insert_text(op)
        self.page.keyboard.press("Enter")
        expect(self.step(index).locator(".op")).to_have_text(op)
        self.set(index, **values)

    def set(self, index, **values):
        for name, value in values.items():
            control = self.step(index).locator(f".field:has(> label:text-is('{name}'))")
            if control.locator("select").count():
                control.locator("select").select_option(value)
            else:
                control.get_by_role("textbox").fill(str(value))
        self.settle()

    def connect(self, index, **sources):
        """Chooses a step's inputs by the words in their menus."""
        for name, label in sources.items():
            menu = self.step(index).get_by_label(name, exact=True)
            if menu.is_hidden():
                self.button("Choose the inputs", self.step(index)).click()
            menu.select_option(label=label)
        self.settle()

    def given(self, index):
        """The values that a step's form shows as other than the default."""
        return self.step(index).evaluate(
            """(step) => Object.fromEntries([...step.querySelectorAll(".given > label")]
                .map((label) => [label.textContent, label.control.value]))"""
        )

    def view(self, mode):
        self.page.get_by_role("radio", name=mode, exact=True).check()

    def panel(self, index=-1):
        """Where a picture is on the screen. The result is the last but for a match's `other`."""
        return self.page.evaluate(
            """async (index) => {
                await new Promise(requestAnimationFrame);
                return [...document.querySelectorAll("#backings div")].at(index)
                    .getBoundingClientRect().toJSON();
            }""",
            index,
        )

    def point(self, x, y, panel=-1):
        """The place on the screen at these fractions of a picture."""
        box = self.panel(panel)
        return box["x"] + x * box["width"], box["y"] + y * box["height"]

    def colour(self, x=0.75, y=0.5, panel=-1):
        return tuple(
            self.page.evaluate(
                """([x, y]) => {
                    const canvas = document.getElementById("canvas");
                    const { left, top } = canvas.getBoundingClientRect();
                    const probe = new OffscreenCanvas(1, 1).getContext("2d");
                    probe.drawImage(canvas, Math.round(left - x), Math.round(top - y));
                    return [...probe.getImageData(0, 0, 1, 1).data.slice(0, 3)];
                }""",
                list(self.point(x, y, panel)),
            )
        )

    def marks(self, colour=AMBER, panel=-1):
        """Left, top, right and bottom of all that has a colour, in fractions of a picture."""
        shown = pixels_of(self.page.screenshot(clip=self.panel(panel))).astype(int)
        rows, columns = np.nonzero(np.abs(shown - colour).max(axis=2) < 20)
        if not len(rows):
            return None
        height, width, _ = shown.shape
        left, right = columns.min() / width, columns.max() / width
        return left, rows.min() / height, right, rows.max() / height

    def fact(self, name):
        return self.page.locator(f"#results dt:text-is('{name}') + dd")

    def expect_size(self, width, height):
        expect(self.fact("picture")).to_have_text(f"{width} \N{MULTIPLICATION SIGN} {height}")

    def download(self, button=None):
        with self.page.expect_download() as coming:
            (button or self.page.locator("#download")).click()
        return coming.value.suggested_filename, coming.value.path().read_bytes()

    def copy(self, language):
        self.view(language)
        self.page.locator("#copy").click()
        return self.page.evaluate("navigator.clipboard.readText()")
