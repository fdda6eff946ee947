"""What the tests need to start servers: their programs, ports and certificates."""

import os
import shutil
import socket
import subprocess
from pathlib import Path

from tests.support.daemon import ROOT

UNPACKED = ROOT / "build/servers"  # by tools/unpack-servers


def find_program(name: str) -> str | None:
    folders = [str(UNPACKED / "bin"), *os.get_exec_path(), "/usr/sbin"]
    return shutil.which(name, path=os.pathsep.join(folders))


def make_certificate(stem: Path | str, address: str) -> list[str]:
    """Writes STEM.pem, signed by itself, and STEM.key. Returns the daemon's flags for them."""
    command = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes"
    files = ["-keyout", f"{stem}.key", "-out", f"{stem}.pem"]
    names = ["-subj", f"/CN={Path(stem).name}", "-addext", f"subjectAltName=IP:{address}"]
    subprocess.run([*command.split(), *files, *names], check=True, capture_output=True)
    return [f"--tls-cert={stem}.pem", f"--tls-key={stem}.key"]


class Port:
    """A loopback port that nothing takes by chance, even while its server restarts.

    A server that sets SO_REUSEADDR can listen on it, since this socket never does.
    """

    def __init__(self) -> None:
        self._socket = socket.socket()
        self._socket.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        self._socket.bind(("127.0.0.1", 0))
        self.number: int = self._socket.getsockname()[1]

    def __del__(self) -> None:
        self._socket.close()

    def __str__(self) -> str:
        return f"127.0.0.1:{self.number}"


def children(process: int) -> list[int]:
    found = []
    for status in Path("/proc").glob("[0-9]*/stat"):
        try:
            parent = int(status.read_text().rpartition(")")[2].split()[1])
        except OSError:  # it has just ended
            continue
        if parent == process:
            found.append(int(status.parent.name))
    return found
