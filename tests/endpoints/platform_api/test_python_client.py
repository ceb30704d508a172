"""The unmodified `svix` package from PyPI, against a real web process, worker and receiver."""

import re
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest
import svix.api as sdk
from svix import models
from svix.exceptions import HttpError, HTTPValidationError
from svix.webhooks import Webhook, WebhookVerificationError

from tests.support.waiting import wait_until

SECRET = "whsec_" + "QUJD" * 8
EXAMPLE = {"invoice": "example"}


def connect(server, key):
    return sdk.Svix(key, sdk.SvixOptions(server_url=server.url))


def status_of(call, *arguments):
    with pytest.raises((HttpError, HTTPValidationError)) as raised:
        call(*arguments)
    return raised.value.status_code


def arrival(receiver, number):
    return wait_until(lambda: receiver.requests[number - 1 :])[0]


def verify(secret, request):
    Webhook(secret).verify(request.body, dict(request.headers))


@pytest.mark.e2e
@pytest.mark.own_database
def test_every_operation(server, platform, receiver):
    svix = connect(server, platform.key)
    svix.health.get()
    manage_applications(svix)
    manage_event_types(svix)
    manage_endpoints(svix, receiver)
    message = send_and_read_back(svix, receiver)
    fail_and_recover(svix, receiver)
    rotate_and_send_example(svix, receiver)
    use_portal_tokens(svix, server)
    hear_operational_webhooks(svix, receiver)
    page_both_ways(svix)
    send_past_events(svix, receiver)

    svix.message.expunge_content("acme", message.id)
    assert svix.message.get("acme", message.id, sdk.MessageGetOptions(with_content=True)).payload == {"expired": True}
    svix.endpoint.delete("acme", "main")
    assert svix.endpoint.list("acme").data == []
    svix.application.delete("acme")
    assert status_of(svix.application.get, "acme") == 404
    assert server.operations_not_used() == set()


def hear_operational_webhooks(svix, receiver):
    listeners, url = svix.operational_webhook.endpoint, receiver.url("/ops")
    created = listeners.create(models.OperationalWebhookEndpointIn(url=url, uid="ops", secret=SECRET))
    listeners.upsert("ops", models.OperationalWebhookEndpointUpsertIn(url=url, event_types=["endpoint.updated"]))
    assert listeners.list().data == [listeners.get(created.id)]
    listeners.set_headers("ops", models.OperationalWebhookEndpointHeadersIn(headers={"Authorization": "a"}))
    assert listeners.get_headers("ops").sensitive == ["Authorization"]
    listeners.rotate_secret("ops", models.OperationalWebhookEndpointSecretIn())
    svix.endpoint.patch("acme", "main", models.EndpointPatch(description="Heard"))
    (request,) = wait_until(lambda: receiver.to("/ops"))
    for secret in {SECRET, listeners.get_secret("ops").key}:
        verify(secret, request)
    assert (request.json["type"], request.json["data"]["endpointUid"]) == ("endpoint.updated", "main")
    listeners.delete("ops")


def manage_applications(svix):
    new, once = models.ApplicationIn(name="Acme", uid="acme"), sdk.ApplicationCreateOptions(idempotency_key="k")
    app = svix.application.create(new, once)
    assert app == svix.application.create(new, once) == svix.application.get_or_create(new)
    assert status_of(svix.application.create, new) == 409
    assert svix.application.upsert(app.id, models.ApplicationIn(name="Acme Ltd", uid="acme")).name == "Acme Ltd"
    patched = svix.application.patch("acme", models.ApplicationPatch(metadata={"plan": "gold"}))
    assert svix.application.list().data == [patched] == [svix.application.get("acme")]


def manage_event_types(svix):
    svix.event_type.create(models.EventTypeIn(name="invoice.paid", description="Paid"))
    schemas = {"1": {"type": "object", "examples": [EXAMPLE]}}
    svix.event_type.upsert("invoice.paid", models.EventTypeUpsertIn(description="Paid", schemas=schemas))
    assert svix.event_type.patch("invoice.paid", models.EventTypePatch(deprecated=True)).schemas == schemas
    svix.event_type.delete("order.sent")
    assert svix.event_type.get("order.sent").archived
    assert [entry.name for entry in svix.event_type.list().data] == ["invoice.paid", "order.paid"]


def manage_endpoints(svix, receiver):
    assert status_of(svix.endpoint.create, "acme", models.EndpointIn(url="ftp://127.0.0.1/")) == 422
    created = svix.endpoint.create("acme", models.EndpointIn(url=receiver.url("/old"), uid="main", secret=SECRET))
    svix.endpoint.upsert("acme", "main", models.EndpointUpsertIn(url=receiver.url(), event_types=["invoice.paid"]))
    patched = svix.endpoint.patch("acme", created.id, models.EndpointPatch(description="Main"))
    assert svix.endpoint.list("acme").data == [patched] == [svix.endpoint.get("acme", "main")]
    assert svix.endpoint.get_secret("acme", "main").key == SECRET
    svix.endpoint.set_headers("acme", "main", models.EndpointHeadersIn(headers={"X-Api-Key": "k", "X-Old": "1"}))
    change = models.EndpointHeadersPatchIn(headers={"X-Shop": "7"}, delete_headers=["X-Old"])
    svix.endpoint.patch_headers("acme", "main", change)
    headers = svix.endpoint.get_headers("acme", "main")
    assert (headers.headers, headers.sensitive) == ({"X-Shop": "7"}, ["X-Api-Key"])


