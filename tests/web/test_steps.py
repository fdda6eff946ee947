"""Forms, live results, chains, and what is drawn of a measurement."""

import re

import numpy as np
import pytest

from tests.api.images import COFFEE, decoded, png
from tests.support.daemon import SAMPLES
from tests.web.driver import encoded, expect, flat

GREEN = (93, 255, 168)


def test_every_operation_has_a_form_for_all_of_its_inputs_and_parameters(ui, cpu):
    ops = cpu.get("/v1/ops").json()["ops"]
    ui.give("image", flat(90))
    # In one script, since two dozen rounds of real clicks would take a third of the suite's time.
    forms = ui.page.evaluate(
        """async (names) => {
            const forms = {};
            for (const name of names) {
                document.querySelector(".op").click();
                const chooser = document.getElementById("chooser");
                [...chooser.querySelectorAll("b")].find((b) => b.textContent === name).click();
                await new Promise((resolve) => chooser.addEventListener("close", resolve));
                const labels = [...document.querySelectorAll(".step label")];
                forms[document.querySelector(".op").textContent] =
                    labels.filter((label) => label.control).map((label) => label.textContent);
            }
            return forms;
        }""",
        [op["name"] for op in ops],
    )
    for op in ops:
        inputs = [
            each["name"] for each in op["inputs"] if each["name"] != "tiles" and "needs" not in each
        ]
        parameters = [param["name"] for param in op["parameters"]]
        assert forms[op["name"]] == inputs + ["draw"] * op["measures"] + parameters


def test_the_page_follows_a_catalogue_that_it_has_never_seen(blank, cpu):
    catalogue = cpu.get("/v1/ops").json()
    catalogue["ops"] = [
        op for op in catalogue["ops"] if op["name"] not in {"surf", "match", "align"}
    ]
    parameters = [
        {"name": "glow", "type": "number", "default": 0.5, "help": "How much.", "min": 0, "max": 1},
        {"name": "twinkle", "type": "boolean", "default": True, "help": "Whether."},
        {"name": "hue", "type": "colour", "default": None, "help": "Of a new type."},
    ]
    result = [{"name": "stars", "type": "integer", "help": "How many."}]
    sparkle = {"name": "sparkle", "measures": True, "parameters": parameters, "result": result}
    catalogue["ops"].append({**cpu.get("/v1/ops/invert").json(), **sparkle})
    asked = []

    def answer(route):
        asked.append(route.request.url.split("?")[1])
        headers = {"Content-Type": "image/png", "Smalti-Result": '{"stars":7}'}
        route.fulfill(body=flat((1, 2, 3)), headers=headers)

    ui = blank
    ui.page.route("**/v1/ops", lambda route: route.fulfill(json=catalogue))
    ui.page.route("**/v1/ops/sparkle?*", answer)
    ui.visit(cpu.url)
    expect(ui.button("Texture")).to_be_visible()
    expect(ui.button("Keypoints").or_(ui.button("Matching"))).to_have_count(0)
    ui.choose("sparkle", hue="red & gold")
    ui.page.get_by_role("slider", name="glow").press("ArrowRight")
    ui.page.get_by_role("switch", name="twinkle").uncheck()
    ui.settle()
    assert asked[-1] == "hue=red+%26+gold&glow=0.51&twinkle=false&format=png"
    expect(ui.fact("stars")).to_have_text("7")
    assert ui.colour() == (1, 2, 3)


def test_a_stale_request_is_aborted(ui):
    ui.give("image", flat(200))
    ui.choose("absdiff", value=10)
    held = []
    ui.page.route("**/absdiff?value=20&*", lambda route: held.append(route))
    box = ui.page.get_by_role("textbox", name="value")
    with ui.page.expect_request("**/absdiff?value=20&*"):
        box.fill("20")
    with ui.page.expect_event("requestfailed", lambda request: "value=20" in request.url):
        box.fill("30")
    ui.settle()
    assert ui.colour() == (170, 170, 170)
    expect(ui.notice).to_be_hidden()


def test_results_come_during_a_drag_and_never_out_of_order(ui):
    events = ui.page.evaluate(
        """async () => {
            const { keepUp } = await import(new URL("web/latest.js", location));
            const events = [], runs = [];
            let value;
            const changed = keepUp(
                (signal) => new Promise((resolve) => {
                    const asked = value;
                    events.push(`ask ${asked}`);
                    runs.push({ signal, finish: async () => resolve(asked) });
                }),
                { done: (shown) => events.push(`show ${shown}`), failed() {}, busy() {} });
            for (value of [1, 2, 3]) changed();
            await runs[0].finish();
            changed((value = 4));
            await new Promise((resolve) => (runs[1].signal.onabort = resolve));
            await runs[2].finish();
            await runs[1].finish();
            return events;
        }"""
    )
    assert events == ["ask 1", "show 1", "ask 3", "ask 4", "show 4"]


