"""Alerts when destinations have failed for a set time, and says when they recover. Many share one e-mail."""

import logging
from collections.abc import Sequence
from datetime import timedelta

from django.conf import settings
from django.db import transaction
from django.db.models import Exists, OuterRef
from django.utils.translation import gettext as _
from django.utils.translation import ngettext

from relay import languages
from relay.delivery import clock, sql
from relay.delivery.causes import Cause
from relay.delivery.models import Lease, Outage
from relay.models import AlertedOutage
from relay.operations import destinations, mail
from relay.operations.formatting import span

logger = logging.getLogger(__name__)

_LEASE = "outage alerts"
_LEAST_INTERVAL = timedelta(minutes=4, seconds=30)  # every fifth check, even if that one is a little early
_LISTED = 50


def check() -> None:
    """Queues the e-mails about outages that began or ended. A lease keeps them some minutes apart."""
    if not settings.RELAY_ALERT_OUTAGE_AFTER:
        return
    lease, _created = Lease.objects.get_or_create(job=_LEASE, defaults={"expires_at": clock.now()})
    if lease.expires_at > clock.now():
        return
    ended, started = _ended(), _started()
    if not ended and not started:
        return
    # A channel may ask a slow database for a name, so the e-mails are written before the transaction.
    written = [_recovery_email(ended)] if ended else []
    if started:
        written.append(_failure_email(started))
    with transaction.atomic():
        unchanged = Lease.objects.filter(job=_LEASE, expires_at=lease.expires_at)
        if not unchanged.update(expires_at=clock.now() + _LEAST_INTERVAL):
            return  # another cluster was faster
        _record(ended, started)
        for subject, paragraphs in written:
            mail.alert_operators(subject, paragraphs)
    logger.warning("Alert: %d more destinations are failing, and %d no longer are.", len(started), len(ended))


def _ended() -> list[AlertedOutage]:
    """Returns the alerted outages that are over, even if their destination has begun a new one."""
    same_outage = Outage.objects.filter(destination=OuterRef("destination"), since=OuterRef("since"))
    return list(AlertedOutage.objects.exclude(Exists(same_outage)).order_by("since", "destination"))


def _started() -> list[Outage]:
    """Returns the outages that have lasted long enough, and have had no alert."""
    alerted = AlertedOutage.objects.filter(destination=OuterRef("destination"), since=OuterRef("since"))
    long_outages = Outage.objects.filter(since__lte=clock.now() - settings.RELAY_ALERT_OUTAGE_AFTER)
    return list(long_outages.exclude(Exists(alerted)).order_by("since", "destination"))


def _record(ended: Sequence[AlertedOutage], started: Sequence[Outage]) -> None:
    for batch in sql.batches([outage.destination for outage in ended], 1000):
        AlertedOutage.objects.filter(destination__in=batch).delete()
    new = [AlertedOutage(destination=outage.destination, since=outage.since) for outage in started]
    AlertedOutage.objects.bulk_create(new, batch_size=1000)


def _failure_email(outages: Sequence[Outage]) -> tuple[str, list[str]]:
    labels = _labels(outages)
    if len(outages) == 1:
        subject = _("%(destination)s is failing") % {"destination": labels[outages[0].destination]}
    else:
        subject = ngettext("%(count)s destination is failing", "%(count)s destinations are failing", len(outages))
        subject %= {"count": f"{len(outages):,}"}
    opening = _("For over %(time)s, no request to these destinations has succeeded:")
    line = _("%(destination)s: failing since %(since)s. Latest failure: %(cause)s, at %(latest)s.")
    lines = [
        line
        % {
            "destination": labels[outage.destination],
            "since": languages.zoned_time(outage.since),
            "cause": dict(Cause.choices).get(outage.cause, outage.cause),
            "latest": languages.zoned_time(outage.last_failure_at),
        }
        for outage in outages[:_LISTED]
    ]
    return subject, [
        opening % {"time": span(settings.RELAY_ALERT_OUTAGE_AFTER)},
        _as_list(lines, len(outages)),
        _("The admin's overview shows more. You will get another e-mail when they recover."),
    ]


def _recovery_email(outages: Sequence[AlertedOutage]) -> tuple[str, list[str]]:
    labels = _labels(outages)
    if len(outages) == 1:
        subject = _("%(destination)s has recovered") % {"destination": labels[outages[0].destination]}
    else:
        subject = ngettext("%(count)s destination has recovered", "%(count)s destinations have recovered", len(outages))
        subject %= {"count": f"{len(outages):,}"}
    line = _("%(destination)s: had been failing since %(since)s.")
    lines = [
        line % {"destination": labels[outage.destination], "since": languages.zoned_time(outage.since)}
        for outage in outages[:_LISTED]
    ]
    return subject, [
        _("These outages are over. A request has succeeded, or the destination was changed or removed:"),
        _as_list(lines, len(outages)),
        _("Check the admin for deliveries that failed meanwhile and still need a replay."),
    ]


def _labels(outages: Sequence[Outage | AlertedOutage]) -> dict[str, str]:
    described = destinations.describe(outage.destination for outage in outages[:_LISTED])
    return {name: " ".join(description.label.split()) for name, description in described.items()}


def _as_list(lines: list[str], total: int) -> str:
    if total > len(lines):
        lines = [*lines, _("And %(count)s more.") % {"count": f"{total - len(lines):,}"}]
    return "\n".join(f"- {line}" for line in lines)
