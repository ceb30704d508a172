"""How an endpoint is doing."""

from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import cached_property
from typing import NamedTuple

from django.db.models import Count, Q

from relay.delivery import clock
from relay.delivery.index_hints import using_index
from relay.delivery.models import Attempt, Delivery, Queued, State
from relay.delivery.records import throttles
from relay.endpoints.errors import Invalid
from relay.endpoints.models import Endpoint
from relay.endpoints.sending.advice import for_cause
from relay.endpoints.services import endpoints, limits, paging
from relay.endpoints.services.callers import Caller, EndpointName
from relay.endpoints.services.log import attempts, queries, statuses
from relay.endpoints.services.log.statuses import Status
from relay.endpoints.services.permissions import Operation
from relay.operations.paging import EPOCH

_RECENT = 20
_USUAL_PERIOD = timedelta(days=28)


class Counts(NamedTuple):
    by_status: dict[Status, int]
    is_partial: bool
    """A count stopped at `limits.MAX_COUNT`."""


@dataclass
class Health:
    """Describes an endpoint that the caller has read. Each property makes its query when it is first used."""

    caller: Caller
    endpoint: Endpoint

    @cached_property
    def state(self) -> str:
        """`off`, `paused`, `failing`, `working`, or `new` until a delivery has succeeded or failed."""
        if not self.endpoint.enabled:
            return "off"
        if self._blocked and not self.held_until:
            return "paused"
        if self.endpoint.failure_count:
            return "failing"
        return "working" if queries.deliveries_in_state(self.endpoint.destination, State.DELIVERED).exists() else "new"

    @property
    def held_until(self) -> datetime | None:
        """The end of a wait that the receiver has asked for with Retry-After."""
        return self._blocked.get(self.endpoint.destination)

    @cached_property
    def waiting(self) -> int:
        return limits.bounded(self.caller, Queued.objects.filter(destination=self.endpoint.destination)).count()

    @cached_property
    def missed(self) -> int:
        """How many deliveries have failed for good, and have not been recovered."""
        return queries.deliveries_in_state(self.endpoint.destination, State.FAILED)[: limits.MAX_COUNT].count()

    @property
    def advice(self) -> str:
        return for_cause(self.last_failure.cause, self.last_failure.http_status) if self.last_failure else ""

    @cached_property
    def recent(self) -> list[Status]:
        """The statuses of the latest deliveries, oldest first."""
        newest_first = (
            using_index(Delivery, "delivery_log").filter(destination=self.endpoint.destination).order_by("-pk")
        )
        return [Status(name) for name in newest_first.values_list(statuses.status(), flat=True)[:_RECENT]][::-1]

    @cached_property
    def last_failure(self) -> Attempt | None:
        if not self.endpoint.failure_count:
            return None
        log = using_index(Attempt, "attempt_log").filter(destination=self.endpoint.destination)
        failed = [pk for pk, cause in log.order_by("-started_at").values_list("pk", "cause")[:_RECENT] if cause]
        return next(iter(attempts.load(self.caller, failed[:1]).values()), None)

    @cached_property
    def _blocked(self) -> dict[str, datetime | None]:
        return throttles.blocked([self.endpoint.destination])


def of_endpoint(caller: Caller, name: EndpointName) -> Health:
    return Health(caller, endpoints.get(caller, name, Operation.READ_LOG))


def failing(caller: Caller, cursor: paging.Cursor) -> paging.Page[Health]:
    """Returns a page of the customers' endpoints whose latest attempt failed."""
    within_reach = caller.authorize(Operation.LIST_FAILING_ENDPOINTS).endpoints()
    page = paging.of_table(within_reach.filter(account__isnull=False, failing_since__isnull=False), cursor)
    healths = [Health(caller, endpoints.shown(caller, endpoint)) for endpoint in page.rows]
    return paging.Page(healths, page.next, page.previous, page.done)


def count_statuses(caller: Caller, name: EndpointName, since: datetime | None, until: datetime | None) -> Counts:
    """Counts the deliveries that ended between these times, and those queued between them that have not."""
    destination = caller.authorize(Operation.READ_LOG).endpoint(name).destination
    if since and until and until < since:
        raise Invalid("until", "is earlier than since")
    until = until or clock.now()
    since = since or max(until, EPOCH) - _USUAL_PERIOD
    counts = dict.fromkeys(Status, 0)
    for status in counts.keys() - statuses.PENDING:
        for state in statuses.states([status]):
            ended = queries.deliveries_in_state(destination, state).filter(finished_at__range=(since, until))
            counts[status] += limits.bounded(caller, ended).count()
    queued = using_index(Queued, "queue_order").filter(destination=destination).annotate(status=statuses.of_queued())
    in_period = Q(queued_at__range=(since, until))
    totals = {status.value: Count("pk", filter=in_period & Q(status=status.value)) for status in statuses.PENDING}
    pending = limits.bounded(caller, queued).aggregate(**totals)
    is_partial = caller.is_customer and (
        max(counts.values()) >= limits.MAX_COUNT or queued[limits.MAX_COUNT :].exists()
    )
    return Counts(counts | {Status(name): count for name, count in pending.items()}, is_partial)
