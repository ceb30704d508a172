"""Finds events by an id that an operator has pasted."""

from contextlib import suppress

from relay.delivery import sql
from relay.endpoints.formats.values import digest
from relay.endpoints.models import Account, PublishedEvent
from relay.endpoints.publishing.stored import labels
from relay.operations import parsing
from relay.text import tidy

_ACCOUNTS_PER_QUERY = 2000


def named(text: str) -> list[int]:
    """Returns the event that has this id of ours, or else those that have it as the app's id or idempotency key."""
    keys = PublishedEvent.objects.values_list("pk", flat=True)
    with suppress(ValueError):  # a page's title is "Event <id>"
        if found := list(keys.filter(uuid=parsing.delivery_id(tidy(text).rpartition(" ")[2].removeprefix("msg_")))):
            return found
    # The app's id is unique only within an account, so its index is asked once for each.
    uid = tidy(text)
    found = list(keys.filter(key_digest=digest(uid)))
    for accounts in sql.batches(list(Account.objects.values_list("pk", flat=True)), _ACCOUNTS_PER_QUERY):
        found += keys.filter(uid_digest__in=[labels.uid_digest(account, uid) for account in accounts])
    return found
