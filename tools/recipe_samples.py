"""Draws the files of samples/recipes. Run as `build/venv/bin/python -m tools.recipe_samples`."""

import io

import cv2
import numpy as np
import pillow_heif
from PIL import Image, ImageCms, ImageDraw, ImageFont

from tests.support.daemon import SAMPLES
from tests.support.pictures import DEFECTS, VIEW, Array
from tests.support.profiles import display_p3

FOLDER = SAMPLES / "recipes"
GLASS = ["Cobalt", "Amber", "Gold leaf", "Emerald", "Carmine", "Ivory"]


def write(image: Image.Image, at: tuple[float, float], text: str, size: int, ink: str) -> None:
    ImageDraw.Draw(image).text(at, text, ink, ImageFont.load_default(size))


def screenshot(clock: str, stock: int, button: str) -> Image.Image:
    screen = Image.new("RGB", (640, 360), "#f6f7f9")
    draw = ImageDraw.Draw(screen)
    draw.rectangle((0, 0, 640, 48), "#24344d")
    write(screen, (24, 12), "Workshop stock", 20, "white")
    write(screen, (565, 15), clock, 16, "white")
    for i, name in enumerate(GLASS):
        write(screen, (24, 70 + 36 * i), name, 17, "#222")
        write(screen, (300, 70 + 36 * i), f"{stock if i == 2 else 40 + 17 * i} kg", 17, "#222")
        draw.line((24, 98 + 36 * i, 616, 98 + 36 * i), "#dde")
    draw.rounded_rectangle((500, 304, 616, 340), 6, button)
    write(screen, (535, 312), "Order", 17, "white")
    return screen


def board() -> Array:
    random = np.random.default_rng(7)
    image = Image.new("RGB", (1920, 1080), "#14552f")
    draw = ImageDraw.Draw(image)
    for x, y, a, b in random.integers(
        (40, 40, -260, -90), (1880, 1040, 260, 90), (170, 4)
    ).tolist():
        ends = [(x, y), (x + a + b, y + b)]
        draw.line([ends[0], (x + a, y), ends[1]], "#2f8a4c", 7, "curve")
        for end in ends:
            draw.circle(end, 9, "#14301f", "#cdb56a", 5)
    for i in range(28):
        x, y, width, height = random.integers((40, 40, 70, 40), (130, 130, 130, 100)).tolist()
        x, y = x + i % 7 * 255, y + i // 7 * 245
        for pin in range(x + 8, x + width - 8, 16):
            draw.rectangle((pin, y - 12, pin + 7, y + height + 12), "#b9bcc0")
        draw.rectangle((x, y, x + width, y + height), "#202226")
        write(image, (x + 8, y + 8), f"{random.integers(1000, 9999)}", 21, "#c8c8c8")
        write(image, (x, y + height + 16), f"U{i + 1}", 22, "#e8eee8")
    return np.array(image)


def photographed(scene: Array, seed: int) -> Image.Image:
    soft = cv2.GaussianBlur(scene, (0, 0), 0.9)
    noisy = soft + np.random.default_rng(seed).normal(0, 1.5, scene.shape)
    return Image.fromarray(noisy.clip(0, 255).astype(np.uint8))


def at_an_angle(scene: Array) -> Array:
    """And under a dimmer, warmer lamp."""
    lit = 255 * (scene / 255) ** 1.25 * (0.9, 0.75, 0.6)
    return cv2.warpPerspective(lit, VIEW, (1920, 1080), borderMode=cv2.BORDER_REPLICATE)


def page(ruled: bool) -> Image.Image:
    sheet = Image.new("L", (720, 440), 238)
    write(sheet, (40, 24), "Delivery of coloured glass", 26, "#222")
    rows = [
        (name, f"{4 + 3 * i} trays", f"kiln {7 - i}, shelf {2 * i + 1}")
        for i, name in enumerate(GLASS)
    ]
    for i, row in enumerate(rows):
        for j, text in enumerate(row):
            write(sheet, (54 + 213 * j, 94 + 55 * i), text, 22, "#222")
    for i in range(7 * ruled):
        ImageDraw.Draw(sheet).line((40, 80 + 55 * i, 679, 80 + 55 * i), 50, 2)
    for j in range(4 * ruled):
        ImageDraw.Draw(sheet).line((40 + 213 * j, 80, 40 + 213 * j, 411), 50, 2)
    return sheet


def in_shadow(sheet: Image.Image) -> Array:
    y, x = np.indices(sheet.size[::-1])
    light = 0.25 + 0.75 / (1 + np.exp((x + 0.6 * y - 560) / 110))
    return np.asarray(np.asarray(sheet) * light, np.uint8)


def main() -> None:
    screenshot("09:41", 74, "#2563c9").save(FOLDER / "old.png")
    screenshot("10:07", 12, "#c93c25").save(FOLDER / "new.png")
    mask = Image.new("1", (640, 360), 1)
    mask.paste(0, (550, 0, 640, 48))
    mask.save(FOLDER / "no-clock.png")

    flawed = board()
    photographed(flawed, 1).save(FOLDER / "good.jpg", quality=85)
    for x, y in DEFECTS:
        spot = flawed[y : y + 10, x : x + 10]
        spot[:] = (30, 30, 30) if spot.mean() > 110 else (205, 205, 200)
    spot[:] = (125, 42, 0)  # the last is a stain, as bright as the board
    photographed(at_an_angle(flawed), 2).save(FOLDER / "part.jpg", quality=85)

    photographed(np.asarray(page(True)), 3).save(FOLDER / "table.jpg", quality=85)
    crooked = page(True).rotate(2.4, Image.Resampling.BICUBIC, fillcolor=238)
    photographed(np.asarray(crooked), 5).save(FOLDER / "crooked.jpg", quality=85, dpi=(150, 150))
    photographed(in_shadow(page(False)), 4).save(FOLDER / "page.jpg", quality=85)

    srgb, exif = ImageCms.createProfile("sRGB"), Image.Exif()
    exif[0x112] = 6
    wide = ImageCms.profileToProfile(
        Image.open(SAMPLES / "coffee.png"), srgb, io.BytesIO(display_p3())
    )
    assert wide
    stored = wide.transpose(Image.Transpose.ROTATE_90)
    stored.save(FOLDER / "phone.jpg", quality=88, exif=exif, icc_profile=display_p3())
    pillow_heif.from_bytes("RGB", stored.size, stored.tobytes()).save(
        FOLDER / "phone.heic",
        quality=50,
        tile_size=256,
        exif=exif.tobytes(),
        icc_profile=display_p3(),
    )


if __name__ == "__main__":
    main()