def test_errors_are_shown_until_they_are_mended(ui, cpu):
    ui.set(0, size="99999")
    detail = cpu.op("open", flat(0), size=99999).json()["detail"]
    expect(ui.notice).to_have_text(detail.replace("`", ""))
    expect(ui.fact("picture")).to_have_count(0)

    ui.page.route("**/v1/**", lambda route: route.abort())
    ui.set(0, size="5")
    expect(ui.notice).to_contain_text("did not answer")
    ui.page.unroute("**/v1/**")
    ui.page.route("**/v1/**", lambda route: route.fulfill(status=502, body="<h1>Oh</h1>"), times=1)
    ui.press("Try again")
    expect(ui.notice).to_contain_text("502 Bad Gateway")

    busy = {"status": 503, "headers": {"Retry-After": "0.01"}, "json": {"code": "queue_full"}}
    ui.page.route("**/v1/**", lambda route: route.fulfill(**busy), times=2)
    ui.press("Try again")
    expect(ui.notice).to_be_hidden()
    ui.expect_size(600, 400)


RIVALS = {
    "threshold": [
        ("size", "5", {"method": "adaptive", "size": "5"}),
        ("value", "9", {"method": "fixed", "value": "9"}),
        ("offset", "10", {"method": "adaptive"}),  # its default
        ("offset", "2", {"method": "adaptive", "offset": "2"}),
        ("method", "fixed", {"method": "fixed", "value": "127"}),
        ("value", "", {}),
        ("value", "9", {"method": "fixed", "value": "9"}),
        ("method", "otsu", {"method": "otsu"}),
    ],
    "erode": [
        ("pattern", "10,01", {"pattern": "10,01"}),
        ("size", "5", {"size": "5"}),
    ],
    "crop": [
        ("width", "50", {"width": "50"}),
        ("x", "20", {"x": "20", "width": "40"}),
        ("width", "60", {"width": "60"}),
        ("y", "30", {"y": "30", "width": "60"}),
        ("height", "25", {"y": "15", "width": "60", "height": "25"}),
    ],
}


def test_of_two_values_that_exclude_each_other_the_later_wins(ui):
    ui.give("image", flat(90))
    for op, changes in RIVALS.items():
        ui.choose(op)
        for name, value, shown in changes:
            ui.set(0, **{name: value})
            assert (ui.given(0), ui.notice.text_content()) == (shown, "")

    ui.choose("threshold")
    slider = ui.page.get_by_role("slider", name="size")
    slider.press("ArrowRight")
    expect(slider).to_be_focused()
    assert ui.given(0) == {"method": "adaptive", "size": "33"}


def test_steps_are_chained_moved_bypassed_and_removed(ui):
    ui.give("image", flat(200))
    ui.choose("absdiff", value=20)
    ui.add("invert")
    assert ui.colour()[0] == 255 - (200 - 20)
    expect(ui.fact("absdiff max")).to_have_text("180")
    ui.press("Move up", ui.step(1))
    assert ui.colour()[0] == 255 - 200 - 20
    ui.press("Bypass", ui.step(0))
    assert ui.colour()[0] == 200 - 20
    ui.press("Remove", ui.step(1))
    expect(ui.notice).to_contain_text("No step")
    ui.press("Bypass", ui.step(0))
    assert ui.colour()[0] == 255 - 200


def test_the_stages_are_those_of_server_timing(ui):
    timing = "queue;dur=0.25, decode;dur=2.5;desc=gpu, run;dur=120, encode;dur=7.25;desc=cpu"
    headers = {"Content-Type": "image/png", "Server-Timing": timing, "Smalti-Device": "cuda:1"}
    ui.page.route("**/v1/ops/*", lambda route: route.fulfill(body=flat(0), headers=headers))
    ui.set(0, size=7)
    expect(ui.page.locator("#timings p")).to_have_text("130 ms on cuda:1")
    rows = ["queue0.25 ms", "decode gpu2.5 ms", "run120 ms", "encode cpu7.3 ms"]
    expect(ui.page.locator("#timings dl div")).to_have_text(rows)


