"""Operations and pipelines through the command, against the daemon."""

import io
import json
import os
import re
import resource
import shlex
import stat
import threading
import zipfile
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from tests.client.command import CAT, names, picture
from tests.support.daemon import PATIENCE, ROOT


def test_gives_the_daemons_own_bytes(smalti, server):
    done = smalti("erode", CAT, "--element", "hline", "--size", "43", "-o", "out.png")
    assert (
        Path("out.png").read_bytes()
        == server.op("erode", CAT.read_bytes(), element="hline", size=43).body
    )
    assert (done.stdout, done.stderr, names(".")) == (b"", b"", ["out.png"])


def test_options_stand_anywhere_and_take_either_form(smalti, server):
    picture(Path("-a.png"))
    url = server.url.removeprefix("http://")
    smalti(
        "-oout.png", "dilate", "--size=5", "--url", url, "--", "-a.png", env={"SMALTI_URL": "x:"}
    )
    assert (
        Path("out.png").read_bytes()
        == server.op("dilate", Path("-a.png").read_bytes(), size=5).body
    )


@pytest.mark.parametrize(
    ("name", "kind"),
    [
        ("a.JPG", "JPEG"),
        ("a.jpeg", "JPEG"),
        ("a.ppm", "PPM"),
        ("a.tif", "TIFF"),
        ("a.webp", "WEBP"),
        ("a", "PNG"),
    ],
)
def test_format_follows_the_extension(smalti, name, kind):
    smalti("invert", picture(Path("in.png")), "-o", name)
    assert Image.open(name).format == kind


def test_format_can_be_given(smalti):
    source = picture(Path("in.png"))
    smalti("invert", source, "--format", "jpg", "-o", "a.tmp")
    smalti("invert", source, "-o", "a.json")
    assert Image.open("a.tmp").format == "JPEG"
    assert json.loads(Path("a.json").read_text())["op"] == "invert"
    assert smalti.json("invert", source, "--embed", "png")["image"]["url"].startswith("data:")


@pytest.mark.parametrize(
    ("line", "complaint"),
    [
        ("", "name an operation"),
        ("erodee a.png", "no command or operation `erodee`"),
        ("--size 3 erode a.png", "--size is no option of smalti itself"),
        ("erode a.png --sise=3", "`erode` has no option --sise;"),
        ("erode a.png -x", "has no option -x"),
        ("erode a.png --no-size", "has no option --no-size"),
        ("erode a.png --size", "--size needs a value"),
        ("erode a.png --size 0", '`size` cannot be "0"'),
        ("erode a.png -o", "--output needs a value"),
        ("erode a.png --json=1", "--json takes no value"),
        ("erode a.png -j 0", "--parallel takes a number"),
        ("erode a.png --timeout nan", "--timeout takes a number"),
        ("erode a.png -o out.xyz", "writes no .xyz files"),
        ("erode a.png -o out.png --format jpeg", "the name out.png says png"),
        ("erode a.png -o out.png --json", "the name out.png says png"),
        ("erode a.png --json --format png", "disagree"),
        ("erode a.png -o .", "is a folder"),
        ("erode a.png -o nowhere/out.png", "cannot write nowhere/out.png"),
        ("erode a.png -o out.png -d out", "not both"),
        ("erode a.png a.png -o out.png", "name a folder for them with -d"),
        ("erode a.png a.png", "name a folder for them with -d"),
        ("erode gone.png -o out.png", "cannot read gone.png: No such file"),
        ("erode . -o out.png", "not a regular file"),
        ("erode -d out", "stdin has no name"),
        ("erode a.png --exit-code", "no number `changed`"),
        ("absdiff a.png a.png a.png --json", "--other or --each"),
        ("absdiff - - --json", "stdin can be only one"),
        ("devices -o out.png", "--output does not apply to `devices`"),
        ("devices cpu", "usage: smalti devices"),
        ("pipeline", "needs its steps"),
        ("pipeline gray|erode a.png --exit-code", "no number `changed`"),
        ("pipeline gray| a.png", "each step begins with an operation"),
        ("pipeline [{ a.png", "not JSON"),
        ("pipeline @gone a.png", "cannot read steps from gone"),
        ("pipeline gray|nothing a.png", "nothing"),
    ],
)
def test_mistakes_are_named_and_write_nothing(smalti, line, complaint):
    picture(Path("a.png"))
    done = smalti(*line.split(), status=2)
    assert complaint in done.stderr.decode()
    assert (done.stdout, names(".")) == (b"", ["a.png"])


