"""Runs make and the system's tools on what is already built."""

import shutil
import subprocess
from subprocess import PIPE, STDOUT

from tests.conftest import lacking
from tests.support.daemon import BIN, PATIENCE, ROOT, environment

BUILD = BIN.parent
DEMAND = "SMALTI_REQUIRE_TOOLS"


def need(*programs):
    for program in programs:
        if not shutil.which(program):
            lacking(f"{program} is not installed", DEMAND)


def run(*words, env=None, **options):
    """Its output, warnings included."""
    need(words[0])
    env = environment({"MAKEFLAGS": "", "MAKELEVEL": "1", "LC_ALL": "C.UTF-8", **(env or {})})
    done = subprocess.run(
        words, stdout=PIPE, stderr=STDOUT, text=True, timeout=PATIENCE, env=env, **options
    )
    assert done.returncode == 0, done.stdout
    return done.stdout


def make(*words, **variables):
    if not (BUILD / "lib").is_dir():
        lacking(f"{BUILD} is not a whole build", DEMAND)
    settings = [f"{name}={value}" for name, value in {"BUILD": BUILD, **variables}.items()]
    return run("make", *words, *settings, cwd=ROOT, umask=0o077)


def files(folder):
    return {str(path.relative_to(folder)) for path in folder.rglob("*") if not path.is_dir()}


def version():
    return run(BIN / "smaltid", "--version").split()[1]
