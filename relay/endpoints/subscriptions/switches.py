"""Switching endpoints off and on, and what becomes of their waiting deliveries."""

from django.db import transaction
from django.utils.translation import gettext as _

from relay import languages, reasons
from relay.delivery import clock, sql
from relay.delivery.causes import Cause
from relay.delivery.integration.channel import channel_of, destination_name, number_of
from relay.delivery.integration.routes import Drop
from relay.delivery.models import Queued, State
from relay.delivery.queue import controls
from relay.endpoints.errors import Conflict
from relay.endpoints.models import CHANNEL, ApiKey, Endpoint
from relay.endpoints.subscriptions import signals
from relay.endpoints.subscriptions.operational_types import OperationalType
from relay.reasons import gettext_noop

BY_OPERATOR = gettext_noop("Switched off by an operator")
BY_API = gettext_noop("Switched off through the API")
BY_PORTAL = gettext_noop("Switched off in the portal")

DELETED = Drop(State.CANCELLED, Cause.SWITCHED_OFF, gettext_noop("The endpoint was deleted"))
_ENDED_AT_ONCE = 500


def switched_off(reason: str) -> Drop:
    """Tells the engine to end an endpoint's deliveries as failed, so that they can be recovered."""
    return Drop(State.FAILED, Cause.SWITCHED_OFF, reasons.loads(reason))  # plain SQL reads it as stored


@sql.transaction
def switch_off(endpoint: int, reason: str, *, by_itself: bool = False) -> bool:
    """Switches the endpoint off, and ends its waiting deliveries. Returns False if it was off already."""
    changed = Endpoint.objects.filter(pk=endpoint, disabled_at=None).update(
        disabled_at=clock.now(), disabled_reason=reason
    )
    if changed:
        signals.report(OperationalType.ENDPOINT_DISABLED, [endpoint], trigger="automatic" if by_itself else "manual")
    end_waiting_soon(endpoint)
    return bool(changed)


def switch_on(endpoint: Endpoint) -> None:
    """Switches the endpoint on, and resets its count of failures. The caller holds a transaction."""
    if endpoint.api_key_id and ApiKey.objects.select_for_update().get(pk=endpoint.api_key_id).revoked_at:
        raise Conflict(_("The API key that signs for this endpoint was revoked"), "key_revoked")
    if Endpoint.objects.select_for_update().filter(pk=endpoint.pk, disabled_at__isnull=False).exists():
        signals.report(OperationalType.ENDPOINT_ENABLED, [endpoint.pk])
    Endpoint.objects.filter(pk=endpoint.pk).update(
        disabled_at=None, disabled_reason="", failure_count=0, failing_since=None
    )


def require_on(endpoint: Endpoint) -> None:
    """Raises `Conflict` if the endpoint is switched off."""
    if not endpoint.enabled:
        message = _("The endpoint is switched off: %(reason)s") % {"reason": translated_reason(endpoint)}
        raise Conflict(message, "endpoint_disabled")


def translated_reason(endpoint: Endpoint) -> str:
    """Returns why the endpoint is off, in the active language."""
    return languages.translate_reason(endpoint.disabled_reason)


def end_waiting_soon(endpoint: int) -> None:
    """Ends the waiting deliveries of an endpoint that is off or gone. `sweep` does the rest of a long backlog."""
    # It waits for the commit, because workers lock the queue before the endpoint.
    transaction.on_commit(lambda: _end_waiting(endpoint), robust=True)


def sweep() -> None:
    """Ends what still waits for endpoints that are off or gone, and the pauses of those that are gone."""
    for destination in controls.paused():
        if channel_of(destination) == CHANNEL and not Endpoint.objects.filter(pk=number_of(destination)).exists():
            controls.resume(destination)
    destinations = Queued.objects.filter(destination__startswith=f"{CHANNEL}:").values_list("destination", flat=True)
    waited_for = set(map(number_of, destinations.distinct()))
    on = Endpoint.objects.filter(pk__in=waited_for, disabled_at=None).values_list("pk", flat=True)
    for endpoint in waited_for - set(on):
        while _end_waiting(endpoint):
            pass


def _end_waiting(endpoint: int) -> int:
    waiting = Queued.objects.filter(destination=destination_name(CHANNEL, endpoint), token=None)
    ids = list(waiting.values_list("pk", flat=True)[:_ENDED_AT_ONCE])
    # Read after the deliveries, so that none is ended that came after it was switched on again.
    reason = Endpoint.objects.filter(pk=endpoint).values_list("disabled_reason", flat=True).first()
    if reason == "":
        return 0
    return controls.drop(ids, DELETED if reason is None else switched_off(reason))
