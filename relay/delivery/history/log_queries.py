"""Queries with which an integration lists a destination's deliveries and attempts, however many it has.

Some take a thousand ids, which the ORM would take longer to prepare than the server takes to answer.
"""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from relay.delivery import clock, sql
from relay.delivery.history.index_ranges import Index, IndexRange
from relay.delivery.models import Lane, State
from relay.delivery.queue import claims

DELIVERIES = Index("relay_delivery", "delivery_log", None)
ATTEMPTS = Index("relay_attempt", "attempt_log", "started_at")
_DELIVERIES_BY_STATE = Index("relay_delivery", "delivery_destination_state", "finished_at")
_ATTEMPTS_BY_STATUS = Index("relay_attempt", "attempt_status", "started_at")


class Progress(NamedTuple):
    """How far a delivery has come."""

    state: str
    in_flight: bool


def deliveries(destination: str) -> IndexRange:
    """Returns the destination's deliveries, in order of id."""
    return IndexRange(DELIVERIES, "destination = %s", [destination])


def deliveries_in_state(destination: str, state: str) -> IndexRange:
    """Returns the destination's deliveries in one state, in order of finishing."""
    return IndexRange(_DELIVERIES_BY_STATE, "destination = %s AND state = %s", [destination, state])


def deliveries_in_flight(destination: str) -> list[int]:
    """Returns the ids of the destination's deliveries that a worker is sending."""
    # A claim moves the due time ahead, so the index skips the backlog.
    rows = sql.select(
        f"SELECT delivery_id FROM {sql.by_index('relay_queue', 'queue_due')}"
        f" WHERE destination = %s AND lane IN ({sql.numbers(Lane)}) AND {claims.IN_FLIGHT}",
        [destination, sql.stamp(clock.now())],
    )
    return [pk for (pk,) in rows]


def attempts(destination: str) -> IndexRange:
    """Returns the destination's attempts, in order of time."""
    return IndexRange(ATTEMPTS, "destination = %s", [destination])


def attempts_by_http_status(destination: str) -> Iterator[tuple[int | None, IndexRange]]:
    """Yields each HTTP status that the destination has answered with, and its attempts. None stands for no reply."""
    yield None, IndexRange(_ATTEMPTS_BY_STATUS, "destination = %s AND http_status IS NULL", [destination])
    # This steps from one status to the next, because SELECT DISTINCT would read all of the destination's attempts.
    next_status = (
        f"SELECT http_status FROM {_ATTEMPTS_BY_STATUS.forced}"
        " WHERE destination = %s AND http_status > %s ORDER BY http_status LIMIT 1"
    )
    status = -1
    while rows := sql.select(next_status, [destination, status]):
        ((status,),) = rows
        yield status, IndexRange(_ATTEMPTS_BY_STATUS, "destination = %s AND http_status = %s", [destination, status])


def http_statuses(delivery_ids: Iterable[int]) -> dict[int, int | None]:
    """Maps each attempt of these deliveries to its HTTP status."""
    ids = sql.numbers(delivery_ids)
    return dict(sql.select(f"SELECT id, http_status FROM relay_attempt WHERE delivery_id IN ({ids})"))


def references_of_deliveries(delivery_ids: Iterable[int]) -> dict[int, int]:
    """Maps deliveries to the source rows or events that they carry."""
    return dict(sql.select(f"SELECT id, reference FROM relay_delivery WHERE id IN ({sql.numbers(delivery_ids)})"))


def references_of_attempts(attempt_ids: Iterable[int]) -> dict[int, int]:
    """Maps attempts to the source rows or events that they carried."""
    statement = "SELECT a.id, d.reference FROM relay_attempt a JOIN relay_delivery d ON d.id = a.delivery_id"
    return dict(sql.select(f"{statement} WHERE a.id IN ({sql.numbers(attempt_ids)})"))


def deliveries_of_references(
    source: str, references: Iterable[int], destination: str, states: Sequence[str] = State.values
) -> dict[int, int]:
    """Maps source rows or events to their deliveries to one destination, if those are in one of the states."""
    # Through one of the destination's indexes, the server would read its whole log.
    statement = (
        f"SELECT reference, id FROM {sql.by_index('relay_delivery', 'delivery_reference')}"
        f" WHERE source = %s AND reference IN ({sql.numbers(references)}) AND destination = %s"
        f" AND state IN ({sql.marks(states)})"
    )
    return dict(sql.select(statement, [source, destination, *map(str, states)]))


def progress(delivery_ids: Iterable[int]) -> dict[int, Progress]:
    """Maps deliveries to how far they have come."""
    rows = sql.select(
        f"SELECT d.id, d.state, {claims.IN_FLIGHT} FROM relay_delivery d"
        f" LEFT JOIN relay_queue q ON q.delivery_id = d.id WHERE d.id IN ({sql.numbers(delivery_ids)})",
        [sql.stamp(clock.now())],
    )
    return {pk: Progress(state, in_flight=bool(is_claimed)) for pk, state, is_claimed in rows}
