"""A real kube-apiserver and its etcd on loopback. It has no nodes, so it starts no pod."""

import os
import secrets
import subprocess
import time
from contextlib import ExitStack, contextmanager

from tests.support.daemon import PATIENCE
from tests.support.servers import Port

PROGRAMS = ("etcd", "kube-apiserver", "kubectl", "openssl")


@contextmanager
def running(folder, *command):
    with open(folder / f"{command[0]}.log", "w") as log:
        process = subprocess.Popen(command, cwd=folder, stdout=log, stderr=log)
    try:
        yield process
    finally:
        process.kill()
        process.wait()


@contextmanager
def api_server(folder):
    """Gives a function that runs kubectl against it, and against nothing of the user's."""
    store, peer, api, token = Port(), Port(), Port(), secrets.token_hex()
    (folder / "tokens").write_text(f"{token},tester,tester,system:masters\n")
    subprocess.run(["openssl", "genrsa", "-out", folder / "key"], capture_output=True, check=True)

    def kubectl(*arguments, text=""):
        place = [f"--server=https://{api}", f"--certificate-authority={folder}/apiserver.crt"]
        return subprocess.run(
            ["kubectl", *place, f"--token={token}", *map(str, arguments)],
            env={"PATH": os.environ["PATH"], "HOME": str(folder)},
            input=text,
            capture_output=True,
            text=True,
            check=False,
        )

    etcd = ["etcd", "--data-dir=etcd", f"--initial-cluster=default=http://{peer}"]
    etcd += [f"--{role}-client-urls=http://{store}" for role in ("listen", "advertise")]
    etcd += [f"--{role}-peer-urls=http://{peer}" for role in ("listen", "initial-advertise")]
    server = [
        "kube-apiserver",
        f"--etcd-servers=http://{store}",
        "--bind-address=127.0.0.1",
        "--advertise-address=127.0.0.1",
        "--endpoint-reconciler-type=none",
        f"--secure-port={api.number}",
        "--cert-dir=.",
        "--token-auth-file=tokens",
        "--service-cluster-ip-range=10.0.0.0/24",
        "--service-account-issuer=smalti-test",
        "--service-account-key-file=key",
        "--service-account-signing-key-file=key",
    ]
    with ExitStack() as stack:
        processes = [stack.enter_context(running(folder, *each)) for each in (etcd, server)]
        deadline = time.monotonic() + PATIENCE
        while kubectl("get", "--raw=/readyz").returncode != 0:
            assert all(each.poll() is None for each in processes), f"see the logs in {folder}"
            assert time.monotonic() < deadline
            time.sleep(0.3)
        yield kubectl
