from typing import Any

from django.core.management.commands import migrate
from django.db import connections

from relayproject.mysql import resumable


class Command(migrate.Command):
    help = "Updates the relay's own tables. If it is interrupted, run it again: it goes on from where it stood."

    def handle(self, *args: Any, **options: Any) -> None:
        self._connection = connections[options["database"]]
        if self._connection.vendor != "mysql" or options["plan"] or options["check_unapplied"]:
            super().handle(*args, **options)
            return
        with resumable.session(self._connection, self.stdout.write):
            super().handle(*args, **options)

    def migration_progress_callback(self, action: str, migration: Any = None, fake: bool = False) -> None:
        super().migration_progress_callback(action, migration, fake)
        if action == "apply_start" and not fake and self._connection.vendor == "mysql":  # SQLite rolls back by itself
            resumable.prepare(migration, self._connection)
