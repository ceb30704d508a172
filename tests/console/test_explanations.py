"""Pages say what is true now: why a delivery waits, what failed last, and what a list leaves out."""

import re
from datetime import timedelta

import pytest

from relay.delivery.models import Attempt, Delivery, Queued, Worker
from relay.delivery.queue import controls
from relay.delivery.records import throttles
from tests.console.browsing import (
    BOTS,
    DELIVERIES,
    ERRORS,
    OVERVIEW,
    Page,
    agree,
    found,
    listed,
    log_in,
    next_page,
    words,
)
from tests.operations.history import add_deliveries, add_errors, add_worker, exhaust


def page_of(client, delivery):
    return client.get(f"{DELIVERIES}{delivery}/change/")


def test_a_waiting_delivery_says_what_holds_it(operator, clock):
    first, second = add_deliveries(2)
    assert "no worker is running for its channel" in words(page_of(operator, second))
    add_worker()
    assert "notice" not in page_of(operator, second).text
    controls.pause("line:1")
    controls.pause()
    throttles.hold_back({"line:1": clock() + timedelta(minutes=1)})
    Queued.objects.filter(pk=second).update(behind=first, due_at=None)
    page = page_of(operator, second)
    for reason in ("its destination is paused", "everything is paused", "with Retry-After", "an earlier delivery"):
        assert reason in words(page)
    assert f"{DELIVERIES}{first}/change/" in Page(page).links
    clock.advance(minutes=2)
    assert not any(reason in words(page_of(operator, first)) for reason in ("Retry-After", "an earlier delivery"))


def test_a_reply_is_text_for_those_who_may_view_bodies(operator, host, receiver, engine):
    receiver.default = 500
    host.add_bot(1, line=receiver.url())
    host.add_callbacks(1)
    engine.run()
    Attempt.objects.update(reply="<b>友だち".encode() + b"\xff")
    delivery = Delivery.objects.get().pk
    hidden = page_of(operator, delivery)
    assert "友だち" not in hidden.text
    assert "The receiver's reply is kept" in words(hidden)
    assert "&lt;b&gt;友だち\ufffd" in page_of(log_in("Viewer", "view_body"), delivery).text


def test_the_latest_failure_is_that_of_a_retry_or_a_replay_if_it_is_newer(operator, host, receiver, engine, clock):
    def latest():
        return re.search(r"Bot 1 · line \d \d (.*?) ·", words(operator.get(OVERVIEW)))[1]

    receiver.default = 404
    host.add_bot(1, line=receiver.url())
    host.add_callbacks(1)
    exhaust(engine, clock)
    old = Delivery.objects.get().pk
    assert latest() == "Not found (404)"
    receiver.default = 503
    host.add_callbacks(1)
    engine.run()
    assert latest() == "Unavailable (503)"
    receiver.default = 200
    exhaust(engine, clock)
    assert latest() == "Unavailable (503)"
    receiver.default = 404
    agree(operator, operator.post(f"{DELIVERIES}replay/", {"only": old}))
    engine.run()
    assert latest() == "Not found (404)"


def test_the_overview_counts_and_links_the_destinations_that_it_leaves_out(operator):
    for bot in range(60):
        add_deliveries(destination=f"line:{bot}", cause="dns")
    overview = operator.get(OVERVIEW)
    assert "Failing destinations 52 more" in words(overview)
    first = operator.get(next(link for link in Page(overview).links if link.endswith("/failing/")))
    assert "10 more" in words(first)
    both = words(first) + words(operator.get(next_page(first)))
    assert sorted(map(int, re.findall(r"Bot (\d+) · line", both))) == list(range(60))


def test_a_fault_of_ours_is_on_the_overview(operator):
    add_worker()
    Worker.objects.update(fault="Too many open files")
    assert "Too many open files" in words(operator.get(OVERVIEW))


@pytest.mark.parametrize("state", ["", "cancelled", "pending"])
def test_the_time_filter_takes_and_compares_the_time_in_the_column(operator, clock, state):
    (delivery,) = add_deliveries()
    clock.advance(hours=1)
    if state == "pending":  # as a replay does
        Queued.objects.update(queued_at=clock())
    else:
        controls.cancel([delivery])
    printed = re.search(rf'{delivery}/change/">(.*?)<', operator.get(DELIVERIES, {"state": state}).text)[1]
    assert listed(operator.get(DELIVERIES, {"state": state, "since": printed})) == [delivery]
    assert listed(operator.get(DELIVERIES, {"state": state, "until": printed})) == [delivery]
    assert listed(operator.get(DELIVERIES, {"state": state, "until": "1m"})) == []


def test_deliveries_are_filtered_by_event_type(operator):
    ids = add_deliveries(2) + add_deliveries(2, cause="dns")
    Delivery.objects.filter(pk__in=ids[1:3]).update(event_type="tag")
    for query, expected in (({}, [2, 1]), ({"state": "pending"}, [1]), ({"cause": "dns"}, [2]), ({"q": "1"}, [2, 1])):
        assert listed(operator.get(DELIVERIES, {"event_type": " tag × 3", **query})) == [ids[n] for n in expected]


@pytest.mark.parametrize("language", ["en", "ja", "vi"])
def test_a_printed_label_can_be_pasted_into_a_search_box(operator, app, host, language):
    operator.cookies["django_language"] = language
    host.add_bot(12)
    add_errors(host, bot_id=12)
    hook = app.customer(name="7-Eleven 24").register()
    for destination in (f"endpoint:{hook.id}", "line:12"):
        ids = add_deliveries(destination=destination)
        label = operator.get(DELIVERIES).context["rows"][0][1].label
        assert listed(operator.get(DELIVERIES, {"q": label})) == ids
        if destination != "line:12":
            assert found(operator.get("/admin/endpoints/endpoint/", {"q": label})) == [hook.id]
    for text in (label, "Bot 12 · line", operator.get(f"{BOTS}12/change/").context["title"]):
        assert listed(operator.get(BOTS, {"q": text})) == [12]
        assert len(operator.get(ERRORS, {"bot": text}).context["errors"]) == 1


def test_two_ids_with_a_comma_are_not_read_as_one(operator, host):
    host.add_bot(12)
    for address in (f"{ERRORS}?bot=1,2", f"{BOTS}?q=1,2", f"{DELIVERIES}?q=1,2", f"{DELIVERIES}?row=1,2"):
        assert "“1,2” is not" in words(operator.get(address))
