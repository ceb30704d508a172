import json
from argparse import ArgumentParser
from typing import Any

from relay.endpoints.models import Scope
from relay.endpoints.services import api_keys
from relay.endpoints.services.callers import Caller
from relay.management.base import RelayCommand


class Command(RelayCommand):
    help = "Prints a new platform key, with which an app publishes events. It is shown only once."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("--name", default="", help="what the key is used for")
        parser.add_argument(
            "--manage", action="store_true", help="also let it manage all accounts and their endpoints, under /api/v1"
        )

    def handle(self, *args: Any, name: str, manage: bool, **options: Any) -> None:
        scopes = [Scope.PUBLISH, Scope.MANAGE] if manage else [Scope.PUBLISH]
        text = api_keys.issue(Caller.of_command(), name, scopes).text
        self.stdout.write(json.dumps({"api_key": text}))
