"""Endpoints, as the engine sees them."""

import threading
from collections.abc import Collection, Mapping, Sequence
from datetime import timedelta

from django.db import transaction
from django.urls import reverse, reverse_lazy
from django.utils.translation import gettext as _

from relay.delivery.integration.channel import (
    Channel,
    Description,
    Job,
    Outcome,
    Source,
    Unbuildable,
    Unseen,
    number_of,
)
from relay.delivery.integration.routes import Verdict
from relay.delivery.models import Delivery, ReplayJob
from relay.delivery.replays.catching_up import Scheduler
from relay.endpoints import housekeeping
from relay.endpoints.models import CHANNEL, SOURCE, Account, Endpoint, PublishedEvent
from relay.endpoints.publishing import missing, request_bodies
from relay.endpoints.publishing.intake import outbox
from relay.endpoints.publishing.intake.steps import Intake
from relay.endpoints.publishing.stored import content, event_ids, stored_events
from relay.endpoints.sending import health, operational, outages, routes
from relay.endpoints.subscriptions import auto_recovery
from relay.endpoints.templating import template
from relay.reasons import gettext_noop


class Events(Source):
    """The outbox, and the fan-outs that are under way."""

    name = SOURCE
    unseen_page = reverse_lazy("admin:endpoints_outboxrow_changelist", query={"state": "waiting"})

    def __init__(self) -> None:
        self._intake = Intake()

    def take_in(self) -> int:
        return self._intake.step()

    def unseen(self, limit: int) -> Unseen:
        return outbox.unseen(limit)

    def rows_named(self, text: str) -> Collection[int]:
        return event_ids.named(text)

    def describe(self, delivery: Delivery) -> Description:
        if not (uuid := PublishedEvent.objects.filter(pk=delivery.reference).values_list("uuid", flat=True).first()):
            return super().describe(delivery)
        page = reverse("admin:endpoints_publishedevent_change", args=[delivery.reference])
        return Description(_("Event %(id)s") % {"id": uuid}, page)


class EndpointChannel(Channel):
    """Tells the engine how to send to endpoints, describe them and clean up after them."""

    name = CHANNEL

    catch_up = auto_recovery.POLICY

    def __init__(self) -> None:
        self.sources = [Events()]
        self._housekeeping_wakeup = threading.Event()
        self.jobs = [
            Scheduler(self, self.catch_up).job(),
            Job("housekeeping", housekeeping.every_minute, timedelta(minutes=1), self._housekeeping_wakeup),
            Job("erasure", housekeeping.erase_some, timedelta(seconds=15)),
            Job("outage reports", self._report_outages, timedelta(seconds=5)),
        ]

    def _report_outages(self) -> bool:
        if outages.report():
            self._housekeeping_wakeup.set()
        return False

    def resolve(self, destinations: Collection[int]) -> Mapping[int, Verdict]:
        return routes.resolve(destinations)

    def owners(self, destinations: Collection[int]) -> Mapping[int, int]:
        """Maps endpoints to their accounts. Platform endpoints are one customer, and operational ones stand alone."""
        rows = Endpoint.objects.filter(pk__in=destinations, operational=False).values_list("pk", "account_id")
        return {endpoint: account or 0 for endpoint, account in rows}

    def settled(self, outcomes: Sequence[Outcome]) -> None:
        operational.report_attempts(outcomes)
        if health.record(outcomes):
            transaction.on_commit(self._housekeeping_wakeup.set)

    def queue_missing(self, job: ReplayJob) -> bool:
        return missing.take_step(job)

    def forget(self, deliveries: Collection[int]) -> None:
        content.before_removing(deliveries)

    def rebuild(self, delivery: Delivery) -> bytes:
        stored = PublishedEvent.objects.filter(pk=delivery.reference).first()
        endpoint = Endpoint.objects.filter(pk=number_of(delivery.destination)).first()
        if not stored or not stored_events.has_content(stored) or not endpoint:
            raise Unbuildable(gettext_noop("Its event or its endpoint is gone"))
        reference = Account.objects.filter(pk=stored.account_id or 0).values_list("reference", flat=True).first()
        event = stored_events.as_event(stored, reference)
        return request_bodies.build(endpoint.contract, event, template.load(endpoint.template_json)).content

    def describe(self, destinations: Collection[int]) -> Mapping[int, Description]:
        described = {pk: Description(_("Endpoint %(number)d") % {"number": pk}) for pk in destinations}
        for pk, account in Endpoint.objects.filter(pk__in=destinations).values_list("pk", "account__name"):
            label = _("%(account)s · endpoint %(number)d") % {"account": account or _("Platform"), "number": pk}
            described[pk] = Description(label, reverse("admin:endpoints_endpoint_change", args=[pk]))
        return described

    def existing(self, destinations: Collection[int]) -> Collection[int]:
        return set(Endpoint.objects.filter(pk__in=destinations).values_list("pk", flat=True))
