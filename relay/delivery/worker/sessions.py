"""Database connections as long-lived threads need them."""

from typing import Any

from django.db import DEFAULT_DB_ALIAS, connections
from django.db.backends.base.base import BaseDatabaseWrapper
from django.db.backends.signals import connection_created

PING_SECONDS = 2


def set_up() -> None:
    for alias in connections:
        if connections[alias].vendor == "mysql":
            options = connections.settings[alias]["OPTIONS"]
            options.setdefault("read_timeout", 30)
            options.setdefault("write_timeout", 30)
    connection_created.connect(_limit_waits)


def keep_alive() -> None:
    """Pings this thread's connections and drops the dead ones."""
    for connection in connections.all(initialized_only=True):
        if connection.connection is not None and not connection.is_usable():
            connection.close()


def _limit_waits(connection: BaseDatabaseWrapper, **_: Any) -> None:
    if connection.vendor != "mysql":
        return
    with connection.cursor() as cursor:
        # The server ends a silent session, which frees the locks of a worker that froze in a transaction.
        cursor.execute("SET SESSION wait_timeout = 10")
        if connection.alias == DEFAULT_DB_ALIAS:  # The backend gives the host's connections a shorter wait.
            cursor.execute("SET SESSION innodb_lock_wait_timeout = 5")
