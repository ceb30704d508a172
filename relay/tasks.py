"""What `manage.py qcluster` runs. Tasks are given ids only, since django-q2 stores their arguments as pickles."""

from django_q.tasks import async_task

from relay.delivery.replays import replay_jobs
from relay.endpoints import housekeeping
from relay.operations import alerts, cluster, retention


def watch() -> None:
    """Records that the cluster runs, and sends the alerts that are due."""
    cluster.beat()
    alerts.check()


def tend_endpoints() -> None:
    """Runs the endpoints' housekeeping. Stored schedules name these functions, so their names cannot change."""
    housekeeping.every_minute()


def remove_old() -> None:
    """Removes what retention no longer keeps, and queues itself again if its time runs out."""
    # The time is checked only after a step that removed something, or deliveries that must be kept could use it all.
    if not cluster.run_with_budget(filter(None, retention.steps())):
        async_task("relay.tasks.remove_old")


def replay(job: int) -> None:
    """Moves a replay job on for as long as one task may run. Workers do the rest, and need no task to start."""
    cluster.run_with_budget(replay_jobs.steps(job))
