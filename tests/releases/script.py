"""What is asked of a release when it is recorded. A record keeps its own copy, so this may grow.

No picture here states a colour space. Nothing is asked whose answer varies with the device or with
a codec library's version, such as lossy WebP and AVIF. A build without SURF skips the requests to
`surf`, `match` and `align`, so commands, pipelines and the stores must not depend on SURF.
"""

import base64
import json
from collections.abc import Iterator
from dataclasses import replace
from typing import Any
from urllib.parse import quote

import cv2
import numpy as np
from PIL import Image

from tests.releases import KEY, SHOP_KEY
from tests.releases.questions import Inputs, Question
from tests.support.daemon import SAMPLES
from tests.support.mosaics import tar_of
from tests.support.pictures import Array, npy, saved


def listed(*members: dict[str, Any]) -> str:
    return quote(json.dumps(members, separators=(",", ":")), "[]{}:,")


KINDS = ("png", "jpeg", "webp", "tiff", "ppm", "bmp", "gif", "tga")
JSON = {"Content-Type": "application/json"}
PAIR = {"image": "photo.png", "other": "other.png"}
VIEWS = {"image": "view.png", "other": "turned.png"}
STEPS = listed({"op": "absdiff", "threshold": 9}, {"op": "dilate", "size": 2}, {"op": "gray"})
PIPELINE = f"/v1/pipeline?steps={STEPS}"
MASKED = {**PAIR, "mask": "mask.png"}
MARKED = {"image": "photo.png", "other": "logo.png"}
BRANCHES = listed(
    {"op": "threshold", "as": "ink"},
    {"op": "open", "element": "hline", "size": 5, "as": "rules"},
    {"op": "open", "image": "ink", "element": "vline", "size": 5},
    {"op": "combine", "other": "rules"},
    {"op": "regions", "max_regions": 2, "draw": "image"},
)
OUTPUTS = listed(
    {"from": "ink", "bits": 1},
    {"from": "rules", "name": "lines", "format": "tiff"},
    {"format": "jpeg", "quality": 60},
)
GRAPH = f"/v1/pipeline?steps={BRANCHES}&outputs={OUTPUTS}"

# For an operation: its body, what it is always given, and queries beside those for each choice.
MORPHOLOGY = ("photo.png", "", ["size=5x2", "iterations=3", "pattern=100,011,010"])
MOSAIC = ["rows=2", "tile_size=5", "cuts=2", "min_distance=1", "blend=0.5", "max_uses=1"]
MOSAIC += ["max_uses=1&assign=optimal", "tile_size=6x4", "min_uses=1&rows=5", "overlay=0.3"]
MOSAIC += ["gap=1&background=102030", "subdivide=1"]
DIFF = ["threshold=0.3", "ignore=2,1,9,4;20,0,5,30", "max_changed=999", "max_fraction=0.01"]
SIFT = ["contrast_threshold=0.1", "edge_threshold=3", "sigma=2", "layers=2"]
RESIZE = ["fit=cover&focus=0.9,0.1", "fit=pad&gravity=south&background=10203080"]
RESIZE += [f"fit=cover&gravity={side}" for side in ("east", "west", "smart")]
WARP = ["width=20&height=12", "background=102030"]
COMPOSITE = ["x=3&y=-2", "gravity=southeast&x=3&y=2", "opacity=0.5", "scale=0.5"]
SURF = ["hessian_threshold=900", "octaves=1", "layers=1"]
OPERATIONS: dict[str, tuple[str | dict[str, str], str, list[str]]] = {
    **dict.fromkeys(["erode", "gradient"], MORPHOLOGY),
    "absdiff": (PAIR, "", ["threshold=12", "ignore=2,1,9,4"]),
    "diff": (PAIR, "", DIFF),
    "combine": (PAIR, "", []),
    "composite": (MARKED, "", COMPOSITE),
    "flatten": ("logo.png", "", ["background=102030"]),
    "sift": ("view.png", "max_keypoints=1&", SIFT),
    "hash": ("view.png", "", []),
    "search": ("detail.png", "collection=archive&", ["limit=1"]),
    "warp": ("photo.png", "corners=4,2,36,5,33,27,2,24&", WARP),
    "deskew": ("page.png", "", ["max_angle=2", "background=102030"]),
    "sharpen": ("photo.png", "", ["sigma=0.6&amount=0.5"]),
    "median": ("photo.png", "", ["size=7"]),
    "normalize": ("photo.png", "", ["clip=0.1"]),
    "fill_holes": ("mask.png", "", []),
    "mosaic": ({"image": "photo.png", "tiles": "tiles.tar"}, "columns=4&", MOSAIC),
    "lbp": (PAIR, "", ["radius=2", "max_transitions=2", "grid=2x1"]),
    "surf": ("view.png", "max_keypoints=2&", SURF),
    "match": (VIEWS, "max_keypoints=12&", ["ratio=0.5", "tolerance=0.3"]),
    "align": (VIEWS, "max_keypoints=30&", []),
    "convert": ("deep.png", "", ["dtype=u8&scale=false"]),
    "resize": ("photo.png", "width=17&height=20&", RESIZE),
    "crop": ("photo.png", "", ["x=3&y=5", "width=9&height=4"]),
    "rotate": (
        "photo.png",
        "",
        ["angle=180", "angle=-90", "angle=20", "angle=20&expand=false&background=102030"],
    ),
    "blur": ("photo.png", "", ["sigma=2.5"]),
    "threshold": ("photo.png", "", ["value=99", "method=adaptive&size=5&offset=2"]),
    "regions": (
        "mask.png",
        "",
        ["min_area=4", "max_area=4", "max_regions=1", "output=labels&format=png"],
    ),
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
    "diff photo.png other.png --show mask -o out.png",
    "diff photo.png other.png --max-fraction 0.9 --json",
    "diff old new --json -d report",
    "diff --collection site old --approve --json",
    "diff --collection site new --json",
    "diff --reference site/same.png photo.png --sizes pad --json",
    "collection create made --json",
    "collection add made old archive.tar --json",
    "collection remove-image made gone.png",
    "collection show made --json",
    "collection images made --prefix deep/ --json",
    "collection image made same.png -o out.png",
    "search detail.png --collection made --json",
    "collection remove made",
    "collection list --json",
    "library create oblong --tile-size 6x4 --json",
    "pipeline 'gray as=a | flip as=b' photo.png --outputs 'a.jpg quality=60 | b' -d out --json",
    "resize photo.png --width 9 --outputs 'web.tiff | icon.png' --as-job -o out.zip",
    "pipeline 'composite other=a' photo.png --file a=logo.png -o out.png",
]


