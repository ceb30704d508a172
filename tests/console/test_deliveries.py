import itertools
import random
from datetime import timedelta

from relay.delivery.models import Delivery, Pause, Queued, ReplayJob
from relay.delivery.queue import claims, controls
from relay.operations.delivery_search import DeliveryQuery
from tests.console.browsing import (
    DELIVERIES,
    HISTORY,
    OVERVIEW,
    PAUSES,
    REPLAYS,
    agree,
    listed,
    log_in,
    next_page,
    words,
)
from tests.operations.history import add_deliveries, exhaust, publish_to
from tests.operations.outages import down
from tests.support.host import DELIVERED, FAILED, SKIPPED, TAGS, TAKEN


def test_one_is_found_by_id_bot_or_any_of_its_source_rows(operator, host, receiver, engine):
    host.add_bot(1, lme=receiver.url())
    host.add_tags(1, [5, 6, 7])
    engine.take_in()
    delivery = Delivery.objects.get()
    add_deliveries(destination="line:2")
    for query in (
        {"q": f' "{delivery.uuid.upper()}"\r\n'},
        {"q": "１"},
        {"q": "LME: 1"},
        {"row": "tag_history 2"},
        {"q": "tag_history\xa03"},
    ):
        assert listed(operator.get(DELIVERIES, query)) == [delivery.pk], query
    assert listed(operator.get(DELIVERIES, {"q": "tag_history, 3 rows from 1 to 3"})) == [delivery.pk]
    assert "3 rows from 1 to 3" in words(operator.get(f"{DELIVERIES}{delivery.pk}/change/"))
    assert "is not the id of a delivery" in words(operator.get(DELIVERIES, {"q": "<script>"}))
    for missing in ("0", "x", "9" * 30):
        assert operator.get(f"{DELIVERIES}{missing}/change/").status_code == 404


def test_paging_gives_each_match_once_whatever_the_filter(db, clock):
    chance = random.Random(1)
    destinations, sources, causes = ["line:1", "lme:1", "line:2"], ["callback_event", "tag_history"], ["", "dns", "tls"]
    for _ in range(25):
        ids = add_deliveries(chance.randint(1, 4), *map(chance.choice, (destinations, causes, sources)))
        controls.cancel(ids[:1])
    rows = list(Delivery.objects.all())
    for state, names, source, cause in itertools.product(
        ["", "failed", "pending", "cancelled"], [(), ("line:1", "lme:1")], ["", "tag_history"], ["", "dns"]
    ):
        search = DeliveryQuery(None, names, None, state, source, cause).search(window=6)
        pages = [search.page(None, 4)]
        while pages[-1].next:
            pages.append(search.page(pages[-1].next, 4))
        expected = [
            row.pk
            for row in rows
            if state in ("", row.state) and source in ("", row.source) and cause in ("", row.cause)
            if not names or row.destination in names
        ]
        assert sorted(pk for page in pages for pk in page.ids) == sorted(expected), (state, names, source, cause)


def test_the_next_page_keeps_the_filter(operator):
    failed = add_deliveries(60, cause="dns")
    add_deliveries(5)
    first = operator.get(DELIVERIES, {"state": "failed"})
    assert listed(first) + listed(operator.get(next_page(first))) == failed[::-1]


def test_a_claim_shows_as_sending_only_until_it_expires(operator, clock):
    (pk,) = add_deliveries()
    claims.claim([pk], timedelta(seconds=30))
    assert "Delivery Sending" in words(operator.get(f"{DELIVERIES}{pk}/change/"))
    clock.advance(seconds=31)
    assert "Delivery Waiting" in words(operator.get(f"{DELIVERIES}{pk}/change/"))


def test_bodies_need_their_own_permission_and_stay_text(operator):
    body = "<script>友だち</script>".encode() + b"\xff"
    delivery = Delivery.objects.get(pk=add_deliveries(body=body)[0])
    page, download = f"{DELIVERIES}{delivery.pk}/change/", f"{DELIVERIES}body/?id={delivery.uuid}"
    assert "友だち" not in operator.get(page).text
    assert operator.get(download).status_code == 403
    reader = log_in("Viewer", "view_body")
    assert "&lt;script&gt;友だち" in reader.get(page).text
    assert reader.get(download).content == body


def test_a_replay_goes_to_the_current_url_with_the_same_id(operator, host, receiver, engine, clock):
    receiver.answers["/old"] = 503
    host.add_bot(1, line=receiver.url("/old"))
    host.add_callbacks(1)
    exhaust(engine, clock)
    pk = Delivery.objects.get().pk
    assert words(operator.get(f"{DELIVERIES}{pk}/change/")).count("ms 503 Unavailable (503)") == 3
    host.change(1, endpoint_url=receiver.url("/new"))
    question = operator.post(f"{DELIVERIES}replay/", {"ids": [pk]})
    assert "Old events may arrive after newer ones" in words(question)
    assert not Queued.objects.exists()
    assert "Queued 1 Delivered 0 Waiting 1" in words(agree(operator, question))
    engine.run()
    first, last = receiver.requests[0], receiver.requests[-1]
    assert (last.target, last.delivery_id, last.body) == ("/new", first.delivery_id, first.body)
    assert host.flags() == [DELIVERED]
    assert "Asked for a replay" in words(operator.get(f"{DELIVERIES}{pk}/history/"))


