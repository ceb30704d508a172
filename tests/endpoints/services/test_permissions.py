"""Runs every operation, through every front end, as every kind of caller, and compares the result with the table."""

import re

import pytest
from django.contrib.auth.models import User

from relay.endpoints.models import Account, OutboxRow
from relay.endpoints.services import links
from relay.endpoints.services.callers import Caller as ServiceCaller
from relay.endpoints.services.permissions import Capability, Operation
from tests.console.browsing import log_in
from tests.endpoints.app import Caller
from tests.endpoints.platform_api.calls import Platform
from tests.endpoints.platform_api.samples import Tenant, rolled_back, walk
from tests.endpoints.portal.visiting import Visitor, grant

PING = {"eventType": "svix.ping", "payload": {}}
SECRETS = {Capability.VIEW_SECRET, Capability.MANAGE_SECRET}
KEYS = {
    ("platform:manage",): set(Capability) - {Capability.PUBLISH},
    ("events:write",): {Capability.PUBLISH},
    ("webhooks:read",): {Capability.VIEW},
    ("webhooks:write",): {Capability.MANAGE_ENDPOINTS, Capability.SEND, *SECRETS},
}
LINKS = {  # what is granted beside ViewBase, and what else that gives
    Capability.TRANSFORMATIONS: set(),
    Capability.VIEW_SECRET: set(),
    Capability.MANAGE_SECRET: SECRETS,
    Capability.SEND: set(),
    Capability.MANAGE_ENDPOINTS: SECRETS,
    Capability.MANAGE_KEYS: set(),
}
OPERATORS = [("Viewer",), ("Support",), ("Operator",), ("Operator", "view_body", "delete_endpoint", "delete_apikey")]

# The first pattern that is found in "METHOD path" names a route's operation. A new route must be in here.
ROUTES = {
    "/operational-webhook/": Operation.MANAGE_OPERATIONAL,
    "POST (/v1/events|.*/msg$)": Operation.PUBLISH,
    "DELETE .*/content$": Operation.DELETE_CONTENT,
    "/secret$": Operation.READ_SECRET,
    "/(rotate|roll-secret)$": Operation.ROLL_SECRET,
    "/(test|send-example)$": Operation.SEND_TEST,
    "/(retry|resend)$": Operation.RESEND,
    "/(recover|replay-missing)$": Operation.RECOVER,
    "/failing-endpoint$": Operation.LIST_FAILING_ENDPOINTS,
    "( /v1|{app})/usage$": Operation.READ_USAGE,
    "/usage$": Operation.LIST_USAGE,
    "GET .*/(deliveries|messages|msg|attempt|stats|health)": Operation.READ_LOG,
    "GET .*/(event-type|webhooks/events)": Operation.READ_EVENT_TYPES,
    "POST .*/event-type": Operation.ADD_EVENT_TYPE,
    "DELETE .*/event-type": Operation.DELETE_EVENT_TYPE,
    "/event-type": Operation.CHANGE_EVENT_TYPE,
    "GET .*/(webhooks|{app}/endpoint)": Operation.READ_ENDPOINTS,
    "POST .*/(webhooks|{app}/endpoint)$": Operation.ADD_ENDPOINT,
    "DELETE .*/(webhooks|{app}/endpoint)/": Operation.DELETE_ENDPOINT,
    "(PUT|PATCH) .*/(webhooks|{app}/endpoint)/": Operation.CHANGE_ENDPOINT,
    "GET .*/key$": Operation.READ_KEYS,
    "POST .*/key$": Operation.ISSUE_KEY,
    "DELETE .*/key/": Operation.CHANGE_KEY,
    "/app-portal-access/": Operation.OPEN_PORTAL,
    "/expire-all$": Operation.END_LINKS,
    "GET .*/app$": Operation.LIST_ACCOUNTS,
    "POST .*/app$": Operation.ADD_ACCOUNT,
    "GET .*/{app}$": Operation.READ_ACCOUNT,
    "DELETE .*/{app}$": Operation.DELETE_ACCOUNT,
    "(PUT|PATCH) .*/{app}$": Operation.CHANGE_ACCOUNT,
}
NOT_IN_THE_TABLE = ("/api/v1/health", "/api/v1/auth/logout")

