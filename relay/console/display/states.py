"""The states that pages show. A waiting delivery has finer ones than the one that is stored."""

from datetime import datetime

from django.utils.translation import gettext_lazy as _

from relay.delivery.models import Delivery, Pause, Queued, State

STATE_LABELS = {
    State.PENDING.value: _("Waiting"),
    State.DELIVERED.value: _("Delivered"),
    State.FAILED.value: _("Failed"),
    State.SKIPPED.value: _("Skipped"),
    State.CANCELLED.value: _("Cancelled"),
    "sending": _("Sending"),
    "paused": _("Paused"),
    "held": _("Held"),
    "retrying": _("Retrying"),
    "replaying": _("Replaying"),
}


def shown_state(delivery: Delivery, paused: set[str]) -> str:
    """Returns a key of `STATE_LABELS`. `paused` holds the destinations that are paused."""
    if not (queued := getattr(delivery, "queued", None)):
        return delivery.state
    if queued.is_in_flight:
        return "sending"
    if paused & {delivery.destination, Pause.EVERYTHING}:
        return "paused"
    if queued.held_since:
        return "held"
    if queued.replay_of and not queued.attempts:
        return "replaying"
    return "retrying" if queued.attempts else State.PENDING.value


def shown_time(delivery: Delivery, listed_state: str) -> datetime | None:
    """Returns the time that the list shows, which is also the one that its filter compares."""
    queued: Queued | None = getattr(delivery, "queued", None)
    is_listed_by_old_state = queued and listed_state and queued.replay_of == listed_state
    return queued.queued_at if queued and not is_listed_by_old_state else delivery.finished_at
