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

from tests.releases import HERE, offer, script
from tests.releases.questions import Inputs, Question, ask, command, differences, send, start
from tests.support.daemon import BIN, Daemon
from tests.support.postgres import Postgres

STORING = ("--devices=cpu", "--max-queue=3", "--drain-delay=2s")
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
    with start(work, "--devices=cpu") as daemon:
        lines = enumerate(map(shlex.split, script.COMMANDS))
        runs = [(words, command(daemon, words, inputs, work / str(i))) for i, words in lines]
        write_rows(record / "commands.jsonl", runs)
        write_rows(record / "daemon.jsonl", offer.of_daemon(daemon).items())
    write_rows(record / "client.jsonl", offer.of_client(header).items())


def submit(daemon: Daemon, question: Question, inputs: Inputs) -> Question:
    """Gives the question for the job's state, with its owner's key."""
    headers = {**question.headers, "Prefer": "respond-async"}
    reply = send(daemon, replace(question, headers=headers), inputs)
    assert reply.status == 202, reply.body
    key = {name: value for name, value in headers.items() if name == "Authorization"}
    return Question("GET", reply.headers["Location"], "", key)


def result_of(job: Question) -> Question:
    return replace(job, target=f"{job.target}/result")


def state_of(daemon: Daemon, job: Question) -> str:
    return str(send(daemon, job, {}).json()["state"])


@contextmanager
def busy_until_stopped(daemon: Daemon, inputs: Inputs) -> Iterator[list[Question]]:
    """A key's job waits while the one usual slot is taken and that key has a job running.

    Gives the endless jobs that see to that. They are cancelled once the daemon claims no more.
    """
    endless = [submit(daemon, question, inputs) for question in script.ENDLESS_JOBS]
    while any(state_of(daemon, job) == "queued" for job in endless):
        time.sleep(0.01)
    yield endless
    daemon.process.send_signal(signal.SIGTERM)
    while daemon.get("/readyz").status == 200:
        time.sleep(0.01)
    for job in endless:
        assert send(daemon, replace(job, method="DELETE"), {}).json()["state"] == "cancelled"
    daemon.process.wait()


def furnish(daemon: Daemon, inputs: Inputs) -> list[Any]:
    """Leaves it stopped. Gives questions with the answers that its store must lead to."""
    for question in script.FURNISHING:
        assert send(daemon, question, inputs).status < 300, question
    send(daemon, Question("POST", f"{script.ODD_LIBRARY}/tiles?tile_size=4", "other.png"), inputs)
    ended = [submit(daemon, question, inputs) for question in script.ENDED_JOBS]
    rows = answers(daemon, [*map(result_of, ended), *script.READING], inputs)
    rows += [(astuple(job), {"status": 200}) for job in ended]
    direct = [ask(daemon, question, inputs) for question in script.WAITING_JOBS]
    with busy_until_stopped(daemon, inputs) as cancelled:
        waiting = [
            submit(daemon, each, inputs) for each in script.WAITING_JOBS + script.WAITING_UPLOADS
        ]
        assert {state_of(daemon, job) for job in waiting} == {"queued"}
    rows += [(astuple(result_of(job)), {"status": 409}) for job in cancelled]
    results = [astuple(result_of(job)) for job in waiting]
    uploaded = [{"status": 200} for _ in script.WAITING_UPLOADS]
    return rows + list(zip(results, direct + uploaded, strict=True))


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