def test_second_file_is_other(smalti):
    picture(Path("new.png"), 10), picture(Path("old.png"), 13)
    assert smalti.json("absdiff", "new.png", "old.png")["result"]["max"] == 3


@pytest.mark.parametrize("output", [[], ["-o", "diff.png"], ["-q"]])
def test_exit_code_is_that_of_cmp(smalti, output):
    picture(Path("new.png"), 10), picture(Path("old.png"), 13)
    check = ["absdiff", "--exit-code", *output, "new.png"]
    smalti(*check, "new.png", status=0)
    smalti(*check, "old.png", "--threshold", "3", status=0)
    smalti(*check, "gone.png", status=2)
    shown = smalti(*check, "old.png", status=1).stdout
    assert shown == b"" if output else json.loads(shown)["result"]["changed"] == 24 * 16 - 1


@pytest.mark.parametrize(
    "steps", ["absdiff", "invert | invert | absdiff | dilate", "absdiff | threshold | regions"]
)
@pytest.mark.parametrize("output", [[], ["-o", "diff.png"], ["-o", "diff.png", "--as-job"]])
def test_exit_code_finds_its_step_in_a_pipeline(smalti, steps, output):
    picture(Path("new.png"), 10), picture(Path("old.png"), 13)
    check = ["pipeline", steps, "--exit-code", *output, "new.png"]
    smalti(*check, "new.png", status=0)
    smalti(*check, "old.png", status=1)


def test_exit_code_tests_any_number_and_any_file(smalti):
    picture(Path("a.png"), 10), picture(Path("b.png"), 13)
    smalti("absdiff", "--other=a.png", "a.png", "b.png", "a.png", "--exit-code", status=1)
    smalti("pipeline", "invert | regions", "a.png", "--exit-code=count", status=1)
    assert "no value for `psnr`" in smalti.fails("absdiff", "a.png", "a.png", "--exit-code=psnr")


@pytest.mark.parametrize("words", [[], ["-", "-o", "-"], ["/dev/stdin", "-o", "/dev/stdout"]])
def test_stdin_to_stdout(smalti, server, words):
    done = smalti("erode", *words, feed=CAT.read_bytes(), env={"TMPDIR": "."})
    assert done.stdout == server.op("erode", CAT.read_bytes()).body
    assert names(".") == []


def test_a_pipe_serves_many_requests(smalti):
    files = [picture(Path(f"{shade}.png"), shade) for shade in range(3)]
    os.mkfifo("pipe")
    writer = threading.Thread(
        target=Path("pipe").write_bytes, args=[files[0].read_bytes()], daemon=True
    )
    writer.start()
    lines = smalti.text("absdiff", "--other", "pipe", *files, "--json").splitlines()
    assert [json.loads(line)["result"]["max"] for line in lines] == [0, 1, 2]


def test_a_long_parameter_travels_in_the_body(smalti):
    pattern = ",".join(["1" * 255] * 255)
    assert (
        smalti("erode", CAT, "--pattern", pattern).stdout
        == smalti("erode", CAT, "--size", 255).stdout
    )


def test_a_full_stdout_is_trouble(smalti):
    with open("/dev/full", "wb") as full:
        assert "cannot write to stdout" in smalti.fails("erode", CAT, stdout=full)
        assert "cannot write to stdout" in smalti.fails("devices", stdout=full)
    assert "cannot write to stdout" in smalti.fails("info", CAT, preexec_fn=lambda: os.close(1))


@pytest.mark.parametrize("content", [b"", b"no picture", CAT.read_bytes()[:4000]], ids=len)
def test_a_failure_spares_the_old_file(smalti, content):
    Path("bad.jpg").write_bytes(content)
    Path("out.png").write_text("precious")
    assert smalti.fails("erode", "bad.jpg", "-o", "out.png").startswith("smalti: ")
    assert (Path("out.png").read_text(), names(".")) == ("precious", ["bad.jpg", "out.png"])


def test_a_failed_write_spares_the_old_file(smalti):
    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000))

    Path("out.png").write_text("precious")
    assert "cannot write out.png" in smalti.fails("erode", CAT, "-o", "out.png", preexec_fn=limit)
    assert (Path("out.png").read_text(), names(".")) == ("precious", ["out.png"])


def test_replacing_keeps_links_and_modes(smalti):
    picture(Path("real/old.png")).chmod(0o640)
    Path("real/link.png").symlink_to("old.png")
    smalti("gray", "real/link.png", "-o", "real/link.png")
    smalti("gray", "real/link.png", "-o", "new.png", umask=0o002)
    smalti("gray", "real/link.png", "-o", "/dev/null")
    assert Path("real/link.png").is_symlink() and Image.open("real/old.png").mode == "L"
    assert [stat.S_IMODE(os.stat(name).st_mode) for name in ("real/old.png", "new.png")] == [
        0o640,
        0o664,
    ]
    assert Path("/dev/null").is_char_device()


