"""A schema editor that can list its statements beforehand, and never leaves a table without a primary key.

Managed servers often refuse such a table (`sql_require_primary_key`, or `innodb_force_primary_key` on MariaDB), and an
ordinary account cannot switch that off. A migration of django-q2 drops a key column and then adds another.
"""

from collections.abc import Callable
from typing import Any

from django.db.backends.mysql import schema


class DatabaseSchemaEditor(schema.DatabaseSchemaEditor):
    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self._keys_to_drop: dict[str, str] = {}
        """Maps a table to its key column that a migration has removed."""
        self._listed: list[str] | None = None

    def statements_of(self, change: Callable[[], None]) -> list[str]:
        """Returns the statements that `change` asks this editor for, and runs none of them."""
        self._listed = []
        try:
            change()
            return self._listed
        finally:
            self._listed = None

    def execute(self, sql: Any, params: Any = ()) -> None:
        if self._listed is None:
            super().execute(sql, params)
            return
        with self.connection.cursor() as cursor:
            self._listed.append(cursor.mogrify(str(sql), params))

    def run_deferred_sql(self) -> None:
        """Runs what Django would leave for the end of the migration, such as the indexes of a new table."""
        while self.deferred_sql:
            self.execute(self.deferred_sql.pop(0), None)

    def remove_field(self, model: Any, field: Any) -> None:
        """Leaves a key column in place until the next one is added, or else until the migration ends."""
        if field.primary_key and field.column and not field.remote_field:
            self._keys_to_drop[model._meta.db_table] = field.column
        else:
            super().remove_field(model, field)

    def add_field(self, model: Any, field: Any) -> None:
        """Drops the old key column in the statement that adds the new one."""
        if field.primary_key and (old_key := self._keys_to_drop.pop(model._meta.db_table, None)):
            drop = f"DROP PRIMARY KEY, DROP COLUMN {self.quote_name(old_key)}"
            self.sql_create_column = f"ALTER TABLE %(table)s {drop}, ADD COLUMN %(column)s %(definition)s"
        super().add_field(model, field)
        self.sql_create_column = type(self).sql_create_column

    def __exit__(self, exc_type: Any, exc_value: Any, traceback: Any) -> None:
        for table, column in self._keys_to_drop.items():
            names = {"table": self.quote_name(table), "column": self.quote_name(column)}
            self.deferred_sql.append(self.sql_delete_column % names)
        super().__exit__(exc_type, exc_value, traceback)
