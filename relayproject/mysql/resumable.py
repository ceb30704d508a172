"""Lets `migrate` finish after it was killed at any point, although MySQL cannot roll back a change of schema.

An operation's statements are written to a journal before the first one runs, and are struck off one by one. The next
run skips finished operations, and runs what the journal still lists. The statement that was running at the kill may
have taken effect, so an error which says that its work is done already is no error.
"""

import json
import logging
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, nullcontext, suppress
from itertools import count
from typing import Any

from django.db import DatabaseError, NotSupportedError, migrations, transaction
from django.db.migrations.operations.base import Operation
from django.db.migrations.state import ProjectState

from relay.delivery import sql

logger = logging.getLogger(__name__)

_TABLE = "relay_migration_journal"
_LOCK = "SHA1(CONCAT(DATABASE(), ' migrate'))"
_LONGEST_STATEMENT_SECONDS = 24 * 3600

# For each kind of statement, the errors by which MySQL or MariaDB say that it has been run before.
_ALREADY_DONE = {
    r"CREATE TABLE": (1050,),
    r"DROP TABLE": (1051,),
    r"RENAME TABLE": (1017, 1050, 1146),
    r"CREATE (UNIQUE )?INDEX|ALTER TABLE .* ADD ": (1022, 1060, 1061, 1068, 1826, 3822),
    r"DROP INDEX|ALTER TABLE .* DROP ": (1091, 3821, 3940),
    r"ALTER TABLE .* (RENAME|CHANGE) ": (1054, 1176),
}
_FOREIGN_KEY_EXISTS = "errno: 121"  # MariaDB reports it under a general code


@contextmanager
def session(connection: Any, say: Callable[[str], None]) -> Iterator[None]:
    """Runs `migrate` alone, on a connection whose statements may take long."""
    options = connection.settings_dict["OPTIONS"]
    connection.close()
    connection.settings_dict["OPTIONS"] = options | {"read_timeout": _LONGEST_STATEMENT_SECONDS}
    try:
        _wait_for_other_runs(connection.alias, say)
        with connection.execute_wrapper(_skip_if_already_done):
            yield
        _remove_journal(connection)
    finally:
        connection.settings_dict["OPTIONS"] = options
        connection.close()  # this frees the lock


def prepare(migration: migrations.Migration, connection: Any) -> None:
    """Makes the operations of a migration that is about to be applied keep the journal."""
    journal, numbers = _Journal(str(migration), connection.alias), count(1)

    def wrap(operation: Operation) -> Operation:
        if isinstance(operation, migrations.SeparateDatabaseAndState):
            in_database = [wrap(each) for each in operation.database_operations]
            return migrations.SeparateDatabaseAndState(in_database, operation.state_operations)
        is_atomic = migration.atomic if operation.atomic is None else operation.atomic
        return _Step(operation, next(numbers), journal, is_atomic)

    migration.operations = [wrap(operation) for operation in migration.operations]  # type: ignore[misc]


class _Journal:
    """How far one migration has come: the last operation that was begun, and its statements that are still to run."""

    def __init__(self, migration: str, using: str) -> None:
        self._migration, self._using = migration, using
        columns = "migration varchar(190) PRIMARY KEY, operation integer NOT NULL, statements longtext NOT NULL"
        sql.execute(f"CREATE TABLE IF NOT EXISTS {_TABLE} ({columns})", using=using)
        found = sql.select(f"SELECT operation, statements FROM {_TABLE} WHERE migration = %s", [migration], using)
        self.operation: int = found[0][0] if found else 0
        self.statements: Sequence[str] = json.loads(found[0][1]) if found else []

    def write(self, operation: int, statements: Sequence[str] = ()) -> None:
        row = [self._migration, operation, json.dumps(statements)]
        sql.execute(f"REPLACE INTO {_TABLE} VALUES (%s, %s, %s)", row, self._using)
        self.operation, self.statements = operation, statements

    def run_statements(self, connection: Any) -> None:
        while self.statements:
            # A change of schema commits by itself. A change of rows commits with its line in the journal.
            with transaction.atomic(self._using), connection.cursor() as cursor:
                cursor.execute(self.statements[0])
                self.write(self.operation, self.statements[1:])


class _Step(Operation):
    """An operation that runs only as far as the journal says that it has not."""

    def __init__(self, operation: Operation, number: int, journal: _Journal, is_atomic: bool) -> None:
        self._operation, self._number, self._journal, self._is_atomic = operation, number, journal, is_atomic

    def state_forwards(self, app_label: str, state: ProjectState) -> None:
        self._operation.state_forwards(app_label, state)

    def database_forwards(self, app_label: str, editor: Any, before: ProjectState, after: ProjectState) -> None:
        def run() -> None:
            self._operation.database_forwards(app_label, editor, before, after)
            editor.run_deferred_sql()

        if self._number > self._journal.operation:
            if self._runs_own_code():
                with transaction.atomic(editor.connection.alias) if self._is_atomic else nullcontext():
                    run()
                    self._journal.write(self._number)
            elif statements := editor.statements_of(run):
                self._journal.write(self._number, statements)
        if self._number == self._journal.operation:
            self._journal.run_statements(editor.connection)

    def _runs_own_code(self) -> bool:
        """Whether its statements cannot be known beforehand. If it was interrupted, it runs again from its start."""
        is_djangos = type(self._operation).__module__.startswith("django.")
        return isinstance(self._operation, migrations.RunPython) or not is_djangos


def _wait_for_other_runs(using: str, say: Callable[[str], None]) -> None:
    """The server goes on with the statement of a killed run, and keeps that run's lock until the statement ends."""
    with suppress(NotSupportedError):  # some versions of Galera have no named locks, but order all changes of schema
        while not sql.select(f"SELECT GET_LOCK({_LOCK}, 10)", using=using)[0][0]:
            say("Waiting for another `migrate`, or for the last statement of one that was killed.")


def _skip_if_already_done(execute: Callable[..., Any], statement: Any, *arguments: Any) -> Any:
    try:
        return execute(statement, *arguments)
    except DatabaseError as error:
        if not isinstance(statement, str) or not _says_already_done(statement, error):
            raise
        logger.warning("Taken as done by an earlier run: %s (%s)", statement[:120], error.args[-1])
        return 0


def _says_already_done(statement: str, error: DatabaseError) -> bool:
    kinds = [kind for kind in _ALREADY_DONE if re.match(kind, statement.lstrip(), re.DOTALL | re.IGNORECASE)]
    return any(error.args[0] in _ALREADY_DONE[kind] or _FOREIGN_KEY_EXISTS in str(error) for kind in kinds)


def _remove_journal(connection: Any) -> None:
    """Removes what the journal says of applied migrations, and the table if no other is half done."""
    if _TABLE not in connection.introspection.table_names():
        return
    applied = "SELECT CONCAT(app, '.', name) FROM django_migrations"
    sql.execute(f"DELETE FROM {_TABLE} WHERE CAST(migration AS BINARY) IN ({applied})", using=connection.alias)
    if not sql.select(f"SELECT 1 FROM {_TABLE}", using=connection.alias):
        sql.execute(f"DROP TABLE {_TABLE}", using=connection.alias)
