from datetime import timedelta

import pytest

from relay.delivery.models import ReplayJob
from relay.delivery.replays import recovery, replay_jobs
from relay.endpoints.errors import Conflict
from relay.endpoints.services import recoveries
from relay.endpoints.services.callers import Caller


def miss(app, customer, hook, **fields):
    hook.patch(enabled=False)
    app.publish(customer, **fields)
    hook.patch(enabled=True)


def test_a_recovery_covers_both_outages_and_brings_retries_forward(app, customer, caller, receiver, engine, clock):
    hook = customer.register()
    miss(app, customer, hook, ordering_key="a")
    app.publish(customer, ordering_key="a")
    engine.run()
    clock.advance(hours=1)
    miss(app, customer, hook)
    receiver.answers["/"] = 500
    app.publish(customer)
    engine.run()
    receiver.answers["/"] = 200
    counted = recoveries.preview(caller, hook.id, recoveries.first_failure(caller, hook.id))
    assert (counted.found, counted.retrying) == (2, 1)
    assert counted.remarks[1].startswith("Overtaken: 1.")
    with pytest.raises(recoveries.CountChanged):
        recoveries.start(caller, hook.id, counted.since, counted.until, shown=1)
    job = recoveries.start(caller, hook.id, counted.since, counted.until, shown=2)
    engine.run()
    assert hook.statuses() == ["succeeded"] * 4
    assert recoveries.progress(caller, hook.id, job.pk)[1:] == (0, 2, {}, 0)


def test_it_chooses_by_the_time_of_a_failed_attempt(app, customer, caller, receiver, engine, clock):
    hook, receiver.answers["/"] = customer.register(), 500
    since = clock()
    app.publish(customer)
    engine.run()
    until = clock()
    clock.advance(seconds=1)
    app.publish(customer)
    engine.run()
    hook.patch(enabled=False)
    hook.patch(enabled=True)
    receiver.answers["/"] = 200
    assert recoveries.start(caller, hook.id, since, until).total == 1
    engine.run()
    assert hook.statuses() == ["failed", "succeeded"]


@pytest.mark.parametrize("batch", [500, 2])
def test_a_new_url_retries_what_waits_however_much_that_is(app, customer, receiver, engine, monkeypatch, batch):
    monkeypatch.setattr(recovery, "_BATCH", batch)
    hook, receiver.answers["/"] = customer.register(), 500
    app.insert(customer, 3)
    engine.run()
    receiver.answers["/"] = 200
    hook.patch(url=receiver.url("/fixed"))
    engine.run()
    assert hook.statuses() == ["succeeded"] * 3


def test_an_endpoint_has_one_recovery_at_a_time_and_accounts_take_turns(app, customer, caller, clock):
    since, other = clock() - timedelta(hours=1), app.customer()
    for owner, count in ((customer, 3), (other, 1)):
        for _ in range(count):
            hook = owner.register()
            miss(app, owner, hook)
            recoveries.start(Caller.of_key(owner.key_row, ""), hook.id, since)
    assert recoveries.start(Caller.of_key(other.key_row, ""), hook.id, since) == ReplayJob.objects.last()
    with pytest.raises(Conflict, match="under way"):
        recoveries.start(Caller.of_key(other.key_row, ""), hook.id, since - timedelta(days=1))
    replay_jobs.advance_all()
    assert list(ReplayJob.objects.order_by("pk").values_list("queued", flat=True)) == [1, 0, 0, 1]
