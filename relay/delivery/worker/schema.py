"""Whether the relay's own database is fit to start on."""

from django.core.exceptions import ImproperlyConfigured
from django.db import connection
from django.db.migrations.executor import MigrationExecutor

from relay.delivery import sql


def verify() -> None:
    executor = MigrationExecutor(connection)
    if missing := executor.migration_plan(executor.loader.graph.leaf_nodes()):
        raise ImproperlyConfigured(
            f"The database in DATABASE_URL lacks migration {missing[0][0]} and its tables. Run `manage.py migrate`."
        )
    if sql.is_mysql() and sql.select(
        "SELECT 1 FROM information_schema.columns WHERE table_schema = DATABASE()"
        " AND table_name = 'relay_delivery' AND character_set_name <> 'utf8mb4'"
    ):
        raise ImproperlyConfigured(
            "The relay's tables in DATABASE_URL cannot hold all of Unicode. "
            "Create that database with CHARACTER SET utf8mb4, then run `manage.py migrate`."
        )
