"""What a graph saves: several outputs from one upload, and the memory of a long chain."""

import json
import re
from urllib.parse import urlencode

from tests.bench.load import LARGE, wrk
from tests.support.daemon import Daemon

SIDES = (2048, 1024, 256)


def thumbnails(sides: tuple[int, ...], kind: str) -> str:
    steps = [
        {"op": "resize", "image": "image", "width": side, "height": side, "as": f"{side}"}
        for side in sides
    ]
    outputs = [{"from": f"{side}"} for side in sides]
    lists = {"steps": json.dumps(steps)} | ({"outputs": json.dumps(outputs)} if sides[1:] else {})
    return f"/v1/pipeline?{urlencode(lists)}&format={kind}"


def compare_thumbnails(daemon: Daemon) -> None:
    print(f"| {LARGE.name} | {SIDES[0]} alone | {SIDES} | ratio |\n|---|--:|--:|--:|")
    for kind in ("jpeg", "png"):
        together = daemon.request("POST", thumbnails(SIDES, kind), LARGE.read_bytes()).body
        for side in SIDES:
            alone = daemon.op("resize", LARGE.read_bytes(), width=side, height=side, format=kind)
            assert alone.status == 200 and alone.body in together
        one, three = (wrk(daemon, thumbnails(s, kind), LARGE, 1)["p50"] for s in (SIDES[:1], SIDES))
        print(f"| to {kind}, one client, ms | {one:.2f} | {three:.2f} | {three / one:.2f} |")


def reserved(device: str, steps: int) -> int:
    """MiB for a chain, without a decoder's, as a daemon that has too little says in its refusal."""
    with Daemon(f"--devices={device}", "--max-device-memory=8M", "--max-memory=4G") as daemon:
        reply = daemon.pipeline([{"op": "invert"}] * steps, LARGE.read_bytes(), format="json")
    return int(re.findall(r"needs (\d+) MiB", reply.json()["detail"])[0])


def main() -> None:
    with Daemon() as daemon:
        compare_thumbnails(daemon)
        device, info = daemon.devices()[0]["id"], daemon.op("info", LARGE.read_bytes()).json()
    if device != "cpu":
        picture = info["image"]["width"] * info["image"]["height"] * 3 / 2**20
        one, thirty = reserved(device, 1), reserved(device, 30)
        print(f"\nA picture is {picture:.0f} MiB. One step reserves {one} MiB, and 30 {thirty}.")
