"""What the endpoints add to the overview, the alerts and the metrics."""

from collections.abc import Iterator
from datetime import timedelta

from django.urls import reverse
from django.utils.translation import gettext as _
from django.utils.translation import ngettext

from relay.delivery.integration.findings import Problem, Sample
from relay.endpoints.models import OutboxRow
from relay.operations.source_readings import UNSEEN_LIMIT


def warnings() -> Iterator[Problem]:
    if count := _refused_rows():
        headline = ngettext("The outbox has %(count)s malformed row", "The outbox has %(count)s malformed rows", count)
        advice = _("They are not sent until they are corrected. The admin's Outbox rows page gives each one's reason.")
        page = reverse("admin:endpoints_outboxrow_changelist", query={"state": "malformed"})
        yield Problem("outbox", headline % {"count": f"{count:,}"}, advice, alert_after=timedelta(), url=page)


def metrics() -> Iterator[Sample]:
    yield Sample("refused_outbox_rows", "Malformed outbox rows, counted up to 10,000.", _refused_rows())


def _refused_rows() -> int:
    return OutboxRow.objects.filter(refused_at__isnull=False)[:UNSEEN_LIMIT].count()
