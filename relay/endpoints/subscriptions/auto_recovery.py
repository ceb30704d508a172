"""`auto_recover`: the engine's catching up, for the endpoints that ask for it."""

from datetime import timedelta

from relay.delivery import sql
from relay.delivery.catch_up import ledger
from relay.delivery.integration.catch_up_policy import CatchUpPolicy
from relay.endpoints.models import Endpoint
from relay.endpoints.subscriptions.catalogue import TEST_TYPE

POLICY = CatchUpPolicy(timedelta(days=3), timedelta(minutes=1), for_all=False, test_type=TEST_TYPE)


@sql.transaction
def start(pk: int) -> None:
    """Has workers take up what an endpoint has missed, if it asks for that. Call it when its settings have changed."""
    for endpoint in Endpoint.objects.filter(pk=pk, auto_recover=True, disabled_at=None).only("pk"):
        ledger.note_failures([endpoint.destination], POLICY.window_start())
        ledger.probe_now(endpoint.destination)
