"""Django's MySQL backend, adapted to tables that other programs write, and servers that others configure and move."""

from datetime import datetime
from functools import partial
from typing import Any

from django.core.exceptions import ImproperlyConfigured
from django.db import DEFAULT_DB_ALIAS, Error, NotSupportedError, OperationalError
from django.db.backends.mysql import base, features
from django.utils.functional import cached_property
from MySQLdb.constants import CR, ER, FIELD_TYPE, FLAG

from relay.delivery.health.database_faults import READ_ONLY, UNREACHABLE, DatabaseFault
from relayproject.mysql.driver import Connection
from relayproject.mysql.schema import DatabaseSchemaEditor

# MySQL stores halves of surrogate pairs, which Python refuses to decode. One such row would fail a whole query.
_TEXT = ((FLAG.BINARY, bytes), (None, partial(str, encoding="utf-8", errors="replace")))
_MODES_THAT_NEED_TLS = ("REQUIRED", "VERIFY_CA", "VERIFY_IDENTITY")


def _read_datetime(text: str) -> datetime | None:
    """Does what mysqlclient does, in a tenth of the time."""
    try:
        return datetime.fromisoformat(text)
    except ValueError:  # a zero date
        return None


class ConnectionRefused(ImproperlyConfigured, OperationalError):
    """The connection is not what its URL asks for. A worker stops, and a page shows the database as unreachable."""


class DatabaseFeatures(features.DatabaseFeatures):
    @cached_property
    def minimum_database_version(self) -> tuple[int, ...]:  # type: ignore[override]
        own = self.connection.alias == DEFAULT_DB_ALIAS
        if self.connection.mysql_is_mariadb:
            return (10, 5) if own else (10, 2)
        return (8, 0, 11) if own else (5, 7)

    @cached_property
    def has_select_for_update_skip_locked(self) -> bool:  # type: ignore[override]
        mariadb = self.connection.mysql_is_mariadb
        return self.connection.get_database_version() >= ((10, 6) if mariadb else (8,))


class DatabaseWrapper(base.DatabaseWrapper):
    features_class = DatabaseFeatures
    SchemaEditorClass = DatabaseSchemaEditor

    def get_new_connection(self, conn_params: Any) -> Any:
        try:
            connection = self._open(conn_params)
        except self.Database.OperationalError as error:
            detail = f"{error.args[-1]}. Check that setting, and that the server is running."
            raise DatabaseFault(UNREACHABLE, self.settings_dict["SETTING"], detail) from None
        connection.converter |= dict.fromkeys((FIELD_TYPE.STRING, FIELD_TYPE.VAR_STRING, FIELD_TYPE.BLOB), _TEXT)
        connection.converter[FIELD_TYPE.DATETIME] = _read_datetime
        try:
            self._require_tls(connection, conn_params.get("ssl_mode"))
            self._require_primary(connection)
            self._set_time_zone(connection)
        except Exception:
            connection.close()
            raise
        return connection

    def init_connection_state(self) -> None:
        super().init_connection_state()
        # These three guard people against mistakes at a prompt. They would refuse our statements, or cut their results.
        assignments = ["sql_safe_updates = 0", "sql_big_selects = 1", f"sql_select_limit = {2**64 - 1}"]
        if self.alias != DEFAULT_DB_ALIAS:
            # While a statement waits for one of the host's rows it holds others, so it gives up early.
            assignments.append("innodb_lock_wait_timeout = 1")
        with self.cursor() as cursor:
            cursor.execute(f"SET SESSION {', '.join(assignments)}")

    def is_usable(self) -> bool:
        """Runs before a request's first query, and every few seconds in a worker.

        After a switchover the old primary keeps its connections and answers pings, so this asks if it takes writes.
        """
        if self.connection.is_distrusted:
            return False
        try:
            self.connection.read_state()
        except (Error, self.Database.Error):
            return False
        if self.connection.is_read_only and not self.settings_dict.get("MAY_BE_REPLICA"):
            self.connection.distrust()
        # Even where a replica will do, this one may be a former primary. A new connection follows the address.
        return not self.connection.is_read_only

    def close_if_health_check_failed(self) -> None:
        """Django calls this before each statement."""
        if self.connection is not None and self.autocommit and self.connection.is_distrusted:
            self.close()
        super().close_if_health_check_failed()

    def check_database_version_supported(self) -> None:
        try:
            super().check_database_version_supported()
        except NotSupportedError as error:
            raise ImproperlyConfigured(f"{self.settings_dict['SETTING']} needs a newer server: {error}") from None

    def _open(self, params: dict[str, Any]) -> Connection:
        """Connects. For PREFERRED it tries TLS first, since MariaDB's client library would never use it."""
        if params.get("ssl_mode") == "PREFERRED":
            try:
                return Connection(self.settings_dict["SETTING"], **params | {"ssl_mode": "REQUIRED"})
            except self.Database.OperationalError as error:
                if error.args[0] != CR.SSL_CONNECTION_ERROR:
                    raise
        return Connection(self.settings_dict["SETTING"], **params)

    def _require_primary(self, connection: Connection) -> None:
        """Refuses a read-only server, whose data may be old. An account that could write there is refused too."""
        connection.read_state()
        if connection.is_read_only and not self.settings_dict.get("MAY_BE_REPLICA"):
            detail = "it is a replica, or a switchover is under way. That setting must lead to the primary."
            raise DatabaseFault(READ_ONLY, self.settings_dict["SETTING"], detail)

    def _require_tls(self, connection: Any, mode: str | None) -> None:
        """Refuses plain text in a mode that promises TLS. With REQUIRED, MariaDB's client library would allow it."""
        if mode not in _MODES_THAT_NEED_TLS or "UNIX socket" in connection.get_host_info():
            return
        with connection.cursor() as cursor:
            cursor.execute("SHOW SESSION STATUS LIKE 'Ssl_cipher'")
            encrypted = any(cipher for _, cipher in cursor.fetchall())
        if not encrypted:
            raise ConnectionRefused(
                f"{self.settings_dict['SETTING']} has ssl_mode={mode}, but the connection is not encrypted. "
                "Switch TLS on at the server, or set ssl_mode=PREFERRED to allow plain text."
            )

    def _set_time_zone(self, connection: Any) -> None:
        """Sets the time zone that the URL names. The server converts TIMESTAMP columns to the session's zone."""
        if not (zone := self.settings_dict.get("SESSION_TIME_ZONE")):
            return
        try:
            with connection.cursor() as cursor:
                cursor.execute("SET SESSION time_zone = %s", [zone])
        except self.Database.OperationalError as error:
            if error.args[0] != ER.UNKNOWN_TIME_ZONE:
                raise
            raise ConnectionRefused(
                f"{self.settings_dict['SETTING']} has time_zone={zone}, which its server does not know. "
                "Set it to an offset, like time_zone=+09:00."
            ) from None
