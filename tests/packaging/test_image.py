"""The container's image, as far as it can be checked without an engine."""

import re

from tests.packaging.shell import run
from tests.support.daemon import BIN, ROOT, Daemon

GKE_DRIVER = "usr/local/nvidia/lib64"


def variables_of(stage):
    text = (ROOT / "docker/Dockerfile").read_text().partition(f" AS {stage}\n")[2]
    lines = re.findall(r"(?m)^ENV (.*)", text.partition("\nFROM ")[0])
    return dict(word.split("=", 1) for line in lines for word in line.split())


def test_it_looks_for_the_driver_where_gke_mounts_it(tmp_path):
    folders = variables_of("cuda")["LD_LIBRARY_PATH"].split(":")
    assert f"/{GKE_DRIVER}" in folders
    if b"libcuda.so.1" not in (BIN / "smaltid").read_bytes():
        return  # this build has no CUDA runtime that could look
    (tmp_path / GKE_DRIVER).mkdir(parents=True)
    driver = '__attribute__((constructor)) void greet(void) { perror("a driver"); }'
    (tmp_path / "driver.c").write_text(f"#include <stdio.h>\n{driver}")
    run("cc", "-shared", "-fPIC", "driver.c", "-o", f"{GKE_DRIVER}/libcuda.so.1", cwd=tmp_path)
    rooted = ":".join(f"{tmp_path}{folder}" for folder in folders)
    with Daemon(env={"LD_LIBRARY_PATH": rooted}) as daemon:
        assert "a driver" in "".join(daemon.log)
