"""The links between source rows and deliveries. Their primary key is what gives a row only one delivery."""

from collections.abc import Collection, Iterable, Sequence
from typing import NamedTuple

from django.db.models import Exists, OuterRef

from relay.delivery import sql
from relay.delivery.models import Delivery
from relay.delivery.queue.reports import reported_states
from relay.lme.host.tables import Row, SourceTable
from relay.lme.models import Link


class Linked(NamedTuple):
    fingerprint: int
    delivery: int
    state: str
    """As `reported_states` gives it."""


def find(table: SourceTable, ids: Collection[int]) -> dict[int, Linked]:
    """Returns the link of each of these rows that has one."""
    rows = sql.select(
        "SELECT row_id, fingerprint, delivery_id FROM relay_link"
        f" WHERE source = {table.number} AND {sql.among('row_id', ids)}"
    )
    states = reported_states({delivery for _, _, delivery in rows})
    return {
        pk: Linked(fingerprint, delivery, states[delivery]) for pk, fingerprint, delivery in rows if delivery in states
    }


def unlinked(table: SourceTable, ids: Sequence[int]) -> list[int]:
    """Returns those of the rows that have no link. The ids are in order."""
    if not ids:
        return []
    is_dense = ids[-1] - ids[0] < 4 * len(ids)
    which = f"BETWEEN {ids[0]:d} AND {ids[-1]:d}" if is_dense else f"IN ({sql.numbers(ids)})"
    found = sql.select(f"SELECT row_id FROM relay_link WHERE source = {table.number} AND row_id {which}")
    return sorted(set(ids).difference(pk for (pk,) in found))


def rows_of(deliveries: Collection[int]) -> Sequence[tuple[int, int, bool]]:
    """Returns each source row of these deliveries: its id, its delivery, and whether its event is still in the body."""
    columns = "row_id, delivery_id, in_body"
    return sql.select(f"SELECT {columns} FROM relay_link WHERE delivery_id IN ({sql.numbers(deliveries)})")


def add(table: SourceTable, batches: Iterable[tuple[int, Iterable[Row]]]) -> None:
    """Takes deliveries with their rows. Raises `IntegrityError` if another worker has linked one."""
    # All values are whole numbers or None, so they need no escaping.
    lines = "\n".join(
        f"{table.number},{row.id},{row.fingerprint},{delivery},{row.friend},{row.overwrites}"
        for delivery, rows in batches
        for row in rows
    )
    columns = "source, row_id, fingerprint, delivery_id, friend, overwrites"
    sql.insert_literals("relay_link", columns, lines.replace("None", "NULL").encode().splitlines())


def remove(table: SourceTable, outdated: dict[int, Linked]) -> None:
    """Deletes links. One that another worker has replaced meanwhile names a newer delivery, and stays."""
    if outdated:
        deliveries = {link.delivery for link in outdated.values()}
        Link.objects.filter(source=table.number, row_id__in=outdated, delivery__in=deliveries).delete()


def remove_dangling(table: SourceTable, ids: Collection[int]) -> None:
    """Deletes these rows' links if their deliveries are gone, as when a worker ran during a restore."""
    has_delivery = Exists(Delivery.objects.filter(pk=OuterRef("delivery")))
    Link.objects.filter(~has_delivery, source=table.number, row_id__in=ids).delete()
