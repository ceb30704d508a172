import json
from argparse import ArgumentParser
from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

from django.core.serializers.json import DjangoJSONEncoder

from relay.delivery import clock
from relay.delivery.worker import schema
from relay.management.base import RelayCommand
from relay.operations.formatting import age
from relay.operations.monitoring import last_day, status
from relay.operations.monitoring.backlog import Backlog

_WORKER_FIELDS = ("name", "channels", "started_at", "seen_at", "in_flight", "trouble", "fault")


class Command(RelayCommand):
    help = "Shows the admin's overview in a terminal."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("--json", action="store_true", dest="as_json", help="print one JSON object")

    def handle(self, *args: Any, as_json: bool, **options: Any) -> None:
        schema.verify()
        current, day = status.read(), last_day.read()
        if as_json:
            self.stdout.write(json.dumps(_as_data(current, day), cls=DjangoJSONEncoder, indent=2))
            return
        for problem in current.problems():
            style = self.style.ERROR if problem.critical else self.style.WARNING
            self.stdout.write(f"{style(f'! {problem.headline}.')} {problem.advice}")
        self.stdout.write(f"In 24 hours: {day.total.delivered:,} delivered, {day.total.failed:,} failed.")
        self._table(
            ["Source", "Unseen", "Waiting", "Oldest", "Delivered", "Failed"],
            [
                [
                    each.source,
                    _unseen(each),
                    each.queued,
                    age(each.oldest) if each.oldest else "-",
                    *day.totals_of(each.source),
                ]
                for each in current.backlogs
            ],
        )
        self._table(
            ["Worst destinations", "Failed", "Retrying", "Latest cause", "Detail"],
            [[each.destination, each.failed, each.retrying, each.cause, each.detail] for each in day.worst],
        )
        self._table(
            ["Held", "Deliveries", "For", "Reason"],
            [[each.destination, each.count, age(each.since), each.reason] for each in current.held],
        )
        self._table(["Paused", "For", "By"], [[each, age(each.since), each.by] for each in current.pauses])
        self._table(
            ["Worker", "Channels", "In flight", "Errors"],
            [[each.name, each.channels, each.in_flight, each.trouble.replace("\n", " ")] for each in current.workers],
        )

    def _table(self, headings: Sequence[str], rows: Sequence[Sequence[object]]) -> None:
        if not rows:
            return
        lines = [headings, *([f"{cell:,}" if isinstance(cell, int) else str(cell) for cell in row] for row in rows)]
        widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
        self.stdout.write("")
        for line in lines:
            self.stdout.write("  ".join(map(str.ljust, line, widths)).rstrip())


def _unseen(backlog: Backlog) -> str:
    return "?" if backlog.problem else f"{backlog.unseen:,}{'+' * backlog.more_unseen}"


def _as_data(current: status.Status, day: last_day.DaySummary) -> dict[str, Any]:
    now = clock.now()
    return {
        "at": now,
        "problems": [asdict(problem) for problem in current.problems()],
        "cluster_running": current.cluster_running,
        "databases": {
            setting: {"up": not problem, "problem": problem} for setting, problem in current.databases.items()
        },
        "workers": [{name: getattr(each, name) for name in _WORKER_FIELDS} for each in current.workers],
        "sources": {
            each.source: {
                "unseen": None if each.problem else each.unseen,
                "stuck": None if each.problem else each.stuck,
                "waiting": each.queued,
                "oldest_age_seconds": each.oldest and round((now - each.oldest).total_seconds()),
                "awaits_baseline": each.awaits_baseline,
                "problem": each.problem,
                **day.totals_of(each.source)._asdict(),
            }
            for each in current.backlogs
        },
        "held": [asdict(group) for group in current.held],
        "pauses": [{"destination": str(each), "by": each.by, "since": each.since} for each in current.pauses],
        "worst_destinations": [asdict(each) for each in day.worst],
        "hours": [{"hour": hour, **totals._asdict()} for hour, totals in day.hours.items()],
    }