def scene(name: str) -> Array:
    whole = np.asarray(Image.open(SAMPLES / name).convert("L"))
    return cv2.resize(whole, (192, 144), interpolation=cv2.INTER_AREA)


def page() -> Array:
    lines = np.full((64, 96), 255, np.uint8)
    lines[8:56:8, 8:88] = 0
    turn = cv2.getRotationMatrix2D((48, 32), 4, 1)
    return cv2.warpAffine(lines, turn, (96, 64), borderValue=(255,))


def make_inputs() -> Inputs:
    whole = np.asarray(Image.open(SAMPLES / "astronaut.jpg"))
    photo = cv2.resize(whole, (40, 30), interpolation=cv2.INTER_AREA)
    view = cv2.resize(whole[..., 1], (128, 128), interpolation=cv2.INTER_AREA)
    tiles = [whole[y::16, x::16][:12, :12] for y in range(0, 320, 80) for x in range(0, 320, 80)]
    astronaut, cat = scene("astronaut.jpg"), scene("cat.jpg")
    logo = np.dstack([photo[:10, :12, ::-1], np.arange(120, dtype=np.uint8).reshape(10, 12) * 2])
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
        "logo.png": saved(logo),
        "page.png": saved(page()),
        "cat.jpeg": saved(cat, "jpeg"),
        "detail.png": saved(astronaut[10:120, 20:150]),
        "archive.tar": tar_of(
            [("2026/№1.jpeg", saved(astronaut, "jpeg")), ("notes.txt", b"No picture.")]
        ),
        **dict.fromkeys(["old/same.png", "new/same.png", "old/gone.png"], saved(photo[:8, :8])),
        "old/deep/changed.png": saved(photo[8:16, :8]),
        "new/deep/changed.png": saved(photo[8:16, 9:17]),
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
    jpegs = [f"{each}&format=jpeg" for each in ("quality=40", "subsampling=444", "progressive")]
    for query in [*jpegs, "page=2", *choices(catalogue["output_parameters"])]:
        if "avif" in query:
            continue
        lossless = "&quality=100" if "webp" in query else ""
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
    Question("POST", "/v1/ops/warp?homography=1,0.1,2,0,0.9,1,0.001,0,1", "photo.png"),
    Question("POST", "/v1/ops/normalize?method=match", {"image": "mask.png", "other": "view.png"}),
    Question(
        "POST", "/v1/ops/regions?measure&max_regions=2", {"image": "mask.png", "other": "photo.png"}
    ),
    Question("POST", "/v1/ops/diff?sizes=pad&background=checker", MARKED),
    Question("POST", "/v1/ops/diff", MASKED),
    Question("POST", "/v1/ops/resize?width=99&enlarge=false", "logo.png"),
    Question("POST", "/v1/ops/align?on_failure=keep", {"image": "photo.png", "other": "page.png"}),
    Question(
        "POST", "/v1/ops/mosaic?columns=3&format=dzi", {"image": "photo.png", "tiles": "tiles.tar"}
    ),
    *(
        Question("POST", GRAPH + packing, "photo.png")
        for packing in ("", "&format=zip", "&format=json")
    ),
    Question(
        "POST",
        f"/v1/pipeline?steps={listed({'op': 'gray', 'both': True}, {'op': 'absdiff'})}",
        PAIR,
    ),
    Question("POST", f"/v1/pipeline?steps={listed({'op': 'flip'})}", PAIR),
    Question(
        "POST", f"/v1/pipeline?steps={listed({'op': 'flip', 'image': 'nothing'})}", "photo.png"
    ),
]


