"""Name look-ups with a time limit, which `getaddrinfo` lacks."""

import encodings.idna  # noqa: F401  # `getaddrinfo` would import it later, which fails when files have run out
import socket
import threading
from concurrent.futures import Future
from contextlib import suppress
from ipaddress import IPv4Address, ip_address

from relay.reasons import gettext_noop
from relay.transport import shortages
from relay.transport.addresses import Address
from relay.transport.result import Failure, TransportError

LookUp = Future[list[Address]]

# One thread a name, not a pool: names that hang then hold up no other name, and cannot pile up threads.
_running: dict[str, LookUp] = {}
_lock = threading.Lock()


class UnknownNameError(TransportError):
    """The resolver answered, and its answer is that the name has no address."""


def literal_address(host: str) -> Address | None:
    """Returns the address if `host` is one, and None if it is a name."""
    with suppress(ValueError):
        return ip_address(host)
    with suppress(OSError):  # forms like 0x7f.1, which the resolver would take for an address too
        return IPv4Address(socket.inet_aton(host))
    return None


def look_up(host: str, seconds: float) -> list[Address]:
    """Returns a host's addresses, or raises `TransportError`."""
    if address := literal_address(host):
        return [address]
    with suppress(TimeoutError):
        if seconds > 0:
            return start(host).result(seconds)
    raise timed_out()


def timed_out() -> TransportError:
    return TransportError(Failure.TIMEOUT, gettext_noop("The time limit ran out during the DNS look-up"))


def is_running(host: str) -> bool:
    return host in _running


def start(host: str) -> LookUp:
    """Starts to look a name up, or joins the look-up that is under way."""
    with _lock:
        if host not in _running:
            future: LookUp = Future()
            try:
                threading.Thread(target=_run, args=(host, future), name="dns", daemon=True).start()
            except RuntimeError:
                raise TransportError(Failure.LOCAL, shortages.NO_THREADS) from None
            _running[host] = future
        return _running[host]


def _run(host: str, future: LookUp) -> None:
    try:
        try:
            addresses = _resolve(host)
        finally:
            with _lock:  # before the result is known, so that nobody joins a look-up that has ended
                del _running[host]
    except Exception as error:
        future.set_exception(error)
    else:
        future.set_result(addresses)


def _resolve(host: str) -> list[Address]:
    try:
        return [ip_address(entry[4][0]) for entry in socket.getaddrinfo(host, None, type=socket.SOCK_STREAM)]
    except (OSError, MemoryError) as error:
        if shortage := shortages.shortage_in(error):
            raise TransportError(Failure.LOCAL, shortage) from None
        if shortages.is_short_of_files():
            raise TransportError(Failure.LOCAL, shortages.NO_FILES) from None
        answered = isinstance(error, socket.gaierror) and error.errno not in (socket.EAI_AGAIN, socket.EAI_FAIL)
        kind = UnknownNameError if answered else TransportError
        code = gettext_noop("The host name did not resolve: %(error)s")
        raise kind(Failure.DNS, code, error=getattr(error, "strerror", "")) from None