# Each is a request, and then a text that its reply has only if the operation is allowed. None stands for a 2xx.
API_DETAILS = [
    (Operation.READ_CREDENTIALS, "GET", "/app/{app}/endpoint/{endpoint}", None, "hunter2"),
    (Operation.READ_CREDENTIALS, "GET", "/app/{app}/endpoint/{endpoint}/headers", None, "private"),
    (Operation.READ_CREDENTIALS, "GET", "/app/{app}/attempt/msg/{msg}", None, "hunter2"),
    (Operation.READ_CREDENTIALS, "GET", "/app/{app}/msg/{msg}/endpoint", None, "hunter2"),
    (Operation.IMPORT_KEY, "POST", "/app/{app}/key", {"key": "a-key-from-elsewhere"}, None),
    (Operation.CHOOSE_PAYLOAD, "POST", "/app/{app}/endpoint/{endpoint}/send-example", PING, None),
]
PORTAL = [
    (Operation.READ_ENDPOINTS, "GET", "endpoints/{id}", None),
    (Operation.READ_CREDENTIALS, "GET", "endpoints/{id}", "hunter2"),
    (Operation.READ_LOG, "GET", "deliveries", None),
    (Operation.READ_BODIES, "GET", "deliveries/{delivery_id}", "&quot;note&quot;"),
    (Operation.READ_EVENT_TYPES, "GET", "event-types", None),
    (Operation.READ_USAGE, "GET", "usage", None),
    (Operation.READ_SECRET, "GET", "endpoints/{id}/secret", None),
    (Operation.ROLL_SECRET, "POST", "endpoints/{id}/secret/roll", None),
    (Operation.ADD_ENDPOINT, "GET", "endpoints/new", None),
    (Operation.CHANGE_ENDPOINT, "POST", "endpoints/{id}/switch-off", None),
    (Operation.DELETE_ENDPOINT, "POST", "endpoints/{id}/delete", None),
    (Operation.SEND_TEST, "POST", "endpoints/{id}/example", None),
    (Operation.RESEND, "POST", "deliveries/{delivery_id}/resend", None),
    (Operation.RECOVER, "GET", "endpoints/{id}/recover", None),
    (Operation.READ_KEYS, "GET", "keys", None),
    (Operation.ISSUE_KEY, "POST", "keys", None),
    (Operation.CHANGE_KEY, "POST", "keys/{key_id}/revoke", None),
]
ADMIN = [
    (Operation.LIST_ACCOUNTS, "account/", None),
    (Operation.ADD_ACCOUNT, "account/add/", None),
    (Operation.CHANGE_REFERENCE, "account/{account}/change/", 'name="reference"(?![^>]*disabled)'),
    (Operation.ISSUE_KEY, "apikey/add/", None),
    (Operation.CHOOSE_SCOPES, "apikey/{key_id}/change/", 'name="scopes"(?![^>]*disabled)'),
    (Operation.CHANGE_KEY, "apikey/{key_id}/do/revoke/", None),
    (Operation.DELETE_KEY, "apikey/{key_id}/do/delete_selected/", None),
    (Operation.ADD_EVENT_TYPE, "eventtype/add/", None),
    (Operation.READ_CREDENTIALS, "endpoint/{id}/change/", "hunter2"),
    (Operation.ADD_ENDPOINT, "endpoint/add/", None),
    (Operation.CHANGE_URL, "endpoint/{id}/change/", 'name="url"(?![^>]*disabled)'),
    (Operation.CHANGE_ENDPOINT, "endpoint/{id}/do/switch-off/", None),
    (Operation.DELETE_ENDPOINT, "endpoint/{id}/do/delete_selected/", None),
    (Operation.ROLL_SECRET, "endpoint/{id}/do/roll-secret/", None),
    (Operation.SEND_TEST, "endpoint/{id}/do/test/", None),
    (Operation.CHANGE_OUTBOX_ROW, "outboxrow/{row}/change/", 'name="type"'),
    (Operation.DELETE_OUTBOX_ROW, "outboxrow/{row}/do/delete_selected/", None),
    (Operation.READDRESS_OUTBOX_ROW, "outboxrow/{row}/change/", 'name="account_id"(?![^>]*disabled)'),
]


