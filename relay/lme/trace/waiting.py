"""Says what an unfinished delivery waits for."""

from collections.abc import Sequence

from django.utils.translation import gettext as _

from relay.delivery import clock
from relay.delivery.models import Delivery, Queued
from relay.languages import zoned_time
from relay.lme.trace.entries import Status
from relay.operations.monitoring import waiting


def explain(deliveries: Sequence[Delivery]) -> dict[int, tuple[Status, str]]:
    """Returns a status and an explanation for each of one destination's deliveries."""
    if not deliveries:
        return {}
    queue = Queued.objects.filter(destination=deliveries[0].destination).select_related("delivery")
    first = queue.exclude(due_at=None).order_by("lane", "due_at").first()
    shared_reasons = list(waiting.of_destination(deliveries[0].destination))
    ended = Status.WAITING, _("Its request has just ended. Trace again to see how.")
    outcomes = {delivery.pk: ended for delivery in deliveries}
    for entry in queue.filter(pk__in=outcomes):
        if entry.is_in_flight:
            reasons = [_("Its request is being sent now.")]
        else:
            reasons = [*shared_reasons, *waiting.of_delivery(entry)] or [_turn(entry, first or entry)]
        if entry.behind:
            ahead = Delivery.objects.filter(pk=entry.behind).values_list("uuid", flat=True).first()
            reasons.append(_("The one ahead is request %(request)s.") % {"request": ahead})
        outcomes[entry.pk] = Status.HELD if entry.held_since else Status.WAITING, " ".join(reasons)
    return outcomes


def _turn(entry: Queued, first: Queued) -> str:
    """Says when a delivery goes that nothing holds back. `first` is at the head of its bot's queue."""
    if entry.due_at and entry.due_at > clock.now():
        return _("Its next attempt is due at %(time)s.") % {"time": zoned_time(entry.due_at)}
    if entry == first:
        return _("It is due, and waits for a worker.")
    text = _("It waits behind a backlog of this bot, which includes request %(request)s.")
    return text % {"request": first.delivery.uuid}
