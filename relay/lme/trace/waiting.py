"""Says what an unfinished delivery waits for."""

from collections.abc import Collection, Sequence

from django.utils.translation import gettext as _
from django.utils.translation import ngettext

from relay import languages
from relay.delivery import clock
from relay.delivery.models import Delivery, Pause, Queued
from relay.delivery.queue import controls
from relay.languages import zoned_time
from relay.lme.trace.entries import Status

_MOST_COUNTED = 1000


def explain(deliveries: Sequence[Delivery]) -> dict[int, tuple[Status, str]]:
    """Returns a status and a sentence for each of one destination's deliveries."""
    if not deliveries:
        return {}
    queued, paused = Queued.objects.in_bulk([delivery.pk for delivery in deliveries]), controls.paused()
    of_destination = Queued.objects.filter(destination=deliveries[0].destination).order_by("lane", "due_at")
    others = list(of_destination.values_list("pk", flat=True)[:_MOST_COUNTED])
    outcomes = {}
    for delivery in deliveries:
        if (entry := queued.get(delivery.pk)) is None:
            outcomes[delivery.pk] = Status.WAITING, _("Its request has just ended. Trace again to see how.")
        elif entry.held_since:
            values = {
                "time": zoned_time(entry.held_since),
                "reason": languages.translate_reason(entry.hold_reason).rstrip("."),
            }
            outcomes[delivery.pk] = Status.HELD, _("It has been held since %(time)s: %(reason)s.") % values
        else:
            outcomes[delivery.pk] = Status.WAITING, _reason(entry, paused, others)
    return outcomes


def _reason(entry: Queued, paused: Collection[str], others: Sequence[int]) -> str:
    if entry.is_in_flight:
        return _("Its request is being sent now.")
    if Pause.EVERYTHING in paused:
        return _("All sending is paused.")
    if entry.destination in paused:
        return _("This channel of the bot is paused.")
    if entry.behind:
        first = Delivery.objects.filter(pk=entry.behind).values_list("uuid", flat=True).first()
        return _("It waits for request %(request)s, which must arrive before it.") % {"request": first}
    if entry.due_at and entry.due_at > clock.now():
        return _("Its next attempt is due at %(time)s.") % {"time": zoned_time(entry.due_at)}
    ahead = [pk for pk in others if pk < entry.pk]
    if not ahead:
        return _("It is due, and waits for a worker.")
    first = Delivery.objects.filter(pk=min(ahead)).values_list("uuid", flat=True).first()
    if len(others) == _MOST_COUNTED:
        return _("It waits behind a backlog of this bot, which includes request %(request)s.") % {"request": first}
    return ngettext(
        "It waits behind %(count)d earlier request of this bot: %(request)s.",
        "It waits behind %(count)d earlier requests of this bot. The oldest is %(request)s.",
        len(ahead),
    ) % {"count": len(ahead), "request": first}
