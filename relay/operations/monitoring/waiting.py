"""Says what holds a waiting delivery back, for its page and for the trace. It goes once all the reasons have ended."""

from collections.abc import Iterator

from django.utils.translation import gettext as _

from relay.delivery import clock
from relay.delivery.integration.channel import channel_of
from relay.delivery.models import Lane, Pause, Queued, Throttle, Worker
from relay.languages import translate_reason, zoned_time
from relay.operations.formatting import age


def of_destination(destination: str) -> Iterator[str]:
    """Yields the reasons that all its deliveries share."""
    for pause in Pause.objects.filter(destination__in=[Pause.EVERYTHING, destination]).order_by("destination"):
        if pause.destination == Pause.EVERYTHING:
            text = _("It waits because everything is paused, since %(time)s. It goes after you resume.")
        else:
            text = _("It waits because its destination is paused, since %(time)s. It goes after you resume.")
        yield text % {"time": zoned_time(pause.since)}
    if channel_of(destination) not in Worker.objects.alive().channel_names():
        yield _("It waits because no worker is running for its channel.")
    if throttle := Throttle.objects.filter(destination=destination).first():
        yield from _limits(throttle)


def of_delivery(queued: Queued) -> Iterator[str]:
    """Yields the reasons of its own."""
    if queued.held_since:
        text = _("%(reason)s. It has been held for %(span)s, uses no attempts, and goes once that is fixed.")
        yield text % {"reason": translate_reason(queued.hold_reason).rstrip("."), "span": age(queued.held_since)}
    if queued.lane == Lane.BACKGROUND:
        yield _("It is being caught up, so the destination's new deliveries go first.")
    if queued.behind and queued.delivery.ordering_key:
        yield _("It waits for an earlier delivery with the same ordering key, and uses no attempts.")
    elif queued.behind:
        yield _("It waits for an earlier delivery that must go first, and uses no attempts.")


def _limits(throttle: Throttle) -> Iterator[str]:
    limits = (
        (throttle.held_until, _("The receiver asked, with Retry-After, to be sent nothing until %(time)s.")),
        (throttle.next_request_at, _("The destination's rate limit allows its next request at %(time)s.")),
        (throttle.next_probe_at, _("Requests are slowed while the receiver fails. The next may go at %(time)s.")),
    )
    for until, text in limits:
        if until and until > clock.now():
            yield text % {"time": zoned_time(until)}
