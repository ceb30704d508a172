"""An HTTP connection that reaches only permitted addresses."""

import socket
import ssl
from contextlib import suppress
from typing import Any

from urllib3.connection import HTTPConnection

from relay.reasons import gettext_noop
from relay.transport import tcp
from relay.transport.exchange import Exchange, LimitedSocket, current
from relay.transport.proxy import Proxy
from relay.transport.reply import Reply
from relay.transport.resolver import Resolver
from relay.transport.rules import Rules
from relay.transport.tls import Tls

_TLS_RECORD_BYTES = 16 * 1024


class Connector:
    """Opens sockets: it looks the name up, checks the addresses, connects and sets up TLS."""

    def __init__(self, rules: Rules, tls: Tls, proxy: Proxy | None) -> None:
        self._rules, self._tls, self._proxy = rules, tls, proxy
        self._resolver = Resolver()

    def open(self, exchange: Exchange) -> socket.socket:
        url = exchange.url
        exchange.phase = gettext_noop("while connecting")
        addresses = self._rules.permitted(self._resolver.look_up(url.host, exchange.deadline), url.scheme)
        dial = self._proxy.dial if self._proxy else tcp.dial
        with tcp.dial_any(dial, addresses, url.port, exchange.deadline) as plain:  # the new socket takes it over
            if url.scheme == "http":
                return LimitedSocket(fileno=plain.detach())
            exchange.phase = gettext_noop("during the TLS handshake")
            return self._tls.handshake(
                plain, url.host, exchange.credentials.certificate if exchange.credentials else ""
            )


class GuardedConnection(HTTPConnection):
    """Serves https and plain http alike, since the connector decides what kind of socket it gets."""

    response_class = Reply

    def __init__(self, exchange: Exchange, connector: Connector) -> None:
        super().__init__(exchange.url.host, exchange.url.port)
        self.origin = exchange.origin
        self._connector = connector
        self._unsent: list[bytes] = []

    def connect(self) -> None:
        self.sock = self._connector.open(current.exchange)

    def is_reusable(self) -> bool:
        """Returns whether it is open, and holds no stray bytes that would be taken for the next answer."""
        return self.is_connected and not (isinstance(self.sock, ssl.SSLSocket) and self.sock.pending())

    def request(self, method: str, url: str, *args: Any, **kwargs: Any) -> None:
        exchange = current.exchange
        exchange.connected, exchange.phase = True, gettext_noop("while sending the request")
        if exchange.on_connected:
            exchange.on_connected()
        super().request(method, url, *args, **kwargs)
        pieces, self._unsent = self._unsent, []
        if len(pieces[-1]) <= _TLS_RECORD_BYTES:
            # A small body leaves with the headers, which saves a record and a packet. A large one is not copied.
            pieces = [b"".join(pieces)]
        # A receiver may answer, with 413 for instance, and hang up before it has read the body.
        with suppress(ConnectionError, ssl.SSLEOFError):
            for piece in pieces:
                self.sock.sendall(piece)
        exchange.phase = gettext_noop("while waiting for the reply")

    def putrequest(self, method: str, url: str, *args: Any, **kwargs: Any) -> None:
        """Writes the real target in place of the placeholder. urllib3 would rewrite its escapes, and may log it."""
        super().putrequest(method, current.exchange.url.target, *args, **kwargs)

    def putheader(self, header: str, *values: str) -> None:  # type: ignore[override]
        """Writes a header without the inherited checks, since `headers.for_request` has checked them all at once."""
        self._output(f"{header}: {values[0]}".encode("latin-1"))  # type: ignore[attr-defined]

    def send(self, data: Any) -> None:
        """Collects the pieces of a request, which `request` then writes together."""
        self._unsent.append(data)
