"""The queue of e-mails, to operators and customers. One that fails is tried again, but nobody gets it over twice.

Queue an e-mail in the transaction of the change that it reports, so that a crash can neither lose nor repeat it.
"""

import logging
from collections.abc import Iterable
from contextlib import suppress
from datetime import timedelta
from smtplib import SMTPRecipientsRefused, SMTPResponseException

from django.conf import settings
from django.core import mail
from django.core.mail.backends.base import BaseEmailBackend
from django.db.models import F, Q

from relay.delivery import clock
from relay.models import QueuedEmail

logger = logging.getLogger(__name__)

ALERT_PREFIX = "[webhook-relay]"
MAX_UNCONFIRMED_SENDS = 2
_BATCH = 100
_RETRY_AFTER = timedelta(minutes=2)
_ALERT_OUTDATED_AFTER = timedelta(days=1)
_TO_OPERATORS = Q(recipient="")


def queue(recipient: str, subject: str, paragraphs: Iterable[str], owner: str = "") -> None:
    """Stores an e-mail. `owner` names the customer whose data it holds, for `erase`."""
    one_line = " ".join(subject.split())  # it may hold a customer's name
    text, now = "\n\n".join(paragraphs) + "\n", clock.now()
    QueuedEmail.objects.create(
        recipient=recipient, owner=owner, subject=one_line, text=text, created_at=now, due_at=now
    )


def alert_operators(subject: str, paragraphs: Iterable[str]) -> None:
    """Stores an e-mail to `RELAY_ALERT_EMAILS`, if that names anyone."""
    if settings.RELAY_ALERT_EMAILS:
        queue("", f"{ALERT_PREFIX} {subject}", paragraphs)


def erase(owner: str) -> None:
    QueuedEmail.objects.filter(owner=owner).delete()


def send_due() -> bool:
    """Sends a batch of the e-mails that are due, the operators' first. Returns True if more may be due.

    Several processes may do so at once, but not in a transaction.
    """
    now = clock.now()
    outdated_alerts = _TO_OPERATORS & Q(created_at__lt=now - _ALERT_OUTDATED_AFTER)
    QueuedEmail.objects.filter(outdated_alerts | Q(created_at__lt=now - settings.RELAY_RETENTION)).delete()
    due = QueuedEmail.objects.filter(due_at__lte=now)
    alerts = due.filter(_TO_OPERATORS).order_by("pk")[:_BATCH] if settings.RELAY_ALERT_EMAILS else []
    batch = [*alerts, *due.exclude(_TO_OPERATORS).order_by("due_at", "pk")[:_BATCH]]
    for email in batch:
        is_ours = due.filter(pk=email.pk).update(due_at=clock.now() + _RETRY_AFTER)
        if is_ours and not _connect_and_send(email):
            return False  # the others would fail too, each after its time limit
    return len(batch) >= _BATCH


def _connect_and_send(email: QueuedEmail) -> bool:
    """Returns False if it failed through a fault of the mail server, and not of this e-mail's address."""
    server = mail.get_connection()
    try:
        server.open()
        _send(email, server)
    except (OSError, ValueError) as error:
        logger.error("The e-mail %d could not be sent, and will be tried again. Check EMAIL_URL: %s", email.pk, error)
        return isinstance(error, SMTPRecipientsRefused | ValueError)
    finally:
        with suppress(OSError):  # a failed QUIT says nothing about the e-mail
            server.close()
    return True


def _send(email: QueuedEmail, server: BaseEmailBackend) -> None:
    """Sends one e-mail. A slow server may deliver it and confirm too late, so sends without an answer are limited."""
    stored = QueuedEmail.objects.filter(pk=email.pk)
    # It is counted beforehand, so that a process that dies while it waits is counted too.
    below_limit = stored.filter(unconfirmed_sends__lt=MAX_UNCONFIRMED_SENDS)
    if not below_limit.update(unconfirmed_sends=F("unconfirmed_sends") + 1):
        if stored.delete()[0]:
            logger.warning("The mail server never confirmed the e-mail %d. It is not sent again.", email.pk)
        return
    recipients = [email.recipient] if email.recipient else settings.RELAY_ALERT_EMAILS
    try:
        mail.send_mail(email.subject, email.text, None, recipients, connection=server)
    except (SMTPResponseException, SMTPRecipientsRefused, ValueError):
        stored.update(unconfirmed_sends=F("unconfirmed_sends") - 1)  # it was refused, so it cannot have arrived
        raise
    stored.delete()
