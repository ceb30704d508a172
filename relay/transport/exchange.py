"""The state of the POST that a thread is making, and the sockets that enforce its limits.

requests and urllib3 have no way to pass these down to the socket, so they travel with the thread.
"""

import socket
import ssl
import threading
from collections.abc import Callable
from dataclasses import dataclass
from time import monotonic
from typing import Any

from relay.reasons import gettext_noop
from relay.transport.credentials import Credentials, origin_of
from relay.transport.result import Failure, TransportError
from relay.transport.urls import Origin, Url

MAX_REPLY_BYTES = 256 * 1024
_FIRST_WAIT_SECONDS = 1.0
_REFUSED_HELLO = ("ALERT_HANDSHAKE_FAILURE", "ALERT_INSUFFICIENT_SECURITY")


@dataclass(slots=True)
class Exchange:
    """One request and its reply."""

    url: Url
    deadline: float
    on_connected: Callable[[], None] | None = None
    credentials: Credentials | None = None
    wants_body: bool = False
    keeps_reply: bool = False
    may_reuse: bool = True
    reused: bool = False
    connected: bool = False
    received: int = 0
    phase: str = gettext_noop("while sending the request")

    @property
    def origin(self) -> Origin:
        return origin_of(self.url, self.credentials)

    def on_new_connection(self) -> "Exchange":
        """Returns the state for making the same request again, without a kept connection."""
        return Exchange(
            self.url, self.deadline, None, self.credentials, self.wants_body, self.keeps_reply, may_reuse=False
        )

    def remaining(self) -> float:
        """Returns the seconds until the deadline, or raises `TimeoutError`."""
        if (seconds := self.deadline - monotonic()) <= 0:
            raise TimeoutError
        return seconds


class _Current(threading.local):
    exchange: Exchange


current = _Current()


class LimitedSocket(socket.socket):
    """Keeps to the exchange's deadline. A socket's own timeout would start again at every byte that arrives."""

    def settimeout(self, value: float | None) -> None:
        """Ignores what urllib3 asks for, since the deadline decides."""

    def sendall(self, data: Any, flags: int = 0) -> None:
        unsent = memoryview(data)
        while unsent:
            unsent = unsent[self._before_deadline(self.send, unsent) :]

    def recv_into(self, buffer: Any, *_: Any) -> int:
        exchange = current.exchange
        if exchange.received > MAX_REPLY_BYTES:
            code = gettext_noop("The reply's headers are over %(size)s KiB")
            raise TransportError(Failure.BAD_REPLY, code, size=MAX_REPLY_BYTES // 1024)
        count = self._before_deadline(super().recv_into, buffer)
        exchange.received += count
        return count

    def _before_deadline(self, operation: Callable[[Any], int], data: Any) -> int:
        """Runs a read or a write. Setting a timeout costs a system call, so a quick exchange keeps the last one."""
        self._wait_at_most(min(current.exchange.remaining(), _FIRST_WAIT_SECONDS))
        try:
            return operation(data)
        except TimeoutError:
            self._wait_at_most(current.exchange.remaining())
            return operation(data)

    def _wait_at_most(self, seconds: float) -> None:
        if seconds != self.gettimeout():
            super().settimeout(seconds)


class LimitedTlsSocket(LimitedSocket, ssl.SSLSocket):
    """Keeps to the deadline during the handshake too."""

    def do_handshake(self, block: bool = False) -> None:
        self._wait_at_most(current.exchange.remaining())
        try:
            super().do_handshake(block)
        except ssl.SSLError as error:
            # The same alert after a cipher was agreed has another cause, such as a missing client certificate.
            if str(error.reason).endswith(_REFUSED_HELLO) and self.cipher() is None:
                code = gettext_noop("The server shares no cipher suite with us (%(error)s)")
                raise TransportError(Failure.CIPHER, code, error=error.reason) from None
            raise