@pytest.fixture
def tenant(app, engine, receiver, clock):
    platform = Platform(receiver)
    tenant = Tenant(platform, engine, "private", url=receiver.url().replace("://", "://user:hunter2@"))
    row = OutboxRow.objects.create(type="order.paid", data="{", refused_at=clock())
    tenant.account = Account.objects.get()
    tenant.ids |= {"account": tenant.account.pk, "key_id": tenant.ids["key"].removeprefix("key_"), "row": row.pk}
    tenant.platform = platform
    return tenant


def is_done(response, text=None):
    assert response.status_code < 300 or response.status_code in (403, 409), response.text
    return response.status_code != 403 and (not text or bool(re.search(text, response.text)))


def check_apis(caller, tenant, capabilities, *, for_v1):
    for method, path, response in walk(caller, tenant.ids, tenant.fields):
        if path in NOT_IN_THE_TABLE:
            continue
        operation = next(ROUTES[pattern] for pattern in ROUTES if re.search(pattern, f"{method} {path}"))
        is_for_accounts = path.startswith(("/v1/", "/api/v1/messages"))
        if is_for_accounts and not for_v1 and operation.capability not in capabilities & {Capability.PUBLISH}:
            assert response.status_code in (401, 403), (method, path)
        elif operation == Operation.ISSUE_KEY and Capability.PLATFORM not in capabilities:
            assert not is_done(response)  # by default a key has both scopes, which is more than these links have
        else:
            assert is_done(response) == (operation.capability in capabilities), (method, path)
    for operation, method, path, body, text in API_DETAILS:
        with rolled_back():
            response = caller.call(method, f"/api/v1{path}".format(**tenant.ids), body)
        needed = {operation.capability, *([Capability.VIEW] if text else [])}
        assert is_done(response, text) == (needed <= capabilities), (operation, path)


def check_portal(visitor, tenant, is_allowed):
    for operation, method, path, text in PORTAL:
        path = path.format(**tenant.ids)
        with rolled_back():
            response = (
                visitor.get(path) if method == "GET" else visitor.post(path, {"type": "webhook.test", "name": "a"})
            )
        assert is_done(response, text) == is_allowed(operation), (operation, path)


@pytest.mark.parametrize("scopes", KEYS)
def test_a_key(tenant, receiver, scopes):
    is_customer = scopes[0].startswith("webhooks")
    issued = tenant.platform.customer(tenant.app["id"], scopes=scopes) if is_customer else Platform(receiver, scopes)
    check_apis(Caller(issued.key), tenant, KEYS[scopes], for_v1=is_customer)


@pytest.mark.parametrize("granted", LINKS)
def test_a_link(tenant, granted):
    token, capabilities = grant(tenant.account, [Capability.VIEW, granted]), {Capability.VIEW, granted, *LINKS[granted]}
    check_apis(Caller(token), tenant, capabilities, for_v1=False)
    check_portal(Visitor(None, token=token), tenant, lambda operation: operation.capability in capabilities)


@pytest.mark.parametrize("rights", OPERATORS, ids=" ".join)
def test_an_operator(tenant, rights):
    client, user = log_in(*rights), User.objects.get()

    def is_allowed(operation):
        return bool(operation.permissions) and user.has_perms(operation.permissions)

    for operation, path, text in ADMIN:
        response = client.get(f"/admin/endpoints/{path}".format(**tenant.ids))
        assert is_done(response, text) == is_allowed(operation), (operation, path)
    token = links.grant(ServiceCaller.of_operator(user).within(tenant.account))
    check_portal(Visitor(None, token=token), tenant, is_allowed)
    Caller(token).expect(401, "GET", "/api/v1/event-type")


def test_every_operation_is_tried():
    tried = {*ROUTES.values(), *(case[0] for case in (*API_DETAILS, *PORTAL, *ADMIN))}
    assert set(Operation) - tried == {Operation.GIVE_PLATFORM_SCOPE}  # the admin's own tests try that one