def in_shop(question: Question) -> Question:
    return replace(question, headers={**question.headers, "Authorization": f"Bearer {SHOP_KEY}"})


ARCHIVE = "/v1/collections/archive"
ASTRONAUT = "2026/%E2%84%961.jpeg"
COLLECTING = [
    Question("POST", f"{ARCHIVE}/images", "archive.tar"),
    Question("PUT", f"{ARCHIVE}/images/cat", "cat.jpeg"),
    Question("PUT", f"{ARCHIVE}/images/base", "photo.png"),
    Question("PUT", f"{ARCHIVE}/images/base", "other.png"),
]
COLLECTIONS = [
    Question("PUT", f"{ARCHIVE}/images/base", "photo.png", {"If-None-Match": "*"}),
    Question("PUT", f"{ARCHIVE}/images/cut", "cut.png"),
    Question("POST", f"{ARCHIVE}/images", "archive.tar"),
    Question("GET", f"{ARCHIVE}/images?limit=2"),
    Question("GET", f"{ARCHIVE}/images?prefix=c"),
    Question("GET", f"{ARCHIVE}/images/cat"),
    Question("GET", f"{ARCHIVE}/images/cat", "", {"If-None-Match": "*"}),
    Question("DELETE", f"{ARCHIVE}/images/cat", "", {"If-Match": '"other"'}),
    *(
        Question("POST", f"/v1/ops/{op}?reference=archive/base", "photo.png")
        for op in ("absdiff", "diff", "combine", "composite")
    ),
    Question("POST", f"{PIPELINE}&reference=archive/base", "photo.png"),
    Question("POST", "/v1/ops/diff?reference=archive/nothing", "photo.png"),
    in_shop(Question("GET", ARCHIVE)),
    Question("DELETE", f"{ARCHIVE}/images/cat"),
    Question("POST", "/v1/ops/search?collection=archive", "cat.jpeg"),
    Question("PUT", "/v1/collections/empty"),
    Question("GET", "/v1/collections"),
    Question("DELETE", ARCHIVE),
    Question("GET", ARCHIVE),
]

PREVIEW = listed(
    {"operation": "autorotate"},
    {"operation": "fit", "params": {"width": 16, "height": 16, "type": "jpeg", "quality": 80}},
)
IMAGINARY = [
    *(
        Question("POST", f"/imaginary/{target}", "photo.png", {"Authorization": "", "API-Key": KEY})
        for target in (
            *("autorotate", "flip", "flop", "info", "blur?sigma=2", "rotate?rotate=90"),
            *("convert?type=jpeg&quality=60", "convert?type=tiff&colorspace=bw", "zoom?factor=2"),
            *(f"{op}?width=16&height=20" for op in ("crop", "fit", "resize", "smartcrop")),
            *("crop?width=16&height=20&gravity=east", "resize?width=16&height=20&force=true"),
            *("enlarge?width=60&height=50", "thumbnail?width=16", "resize", "watermark?text=a"),
            "extract?top=2&left=3&areawidth=9&areaheight=5",
            f"pipeline?operations={PREVIEW}",
        )
    ),
    Question("POST", f"/imaginary/flip?key={KEY}", {"file": "photo.jpeg"}, {"Authorization": ""}),
    Question("POST", "/imaginary/flip?key=wrong", "photo.png", {"Authorization": ""}),
]


def questions(catalogue: Any) -> list[Question]:
    generated = [*of_operations(catalogue), *of_formats(catalogue)]
    return [*COLLECTING, *generated, *OTHERS, *COLLECTIONS, *IMAGINARY]


# The store. The last tile is deleted, since its id must not be given again. The namespace
# `shop` uses the same names as the default one, for other pictures.

