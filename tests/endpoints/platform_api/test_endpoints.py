from urllib.parse import urlencode

import pytest

from relay.endpoints.models import Endpoint
from tests.endpoints.app import Caller, together

PATH = "/app/acme/endpoint/main"
SECRET = "whsec_" + "QUJD" * 8


@pytest.fixture(autouse=True)
def application(platform):
    return platform.application()


def test_what_is_made_here_shows_in_the_other_api(platform):
    fields = {"eventTypes": ["order.*"], "channels": ["jp"], "throttleRate": 5, "filter": {"paid": True}}
    created = platform.endpoint(ordered=True, metadata={"a": "b"}, **fields)
    assert created.items() >= fields.items()
    assert platform.get(PATH) == platform.get(f"/app/acme/endpoint/{created['id']}/") == created
    (same,) = Caller(platform.customer().key).get("/v1/webhooks")["data"]
    assert (f"ep_{same['id']}", same["url"], same["events"]) == (created["id"], created["url"], ["order.*"])


def test_the_field_names_of_older_client_libraries_work(platform):
    created = platform.endpoint(filterTypes=["order.paid"], rateLimit=3, version=1)
    assert (created["eventTypes"], created["filterTypes"]) == (["order.paid"], ["order.paid"])
    assert (created["throttleRate"], created["rateLimit"]) == (3, 3)
    assert platform.refused("PATCH", PATH, {"rateLimit": 1, "throttleRate": 2}).startswith("body.rateLimit")
    assert platform.refused("PATCH", PATH, {"version": 2}).startswith("body.version")


def test_patch_keeps_what_is_absent_and_clears_what_is_null(platform):
    created = platform.endpoint(eventTypes=["order.paid"], channels=["jp"], description="d", disabled=True)
    patched = platform.expect(200, "PATCH", PATH, {"channels": None, "url": None, "disabled": None})
    assert patched == created | {"channels": None, "updatedAt": patched["updatedAt"]}
    cleared = platform.expect(200, "PATCH", PATH, {"eventTypes": None, "uid": None, "disabled": False})
    assert (cleared["eventTypes"], cleared["uid"], cleared["disabled"]) == (None, None, False)


def test_put_creates_or_replaces_and_keeps_what_client_libraries_cannot_send(platform):
    url = {"url": platform.receiver.url()}
    ours = {"secret": SECRET, "headers": {"X-A": "1"}, "filter": {"paid": True}, "ordered": True}
    created = platform.expect(201, "PUT", PATH, url | ours | {"channels": ["jp"], "disabled": True})
    replaced = platform.expect(200, "PUT", PATH, url)
    assert (replaced["id"], replaced["uid"], replaced["channels"]) == (created["id"], "main", None)
    assert (replaced["disabled"], replaced["filter"], replaced["ordered"]) == (False, {"paid": True}, True)
    assert platform.get(f"{PATH}/secret") == {"key": SECRET}
    assert platform.get(f"{PATH}/headers")["headers"] == {"X-A": "1"}
    platform.expect(404, "PUT", "/app/acme/endpoint/ep_999999", url)


@pytest.mark.mysql
def test_puts_that_race_make_one_endpoint(platform):
    statuses = together(4, lambda _: platform.call("PUT", PATH, {"url": platform.receiver.url()}).status_code)
    assert sorted(statuses) == [200, 200, 200, 201]


def test_sensitive_headers_are_only_named(platform):
    platform.endpoint(headers={"authorization": "Bearer t", "X-A": "1", "X-B": "2", "X-C": "3"})
    platform.expect(204, "PATCH", f"{PATH}/headers", {"headers": {"X-A": None, "X-D": "4"}, "deleteHeaders": ["x-b"]})
    assert platform.get(f"{PATH}/headers") == {"headers": {"X-C": "3", "X-D": "4"}, "sensitive": ["authorization"]}
    platform.expect(204, "PUT", f"{PATH}/headers", {"headers": []})
    assert platform.get(f"{PATH}/headers") == {"headers": {}, "sensitive": []}


@pytest.mark.parametrize(
    "fields",
    [
        {"url": "https://db.internal.test/"},
        {"eventTypes": ["no.such"]},
        {"headers": {"X-A": "1\r\nX-B: 2"}},
        {"headers": {"svix-signature": "v1,a"}},
        {"secret": "short"},
        {"throttleRate": -1},
        {"filter": {"total": {"above": 1}}},
    ],
    ids=str,
)
def test_a_bad_field_is_named_and_nothing_is_stored(platform, fields):
    problem = platform.refused("POST", "/app/acme/endpoint", {"url": platform.receiver.url(), **fields})
    assert problem.startswith(f"body.{min(fields)}")
    assert not Endpoint.objects.exists()


def test_a_bad_rotation_names_the_protocols_field(platform):
    platform.endpoint(secret=SECRET)
    rotate = f"{PATH}/secret/rotate"
    assert platform.refused("POST", rotate, {"key": "!"}).startswith("body.key")
    assert platform.refused("POST", rotate, {"gracePeriodSeconds": 10**7}).startswith("body.gracePeriodSeconds")
    assert platform.get(f"{PATH}/secret") == {"key": SECRET}
    assert platform.expect(204, "POST", rotate, **{"User-Agent": "svix-libs/2.6.2/python"}) is None
    rotated = platform.expect(200, "POST", rotate, **{"User-Agent": "svix-libs/2.10.0/python"})
    assert rotated == platform.get(f"{PATH}/secret") != {"key": SECRET}


def test_an_empty_list_of_types_does_not_subscribe_to_everything(platform):
    platform.endpoint(eventTypes=["order.paid"])
    for name in ("eventTypes", "filterTypes"):
        assert platform.refused("PATCH", "/app/acme/endpoint/main", {name: []}).startswith("body.eventTypes: must name")
    assert platform.get("/app/acme/endpoint/main")["eventTypes"] == ["order.paid"]


def test_a_period_that_ends_before_it_starts_is_refused(platform):
    platform.endpoint()
    path, period = "/app/acme/endpoint/main", {"since": "2026-02-01", "until": "2026-01-01"}
    assert platform.refused("POST", f"{path}/recover", period) == "body.until: is earlier than since"
    assert platform.refused("GET", f"{path}/stats?{urlencode(period)}") == "query.until: is earlier than since"