def test_a_row_that_could_not_be_built_is_taken_in_again(operator, site, host, receiver, engine):
    host.add_bot(1, lme=receiver.url())
    host.add_tags(1, line_user_id=99)
    engine.run()
    pk = Delivery.objects.get().pk
    assert "Friend 99 is not in line_user" in words(operator.get(f"{DELIVERIES}{pk}/change/"))
    assert "still cannot be built" in words(agree(operator, operator.post(f"{DELIVERIES}replay/", {"only": pk})))
    with down(site, "host"):
        assert "It was interrupted" in words(agree(operator, operator.post(f"{DELIVERIES}replay/", {"only": pk})))
    assert host.flags(TAGS) == [FAILED]
    host.insert("line_user", [{"id": 99, "line_id": "U99"}])
    agree(operator, operator.post(f"{DELIVERIES}replay/", {"only": pk}))
    engine.run()
    assert host.flags(TAGS) == [DELIVERED]


def test_a_range_replays_just_what_was_counted(operator, clock):
    add_deliveries(cause="dns")
    clock.advance(hours=3)
    chosen = add_deliveries(2, cause="dns") + add_deliveries(1, "lme:1", "dns", "tag_history", b'{"events":[]}')
    add_deliveries(cause="tls")
    add_deliveries(1, "line:2", "dns")
    question = operator.get(f"{REPLAYS}new/", {"since": "2h", "destination": "1", "cause": "dns"})
    assert "Replay 3 deliveries" in words(question)
    add_deliveries(cause="dns")
    assert "Queued 3" in words(agree(operator, question))
    assert sorted(Queued.objects.values_list("pk", flat=True)) == chosen


def test_a_large_replay_waits_for_a_worker_and_can_be_stopped(operator):
    add_deliveries(501, cause="dns")
    page = words(agree(operator, operator.get(f"{REPLAYS}new/", {"since": "1h"})))
    assert "0 of 501" in page
    assert "No worker is alive" in page
    operator.post(f"{REPLAYS}stop/", {"only": ReplayJob.objects.get().pk})
    assert "0 of 501 Stopped" in words(operator.get(REPLAYS))


def test_endpoints_share_the_pages_and_the_dead_letter_list(operator, receiver, engine):
    receiver.default = 410
    event, destination = publish_to(receiver.url(), {"total": "¥500"})
    engine.run()
    delivery = Delivery.objects.get()
    assert "Acme <Store>" in words(operator.get(OVERVIEW))
    for query in ({"state": "failed"}, {"q": event}, {"q": destination}):
        page = operator.get(DELIVERIES, query)
        assert "Acme &lt;Store&gt;" in page.text
        assert all(text in words(page) for text in ("order.paid", "HTTP 410"))
    page = words(log_in("Viewer", "view_body").get(f"{DELIVERIES}{delivery.pk}/change/"))
    assert event in page
    assert receiver.requests[0].body.decode() in page
    assert "Queued 1" in words(agree(operator, operator.post(f"{DELIVERIES}replay/", {"only": delivery.pk})))


def test_a_pause_keeps_the_backlog(operator, host, receiver, engine):
    for bot in (1, 2):
        host.add_bot(bot, line=receiver.url())
        host.add_callbacks(bot)
    for action, destination, flags in (
        ("pause", "everything", [TAKEN, TAKEN]),
        ("pause", " Bot 2", [TAKEN, TAKEN]),
        ("resume", "everything", [DELIVERED, TAKEN]),
        ("resume", "line:2", [DELIVERED, DELIVERED]),
    ):
        operator.post(f"{PAUSES}{action}/", {"destination": destination})
        engine.run()
        assert host.flags() == flags
    assert "Everything Paused." in words(operator.get(HISTORY))


def test_an_empty_destination_pauses_nothing_and_the_return_url_stays_here(operator):
    for fields in ({}, {"destination": " "}, {"destination": "all", "back": "//elsewhere.example/"}):
        assert operator.post(f"{PAUSES}pause/", fields)["Location"] == PAUSES
    assert not Pause.objects.exists()


def test_cancelling_spares_what_came_after_the_question(operator, host, receiver, engine):
    host.add_bot(1, line=receiver.url())
    host.add_callbacks(1, ["{}", "{}"])
    engine.take_in()
    question = operator.post(f"{DELIVERIES}cancel/", {"matching": "state=pending&q=1"})
    assert "Cancel 2 waiting deliveries?" in words(question)
    host.add_callbacks(1)
    engine.take_in()
    assert "2 deliveries were cancelled" in words(agree(operator, question))
    engine.run()
    assert (host.flags(), host.errors()) == ([SKIPPED, SKIPPED, DELIVERED], [])


def test_a_filter_that_is_not_understood_cancels_nothing(operator):
    (pk,) = add_deliveries()
    for matching in ("", "state=pending&q=nonsense", "state=failed"):
        operator.post(f"{DELIVERIES}cancel/", {"matching": matching, "confirmed": pk})
    assert Queued.objects.count() == 1
