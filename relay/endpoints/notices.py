"""E-mails to accounts. Each is stored with the change that it tells of, and sent after the commit."""

import logging
from datetime import timedelta

from django.conf import settings
from django.core.mail import send_mail
from django.template.loader import render_to_string

from relay.delivery import clock
from relay.endpoints.models import Endpoint, Notice
from relay.endpoints.values import iso
from relay.transport import mask

logger = logging.getLogger(__name__)

RETRY = timedelta(minutes=5)


def tell_of_switch_off(endpoint: Endpoint, reason: str) -> None:
    """Operators are told of a platform endpoint."""
    recipients = [endpoint.account.email] if endpoint.account else settings.RELAY_ALERT_EMAILS
    since = iso(endpoint.failing_since or clock.now(), "seconds")
    context = {"endpoint": endpoint, "url": mask(endpoint.url), "reason": reason, "since": since}
    text = render_to_string("endpoints/switched_off.txt", context)
    for recipient in filter(None, recipients):
        Notice.objects.create(
            recipient=recipient, subject=f"Webhook endpoint {endpoint.pk} was switched off", text=text
        )


def send_due() -> None:
    """Several processes may run this at once. It must not run in a transaction."""
    due = Notice.objects.filter(due_at__lte=clock.now())
    for notice in due.order_by("due_at")[:100]:
        if not due.filter(pk=notice.pk).update(due_at=clock.now() + RETRY):
            continue
        try:
            send_mail(notice.subject, notice.text, None, [notice.recipient])
        except OSError as error:
            logger.warning("The e-mail %r could not be sent, and will be tried again: %s", notice.subject, error)
            return  # the server is likely to fail the others too, each after its time limit
        notice.delete()
