"""Makes a request with an `Idempotency-Key` act once. For 12 hours, a repeat gets the first reply."""

from collections.abc import Callable
from datetime import timedelta
from typing import NamedTuple

from django.db import IntegrityError

from relay.delivery import clock, sql
from relay.endpoints import encryption
from relay.endpoints.errors import Conflict, Refusal
from relay.endpoints.formats import event_fields
from relay.endpoints.formats.values import digest
from relay.endpoints.models import StoredReply

LIFETIME = timedelta(hours=12)
_DELETE_BATCH = 500


class Reply(NamedTuple):
    """The status and body that a request was answered with."""

    status: int
    content: str
    account_id: int | None = None
    """The account whose deletion erases this reply."""


def run_once(scope: str, key: str, action: Callable[[], Reply], request_body: bytes | None = None) -> Reply:
    """Runs `action` and stores its reply in one transaction, unless `key` already has a reply within `scope`.

    `scope` names the caller and the path. With an empty `key`, the action always runs. An action that raises stores
    nothing. If `request_body` is given, a repeat with another body is refused.
    """
    if not (key_digest := scoped_digest(scope, key)):
        return sql.transaction(action)()
    request_digest = "" if request_body is None else digest(request_body)
    if reply := _find(key_digest, request_digest):
        return reply
    try:
        return _run_and_store(action, key_digest, request_digest)
    except (IntegrityError, Refusal):
        # When two repeats race, the later one fails on the reply or on what the first created, and is rolled back.
        if reply := _find(key_digest, request_digest):
            return reply
        raise


def scoped_digest(scope: str, key: str) -> str | None:
    """Returns what is stored for a key within a scope, or None if the key is empty."""
    key = event_fields.idempotency_key(key)
    return digest(f"{scope}\n{key}") if key else None


def purge_expired() -> None:
    """Deletes the replies that are older than `LIFETIME`."""
    _delete_where(created_at__lt=clock.now() - LIFETIME)


def erase_for_account(account_id: int) -> None:
    """Deletes the replies that may hold an account's data."""
    _delete_where(account_id=account_id)


@sql.transaction
def _run_and_store(action: Callable[[], Reply], key_digest: str, request_digest: str) -> Reply:
    reply = action()
    stored = reply._replace(content=encryption.encrypt(reply.content))._asdict()
    StoredReply.objects.create(key_digest=key_digest, request_digest=request_digest, created_at=clock.now(), **stored)
    return reply


def _find(key_digest: str, request_digest: str) -> Reply | None:
    stored = StoredReply.objects.filter(key_digest=key_digest).first()
    if stored is None:
        return None
    if stored.created_at < clock.now() - LIFETIME:
        stored.delete()
        return None
    if stored.request_digest != request_digest:
        raise Conflict("Idempotency-Key: was used before, for a request with other content", "idempotency_conflict")
    if (content := encryption.decrypt_uncached(stored.content)) is None:
        problem = "its request was carried out, but the reply was encrypted with a key that is no longer set"
        raise Conflict(f"Idempotency-Key: {problem}", "idempotency_conflict")
    return Reply(stored.status, content, stored.account_id)


def _delete_where(**condition: object) -> None:
    while ids := list(StoredReply.objects.filter(**condition).values_list("pk", flat=True)[:_DELETE_BATCH]):
        sql.delete("relay_stored_reply", "id", ids)
