import json
from typing import Any

from django.core.management.base import CommandError

from relay.endpoints.models import Endpoint
from relay.endpoints.subscriptions import signing_secrets
from relay.management.base import RelayCommand


class Command(RelayCommand):
    help = "Encrypts every endpoint's secret under the first of RELAY_ENCRYPTION_KEYS, so that the others can go."

    def handle(self, *args: Any, **options: Any) -> None:
        ids = list(Endpoint.objects.order_by("pk").values_list("pk", flat=True))
        unreadable = [pk for pk in ids if not signing_secrets.reencrypt(pk)]
        self.stdout.write(json.dumps({"encrypted": len(ids) - len(unreadable), "unreadable": unreadable}))
        if unreadable:
            raise CommandError(
                "No key opens the secrets of the endpoints listed as unreadable. "
                "Add their key to RELAY_ENCRYPTION_KEYS, or roll their secrets."
            )
