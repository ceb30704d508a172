"""An operator opens an account's portal from the admin."""

import pytest
from django.contrib.admin.models import LogEntry
from django.contrib.auth.models import User

from relay.endpoints.models import PortalAccess
from tests.console.browsing import log_in
from tests.endpoints.platform_api.calls import ApiCaller
from tests.endpoints.portal.visiting import Visitor, words


def press_button(client, account):
    return client.post(f"/admin/endpoints/account/{account.pk}/do/open_portal/")


def open_portal(client, account):
    assert "Open the portal" in client.get(f"/admin/endpoints/account/{account.pk}/change/").text
    path, _, token = press_button(client, account).url.partition("#key=")
    assert path == "/portal/"
    return Visitor(None, token=token)


@pytest.fixture
def hook(app, customer, receiver, engine):
    hook = customer.register("/private-path")
    receiver.default = lambda request: request.reply(500, body=b"private reply")
    app.publish(customer, data={"note": "private payload"})
    engine.run()
    return hook


def test_a_viewer_sees_no_more_than_in_the_admin(customer, hook):
    visitor = open_portal(log_in("Viewer"), customer.account)
    delivery = hook.deliveries()[0]["id"]
    paths = ("", f"endpoints/{hook.id}?sent={delivery}", "deliveries", f"deliveries/{delivery}")
    pages = "".join(visitor.read(path) for path in paths)
    assert ("Opened by an operator" in pages, "private" in pages) == (True, False)
    refused = (f"endpoints/{hook.id}/secret", f"endpoints/{hook.id}/edit", f"endpoints/{hook.id}/recover")
    assert {visitor.get(path).status_code for path in refused} == {403}
    ApiCaller(visitor.token).expect(401, "GET", f"/app/{customer.account.application_id}")


def test_history_records_the_visit_and_what_was_done_in_english(customer, hook):
    visitor = open_portal(log_in("Operator", "view_body", "add_endpoint", "delete_endpoint"), customer.account)
    assert "private reply" in visitor.read(f"deliveries/{hook.deliveries()[0]['id']}")
    assert visitor.get(f"endpoints/{hook.id}/secret").status_code == 403
    assert "Switched off by an operator" in words(visitor.submit(f"endpoints/{hook.id}/switch-off"))
    recorded = list(LogEntry.objects.order_by("pk").values_list("change_message", flat=True))
    assert recorded == ["Opened the portal.", "In the portal: Switched off."]


def test_the_link_ends_with_the_operators_permissions(customer):
    visitor = open_portal(log_in("Operator"), customer.account)
    User.objects.update(is_active=False)
    assert "This link has been ended" in words(visitor.get(), 401)


def test_an_operator_who_may_not_view_bodies_cannot_lead_them_elsewhere(customer, hook, receiver):
    visitor, before = open_portal(log_in("Operator"), customer.account), hook.get()["url"]
    for path in ("endpoints/new", "keys"):
        assert "view_body" in words(visitor.post(path, {"url": receiver.url(), "events": "*", "name": "Mine"}), 403)
    visitor.submit(f"endpoints/{hook.id}/edit", url=receiver.url("/mine"), events="*", description="Mine")
    assert (hook.get()["url"], hook.get()["description"]) == (before, "Mine")


def test_it_needs_the_permission_to_see_deliveries(customer):
    client = log_in(None, "view_account", "view_endpoint")
    assert "view_delivery" in client.get(press_button(client, customer.account).url).text
    assert not PortalAccess.objects.exists()
