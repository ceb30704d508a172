"""Endpoints, as the engine sees them."""

import threading
from collections.abc import Collection, Iterator, Mapping, Sequence
from datetime import timedelta

from django.db import transaction
from django.urls import reverse
from django.utils.translation import gettext as _
from django.utils.translation import ngettext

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
from relay.delivery.integration.findings import Problem, Sample
from relay.delivery.integration.routes import Verdict
from relay.delivery.models import Delivery
from relay.endpoints import checks, housekeeping, permissions
from relay.endpoints.accounts.labels import id_in_account_label
from relay.endpoints.models import CHANNEL, SOURCE, Account, Endpoint, OutboxRow, PublishedEvent
from relay.endpoints.publishing import fan_out, outbox, stored_events
from relay.endpoints.publishing.intake import Intake
from relay.endpoints.sending import health, routes
from relay.operations import parsing
from relay.operations.source_readings import UNSEEN_LIMIT
from relay.stored_texts import gettext_noop


class Events(Source):
    """The outbox, and the fan-outs that are under way."""

    name = SOURCE
    unseen_page = "admin:endpoints_outboxrow_changelist"

    def __init__(self) -> None:
        self._intake = Intake()

    def take_in(self) -> int:
        return self._intake.step()

    def unseen(self, limit: int) -> Unseen:
        return outbox.unseen(limit)

    def row_with_uuid(self, uuid: str) -> int | None:
        return PublishedEvent.objects.filter(uuid=uuid).values_list("pk", flat=True).first()

    def describe(self, delivery: Delivery) -> Description:
        if not (uuid := PublishedEvent.objects.filter(pk=delivery.reference).values_list("uuid", flat=True).first()):
            return super().describe(delivery)
        page = reverse("admin:endpoints_publishedevent_change", args=[delivery.reference])
        return Description(_("Event %(id)s") % {"id": uuid}, page)


class EndpointChannel(Channel):
    """Tells the engine how to send to endpoints, describe them and clean up after them."""

    name = CHANNEL
    checks = (checks.sections,)
    purges = (housekeeping.purge,)
    viewer_permissions = permissions.VIEWER
    operator_permissions = permissions.OPERATOR
    permissions_leading_to_bodies = permissions.LEADING_TO_BODIES

    def __init__(self) -> None:
        self.sources = [Events()]
        self._housekeeping_wakeup = threading.Event()
        self.jobs = [
            Job("housekeeping", housekeeping.every_minute, timedelta(minutes=1), self._housekeeping_wakeup),
            Job("erasure", housekeeping.erase_some, timedelta(seconds=15)),
        ]

    def resolve(self, destinations: Collection[int]) -> Mapping[int, Verdict]:
        return routes.resolve(destinations)

    def owners(self, destinations: Collection[int]) -> Mapping[int, int]:
        """Maps endpoints to their accounts. Platform endpoints count as one customer together."""
        rows = Endpoint.objects.filter(pk__in=destinations).values_list("pk", "account_id")
        return {endpoint: account or 0 for endpoint, account in rows}

    def settled(self, outcomes: Sequence[Outcome]) -> None:
        if health.record(outcomes):
            transaction.on_commit(self._housekeeping_wakeup.set)

    def rebuild(self, delivery: Delivery) -> bytes:
        stored = PublishedEvent.objects.filter(pk=delivery.reference).first()
        endpoint = Endpoint.objects.filter(pk=number_of(delivery.destination)).first()
        if not stored or not stored.data or not endpoint:
            raise Unbuildable(gettext_noop("Its event or its endpoint is gone"))
        reference = Account.objects.filter(pk=stored.account_id or 0).values_list("reference", flat=True).first()
        return fan_out.body(endpoint.contract, stored_events.as_event(stored, reference))

    def describe(self, destinations: Collection[int]) -> Mapping[int, Description]:
        described = {pk: Description(_("Endpoint %(number)d") % {"number": pk}) for pk in destinations}
        for pk, account in Endpoint.objects.filter(pk__in=destinations).values_list("pk", "account__name"):
            label = _("%(account)s · endpoint %(number)d") % {"account": account or _("Platform"), "number": pk}
            described[pk] = Description(label, reverse("admin:endpoints_endpoint_change", args=[pk]))
        return described

    def existing(self, destinations: Collection[int]) -> Collection[int]:
        return set(Endpoint.objects.filter(pk__in=destinations).values_list("pk", flat=True))

    def parse_label(self, text: str) -> int | None:
        return parsing.number_in_label(text, lambda pk: _("Endpoint %(number)d") % {"number": pk})

    def destinations_of_owner(self, text: str) -> Collection[int] | None:
        if (account := id_in_account_label(text)) is None:
            return None
        return list(Endpoint.objects.filter(account=account).values_list("pk", flat=True))

    def warnings(self) -> Iterator[Problem]:
        if count := _refused_rows():
            headline = ngettext(
                "The outbox has %(count)s malformed row", "The outbox has %(count)s malformed rows", count
            )
            advice = _(
                "They are not sent until they are corrected. The admin's Outbox rows page gives each one's reason."
            )
            page = reverse("admin:endpoints_outboxrow_changelist", query={"state": "malformed"})
            yield Problem("outbox", headline % {"count": f"{count:,}"}, advice, alert_after=timedelta(), url=page)

    def metrics(self) -> Iterator[Sample]:
        yield Sample("refused_outbox_rows", "Malformed outbox rows, counted up to 10,000.", _refused_rows())


def _refused_rows() -> int:
    return OutboxRow.objects.filter(refused_at__isnull=False)[:UNSEEN_LIMIT].count()
