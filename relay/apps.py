from typing import Any

from django.apps import AppConfig
from django.core.checks import register
from django.db import DEFAULT_DB_ALIAS, connection
from django.db.migrations.executor import MigrationExecutor
from django.db.models.signals import post_migrate, pre_migrate

from relay import checks


class RelayConfig(AppConfig):
    name = "relay"
    verbose_name = "Operations"

    def ready(self) -> None:
        from django_q.signals import post_spawn

        from relay.operations import cluster

        register(checks.alerts_have_a_mail_server, deploy=True)
        register(checks.addresses_are_guarded, deploy=True)
        pre_migrate.connect(_verify_database, sender=self)
        post_migrate.connect(_install, sender=self)
        # The first scheduled task is half a minute away.
        post_spawn.connect(cluster.beat)


def _verify_database(using: str, plan: list[Any], **_: Any) -> None:
    from relay.delivery.worker import schema

    if using == DEFAULT_DB_ALIAS and plan:
        schema.verify_before_migrating()


def _install(using: str, **_: Any) -> None:
    from relay.console.access import groups
    from relay.delivery.health import timeline
    from relay.operations import cluster

    executor = MigrationExecutor(connection)
    if using == DEFAULT_DB_ALIAS and not executor.migration_plan(executor.loader.graph.leaf_nodes()):
        groups.install()
        cluster.install_schedules()
        timeline.install()
