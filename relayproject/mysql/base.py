"""Django's MySQL backend, made to suit tables that other programs write, on servers that may be old or down."""

from functools import partial
from typing import Any

from django.core.exceptions import ImproperlyConfigured
from django.db import DEFAULT_DB_ALIAS, NotSupportedError, OperationalError
from django.db.backends.mysql import base, features
from django.utils.functional import cached_property
from MySQLdb.constants import FIELD_TYPE, FLAG

# MySQL stores halves of surrogate pairs, which Python refuses to decode. One such row would fail a whole query.
_TEXT = ((FLAG.BINARY, bytes), (None, partial(str, encoding="utf-8", errors="replace")))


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

    def get_new_connection(self, conn_params: Any) -> Any:
        try:
            connection = super().get_new_connection(conn_params)
        except self.Database.OperationalError as error:
            raise OperationalError(
                f"The database in {self.settings_dict['SETTING']} cannot be reached: {error.args[-1]}. "
                "Check that setting, and that the server is running."
            ) from None
        connection.converter |= dict.fromkeys((FIELD_TYPE.STRING, FIELD_TYPE.VAR_STRING, FIELD_TYPE.BLOB), _TEXT)
        return connection

    def init_connection_state(self) -> None:
        super().init_connection_state()
        if self.alias != DEFAULT_DB_ALIAS:
            # While a statement waits for one of the host's rows it holds others, so it gives up early.
            with self.cursor() as cursor:
                cursor.execute("SET SESSION innodb_lock_wait_timeout = 1")

    def check_database_version_supported(self) -> None:
        try:
            super().check_database_version_supported()
        except NotSupportedError as error:
            raise ImproperlyConfigured(f"{self.settings_dict['SETTING']} needs a newer server: {error}") from None
