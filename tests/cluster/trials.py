"""What three replicas must survive under load. `make test-cluster` runs many rounds of each."""

import sys
from collections import Counter

from tests.api.endless import submit_endless
from tests.cluster.load import Load, mosaic
from tests.cluster.replicas import Cluster
from tests.endurance.kills import audit
from tests.support.postgres import Postgres


def settle(cluster, load):
    """Reads back every job and tile, compares the replicas' mosaics, and removes the tiles."""
    cluster.wait_for_row("SELECT 1 WHERE NOT EXISTS (SELECT FROM smalti.jobs WHERE state < 2)")
    counts = audit(cluster.proxy, load.ledger)
    assert counts["jobs done"] == len(load.ledger.erosions) + len(load.ledger.uploads), counts
    assert len({mosaic(replica) for replica in cluster.replicas.values()}) == 1
    assert cluster.proxy.request("DELETE", "/v1/libraries/kept").status == 204
    return counts + Counter(requests=len(load.statuses))


def rolling_restarts(cluster, rounds):
    with Load(cluster.proxy) as load:
        for index in list(cluster.replicas) * rounds:
            cluster.restart(index)
            load.go_on()
    assert not load.failures()
    assert all(int(row["hrsp_2xx"]) for row in cluster.proxy.replicas())
    return settle(cluster, load)


def crashes(cluster, rounds):
    """A replica is killed in the middle of a job, and PostgreSQL before that can be taken over."""
    with Load(cluster.proxy) as load:
        for _ in range(rounds):
            job = submit_endless(cluster.proxy)
            victim = cluster.wait_for_runner(job, attempt=1)
            cluster.replicas[victim].kill()
            load.go_on()
            cluster.postgres.stop()
            cluster.postgres.start()
            assert cluster.wait_for_runner(job, attempt=2) != victim
            cluster.restart(victim)
            assert cluster.proxy.request("DELETE", job).json()["state"] == "cancelled"
            load.go_on()
    return settle(cluster, load) + load.failures()


def main(rounds="10"):
    with Postgres(durable=True) as postgres, Cluster(postgres) as cluster:
        for trial in (rolling_restarts, crashes):
            print(f"{trial.__name__}: {dict(trial(cluster, int(rounds)))}", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
