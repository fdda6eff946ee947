"""Records the release that is built in SMALTI_BIN, in a new folder that is named for its version.

python -m tests.releases.record HEADER, where HEADER is that release's smalti.h
"""

import json
import shlex
import shutil
import signal
import sqlite3
import sys
import tempfile
import time
import zipfile
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from dataclasses import astuple, replace
from pathlib import Path
from typing import Any

import numpy as np

from tests.releases import HERE, KEY, offer, script
from tests.releases.questions import Inputs, Question, ask, command, differences, send, start
from tests.support.daemon import BIN, Daemon
from tests.support.pictures import npy
from tests.support.postgres import Postgres

STORING = ("--devices=cpu", "--max-queue=3")
# The only change to what the release wrote: no job_ttl is long enough to outlast a record.
KEEP_JOBS = "UPDATE jobs SET expires = 9000000000000 WHERE expires > 0"


class DumpingPostgres(Postgres):
    def dump(self, url: str) -> str:
        """Without remarks, or settings and commands that only some versions know."""
        lines = self._run("pg_dump", "--no-owner", url).splitlines(keepends=True)
        local = ("--", "SET transaction_timeout", "\\restrict", "\\unrestrict", "\n")
        return "".join(line for line in lines if not line.startswith(local))


def write_rows(path: Path, rows: Iterable[Any]) -> None:
    lines = (json.dumps(row, separators=(",", ":")) for row in rows)
    path.write_text("".join(f"{line}\n" for line in lines))


def answers(daemon: Daemon, questions: Iterable[Question], inputs: Inputs) -> list[Any]:
    return [(astuple(question), ask(daemon, question, inputs)) for question in questions]


def record_interfaces(record: Path, work: Path, inputs: Inputs, header: Path) -> None:
    with start(work, "--devices=cpu") as daemon:
        catalogue = send(daemon, Question("GET", "/v1/ops"), inputs).json()
        write_rows(record / "answers.jsonl", answers(daemon, script.questions(catalogue), inputs))
        lines = enumerate(map(shlex.split, script.COMMANDS))
        runs = [(words, command(daemon, words, inputs, work / str(i))) for i, words in lines]
        write_rows(record / "commands.jsonl", runs)
        write_rows(record / "daemon.jsonl", offer.of_daemon(daemon).items())
    write_rows(record / "client.jsonl", offer.of_client(header).items())


def submit(daemon: Daemon, question: Question, inputs: Inputs) -> str:
    headers = {**question.headers, "Prefer": "respond-async"}
    reply = send(daemon, replace(question, headers=headers), inputs)
    assert reply.status == 202, reply.body
    return str(reply.headers["Location"])


def result_of(job: str) -> Question:
    return Question("GET", f"{job}/result")


@contextmanager
def busy_until_stopped(daemon: Daemon) -> Iterator[None]:
    """No stored job starts while two long requests fill more than half of the queue."""
    target = "/v1/ops/open?element=ellipse&size=99&iterations=1000"
    picture = npy(np.zeros((2000, 2000), np.uint8))
    with closing(daemon.connect()) as first, closing(daemon.connect()) as second:
        for connection in (first, second):
            connection.request("POST", target, picture, {"Authorization": f"Bearer {KEY}"})
        while b"\nsmalti_queue_depth 2" not in send(daemon, Question("GET", "/metrics"), {}).body:
            time.sleep(0.01)
        yield
        daemon.process.send_signal(signal.SIGTERM)
        while daemon.get("/readyz").status == 200:
            time.sleep(0.01)
    daemon.process.wait()


def furnish(daemon: Daemon, inputs: Inputs) -> list[Any]:
    """Leaves it stopped. Gives questions with the answers that its store must lead to."""
    for question in script.FURNISHING:
        assert send(daemon, question, inputs).status < 300, question
    send(daemon, Question("POST", f"{script.ODD_LIBRARY}/tiles?tile_size=4", "other.png"), inputs)
    ended = [submit(daemon, question, inputs) for question in script.ENDED_JOBS]
    rows = answers(daemon, [*map(result_of, ended), *script.READING], inputs)
    rows += [(astuple(Question("GET", job)), {"status": 200}) for job in ended]
    direct = [ask(daemon, question, inputs) for question in script.WAITING_JOBS]
    with busy_until_stopped(daemon):
        waiting = [submit(daemon, each, inputs) for each in script.WAITING_JOBS]
        waiting.append(submit(daemon, script.WAITING_UPLOAD, inputs))
        states = {send(daemon, Question("GET", job), inputs).json()["state"] for job in waiting}
        assert states == {"queued"}
    results = [astuple(result_of(job)) for job in waiting]
    return rows + list(zip(results, [*direct, {"status": 200}], strict=True))


def reopened(work: Path, store: str, rows: list[Any], inputs: Inputs) -> list[Any]:
    """The release itself must give those answers, and then says how the store grows."""
    with start(work, store, "--devices=cpu") as daemon:
        found = answers(daemon, (Question(*asked) for asked, _ in rows), inputs)
        assert not list(differences([each for _, each in rows], [each for _, each in found], store))
        return found + answers(daemon, script.GROWING, inputs)


def record_sqlite(record: Path, work: Path, inputs: Inputs) -> None:
    store = f"--data-dir={work}/store"
    with start(work, store, *STORING) as daemon:
        rows = furnish(daemon, inputs)
    with closing(sqlite3.connect(work / "store/jobs.db")) as database:
        database.executescript(KEEP_JOBS)
    (record / "sqlite").mkdir()
    for file in (work / "store").glob("*.db"):
        shutil.copyfile(file, record / "sqlite" / file.name)
    write_rows(record / "sqlite.jsonl", reopened(work, store, rows, inputs))


def record_postgres(record: Path, work: Path, inputs: Inputs) -> None:
    postgres = DumpingPostgres()
    with postgres:
        url = postgres.new_database()
        with start(work, f"--database={url}", *STORING) as daemon:
            rows = furnish(daemon, inputs)
        postgres.query(url, f"SET search_path = smalti; {KEEP_JOBS}")
        (record / "postgres.sql").write_text(postgres.dump(url))
        write_rows(record / "postgres.jsonl", reopened(work, f"--database={url}", rows, inputs))


def main(header: str) -> None:
    version = offer.output(BIN / "smaltid", "--version").split()[1]
    if (HERE / version).exists():
        sys.exit(f"{version} is recorded already; a new release needs a new server/version.h")
    inputs = script.make_inputs()
    with tempfile.TemporaryDirectory() as temporary:
        work, record = Path(temporary), Path(temporary, "record")
        record.mkdir()
        with zipfile.ZipFile(record / "inputs.zip", "w", zipfile.ZIP_DEFLATED) as archive:
            for name, data in inputs.items():
                archive.writestr(name, data)
        record_interfaces(record, work, inputs, Path(header))
        record_sqlite(record, work, inputs)
        record_postgres(record, work, inputs)
        shutil.copytree(record, HERE / version)
    print(f'Wrote {HERE / version}. Add "{version}" to RELEASES in {HERE}/__init__.py.')


if __name__ == "__main__":
    main(*sys.argv[1:])
