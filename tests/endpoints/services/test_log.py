from relay.delivery.queue import controls
from relay.endpoints.services import endpoints, sends
from relay.endpoints.services.health import Health
from relay.endpoints.services.log import deliveries
from relay.endpoints.services.log.deliveries import WaitsFor
from relay.endpoints.services.log.queries import Query
from relay.endpoints.services.log.statuses import Status
from relay.endpoints.services.paging import Cursor


def listed(caller, size=50, **filters):
    """Reads every page."""
    entries, cursor = [], Cursor(size)
    while True:
        page = deliveries.page(caller, endpoints.of_account(caller), Query(**filters), cursor)
        entries += page.rows
        if page.done:
            return entries
        cursor = Cursor(size, page.next)


def test_a_waiting_delivery_says_why_and_names_the_one_ahead(app, customer, caller, receiver, engine):
    hook = customer.register()
    receiver.answers["/"] = 500
    app.publish(customer, ordering_key="7")
    app.publish(customer, ordering_key="7")
    engine.run()
    second, first = listed(caller)
    assert (first.status, first.wait.reason, first.last_attempt.http_status) == (Status.RETRYING, WaitsFor.RETRY, 500)
    assert (second.status, second.wait) == (Status.WAITING, (WaitsFor.EARLIER, None, first.delivery.uuid))
    health = Health(caller, endpoints.get(caller, hook.id))
    assert (health.state, health.waiting, health.last_failure.http_status) == ("failing", 2, 500)
    assert health.recent == [Status.RETRYING, Status.WAITING]
    controls.pause(first.endpoint.destination)
    assert {entry.wait.reason for entry in listed(caller)} == {WaitsFor.PAUSE}


def test_failed_and_retrying_deliveries_are_one_list(app, customer, caller, receiver, engine):
    hook = customer.register()
    succeeded, resent = app.publish(customer), app.publish(customer)
    engine.run()
    hook.patch(enabled=False)
    failed = [app.publish(customer) for _ in range(2)]
    hook.patch(enabled=True)
    receiver.answers["/"] = 500
    retrying = [app.publish(customer) for _ in range(2)]
    sends.resend_event(caller, hook.id, resent)
    engine.run()
    app.publish(customer)
    entries = listed(caller, 2, statuses=[Status.FAILED, Status.RETRYING])
    assert [entry.event.uuid for entry in entries] == [resent, *failed, *retrying][::-1]
    assert entries[-1].last_attempt.http_status == 500
    assert [entry.event.uuid for entry in listed(caller, statuses=[Status.SUCCEEDED])] == [succeeded]
    assert len(listed(caller, 2, types=["ORDER.paid"])) == 7


def test_a_search_takes_any_id_in_any_spelling(app, customer, caller):
    customer.register()
    own_id = "0123456789abcdef0123456789ABCDEF"
    event = app.publish(customer, event_id=own_id)
    (entry,) = listed(caller)
    for typed in (own_id, f" “{own_id}” ", event, event.replace("-", ""), entry.delivery.uuid.upper()):
        assert [found.delivery for found in deliveries.search(caller, typed)] == [entry.delivery]
    assert deliveries.search(caller, "other") == []