def send_and_read_back(svix, receiver):
    new = models.MessageIn(event_type="invoice.paid", payload={"名前": "山田"}, event_id="inv-1", tags=["t"])
    message = svix.message.create("acme", new)
    assert status_of(svix.message.create, "acme", new) == 409
    request = arrival(receiver, 1)
    verify(SECRET, request)
    assert (request.json, request.headers["svix-id"], request.headers["X-Api-Key"]) == (new.payload, message.id, "k")

    assert svix.message.get("acme", "inv-1", sdk.MessageGetOptions(with_content=True)).payload == new.payload
    assert [each.id for each in svix.message.list("acme", sdk.MessageListOptions(tag="t")).data] == [message.id]
    (attempt,) = wait_until(lambda: svix.message_attempt.list_by_msg("acme", "inv-1").data)
    assert (attempt.status, attempt.response_status_code, attempt.url) == (0, 200, receiver.url())
    assert svix.message_attempt.get("acme", "inv-1", attempt.id).timestamp == attempt.timestamp
    (destination,) = svix.message_attempt.list_attempted_destinations("acme", "inv-1").data
    assert (destination.uid, destination.status_text) == ("main", "success")

    svix.message_attempt.resend("acme", "inv-1", "main")
    assert arrival(receiver, 2).headers["svix-id"] == message.id
    attempts = wait_until(
        lambda: len(found := svix.message_attempt.list_by_endpoint("acme", "main").data) > 1 and found
    )
    assert [each.trigger_type for each in attempts] == [1, 0]
    return message


def fail_and_recover(svix, receiver):
    receiver.default = lambda request: request.reply(500, body=b"broken")
    message = svix.message.create("acme", models.MessageIn(event_type="invoice.paid", payload={}))
    failures = sdk.MessageAttemptListByEndpointOptions(status=models.MessageStatus.FAIL, with_content=True)
    (attempt,) = wait_until(lambda: svix.message_attempt.list_by_endpoint("acme", "main", failures).data)
    assert (attempt.response, attempt.msg_id) == ("broken", message.id)
    svix.message_attempt.expunge_content("acme", message.id, attempt.id)
    assert "broken" not in svix.message_attempt.get("acme", message.id, attempt.id).response

    # Disabling the endpoint ends the delivery as failed, without the wait for its retries.
    svix.endpoint.patch("acme", "main", models.EndpointPatch(disabled=True))
    wait_until(lambda: svix.endpoint.get_stats("acme", "main").fail == 1)
    receiver.default = 200
    svix.endpoint.patch("acme", "main", models.EndpointPatch(disabled=False))
    svix.endpoint.recover("acme", "main", models.RecoverIn(since=datetime.now(UTC) - timedelta(hours=1)))
    wait_until(lambda: svix.endpoint.get_stats("acme", "main").success == 2)
    assert [each.status for each in svix.message_attempt.list_attempted_messages("acme", "main").data] == [0, 0]


def rotate_and_send_example(svix, receiver):
    def example():
        message = svix.endpoint.send_example("acme", "main", models.EventExampleIn(event_type="invoice.paid"))
        return wait_until(lambda: [each for each in receiver.requests if each.headers["svix-id"] == message.id])[0]

    second = svix.endpoint.rotate_secret("acme", "main", models.EndpointSecretRotateIn()).key
    request = example()
    assert request.json == EXAMPLE
    verify(SECRET, request)
    verify(second, request)
    svix.endpoint.rotate_secret("acme", "main", models.EndpointSecretRotateIn(key=SECRET, grace_period_seconds=0))
    request = example()
    verify(SECRET, request)
    with pytest.raises(WebhookVerificationError):
        verify(second, request)


def page_both_ways(svix):
    def page(iterator=None):
        return svix.message.list("acme", sdk.MessageListOptions(limit=2, iterator=iterator))

    svix.message.create("acme", models.MessageIn(event_type="order.paid", payload={}, event_id="orders/7"))
    first = page()
    second = page(first.iterator)
    assert first.data[0].id == svix.message.get("acme", "orders/7").id
    assert [*first.data, *second.data] == svix.message.list("acme").data[:4]
    assert page(second.prev_iterator).data == first.data


def send_past_events(svix, receiver):
    svix.endpoint.create("acme", models.EndpointIn(url=receiver.url("/late"), uid="late", event_types=["order.paid"]))
    svix.endpoint.replay_missing("acme", "late", models.ReplayIn(since=datetime.now(UTC) - timedelta(hours=1)))
    (request,) = wait_until(lambda: receiver.to("/late"))
    assert request.headers["svix-id"] == svix.message.get("acme", "orders/7").id
    svix.endpoint.delete("acme", "late")


def use_portal_tokens(svix, server):
    first, second = (
        connect(server, svix.authentication.app_portal_access("acme", models.AppPortalAccessIn()).token) for _ in "12"
    )
    assert len(first.endpoint.list("acme").data) == 1
    first.authentication.logout()
    assert (status_of(first.endpoint.list, "acme"), len(second.endpoint.list("acme").data)) == (401, 1)
    svix.authentication.expire_all("acme", models.ApplicationTokenExpireIn())
    assert status_of(second.endpoint.list, "acme") == 401


def test_every_other_route_of_the_package_says_that_it_is_not_supported(platform):
    from relay.endpoints.platform_api.root import api

    def shape(path):
        return re.sub(r"{\w+}", "x", path)

    source = "".join(file.read_text() for file in Path(sdk.__file__).parent.glob("*.py"))
    theirs = {(method, shape(path)) for method, path in re.findall(r'method="(\w+)",\s+path="(/api/v1.+)"', source)}
    ours = {(method, shape(path)) for path, methods in api.get_openapi_schema()["paths"].items() for method in methods}
    assert len(theirs - ours) > 50
    for method, path in sorted(theirs - ours):
        assert "not supported" in platform.expect(404, method.upper(), path.removeprefix("/api/v1"))["detail"], path
