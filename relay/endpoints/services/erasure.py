"""Deleting an account. Its keys, endpoints and secrets go at once, and housekeeping erases the rest in batches."""

from collections.abc import Iterable
from datetime import timedelta

from django.contrib.admin.models import LogEntry
from django.contrib.contenttypes.models import ContentType
from django.db import transaction
from django.db.models import Max, Model, Q, QuerySet

from relay.delivery import clock, sql
from relay.delivery.history.erasure import erase_destination
from relay.delivery.integration.channel import destination_name
from relay.endpoints.accounts import registry
from relay.endpoints.formats import values
from relay.endpoints.models import (
    CHANNEL,
    Account,
    AccountErasure,
    ApiKey,
    Endpoint,
    ListedMessage,
    OutboxRow,
    PublishedEvent,
)
from relay.endpoints.publishing.stored import content
from relay.endpoints.services import replies
from relay.endpoints.subscriptions import signals, switches
from relay.endpoints.subscriptions.operational_types import OperationalType
from relay.operations import mail

# A transaction that began before the deletion can still commit an event, so an erasure keeps looking for this long.
WATCH_FOR = timedelta(minutes=15)
_ROWS_AT_ONCE = 1000


@sql.transaction
def delete_account(account: Account) -> None:
    """Deletes the account and schedules the erasure of its data. Deleting it again does nothing."""
    # Registering an endpoint takes the same lock, so none can appear after they are listed.
    if not (stored := Account.objects.select_for_update().filter(pk=account.pk).first()):
        return
    endpoint_ids = list(stored.endpoints.values_list("pk", flat=True))
    # Accounts from version 1.0 may share a reference. Rows that name it may then be another account's.
    is_shared = len(registry.with_references([stored.reference]).get(stored.reference, [])) > 1
    erasure = AccountErasure.objects.create(
        account_id=stored.pk,
        endpoint_ids=[*endpoint_ids, *stored.deleted_endpoints.values_list("pk", flat=True)],
        reference="" if is_shared else stored.reference,
        last_outbox_row=OutboxRow.objects.aggregate(last=Max("pk"))["last"] or 0,
        deleted_at=clock.now(),
    )
    _blank_history(ApiKey, stored.keys.values_list("pk", flat=True))
    _blank_noted_history(stored)
    signals.report(OperationalType.ENDPOINT_DELETED, endpoint_ids)
    mail.erase(stored.application_id)
    stored.delete()
    replies.erase_for_account(erasure.account_id)
    for endpoint_id in endpoint_ids:
        switches.end_waiting_soon(endpoint_id)
    # Without delay, since a new account may take the reference and would then get these rows.
    transaction.on_commit(lambda: _erase_rows_by_reference(erasure), robust=True)


def note_history(row: Model) -> None:
    """Notes whose row this is, when the admin's History is about to hold its values."""
    if isinstance(row, OutboxRow):
        accounts = registry.named_by(row)
    elif isinstance(row, ApiKey | Endpoint):
        accounts = list(Account.objects.filter(pk=row.account_id or 0))
    else:
        return
    content_type = ContentType.objects.get_for_model(row)
    for account in accounts:
        if not account.history_subjects.filter(content_type=content_type, object_id=row.pk).exists():
            account.history_subjects.create(content_type=content_type, object_id=row.pk)


def erase_next_batches() -> bool:
    """Erases one batch for each deleted account. Returns whether there may be more to do now."""
    erased_some = False
    for erasure in AccountErasure.objects.all():
        if _erase_next_batch(erasure):
            erased_some = True
        else:
            _finish(erasure)
    return erased_some


