"""Looks up receivers' names, and tells a dead domain, which is theirs, from a dead resolver, which is ours.

One failed look-up cannot tell them apart, so after a failure other names are looked up for comparison.
"""

import secrets
import threading
from concurrent.futures import wait
from time import monotonic
from typing import NamedTuple

from relay.reasons import gettext_noop
from relay.transport import dns
from relay.transport.addresses import Address
from relay.transport.result import Failure, TransportError

RESOLVER_DOWN = gettext_noop("Our DNS resolver fails for every name")

_SLOW_SECONDS = 1.0
_KNOWN_DOMAINS = 3
_KNOWN_SECONDS = 3600


class _KnownName(NamedTuple):
    host: str
    resolved_at: float


class Resolver:
    """Remembers which names resolved lately, for comparison. It is safe to share between threads."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._known: dict[str, _KnownName] = {}  # by domain, the newest last
        self._made_up_name = ""
        self._made_up_at = 0.0

    def look_up(self, host: str, deadline: float) -> list[Address]:
        """Returns a host's addresses by the deadline, or raises a `TransportError` that says whose fault it is."""
        if address := dns.literal_address(host):
            return [address]
        look_up, probe = dns.start(host), None
        if not wait([look_up], min(_SLOW_SECONDS, _left(deadline) / 2)).done:
            probe = self._start_probe()  # now, since no time is left once the look-up has timed out
        try:
            addresses = look_up.result(_left(deadline))
        except TimeoutError:
            error = dns.timed_out()
        except TransportError as raised:
            error = raised
        else:
            self._remember(host)
            return addresses
        if isinstance(error, dns.UnknownNameError):
            if self._denies_known_names(deadline):
                raise TransportError(Failure.LOCAL, RESOLVER_DOWN)
        elif error.failure is not Failure.LOCAL and not _is_answered(probe or self._start_probe(), deadline):
            raise TransportError(Failure.LOCAL, RESOLVER_DOWN)
        raise TransportError(error.failure, str(error))

    def _remember(self, host: str) -> None:
        domain = ".".join(host.rstrip(".").split(".")[-2:])
        with self._lock:
            self._known.pop(domain, None)
            self._known[domain] = _KnownName(host, monotonic())
            if len(self._known) > _KNOWN_DOMAINS:
                del self._known[next(iter(self._known))]

    def _known_names(self) -> list[str]:
        """Returns the names that resolved last, each of another domain, the newest first."""
        oldest = monotonic() - _KNOWN_SECONDS
        with self._lock:
            return [known.host for known in reversed(self._known.values()) if known.resolved_at > oldest]

    def _start_probe(self) -> dns.LookUp:
        """Looks up a name that no cache can answer for, so that "no such name" shows that the resolver works.

        A validating resolver denies a random name from its cache if a parent is known not to exist (RFC 8020), or if
        signed records cover it (RFC 8198). Neither holds directly under `com`, whose records opt out of such proof.
        """
        # Failures that come together share one name, and so one thread.
        with self._lock:
            if not dns.is_running(self._made_up_name) or monotonic() > self._made_up_at + _SLOW_SECONDS:
                self._made_up_name, self._made_up_at = f"relay-check-{secrets.token_hex(16)}.com.", monotonic()
            return dns.start(self._made_up_name)

    def _denies_known_names(self, deadline: float) -> bool:
        """Returns whether the resolver says "no such name" of everything. One domain alone may simply have expired."""
        names = self._known_names()
        if len(names) < 2:
            return False
        for name in names:
            try:
                dns.look_up(name, min(_SLOW_SECONDS, _left(deadline)))
            except dns.UnknownNameError:
                continue
            except TransportError:
                pass
            return False
        return True


def _is_answered(probe: dns.LookUp, deadline: float) -> bool:
    if not wait([probe], _left(deadline)).done:
        return False
    return probe.exception() is None or isinstance(probe.exception(), dns.UnknownNameError)


def _left(deadline: float) -> float:
    return max(deadline - monotonic(), 0)
