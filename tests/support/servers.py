"""What the tests need to start other people's servers: their programs, and ports for them."""

import os
import shutil
import socket
from pathlib import Path

from tests.support.daemon import ROOT

UNPACKED = ROOT / "build/servers"  # by tools/unpack-servers


def find_program(name: str) -> str | None:
    folders = [str(UNPACKED / "bin"), *os.get_exec_path(), "/usr/sbin"]
    return shutil.which(name, path=os.pathsep.join(folders))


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
