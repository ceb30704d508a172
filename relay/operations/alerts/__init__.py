"""Alerts operators by e-mail. The task cluster calls `check` once a minute."""

from django.conf import settings

from relay import languages
from relay.operations import mail
from relay.operations.alerts import incidents, outages


def check() -> None:
    """Queues an e-mail for whatever newly needs one, and sends those that are due."""
    with languages.use(settings.RELAY_ALERT_LANGUAGE):
        incidents.check()
        outages.check()
    mail.send_due()
