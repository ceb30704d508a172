import html
import re

import pytest

from relay.delivery.models import Delivery
from tests.console.browsing import BOTS, ERRORS, OVERVIEW, Page, agree, form_on, log_in, words
from tests.operations.history import exhaust
from tests.support.host import DELIVERED, SKIPPED, TAGS, TAKEN, ago

TRACE = f"{BOTS}trace/"


def ask_to_send(client, query="bot=1&since=1h"):
    page = Page(client.get(f"{TRACE}?{query}"))
    (button,) = [button for button in page.buttons if "send_skipped" in button["formaction"]]
    return page.press(button).send(client)


def skip_tags(host, receiver, engine, *changes):
    """Each change is a tag and an action. The channel is on again afterwards."""
    host.add_bot(1, lme=receiver.url())
    host.change(1, notify_is_enabled=0)
    for tag, action in changes:
        host.add_tags(1, [tag], action=action)
    engine.run()
    host.change(1, notify_is_enabled=1)


def test_the_menu_leads_to_an_empty_form(operator, host):
    assert TRACE in operator.get(OVERVIEW).text
    assert "required" not in words(operator.get(TRACE))


def test_rows_link_to_their_delivery_and_error_row(operator, host, receiver, engine, clock):
    receiver.default = 500
    host.add_bot(1, lme=receiver.url())
    host.add_tags(1)
    exhaust(engine, clock)
    links = Page(operator.get(TRACE, {"bot": "1", "friend": "U1"})).links
    for target in (f"/delivery/{Delivery.objects.get().pk}/", "/errorrow/"):
        (link,) = [link for link in links if target in link]
        assert operator.get(link).status_code == 200


def test_values_need_the_permission_for_bodies_and_stay_text(operator, host):
    host.add_friend_info(1, value="<b>090</b>")
    host.add_callbacks(1, ['{"events":[{"message":{"text":"hello there"}}]}'])
    hidden = operator.get(TRACE, {"bot": 1}).text
    shown = log_in("Viewer", "view_body").get(TRACE, {"bot": 1}).text
    for private in ("&lt;b&gt;090", "hello there"):
        assert private in shown
        assert private not in hidden
    assert log_in(None).get(TRACE, {"bot": 1}).status_code == 403


def test_a_time_without_a_date_is_today(operator, host):
    assert f"From {ago()[:10]} 00:00:00" in words(operator.get(TRACE, {"bot": 1, "since": "０:００"}))


def test_bad_input_is_named(operator, host):
    page = words(operator.get(TRACE, {"bot": "", "friend": "Ann", "since": "2999-01-01"}))
    assert all(text in page for text in ("required", "is not a friend", "in the future"))


def test_skipped_rows_are_counted_and_sent_once_without_superseded_ones(operator, host, receiver, engine):
    skip_tags(host, receiver, engine, (7, 1), (8, 1), (8, 2), (9, 1))
    host.add_tags(1, [7], action=2)
    engine.run()
    question = ask_to_send(operator)
    assert "Send 2 skipped rows after all?" in words(question)
    assert "2 superseded events are left out." in words(question)
    assert host.flags(TAGS) == [SKIPPED] * 4 + [DELIVERED]
    assert "Queued 2 skipped rows." in words(agree(operator, question))
    assert host.flags(TAGS) == [SKIPPED, SKIPPED, TAKEN, TAKEN, DELIVERED]
    assert "sent twice" in words(agree(operator, question))
    engine.run()
    sent = [(event["action"], *event["tag_ids"]) for request in receiver.requests for event in request.json["events"]]
    assert sent == [("remove", 7), ("remove", 8), ("add", 9)]
    assert host.flags(TAGS) == [SKIPPED, SKIPPED, DELIVERED, DELIVERED, DELIVERED]
    assert "No skipped row in this range can be sent" in words(ask_to_send(operator))


def test_a_newer_row_during_the_question_leads_to_a_new_question(operator, host, receiver, engine):
    skip_tags(host, receiver, engine, (7, 1), (8, 1))
    answer = form_on(ask_to_send(operator))
    host.add_tags(1, [7], action=2)
    assert "Send 1 skipped row after all?" in words(answer.send(operator))
    assert not Delivery.objects.exists()


def test_a_newer_skipped_row_beyond_the_range_is_not_undone_later(operator, host, receiver, engine):
    host.add_bot(1)
    host.add_tags(1, created_at=ago(hours=3))
    host.add_tags(1, action=2)
    engine.run()
    host.change(1, notify_is_enabled=1, notify_endpoint_url=receiver.url())
    agree(operator, ask_to_send(operator))
    assert "1 superseded event is left out" in words(ask_to_send(operator, "bot=1&since=4h&until=2h"))


