"""Today's build against the record of each release."""

import json
import os
import re
import shutil
import subprocess

import pytest

from tests.releases import HERE, RELEASES, offer
from tests.releases.questions import Question, command, differences, inputs_of, replay, send, start
from tests.support.daemon import BIN, ROOT, SAMPLES, environment

HEADER = ROOT / "client/include/smalti.h"
OF_SURF = re.compile(r"(?:^op |/v1/ops/|^)(?:surf|match|align)\b")
FIRST = HERE / RELEASES[0]


@pytest.fixture(params=RELEASES)
def record(request):
    return HERE / request.param


@pytest.fixture(scope="module")
def is_built(cpu):
    """Whether a subject, a target or a choice belongs in this build, which may have SURF=0."""
    whole = "SMALTI_REQUIRE_SURF" in os.environ or cpu.get("/v1/ops/surf").status == 200
    return lambda text: whole or not OF_SURF.search(text)


def assert_none(changes):
    report = "\n".join(changes)
    assert not report, report


def rows(path):
    found = [json.loads(line) for line in path.read_text().splitlines()]
    assert found
    return found


def promised(path, is_built):
    subjects = {subject: facts for subject, facts in rows(path) if is_built(subject)}
    for facts in subjects.values():
        if "choices" in facts:
            facts["choices"] = list(filter(is_built, facts["choices"]))
    return subjects


def offered(folder, *flags):
    with start(folder, "--devices=cpu", *flags) as daemon:
        inputs = {"cat": (SAMPLES / "cat.jpg").read_bytes()}
        assert send(daemon, Question("POST", "/v1/ops/flip", "cat"), inputs).status == 200
        return offer.of_daemon(daemon)


def test_every_record_is_listed():
    assert {path.parent.name for path in HERE.glob("*/daemon.jsonl")} == set(RELEASES)


def test_the_daemon_offers_what_it_did(record, is_built, tmp_path):
    assert_none(offer.breaks(promised(record / "daemon.jsonl", is_built), offered(tmp_path)))


def test_the_command_and_the_library_offer_what_they_did(record):
    assert_none(offer.breaks(dict(rows(record / "client.jsonl")), offer.of_client(HEADER)))


def test_settings_are_accepted_in_all_three_ways(record, tmp_path):
    settings = [
        (subject.split()[1], facts["variables"][0], facts["default"])
        for subject, facts in rows(record / "daemon.jsonl")
        if subject.startswith("smaltid ") and "default" in facts
    ]
    lines = (f"{flag[2:].replace('-', '_')} = {value}\n" for flag, _, value in settings)
    (tmp_path / "file").write_text("".join(lines))
    flags = [f"{flag}={value}" for flag, _, value in settings]
    env = environment({variable: value for _, variable, value in settings})
    check = [BIN / "smaltid", "--check", f"--config={tmp_path}/file", *flags]
    assert len(flags) > 20
    subprocess.run(check, env=env, check=True)


def test_requests_get_the_same_answers(record, is_built, device, tmp_path):
    asked = [row for row in rows(record / "answers.jsonl") if is_built(row[0][1])]
    with start(tmp_path, f"--devices={device}") as daemon:
        assert_none(replay(daemon, asked, inputs_of(record)))


def test_command_lines_do_the_same(record, tmp_path):
    with start(tmp_path, "--devices=cpu") as daemon:
        for number, (words, old) in enumerate(rows(record / "commands.jsonl")):
            new = command(daemon, words, inputs_of(record), tmp_path / str(number))
            assert_none(differences(old, new, str(words)))


def check_store(record, kind, folder, flag):
    with start(folder, "--devices=cpu", flag) as daemon:
        assert_none(replay(daemon, rows(record / f"{kind}.jsonl"), inputs_of(record)))


def test_its_folder_opens_whole(record, tmp_path):
    folder = shutil.copytree(record / "sqlite", tmp_path / "store")
    check_store(record, "sqlite", tmp_path, f"--data-dir={folder}")


def test_its_postgres_opens_whole(record, postgres, tmp_path):
    url = postgres.new_database()
    postgres.query(url, (record / "postgres.sql").read_text())
    check_store(record, "postgres", tmp_path, f"--database={url}")


def test_its_folder_is_imported_whole(record, postgres, tmp_path):
    folder = shutil.copytree(record / "sqlite", tmp_path / "store")
    flag = f"--database={postgres.new_database()}"
    offer.output(BIN / "smaltid", "--import", f"--data-dir={folder}", flag)
    check_store(record, "sqlite", tmp_path, flag)


# The checks themselves can fail.


def test_a_daemon_that_accepts_less_is_noticed(is_built, tmp_path):
    found = offer.breaks(
        promised(FIRST / "daemon.jsonl", is_built), offered(tmp_path, "--max-steps=8")
    )
    assert found == ["POST /v1/pipeline application/json.steps: max was 32, and is 8"]


@pytest.mark.parametrize(
    ("subject", "fact", "harmless", "harmful"),
    [
        ("op blur parameter sigma", "default", 1, 2),
        ("op blur parameter sigma", "max", None, 249),
        ("op crop parameter x", "min", -1, 1),
        ("GET /v1/libraries/{library}/tiles/{id} path id", "max", None, 1000),
        ("op flip parameter axis", "choices", ["both", "horizontal", "vertical"], ["vertical"]),
        ("op absdiff", "needs", [], ["image", "other"]),
        ("op absdiff result.psnr", "may be", ["number"], ["number", "string"]),
        ("op absdiff result.box.x", "optional", False, True),
        ("GET /healthz", "public", True, False),
        ("error queue_full", "status", 503, 429),
        ("smaltid --max-body", "default", "256M", "128M"),
        ("metric smalti_device_up", "labels", ["device", "model"], ["gpu"]),
    ],
)
def test_a_changed_fact_is_judged(subject, fact, harmless, harmful):
    old = dict(rows(FIRST / "daemon.jsonl"))
    assert offer.breaks(old, {**old, subject: {**old[subject], fact: harmless}, "new": {}}) == []
    assert len(offer.breaks(old, {**old, subject: {**old[subject], fact: harmful}})) == 1
    assert offer.breaks(old, {name: old[name] for name in old if name != subject}) == [
        f"{subject} is gone"
    ]


@pytest.mark.parametrize(
    ("old", "new", "count"),
    [
        ("double seconds", "double duration", 0),
        ("double seconds", "float seconds", 2),
        ("SMALTI_WAITING = 2", "SMALTI_WAITING = 6", 1),
        ("int stage, double done", "double done", 1),
        ("SMALTI_API void smalti_reply_free(smalti_reply *reply);", "", 1),
    ],
)
def test_a_changed_header_is_judged(tmp_path, old, new, count):
    assert old in HEADER.read_text()
    (tmp_path / "smalti.h").write_text(HEADER.read_text().replace(old, new))
    found = offer.breaks(dict(rows(FIRST / "client.jsonl")), offer.of_client(tmp_path / "smalti.h"))
    assert len(found) == count, found


def test_another_meaning_of_a_default_is_noticed(tmp_path):
    blur = next(row for row in rows(FIRST / "answers.jsonl") if row[0][1] == "/v1/ops/blur?")
    blur[0][1] += "sigma=1.1"
    with start(tmp_path, "--devices=cpu") as daemon:
        assert len(replay(daemon, [blur], inputs_of(FIRST))) == 1
