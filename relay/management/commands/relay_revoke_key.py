import json
import sys
from argparse import ArgumentParser
from typing import Any

from relay.endpoints.formats.values import iso
from relay.endpoints.services import api_keys
from relay.endpoints.services.callers import Caller
from relay.management.base import RelayCommand


class Command(RelayCommand):
    help = "Revokes an account's key or a platform key, and prints which one it was. This cannot be undone."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument(
            "key", help="the key, its id, or its start as the pages show it. With -, it is read from standard input"
        )

    def handle(self, *args: Any, key: str, **options: Any) -> None:
        caller = Caller.of_command()
        found = api_keys.named(caller, sys.stdin.readline(1000) if key == "-" else key)
        printed = {
            "id": found.pk,
            "start": found.start,
            "name": found.name,
            "account_id": found.account_id,
            "last_used_at": found.last_used_at and iso(found.last_used_at),
            "was_revoked_before": not api_keys.revoke(caller, found.pk),
        }
        self.stdout.write(json.dumps(printed))
