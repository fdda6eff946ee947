"""The linter's check that includes point one way."""

import pytest

from tools.includes import faults


@pytest.mark.parametrize(
    ("path", "header", "allowed"),
    [
        ("server/api/v1/a.c", "server/http/b.h", True),
        ("server/pipeline/a.c", "kernels/ops/registry.h", True),
        ("kernels/ops/lbp/a.c", "kernels/base/b.h", True),
        ("kernels/ops/lbp/a.c", "kernels/ops/lbp/inner/b.h", True),
        ("kernels/ops/lbp/a.c", "kernels/ops/mosaic/b.h", False),
        ("kernels/ops/lbp/a.c", "kernels/ops/registry.h", False),
        ("kernels/codecs/png/a.c", "kernels/codecs/jpeg/b.h", False),
        ("kernels/runtime/cuda/a.c", "kernels/codecs/png/b.h", False),
        ("kernels/primitives/a.c", "server/base/b.h", False),
        ("server/http/a.c", "server/api/common/b.h", False),
        ("server/http/a.c", "server/scheduler/b.h", False),
        ("server/codecs/a.c", "server/store/b.h", False),
        ("server/collections/a.c", "server/scheduler/b.h", False),
        ("server/main.c", "tests/support/b.h", False),
        ("client/lib/a.c", "kernels/base/b.h", False),
    ],
)
def test_the_direction(path, header, allowed):
    assert faults({path: [header]}) == ([] if allowed else [f"{path} may not include {header}"])


def test_a_circle_within_a_folder():
    a, b = "server/http/a.h", "server/http/b.h"
    (fault,) = faults({a: [b], b: [a]})
    assert a in fault and b in fault
