"""Walks every route of both APIs with callers who must not get through."""

import re
from contextlib import contextmanager

import pytest
from django.db import connection, transaction
from django.urls import URLResolver, get_resolver
from django.utils.encoding import force_str

from tests.endpoints.app import Caller
from tests.endpoints.platform_api.calls import Platform
from tests.endpoints.platform_api.samples import Tenant, example, operations

OPEN = {"/api/v1/health"}
PUBLISHING = {"/v1/events", "/v1/events/batch", "/api/v1/app/{app}/msg"}
LOGOUT = "/api/v1/auth/logout"
WRITES = "(INSERT|UPDATE|DELETE)(?!.*(relay_call_count|last_used_at|relay_daily_usage|relay_usage_entry))"
SHARED_IDS = {"operational", "name"}


@pytest.fixture
def owner(platform, engine):
    return Tenant(platform, engine, "private")


@contextmanager
def rolled_back():
    with transaction.atomic():
        yield
        transaction.set_rollback(True)


def walk(caller, ids, fields):
    """Makes each operation's request on the same data, and yields the method, the path's template and the response."""
    for method, path, schema, document in operations():
        with rolled_back():
            response = caller.call(method, path.format(**ids), example(schema, document, fields))
        yield method, path, response


def ids_in(path):
    return set(re.findall(r"{(\w+)}", path)) - SHARED_IDS


def portal_token(platform, tenant, **fields):
    return Caller(platform.expect(200, "POST", f"/auth/app-portal-access/{tenant.app['id']}", fields)["token"])


def test_the_walk_leaves_out_no_route():
    def routes(patterns, prefix=""):
        for entry in patterns:
            route = prefix + str(entry.pattern)
            yield from routes(entry.url_patterns, route) if isinstance(entry, URLResolver) else [route]

    served = {
        "/" + re.sub(r"<(?:\w+:)?(\w+)>", r"{\1}", route).rstrip("/") for route in routes(get_resolver().url_patterns)
    }
    in_the_apis = {route for route in served if re.fullmatch(r"(/api)?/v1/(?!docs|openapi.json|{rest}).+", route)}
    assert in_the_apis == {path for _, path, _, _ in operations()}


def test_the_walks_requests_succeed_for_those_who_may_make_them(platform, owner):
    """Without this, a refusal in the other tests could come from a mistake in the request."""
    callers = [Caller(platform.key), owner.caller, portal_token(platform, owner)]
    for ids in (owner.ids, owner.uids):
        for results in zip(*(walk(caller, ids, owner.fields) for caller in callers), strict=True):
            statuses = [response.status_code for _, _, response in results]
            assert min(statuses) < 300 or 409 in statuses, [(*each[:2], each[2].content) for each in results]


def test_no_route_serves_a_caller_without_a_valid_key(owner):
    for _, path, response in walk(Caller("rak_wrong"), owner.ids, owner.fields):
        assert response.status_code == (204 if path in OPEN else 401), path


def test_another_account_reaches_nothing(platform, engine, owner):
    other = Tenant(platform, engine, "other")
    for caller in (other.caller, portal_token(platform, other)):
        for ids in (owner.ids, owner.uids):
            for method, path, response in walk(caller, ids, owner.fields):
                assert owner.marker.encode() not in response.content, (method, path)
                if "{app}" in path:
                    assert response.status_code == 404, (method, path)
                elif ids_in(path) or path in PUBLISHING:
                    assert response.status_code in (401, 403, 404), (method, path)


def test_an_id_of_another_application_is_not_found_under_ones_own(platform, engine, owner):
    other = Tenant(platform, engine, "other")
    for name in owner.ids.keys() - SHARED_IDS - {"app"}:
        for caller in (Caller(platform.key), other.caller):
            for method, path, response in walk(caller, other.ids | {name: owner.ids[name]}, other.fields):
                if name in ids_in(path):
                    assert response.status_code in (403, 404), (name, method, path)


def test_a_read_only_caller_changes_nothing_and_sees_no_secret(platform, owner):
    key = Caller(platform.customer(owner.app["id"], scopes=["webhooks:read"]).key)
    for caller in (key, portal_token(platform, owner, readOnly=True)):
        statements = []
        with connection.execute_wrapper(lambda run, *query, seen=statements: seen.append(query[0]) or run(*query)):
            for method, path, response in walk(caller, owner.ids, owner.fields):
                assert owner.secret.encode() not in response.content, path
                if path != LOGOUT:
                    assert method == "GET" or response.status_code in (401, 403), (method, path)
                    assert not [each for each in statements if re.match(WRITES, force_str(each))], (method, path)
                statements.clear()


def test_a_customer_neither_publishes_nor_manages_its_application(platform, owner):
    allowed = re.compile(r"/api/v1/app/{app}/(endpoint|msg/|attempt)|/v1/webhooks|" + LOGOUT)
    readable = {"/api/v1/app/{app}", "/api/v1/app/{app}/msg", "/api/v1/messages"} | OPEN
    readable |= {"/api/v1/app/{app}/usage", "/v1/usage"}
    for caller in (owner.caller, portal_token(platform, owner)):
        for method, path, response in walk(caller, owner.ids, owner.fields):
            may_read = method == "GET" and (path in readable or path.startswith("/api/v1/event-type"))
            if not (allowed.match(path) or may_read):
                assert response.status_code in (401, 403), (method, path)


def test_a_platform_key_without_the_manage_scope_only_publishes(platform, owner):
    publisher = Caller(Platform(platform.receiver, scopes=()).key)
    for method, path, response in walk(publisher, owner.ids, owner.fields):
        if path not in OPEN | {LOGOUT}:
            assert (response.status_code == 403) != (method == "POST" and path in PUBLISHING), (method, path)
