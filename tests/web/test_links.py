"""The steps in the page's address, and the examples that bring their own pictures."""

import json
from urllib.parse import urlencode

import pytest

from tests.support.daemon import Daemon
from tests.web.driver import expect, flat


def link(cpu, steps, **samples):
    return f"{cpu.url}/#" + urlencode({"steps": json.dumps(steps), "samples": json.dumps(samples)})


def test_steps_survive_a_reload_and_open_elsewhere(ui):
    assert "#" not in ui.page.url
    ui.press("Table")
    ui.press("Bypass", ui.step(2))
    ui.set(3, size=23)
    ui.view("Both")
    ui.page.wait_for_url("**/*size%22%3A%2223*view=beside")
    address, code = ui.page.url, ui.page.locator("#code").text_content()
    for leave in (ui.page.reload, lambda: (ui.page.goto("about:blank"), ui.page.goto(address))):
        leave()
        ui.settle()
        expect(ui.page.locator("#code")).to_have_text(code)
        expect(ui.page.locator(".step.bypassed")).to_have_count(1)
        expect(ui.page.get_by_role("radio", name="Both")).to_be_checked()


def test_a_link_holds_nothing_of_the_users_picture_and_leaves_it_in_place(ui, cpu):
    ui.give("image", flat(90), "private.png")
    ui.choose("invert")
    ui.page.wait_for_url("**/*invert*")
    assert "private" not in ui.page.url
    ui.page.goto(link(cpu, [["resize", {"width": 30}]], image="cat.jpg"))
    ui.expect_size(30, 20)


@pytest.mark.parametrize(
    ("steps", "words"),
    [
        ([["<b>sharpest</b>"]], "no operation <b>sharpest</b>"),
        ([["blur", {"radius": 2}]], "no parameter radius"),
        ([["absdiff", {}, {"other": 1}]], "not there"),
        ([["absdiff", {}, {"other": "constructor"}]], "not there"),
        (7, "cannot be followed"),
    ],
)
def test_a_link_that_is_wrong_says_so(blank, cpu, steps, words):
    blank.page.goto("about:blank")
    blank.visit(link(cpu, steps))
    expect(blank.notice).to_contain_text(words)
    blank.press("Sketch")
    expect(blank.notice).to_be_hidden()


def test_the_examples_of_whole_jobs(ui):
    labels = ui.page.locator("#labels")
    ui.press("Visual test")
    expect(ui.fact("passed")).to_have_text("false")
    expect(labels).to_contain_text("Old screenshot")
    ui.press("Inspection")
    expect(ui.fact("regions count")).to_have_text("5")
    expect(labels).to_contain_text("Good part")
    ui.press("Search")
    expect(ui.page.locator(".hits figcaption")).to_contain_text("astronaut")
    ui.press("Scan")
    assert float(ui.fact("deskew angle").text_content()) == pytest.approx(2.4, abs=0.1)
    ui.press("HEIC")
    ui.expect_size(256, 256)
    expect(labels).to_contain_text("From the phone · 600 \N{MULTIPLICATION SIGN} 400")
    ui.press("cat.jpg", ui.slot("image"))
    expect(labels).to_contain_text("Before")


def test_a_link_to_the_samples_collection_makes_it(blank):
    steps = [["search", {"collection": "sample-photographs"}]]
    with Daemon("--devices=cpu") as daemon:
        blank.visit(link(daemon, steps, image="astronaut.jpg~detail"))
        expect(blank.page.locator(".hits figcaption")).to_contain_text("astronaut.jpg")


def test_the_mosaic_is_made_of_the_users_own_library(blank):
    with Daemon("--devices=cpu") as daemon:
        for level in (40, 200):
            assert daemon.request("POST", "/v1/libraries/mine/tiles", flat(level)).status == 200
        blank.visit(daemon.url)
        blank.press("Photomosaic")
        expect(blank.notice).to_be_hidden()
        assert blank.given(0)["library"] == "mine"
        assert [each["name"] for each in daemon.get("/v1/libraries").json()["libraries"]] == [
            "mine"
        ]
