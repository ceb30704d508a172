"""The log of every channel's deliveries. Its failed deliveries are the dead-letter list."""

from typing import Any, NamedTuple

from django.contrib import admin
from django.db import DatabaseError
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy

from relay.console.display import links, states
from relay.console.engine import overview
from relay.console.engine.delivery_actions import Cancel, Replay, TryNow
from relay.console.engine.delivery_filter import DeliveryFilter
from relay.console.frame import lists
from relay.console.frame.filters import PAGE_SIZE
from relay.console.frame.pages import Pages, key_in_address
from relay.console.frame.responses import database_down, show
from relay.delivery.causes import Cause
from relay.delivery.integration.registry import active_sources
from relay.delivery.models import Attempt, Delivery, Unreported
from relay.delivery.queue import controls
from relay.delivery.records import bodies, first_attempts
from relay.operations import delivery_search
from relay.operations.delivery_search import WINDOW
from relay.operations.monitoring import waiting
from relay.operations.monitoring.source_readings import UNSEEN_LIMIT
from relay.operations.paging import Search

VIEW_BODY = "delivery.view_body"
_BODY_BYTES_SHOWN = 100_000


@admin.register(Delivery)
class DeliveryPages(Pages):
    action_classes = (Replay, TryNow, Cancel)
    extra_pages = {"body": VIEW_BODY, "unseen": "delivery.view_delivery", "failing": "delivery.view_delivery"}
    menu_name = gettext_lazy("Deliveries")
    failing = staticmethod(overview.failing_destinations)

    def list_page(self, request: HttpRequest) -> HttpResponse:
        form = DeliveryFilter(request.GET)
        if not form.is_valid():
            return show(request, "console/deliveries.html", self.list_title(), form=form)
        query = form.query()
        ids, pager = lists.one_page(request, query.search(None if form.cleaned_data["thorough"] else WINDOW))
        found, paused = Delivery.objects.select_related("queued").in_bulk(ids), controls.paused()
        rows = [
            (delivery, place, states.shown_state(delivery, paused), states.shown_time(delivery, query.state))
            for delivery, place in links.with_places(found[pk] for pk in ids if pk in found)
        ]
        settings_pages = {place.url for place in links.places(query.destinations).values()} - {""}
        return show(
            request,
            "console/deliveries.html",
            form.title(),
            form=form,
            query=query,
            window=WINDOW,
            settings_page=settings_pages.pop() if len(settings_pages) == 1 else "",
            rows=rows,
            replay_all=form.replay_link(),
            **pager,
        )

    def object_page(self, request: HttpRequest, number: int) -> HttpResponse:
        delivery = get_object_or_404(Delivery.objects.select_related("queued"), pk=number)
        paused, queued = controls.paused(), getattr(delivery, "queued", None)
        state = states.shown_state(delivery, paused)
        reasons = []
        if queued and not queued.is_in_flight:
            reasons = [*waiting.of_destination(queued.destination), *waiting.of_delivery(queued)]
        body = bodies.read([number]).get(number) if request.user.has_perm(VIEW_BODY) else None
        return show(
            request,
            "console/delivery.html",
            _("Delivery %(id)s") % {"id": delivery.uuid},
            pages=self,
            delivery=delivery,
            place=links.places([delivery.destination])[delivery.destination],
            state=state,
            paused=delivery.destination in paused,
            reasons=reasons,
            explanation=delivery.cause and Cause(delivery.cause).explanation,
            unreported=Unreported.objects.filter(delivery=delivery).exists(),
            origin=delivery_search.origin(delivery),
            body_size=bodies.sizes([number]).get(number),
            body=_as_text(body),
            **_attempts(request, delivery, body),
        )

    def unseen(self, request: HttpRequest) -> HttpResponse:
        if not (source := active_sources().get(request.GET.get("source", ""))):
            raise Http404
        if source.unseen_page:
            return redirect(str(source.unseen_page))
        try:
            rows, total = source.list_unseen(PAGE_SIZE), source.unseen(UNSEEN_LIMIT).count
        except DatabaseError as error:
            return database_down(request, source.database, error)
        title = _("Unseen rows of %(source)s") % {"source": source.name}
        return show(request, "console/unseen.html", title, rows=links.with_places(rows), more=total - len(rows))

    def body(self, request: HttpRequest) -> HttpResponse:
        """Returns the exact bytes of a delivery, or of one of its attempts, as a download."""
        delivery = get_object_or_404(Delivery, uuid=request.GET.get("id", ""))
        if "attempt" in request.GET:
            attempt = get_object_or_404(Attempt, delivery=delivery, pk=key_in_address(request.GET["attempt"]))
            content = bodies.sent_by([attempt]).get(attempt.pk)
        else:
            content = bodies.read([delivery.pk]).get(delivery.pk)
        if content is None:
            raise Http404
        disposition = {"Content-Disposition": f'attachment; filename="{delivery.uuid}.json"'}
        return HttpResponse(content, content_type="application/octet-stream", headers=disposition)


class ShownAttempt(NamedTuple):
    attempt: Attempt
    reply: str
    sent_size: int | None
    """None if the bytes are gone, or the user may not see them."""
    other_body: str
    """What it sent, if that is not the delivery's body of today."""


def _attempts(request: HttpRequest, delivery: Delivery, body: bytes | None) -> dict[str, Any]:
    """Returns one page of the attempts. A reply may repeat the body, so it needs the same permission."""
    everything = Attempt.objects.filter(delivery=delivery)
    ids, pager = lists.one_page(request, Search([everything]))
    attempts = list(everything.filter(pk__in=ids).order_by("-pk"))
    if only_attempt := first_attempts.kept_in(delivery):
        attempts.insert(0, only_attempt)
    may_read = request.user.has_perm(VIEW_BODY)
    sent_by = bodies.sent_by(attempts) if may_read and attempts else {}
    shown = []
    for attempt in attempts:
        reply, sent = _as_text(attempt.reply if may_read else None), sent_by.get(attempt.pk)
        other_body = "" if sent == body else _as_text(sent)
        shown.append(ShownAttempt(attempt, reply, None if sent is None else len(sent), other_body))
    return {"attempts": shown, **pager}


def _as_text(content: bytes | memoryview | None) -> str:
    if not content:
        return ""
    start = bytes(content[:_BODY_BYTES_SHOWN]).decode(errors="replace")
    return f"{start}…" if len(content) > _BODY_BYTES_SHOWN else start