LIBRARY = "/v1/libraries/%C3%A9t%C3%A9"
OBLONG = "/v1/libraries/oblong"
FURNISHING = [
    Question("POST", f"{LIBRARY}/tiles?tile_size=8", "tiles.tar"),
    *(Question("DELETE", f"{LIBRARY}/tiles/{number}") for number in (3, 16)),
    Question("PUT", "/v1/libraries/empty?tile_size=5"),
    Question("POST", f"{OBLONG}/tiles?tile_size=9x6", "tiles.tar"),
    *COLLECTING,
    Question("PUT", f"{ARCHIVE}/images/gone", "view.png"),
    Question("DELETE", f"{ARCHIVE}/images/gone"),
    Question("PUT", "/v1/collections/empty"),
    in_shop(Question("POST", f"{LIBRARY}/tiles?tile_size=4x6", "other.png")),
    in_shop(Question("PUT", f"{ARCHIVE}/images/base", "photo.jpeg")),
]
ODD_LIBRARY = "/v1/libraries/next%C2%85line"  # for a release that accepts such a name
ENDED_JOBS = [
    Question("POST", "/v1/ops/absdiff", MASKED),
    Question("POST", "/v1/ops/regions", "mask.png"),
    Question("POST", "/v1/ops/erode", "cut.png"),
    Question("POST", GRAPH, "photo.png"),
    in_shop(Question("POST", "/v1/ops/hash", "photo.png")),
]
COMPARING = Question("POST", "/v1/ops/absdiff?reference=archive/base", "photo.png")
SEARCHING = Question("POST", "/v1/ops/search?collection=archive", "detail.png")
TILING = Question("POST", "/v1/ops/mosaic?library=%C3%A9t%C3%A9&columns=5&flip", "photo.png")
ENDLESS = listed(
    {"op": "resize", "width": 2000},
    {"op": "open", "element": "ellipse", "size": 99, "iterations": 1000},
)
ENDLESS_JOBS = [Question("POST", f"/v1/pipeline?steps={ENDLESS}", "mask.png")]
ENDLESS_JOBS.append(in_shop(ENDLESS_JOBS[0]))
WAITING_JOBS = [
    Question("POST", "/v1/ops/erode?size=5x2", "photo.png", {"Accept": "image/tiff"}),
    Question("POST", "/v1/ops/dilate", "request.json", JSON),
    Question("POST", PIPELINE, MASKED),
    Question("POST", f"{GRAPH}&format=zip", "photo.png"),
    TILING,
    COMPARING,
    replace(SEARCHING, body="cat.jpeg"),
    in_shop(TILING),
    in_shop(COMPARING),
]
WAITING_UPLOADS = [
    Question("POST", "/v1/libraries/later/tiles?name=one&tile_size=4", "photo.png"),
    in_shop(Question("POST", "/v1/collections/later/images", {"images": "mask.png"})),
]
READING = [
    Question("GET", f"{LIBRARY}/tiles"),
    *(Question("GET", f"{LIBRARY}/tiles/{number}?format=npy") for number in range(1, 17)),
    *(
        Question("POST", f"/v1/ops/mosaic?library=%C3%A9t%C3%A9&columns=5&cuts={cuts}", "photo.png")
        for cuts in range(1, 9)
    ),
    Question("GET", f"{ODD_LIBRARY}/tiles/1"),
    Question("GET", f"{OBLONG}/tiles?limit=2"),
    Question("GET", f"{OBLONG}/tiles/7?format=npy"),
    *(
        Question("POST", f"/v1/ops/mosaic?library=oblong&columns=5&tile_size={size}", "photo.png")
        for size in ("9x6", "6")
    ),
    Question("GET", f"{ARCHIVE}/images"),
    *(Question("GET", f"{ARCHIVE}/images/{key}") for key in (ASTRONAUT, "cat", "base", "gone")),
    COMPARING,
    *(
        replace(SEARCHING, body=name)
        for name in ("detail.png", "cat.jpeg", "other.png", "view.png")
    ),
    in_shop(Question("GET", f"{LIBRARY}/tiles/1")),
    in_shop(Question("GET", OBLONG)),
    in_shop(Question("GET", f"{ARCHIVE}/images")),
    in_shop(Question("GET", f"{ARCHIVE}/images/base")),
    in_shop(replace(SEARCHING, body="cat.jpeg")),
]
GROWING = [
    Question("GET", "/v1/libraries"),
    Question("GET", "/v1/libraries/later/tiles/1"),
    Question("POST", f"{LIBRARY}/tiles", "tiles.tar"),
    Question("GET", f"{LIBRARY}/tiles?after=14"),
    Question("POST", "/v1/libraries/new/tiles", "photo.png"),
    Question("DELETE", LIBRARY),
    Question("POST", f"{OBLONG}/tiles", "photo.png"),
    Question("GET", f"{OBLONG}/tiles/17"),
    Question("GET", "/v1/collections"),
    Question("POST", f"{ARCHIVE}/images", "archive.tar"),
    Question("PUT", f"{ARCHIVE}/images/detail", "detail.png"),
    SEARCHING,
    Question("DELETE", ARCHIVE),
    in_shop(Question("GET", "/v1/libraries")),
    in_shop(Question("GET", "/v1/collections")),
    in_shop(Question("GET", "/v1/collections/later/images")),
    in_shop(COMPARING),
]
