"""How an endpoint is doing, for the APIs, the admin and the portal."""

from django.db.models import Q, TextChoices
from django.utils.translation import gettext_lazy as _

from relay.endpoints.models import Endpoint


class Health(TextChoices):
    HEALTHY = "healthy", _("Healthy")
    FAILING = "failing", _("Failing")
    OFF = "off", _("Switched off")


HEALTH_CONDITIONS = {
    Health.HEALTHY: Q(disabled_at=None, failure_count=0),
    Health.FAILING: Q(disabled_at=None, failure_count__gt=0),
    Health.OFF: Q(disabled_at__isnull=False),
}


def health(endpoint: Endpoint) -> Health:
    if not endpoint.enabled:
        return Health.OFF
    return Health.FAILING if endpoint.failure_count else Health.HEALTHY
