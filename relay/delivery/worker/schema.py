"""Checks that the relay's own database is one that this release can work on."""

import logging
import threading
from functools import cache
from math import inf
from time import monotonic, sleep

from django.apps import apps
from django.core.exceptions import ImproperlyConfigured
from django.db import DatabaseError, OperationalError, connection
from django.db.migrations.executor import MigrationExecutor
from django.db.migrations.loader import MigrationLoader
from django.db.migrations.recorder import MigrationRecorder

from relay.delivery import sql
from relay.delivery.worker import binary_log

logger = logging.getLogger(__name__)

_LAST_TABLE_SECONDS = 2
_MIGRATION_POLL_SECONDS = 0.2


class RestoreGuard:
    """Keeps a running worker's loops out of a database into which a dump is being loaded, table after table."""

    def __init__(self) -> None:
        self._thread = threading.local()
        self._incomplete_at = -inf

    def check(self) -> None:
        """Looks at the tables on each new connection, which follows any error, and while some are missing."""
        connection.ensure_connection()
        if self._incomplete_at == -inf and getattr(self._thread, "checked", None) is connection.connection:
            return
        if missing := _our_tables() - set(connection.introspection.table_names()):
            self._incomplete_at = monotonic()
        if missing or monotonic() - self._incomplete_at < _LAST_TABLE_SECONDS:
            raise OperationalError(
                "The database in DATABASE_URL lacks some of its tables, as during a restore. "
                "If the dump is of an older release, run `manage.py migrate`"
            )
        self._incomplete_at, self._thread.checked = -inf, connection.connection


def wait_for_migrations() -> None:
    """Waits while the tables are those of an older release, so that requests wait during an upgrade and do not fail."""
    try:
        executor = MigrationExecutor(connection)
        needed = executor.loader.graph.nodes.keys()
        if not executor.loader.applied_migrations or needed <= executor.loader.applied_migrations.keys():
            return
        logger.warning("The database in DATABASE_URL is older than this release. Waiting for `manage.py migrate`")
        while not needed <= executor.recorder.applied_migrations().keys():
            sleep(_MIGRATION_POLL_SECONDS)
    except DatabaseError as error:  # each request will report it for as long as it lasts
        logger.warning("%s", error)
    finally:
        connection.close()  # gunicorn forks after this


def verify() -> None:
    """Raises `ImproperlyConfigured` unless the tables are migrated to exactly this release, and can be written."""
    executor = MigrationExecutor(connection)
    if executor.loader.applied_migrations:
        refuse_newer()
    if missing := executor.migration_plan(executor.loader.graph.leaf_nodes()):
        _require_unicode_database()
        raise ImproperlyConfigured(
            f"The database in DATABASE_URL lacks migration {missing[0][0]} and its tables. Run `manage.py migrate`."
        )
    _require_unicode_tables()
    binary_log.require_writable("django_migrations", "name")


def verify_before_migrating() -> None:
    """MySQL cannot roll a migration back, so a database that would get wrong tables is refused before the first."""
    _require_unicode_database()
    MigrationRecorder(connection).ensure_schema()
    binary_log.require_writable("django_migrations", "name")


def refuse_newer() -> None:
    """Raises `ImproperlyConfigured` if a later release has migrated the database. Workers call it as they run."""
    known = _known_migrations()
    our_apps = {app for app, _ in known}
    applied = sql.select("SELECT app, name FROM django_migrations ORDER BY id")
    if unknown := [f"{app}.{name}" for app, name in applied if app in our_apps and (app, name) not in known]:
        raise ImproperlyConfigured(
            f"The database in DATABASE_URL is newer than this release: it has the unknown migration {unknown[0]}. "
            "Install the release that migrated it, and start again."
        )


@cache
def _known_migrations() -> set[tuple[str, str]]:
    """It is read once, because an upgrade replaces the files under a process that still runs the old code."""
    our_apps = {app.label for app in apps.get_app_configs() if app.name.partition(".")[0] == "relay"}
    return {(app, name) for app, name in MigrationLoader(None).disk_migrations if app in our_apps}


def _our_tables() -> set[str]:
    tables = (model._meta.db_table for model in apps.get_models() if model._meta.managed)
    return {table for table in tables if table.startswith("relay_")}


def _require_unicode_database() -> None:
    """A new table takes the database's character set."""
    if not sql.is_mysql():
        return
    ((name, charset),) = sql.select(
        "SELECT schema_name, default_character_set_name FROM information_schema.schemata WHERE schema_name = DATABASE()"
    )
    if charset != "utf8mb4":
        raise ImproperlyConfigured(
            f"The database in DATABASE_URL has the character set {charset}, which cannot hold all of Unicode. "
            f"Run ALTER DATABASE `{name}` CHARACTER SET utf8mb4; and then `manage.py migrate`."
        )


def _require_unicode_tables() -> None:
    if not sql.is_mysql():
        return
    narrow = sql.select(
        "SELECT DISTINCT table_name FROM information_schema.columns"
        " WHERE table_schema = DATABASE() AND character_set_name <> 'utf8mb4'"
    )
    if tables := sorted(_our_tables().intersection(table for (table,) in narrow)):
        raise ImproperlyConfigured(
            "The relay's tables in DATABASE_URL cannot hold all of Unicode. "
            f"Run ALTER TABLE name CONVERT TO CHARACTER SET utf8mb4; for each of these: {', '.join(tables)}."
        )
