"""Sets up and keeps alive the database connections of a worker's long-lived threads."""

import logging
from functools import cache
from typing import Any

from django.db import DEFAULT_DB_ALIAS, connections
from django.db.backends.base.base import BaseDatabaseWrapper
from django.db.backends.signals import connection_created

logger = logging.getLogger(__name__)

PING_SECONDS = 2
_IDLE_SECONDS = 10


def set_up() -> None:
    """Limits the waits of every connection that this process opens from now on."""
    connection_created.connect(_limit_waits)


def keep_alive() -> None:
    """Drops those of this thread's connections whose server is gone, silent or read-only."""
    for connection in connections.all(initialized_only=True):
        if connection.connection is not None and not connection.is_usable():
            connection.close()


def limit_idle_time(connection: BaseDatabaseWrapper) -> str:
    """Has the server end this session when it is idle, which frees the locks of a worker that froze in a transaction.

    Returns a warning if the limit did not take effect: a pooling proxy may answer OK and not pass it on.
    """
    with connection.cursor() as cursor:
        cursor.execute(f"SET SESSION wait_timeout = {_IDLE_SECONDS}")
        cursor.execute("SELECT @@SESSION.wait_timeout")
        seconds = int(cursor.fetchone()[0])
    if seconds <= _IDLE_SECONDS:
        return ""
    return (
        f"The database in {connection.settings_dict['SETTING']} kept wait_timeout at {seconds} s when the relay set "
        f"it to {_IDLE_SECONDS}, as happens behind a pooling proxy. A frozen worker could hold its locks that long. "
        "Connect to the server directly, or have the proxy end idle transactions."
    )


def _limit_waits(connection: BaseDatabaseWrapper, **_: Any) -> None:
    if connection.vendor != "mysql":
        return
    if problem := limit_idle_time(connection):
        _warn_once(problem)
    if connection.alias == DEFAULT_DB_ALIAS:  # The backend gives the host's connections a shorter wait.
        with connection.cursor() as cursor:
            cursor.execute("SET SESSION innodb_lock_wait_timeout = 5")


@cache
def _warn_once(problem: str) -> None:
    logger.warning(problem)
