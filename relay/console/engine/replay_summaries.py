"""What the console says before and after a replay, whichever page it starts from."""

from collections.abc import Collection
from typing import NamedTuple

from django import forms
from django.contrib import messages
from django.db import DatabaseError
from django.db.models import Count, QuerySet, Sum
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy, ngettext

from relay.console.display import links, summaries
from relay.delivery.integration.channel import channel_of
from relay.delivery.integration.registry import active_channels
from relay.delivery.models import Delivery, Pause, ReplayJob, Worker
from relay.delivery.queue import controls, ordering
from relay.languages import translate_reason
from relay.operations import replays

_OBSTACLES_NAMED = 10


class SupersededForm(forms.Form):
    keep_superseded = forms.BooleanField(label=gettext_lazy("Send superseded events too"), required=False)


class Preview(NamedTuple):
    destinations: list[str]
    lines: list[str]
    """Each names a destination, and counts its deliveries and events."""
    warnings: list[str]


def preview(deliveries: QuerySet[Delivery]) -> Preview:
    counts = list(deliveries.values_list("destination").annotate(Count("pk"), Sum("items")))
    destinations = [destination for destination, *_totals in counts]
    warnings = obstacles(destinations)
    if overtaken := ordering.count_overtaken(deliveries):
        warning = _("Overtaken: %(count)s. For each, a later event with the same ordering key has been delivered.")
        warnings.insert(0, warning % {"count": f"{overtaken:,}"})
    return Preview(destinations, summaries.by_destination(counts), warnings)


def skips_superseded(request: HttpRequest, destinations: Collection[str]) -> bool:
    """Returns whether the replay that this request confirms leaves superseded events out. It does unless told."""
    return can_supersede(destinations) and "keep_superseded" not in request.POST


def can_supersede(destinations: Collection[str]) -> bool:
    """Returns whether any of these destinations can have superseded events. An empty list means all."""
    channels = {name for name, channel in active_channels().items() if channel.supersedes_events}
    return bool(channels & set(map(channel_of, destinations)) if destinations else channels)


def superseded_note(deliveries: QuerySet[Delivery] | None) -> str:
    """Explains the choice, and counts what it leaves out of these deliveries. With None, it does not count."""
    meaning = _("An event is superseded once a newer one has replaced it. Sending it would undo the newer one.")
    if deliveries is None:
        return meaning
    try:
        count = replays.count_superseded(deliveries)
    except DatabaseError:
        return f"{_('They cannot be counted now, because a database is down.')} {meaning}"
    left_out = ngettext(
        "Unless you tick this, %(count)s event is left out.",
        "Unless you tick this, %(count)s events are left out.",
        count,
    )
    return f"{left_out % {'count': f'{count:,}'}} {meaning}"


def obstacles(destinations: Collection[str]) -> list[str]:
    """Returns why nothing would be sent to some of these destinations now."""
    paused = controls.paused()
    dropped = replays.drop_reasons(destinations)
    names = sorted(dropped.keys() | (paused & set(destinations)))
    places = links.places(names[:_OBSTACLES_NAMED])
    found = [_("Everything is paused, so nothing is sent until you resume.")] if Pause.EVERYTHING in paused else []
    for name in names[:_OBSTACLES_NAMED]:
        if name in dropped:
            text = _("Nothing will be sent to %(destination)s. %(reason)s.")
        else:
            text = _("%(destination)s is paused, so nothing is sent to it until you resume.")
        found.append(text % {"destination": places[name].label, "reason": translate_reason(dropped.get(name, ""))})
    if others := len(names[_OBSTACLES_NAMED:]):
        found.append(_("Other destinations that are paused or off: %(count)s.") % {"count": f"{others:,}"})
    if not Worker.objects.alive().exists():
        found.append(_("No worker is alive, so nothing is sent until one runs."))
    return found


def show_job(request: HttpRequest, job: ReplayJob) -> HttpResponse | None:
    """Leads to the page that follows a new job. A user who may not open it gets a message, and None is returned."""
    if request.user.has_perm("relay.view_replayjob"):
        return redirect("admin:relay_replayjob_change", job.pk)
    started = _("Replay %(id)s was started for %(deliveries)s.")
    messages.info(request, started % {"id": job.pk, "deliveries": summaries.count_deliveries(job.total)})
    return None
