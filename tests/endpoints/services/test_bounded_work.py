"""A customer's call reads a bounded number of rows, whatever its history and everyone's backlog."""

from datetime import timedelta

import pytest
from django.db.models import Q

from relay.delivery import sql
from relay.delivery.replays import replay_jobs
from relay.endpoints.models import DeletedEndpoint, PublishedEvent
from relay.endpoints.services import recoveries
from relay.endpoints.services.log import attempts
from relay.endpoints.services.log.queries import Query
from relay.endpoints.services.paging import Cursor

pytestmark = pytest.mark.mysql


def rows_read():
    return sum(int(count) for _, count in sql.select("SHOW SESSION STATUS LIKE 'Handler_read%%'"))


@pytest.mark.parametrize("is_own_backlog", [False, True])
def test_the_progress_of_a_recovery(app, customer, caller, engine, clock, monkeypatch, is_own_backlog):
    monkeypatch.setattr(replay_jobs, "_MOST_COUNTED", 10)
    hook, other = customer.register(), app.customer()
    other.register()
    hook.patch(enabled=False)
    app.publish(customer)
    hook.patch(enabled=True)
    job = recoveries.start(caller, hook.id, clock() - timedelta(hours=1))
    replay_jobs.advance_all()
    app.insert(customer if is_own_backlog else other, 300)
    engine.take_in()
    before = rows_read()
    assert recoveries.progress(caller, hook.id, job.pk).waiting == 1
    assert rows_read() - before < 100


def test_the_attempts_of_an_event_after_many_endpoints_were_deleted(app, customer, caller, engine):
    customer.register()
    app.publish(customer)
    engine.run()
    DeletedEndpoint.objects.bulk_create(DeletedEndpoint(pk=10**6 + n, account=customer.account) for n in range(300))
    event, before = PublishedEvent.objects.get(), rows_read()
    assert len(attempts.of_event(caller, event, None, Query(), Q(), Cursor()).rows) == 1
    assert rows_read() - before < 100
