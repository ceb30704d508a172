"""Tunnels through an HTTP CONNECT proxy."""

import re
import socket
from time import monotonic

from relay.reasons import Reason, gettext_noop
from relay.transport import dns, tcp, urls
from relay.transport.addresses import Address
from relay.transport.result import Failure, TransportError
from relay.transport.shortages import shortage_in

_UNREACHABLE = gettext_noop("The proxy cannot be reached: %(error)s")
_CHECK_SECONDS = 2
_MAX_ANSWER_BYTES = 16 * 1024
_STATUS_LINE = re.compile(rb"HTTP/1\.[01] (\d{3})")
_END_OF_HEADERS = re.compile(rb"\n\r?\n")


class TunnelError(OSError):
    """The proxy could not reach the receiver."""


class Proxy:
    """Opens tunnels to addresses that have passed the rules. A name might resolve differently at the proxy."""

    def __init__(self, url: str) -> None:
        """Raises `ValueError` unless `url` is like http://user:password@host:3128."""
        try:
            self._url = urls.parse(url)
        except TransportError as error:
            raise ValueError(str(error)) from None
        if self._url.scheme != "http" or self._url.target != "/" or "#" in url:
            raise ValueError("A proxy's URL starts with http:// and has no path")

    def dial(self, address: Address, port: int, seconds: float) -> socket.socket:
        """Returns a socket that leads through the proxy to one address."""
        target = f"[{address}]:{port}" if address.version == 6 else f"{address}:{port}"
        credentials = f"Proxy-Authorization: {self._url.authorization}\r\n" if self._url.authorization else ""
        request = f"CONNECT {target} HTTP/1.1\r\nHost: {target}\r\n{credentials}\r\n"
        tunnel, status = self._request(request.encode(), monotonic() + seconds)
        if status and status // 100 == 2:
            return tunnel
        tunnel.close()
        if status in (401, 407):
            raise TransportError(
                Failure.LOCAL, gettext_noop("The proxy refused our credentials (%(status)s)"), status=status
            )
        if status and status < 500 and status != 408:
            raise TransportError(
                Failure.LOCAL, gettext_noop("The proxy refused to open a tunnel (%(status)s)"), status=status
            )
        code = gettext_noop("The proxy could not connect to the receiver (%(status)s)")
        raise TunnelError(Reason(code, status=status or Reason(gettext_noop("no answer"))))

    def fault(self) -> str | None:
        """Returns what is wrong with the proxy itself, if anything. A dead proxy looks like a dead receiver."""
        try:
            # This is no valid request, so a working proxy refuses it at once and forwards nothing.
            connection, status = self._request(b"PING\r\n\r\n", monotonic() + _CHECK_SECONDS)
        except TransportError as error:
            return str(error)
        except OSError as error:
            return shortage_in(error) or gettext_noop("The proxy does not answer")
        connection.close()
        if status is None:
            return gettext_noop("The proxy does not answer in HTTP")
        unavailable = Reason(gettext_noop("The proxy is unavailable (%(status)s)"), status=status)
        return unavailable if status in (502, 503, 504) else None

    def _request(self, request: bytes, deadline: float) -> tuple[socket.socket, int | None]:
        connection = self._connect(deadline)
        try:
            connection.sendall(request)
            return connection, _read_status(connection, deadline)
        except BaseException:
            connection.close()
            raise

    def _connect(self, deadline: float) -> socket.socket:
        try:
            addresses = dns.look_up(self._url.host, deadline - monotonic())
            return tcp.dial_any(tcp.dial, addresses, self._url.port, deadline)
        except TransportError as error:
            if error.failure is Failure.TIMEOUT:
                raise TimeoutError from None
            detail = str(error) if error.failure is Failure.LOCAL else gettext_noop("The proxy's name does not resolve")
        except TimeoutError:
            raise  # the receiver's other addresses may have used up the time, so `fault` decides
        except OSError as error:
            detail = shortage_in(error) or Reason(_UNREACHABLE, error=error.strerror)
        raise TransportError(Failure.LOCAL, detail)


def _read_status(connection: socket.socket, deadline: float) -> int | None:
    """Reads the proxy's headers. Nothing follows them in a tunnel, since the client speaks first."""
    answer = b""
    while not _END_OF_HEADERS.search(answer) and len(answer) < _MAX_ANSWER_BYTES:
        if (seconds := deadline - monotonic()) <= 0:
            raise TimeoutError
        connection.settimeout(seconds)
        if not (piece := connection.recv(4096)):
            break
        answer += piece
    match = _STATUS_LINE.match(answer)
    return int(match[1]) if match else None
