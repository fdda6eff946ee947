"""make install and make uninstall."""

import re
import zipfile

from PIL import Image

from tests.client.test_libsmalti import sanitizers
from tests.packaging.shell import files, make, run, version
from tests.support.daemon import SAMPLES, Daemon

CONFIG = "etc/smalti/smaltid.conf"


def test_the_installed_command_and_example_make_mosaics(prefix, tmp_path):
    docs = prefix / "share/doc/smalti"
    cat = docs / "samples/cat.jpg"
    env = {"PKG_CONFIG_PATH": f"{prefix}/lib/pkgconfig", "LD_LIBRARY_PATH": f"{prefix}/lib"}
    assert run("pkg-config", "--modversion", "smalti", env=env).strip() == version()
    flags = run("pkg-config", "--cflags", "--libs", "smalti", env=env).split()
    run("cc", *sanitizers(), docs / "examples/mosaic.c", *flags, cwd=tmp_path)
    with zipfile.ZipFile(tmp_path / "tiles.zip", "w") as archive:
        archive.write(SAMPLES / "rocket.jpg")

    program = str(prefix / "bin/smaltid")
    with Daemon("--devices=cpu", f"--config={prefix / CONFIG}", program=program) as daemon:
        smalti = [prefix / "bin/smalti", "--url", daemon.url, "mosaic", cat, "--columns=40"]
        run(*smalti, "--tiles", "tiles.zip", "-o", "command.png", cwd=tmp_path)
        run(tmp_path / "a.out", daemon.url, "tiles.zip", cat, "example.png", cwd=tmp_path, env=env)
    command, example = (Image.open(tmp_path / f"{by}.png") for by in ("command", "example"))
    assert command.width == 40 * 32
    assert command.tobytes() == example.tobytes()


def test_all_may_read_it_whatever_the_umask(prefix):
    assert {path.stat().st_mode & 0o777 for path in prefix.rglob("*")} == {0o644, 0o755}


def test_it_compiles_only_when_given_switches():
    assert "install-packages" not in make("-n", "install")
    assert "install-packages" in make("-n", "install", SURF=0)


def test_a_staged_installation_is_removed_whole(tmp_path):
    stage = tmp_path / "a stage"
    places = {"DESTDIR": stage, "PREFIX": "/usr", "LIBDIR": "/usr/lib64"}
    make("install", **places)
    assert {CONFIG, "usr/lib64/libsmalti.so", "usr/lib64/libsmalti.a"} <= files(stage)
    for name, line in {
        "lib64/pkgconfig/smalti.pc": "libdir=/usr/lib64\n",
        "lib/systemd/system/smaltid.service": f"=/usr/bin/smaltid --config /{CONFIG}\n",
        "share/man/man8/smaltid.8": f" /{CONFIG}\n",
    }.items():
        text = (stage / "usr" / name).read_text()
        assert line in text and not re.search("@[A-Z]+@", text)

    make("uninstall", **places)
    assert files(stage) == set()
    assert list(stage.rglob("*smalti*")) == []


def test_what_is_the_users_is_kept(tmp_path):
    own = [CONFIG, "etc/smalti/keys", "var/lib/smalti/smalti.db", "usr/bin/other"]
    for name in own:
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text("mine")
    assert "Kept" in make("install", DESTDIR=tmp_path, PREFIX="/usr")
    assert "Kept" in make("uninstall", DESTDIR=tmp_path, PREFIX="/usr")
    left = {name: (tmp_path / name).read_text() for name in files(tmp_path)}
    assert left == dict.fromkeys(own, "mine")
