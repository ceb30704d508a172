"""The alert about the relay's own database. A worker sends it from memory, since no other e-mail can then be queued."""

import logging
from collections.abc import Sequence
from math import inf
from time import monotonic

from django.conf import settings
from django.core.mail import send_mail
from django.db import DEFAULT_DB_ALIAS
from django.utils.translation import gettext as _

from relay import languages
from relay.delivery.health.stalls import Stall
from relay.operations import databases, mail
from relay.operations.monitoring import health

logger = logging.getLogger(__name__)

_RETRY_SECONDS = 120
_OVER_AFTER_SECONDS = 300  # a full disk takes a write now and then


class DirectAlert:
    """Sends one e-mail for an incident. Without the database, workers cannot agree on a sender, so each sends one."""

    def __init__(self) -> None:
        self._seen_at = self._tried_at = -inf
        self._is_sent = False

    def follow(self, worker: str, stalls: Sequence[Stall]) -> None:
        own = [stall for stall in stalls if stall.setting == databases.setting_of(DEFAULT_DB_ALIAS)]
        if not own or not settings.RELAY_ALERT_EMAILS:
            return
        if monotonic() - self._seen_at > _OVER_AFTER_SECONDS:
            self._is_sent = False
        self._seen_at = monotonic()
        if not self._is_sent and monotonic() - self._tried_at > _RETRY_SECONDS:
            self._tried_at = monotonic()
            self._is_sent = _send(worker, own)


def _send(worker: str, stalls: Sequence[Stall]) -> bool:
    with languages.use(settings.RELAY_ALERT_LANGUAGE):
        problem = health.stall_problem(stalls)
        ending = _("The worker %(name)s sends this itself. It goes on as soon as the database takes writes.")
        text = f"{problem.advice}\n\n{ending % {'name': worker}}\n"
    try:
        send_mail(f"{mail.ALERT_PREFIX} {problem.headline}", text, None, settings.RELAY_ALERT_EMAILS)
    except OSError as error:
        logger.error("The alert could not be sent, and will be tried again. Check EMAIL_URL: %s", error)
        return False
    return True
