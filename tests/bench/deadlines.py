"""How long a worker can stay busy past a deadline: test_limits on large pictures, by the clock."""

import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path

from tests.support.daemon import BIN, SKIPPED
from tests.support.hard_files import write_hard_files

MEGAPIXELS = float(os.environ.get("SMALTI_BENCH_MEGAPIXELS", 48))
DEADLINE = int(os.environ.get("SMALTI_BENCH_DEADLINE", 1000))  # milliseconds
SHOWN = 5


def main() -> None:
    env = {**os.environ, "SMALTI_TEST_BENCH": str(DEADLINE)}
    with tempfile.TemporaryDirectory() as folder:
        files = write_hard_files(Path(folder), MEGAPIXELS)
        for backend in ("cpu", "cuda"):
            command = [str(BIN / "test_limits"), backend, str(MEGAPIXELS), *map(str, files)]
            run = subprocess.run(command, env=env, stdout=subprocess.PIPE, text=True, check=False)
            if run.returncode not in (0, SKIPPED):
                sys.exit(run.stdout)
            *lines, summary = run.stdout.splitlines()
            delays = {line: int(re.findall(r"delay +(\d+)", line)[0]) for line in lines}
            print(f"{backend}, {MEGAPIXELS:g} MP: {summary}")
            for line in sorted(delays, key=delays.__getitem__, reverse=True)[:SHOWN]:
                print(f"    {line}")
