"""Order by key: a delivery goes only when no older one with one of its keys is queued, and no newer one is in flight.

The rule is checked when a delivery is about to be claimed, so it holds however the delivery came into the queue. One
that must wait is *parked* behind the one ahead: it has no due time, and no poll reads it. When that one leaves the
queue, it falls due and is checked again.

A delivery has one key, or a set of numbers as keys, or none. On an ordered route, all deliveries share one key.
"""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from datetime import timedelta
from typing import NamedTuple

from django.db.models import QuerySet

from relay.delivery import clock, sql
from relay.delivery.index_hints import using_index
from relay.delivery.models import Delivery, LastDelivered, Queued
from relay.delivery.queue import announcements, due, keys
from relay.delivery.queue.announcements import News
from relay.delivery.scheduling.limits import Candidate

_CHECKED_AT_ONCE = 200
_KEY_SETS_PER_READ = 50
_WAIT_FOR_NEWER = timedelta(seconds=0.5)


class _Place(NamedTuple):
    """A queued delivery, as far as its order goes."""

    delivery: int
    destination: str
    key_digest: int | None
    key_set: bytes | None


def park_blocked(
    candidates: Mapping[str, Sequence[Candidate]], ordered: Collection[str], in_flight: Mapping[str, Collection[int]]
) -> set[int]:
    """Takes the candidates that must wait out of the due work. Returns those that may not be claimed.

    `ordered` names the destinations whose route is ordered. The caller holds the lock of each destination.
    """
    keyed = [each.delivery for name, own in candidates.items() for each in own if each.has_key or name in ordered]
    places = _lock_due(keyed)
    parked = _park(places, ordered)
    if crowded := {place.destination for place in places if place.delivery in parked}:
        # Many more may stand behind these, and they would keep the destination's other keys waiting.
        lanes = {(name, each.lane) for name in crowded for each in candidates[name]}
        found = due.candidates(dict.fromkeys(lanes, max(_CHECKED_AT_ONCE // len(lanes), 1)))
        more = {each.delivery for own in found.values() for each in own}.difference(keyed)
        _park(_lock_due(more), ordered)
    unparked = [place for place in places if place.delivery not in parked]
    free = {place.delivery for place in unparked} - _postpone_behind_newer(unparked, ordered, in_flight)
    # One that was no longer due has not been checked, and it may fall due again at any moment.
    return set(keyed) - free


def wake_followers(ended: Collection[int]) -> None:
    """Makes due what is parked behind these deliveries. Call it in the transaction that takes them off the queue."""
    followers = sql.select(
        f"SELECT delivery_id, destination, lane FROM {sql.by_index('relay_queue', 'queue_blocked')}"
        f" WHERE held_since IS NULL AND behind IN ({sql.numbers(ended)})"
    )
    _wake(followers)


@sql.transaction
def wake_next(destination: str, limit: int, after: int = 0) -> int:
    """Wakes what is parked among a destination's next deliveries. Returns the last one's id, or 0 if none is left.

    Those that must still wait are parked again.
    """
    queued = using_index(Queued, "queue_order").filter(destination=destination, pk__gt=after).order_by("pk")
    rows = list(queued.values_list("pk", "destination", "lane")[:limit])
    _wake(rows)
    return rows[-1][0] if rows else 0


def ahead_of(deliveries: Collection[int]) -> dict[int, int]:
    """Maps those of the deliveries that wait for their key to the delivery that each one waits for."""
    parked = Queued.objects.filter(pk__in=deliveries, behind__isnull=False)
    return {pk: behind for pk, behind in parked.values_list("pk", "behind") if behind}


def record_delivered(delivered: Iterable[tuple[int, int]]) -> None:
    """Notes the newest delivered delivery of each key, given each one's key digest and id."""
    rows = sorted(dict(sorted(delivered)).items())
    sql.insert("relay_last_delivered", "key_digest, delivery_id", rows, sql.or_keep_greater("delivery_id"))


def overtaken(deliveries: QuerySet[Delivery]) -> Iterator[int]:
    """Yields those of the deliveries for which a later one with the same ordering key has been delivered."""
    keyed = deliveries.exclude(ordering_key="").order_by().values_list("pk", "destination", "ordering_key")
    for batch in sql.batches(list(keyed), 1000):
        digests = {pk: keys.digest(destination, key) for pk, destination, key in batch}
        last = dict(LastDelivered.objects.filter(pk__in=digests.values()).values_list("pk", "delivery_id"))
        yield from (pk for pk, digest in digests.items() if last.get(digest, 0) > pk)


def count_overtaken(deliveries: QuerySet[Delivery]) -> int:
    return sum(1 for _ in overtaken(deliveries))


def _lock_due(ids: Collection[int]) -> list[_Place]:
    """Locks those that are still due, so that intake cannot add keys to them. Returns them oldest first."""
    return _read(ids, f"AND due_at <= %s ORDER BY delivery_id{sql.for_update()}", [sql.stamp(clock.now())])


def _read(ids: Collection[int], rest: str = "", params: Sequence[str] = ()) -> list[_Place]:
    statement = (
        f"SELECT delivery_id, destination, key_digest, key_set FROM {sql.by_key('relay_queue')}"
        f" WHERE delivery_id IN ({sql.numbers(ids)}) {rest}"
    )
    return list(map(_Place._make, sql.select(statement, params))) if ids else []


def _park(places: Sequence[_Place], ordered: Collection[str]) -> set[int]:
    """Parks those that have an older delivery ahead of them, and returns them."""
    if not (ahead := _find_ahead(places, ordered)):
        return set()
    # With this lock, the one ahead cannot end without seeing who is parked behind it.
    still_queued = {place.delivery for place in _read(set(ahead.values()), sql.for_update())}
    if pairs := {pk: first for pk, first in ahead.items() if first in still_queued}:
        # Its destination has a route, so a hold is over.
        sql.execute(
            f"UPDATE {sql.by_key('relay_queue')} SET due_at = NULL, token = NULL, held_since = NULL, hold_reason = '',"
            f" behind = {sql.by_id('delivery_id', pairs)} WHERE delivery_id IN ({sql.numbers(pairs)})"
        )
    # Where the one ahead has just ended, another may still be ahead.
    undecided = ahead.keys() - pairs.keys()
    return set(pairs) | _park([place for place in places if place.delivery in undecided], ordered)


def _find_ahead(places: Sequence[_Place], ordered: Collection[str]) -> dict[int, int]:
    """Maps each delivery to an older one that it must wait for, if there is one."""
    with_one_key: dict[tuple[str, str, str | int], list[int]] = defaultdict(list)
    with_key_set: dict[int, list[int]] = defaultdict(list)
    for delivery, destination, key_digest, key_set in places:
        if destination in ordered:
            with_one_key["queue_order", "destination", destination].append(delivery)
        elif key_digest is not None and key_set is None:
            with_one_key["queue_key", "key_digest", key_digest].append(delivery)
        elif key_digest is not None:
            with_key_set[key_digest].append(delivery)

    ahead: dict[int, int] = {}
    selects, params = [], []
    for (index, column, value), ids in with_one_key.items():
        ahead.update(zip(ids[1:], ids, strict=False))
        selects.append(
            f"SELECT {ids[0]:d}, delivery_id FROM {sql.by_index('relay_queue', index)}"
            f" WHERE {column} = %s AND delivery_id < {ids[0]:d} ORDER BY delivery_id DESC LIMIT 1"
        )
        params.append(value)
    ahead.update(sql.select_each(selects, params))
    for key_digest, ids in with_key_set.items():
        ahead.update(_find_ahead_by_key_sets(key_digest, set(ids)))
    return ahead


def _find_ahead_by_key_sets(key_digest: int, ids: set[int]) -> dict[int, int]:
    """Reads the destination's key sets from the newest of these deliveries back, until each has met one of its keys."""
    ahead: dict[int, int] = {}
    searching: dict[int, int] = {}  # for each key, the delivery that has not met it yet
    before = max(ids) + 1
    while len(ahead) < len(ids):
        page = sql.select(
            f"SELECT delivery_id, key_set FROM {sql.by_index('relay_queue', 'queue_key')}"
            f" WHERE key_digest = %s AND delivery_id < %s ORDER BY delivery_id DESC LIMIT {_KEY_SETS_PER_READ}",
            [key_digest, before],
        )
        for delivery, key_set in page:
            held = keys.unpack(key_set)
            for key in searching.keys() & held:
                ahead.setdefault(searching.pop(key), delivery)
            if delivery in ids:
                searching.update(dict.fromkeys(held, delivery))
        if len(page) < _KEY_SETS_PER_READ:
            break
        before = page[-1][0]
    return ahead


def _postpone_behind_newer(
    places: Sequence[_Place], ordered: Collection[str], in_flight: Mapping[str, Collection[int]]
) -> set[int]:
    """Postpones those that share a key with a newer delivery in flight, as a replay may. Returns them.

    They are not parked, since the newer one would be parked behind them if its attempt failed.
    """
    newer = {pk for place in places for pk in in_flight.get(place.destination, ()) if pk > place.delivery}
    others = _read(newer)
    ids = {place.delivery for place in places if any(_share_a_key(place, other, ordered) for other in others)}
    if ids:
        Queued.objects.filter(pk__in=ids).update(due_at=clock.now() + _WAIT_FOR_NEWER, token=None)
    return ids


def _share_a_key(one: _Place, other: _Place, ordered: Collection[str]) -> bool:
    if one.destination in ordered:
        return one.destination == other.destination
    if one.key_digest != other.key_digest:
        return False
    return not (one.key_set and other.key_set and set(keys.unpack(one.key_set)).isdisjoint(keys.unpack(other.key_set)))


def _wake(rows: Sequence[tuple[int, str, int]]) -> None:
    if rows:
        sql.execute(
            f"UPDATE {sql.by_key('relay_queue')} SET behind = NULL, due_at = %s"
            f" WHERE delivery_id IN ({sql.numbers(pk for pk, _, _ in rows)}) AND behind IS NOT NULL",
            [sql.stamp(clock.now())],
        )
        announcements.announce({(destination, lane) for _, destination, lane in rows}, News.FELL_DUE)
