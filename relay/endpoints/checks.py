"""Whether this process's keys and contracts serve the endpoints that are stored."""

from collections import defaultdict
from collections.abc import Iterator

from django.conf import settings
from django.db import DEFAULT_DB_ALIAS

from relay.delivery import sql
from relay.delivery.integration.findings import CheckContext, Finding, Section, failure, ok, warning
from relay.delivery.integration.routes import Hold
from relay.endpoints import contracts
from relay.endpoints.formats import values
from relay.endpoints.models import Account, Endpoint
from relay.endpoints.sending import routes
from relay.operations.checks import run_check
from relay.operations.formatting import counted, id_list

_BATCH = 1000


def sections(context: CheckContext) -> Iterator[Section]:
    """Yields the endpoints' part of `relay_check`."""
    yield Section("Endpoints", run_check(DEFAULT_DB_ALIAS, _check_routes) if context.migrated else ())


def _check_routes() -> Iterator[Finding]:
    yield from _check_references()
    if settings.RELAY_PLATFORM_CONTRACT not in contracts.installed():
        yield failure(
            f"RELAY_PLATFORM_CONTRACT names no contract. Set it to one of {', '.join(contracts.installed())}."
        )
    ids, held = list(Endpoint.objects.filter(disabled_at=None).values_list("pk", flat=True)), defaultdict(list)
    for batch in sql.batches(ids, _BATCH):
        for pk, verdict in routes.resolve(batch).items():
            if isinstance(verdict, Hold):
                held[verdict.reason].append(pk)
    for reason, endpoint_ids in held.items():
        yield failure(f"Deliveries are held for endpoint {id_list(sorted(endpoint_ids))}. {reason}.")
    if not held:
        yield ok(f"No secret or contract is missing, of {counted(len(ids), 'endpoint', 'endpoints')} in use.")


def _check_references() -> Iterator[Finding]:
    references = dict(Account.objects.order_by("pk").values_list("pk", "reference"))
    if by_default := [pk for pk, reference in references.items() if reference == str(pk)]:
        yield warning(
            f"The reference of account {id_list(by_default)} is its id. If your app did not choose that, its own "
            "customer with that number would get this account: clear the reference in the admin."
        )
    if unreachable := [pk for pk, reference in references.items() if values.plain_reference(reference) != reference]:
        yield failure(
            f"The reference of account {id_list(unreachable)} has invisible characters, and without them it is "
            "another account's. Events that name it go to that account. Give it another reference, or delete it."
        )
