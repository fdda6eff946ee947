"""What is asked of a release when it is recorded. A record keeps its own copy, so this may grow.

No picture here is transparent, or states a colour space or a resolution.
"""

import base64
import io
import json
from collections.abc import Iterator
from typing import Any
from urllib.parse import quote

import cv2
import numpy as np
from PIL import Image

from tests.releases.questions import Inputs, Question
from tests.support.daemon import SAMPLES
from tests.support.mosaics import tar_of
from tests.support.pictures import Array, npy

KINDS = ("png", "jpeg", "webp", "tiff", "ppm", "bmp", "gif", "tga")
JSON = {"Content-Type": "application/json"}
PAIR = {"image": "photo.png", "other": "other.png"}
VIEWS = {"image": "view.png", "other": "turned.png"}
STEPS = [{"op": "absdiff", "threshold": 9}, {"op": "dilate", "size": 2}, {"op": "gray"}]
PIPELINE = f"/v1/pipeline?steps={quote(json.dumps(STEPS, separators=(',', ':')), '[]{}:,')}"
MASKED = {**PAIR, "mask": "mask.png"}

# For an operation: its body, what it is always given, and queries beside those for each choice.
MORPHOLOGY = ("photo.png", "", ["size=5x2", "iterations=3", "pattern=100,011,010"])
MOSAIC = ["rows=2", "tile_size=5", "cuts=2", "min_distance=1", "blend=0.5", "max_uses=1"]
MOSAIC += ["max_uses=1&assign=optimal"]
SURF = ["hessian_threshold=900", "octaves=1", "layers=1"]
OPERATIONS: dict[str, tuple[str | dict[str, str], str, list[str]]] = {
    **dict.fromkeys(["erode", "gradient"], MORPHOLOGY),
    "absdiff": (PAIR, "", ["threshold=12"]),
    "mosaic": ({"image": "photo.png", "tiles": "tiles.tar"}, "columns=4&", MOSAIC),
    "lbp": (PAIR, "", ["radius=2", "max_transitions=2", "grid=2x1"]),
    "surf": ("view.png", "max_keypoints=2&", SURF),
    "match": (VIEWS, "max_keypoints=12&", ["ratio=0.5", "tolerance=0.3"]),
    "align": (VIEWS, "", []),
    "convert": ("deep.png", "", ["dtype=u8&scale=false"]),
    "resize": ("photo.png", "width=17&height=20&", []),
    "crop": ("photo.png", "", ["x=3&y=5", "width=9&height=4"]),
    "rotate": ("photo.png", "", ["angle=180", "angle=-90"]),
    "blur": ("photo.png", "", ["sigma=2.5"]),
    "threshold": ("photo.png", "", ["value=99", "method=adaptive&size=5&offset=2"]),
    "regions": ("mask.png", "", ["min_area=4", "max_regions=1"]),
}

COMMANDS = [
    "erode photo.png --element hline --size 5 -o out.png",
    "blur photo.png other.png --each -d out -j 2 --format tiff -q",
    "absdiff photo.png other.png --mask mask.png --json --exit-code",
    "absdiff photo.png photo.png --json --exit-code=max",
    "pipeline 'gray | resize width=9' photo.png --as-job -o out.npy",
    "library create made --tile-size 6",
    "library add made tiles.tar photo.png --json",
    "library remove-tile made 2 3",
    "library show made --json",
    "library tiles made --json",
    "library tile made 1 -o tile.png",
    "library list --json",
    "mosaic photo.png --library made --columns 3 --no-flip -o out.png",
    "library remove made",
    "erode photo.png --size 0 -o out.png",
]


def saved(array: Array, kind: str = "png") -> bytes:
    file = io.BytesIO()
    Image.fromarray(array).save(file, kind)
    return file.getvalue()


def make_inputs() -> Inputs:
    whole = np.asarray(Image.open(SAMPLES / "astronaut.jpg"))
    photo = cv2.resize(whole, (40, 30), interpolation=cv2.INTER_AREA)
    view = cv2.resize(whole[..., 1], (128, 128), interpolation=cv2.INTER_AREA)
    tiles = [whole[y::16, x::16][:12, :12] for y in range(0, 320, 80) for x in range(0, 320, 80)]
    image = base64.b64encode(saved(photo[:8, :8])).decode()
    return {
        **{f"photo.{kind}": saved(photo, kind) for kind in KINDS},
        "other.png": saved(np.roll(photo, 1, 1)),
        "mask.png": saved((photo[..., 2] > 120).astype(np.uint8) * 255),
        "deep.png": saved(photo[..., 0].astype(np.uint16) * 251),
        "floats.npy": npy(photo[..., 0].astype(np.float32) / 64 - 1),
        "view.png": saved(view),
        "turned.png": saved(
            cv2.warpAffine(view, cv2.getRotationMatrix2D((64, 64), 8, 1), (128, 128))
        ),
        "tiles.tar": tar_of((f"№{i}.png", saved(tile)) for i, tile in enumerate(tiles)),
        "cut.png": saved(photo)[:200],
        "request.json": json.dumps({"image": image, "size": 2}).encode(),
    }


def choices(parameters: list[Any]) -> Iterator[str]:
    """A query for each value of a choice or a boolean but its default."""
    for each in parameters:
        values = [True, False] if each["type"] == "boolean" else each.get("choices", [])
        others = (str(value).lower() for value in values if value != each["default"])
        yield from (f"{each['name']}={value}" for value in others)


