"""config/haproxy.cfg, and a short run of `make test-cluster`."""

import subprocess
from contextlib import closing

import pytest

from tests.api.jobs import WIDE, jobs_in, slow, wait_until
from tests.cluster.replicas import CONFIG, HAPROXY, Cluster
from tests.cluster.trials import crashes, rolling_restarts

pytestmark = pytest.mark.usefixtures("haproxy")


@pytest.mark.parametrize(
    "env", [{}, {"REPLICA_DNS": "127.0.0.1:53", "REPLICA_NAME": "a.test:8770"}]
)
def test_haproxy_has_no_warning(env):
    check = subprocess.run(
        [HAPROXY, "-c", "-dW", "-f", CONFIG], env=env, capture_output=True, text=True, check=False
    )
    assert (check.returncode, check.stderr) == (0, "")


def check_that_leaving_stops_work(cluster):
    def working():
        return sum(map(jobs_in, cluster.replicas.values()))

    with closing(cluster.proxy.connect()) as client:
        client.request("POST", slow(), WIDE)
        wait_until(working)
    wait_until(lambda: not working())
    dropped = 'requests_total{method="POST",route="/v1/ops/*",status="499"}'
    wait_until(lambda: any(each.metrics().get(dropped) for each in cluster.replicas.values()))


def test_restarts_fail_no_request_and_crashes_lose_nothing(own_postgres):
    with Cluster(own_postgres) as cluster:
        check_that_leaving_stops_work(cluster)
        for trial in (rolling_restarts, crashes):
            counts = trial(cluster, 1)
            assert counts["tiles"] > 0 and counts["jobs done"] > 0
