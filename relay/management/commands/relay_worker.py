from argparse import ArgumentParser
from typing import Any

from django.core.management.base import BaseCommand, CommandError

from relay.delivery.integration.registry import active_channels
from relay.delivery.worker.process import Process
from relay.operations.alerts.direct import DirectAlert


class Command(BaseCommand):
    help = "Takes in new work and sends it, until SIGTERM or SIGINT. A second signal stops it at once."
    # They would load the whole web side, which the worker never uses.
    requires_system_checks = ()

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("--drain", action="store_true", help="exit once all that can be sent has ended")

    def handle(self, *args: Any, drain: bool, **options: Any) -> None:
        if left := Process(list(active_channels().values()), DirectAlert().follow, drain=drain).run():
            raise CommandError(f"Some work remains: {'; '.join(left)}")
