"""How the two channels retry and catch up, as the settings say."""

from datetime import timedelta

from django.conf import settings

from relay.delivery.integration.catch_up_policy import CatchUpPolicy
from relay.delivery.policy import Policy

ATTEMPTS = 3
_SHORTEST_INTERVAL = timedelta(seconds=0.1)


def attempts() -> Policy:
    return Policy(settings.RELAY_LME_TIMEOUT, (settings.RELAY_LME_RETRY,) * (ATTEMPTS - 1))


def catch_up() -> CatchUpPolicy | None:
    """Returns None while catching up is off."""
    if not settings.RELAY_LME_CATCH_UP:
        return None
    return CatchUpPolicy(settings.RELAY_LME_CATCH_UP, max(settings.RELAY_LME_RETRY, _SHORTEST_INTERVAL), for_all=True)
