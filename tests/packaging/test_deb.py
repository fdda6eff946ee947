"""What the Debian package holds. Installing it would change this machine."""

import pytest

from tests.packaging.shell import BUILD, files, need, run, version
from tests.support.daemon import ROOT


@pytest.fixture(scope="module")
def package(tmp_path_factory):
    need("dpkg-deb", "dpkg-shlibdeps")
    folder = tmp_path_factory.mktemp("deb")
    run(ROOT / "tools/make-deb", BUILD, version(), folder, cwd=ROOT, umask=0o077)
    (package,) = folder.iterdir()
    return package


def test_the_package(package, tmp_path):
    """One test, so that only one of pytest's workers has to pack it."""
    assert run("dpkg-deb", "--field", package, "Version").strip() == version()
    depends = run("dpkg-deb", "--field", package, "Depends")
    assert all(name in depends for name in ("libc6 (>=", "libmicrohttpd", "libcurl", "sysusers"))
    assert "-dev" not in depends and "smalti" not in depends
    for entry in run("dpkg-deb", "--contents", package).splitlines():
        mode, owner = entry.split()[:2]
        assert mode in ("drwxr-xr-x", "-rwxr-xr-x", "-rw-r--r--", "lrwxrwxrwx"), entry
        assert owner == "root/root", entry

    root = tmp_path / "root"
    run("dpkg-deb", "--raw-extract", package, root)
    libraries = "usr/lib/" + run("dpkg-architecture", "-qDEB_HOST_MULTIARCH").strip()
    assert files(root) >= {
        *(f"DEBIAN/{name}" for name in ("postinst", "prerm", "postrm", "triggers", "shlibs")),
        *(f"{libraries}/libsmalti.{end}" for end in ("a", "so", "so.1")),
        f"{libraries}/pkgconfig/smalti.pc",
        "etc/smalti/smaltid.conf",
        "lib/systemd/system/smaltid.service",
        "usr/include/smalti.h",
        "usr/lib/sysusers.d/smalti.conf",
        "usr/share/doc/smalti/copyright",
        "usr/share/doc/smalti/examples/mosaic.c",
        "usr/share/man/man8/smaltid.8.gz",
    }
    assert (root / "DEBIAN/conffiles").read_text() == "/etc/smalti/smaltid.conf\n"
    run("md5sum", "--check", "--quiet", "DEBIAN/md5sums", cwd=root)
    for program in ("smalti", "smaltid"):
        assert version() in run(root / "usr/bin" / program, "--version")
