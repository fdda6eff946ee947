"""PostgreSQL behind a proxy that ends TLS, whose records are longer than PostgreSQL's own."""

import select
import socket
import socketserver
import ssl
import threading
from contextlib import suppress
from urllib.parse import urlsplit

import pytest

from tests.api.images import assert_same, noise, pixels, png
from tests.api.libraries import add, dot
from tests.support.daemon import Daemon
from tests.support.mosaics import tar_of
from tests.support.servers import make_certificate

RECORD = 16384


def gather(source):
    """Waits a moment for more, as a busy proxy would."""
    data = source.recv(1 << 20)
    while data and select.select([source], [], [], 0.002)[0] and (more := source.recv(1 << 20)):
        data += more
    return data


class Relay(socketserver.BaseRequestHandler):
    def handle(self):
        self.request.recv(8)  # libpq asks whether TLS is on offer
        self.request.sendall(b"S")
        with (
            suppress(OSError),
            self.server.tls.wrap_socket(self.request, server_side=True) as client,
            socket.create_connection(self.server.database) as database,
        ):
            for end in (client, database):
                end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            while True:
                source = select.select([client, database], [], [])[0][0]
                if not (data := client.recv(RECORD) if source is client else gather(database)):
                    return
                target, odd = database if source is client else client, len(data) % RECORD
                target.sendall(data[:odd])  # so that a long answer ends with a whole record
                target.sendall(data[odd:])


@pytest.fixture
def url(postgres, tmp_path):
    direct = urlsplit(postgres.new_database())
    make_certificate(tmp_path / "proxy", "127.0.0.1")
    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Relay) as proxy:
        proxy.database = (direct.hostname, direct.port)
        proxy.tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        proxy.tls.load_cert_chain(tmp_path / "proxy.pem", tmp_path / "proxy.key")
        threading.Thread(target=proxy.serve_forever, args=[0.01]).start()
        place = f"127.0.0.1:{proxy.server_address[1]}{direct.path}"
        yield f"postgresql://smalti@{place}?sslmode=require&gssencmode=disable"
        proxy.shutdown()


def test_answers_of_any_length_arrive(url):
    """libpq has no room for a whole record behind half a row, until a large tile makes some."""
    picture = noise((300, 300, 3))
    with Daemon("--devices=cpu", f"--database={url}") as daemon:
        add(daemon, "/v1/libraries/a", tar_of((str(level), dot(level)) for level in range(100)))
        for limit in range(20, 100, 7):
            reply = daemon.get(f"/v1/libraries/a/tiles?limit={limit}")
            assert (reply.status, len(reply.json().get("tiles", []))) == (200, limit)
        add(daemon, "/v1/libraries/b", png(picture), "?tile_size=300")
        assert_same(pixels(daemon.get("/v1/libraries/b/tiles/1")), picture)
