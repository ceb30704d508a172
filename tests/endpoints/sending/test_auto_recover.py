"""An endpoint that heals itself. The contract `tonetify` has five attempts, within an hour."""

from datetime import timedelta

import pytest

from relay.delivery.integration.registry import active_channels
from relay.delivery.models import Delivery
from relay.delivery.records import throttles
from relay.delivery.worker import drain


@pytest.fixture
def minutes(engine, clock):
    def minutes(*steps):
        for step in steps:
            clock.advance(minutes=step)
            for _ in range(2):
                engine.run()
                engine.run_jobs()
            engine.run()

    return minutes


@pytest.fixture
def customer(app):
    return app.customer("tonetify")


def publish(app, customer, *numbers, **fields):
    for number in numbers:
        app.publish(customer, data={"n": number}, **fields)


def fail_for_good(app, customer, receiver, minutes, *numbers, **fields):
    receiver.default = 500
    publish(app, customer, *numbers, **fields)
    minutes(0, 1, 2, 6, 31)
    assert not Delivery.objects.filter(state="pending").exists()
    receiver.default, receiver.requests[:] = 200, []


def arrived(receiver, target="/"):
    return [request.json["n"] for request in receiver.to(target) if "n" in request.json]


def test_a_live_success_brings_what_failed_but_not_what_was_overtaken(app, customer, receiver, minutes):
    healing = customer.register(events=["order.paid"], auto_recover=True, ordered=False)
    customer.register("/plain", events=["order.paid"])
    publish(app, customer, 1, ordering_key="a")
    fail_for_good(app, customer, receiver, minutes, 2, 3)
    publish(app, customer, 4, ordering_key="a")
    minutes(0)
    assert (arrived(receiver)[0], sorted(arrived(receiver)[1:]), arrived(receiver, "/plain")) == (4, [2, 3], [4])
    assert "pending" not in healing.statuses()


def test_a_quiet_endpoint_is_probed_and_the_probes_count_for_nothing(app, customer, receiver, minutes):
    hook = customer.register(events=["order.paid"], auto_recover=True)
    fail_for_good(app, customer, receiver, minutes, 1, 2)
    receiver.default = 500
    minutes(2, 3, 5)
    assert (len(receiver.requests), hook.get()["failure_count"]) == (3, 10)
    receiver.default = 200
    hook.post("test")
    minutes(0)
    assert (hook.statuses(), hook.get()["failure_count"]) == (["succeeded"] * 3, 0)


def test_a_drain_does_not_wait_for_a_try_that_retry_after_holds_back(app, customer, receiver, minutes, engine, clock):
    hook = customer.register(events=["order.paid"], auto_recover=True)
    fail_for_good(app, customer, receiver, minutes, 1)
    throttles.hold_back({f"endpoint:{hook.id}": clock() + timedelta(hours=1)})
    minutes(2)
    assert Delivery.objects.get().state == "pending"
    assert not drain.worth_waiting([active_channels()["endpoint"]], clock())


def test_switching_it_on_covers_the_last_three_days(app, customer, receiver, minutes):
    hook = customer.register(events=["order.paid"])
    fail_for_good(app, customer, receiver, minutes, 1)
    minutes(3 * 24 * 60)
    fail_for_good(app, customer, receiver, minutes, 2)
    assert hook.patch(auto_recover=True)["auto_recover"]
    minutes(2)
    assert arrived(receiver) == [2]


def test_it_waits_while_the_endpoint_is_off(app, customer, receiver, minutes):
    hook = customer.register(events=["order.paid"], auto_recover=True, enabled=False)
    publish(app, customer, 1, 2)
    minutes(5)
    assert receiver.requests == []
    hook.patch(enabled=True)
    minutes(0)
    assert arrived(receiver) == [1, 2]
