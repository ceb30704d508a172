"""Correcting and deleting the outbox rows that workers have refused."""

from collections.abc import Mapping
from typing import Any

from relay.endpoints.models import OutboxRow
from relay.endpoints.publishing.intake import outbox
from relay.endpoints.services import erasure, history
from relay.endpoints.services.callers import Caller
from relay.endpoints.services.permissions import Operation

OWNER_FIELDS = ("account_id", "account_reference")


def try_again(caller: Caller, row: OutboxRow, changes: Mapping[str, Any]) -> bool:
    """Writes any changes, and hands the row to a worker again. Returns False if it is no longer refused."""
    caller.authorize(Operation.READDRESS_OUTBOX_ROW if changes.keys() & OWNER_FIELDS else Operation.CHANGE_OUTBOX_ROW)
    refused = OutboxRow.objects.filter(pk=row.pk).exclude(refused_at=None)
    if not (before := refused.defer("data", "members").first()):
        return False
    if changes:
        erasure.note_history(before)  # the entry also names the account that the row was for
        history.record_change(caller, before, row, changes)
    else:
        history.record(caller, row, "Handed to a worker again.")
    if not row.occurred_at:
        # MySQL's zero date is read as no time, so removing it does not count as a change.
        refused.update(occurred_at=None)
    refused.update(**{name: None if value == "" else value for name, value in changes.items()})
    return bool(outbox.try_again(refused))


def delete(caller: Caller, row: OutboxRow) -> bool:
    """Returns False if it was gone already."""
    history.record_deletion(caller.authorize(Operation.DELETE_OUTBOX_ROW), row)
    return bool(row.delete()[0])
