"""Says what holds a waiting delivery back."""

from collections.abc import Iterator
from typing import NamedTuple

from django.utils.translation import gettext as _

from relay import languages
from relay.console.display import links
from relay.console.display.links import Link
from relay.delivery import clock
from relay.delivery.integration.channel import channel_of
from relay.delivery.models import Lane, Pause, Queued, Throttle, Worker
from relay.operations.formatting import age


class Obstacle(NamedTuple):
    text: str
    link: Link | None = None


def reasons(queued: Queued) -> list[Obstacle]:
    """Returns every reason that applies, since the delivery goes only when all of them have ended."""
    return [*_pauses(queued), *_own_faults(queued), *_throttles(queued), *_order(queued)]


def _pauses(queued: Queued) -> Iterator[Obstacle]:
    for pause in Pause.objects.filter(destination__in=[Pause.EVERYTHING, queued.destination]).order_by("destination"):
        if pause.destination == Pause.EVERYTHING:
            text = _("It waits because everything is paused, since %(time)s. It goes after you resume.")
        else:
            text = _("It waits because its destination is paused, since %(time)s. It goes after you resume.")
        link = Link(_("Pauses"), links.to("delivery_pause_changelist"))
        yield Obstacle(text % {"time": languages.zoned_time(pause.since)}, link)


def _own_faults(queued: Queued) -> Iterator[Obstacle]:
    if channel_of(queued.destination) not in Worker.objects.alive().channel_names():
        yield Obstacle(_("It waits because no worker is running for its channel."))
    if queued.held_since:
        text = _("%(reason)s. It has been held for %(span)s, uses no attempts, and goes once that is fixed.")
        yield Obstacle(
            text
            % {"reason": languages.translate_reason(queued.hold_reason).rstrip("."), "span": age(queued.held_since)}
        )


def _throttles(queued: Queued) -> Iterator[Obstacle]:
    if not (throttle := Throttle.objects.filter(destination=queued.destination).first()):
        return
    limits = (
        (throttle.held_until, _("The receiver asked, with Retry-After, to be sent nothing until %(time)s.")),
        (throttle.next_request_at, _("The destination's rate limit allows its next request at %(time)s.")),
        (throttle.next_probe_at, _("Requests are slowed while the receiver fails. The next may go at %(time)s.")),
    )
    for until, text in limits:
        if until and until > clock.now():
            yield Obstacle(text % {"time": languages.zoned_time(until)})


def _order(queued: Queued) -> Iterator[Obstacle]:
    if queued.lane == Lane.BACKGROUND:
        yield Obstacle(_("It is being caught up, so the destination's new deliveries go first."))
    if queued.behind:
        link = Link(_("The one ahead"), links.to("delivery_delivery_change", queued.behind))
        if queued.delivery.ordering_key:
            text = _("It waits for an earlier delivery with the same ordering key, and uses no attempts.")
        else:
            text = _("It waits for an earlier delivery that must go first, and uses no attempts.")
        yield Obstacle(text, link)
