"""mysqlclient's connection, taught to notice that its server is no longer the one to use."""

import select
from math import inf
from time import monotonic
from typing import Any, NoReturn

import MySQLdb
from MySQLdb import connections

from relay.delivery.health.database_faults import (
    FULL,
    NOT_READY,
    READ_ONLY,
    UNREACHABLE,
    DatabaseFault,
    StatementTooLarge,
)

# `super_read_only` switches `read_only` on too. Aurora's readers set only `innodb_read_only`.
_STATE_QUERY = b"SELECT @@read_only, @@innodb_read_only, @@max_allowed_packet"
_CAUSES = {
    **dict.fromkeys((1053, 1927, 2006, 2013, 2026, 2055, 4031), UNREACHABLE),  # shut down, killed, silent or idle
    **dict.fromkeys((1036, 1290, 1836, 1874), READ_ONLY),
    **dict.fromkeys((1021, 1114), FULL),
    1047: NOT_READY,  # a Galera node that is cut off from its cluster
}
_NO_SPACE = "No space left on device"  # it comes under many codes
_PACKET_TOO_LARGE, _PACKET_OVERHEAD = 1153, 16

_distrusted_at: dict[tuple[Any, Any], float] = {}
"""For each address, when a connection of this process last found the server there gone or read-only."""


class Connection(connections.Connection):
    def __init__(self, setting: str, **params: Any) -> None:
        self._setting, self._address = setting, (params.get("host"), params.get("port"))
        self._answer_seconds = params["connect_timeout"]
        self.max_packet: float = inf
        self.is_read_only = False
        self._may_have_more_results = False
        super().__init__(**params)
        self._opened_at = monotonic()

    @property
    def is_distrusted(self) -> bool:
        """Whether the address may lead to another server by now. Every thread would otherwise wait to find that out."""
        return self._opened_at <= _distrusted_at.get(self._address, -inf)

    def distrust(self) -> None:
        if not self.is_distrusted:  # or a late failure would discard the connections that have replaced this one
            _distrusted_at[self._address] = monotonic()

    def read_state(self) -> None:
        """Asks whether the server takes writes. A server that is silent gets only as long as it gets to connect."""
        try:
            self.send_query(_STATE_QUERY)
            answer = select.poll()
            answer.register(self.fileno(), select.POLLIN)
            if not answer.poll(self._answer_seconds * 1000):
                raise MySQLdb.OperationalError(2013, f"No answer within {self._answer_seconds} s")
            self.read_query_result()
            ((*switches, packet),) = self.store_result().fetch_row()
        except MySQLdb.Error as error:
            self._raise_with_cause(error)
        self.is_read_only, self.max_packet = any(switch not in (0, "OFF") for switch in switches), int(packet)

    def query(self, query: Any) -> None:
        # The server would drop the connection, which looks like an outage. The statement would be repeated for ever.
        if len(query) > self.max_packet - _PACKET_OVERHEAD:
            raise StatementTooLarge(
                _PACKET_TOO_LARGE,
                f"A statement has {len(query):,} bytes, and the server in {self._setting} has "
                f"max_allowed_packet={self.max_packet}",
            )
        self._may_have_more_results = isinstance(query, str) or b";" in query
        try:
            super().query(query)
        except MySQLdb.Error as error:
            self._raise_with_cause(error)

    def next_result(self) -> int:
        """Looks only after several statements. mysqlclient asks twice, and lets other threads run each time."""
        return int(super().next_result()) if self._may_have_more_results else -1

    def commit(self) -> None:
        try:
            super().commit()
        except MySQLdb.Error as error:
            self._raise_with_cause(error)

    def _raise_with_cause(self, error: MySQLdb.Error) -> NoReturn:
        code, detail = error.args[0], str(error.args[-1])
        cause = _CAUSES.get(code) or (FULL if _NO_SPACE in detail else None)
        if cause is None:
            raise error
        if cause != FULL:
            self.distrust()
        raise DatabaseFault(cause, self._setting, detail, code) from None
