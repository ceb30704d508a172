"""The lines of a question that name destinations and count what goes to each."""

from collections import Counter
from collections.abc import Collection, Iterable

from django.db.models import Count, Sum
from django.utils.translation import gettext as _
from django.utils.translation import ngettext

from relay.console.display import links
from relay.delivery.models import Queued

_NAMED = 20


def by_destination(counts: Iterable[tuple[str, int, int]]) -> list[str]:
    """Returns a line for each destination. Each item of `counts` is a destination, its deliveries and its events."""
    deliveries: Counter[str] = Counter()
    events: Counter[str] = Counter()
    for destination, delivery_count, event_count in counts:
        deliveries[destination] += delivery_count
        events[destination] += event_count
    named = [name for name, _count in deliveries.most_common(_NAMED)]
    places = links.places(named)
    lines = [_line(places[name].label, deliveries[name], events[name]) for name in named]
    if others := deliveries.keys() - named:
        label = ngettext("%(count)s other destination", "%(count)s other destinations", len(others))
        totals = sum(deliveries[name] for name in others), sum(events[name] for name in others)
        lines.append(_line(label % {"count": f"{len(others):,}"}, *totals))
    return lines


def waiting_for(destinations: Collection[str]) -> list[str]:
    """Returns a line for each of these destinations that has waiting deliveries."""
    queue = Queued.objects.filter(destination__in=destinations).values_list("destination")
    return by_destination(queue.annotate(Count("pk"), Sum("delivery__items")))


def waiting_note(destinations: Collection[str]) -> list[str]:
    """Returns the same lines as notes, for a question whose list names something else."""
    return [_("Waiting now for %(counts)s.") % {"counts": line} for line in waiting_for(destinations)]


def count_deliveries(count: int) -> str:
    return ngettext("%(count)s delivery", "%(count)s deliveries", count) % {"count": f"{count:,}"}


def count_events(count: int) -> str:
    return ngettext("%(count)s event", "%(count)s events", count) % {"count": f"{count:,}"}


def _line(label: str, deliveries: int, events: int) -> str:
    values = {"destination": label, "deliveries": count_deliveries(deliveries), "events": count_events(events)}
    return _("%(destination)s: %(deliveries)s, holding %(events)s") % values
