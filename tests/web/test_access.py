"""By keyboard, on a phone, and in the dark."""

from tests.web.driver import expect, flat


def tab_to(ui, target):
    for _ in range(60):
        ui.page.keyboard.press("Tab")
        if target.evaluate("(element) => element === document.activeElement"):
            return
    raise AssertionError(f"Tab never reaches {target}")


def test_the_keyboard_alone_will_do(ui):
    keyboard = ui.page.keyboard
    tab_to(ui, ui.button("cat.jpg"))
    keyboard.press("Enter")
    ui.expect_size(451, 300)
    expect(ui.button("cat.jpg")).to_be_focused()

    tab_to(ui, ui.button("Add a step"))
    keyboard.press("Enter")
    keyboard.type("rot")
    keyboard.press("ArrowDown")
    keyboard.press("Enter")
    expect(ui.button("rotate")).to_be_focused()
    ui.expect_size(300, 451)
    tab_to(ui, ui.page.get_by_role("slider", name="angle"))
    keyboard.press("End")
    ui.expect_size(451, 300)

    tab_to(ui, ui.page.locator("#canvas"))
    keyboard.press("1")
    expect(ui.page.locator("#zoom")).to_have_text("100%")
    keyboard.press("Tab")
    keyboard.press("ArrowLeft")
    expect(ui.page.get_by_role("slider", name="Divider")).to_have_attribute("aria-valuenow", "45")


def test_a_phone_keeps_the_picture_in_sight_and_pinches_it(phone):
    ui = phone
    ui.give("image", flat(9, 600, 400), "a-very-long-name-" * 8 + ".png")
    ui.add("absdiff", value=1)
    assert ui.page.evaluate("document.documentElement.scrollWidth") == 360
    ui.page.locator("#code").scroll_into_view_if_needed()
    for part in ("#canvas", "#download", "#code"):
        expect(ui.page.locator(part)).to_be_in_viewport(ratio=0.99)

    fitted = ui.panel()["width"]
    x, y = ui.point(0.5, 0.5)
    session = ui.page.context.new_cdp_session(ui.page)
    for kind, spread in (("touchStart", 50), ("touchMove", 100)):
        fingers = [{"x": x - spread, "y": y}, {"x": x + spread, "y": y}]
        session.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": fingers})
    session.send("Input.dispatchTouchEvent", {"type": "touchEnd", "touchPoints": []})
    expect(ui.page.locator("#zoom")).to_have_text(f"{round(100 * 2 * fitted / 600)}%")

    tree = session.send("Accessibility.getFullAXTree")["nodes"]
    roles = {"button", "slider", "textbox", "combobox", "switch", "radio", "image"}
    controls = [node for node in tree if node.get("role", {}).get("value") in roles]
    assert len(controls) > 30
    assert [node for node in controls if not node["name"]["value"]] == []


def test_the_theme_follows_the_system_until_one_is_chosen(ui):
    dark, light = "rgb(21, 23, 28)", "rgb(251, 250, 247)"
    ui.page.emulate_media(color_scheme="dark")
    body = ui.page.locator("body")
    expect(body).to_have_css("background-color", dark)
    ui.page.emulate_media(color_scheme="light")
    expect(body).to_have_css("background-color", light)
    ui.press("Light or dark")
    ui.page.reload()
    expect(body).to_have_css("background-color", dark)
