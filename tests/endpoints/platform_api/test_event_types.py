import pytest

from relay.endpoints.models import EventType
from tests.endpoints.app import together

SCHEMAS = '{"1":{"type":"object","examples":[{"z":0.10,"a":12345678901234567890.5}]}}'


def test_every_field_comes_back_and_schemas_keep_their_order_and_numbers(platform):
    body = '{"name":"Plan/changed","description":"d","deprecated":true,"groupName":"g","featureFlag":"beta","schemas":'
    created = platform.expect(201, "POST", "/event-type", f"{body}{SCHEMAS}}}")
    assert (created["deprecated"], created["groupName"], created["featureFlags"]) == (True, "g", ["beta"])
    assert platform.get("/event-type/plan/changed/") == created
    assert SCHEMAS.encode() in platform.call("GET", "/event-type?with_content=true").content
    assert SCHEMAS.encode() not in platform.call("GET", "/event-type").content
    patched = platform.expect(200, "PATCH", "/event-type/Plan/changed", {"schemas": None, "deprecated": None})
    assert (patched["schemas"], patched["deprecated"], patched["groupName"]) == (None, True, "g")
    replaced = platform.expect(200, "PUT", "/event-type/Plan/changed", {"description": "new"})
    assert (replaced["deprecated"], replaced["groupName"], replaced["featureFlags"]) == (False, None, None)


def test_deleting_archives_and_creating_restores(platform):
    platform.application()
    platform.endpoint(eventTypes=["order.paid"])
    platform.expect(409, "POST", "/event-type", {"name": "ORDER.paid", "description": ""})
    platform.expect(204, "DELETE", "/event-type/order.paid")
    assert platform.ids("/event-type", "name") == ["order.sent"]
    assert platform.ids("/event-type?include_archived=true&order=descending", "name") == ["order.sent", "order.paid"]
    new = {"url": platform.receiver.url(), "eventTypes": ["order.paid"]}
    assert platform.refused("POST", "/app/acme/endpoint", new).startswith("body.eventTypes")
    assert platform.expect(200, "PUT", "/app/acme/endpoint/main", new)["eventTypes"] == ["order.paid"]
    restored = platform.expect(201, "POST", "/event-type", {"name": "order.paid", "description": "Back"})
    assert (restored["archived"], restored["description"]) == (False, "Back")
    platform.expect(204, "DELETE", "/event-type/order.paid?expunge=true")
    platform.expect(404, "GET", "/event-type/order.paid")


def test_a_customer_does_not_see_a_type_behind_a_feature_flag(platform):
    platform.application()
    platform.expect(201, "PUT", "/event-type/beta.thing", {"description": "", "featureFlags": ["beta"]})
    customer = platform.customer()
    assert customer.ids("/event-type", "name") == ["order.paid", "order.sent"]
    customer.expect(404, "GET", "/event-type/beta.thing")


def test_a_page_of_large_schemas_ends_early(platform):
    schemas = '{"1":{"title":"%s"}}' % ("x" * 250_000)
    EventType.objects.bulk_create(EventType(name=f"big.{number:02}", schemas=schemas) for number in range(20))
    first = platform.get("/event-type?with_content=true")
    rest = platform.get(f"/event-type?with_content=true&iterator={first['iterator']}")
    assert (len(first["data"]), first["done"], len(rest["data"]), rest["done"]) == (17, False, 5, True)


@pytest.mark.mysql
def test_requests_that_race_for_a_name_make_one_type(platform):
    statuses = together(5, lambda _: platform.call("POST", "/event-type", {"name": "new"}).status_code)
    assert sorted(statuses) == [201, 409, 409, 409, 409]


@pytest.mark.parametrize(
    "fields",
    [{"name": "a b"}, {"schemas": {"type": "object"}}, {"featureFlags": [""]}],
    ids=str,
)
def test_a_bad_field_is_named(platform, fields):
    assert platform.refused("POST", "/event-type", {"name": "new", **fields}).startswith(f"body.{min(fields)}")