def of_operations(catalogue: Any) -> Iterator[Question]:
    for op in catalogue["ops"]:
        body, always, more = OPERATIONS.get(op["name"], ("photo.png", "", []))
        for query in ["", *choices(op["parameters"]), *more]:
            yield Question("POST", f"/v1/ops/{op['name']}?{always}{query}", body)
        if op["result"]:
            other = "png" if op["measures"] else "json"
            yield Question("POST", f"/v1/ops/{op['name']}?{always}format={other}", body)


def of_formats(catalogue: Any) -> Iterator[Question]:
    for name in [*(f"photo.{kind}" for kind in KINDS), "deep.png", "floats.npy"]:
        yield from (Question("POST", f"/v1/ops/{op}", name) for op in ("info", "flip"))
    for query in ["quality=40&format=jpeg", *choices(catalogue["output_parameters"])]:
        lossless = "&quality=100" if "webp" in query else ""  # lossy, it varies with libwebp
        yield Question("POST", f"/v1/ops/flip?{query}{lossless}", "photo.png")
    yield Question("POST", "/v1/ops/flip", "photo.png", {"Accept": "image/png;q=0.5, image/tiff"})


OTHERS = [
    Question("POST", "/v1/ops/absdiff?value=10,20,30", "photo.png"),
    Question("POST", "/v1/ops/absdiff?sizes=pad", {"image": "mask.png", "other": "view.png"}),
    Question("POST", "/v1/ops/erode", "request.json", JSON),
    Question("POST", PIPELINE, MASKED),
    Question("POST", f"{PIPELINE}&format=json", MASKED),
    Question("GET", "/healthz"),
    Question("GET", "/readyz"),
    Question("PUT", "/v1/libraries/new"),
    Question("POST", "/v1/ops/mosaic?library=new", "photo.png"),
    Question("POST", "/v1/libraries/new/tiles", "tiles.tar"),
    Question("PUT", "/v1/libraries/new?tile_size=9"),
    Question("DELETE", "/v1/libraries/new/tiles/2"),
    Question("GET", "/v1/libraries/new/tiles?limit=2&after=1"),
    Question("POST", "/v1/ops/mosaic?library=new", "photo.png"),
    Question("DELETE", "/v1/libraries/new"),
    Question("GET", "/v1/libraries/new"),
    Question("GET", "/v1/ops", "", {"Authorization": "Bearer wrong"}),
    Question("PUT", "/v1/ops"),
    Question("POST", "/v1/ops/no_such_thing", "photo.png"),
    Question("POST", "/v1/ops/erode?no_such_thing=1", "photo.png"),
    Question("POST", "/v1/ops/erode?size=big", "photo.png"),
    Question("POST", "/v1/ops/erode"),
    Question("POST", "/v1/ops/erode", "cut.png"),
    Question("POST", "/v1/ops/erode?format=png", "floats.npy"),
    Question("POST", "/v1/ops/absdiff", {"image": "photo.png", "other": "view.png"}),
]


def questions(catalogue: Any) -> list[Question]:
    return [*of_operations(catalogue), *of_formats(catalogue), *OTHERS]


# The store. The last tile is deleted, since its id must not be given again.

LIBRARY = "/v1/libraries/%C3%A9t%C3%A9"
FURNISHING = [
    Question("POST", f"{LIBRARY}/tiles?tile_size=8", "tiles.tar"),
    *(Question("DELETE", f"{LIBRARY}/tiles/{number}") for number in (3, 16)),
    Question("PUT", "/v1/libraries/empty?tile_size=5"),
]
ODD_LIBRARY = "/v1/libraries/next%C2%85line"  # for a release that accepts such a name
ENDED_JOBS = [
    Question("POST", "/v1/ops/absdiff", MASKED),
    Question("POST", "/v1/ops/regions", "mask.png"),
    Question("POST", "/v1/ops/erode", "cut.png"),
]
WAITING_JOBS = [
    Question("POST", "/v1/ops/erode?size=5x2", "photo.png", {"Accept": "image/tiff"}),
    Question("POST", "/v1/ops/dilate", "request.json", JSON),
    Question("POST", PIPELINE, MASKED),
    Question("POST", "/v1/ops/mosaic?library=%C3%A9t%C3%A9&columns=5&flip", "photo.png"),
]
WAITING_UPLOAD = Question("POST", "/v1/libraries/later/tiles?name=one&tile_size=4", "photo.png")
READING = [
    Question("GET", f"{LIBRARY}/tiles"),
    *(Question("GET", f"{LIBRARY}/tiles/{number}?format=npy") for number in range(1, 17)),
    *(
        Question("POST", f"/v1/ops/mosaic?library=%C3%A9t%C3%A9&columns=5&cuts={cuts}", "photo.png")
        for cuts in range(1, 9)
    ),
    Question("GET", f"{ODD_LIBRARY}/tiles/1"),
]
GROWING = [
    Question("GET", "/v1/libraries"),
    Question("GET", "/v1/libraries/later/tiles/1"),
    Question("POST", f"{LIBRARY}/tiles", "tiles.tar"),
    Question("GET", f"{LIBRARY}/tiles?after=14"),
    Question("POST", "/v1/libraries/new/tiles", "photo.png"),
    Question("DELETE", LIBRARY),
]