def test_regions_are_drawn_on_the_picture_that_was_measured(ui):
    pixels = np.zeros((100, 200))
    pixels[40:70, 20:60] = 255
    ui.give("image", encoded(pixels))
    ui.view("After")
    ui.choose("flip")
    ui.add("regions")
    expect(ui.fact("regions count")).to_have_text("1")
    assert ui.marks() == pytest.approx((0.7, 0.4, 0.9, 0.7), abs=0.01)
    assert ui.colour(0.8, 0.55) == (255, 255, 255)
    ui.set(0, axis="vertical")
    assert ui.marks() == pytest.approx((0.1, 0.3, 0.3, 0.6), abs=0.01)
    assert ui.colour(0.2, 0.35) == (255, 255, 255)
    ui.page.get_by_role("switch", name="Marks").uncheck()
    assert ui.marks() is None


@pytest.mark.usefixtures("with_surf")
def test_keypoints_and_matches_are_drawn_where_they_are(ui, cpu):
    y, x = np.mgrid[:200, :300]
    blob = encoded(255 * np.exp(-((x - 200) ** 2 + (y - 90) ** 2) / 72))
    (keypoint,) = cpu.op("surf", blob, max_keypoints=1).json()["result"]["keypoints"]
    ui.view("After")
    ui.give("image", blob)
    ui.choose("surf", max_keypoints=1)
    x, y, radius = keypoint["x"] + 0.5, keypoint["y"] + 0.5, keypoint["size"] / 2
    circle = ((x - radius) / 300, (y - radius) / 200, (x + radius) / 300, (y + radius) / 200)
    assert ui.marks() == pytest.approx(circle, abs=0.01)

    whole = cpu.op("gray", (SAMPLES / "cat.jpg").read_bytes()).body
    ui.choose("match")
    expect(ui.notice).to_contain_text("Choose a picture for other")
    ui.give("image", cpu.op("crop", whole, x=100, y=60, width=240, height=180).body, "part.png")
    ui.give("other", whole, "whole.png")
    outline = (100 / 451, 60 / 300, 340 / 451, 240 / 300)
    assert ui.marks() == pytest.approx(outline, abs=0.015)
    _, _, rightmost_match, _ = ui.marks(GREEN)
    assert outline[0] < rightmost_match < outline[2]


def test_the_examples_run(ui):
    examples = ui.page.get_by_role("navigation", name="Examples").get_by_role("button")
    for title in set(examples.all_inner_texts()) - {
        "Photomosaic",
        "What changed?",
        "Inspection",
        "Search",
    }:
        ui.press(title)
        expect(ui.notice).to_be_hidden()
        expect(ui.page.locator("#timings")).to_contain_text(re.compile(r"\d m?s on cpu"))
    ui.press("What changed?")
    expect(ui.fact("regions count")).to_have_text("3")


def test_the_examples_keep_the_users_picture(ui):
    ui.press("What changed?")
    ui.press("Texture")
    expect(ui.slot("image")).to_contain_text("cat.jpg")
    ui.give("image", flat(90), "mine.png")
    ui.press("Sketch")
    ui.expect_size(60, 40)
    ui.press("What changed?")
    expect(ui.slot("image")).to_contain_text("astronaut.jpg")
    ui.press("Texture")
    expect(ui.slot("image")).to_contain_text("mine.png")


def test_what_is_missing_is_asked_for_in_the_pages_words(ui):
    ui.give("image", b"", "nothing.png")
    expect(ui.notice).to_have_text("nothing.png: the file is empty")
    ui.give("image", flat(200))
    ui.choose("absdiff")
    expect(ui.notice).to_contain_text("Choose a picture for other")
    expect(ui.slot("other")).to_contain_text("Needed")
    ui.press("Dismiss")
    ui.page.locator("#download").click()
    expect(ui.notice).to_contain_text("Choose a picture for other")


def test_a_search_shows_where_the_picture_lies(ui, cpu):
    assert cpu.request("PUT", "/v1/collections/shown/images/a/%3Cb%3E.png", COFFEE).status == 201
    ui.give("image", png(decoded(COFFEE)[100:300, 150:450]))
    ui.choose("search", collection="shown")
    expect(ui.page.locator(".hits figcaption")).to_contain_text("a/<b>.png")
    canvas = ui.page.locator(".hits canvas")
    expect(canvas).to_have_attribute("width", "240")
    edge = "canvas => [...canvas.getContext('2d').getImageData(60, 80, 1, 1).data]"
    assert canvas.evaluate(edge) == [0, 230, 118, 255]
