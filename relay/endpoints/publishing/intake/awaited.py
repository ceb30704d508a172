"""Hands outbox rows back to the workers once their account or event type exists.

An app may commit a row just before it creates what the row names. Such a row is refused like any other, and its column
`awaits` says what is missing.
"""

from collections.abc import Sequence
from datetime import timedelta

from django.db.models import Q, QuerySet
from django.db.models.functions import Lower

from relay.delivery import clock, sql
from relay.endpoints.errors import Refusal, UnknownAccount, UnknownType
from relay.endpoints.formats.values import digest
from relay.endpoints.models import Account, EventType, OutboxRow
from relay.endpoints.publishing.drafts import Draft, Reference
from relay.endpoints.subscriptions.catalogue import well_formed

WAIT_FOR = timedelta(days=1)

_NAMES_AT_ONCE = 100
# More than a step of intake takes, so that an account's newer rows do not overtake these.
_ROWS_AT_ONCE = 1000
_ID, _REFERENCE, _TYPE = "id:", "reference:", "type:"


def name_of_missing(draft: Draft, refusal: Refusal) -> str | None:
    """Returns the value for `awaits`, or None if waiting cannot help."""
    if isinstance(refusal, UnknownType):
        return _TYPE + well_formed(draft.type, "type").lower()
    if not isinstance(refusal, UnknownAccount):
        return None
    if isinstance(draft.account, Reference):
        return _REFERENCE + digest(draft.account.text)  # the column's collation ignores letter case
    return f"{_ID}{draft.account}"


class AwaitedNames:
    """Goes round the names that rows wait for, a few at a time."""

    def __init__(self) -> None:
        self._after = ""

    def release_rows(self) -> int:
        """Releases the oldest rows of those names that exist by now, and returns how many rows that was."""
        next_names = OutboxRow.objects.filter(awaits__gt=self._after).order_by("awaits").distinct()
        names = [str(name) for name in next_names.values_list("awaits", flat=True)[:_NAMES_AT_ONCE]]
        ids = _first_ids(OutboxRow.objects.filter(awaits__in=_existing(names)).order_by("pk"))
        if len(ids) < _ROWS_AT_ONCE:
            self._after = names[-1] if len(names) == _NAMES_AT_ONCE else ""
        return OutboxRow.objects.filter(pk__in=ids).update(refused_at=None, reason="", awaits=None)


def stop_waiting() -> bool:
    """Leaves the rows that have waited for a day to the operators. Returns whether there may be more."""
    ids = _first_ids(OutboxRow.objects.filter(awaits__isnull=False, refused_at__lt=clock.now() - WAIT_FOR))
    if ids:
        sql.execute(f"UPDATE {sql.by_key('relay_outbox')} SET awaits = NULL WHERE id IN ({sql.numbers(ids)})")
    return len(ids) == _ROWS_AT_ONCE


def _existing(names: Sequence[str]) -> list[str]:
    """Returns those of the names whose account or type exists."""
    existing = set()
    ids, digests, types = (_without_prefix(names, prefix) for prefix in (_ID, _REFERENCE, _TYPE))
    accounts = Account.objects.filter(Q(pk__in=ids) | Q(reference_digest__in=digests))
    for pk, reference_digest in accounts.values_list("pk", "reference_digest"):
        existing |= {f"{_ID}{pk}", f"{_REFERENCE}{reference_digest}"}
    in_catalogue = EventType.objects.annotate(lower=Lower("name")).filter(lower__in=types)
    existing |= {_TYPE + name for name in in_catalogue.values_list("lower", flat=True)}
    return [name for name in names if name in existing]


def _without_prefix(names: Sequence[str], prefix: str) -> list[str]:
    return [name.removeprefix(prefix) for name in names if name.startswith(prefix)]


def _first_ids(rows: QuerySet[OutboxRow]) -> list[int]:
    return list(rows.values_list("pk", flat=True)[:_ROWS_AT_ONCE])
