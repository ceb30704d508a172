import json
from argparse import ArgumentParser
from typing import Any

from django.core.management.base import CommandError
from django.db.transaction import atomic

from relay.endpoints import contracts
from relay.endpoints.accounts import fields as account_fields
from relay.endpoints.accounts.registry import ReferenceTaken
from relay.endpoints.formats import values
from relay.endpoints.models import Account
from relay.endpoints.services import accounts, api_keys
from relay.endpoints.services.callers import Caller
from relay.endpoints.subscriptions import catalogue
from relay.management.base import RelayCommand


class Command(RelayCommand):
    help = (
        "Creates an account, and prints its id and an API key with both webhooks scopes. The key is shown only once. "
        "An exact repeat with --reference gives the same account, with one more key."
    )

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("name")
        parser.add_argument("--contract", type=values.keyword, choices=list(contracts.installed()), default="standard")
        parser.add_argument("--reference", default="", help="your app's own id for it (default: app_<id>)")
        parser.add_argument("--email", default="", help="told when an endpoint switches itself off")
        parser.add_argument("--brand", default="", help="replaces the contract's brand in header names")
        parser.add_argument("--language", default="", help="of the e-mails that it gets, such as en, ja or vi")

    def handle(self, *args: Any, **options: Any) -> None:
        fields = {name: options[name] for name in ("name", "contract", "reference", "email", "brand", "language")}
        with atomic():
            account = _find_or_create(fields)
            text = api_keys.issue(Caller.of_command().within(account)).text
        printed = {
            "account_id": account.pk,
            "api_key": text,
            "reference": account.reference,
            "contract": account.contract,
        }
        if not all(map(catalogue.has, contracts.named(account.contract).catalogue)):
            printed["hint"] = f"Add its event types with: manage.py relay_event_types --contract {account.contract}"
        self.stdout.write(json.dumps(printed))


def _find_or_create(fields: dict[str, str]) -> Account:
    """An empty field is not compared, since the account may have been given a value later."""
    account, _created = accounts.get_or_create(Caller.of_command(), fields)
    given = account_fields.checked(fields)
    if different := [name for name, value in given.items() if value and value != getattr(account, name)]:
        raise CommandError(f"{ReferenceTaken(account)}, which has another {' and '.join(different)}")
    return account
