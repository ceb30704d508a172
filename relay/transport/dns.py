"""Name look-ups with a time limit, which `getaddrinfo` lacks."""

import socket
import threading
from concurrent.futures import Future
from contextlib import suppress
from ipaddress import IPv4Address, ip_address

from relay.transport.addresses import Address
from relay.transport.result import Failure, TransportError

# One thread a name, not a pool: names that hang then hold up no other name, and cannot pile up threads.
_running: dict[str, Future[list[Address]]] = {}
_lock = threading.Lock()


def look_up(host: str, seconds: float) -> list[Address]:
    with suppress(ValueError):
        return [ip_address(host)]
    with suppress(OSError):  # forms like 0x7f.1, which the resolver would take for an address too
        return [IPv4Address(socket.inet_aton(host))]
    with suppress(TimeoutError):
        if seconds > 0:
            return _start(host).result(seconds)
    raise TransportError(Failure.TIMEOUT, "The time limit ran out during the DNS look-up")


def _start(host: str) -> Future[list[Address]]:
    with _lock:
        if host not in _running:
            future: Future[list[Address]] = Future()
            try:
                threading.Thread(target=_resolve, args=(host, future), name="dns", daemon=True).start()
            except RuntimeError:
                raise TransportError(Failure.LOCAL, "No thread could be started") from None
            _running[host] = future
        return _running[host]


def _resolve(host: str, future: Future[list[Address]]) -> None:
    try:
        found = socket.getaddrinfo(host, None, type=socket.SOCK_STREAM)
        future.set_result([ip_address(entry[4][0]) for entry in found])
    except socket.gaierror as error:
        future.set_exception(TransportError(Failure.DNS, f"The host name did not resolve: {error.strerror}"))
    except Exception as error:
        future.set_exception(error)
    finally:
        with _lock:
            del _running[host]
