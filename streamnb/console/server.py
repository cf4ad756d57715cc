"""The web server."""

import logging
import socket
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from ssl import SSLSocket
from typing import cast

from cheroot.errors import FatalSSLAlert
from cheroot.server import HTTPConnection
from cheroot.ssl.builtin import BuiltinSSLAdapter
from cheroot.wsgi import Server

from streamnb.config import Config
from streamnb.console.address import Address
from streamnb.console.app import create_app
from streamnb.errors import StreamnbError

log = logging.getLogger(__name__)

_THREADS = 8
_MOST_HEADER_BYTES = 64_000


@contextmanager
def serving(config: Config, address: Address) -> Iterator[str]:
    """Serve on threads until the block ends. Gives the address to open."""
    app = create_app(config, address)
    server = Server((address.host, address.port), app, _THREADS, shutdown_timeout=1)
    server.max_request_header_size = _MOST_HEADER_BYTES
    if address.certificate and address.key:
        server.ssl_adapter = _tls(str(address.certificate), str(address.key))
        server.ConnectionClass = _TlsConnection
    try:
        server.prepare()
    except OSError as error:
        place = f"{address.host}:{address.port}"
        raise StreamnbError(f"cannot listen on {place}: {error}; try another --port") from None
    port = int(server.bind_addr[1])
    # Browsers share cookies between the ports of one host.
    app.config["SESSION_COOKIE_NAME"] = f"streamnb-{port}"
    thread = threading.Thread(target=server.serve, name="console")
    thread.start()
    try:
        yield address.shown(port)
    finally:
        server.stop()
        thread.join()


class _PatientTls(BuiltinSSLAdapter):
    """cheroot shakes hands where it accepts connections, so one slow phone would hold up everyone.

    This leaves the handshake to `_TlsConnection`, in a worker's thread.
    """

    def wrap(self, sock: socket.socket) -> tuple[SSLSocket, dict[str, str]]:
        try:
            secured = self.context.wrap_socket(
                sock, server_side=True, do_handshake_on_connect=False
            )
        except OSError as error:
            raise FatalSSLAlert(*error.args) from error
        return secured, {"wsgi.url_scheme": "https", "HTTPS": "on"}


class _TlsConnection(HTTPConnection):
    def communicate(self) -> bool:
        try:
            cast(SSLSocket, self.socket).do_handshake()  # does nothing once it is done
        except OSError as error:
            log.info("no TLS with %s: %s", self.remote_addr, error)
            return False
        return bool(super().communicate())  # type: ignore[no-untyped-call]


def _tls(certificate: str, key: str) -> BuiltinSSLAdapter:
    try:
        # An empty password makes an encrypted key fail here, not prompt on a terminal.
        return _PatientTls(certificate, key, private_key_password="")
    except OSError as error:
        hint = "name readable PEM files, and a key with no passphrase that fits the certificate"
        raise StreamnbError(f"cannot load {certificate} and {key}: {error}; {hint}") from None
