"""Short runs of `make soak` and `make kills`."""

import pytest

from tests.endurance.kills import kills
from tests.endurance.soak import soak


@pytest.mark.large
def test_a_short_soak(device):
    counts, _ = soak(640, device, queue=4)
    assert all(
        counts[kind] > 0
        for kind in ("plain", "damaged", "left", "slow", "helpers killed", "refused with 503")
    )


def test_a_few_kills(store):
    counts = kills(5, store)
    assert counts["tiles"] >= 25 and counts["jobs done"] > 0
