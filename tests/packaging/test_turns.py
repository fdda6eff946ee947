"""What CI checks by turns: each case, and each file, gets its turn."""

import os
import subprocess
from types import SimpleNamespace

import pytest

from tests.conftest import thinned
from tests.packaging.shell import run
from tests.support.daemon import ROOT

TURN = 0x4A073AF


class Case(SimpleNamespace):
    __hash__ = object.__hash__

    def get_closest_marker(self, name):
        return name in self.nodeid


@pytest.mark.parametrize("most", [1, 2, 3])
@pytest.mark.parametrize("count", [1, 2, 7, 40])
def test_every_case_runs_within_the_fewest_turns(count, most):
    periods = {"a[cpu": 3, "a[gpu": 2, "b[gpu": 2, "tests/unit/c[gpu": 1}
    cases = [Case(nodeid=f"{kind}-{number}]") for number in range(count) for kind in periods]
    fewest = -(-count // most)
    turns = [thinned(cases, most, TURN + later) for later in range(6 * fewest)]
    for kind, period in periods.items():
        own = {case for case in cases if case.nodeid.startswith(kind)}
        assert {case for kept in turns[: period * fewest] for case in kept} >= own
        runs = sum(case in own for kept in turns[:6] for case in kept)
        assert runs == 6 // period * min(most, count)
    assert thinned(cases, most, TURN) == turns[0]


def test_clang_tidy_reads_every_file_and_analyses_each_in_its_turn(tmp_path):
    """In a project of empty files, whose other linters do nothing."""
    sources = {f"kernels/{number}.c" for number in range(11)}
    for name in sources:
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).touch()
    (tmp_path / "tools").mkdir()
    for name in ("clang-format", "clang-tidy", "shellcheck"):
        (tmp_path / "tools" / name).write_text(f'#!/bin/sh\necho {name} "$@"\n')
        (tmp_path / "tools" / name).chmod(0o755)
    run("git", "init", cwd=tmp_path)

    def in_full(turn):
        env = {"PATH": f"{tmp_path}/tools:{os.environ['PATH']}", "TURN": str(turn)}
        lint = subprocess.check_output(
            [ROOT / "tools/lint", "true"], cwd=tmp_path, env=env, text=True
        )
        calls = [line for line in lint.splitlines() if line.startswith("clang-tidy")]
        assert sorted(call.split()[2] for call in calls) == sorted(sources)
        return [call.split()[2] for call in calls if "-clang-analyzer-" not in call]

    assert sorted(in_full("")) == sorted(sources)
    assert sorted(name for later in range(8) for name in in_full(TURN + later)) == sorted(sources)
