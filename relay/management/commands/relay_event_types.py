import json
from argparse import ArgumentParser
from typing import Any

from relay.endpoints import contracts
from relay.endpoints.formats import values
from relay.endpoints.models import EventType
from relay.endpoints.subscriptions import catalogue
from relay.management.base import RelayCommand
from relay.text import tidy


class Command(RelayCommand):
    help = "Adds event types to the catalogue, and prints those that were new and all that it now holds."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("types", nargs="*", metavar="TYPE")
        parser.add_argument(
            "--contract", type=values.keyword, choices=list(contracts.installed()), help="add this contract's types"
        )

    def handle(self, *args: Any, types: list[str], contract: str | None, **options: Any) -> None:
        descriptions = {name: "" for listed in types for name in tidy(listed).strip(",").split(",")}
        if contract:
            descriptions |= contracts.named(contract).catalogue
        added = catalogue.add(descriptions)
        names = list(EventType.objects.values_list("name", flat=True))
        self.stdout.write(json.dumps({"added": added, "event_types": names}))
