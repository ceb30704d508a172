"""System checks for settings that are valid alone, but probably not what was meant."""

from collections.abc import Iterator
from typing import Any

from django.conf import settings
from django.core import checks


def alerts_have_a_mail_server(**_: Any) -> Iterator[checks.CheckMessage]:
    if settings.RELAY_ALERT_EMAILS and ".console." in settings.EMAIL_BACKEND:
        yield checks.Warning(
            "RELAY_ALERT_EMAILS is set, but alerts would only be printed.",
            hint="Set EMAIL_URL to a mail server, like smtp+tls://user:password@host:587.",
            id="relay.W001",
        )


def addresses_are_guarded(**_: Any) -> Iterator[checks.CheckMessage]:
    if any(network.prefixlen == 0 for network in settings.RELAY_ALLOWED_NETWORKS):
        yield checks.Warning(
            "RELAY_ALLOWED_NETWORKS lets customers' URLs reach every internal address.",
            hint="List only the private networks that receivers are on. Public addresses need no entry.",
            id="relay.W002",
        )
