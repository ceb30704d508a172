from argparse import ArgumentParser
from typing import Any

from django.core.management.base import CommandError

from relay.delivery.integration.registry import active_channels
from relay.delivery.worker.process import Process
from relay.management.base import RelayCommand
from relay.operations.alerts.direct import DirectAlert


class Command(RelayCommand):
    help = "Takes in new work and sends it, until SIGTERM or SIGINT. A second signal stops it at once."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("--drain", action="store_true", help="exit once all that can be sent has ended")

    def handle(self, *args: Any, drain: bool, **options: Any) -> None:
        if left := Process(list(active_channels().values()), DirectAlert().follow, drain=drain).run():
            raise CommandError(f"Some work remains: {'; '.join(left)}")
