"""Compares each list, under combinations of its filters and in both directions, with filtering in Python."""

import random
from itertools import combinations
from urllib.parse import urlencode

import pytest

from relay.endpoints.services import paging

MAIN = "/app/acme/endpoint/main"
STATUSES = [200, 200, 200, 204, 404, 500, 503]


@pytest.fixture
def history(platform, engine, receiver):
    """Returns 24 messages, newest first. The endpoint `main` gets most of them. Another application has some too."""
    draw = random.Random(1)
    for app in ("acme", "other"):
        platform.application(app)
        platform.endpoint("main", app, eventTypes=["order.*"])
    platform.endpoint("second")
    receiver.answers["/main"] = lambda request: request.reply(request.json["status"])
    messages = []
    for number in range(24):
        fields = {
            "eventType": draw.choice(["order.paid", "order.paid", "order.sent", "user.new"]),
            "channels": draw.sample(["jp", "vn"], draw.randint(0, 2)),
            "tags": ["rare"] if number % 8 == 1 else ["common"],
            "payload": {"status": draw.choice(STATUSES)},
        }
        messages.insert(0, platform.message(**fields))
        if number % 6 == 0:
            platform.message("other", **fields)
    engine.run()
    return messages


def pages(platform, path, query, iterator="", following="iterator"):
    for _ in range(100):
        page = platform.get(f"{path}?{urlencode(query | {'iterator': iterator})}")
        yield page
        if page["done"]:
            return
        iterator = page[following]
    pytest.fail(f"{path} never ends")


def check(platform, path, filters, items):
    """`filters` maps a parameter and its value to a test of an item."""
    for chosen in [*combinations(filters, 0), *combinations(filters, 1), *combinations(filters, 2)]:
        if len(query := dict(chosen)) < len(chosen):
            continue
        expected = [item["id"] for item in items if all(filters[each](item) for each in chosen)]
        query["limit"] = 7
        if "after" in query and "before" not in query:  # the first page has the oldest
            newer = list(pages(platform, path, query, following="prevIterator"))
            assert [item["id"] for page in reversed(newer) for item in page["data"]] == expected, query
            continue
        forward = list(pages(platform, path, query))
        assert [item["id"] for page in forward for item in page["data"]] == expected, query
        if len(chosen) < 2 and (last := forward[-1])["prevIterator"]:
            backward = [last, *pages(platform, path, query, last["prevIterator"], "prevIterator")]
            assert [item["id"] for page in reversed(backward) for item in page["data"]] == expected, query


def message_filters(items, message=lambda item: item):
    newer, older = items[2]["timestamp"], items[-3]["timestamp"]
    return {
        ("event_types", "Order.Sent, user.new"): lambda item: message(item)["eventType"] != "order.paid",
        ("channel", "jp"): lambda item: "jp" in (message(item)["channels"] or []),
        ("tag", "rare"): lambda item: message(item)["tags"] == ["rare"],
        ("tag", "common"): lambda item: message(item)["tags"] == ["common"],
        ("before", newer): lambda item: item["timestamp"] < newer,
        ("after", older): lambda item: item["timestamp"] > older,
    }


@pytest.mark.parametrize("search_limit", [4, 1000])
def test_filters_and_paging_agree_with_a_plain_search(platform, history, monkeypatch, search_limit):
    monkeypatch.setattr(paging, "SEARCH_LIMIT", search_limit)
    check(platform, "/app/acme/msg", message_filters(history), history)

    sent = [each for each in history if each["eventType"] != "user.new"]
    by_status = {
        ("status", 0): lambda item: item["payload"]["status"] < 300,
        ("status", 3): lambda item: item["payload"]["status"] >= 300,
    }
    check(platform, f"{MAIN}/msg", message_filters(sent) | by_status, sent)

    path = "/app/acme/attempt/endpoint/main"
    attempts = platform.get(f"{path}?with_msg=true")["data"]
    assert {(each["msgId"], each["responseStatusCode"]) for each in attempts} == {
        (each["id"], each["payload"]["status"]) for each in sent
    }
    assert sorted(attempts, key=lambda each: each["timestamp"], reverse=True) == attempts
    by_status = {
        ("status", 2): lambda item: item["responseStatusCode"] >= 300,
        ("status_code_class", 200): lambda item: item["responseStatusCode"] < 300,
        ("status_code_class", 500): lambda item: item["responseStatusCode"] >= 500,
    }
    check(platform, path, message_filters(attempts, lambda item: item["msg"]) | by_status, attempts)


def test_a_page_ends_early_when_payloads_are_large(platform, monkeypatch):
    monkeypatch.setattr(paging, "MAX_BYTES", 2500)
    platform.application()
    platform.endpoint()
    for _ in range(7):
        platform.message(payload={"text": "x" * 1000})
    for path in ("/app/acme/msg", f"{MAIN}/msg"):
        assert [len(page["data"]) for page in pages(platform, path, {})] == [3, 3, 1]
        assert len(platform.ids(f"{path}?with_content=false")) == 7


@pytest.mark.parametrize(
    "query",
    [
        "limit=0",
        "limit=x",
        "iterator=nonsense",
        "iterator=99999999999999999_1x",
        "before=yesterday",
        "status=9",
        "status_code_class=250",
        "event_types=" + ",".join(["a"] * 26),
        "event_types=%00",
    ],
)
def test_a_bad_filter_is_named(platform, query):
    platform.application()
    platform.endpoint()
    name = query.partition("=")[0]
    assert platform.refused("GET", f"/app/acme/attempt/endpoint/main?{query}").startswith(f"query.{name}:")
