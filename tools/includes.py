"""includes.py FILE...: fails if an include points the wrong way, or closes a circle."""

import re
import sys
from graphlib import CycleError, TopologicalSorter
from pathlib import Path

# What each folder may include besides itself, and all that those may. A file belongs to the longest
# folder that it lies in. A star stands for each subfolder, which may not include the others.
LAYERS = {
    "kernels/base": [],
    "kernels/runtime": ["kernels/base"],
    "kernels/primitives": ["kernels/runtime"],
    "kernels/codecs/*": ["kernels/primitives"],
    "kernels/ops/*": ["kernels/primitives"],
    "kernels": ["kernels/codecs/*", "kernels/ops/*"],
    "server/version.h": [],
    "server/base": ["kernels/runtime", "server/version.h"],
    "server/http": ["server/base"],
    "server/sandbox": ["server/base"],
    "server/codecs": ["server/sandbox", "kernels"],
    "server/sandbox/helper": ["server/codecs"],
    "server/store": ["server/base", "kernels"],
    "server/collections": ["server/codecs", "server/store"],
    "server/pipeline": ["server/collections"],
    "server/scheduler": ["server/pipeline"],
    "server/api/common": ["server/scheduler", "server/http"],
    "server/api/async": ["server/api/common"],
    "server/api/v1": ["server/api/async"],
    "server/api/openapi": ["server/api/v1"],
    "server/api/imaginary": ["server/api/v1"],
    "server/api": ["server/api/openapi", "server/api/imaginary"],
    "server": ["server/api"],
    "client": ["server/version.h"],
}
INCLUDE = re.compile(r'(?m)^#include "((?:kernels|server|client|tests)/[^"]+)"')


def place_of(path: str) -> tuple[str, str]:
    """Its layer, which is empty for none, and the folder that stands for that."""
    found = ((layer, re.match(layer.replace("*", "[^/.]+") + "(/|$)", path)) for layer in LAYERS)
    places = [(layer, match[0]) for layer, match in found if match]
    return max(places, key=lambda place: len(place[1]), default=("", ""))


def beneath(layer: str) -> set[str]:
    return {each for below in LAYERS[layer] for each in {below, *beneath(below)}}


def faults(includes: dict[str, list[str]]) -> list[str]:
    wrong = [
        f"{path} may not include {header}"
        for path, headers in includes.items()
        for header in headers
        if place_of(header) != place_of(path)
        and place_of(header)[0] not in beneath(place_of(path)[0])
    ]
    try:
        TopologicalSorter(includes).prepare()
    except CycleError as circle:
        wrong.append(f"these include each other: {', '.join(circle.args[1][1:])}")
    return wrong


def main() -> None:
    wrong = faults({path: INCLUDE.findall(Path(path).read_text("utf-8")) for path in sys.argv[1:]})
    if wrong:
        sys.exit("\n".join([*wrong, "tools/includes.py has the layers"]))


if __name__ == "__main__":
    main()
