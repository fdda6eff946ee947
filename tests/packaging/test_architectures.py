"""Which GPUs a build can run on, by the rules of NVIDIA's binary compatibility."""

import re
import shutil

import pytest

from tests.packaging.shell import run
from tests.support.daemon import ROOT

pytestmark = pytest.mark.skipif(not shutil.which("nvcc"), reason="there is no nvcc")


def embedded(build, *switches):
    """The architectures of the machine code and of the PTX that nvcc would put into an object."""
    goal = f"{build}/obj/kernels/primitives/grey_cuda.cu.o"
    commands = run("make", "-n", "CUDA=1", f"BUILD={build}", *switches, goal, cwd=ROOT)
    (nvcc,) = (line for line in commands.splitlines() if line.endswith(f"-o {goal}"))
    stages = run(*nvcc.split(), "--dryrun", cwd=ROOT)
    found = re.findall(r"--image3=kind=(elf|ptx),sm=(\d+)", stages)
    return [{int(number) for of, number in found if of == kind} for kind in ("elf", "ptx")]


@pytest.mark.parametrize("switches", [[], ["CUDA_ARCH=75 120"], ["CUDA_ARCH=120 75"]], ids=str)
def test_every_gpu_has_code_that_it_can_use(tmp_path, switches):
    machine, ptx = embedded(tmp_path, *switches)
    gpus = [int(number) for number in re.findall(r"\d+", run("nvcc", "--list-gpu-code"))]
    assert 110 in gpus
    for gpu in [*gpus, max(gpus) + 10]:
        assert any(gpu // 10 * 10 <= code <= gpu for code in machine) or min(ptx) <= gpu, gpu


def test_a_newer_gpu_can_be_given_only_the_oldest_code_path(tmp_path):
    assert embedded(tmp_path, "CUDA_ARCH=75") == [{75}, {75}]
