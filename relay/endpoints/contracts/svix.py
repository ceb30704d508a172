"""What Svix sends, so that the receivers of a team that moves from it notice nothing."""

from datetime import timedelta

from relay.delivery.policy import Policy
from relay.endpoints.contracts.base import Contract, SwitchOff, standard_signature, waits

SVIX = Contract(
    name="svix",
    body=lambda event: event.data,
    signature=standard_signature,
    secret_is_base64=True,
    sends_event_id=True,
    brand="svix",
    headers={
        "{brand}-id": "{id}",
        "{brand}-timestamp": "{timestamp}",
        "{brand}-signature": "{signature}",
        "{brand}-event-type": "{type}",
    },
    policy=Policy(
        timedelta(seconds=30),
        waits(seconds=[5], minutes=[5, 30], hours=[2, 5, 10, 10]),
        jitter=0.2,
        honours_retry_after=True,
        honours_webhook_delivery=True,
    ),
    switch_off=SwitchOff(after_failing_for=timedelta(days=5)),
    secret_overlap=timedelta(hours=24),
)
