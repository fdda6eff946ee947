"""The library as a C programmer meets it."""

import os
import re
import subprocess
import zipfile
from pathlib import Path

import pytest
from PIL import Image

from tests.client.command import CAT, picture
from tests.client.mock import Answer, busy, job, outputs
from tests.support.daemon import BIN, PATIENCE, ROOT

CLIENT, LIB = ROOT / "client", BIN.parent / "lib"
HEADER, EXAMPLE = CLIENT / "include/smalti.h", CLIENT / "examples/mosaic.c"
FUNCTIONS = set(re.findall(r"^SMALTI_API .*?(\w+)\(", HEADER.read_text(), re.MULTILINE))
JSON = {"Content-Type": "application/json"}

# What check_libsmalti.c looks into.
DOCUMENT = rb""" { "decoy" : ["}", {"a": "\"]"}], "a": {"b": [10, [], {"c": true}], "none": null},
    "text": "tab\t\"q\"\\\/ \u00e9 \u20ac \ud83d\ude00 \ud83d \u0000 \u12", "last":-1.5e3 } """


def run(*words, **options):
    done = subprocess.run(words, capture_output=True, text=True, timeout=PATIENCE, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def symbols(*words):
    """The kind and name of each, without its version."""
    return re.findall(r" (\w) ([\w.]+)", run("nm", *words))


def sanitizers():
    """A program must be built with those that the library was."""
    used = run("nm", "--undefined-only", LIB / "libsmalti.a")
    known = {"asan": "address", "ubsan": "undefined", "tsan": "thread"}
    return [f"-fsanitize={name}" for prefix, name in known.items() if f"__{prefix}_" in used]


def test_functions(server, mock):
    for cut in range(len(DOCUMENT) + 1):
        mock.on(f"GET /cut/{cut}", Answer(200, DOCUMENT[:cut], JSON))
    mock.on("GET /document", Answer(200, DOCUMENT, {**JSON, "X-Empty": ""}))
    whole = outputs("a.png")
    for cut in range(len(whole.body) + 1):
        mock.on(f"GET /parts/{cut}", Answer(200, whole.body[:cut], whole.headers))
    mock.on("GET /broken", Answer(missing=5))
    mock.on("GET /busy", busy("30"))
    mock.on("GET /v1/jobs/j1", job("running"))
    assert "[       OK ]" in run(BIN / "check_libsmalti", server.url, mock.url, CAT)
    inverse, difference = bytes([255 - 1, 255 - 9]), bytes([254 - 1, 246 - 9])
    assert {path.name: Image.open(path).tobytes() for path in Path("outputs").iterdir()} == {
        **dict.fromkeys(['%22 "é".pnm', 'p-%22 "é".pnm'], inverse),
        **dict.fromkeys(["d.pgm", "p-d.pgm", "one.pgm"], difference),
    }


@pytest.mark.parametrize("static", [False, True])
def test_example_makes_a_mosaic(server, static):
    places = {"PREFIX": "/usr", "LIBDIR": LIB, "INCLUDEDIR": HEADER.parent, "VERSION": 1}
    template = (CLIENT / "smalti.pc.in").read_text()
    Path("smalti.pc").write_text(re.sub(r"@(\w+)@", lambda name: str(places[name[1]]), template))
    flags = run("pkg-config", "--cflags", "--libs", *["--static"] * static, "./smalti.pc")
    flags = flags.replace("-lsmalti", "-l:libsmalti.a") if static else flags
    run("cc", "-std=c99", "-Wall", "-Wextra", "-Werror", *sanitizers(), EXAMPLE, *flags.split())
    with zipfile.ZipFile("tiles.zip", "w") as archive:
        for shade in range(0, 256, 64):
            archive.write(picture(Path(f"{shade}.png"), shade))
    env = {**os.environ, "LD_LIBRARY_PATH": "" if static else str(LIB)}
    run("./a.out", server.url, "tiles.zip", CAT, "out.png", env=env)
    assert Image.open("out.png").width == 40 * 32
    assert len(EXAMPLE.read_text().splitlines()) <= 20


@pytest.mark.parametrize("compiler", ["cc -x c -std=c89", "c++ -x c++"])
def test_header_stands_alone(compiler):
    assert run(*compiler.split(), "-Wall", "-Wpedantic", "-Werror", "-fsyntax-only", HEADER) == ""


def test_exports_are_the_headers_functions():
    exported = symbols("--dynamic", "--defined-only", LIB / "libsmalti.so")
    assert {name for kind, name in exported if kind != "A"} == FUNCTIONS
    assert "soname: [libsmalti.so.1]" in run("readelf", "--dynamic", LIB / "libsmalti.so")
    assert all(
        name.startswith("smalti_") for kind, name in symbols(LIB / "libsmalti.a") if kind == "T"
    )


def test_no_global_state():
    if sanitizers():
        pytest.skip("sanitizers add data of their own")
    sizes = re.findall(
        r"^\.t?(?:data|bss)(?!\.rel\.ro)\S* +(\d+)",
        run("size", "-A", LIB / "libsmalti.a"),
        re.MULTILINE,
    )
    assert set(sizes) == {"0"}


def test_manuals_are_complete(smalti):
    library = (CLIENT / "libsmalti.3").read_text()
    command = (CLIENT / "smalti.1").read_text().replace("\\-", "-")
    source = "".join(path.read_text() for path in (CLIENT / "lib").glob("*.c"))
    codes = re.findall(r'smalti__fail\w*\([\w>-]+, "(\w+)"', source)
    offered = re.findall(
        r"--[a-z-]+|(?<=  )(?:library|job) [a-z-]+", smalti.text("--help").split("Commands:")[1]
    )
    assert [word for word in [*FUNCTIONS, *codes] if word not in library] == []
    assert [word for word in offered if word not in command] == []


def test_the_guide_links_only_to_what_is_installed_beside_it():
    assert "](../" not in (ROOT / "docs/client.md").read_text()
