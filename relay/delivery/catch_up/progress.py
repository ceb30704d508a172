"""Reads how far catching up has come, for pages and metrics."""

from collections.abc import Collection, Iterator

from django.db.models import Count, F, Min, QuerySet, Sum

from relay.delivery import clock
from relay.delivery.integration.findings import Sample
from relay.delivery.models import CatchUpProgress

_TOTALS = ("waiting", "caught_up", "left_out", "given_up")


def of(destinations: Collection[str]) -> dict[str, CatchUpProgress]:
    """Returns the progress of those destinations that have ever had something to catch up."""
    return CatchUpProgress.objects.in_bulk(destinations)


def with_work(channel: str = "") -> QuerySet[CatchUpProgress]:
    """Returns the destinations for which something waits, the one that has been down longest first."""
    return _of_channel(channel).filter(check_at__isnull=False).order_by(F("down_since").asc(nulls_last=True), "pk")


def totals(channel: str = "") -> dict[str, int]:
    """Adds up the counts of one channel's destinations, or of all."""
    sums = _of_channel(channel).aggregate(*map(Sum, _TOTALS))
    return {name: sums[f"{name}__sum"] or 0 for name in _TOTALS}


def metrics(channel: str) -> Iterator[Sample]:
    labels, now, counts = {"channel": channel}, clock.now(), totals(channel)
    state = _of_channel(channel).aggregate(down=Count("down_since"), since=Min("down_since"), next=Min("next_try_at"))
    down_for = (now - (state["since"] or now)).total_seconds()
    next_try_in = max(((state["next"] or now) - now).total_seconds(), 0)
    yield Sample("catch_up_waiting", "Failed deliveries that wait to be caught up", counts["waiting"], labels)
    yield Sample("catch_up_down_destinations", "Destinations that catching up waits for", state["down"], labels)
    yield Sample("catch_up_down_seconds", "How long the first of those has been down", down_for, labels)
    yield Sample("catch_up_next_try_seconds", "The time until the next planned try, or 0", next_try_in, labels)
    yield Sample("catch_up_delivered_total", "Deliveries that were caught up", counts["caught_up"], labels)
    yield Sample("catch_up_left_out_total", "Superseded events that were left out", counts["left_out"], labels)
    yield Sample("catch_up_given_up_total", "Deliveries that were given up", counts["given_up"], labels)


def _of_channel(channel: str) -> QuerySet[CatchUpProgress]:
    return CatchUpProgress.objects.filter(destination__startswith=channel and f"{channel}:")
