"""Finds who has work waiting, and each one's oldest outbox rows.

These queries lock nothing and see only committed rows, so they never wait for an app's open transaction.
"""

from collections.abc import Collection, Sequence
from typing import Any, NamedTuple

from relay.delivery import sql
from relay.endpoints.publishing.intake.outbox import WaitingRow

Owner = int | str | None
"""Whose an outbox row says that it is: an account's id, a reference, or nobody's."""

_MAX_OWNERS_FOUND = 100_000
# With a longer NOT IN, a server no longer skips those ranges of the index.
_MAX_OWNERS_SKIPPED = 500
_WAITING = "refused_at IS NULL"
_BY_REFERENCE = f"{_WAITING} AND account_id IS NULL"


class Found(NamedTuple):
    """Who has work waiting."""

    first_rows: dict[Owner, int]
    """The id of each owner's oldest row."""
    fanning_out: list[int]
    """The accounts that have parts of a fan-out."""
    has_awaiting_rows: bool
    """Whether any refused row waits for its account or type."""


def find_owners(known: Collection[Owner]) -> Found:
    """Finds the owners of waiting rows, in one query. It may leave out those in `known`, to skip their backlog."""
    skipped = known if len(known) <= _MAX_OWNERS_SKIPPED else ()
    ids = [owner for owner in skipped if isinstance(owner, int)]
    references = [owner for owner in skipped if isinstance(owner, str)]
    other_ids = f"account_id NOT IN ({sql.numbers(ids)})" if ids else "account_id IS NOT NULL"
    other_references = (
        f"AND (account_reference IS NULL OR account_reference NOT IN ({sql.marks(references)}))" if references else ""
    )
    rows = sql.select(
        "SELECT NULL, NULL, NULL FROM"
        f" (SELECT 1 FROM {_outbox('outbox_awaits')} WHERE awaits IS NOT NULL LIMIT 1) AS awaiting"
        " UNION ALL SELECT account_id, NULL, NULL FROM relay_fan_out GROUP BY account_id"
        f" UNION ALL SELECT account_id, NULL, MIN(id) FROM {_outbox('outbox_by_id')}"
        f" WHERE {_WAITING} AND {other_ids} GROUP BY refused_at, account_id"
        f" UNION ALL SELECT NULL, account_reference, MIN(id) FROM {_outbox('outbox_by_reference')}"
        f" WHERE {_BY_REFERENCE} {other_references} GROUP BY refused_at, account_id, account_reference"
        f" LIMIT {_MAX_OWNERS_FOUND}",
        references,
    )
    first_rows, fanning_out, has_awaiting_rows = {}, [], False
    for account_id, reference, first_row in rows:
        if first_row is not None:
            first_rows[reference if account_id is None else account_id] = first_row
        elif account_id is not None:
            fanning_out.append(account_id)
        else:
            has_awaiting_rows = True
    return Found(first_rows, fanning_out, has_awaiting_rows)


def names_of(owners: Collection[Owner]) -> dict[Owner, set[Owner]]:
    """Returns all the ways to name each owner's account. An app may mix them, and its order must still be kept."""
    names = {owner: {owner} for owner in owners}
    ids = [owner for owner in owners if isinstance(owner, int)]
    references = [owner for owner in owners if isinstance(owner, str)]
    for account in sql.select(
        "SELECT id, reference FROM relay_account"
        f" WHERE id IN ({sql.numbers(ids)}) OR reference IN ({sql.marks(references) or 'NULL'})",
        references,
    ):
        for name in names.keys() & account:
            names[name].update(account)
    return names


def oldest_rows(owners: Sequence[tuple[Collection[Owner], int]], limit: int) -> list[list[WaitingRow]]:
    """Returns up to `limit` rows for each pair of an owner's names and the id of its first row, in one query."""
    selects: list[str] = []
    params: list[Any] = []
    for number, (names, first_row) in enumerate(owners):
        sources = [_rows_named(name) for name in names]
        params += [name for name in names if isinstance(name, str)]
        if not any(isinstance(name, int) for name in names):
            # A reference that is not valid UTF-8 does not equal the text that was read for it.
            sources.append(f"relay_outbox WHERE {_WAITING} AND id = {first_row}")
        selects += [
            f"SELECT {number}, id, size FROM (SELECT id, size FROM {source} ORDER BY id LIMIT {limit}) AS oldest"
            for source in sources
        ]
    found: list[set[WaitingRow]] = [set() for _ in owners]
    for number, pk, size in sql.select(" UNION ALL ".join(selects), params) if selects else ():
        found[number].add(WaitingRow(pk, size))
    return [sorted(rows)[:limit] for rows in found]


def _rows_named(name: Owner) -> str:
    if isinstance(name, int):
        return f"{_outbox('outbox_by_id')} WHERE {_WAITING} AND account_id = {name}"
    condition = "IS NULL" if name is None else "= %s"
    return f"{_outbox('outbox_by_reference')} WHERE {_BY_REFERENCE} AND account_reference {condition}"


def _outbox(index: str) -> str:
    """Returns the table with a hint. It is empty most of the time, so its statistics mislead the server in a burst."""
    return f"relay_outbox FORCE INDEX ({index})" if sql.is_mysql() else f"relay_outbox INDEXED BY {index}"
