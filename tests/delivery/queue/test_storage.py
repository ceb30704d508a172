"""How bodies and first attempts are stored."""

import os

import pytest

from relay.delivery.integration.registry import active_channels
from relay.delivery.models import Attempt, Body, Delivery
from relay.delivery.queue import claims
from relay.delivery.queue.enqueue import NewDelivery, enqueue
from relay.delivery.records import bodies, first_attempts
from relay.delivery.replays.replay import replay


@pytest.mark.parametrize(
    ("body", "is_smaller"),
    [(b"x" * 100, False), (b"x" * 9000, True), (os.urandom(9000), False)],
    ids=["small", "large", "random"],
)
def test_a_body_is_compressed_if_it_is_large_and_gains_by_it(db, body, is_smaller):
    (pk,) = enqueue([NewDelivery("line:1", "callback_event", 1, "message", body)])
    assert (len(Body.objects.get().content) < len(body)) == is_smaller
    assert (bodies.read([pk]), bodies.sizes([pk])) == ({pk: body}, {pk: len(body)})
    assert claims.load([pk], with_bodies=True)[0].body == body


def test_a_first_success_is_shown_and_survives_a_replay(host, receiver, engine, operator):
    receiver.default = 202
    host.add_bot(1, line=receiver.url())
    host.add_callbacks(1)
    engine.run()
    delivery = Delivery.objects.get()
    kept = first_attempts.kept_in(delivery)
    assert (Attempt.objects.count(), kept.http_status) == (0, 202)
    page = operator.get(f"/admin/delivery/delivery/{delivery.pk}/change/")
    assert len(page.context["attempts"]) == 1
    receiver.default = 200
    replay([delivery.pk], active_channels())
    engine.run()
    first, second = Attempt.objects.order_by("pk")
    assert (first.started_at, first.http_status, second.http_status) == (kept.started_at, 202, 200)
    assert first_attempts.kept_in(Delivery.objects.get()) is None
