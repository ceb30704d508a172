"""What the endpoints add to the overview, the alerts and the metrics."""

from collections.abc import Iterator
from datetime import timedelta

from django.urls import reverse
from django.utils.translation import gettext as _
from django.utils.translation import ngettext

from relay.delivery import clock
from relay.delivery.integration.findings import Problem, Sample
from relay.endpoints.models import Endpoint, OutboxRow
from relay.endpoints.subscriptions.credentials import client_certificates
from relay.operations.formatting import id_list
from relay.operations.monitoring.source_readings import UNSEEN_LIMIT


def warnings() -> Iterator[Problem]:
    if count := _refused_rows():
        headline = ngettext("The outbox has %(count)s malformed row", "The outbox has %(count)s malformed rows", count)
        advice = _("They are not sent until they are corrected. The admin's Outbox rows page gives each one's reason.")
        page = reverse("admin:endpoints_outboxrow_changelist", query={"state": "malformed"})
        # A row that only came before its account or type is usually taken in a moment later.
        has_faulty_rows = OutboxRow.objects.filter(refused_at__isnull=False, awaits=None).exists()
        alert_after = timedelta() if has_faulty_rows else timedelta(minutes=5)
        yield Problem("outbox", headline % {"count": f"{count:,}"}, advice, alert_after=alert_after, url=page)
    if ids := _expiring_certificates():
        headline = ngettext(
            "%(count)s client certificate has expired or soon will",
            "%(count)s client certificates have expired or soon will",
            len(ids),
        )
        advice = _("Their customers must replace them. The endpoints are: %(ids)s.") % {"ids": id_list(ids)}
        page = reverse("admin:endpoints_endpoint_change", args=[ids[0]])
        yield Problem("client certificates", headline % {"count": f"{len(ids):,}"}, advice, url=page)


def metrics() -> Iterator[Sample]:
    yield Sample("refused_outbox_rows", "Malformed outbox rows, counted up to 10,000.", _refused_rows())


def _refused_rows() -> int:
    return OutboxRow.objects.filter(refused_at__isnull=False)[:UNSEEN_LIMIT].count()


def _expiring_certificates() -> list[int]:
    soon = clock.now() + client_certificates.WARNING_PERIOD
    expiring = Endpoint.objects.filter(certificate_expires_at__lte=soon, disabled_at=None)
    return list(expiring.order_by("certificate_expires_at").values_list("pk", flat=True))
