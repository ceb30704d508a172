"""The routes by which an app learns of its customers' trouble."""

import pytest

from relay.endpoints.models import Endpoint
from tests.endpoints.app import together

LISTENERS = "/operational-webhook/endpoint"


def test_operational_endpoints_are_apart_from_all_others(app, platform, receiver, engine):
    of_platform = app.platform_endpoint("/all")
    Endpoint.objects.update(uid="all")
    application = platform.application()
    of_customer = platform.endpoint("main", application["id"])
    own = platform.expect(201, "POST", LISTENERS, {"url": receiver.url("/ops")})
    assert platform.ids(LISTENERS) == [own["id"]]
    for other in (f"ep_{of_platform.pk}", "all", of_customer["id"], "main"):
        platform.expect(404, "GET", f"{LISTENERS}/{other}/secret")
    platform.expect(404, "GET", f"/app/{application['id']}/endpoint/{own['id']}")
    platform.message(application["id"], eventType="endpoint.created")
    engine.run()
    assert (len(receiver.to("/all")), receiver.to("/ops")) == (1, [])
    platform.endpoint("second", application["id"])
    engine.run()
    assert (len(receiver.to("/all")), len(receiver.to("/ops"))) == (1, 1)
    assert len(platform.ids(f"/app/{application['id']}/msg")) == 1


def test_an_unknown_operational_type_is_refused(platform, receiver):
    (problem,) = platform.expect(422, "POST", LISTENERS, {"url": receiver.url(), "eventTypes": ["order.paid"]})[
        "detail"
    ]
    assert (problem["loc"], "bot.failing" in problem["msg"]) == (["body", "eventTypes"], True)


@pytest.mark.mysql
def test_servers_that_start_together_make_one_operational_endpoint(platform, receiver):
    replies = together(4, lambda _: platform.call("PUT", f"{LISTENERS}/main", {"url": receiver.url()}))
    assert (sorted(reply.status_code for reply in replies), len(platform.ids(LISTENERS))) == ([200, 200, 200, 201], 1)


def test_health_and_the_list_of_failing_endpoints(app, platform, receiver, engine):
    first, second = app.customer(reference="first"), app.customer(reference="second")
    well, failing, gone = first.register("/well"), first.register("/failing"), second.register("/gone")
    app.platform_endpoint("/failing")
    receiver.answers |= {"/failing": 404, "/gone": 410}
    for customer in (first, first, second):
        app.publish(customer)
    engine.run()
    listed = platform.get("/failing-endpoint")["data"]
    facts = ("appUid", "endpointId", "state", "cause", "responseStatusCode", "waiting", "missed")
    assert [tuple(each[name] for name in facts) for each in listed] == [
        ("first", f"ep_{failing.id}", "failing", "not_found", 404, 2, 0),
        ("second", f"ep_{gone.id}", "off", "rejected", 410, 0, 1),
    ]
    assert first.get(f"/api/v1/app/first/endpoint/ep_{failing.id}/health") == listed[0]
    own = first.get(f"{failing.path}/health")
    assert (own["failing_since"][:19], own["advice"]) == (listed[0]["failSince"][:19], listed[0]["advice"])
    assert first.get(f"{well.path}/health") == dict.fromkeys(own) | {"state": "working", "waiting": 0, "missed": 0}
    page = platform.get("/failing-endpoint?limit=1")
    assert platform.get(f"/failing-endpoint?iterator={page['iterator']}")["data"] == listed[1:]