def test_many_files_go_to_a_folder(smalti):
    files = [picture(Path(f"in/{shade}.v1.bmp"), shade) for shade in range(20)]
    np.save("in/data.npy", np.full((3, 3), 0.5, np.float32))
    smalti("flip", *files, "in/data.npy", "-d", "out/deep", "-j", 4)
    for shade in range(20):
        assert Image.open(f"out/deep/{shade}.v1.png").getpixel((0, 0)) == (shade, 0, 90)
    assert np.load("out/deep/data.npy").dtype == np.float32
    smalti("flip", files[0], "-d", "jpegs/", "--format", "jpeg")
    smalti("info", files[0], "-d", "jpegs")
    assert names("jpegs") == ["0.v1.jpg", "0.v1.json"]


def test_one_bad_file_does_not_stop_the_rest(smalti):
    Path("b.png").write_text("no picture")
    Path("empty.png").touch()
    small = picture(Path("small.png"), size=(8, 8))
    files = [picture(Path("a.png")), "b.png", "gone.png", "empty.png", small, CAT]
    complaint = smalti.fails("crop", "--width=9", "--height=9", *files, "-d", "out", "-j1")
    assert "smalti: b.png: " in complaint and "4 of the 6 files failed" in complaint
    assert names("out") == ["a.png", "cat.png"]


def test_a_wrong_parameter_stops_the_rest(smalti):
    assert "2 of the 3 files not tried" in smalti.fails(
        "erode", *[CAT] * 3, "--size=0", "--json", "-j1"
    )


@pytest.mark.parametrize("pair", [("a.png", "a.jpg"), ("a.png", "b/a.png"), ("a.png", "a.png")])
def test_inputs_with_one_output_name_are_refused(smalti, pair):
    files = [picture(Path(name)) for name in (pair[0], "z.png", pair[1])]
    assert "would both be written to out/a.png" in smalti.fails("gray", *files, "-d", "out")
    assert not Path("out").exists()


@pytest.mark.parametrize(
    "line", ["gray a.png -d .", "gray a.png -d new/..", "absdiff b/a.png --other a.png -d ."]
)
def test_a_folder_of_results_never_replaces_an_input(smalti, line):
    before = picture(Path("a.png")).read_bytes()
    picture(Path("b/a.png"))
    assert "is an input" in smalti.fails(*line.split())
    assert Path("a.png").read_bytes() == before


@pytest.mark.parametrize(
    "steps",
    [
        "gray | erode size=5 element=hline",
        '[{"op":"gray"},{"op":"erode","size":5,"element":"hline"}]',
        "@steps",
    ],
)
def test_pipeline_equals_its_steps(smalti, steps):
    Path("steps").write_text("gray\n| erode size=5 element=hline\n")
    grey = smalti("gray", CAT).stdout
    expected = smalti("erode", "--size=5", "--element=hline", feed=grey).stdout
    assert smalti("pipeline", steps, CAT).stdout == expected


def test_pipeline_takes_other_and_measures(smalti):
    picture(Path("new.png"), 10), picture(Path("old.png"), 13)
    reply = json.loads(
        smalti.text("pipeline", "absdiff | regions min-area=2", "new.png", "old.png")
    )
    assert (reply["steps"][0]["result"]["max"], reply["result"]["count"]) == (3, 1)
    assert "put a | between" in smalti.fails("pipeline", "erode size=3 dilate size=3", "new.png")
    assert "name=value" in smalti.fails("pipeline", "erode --size 3", "new.png")


def test_tiles_can_be_sent_along(smalti):
    for shade in (0, 200):
        picture(Path(f"tiles/{shade}.png"), shade)
    line = ["--tiles", "tiles", "--tiles", CAT, "--columns", 4, "--tile-size", 8, "--flip"]
    assert Image.open(io.BytesIO(smalti("mosaic", CAT, *line).stdout)).width == 32
    assert (
        smalti.json("mosaic", "tiles/200.png", *line)["result"]["cells"][0]["name"]
        == "tiles/200.png"
    )


