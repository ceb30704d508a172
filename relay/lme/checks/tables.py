"""Checks the host's tables, columns, indexes and grants."""

from collections.abc import Iterator

from django.core.exceptions import ImproperlyConfigured
from django.db import DatabaseError, connections

from relay.delivery import sql
from relay.delivery.integration.findings import Finding, failure, ok, warning
from relay.delivery.worker import binary_log
from relay.lme.checks.definitions import DEFINITIONS
from relay.lme.checks.requirements import Requirement
from relay.lme.host import schema


def columns(required: Requirement) -> list[Finding]:
    """Returns a failure for a missing table, or for each missing column, with the SQL that fixes it."""
    try:
        schema.require_column(required.model, "id")
    except ImproperlyConfigured as error:
        return [
            failure(
                str(error), grant(required) if isinstance(error, schema.MayNotRead) else _create_statement(required)
            )
        ]
    found = []
    for column, (setting, definition) in {**_model_columns(required), **required.named_columns}.items():
        try:
            schema.require_column(required.model, column, setting)
        except ImproperlyConfigured as error:
            add = f"ALTER TABLE {required.full_name} ADD COLUMN `{column}` {definition.upper()};"
            found.append(failure(str(error), grant(required) if isinstance(error, schema.MayNotRead) else add))
    return found


def access(required: Requirement) -> list[Finding]:
    """Checks the index and the grants of a table that has all its columns."""
    if required.updates:
        binary_log.require_writable(required.table, required.updates[0], required.alias)
    found = [*_index(required), *_writes(required)]
    return found or [ok(f"{required.table} has the columns, index and grants that the relay needs.")]


def grant(required: Requirement) -> str:
    """Returns the GRANT statement that gives the current account all that it needs on the table."""
    ((account,),) = sql.select("SELECT CURRENT_USER()", using=required.alias)
    user, _, host = account.rpartition("@")
    update = [f"UPDATE ({', '.join(f'`{column}`' for column in required.updates)})"] if required.updates else []
    return f"GRANT {', '.join(['SELECT', *required.privileges, *update])} ON {required.full_name} TO '{user}'@'{host}';"


def _model_columns(required: Requirement) -> dict[str, tuple[str, str]]:
    """Returns the columns of the model's fields, in the form of `Requirement.named_columns`."""
    connection, found = connections[required.alias], {}
    for field in required.model._meta.fields:
        constraint = "NOT NULL DEFAULT 0" if field.has_default() else "NULL"
        found[str(field.column)] = "", f"{field.db_type(connection)} {constraint}"
    return found


def _create_statement(required: Requirement) -> str:
    if required.table not in DEFINITIONS or not sql.is_mysql(required.alias):
        return ""
    options = "DEFAULT CHARSET = utf8mb4 COLLATE = utf8mb4_unicode_ci"
    return f"CREATE TABLE {required.full_name} ({DEFINITIONS[required.table]}) {options};"


def _index(required: Requirement) -> Iterator[Finding]:
    connection, wanted = connections[required.alias], [column.lower() for column in required.index]
    with connection.cursor() as cursor:
        constraints = connection.introspection.get_constraints(cursor, required.table).values()
    indexes = [[str(name).lower() for name in it["columns"]] for it in constraints if it["index"] or it["unique"]]
    if wanted and not any(columns[: len(wanted)] == wanted for columns in indexes):
        listed = ", ".join(f"`{column}`" for column in required.index)
        yield warning(
            f"{required.table} has no index that starts with {', '.join(required.index)}, "
            "so each search reads all of it.",
            f"CREATE INDEX `idx_{required.table}_{required.index[0]}` ON {required.full_name} ({listed});",
        )


def _writes(required: Requirement) -> Iterator[Finding]:
    """Checks the grants for writing. EXPLAIN needs the same grants as its statement, and writes nothing."""
    if not sql.is_mysql(required.alias):
        return
    table = required.table
    whole_rows = {"INSERT": f"INSERT INTO {table} (id) VALUES (0)", "DELETE": f"DELETE FROM {table} WHERE id = 0"}
    statements = {f"UPDATE ({name})": f"UPDATE {table} SET `{name}` = 0 WHERE id = 0" for name in required.updates}
    statements |= {privilege: whole_rows[privilege] for privilege in required.privileges}
    denied = []
    for privilege, statement in statements.items():
        try:
            sql.select(f"EXPLAIN {statement}", using=required.alias)
        except DatabaseError as error:
            if not sql.is_denied(error):
                raise
            denied.append(privilege)
    if denied:
        yield failure(f"The account lacks {', '.join(denied)} on {required.table}.", grant(required))