def _erase_next_batch(erasure: AccountErasure) -> bool:
    """Erases some of the account's outbox rows, listed messages or events. Returns False if none are left."""
    account_id = erasure.account_id
    outbox_rows = OutboxRow.objects.filter(account_id=account_id)
    event_keys = PublishedEvent.objects.filter(account=account_id).values_list("pk", flat=True)
    return bool(
        _erase_rows_by_reference(erasure)
        or _erase_outbox_rows(outbox_rows.filter(refused_at=None))
        or _erase_outbox_rows(outbox_rows.filter(refused_at__isnull=False))
        or _erase_listed_messages(account_id)
        or content.delete_events(list(event_keys[: content.EVENTS_AT_ONCE]))
    )


def _finish(erasure: AccountErasure) -> None:
    """Erases what the deleting request may itself have written, and ends the erasure when its time is over."""
    replies.erase_for_account(erasure.account_id)
    _blank_history(Account, [erasure.account_id])
    _blank_history(Endpoint, erasure.endpoint_ids)
    for endpoint_id in erasure.endpoint_ids:
        sum(erase_destination(destination_name(CHANNEL, endpoint_id)))
    if erasure.deleted_at + WATCH_FOR < clock.now():
        erasure.delete()


def _erase_rows_by_reference(erasure: AccountErasure) -> int:
    """Erases the outbox rows that named the account by its reference while it existed. Returns how many there were."""
    digest = values.digest(erasure.reference) if erasure.reference else erasure.reference_digest
    # The time also finds a row whose transaction was still open.
    earlier = Q(pk__lte=erasure.last_outbox_row) | Q(created_at__lte=erasure.deleted_at)
    # Such a row, and one that spells the reference with invisible characters, is found once a worker has refused it.
    waiting = Q(refused_at=None, account_reference=erasure.reference) if erasure.reference else Q()
    rows = OutboxRow.objects.filter(earlier, waiting | Q(refused_at__isnull=False), account_id=None)
    named = rows.values_list("pk", "account_reference").iterator()
    ids = [pk for pk, reference in named if values.digest(values.plain_reference(reference or "")) == digest]
    count = sum(_erase_outbox_rows(rows.filter(pk__in=batch)) for batch in sql.batches(ids, _ROWS_AT_ONCE))
    AccountErasure.objects.filter(pk=erasure.pk).update(reference="", reference_digest=digest)
    return count


def _erase_outbox_rows(rows: QuerySet[OutboxRow]) -> int:
    if ids := list(rows.values_list("pk", flat=True)[:_ROWS_AT_ONCE]):
        _blank_history(OutboxRow, ids)
        sql.delete("relay_outbox", "id", ids)
    return len(ids)


def _erase_listed_messages(account_id: int) -> int:
    if ids := list(ListedMessage.objects.filter(account=account_id).values_list("pk", flat=True)[:_ROWS_AT_ONCE]):
        sql.delete("relay_listed_message", "id", ids)
    return len(ids)


def _blank_noted_history(account: Account) -> None:
    """Blanks the History of the rows that `note_history` was given, even if they are gone."""
    subjects = account.history_subjects.all()
    for model in (ApiKey, Endpoint, OutboxRow):
        of_model = subjects.filter(content_type=ContentType.objects.get_for_model(model))
        _blank_history(model, of_model.values_list("object_id", flat=True))
    # The entries of another row may name it too, as `account_label` does.
    label = f"(id {account.pk}, ref "
    _blank(LogEntry.objects.filter(Q(object_repr__contains=label) | Q(change_message__contains=label)))


def _blank_history(model: type[Model], ids: Iterable[int]) -> None:
    """Removes names and values from these rows' entries in the admin's History. Who acted, and when, stays."""
    content_type = ContentType.objects.get_for_model(model)
    _blank(LogEntry.objects.filter(content_type=content_type, object_id__in=[str(pk) for pk in ids]))


def _blank(entries: QuerySet[LogEntry]) -> None:
    for batch in sql.batches(list(entries.values_list("pk", flat=True)), _ROWS_AT_ONCE):
        LogEntry.objects.filter(pk__in=batch).update(object_repr="(erased)", change_message="")
