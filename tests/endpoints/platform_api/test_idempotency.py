import pytest
from django.db import connection

from relay.endpoints.models import Account, ApiKey, Endpoint, PublishedEvent, StoredReply
from relay.endpoints.services import replies
from tests.endpoints.app import together
from tests.endpoints.platform_api.calls import Platform

KEY = {"Idempotency-Key": "k"}


@pytest.mark.mysql
def test_repeats_that_race_make_one_of_each_and_get_the_same_reply(platform):
    posts = [
        (Account, "/app", {"name": "A", "uid": "acme"}),
        (Endpoint, "/app/acme/endpoint", {"url": platform.receiver.url()}),
        (PublishedEvent, "/app/acme/msg", {"eventType": "order.paid", "payload": {"n": 1}}),
        (PublishedEvent, "/app/acme/msg", {"eventType": "order.paid", "payload": {"n": 2}, "eventId": "e"}),
        (PublishedEvent, "/app/new/msg", {"eventType": "order.paid", "payload": {}, "application": {"name": "New"}}),
    ]
    for number, (model, path, body) in enumerate(posts):
        before, key = model.objects.count(), {"Idempotency-Key": f"k{number}"}
        responses = together(4, lambda _, path=path, body=body, key=key: platform.call("POST", path, body, **key))
        assert len({(response.status_code, response.content) for response in responses}) == 1
        assert model.objects.count() == before + 1


def test_a_key_belongs_to_one_caller_and_one_path(platform):
    for uid in ("a", "b"):
        platform.application(uid)
    first = platform.expect(201, "POST", "/app/a/key", **KEY)
    assert platform.expect(201, "POST", "/app/a/key/", **KEY) == first
    assert platform.expect(201, "POST", "/app/b/key", **KEY) != first
    assert Platform(platform.receiver).expect(201, "POST", "/app/a/key", **KEY) != first
    assert platform.expect(201, "POST", "/app/a/key", **{"Idempotency-Key": "K"}) != first


def test_a_stored_reply_is_encrypted_and_lasts_twelve_hours(platform, clock):
    platform.application()
    first = platform.expect(201, "POST", "/app/acme/key", **KEY)
    with connection.cursor() as cursor:
        cursor.execute("SELECT * FROM relay_stored_reply")
        assert first["key"] not in str(cursor.fetchall())
    clock.advance(hours=11, minutes=59)
    replies.purge_expired()
    assert platform.expect(201, "POST", "/app/acme/key", **KEY) == first
    clock.advance(minutes=2)
    assert platform.expect(201, "POST", "/app/acme/key", **KEY) != first
    clock.advance(hours=13)
    replies.purge_expired()
    assert not StoredReply.objects.exists()


def test_a_repeated_message_gets_the_first_one_for_twelve_hours(platform, clock):
    def send(app, number):
        return platform.expect(202, "POST", f"/app/{app}/msg", {"eventType": "a", "payload": {"n": number}}, **KEY)

    for uid in ("a", "b"):
        platform.application(uid)
    first = send("a", 1)
    assert send("b", 1)["id"] != first["id"]
    clock.advance(hours=11, minutes=59)
    assert send("a", 2) == first
    clock.advance(minutes=2)
    second = send("a", 3)
    assert (second["payload"], send("a", 4)) == ({"n": 3}, second)
    assert platform.ids("/app/a/msg") == [second["id"], first["id"]]


def test_a_refused_request_does_not_use_up_its_key(platform):
    platform.expect(404, "POST", "/app/acme/key", **KEY)
    platform.application()
    platform.expect(201, "POST", "/app/acme/key", **KEY)
    too_long = {"Idempotency-Key": "k" * 256}
    assert platform.refused("POST", "/app/acme/key", **too_long).startswith("header.Idempotency-Key")


def test_a_reply_that_cannot_be_decrypted_is_not_made_again(platform, settings):
    platform.application()
    platform.expect(201, "POST", "/app/acme/key", **KEY)
    settings.SECRET_KEY = "another"
    assert "was carried out" in platform.expect(409, "POST", "/app/acme/key", **KEY)["detail"]
    assert ApiKey.objects.exclude(account=None).count() == 1
