from argparse import ArgumentParser
from datetime import datetime
from typing import Any

from django.core.management.base import CommandError

from relay.delivery import clock
from relay.delivery.health import timeline
from relay.delivery.worker import schema
from relay.management.arguments import host_time
from relay.management.base import RelayCommand
from relay.operations.monitoring import health


class Command(RelayCommand):
    help = "Says what to redo, and from when, after the relay's database went back in time."

    def add_arguments(self, parser: ArgumentParser) -> None:
        choice = parser.add_mutually_exclusive_group()
        choice.add_argument("--to", type=host_time, metavar="TIME", help="of a restored snapshot, which leaves no sign")
        choice.add_argument("--done", action="store_true", help="all is redone: end the warning")

    def handle(self, *args: Any, to: datetime | None, done: bool, **options: Any) -> None:
        schema.verify()
        timeline.notice_loaded_dump()
        if to and to > clock.now():
            raise CommandError("--to is in the future. Give the time at which the snapshot was made.")
        if to:
            timeline.note_loss(to)
        if done:
            timeline.close_loss()
        problem = health.loss_problem()
        self.stdout.write(f"{problem.headline}. {problem.advice}" if problem else "Nothing is known to be missing.")
