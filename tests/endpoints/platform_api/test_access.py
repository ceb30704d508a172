"""Walks every route of both APIs with callers who must not get through."""

import re

import pytest
from django.db import connection
from django.urls import URLResolver, get_resolver
from django.utils.encoding import force_str

from tests.endpoints.app import Caller
from tests.endpoints.platform_api.samples import Tenant, operations, walk, with_distinct_names

OPEN = {"/api/v1/health"}
PUBLISHING = {"/v1/events", "/v1/events/batch", "/api/v1/app/{app}/msg"}
LOGOUT = "/api/v1/auth/logout"
WRITES = "(INSERT|UPDATE|DELETE)(?!.*(relay_call_count|last_used_at|relay_daily_usage|relay_usage_entry))"
SHARED_IDS = {"operational", "name"}


@pytest.fixture
def owner(platform, engine):
    return Tenant(platform, engine, "private")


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
    assert set(map(with_distinct_names, in_the_apis)) == {path for _, path, _, _ in operations()}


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
