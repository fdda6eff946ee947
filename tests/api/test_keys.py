"""The file of keys: slips in it, and revoking."""

import base64
import hashlib
import random
import string
import subprocess
import uuid

import pytest

from tests.support.daemon import BIN, Daemon, environment

from .endless import submit_endless
from .images import assert_problem
from .jobs import ASYNC, SMALL, jobs_in, submit, wait_until
from .keys import KEY, OTHER, Keeper, bearer

SLIPS = {
    "heading": [
        "-" * 20,
        "=-" * 10,
        "-----production-----",
        "production-servers:",
        "api_key,permission",
    ],
    "after a space": [
        *(f"{KEY}{mark}read-only" for mark in ("", *",;:=|#-")),
        f"{KEY}:ro",
        f"{KEY},ReadOnly",
        f"read_only:{KEY}",
        f'"{KEY}","read-only"',
        f"{KEY},revoked",
        f"{KEY}#alice",
        f"//{KEY}",
        f";{KEY}",
    ],
    "quotes or brackets": [
        f'"{KEY}"',
        f"'{KEY}' read-only",
        f'"{KEY}",',
        f'["{KEY}"]',
        "[production-servers]",
        "<YOUR-KEY-GOES-HERE>",
    ],
    "not expanded": ["${SMALTI_API_KEY}", "$SMALTI_API_KEY_1", "%SMALTI_API_KEY%"],
    "NAME=": [f"API_KEY={KEY}", f'token="{KEY}"'],
    "one key on each line": [f"{KEY},{OTHER}", f"{KEY},", f"alice;{KEY}", f"{KEY},alice,2026"],
    "CR alone": [f"# ours\r{KEY}", f"{KEY} # ours\r{OTHER}"],
    "as in `KEY weight=2`": [
        f"{KEY},weight=2",
        f"{KEY}:namespace=a",
        "namespace=a-long-enough-name",
        "  namespace:shop-production",
    ],
    "namespace takes": [
        f"{KEY} namespace={name}" for name in ("", "a/b", "a#1", "é", '"a"', "a" * 64)
    ],
    "weight takes": [f"{KEY} weight={value}" for value in ("", 0, -1, 1.5, 1001, "nan", "2,")],
    "max_queued takes": [f"{KEY} max_queued={value}" for value in (0, "many")],
    "max_storage takes": [f"{KEY} max_storage={value}" for value in (0, "1X", "inf")],
    "once each": [
        f"{KEY} {words}"
        for words in ("weight=1 weight=2", "wieght=2", "weight = 2", "revoked=yes", "a" * 999)
    ],
    "other options": [f"{OTHER} namespace=a", f"{OTHER} read-only max_queued=1"],
    "expected": [f"{KEY} readonly", f"{KEY}\u00a0read-only", f"Bearer {KEY}", f"\u201c{KEY}\u201d"],
    "16 to 512": ["9b74c989", "9b74c98 revoked", "a1" * 257],
}


def shown(key):
    return hashlib.sha256(key.encode()).hexdigest()[:8]


@pytest.mark.parametrize("mend", SLIPS)
def test_a_slip_is_refused_with_its_line(tmp_path, mend):
    command = [BIN / "smaltid", "--check", f"--api-keys-file={tmp_path}/keys"]
    for line in SLIPS[mend]:
        (tmp_path / "keys").write_bytes(f"{OTHER}\r\n\n{line}\n".encode())
        done = subprocess.run(command, env=environment(), capture_output=True, check=False)
        said = done.stderr.decode()
        assert done.returncode == 2 and "line 3: " in said and mend in said, line
        assert KEY not in said


def test_the_keys_of_usual_generators_work(tmp_path):
    draw = random.Random(1)
    makers = [
        lambda: draw.randbytes(8).hex(),
        lambda: base64.b64encode(draw.randbytes(16)).decode(),
        lambda: base64.urlsafe_b64encode(draw.randbytes(32)).decode(),
        lambda: base64.b32encode(draw.randbytes(16)).decode(),
        lambda: str(uuid.UUID(bytes=draw.randbytes(16))),
        lambda: "p" + "".join(draw.choices(string.printable[:94], k=23)),
        lambda: "p" + "".join(draw.choices(string.printable[:62] + "!@#$%^&*", k=31)),
    ]
    chosen = ["k" * 32, f"alice:{KEY}", f"sk_live_{KEY}", "correct,horse,battery", "//Ab" * 6]
    keys = [*chosen, *(make() for _ in range(200) for make in makers)]
    reader = f"read-only-{KEY}"
    (tmp_path / "keys").write_text("\n".join([*keys, f"{reader} read-only#ours"]))
    with Daemon("--devices=cpu", f"--api-keys-file={tmp_path}/keys") as daemon:
        for key, status in (*((key, 404) for key in keys[:40]), (reader, 403)):
            assert daemon.request("DELETE", "/v1/libraries/a", None, bearer(key)).status == status


@pytest.mark.parametrize(
    "name",
    [KEY, f"{KEY} read-only namespace=shop", shown(KEY)],
    ids=["whole", "after its options", "as in the log"],
)
def test_a_revoked_key_s_jobs_go_with_it(tmp_path, store, name):
    both = f"{KEY}\n{OTHER}\n"
    with Keeper(tmp_path / "keys", both, store, "--max-jobs=4", "--streams=1") as daemon:
        kept, gone = daemon.finish(OTHER), [daemon.finish(KEY), submit_endless(daemon)]
        wait_until(lambda: jobs_in(daemon))
        gone.append(submit(daemon))
        reply = daemon.request("POST", "/v1/ops/erode", SMALL, ASYNC | bearer(OTHER))
        assert_problem(reply, 503, "queue_full", "max_jobs")
        daemon.reload(f"{both}{name} revoked", f"3 stored jobs of the revoked key {shown(KEY)}")
        assert daemon.get(gone[0]).status == 401
        daemon.finish(OTHER)
        assert daemon.request("GET", f"{kept}/result", None, bearer(OTHER)).status == 200
        daemon.reload(both, "read 2 keys")
        assert [daemon.get(job).status for job in gone] == [404] * 3


def test_a_key_that_is_only_missing_keeps_its_jobs(tmp_path, store):
    hint = f"add the line `{shown(KEY)} revoked`"
    with Keeper(tmp_path / "keys", KEY, store) as daemon:
        job = daemon.finish(KEY)
        with Keeper(tmp_path / "others", OTHER, store) as replica:
            replica.await_line(hint)
        daemon.reload("", hint)
        daemon.reload(f"{KEY} revoked\n{'-' * 20}", "stay as they were")
        daemon.reload(KEY, "read 1 key\n")
        assert daemon.get(f"{job}/result").status == 200
