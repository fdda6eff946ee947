"""What make and the images install, by a real apt that only simulates, on a made-up system."""

import re
import shutil
import subprocess

import pytest

from tests.packaging.shell import need
from tests.support.daemon import ROOT, environment

TOOL = ROOT / "tools/install-packages"
CURLS = ["libcurl4-openssl-dev", "libcurl4-gnutls-dev", "libcurl4-nss-dev"]
RELATIONS = {
    **dict.fromkeys(CURLS, "Provides: libcurl-dev\nConflicts: libcurl-dev\n"),
    "libjpeg-dev": "Conflicts: libjpeg62-dev, libjpeg9-dev\n",
    "libjpeg-turbo-progs": "Conflicts: libjpeg-progs\n",
    "smalti": re.findall(r"Recommends: .*\n", (ROOT / "packaging/deb/control").read_text())[0],
    "systemd": "Conflicts: elogind\n",
}


def stanzas(names, more):
    return "".join(
        f"Package: {name}\nVersion: 1\nArchitecture: all\nMaintainer: none\nDescription: none\n"
        f"{more}\n{RELATIONS.get(name, '')}\n"
        for name in names
    )


def simulate(root, present, offered, *command):
    """Gives the command's outcome, what apt would install, and what it would remove."""
    need("apt-get", "dpkg-query")
    files = {
        "archive/Packages": stanzas(offered, "Filename: none.deb\nSize: 1"),
        "var/lib/dpkg/status": stanzas(present, "Status: install ok installed"),
        "var/lib/apt/lists/partial/.keep": "",
        "etc/apt/sources.list": f"deb [trusted=yes] file:{root}/archive ./\n",
        "apt.conf": f'Dir "{root}"; Dir::Bin::dpkg "/bin/true"; APT::Get::Simulate "true";\n',
        "bin/apt-get": f'#!/bin/sh\nexec {shutil.which("apt-get")} "$@" >>{root}/log\n',
        "bin/sudo": '#!/bin/sh\nexec "$@"\n',
    }
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)
        (root / name).chmod(0o755)
    env = environment({"APT_CONFIG": f"{root}/apt.conf", "DPKG_ADMINDIR": f"{root}/var/lib/dpkg"})
    env["PATH"] = f"{root}/bin:{env['PATH']}"
    done = subprocess.run(command, env=env, capture_output=True, text=True, check=False)
    log = (root / "log").read_text()
    return done, *(set(re.findall(rf"(?m)^{verb} (\S+)", log)) for verb in ("Inst", "Remv"))


def install(root, present, *groups):
    offered = set(re.findall(r"[a-z][a-z0-9+-]+", TOOL.read_text()))
    return simulate(root, present, offered, TOOL, *groups)


def test_a_bare_system_gets_one_of_each(tmp_path):
    done, added, _ = install(tmp_path, ["bash"], "build")
    assert done.returncode == 0, done.stderr
    assert {name for name in added if re.match("libcurl|libjpeg", name)} == {
        CURLS[0],
        "libjpeg-dev",
    }


def test_a_libheif_with_plugins_gets_those_that_read_and_write_both_formats(tmp_path):
    """apt is told to leave out what is only recommended, as Debian 13's encoders are."""
    _, added, _ = install(tmp_path, ["bash"], "build", "test")
    assert added >= {f"libheif-plugin-{name}" for name in ("libde265", "x265", "dav1d", "aomenc")}


@pytest.mark.parametrize("present", [*CURLS[1:], "libjpeg62-dev", "libjpeg9-dev", "libjpeg-progs"])
def test_another_flavour_is_used_and_not_replaced(tmp_path, present):
    done, added, removed = install(tmp_path, [present], "build", "test")
    assert (done.returncode, removed) == (0, set()), done.stderr
    assert "libwebp-dev" in added


def test_any_other_conflict_stops_it(tmp_path):
    done, added, removed = install(tmp_path, ["elogind"], "packaging")
    assert (done.returncode, added, removed) == (1, set(), set())
    assert "SMALTI_NO_INSTALL=1" in done.stderr


@pytest.mark.parametrize("stage", ["cpu", "cuda"])
@pytest.mark.parametrize("plugins", [[], ["libde265", "dav1d", "aomenc", "x265"]])
def test_an_image_gets_libheif_and_the_plugins_that_it_needs(tmp_path, stage, plugins):
    text = (ROOT / "docker/Dockerfile").read_text().partition(f" AS {stage}\n")[2]
    step = re.findall(r"(?s)apt-get update.*?(?=&& rm )", text)[0]
    offered = {"curl", "smalti", "libheif1", *(f"libheif-plugin-{name}" for name in plugins)}
    command = step.replace("/mnt/smalti_*.deb", "smalti")
    done, added, _ = simulate(tmp_path, ["bash"], offered, "sh", "-c", command)
    assert done.returncode == 0, done.stderr
    assert added == offered - {"libheif-plugin-x265"}
