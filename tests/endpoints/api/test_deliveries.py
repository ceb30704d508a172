"""An endpoint's log, retry and recover."""

from relay.delivery.models import Delivery, ReplayJob
from relay.delivery.replays import replay_jobs
from relay.endpoints.formats.values import iso


def test_the_log_tells_what_happened(app, receiver, engine):
    customer = app.customer()
    hook = customer.register()
    receiver.default = 503
    event = app.publish(customer)
    engine.run()
    (entry,) = hook.deliveries()
    expected = {"event_id": event, "event": "order.paid", "status": "pending", "attempts": 1, "last_status": 503}
    assert entry == entry | expected | {"error": "UNAVAILABLE", "payload": receiver.requests[0].json}
    assert entry["created_at"] < entry["next_attempt_at"]

    receiver.default = 204
    hook.post(f"deliveries/{entry['id'].upper()}/retry")
    engine.run()
    (entry,) = hook.deliveries()
    assert entry == entry | {"status": "succeeded", "attempts": 2, "error": None, "next_attempt_at": None}
    assert [attempt["status"] for attempt in entry["history"]] == [503, 204]


def test_filters_pages_and_the_thirty_days(app, engine, clock):
    customer = app.customer()
    hook = customer.register()
    app.publish(customer)
    clock.advance(days=30, minutes=1)
    events = [app.publish(customer, name) for name in ("order.paid", "order.sent", "order.paid")]
    engine.run()
    events.append(app.publish(customer))

    def found(query):
        return [events.index(each["event_id"]) for each in hook.deliveries(query)]

    assert found("") == found("status=&event=&before=&limit=") == found("limit=9999") == [3, 2, 1, 0]
    assert (found("status=pending"), found("status=failed")) == ([3], [])
    assert found("status=Succeeded+&event=ORDER.PAID") == [2, 0]
    first = customer.get(f"{hook.path}/deliveries?limit=3")
    assert first["next_before"] == first["data"][-1]["id"]
    assert found(f"before={first['next_before']}") == [0]
    assert "next_before" not in customer.get(f"{hook.path}/deliveries?limit=4")
    for field, value in (("status", "x"), ("event", "%00"), ("before", "1"), ("limit", "0"), ("limit", "x")):
        assert customer.expect(400, "GET", f"{hook.path}/deliveries?{field}={value}")["error"]["message"].startswith(
            field
        )


def test_a_page_of_large_bodies_is_shorter(app):
    customer = app.customer()
    hook = customer.register()
    for _ in range(6):
        app.publish(customer, data={"a": "x" * 1_000_000})
    page = customer.get(f"{hook.path}/deliveries")
    assert (len(page["data"]), len(hook.deliveries(f"before={page['next_before']}"))) == (5, 1)


def test_a_retry_has_the_same_ids_and_bytes(app, receiver, engine):
    customer = app.customer("hills")
    hook = customer.register(events=["order.paid"])
    app.publish(customer)
    engine.run()
    hook.patch(url=receiver.url("/new"))
    assert hook.post(f"deliveries/{hook.deliveries()[0]['id']}/retry")["delivery"]["status"] == "pending"
    engine.run()
    first, second = receiver.requests
    assert (second.target, second.body) == ("/new", first.body)
    assert second.headers["X-Hills-Delivery"] == first.headers["X-Hills-Delivery"]


def test_nothing_can_be_asked_of_an_endpoint_that_is_off(app):
    hook = app.customer().register()
    delivery = hook.post("test")["delivery"]["id"]
    hook.patch(enabled=False)
    for action, body in (("test", None), (f"deliveries/{delivery}/retry", None), ("recover", {"since": "2020-01-01"})):
        assert hook.post(action, body, 409)["error"]["code"] == "endpoint_disabled"


def test_recover_sends_each_failure_since_then_once(app, receiver, engine, clock, monkeypatch):
    monkeypatch.setattr(replay_jobs, "BATCH", 2)
    customer = app.customer()
    hook, other = customer.register(), customer.register("/other")
    app.publish(customer, data={"n": "delivered"})
    engine.run()
    for each in (hook, other):
        each.patch(enabled=False)
    app.publish(customer, data={"n": "too early"})
    clock.advance(hours=1)
    since = iso(clock())
    app.insert(customer, 5)
    engine.run()
    assert [(each["status"], each["attempts"]) for each in hook.deliveries()][:6] == [("failed", 0)] * 6

    receiver.requests.clear()
    hook.patch(enabled=True)
    assert hook.post("recover", {"since": "yesterday"}, 400)["error"]["message"].startswith("since")
    for _ in range(2):
        assert hook.post("recover", {"since": since})["deliveries"] == 5
    engine.run()
    assert [(request.target, request.json["data"]) for request in receiver.requests] == [("/", {"order_id": 7})] * 5
    assert hook.statuses() == ["succeeded"] * 5 + ["failed", "succeeded"]
    assert not ReplayJob.objects.filter(finished_at=None).exists()


def test_deleting_an_endpoint_cancels_what_waits(app, receiver, engine):
    customer = app.customer()
    hook = customer.register()
    app.publish(customer)
    hook.post("recover", {"since": "0001-01-01"})
    customer.expect(204, "DELETE", hook.path)
    assert Delivery.objects.get().state == "cancelled"
    engine.run()
    assert (receiver.requests, ReplayJob.objects.filter(finished_at=None).count()) == ([], 0)


def test_the_log_shows_the_reply_to_a_failed_attempt(app, receiver, engine):
    hook = app.customer().register()
    receiver.default = lambda request: request.reply(500, body="壊れた".encode() + b"\xff")
    delivery = hook.post("test")["delivery"]
    engine.run()
    assert hook.deliveries()[0]["reply"] == "壊れた\ufffd"
    receiver.default = 200
    hook.post(f"deliveries/{delivery['id']}/retry")
    engine.run()
    assert hook.deliveries()[0]["reply"] is None
