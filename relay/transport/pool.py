"""Kept-alive connections for any number of hosts, under one limit and one expiry."""

import threading
from collections import OrderedDict
from time import monotonic
from typing import Any

from urllib3 import HTTPConnectionPool

from relay.transport.connection import Connector, GuardedConnection
from relay.transport.exchange import current
from relay.transport.shortages import file_limit
from relay.transport.urls import Origin

MAX_IDLE = 1280
IDLE_SECONDS = 30
_RESERVED_FILES = 64  # for database connections, DNS look-ups and logs


def _idle_limit() -> int:
    """Returns how many connections may be idle. Half of the spare files stay free for requests in flight."""
    spare_files = file_limit() - _RESERVED_FILES
    return min(MAX_IDLE, max(spare_files // 2, 1))


class SharedPool(HTTPConnectionPool):
    """Serves whichever host the thread's exchange names. urllib3's own pools are one a host and never expire."""

    def __init__(self, connector: Connector) -> None:
        super().__init__("receiver")
        self._connector = connector
        self._lock = threading.Lock()
        self._idle_since: OrderedDict[GuardedConnection, float] = OrderedDict()
        self._by_origin: dict[Origin, list[GuardedConnection]] = {}
        self._reserved: dict[int, GuardedConnection] = {}  # by thread
        self._idle_limit = _idle_limit()

    def close_idle(self, seconds: float = IDLE_SECONDS) -> None:
        """Closes the connections that have been idle for `seconds`, and the oldest beyond the limit."""
        self._idle_limit = _idle_limit()  # the process may have raised its file limit
        cutoff, stale = monotonic() - seconds, []
        with self._lock:
            while self._idle_since:
                oldest, since = next(iter(self._idle_since.items()))
                if since > cutoff and not self._is_over_limit():
                    break
                stale.append(self._remove(oldest.origin, 0))
        for connection in stale:
            connection.close()

    def has_idle(self, origin: Origin) -> bool:
        """Returns whether a request to this origin could start without a handshake."""
        return origin in self._by_origin

    def reserve(self, origin: Origin) -> bool:
        """Sets an idle connection aside for this thread's next request, which must go to this origin.

        Returns False if there is none. Call `end_reservation` afterwards, in case that request was not made.
        """
        if connection := self._take_idle(origin):
            self._reserved[threading.get_ident()] = connection
        return connection is not None

    def end_reservation(self) -> None:
        self._put_conn(self._reserved.pop(threading.get_ident(), None))

    def _get_conn(self, timeout: float | None = None) -> Any:
        exchange = current.exchange
        while exchange.may_reuse:
            connection = self._reserved.pop(threading.get_ident(), None) or self._take_idle(exchange.origin)
            if connection is None:
                break
            if connection.is_reusable():
                exchange.reused = True
                return connection
            connection.close()
        return GuardedConnection(exchange, self._connector)

    def _take_idle(self, origin: Origin) -> GuardedConnection | None:
        with self._lock:
            return self._remove(origin, -1) if origin in self._by_origin else None

    def _validate_conn(self, conn: Any) -> None:
        if conn.is_closed:
            conn.connect()

    def _put_conn(self, conn: Any) -> None:
        if conn is None or conn.is_closed:
            return
        with self._lock:
            self._idle_since[conn] = monotonic()
            self._by_origin.setdefault(conn.origin, []).append(conn)
        if self._is_over_limit():
            self.close_idle()

    def _is_over_limit(self) -> bool:
        return len(self._idle_since) > self._idle_limit

    def _remove(self, origin: Origin, position: int) -> GuardedConnection:
        connection = self._by_origin[origin].pop(position)
        del self._idle_since[connection]
        if not self._by_origin[origin]:
            del self._by_origin[origin]
        return connection
