"""Deleting an event's content, on request or when it expires, and removing old events."""

from datetime import UTC, datetime, timedelta

from relay.delivery.models import Body, Delivery, State
from relay.endpoints import housekeeping
from relay.endpoints.models import EventLabel, FanOutPart, PublishedEvent
from relay.endpoints.publishing import drafts, publisher
from relay.endpoints.publishing.stored import content

CHAT = {"channel_id": 1, "message": {"id": 1, "sender_id": 0}}


def test_expired_content_goes_and_the_record_stays(app, receiver, engine, clock):
    customer = app.customer()
    customer.register("/a"), customer.register("/b")
    for hours in (1, 3):
        publisher.publish(drafts.read(customer.id, "order.paid", {"hours": hours}, keep_for=timedelta(hours=hours)))
    engine.run()
    clock.advance(hours=2)
    while housekeeping.erase_some():
        pass
    assert [event.data is None for event in PublishedEvent.objects.order_by("pk")] == [True, False]
    assert {b'"hours":3' in bytes(body.content) for body in Body.objects.all()} == {True}
    assert Delivery.objects.filter(state=State.DELIVERED).count() == 4


def test_deleting_content_stops_the_fan_out_and_cancels_what_waits(app, receiver, engine):
    customer = app.customer("tonetify")
    customer.register(events=["message.created", "notification.message"])
    small = app.publish(customer, "message.created", CHAT, members=[{"user_id": 1}])
    large = app.publish(customer, "message.created", CHAT, members=[{"user_id": n} for n in range(1, 600)])
    for uuid in (small, large):
        content.delete(PublishedEvent.objects.get(uuid=uuid))
    engine.run()
    assert receiver.requests == []
    assert list(Delivery.objects.values_list("state", flat=True)) == [State.CANCELLED] * 2
    assert not Body.objects.exists()
    assert not PublishedEvent.objects.filter(data__isnull=False).exists()


def test_retention_removes_an_events_labels_but_no_event_that_is_still_to_be_sent(app):
    customer = app.customer("tonetify")
    customer.register(events=["notification.message"])
    app.publish(customer, "message.created", CHAT, channels=["eu"])
    large = app.publish(customer, "message.created", CHAT, members=[{"user_id": n} for n in range(1, 600)])
    assert EventLabel.objects.exists()
    assert sum(housekeeping.purge(datetime.now(UTC) + timedelta(days=1))) == 1
    assert (PublishedEvent.objects.get().uuid, EventLabel.objects.count()) == (large, 0)
    assert FanOutPart.objects.exists()
