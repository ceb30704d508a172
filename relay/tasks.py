"""What `manage.py qcluster` runs. Stored schedules name these functions, so a new name needs a migration."""

from django_q.tasks import async_task

from relay.operations import alerts, cluster, retention


def watch() -> None:
    """Records that the cluster runs, and sends the alerts that are due."""
    cluster.beat()
    alerts.check()


def remove_old() -> None:
    """Removes what retention no longer keeps, and queues itself again if its time runs out."""
    # The time is checked only after a step that removed something, or deliveries that must be kept could use it all.
    if not cluster.run_with_budget(filter(None, retention.steps())):
        async_task("relay.tasks.remove_old")