def test_nothing_is_sent_while_the_channel_is_off_nor_by_a_viewer(operator, host, receiver, engine):
    skip_tags(host, receiver, engine, (7, 1))
    assert log_in("Viewer").post(f"{BOTS}send_skipped/?bot=1").status_code == 403
    host.change(1, notify_is_enabled=0)
    assert "would only be skipped again" in words(ask_to_send(operator))
    assert not Delivery.objects.exists()


def test_line_events_are_sent_after_all_but_not_repeats(operator, host, receiver, engine):
    host.add_bot(1)
    host.add_callbacks(1, ["first"])
    host.add_callbacks(1, ["repeat"], status=11)
    engine.run()
    host.change(1, is_enabled=1, endpoint_url=receiver.url())
    agree(operator, ask_to_send(operator))
    engine.run()
    assert ([request.body for request in receiver.requests], host.flags()) == ([b"first"], [DELIVERED, SKIPPED])


def test_a_request_that_was_skipped_in_the_queue_keeps_its_id(operator, host, receiver, engine):
    host.add_bot(1, lme=receiver.url())
    host.add_tags(1, [7, 8])
    host.add_tags(1, [9], line_user_id=2)
    engine.take_in()
    host.change(1, notify_is_enabled=0)
    engine.run()
    host.change(1, notify_is_enabled=1)
    host.add_tags(1, [7], action=2)
    engine.run()
    question = ask_to_send(operator, "bot=1&friend=1")
    assert all(text in words(question) for text in ("Send 1 skipped", "1 superseded", "1 more event goes too"))
    agree(operator, question)
    engine.run()
    late = receiver.requests[-1]
    assert (late.delivery_id, late.tag_ids) == (Delivery.objects.earliest("pk").uuid, [8, 9])
    assert host.flags(TAGS) == [SKIPPED, DELIVERED, DELIVERED, DELIVERED]


def test_rows_older_than_the_relays_records_are_left_out(operator, host, receiver):
    host.add_bot(1, lme=receiver.url())
    host.add_tags(1, [7], status_sync=SKIPPED, created_at=ago(days=31))
    host.add_tags(1, [8], status_sync=SKIPPED, created_at=ago(days=2))
    page = words(ask_to_send(operator, "bot=1&since=40d&until=1d"))
    assert all(text in page for text in ("Send 1 skipped", "older than the relay's records"))


def test_the_button_on_a_later_page_sends_the_whole_range(operator, host, receiver, engine):
    host.add_bot(1, lme=receiver.url())
    host.add_tags(1, range(232), status_sync=SKIPPED)
    second_page = html.unescape(re.search(r'rel="next" href="([^"]*)"', operator.get(TRACE, {"bot": 1}).text)[1])
    assert "Queued 232 skipped rows" in words(agree(operator, ask_to_send(operator, second_page.partition("?")[2])))


def test_an_end_includes_its_minute_or_day(operator, host):
    host.add_bot(1)
    host.add_tags(1, [7], created_at="2026-03-01 14:05:59")
    host.add_tags(1, [8], created_at="2026-03-01 14:06:00")
    host.add_tags(1, [9], created_at="2026-03-02 00:00:00")
    for until, tags in (("2026-03-01 14:05", ["7"]), ("2026年3月1日", ["7", "8"])):
        page = words(operator.get(TRACE, {"bot": 1, "since": "2026-03-01", "until": until}))
        assert re.findall(r"Tag (\d) added", page) == tags


def test_an_unknown_bot_or_friend_is_named(operator, host):
    host.add_bot(1)
    assert "Bot 2 is unknown" in words(operator.get(TRACE, {"bot": 2}))
    assert "Bot 2 is unknown" in words(operator.get(ERRORS, {"bot": 2}))
    for friend, is_unknown in (("99", True), ("U99", True), ("1", False), ("u1", False)):
        assert ("is unknown" in words(operator.get(TRACE, {"bot": 1, "friend": friend}))) == is_unknown


@pytest.mark.parametrize("was_queued", [False, True])
def test_an_add_is_left_out_if_its_later_remove_was_skipped_too(operator, host, receiver, engine, was_queued):
    host.add_bot(1, lme=receiver.url())
    host.add_tags(1, [7, 8], created_at=ago(hours=3))
    if was_queued:
        engine.take_in()
    host.change(1, notify_is_enabled=0)
    host.add_tags(1, [7], action=2, id=90_000)
    engine.run()
    host.change(1, notify_is_enabled=1)
    question = ask_to_send(operator, "bot=1&since=4h&until=2h")
    assert all(text in words(question) for text in ("Send 1 skipped", "1 superseded", "Widen the range"))
    agree(operator, question)
    engine.run()
    assert [request.tag_ids for request in receiver.requests] == [[8]]
    assert host.flags(TAGS) == [SKIPPED, DELIVERED, SKIPPED]
