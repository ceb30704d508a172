"""Says what a resync has found and what has become of it, for its page and for `relay_resync`."""

from typing import NamedTuple

from django.db.models import Sum
from django.utils.translation import gettext as _
from django.utils.translation import ngettext

from relay.delivery.models import Delivery, State
from relay.lme.host import unknown
from relay.lme.models import Resync


class Events(NamedTuple):
    """How many of the events that a resync has queued are in each state."""

    waiting: int
    delivered: int
    failed: int
    not_sent: int
    """Cancelled, superseded, or dropped because the channel was off."""


def events(resync: Resync) -> Events:
    requests = Delivery.objects.filter(resyncrequest__resync=resync)
    counts = {state: int(total) for state, total in requests.values_list("state").annotate(Sum("items"))}
    waiting, delivered, failed = (counts.pop(state, 0) for state in (State.PENDING, State.DELIVERED, State.FAILED))
    return Events(waiting, delivered, failed, sum(counts.values()))


def remarks(resync: Resync) -> list[str]:
    """Returns a sentence for each thing that a resync cannot repair."""
    sentences = [
        _(
            "A resync knows only what the history tables still hold. "
            "A tag or field with no row there stays as it is in the customer's copy."
        )
    ]
    if count := resync.without_start:
        text = ngettext(
            "%(count)s field is left out, since its history only adds and subtracts points.",
            "%(count)s fields are left out, since their history only adds and subtracts points.",
            count,
        )
        sentences.append(text % {"count": f"{count:,}"})
    if count := resync.unbuildable:
        text = ngettext(
            "%(count)s tag or field was left out: its friend is gone, or its newest row is not valid.",
            "%(count)s tags and fields were left out: their friend is gone, or their newest row is not valid.",
            count,
        )
        sentences.append(text % {"count": f"{count:,}"})
    found_nothing = resync.state == Resync.State.DONE and not resync.subjects
    if found_nothing and resync.friend.startswith("U") and (problem := unknown.friend(resync.friend)):
        sentences.append(problem)
    return sentences