def test_a_pyramid_is_saved_as_a_zip(smalti):
    line = ["mosaic", CAT, "--tiles", CAT, "--columns", 4, "--tile-size", "12x8", "--subdivide", 1]
    smalti(*line, "--format", "dzi", "-o", "site.zip")
    smalti(*line, "--format", "dzi", "-d", "out")
    for path in ("site.zip", "out/cat.zip"):
        with zipfile.ZipFile(path) as archive:
            assert b'Width="48"' in archive.read("mosaic.dzi")
    assert "--format dzi" in smalti.fails(*line, "-o", "site.dzi")


def test_every_operation_has_help_and_no_option_of_ours_hides_a_parameter(smalti, server):
    catalogue = server.get("/v1/ops").json()
    assert smalti.json("ops") == catalogue
    listed, general = smalti.text("ops"), smalti.text("--help")
    ours = re.findall(r"^  (?:-\w,|   ) (--[a-z-]+)", general.split("Options:")[1], re.MULTILINE)
    assert {"--url", "--output-dir", "--exit-code"} <= set(ours)
    for op in catalogue["ops"]:
        text = smalti.text(op["name"], "--help").replace("[no-]", "")
        assert f"  {op['name']} " in listed
        assert op["name"] not in (
            "help",
            "ops",
            "devices",
            "library",
            "collection",
            "job",
            "pipeline",
        )
        for entry in op["parameters"] + op["inputs"][1:] + catalogue["output_parameters"]:
            option = "--" + {"output": "show"}.get(entry["name"], entry["name"]).replace("_", "-")
            assert option in text and option not in ours


def test_devices_and_version(smalti):
    assert smalti.text("devices").splitlines()[1].split()[:2] == ["cpu", "ready"]
    assert smalti.json("devices")["devices"][0]["id"] == "cpu"
    assert f'"{smalti.text("--version").split()[1]}"' in (ROOT / "server/version.h").read_text()


@pytest.mark.parametrize(
    "line",
    [
        "absdiff a.png in/b.png -o in/b.png",
        "absdiff a.png --other in/b.png -o link.png",
        "absdiff a.png - -o in/b.png",
        "absdiff a.png a.png --mask in/b.png -o in/b.png",
        "mosaic a.png --tiles in -o in/b.png",
        "pipeline @a.json a.png -o a.json",
        "pipeline @a.json a.png --json -d .",
    ],
)
def test_a_result_replaces_no_input_but_the_image(smalti, line):
    picture(Path("a.png"))
    before = picture(Path("in/b.png"), 9).read_bytes()
    Path("link.png").symlink_to("in/b.png")
    Path("a.json").write_text("gray")
    with open("in/b.png", "rb") as stdin:
        assert "is an input" in smalti.fails(*line.split(), stdin=stdin)
    assert (Path("in/b.png").read_bytes(), Path("a.json").read_text()) == (before, "gray")


def test_the_example_of_a_folder_keeps_photographs_jpeg(smalti):
    (line,) = [line for line in smalti.text("--help").splitlines() if "*.jpg" in line]
    smalti(*[CAT if word == "*.jpg" else word for word in shlex.split(line)[1:]])
    assert names("small") == ["cat.jpg"]


@pytest.mark.parametrize(
    ("name", "mode"),
    [
        ("/dev/stderr", "ab"),
        ("/dev/fd/2", "wb"),
        ("/proc/self/fd/2", "wb"),
        ("link", "ab"),
        ("/proc/{pid}/fd/{fd}", "ab"),
    ],
)
def test_a_descriptor_is_written_and_not_replaced(smalti, name, mode):
    Path("link").symlink_to("/dev/stderr")
    with open("log", mode, buffering=0) as log:
        log.write(b"before ")
        with smalti.start(
            "info", CAT, "-o", name.format(pid=os.getpid(), fd=log.fileno()), stderr=log
        ) as process:
            assert process.wait(PATIENCE) == 0
        log.write(b" after")
    text = Path("log").read_text()
    assert text.startswith("before {") and text.endswith(" after")
    assert json.loads(text[7:-6])["op"] == "info"


@pytest.mark.parametrize(
    "line",
    ["absdiff --other gone.png", "absdiff --each --value 0 --mask /", "mosaic --tiles /dev/null"],
)
def test_an_unusable_shared_input_is_reported_once(smalti, line):
    (complaint,) = smalti.fails(*line.split(), *[CAT] * 3, "--json").splitlines()
    assert line.split()[-1] in complaint and CAT.name not in complaint


def test_a_shared_input_that_is_no_picture_stops_the_rest(smalti):
    Path("bad.png").write_text("no picture")
    assert "2 of the 3 files not tried" in smalti.fails(
        "absdiff", "--other=bad.png", *[CAT] * 3, "--json", "-j1"
    )
