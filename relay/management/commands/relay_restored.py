from argparse import ArgumentParser
from typing import Any

from django.core.management.base import BaseCommand, CommandError

from relay.delivery import clock
from relay.delivery.health import timeline
from relay.delivery.worker import schema
from relay.operations import parsing
from relay.operations.monitoring import health


class Command(BaseCommand):
    help = "Says what to redo, and from when, after the relay's database went back in time."
    requires_system_checks = ()

    def add_arguments(self, parser: ArgumentParser) -> None:
        choice = parser.add_mutually_exclusive_group()
        choice.add_argument("--to", metavar="TIME", help="the time of a restored snapshot, which leaves no sign")
        choice.add_argument("--done", action="store_true", help="all is redone: end the warning")

    def handle(self, *args: Any, to: str | None, done: bool, **options: Any) -> None:
        schema.verify()
        timeline.notice_loaded_dump()
        if to is not None:
            self._note_snapshot(to)
        if done:
            timeline.close_loss()
        problem = health.loss_problem()
        self.stdout.write(f"{problem.headline}. {problem.advice}" if problem else "Nothing is known to be missing.")

    def _note_snapshot(self, typed_time: str) -> None:
        try:
            time = parsing.host_time(typed_time)
        except ValueError as error:
            raise CommandError(f"--to: {error}") from None
        if time > clock.now():
            raise CommandError("--to is in the future. Give the time at which the snapshot was made.")
        timeline.note_loss(time)
