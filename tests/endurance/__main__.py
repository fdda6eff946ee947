"""`soak [REQUESTS]` or `kills [COUNT]`; see `make soak` and `make kills`."""

import sys
import tempfile

from tests.endurance.kills import kills
from tests.endurance.soak import MOST_GROWTH, soak


def main(name: str, count: str = "") -> None:
    if name == "soak":
        counts, growth = soak(int(count or 200_000))
        print(dict(counts))
        if growth > MOST_GROWTH:
            sys.exit(f"memory grew by {growth - 1:.0%}")
    else:
        with tempfile.TemporaryDirectory() as folder:
            print(dict(kills(int(count or 100), f"--data-dir={folder}")))


if __name__ == "__main__":
    main(*sys.argv[1:])
