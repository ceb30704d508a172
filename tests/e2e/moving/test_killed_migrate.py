"""`migrate` finishes when it is run again after a kill. `tests/release` does the same to the releases' data."""

import re
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest
from django.contrib.auth.models import Group
from django.contrib.contenttypes.models import ContentType
from django.core.management import call_command
from django.core.management.commands import migrate as djangos_migrate
from django.db import connection, migrations, models
from django.db.migrations.executor import MigrationExecutor
from django.db.migrations.state import ProjectState

from relayproject.mysql import resumable
from tests.support.killed_migrate import Killed, migrate_with_kills
from tests.support.waiting import wait_until

pytestmark = [pytest.mark.e2e, pytest.mark.mysql, pytest.mark.own_database]


@pytest.fixture
def fresh(site, db, monkeypatch):
    """Points this process at an empty database."""
    site.server.run("CREATE DATABASE fresh")
    connection.close()
    monkeypatch.setitem(connection.settings_dict, "NAME", "fresh")
    with closing(connection):
        yield
    ContentType.objects.clear_cache()
    site.server.run("DROP DATABASE fresh")


def schema(server, database):
    """Maps each table to the lines of its definition."""
    with server.connect(database) as session:
        cursor, tables = session.cursor(), {}
        cursor.execute("SHOW TABLES")
        for (table,) in cursor.fetchall():
            cursor.execute(f"SHOW CREATE TABLE {table}")
            # A foreign key is named after what its table is called at that moment.
            tables[table] = sorted(re.sub(r" AUTO_INCREMENT=\d+|,|trial_\w+_fk_", "", cursor.fetchone()[1]).split("\n"))
        return tables


def group_sizes():
    return dict(Group.objects.annotate(size=models.Count("permissions")).values_list("name", "size"))


def test_an_installation_that_is_killed_again_and_again_ends_like_any_other(site, db, request):
    groups = group_sizes()
    request.getfixturevalue("fresh")
    assert migrate_with_kills(most_writes=250) > 2
    assert (schema(site.server, "fresh"), group_sizes()) == (schema(site.server, "relay"), groups)


def test_a_migration_that_djangos_own_command_left_half_done(site, fresh):
    def kill(execute, statement, *arguments):
        result = execute(statement, *arguments)
        if "FOREIGN KEY (`permission_id`)" in statement:
            raise Killed
        return result

    with pytest.raises(Killed), connection.execute_wrapper(kill):
        call_command(djangos_migrate.Command(), "auth", verbosity=0)
    call_command("migrate", "auth", verbosity=0)
    assert schema(site.server, "fresh").items() <= schema(site.server, "relay").items()


def every_kind_of_operation():
    key = ("id", models.AutoField(primary_key=True))
    migration = migrations.Migration("0001_all", "trial")
    migration.operations = [
        migrations.CreateModel("Parent", [key, ("count", models.PositiveIntegerField())]),
        migrations.CreateModel("Child", [key, ("parent", models.ForeignKey("trial.Parent", models.CASCADE))]),
        migrations.RunSQL(["INSERT INTO trial_parent VALUES (1, 0)", "UPDATE trial_parent SET count = count + 1"]),
        migrations.AddField("Child", "name", models.CharField(max_length=9, default="5%", unique=True)),
        migrations.AlterUniqueTogether("Child", {("parent", "name")}),
        migrations.AlterUniqueTogether("Child", set()),
        migrations.AlterField("Child", "parent", models.ForeignKey("trial.Parent", models.CASCADE, null=True)),
        migrations.RenameField("Child", "name", "label"),
        migrations.RunPython(lambda apps, _: apps.get_model("trial.Parent").objects.create(id=2, count=0)),
        migrations.AddIndex("Parent", models.Index(fields=["count"], name="old")),
        migrations.RenameIndex("Parent", "new", "old"),
        migrations.AddConstraint("Parent", models.CheckConstraint(condition=models.Q(count__lt=9), name="small")),
        migrations.RemoveConstraint("Parent", "small"),
        migrations.AlterModelTable("Child", "trial_renamed"),
        migrations.SeparateDatabaseAndState([migrations.RemoveField("Child", "label")]),
    ]
    return migration


def test_every_kind_of_operation_killed_after_each_of_its_statements(site, fresh):
    def apply(migration):
        executor.apply_migration(ProjectState(), migration)

    def kill(execute, statement, params, *arguments):
        result = execute(statement, params, *arguments)
        if re.match("[A-Z ]+ .*trial_", statement) and statement not in seen and not statement.startswith("SELECT"):
            seen.add(statement)
            raise Killed
        return result

    executor, seen = MigrationExecutor(connection), set()
    apply(every_kind_of_operation())
    expected = schema(site.server, "fresh")
    site.server.run("DROP TABLE fresh.trial_renamed, fresh.trial_parent", "DELETE FROM fresh.django_migrations")
    while not executor.recorder.applied_migrations():
        try:
            with resumable.session(connection, print), connection.execute_wrapper(kill):
                resumable.prepare(migration := every_kind_of_operation(), connection)
                apply(migration)
        except Killed:
            continue
    assert len(seen) > 18
    assert schema(site.server, "fresh") == expected
    assert site.server.run("SELECT id, count FROM fresh.trial_parent ORDER BY id") == [(1, 1), (2, 0)]


def test_during_an_upgrade_the_web_process_waits_for_migrate(db, relay, web):
    recorder = MigrationExecutor(connection).recorder
    recorder.record_unapplied("sessions", "0001_initial")
    with ThreadPoolExecutor() as threads:
        started = threads.submit(web.start)
        wait_until(lambda: "Waiting for `manage.py migrate`" in relay.log)
        assert not started.done()
        recorder.record_applied("sessions", "0001_initial")
        started.result()
