"""Getting into the portal, and what each link can reach."""

import re

import pytest
from svix.api import ApplicationIn, ApplicationTokenExpireIn, AppPortalAccessIn

from relay.delivery.models import Delivery, ReplayJob
from relay.endpoints.models import Account, ApiKey, Endpoint, EventType, PortalAccess
from relay.endpoints.portal import urls
from relay.endpoints.services import links, recoveries
from relay.endpoints.services.callers import Caller
from tests.endpoints.platform_api.calls import ApiCaller, Platform
from tests.endpoints.portal.visiting import Visitor, words

GRANT = "/auth/app-portal-access/acme"
ASSETS = ("brand_colors", "logo")


@pytest.fixture
def platform(app):
    platform = Platform(app.receiver)
    platform.application(contract="standard")
    return platform


def grant(platform, **options):
    token = platform.expect(200, "POST", GRANT, options)["token"]
    return Visitor(None, token=token), ApiCaller(token)


def as_sent(model):
    return model.model_dump_json(exclude_unset=True, by_alias=True)


def test_a_link_holds_its_token_in_the_fragment_and_lasts_an_hour(platform, clock, settings):
    reply = platform.expect(200, "POST", GRANT, as_sent(AppPortalAccessIn()))
    assert reply["url"] == f"http://testserver/portal/#key={reply['token']}"
    assert reply["token"] not in str(list(PortalAccess.objects.values()))
    visitor = Visitor(None, token=reply["token"])
    clock.advance(minutes=59)
    assert "Acme" in visitor.read()
    clock.advance(minutes=2)
    settings.RELAY_PORTAL_RETURN_URL, settings.RELAY_PORTAL_URL = "https://app.test/hooks", "https://hooks.test"
    ended = visitor.get()
    assert "This link has expired" in words(ended, 401)
    assert ("Acme" in ended.text, 'href="https://app.test/hooks"' in ended.text) == (False, True)
    ApiCaller(reply["token"]).expect(401, "GET", "/app/acme")
    assert platform.expect(200, "POST", GRANT, {})["url"].startswith("https://hooks.test/portal/#key=")


def test_a_link_can_create_its_application_and_set_its_lifetime(platform, clock):
    body = AppPortalAccessIn(application=ApplicationIn(name="Newcomer"), expiry=7200)
    platform.expect(404, "POST", "/auth/app-portal-access/new", {})
    token = platform.expect(200, "POST", "/auth/app-portal-access/new", as_sent(body))["token"]
    clock.advance(minutes=119)
    assert "Newcomer" in Visitor(None, token=token).read()


@pytest.mark.parametrize(
    ("body", "problem"),
    [
        ({"expiry": 0}, "body.expiry"),
        ({"expiry": 604_801}, "body.expiry"),
        ({"capabilities": ["ManageEndpoint"]}, "must include ViewBase"),
        ({"capabilities": ["Everything"]}, "body.capabilities"),
        ({"capabilities": ["ViewBase", "CreateAttempts"], "readOnly": True}, "cannot allow changes"),
        ({"sessionId": "a\0"}, "body.sessionId"),
    ],
)
def test_a_bad_request_gives_no_link(platform, body, problem):
    assert problem in platform.refused("POST", GRANT, body)
    assert not PortalAccess.objects.exists()


def test_logout_and_expire_all_end_links_at_once(platform, clock):
    (first, first_api), (second, _), (third, _) = (grant(platform, sessionId=name) for name in ("a", "b", "B"))
    other = Visitor(Account.objects.create(name="Other"))
    first_api.expect(204, "POST", "/auth/logout")
    platform.expect(403, "POST", "/auth/logout")
    assert "This link has been ended" in words(first.get(), 401)
    platform.expect(204, "POST", "/auth/app/acme/expire-all", as_sent(ApplicationTokenExpireIn(session_ids=["b"])))
    assert [visitor.get().status_code for visitor in (second, third)] == [401, 200]
    platform.expect(204, "POST", "/auth/app/acme/expire-all", {"expiry": 60})
    assert [visitor.get().status_code for visitor in (second, third)] == [401, 200]
    clock.advance(seconds=61)
    assert [visitor.get().status_code for visitor in (third, other)] == [401, 200]


def test_a_token_is_a_key_to_the_platform_api_within_its_capabilities(platform):
    platform.endpoint(uid="secret")
    platform.application("other")
    one = "/app/acme/endpoint/secret"
    calls = [("GET", one), ("GET", f"{one}/secret"), ("POST", f"{one}/secret/rotate"), ("PATCH", one)]
    for options, statuses in [
        ({"readOnly": True}, [200, 403, 403, 403]),
        ({"capabilities": ["ViewBase", "ViewEndpointSecret"]}, [200, 200, 403, 403]),
        ({"capabilities": ["ViewBase", "ManageEndpointSecret"]}, [200, 200, 204, 403]),
        ({}, [200, 200, 204, 200]),
    ]:
        api = grant(platform, **options)[1]
        assert [api.call(method, path, {}).status_code for method, path in calls] == statuses
    api.expect(404, "GET", "/app/other/endpoint")
    for path in (GRANT, "/auth/app/acme/expire-all", "/app/acme/key"):
        api.expect(403, "POST", path, {})


def test_api_keys_and_flagged_types_need_to_be_asked_for(platform):
    EventType.objects.create(name="beta.thing", feature_flags=["beta"])
    usual, asked = grant(platform)[0], grant(platform, featureFlags=["ManageApiKeys", "beta"])[0]
    assert [it.get("keys").status_code for it in (usual, asked)] == [403, 200]
    assert [it.get("event-types/beta.thing").status_code for it in (usual, asked)] == [404, 200]
    assert ["beta.thing" in it.read("endpoints/new") for it in (usual, asked)] == [False, True]


@pytest.fixture
def every_path(app, customer, visitor, engine):
    """Every route of the portal, filled in with the ids of one account's things, and that account's private text."""
    hook = customer.register("/private-path", description="private description")
    app.publish(customer, data={"note": "private payload"})
    engine.run()
    issued = visitor.submit("keys", name="private key")
    ids = {
        "endpoint": hook.id,
        "delivery": Delivery.objects.get().uuid,
        "key": customer.key_row.pk,
        "job": recoveries.start(Caller.of_command(), hook.id, customer.account.created_at).pk,
        "name": "order.paid",
        "ticket": issued.request["PATH_INFO"].rpartition("/")[2],
    }
    routes = [str(route.pattern) for route in urls.urlpatterns if route.name not in (*ASSETS, "sign_out")]
    paths = [re.sub(r"<\w+:(\w+)>", lambda found: str(ids[found[1]]), route) for route in routes]
    paths += [
        f"deliveries?id={ids['delivery']}",
        f"deliveries?endpoint={hook.id}",
        f"endpoints/new?ticket={ids['ticket']}",
    ]
    return paths, ["private", "Acme Trading", hook.secret, re.search(r"rak_\w{40}", issued.text)[0]]


def stored():
    return [list(model.objects.values()) for model in (Endpoint, ApiKey, Delivery)]


@pytest.mark.parametrize("contract", ["standard", "zgateway"])
def test_another_accounts_token_finds_nothing_on_any_route(app, every_path, visitor, contract):
    paths, private = every_path
    assert all(text in "".join(visitor.get(path).text for path in paths) for text in private)
    stranger, before = Visitor(app.customer(contract, name="Stranger").account), stored()
    for path in paths:
        for response in (stranger.get(path), stranger.post(path, {"type": "webhook.test"})):
            assert not [text for text in private if text in response.text], path
            if re.match(r"(endpoints|keys)/\d|deliveries/", path):
                assert response.status_code in (404, 405), path
    assert stored() == before


def test_every_form_names_its_action(every_path, visitor):
    forms = [form for path in every_path[0] for form in re.findall("<form[^>]*>", visitor.get(path).text)]
    assert {'action="/portal/' in form for form in forms} == {True}


def test_a_recovery_is_not_found_through_another_endpoint(app, every_path):
    stranger = app.customer()
    path = f"endpoints/{stranger.register().id}/recoveries/{ReplayJob.objects.get().pk}"
    assert Visitor(stranger.account).get(path).status_code == 404


def test_a_read_only_link_changes_nothing_and_shows_no_secret(customer, every_path):
    (paths, private), reader, before = every_path, Visitor(customer.account, links.READ_ONLY), stored()
    for path in paths:
        assert reader.post(path, {"type": "webhook.test", "name": "x"}).status_code in (403, 404, 405), path
        page = reader.get(path).text
        assert not [text for text in private[2:] if text in page], path
        assert re.findall(r'method="post" action="([^"]*)"|method="post"', page) in ([], ["/portal/sign-out"]), path
    assert stored() == before


def test_without_a_valid_token_no_route_shows_anything(customer, every_path, client):
    (paths, private), ended, before = every_path, Visitor(customer.account), stored()
    assert "You have signed out" in words(ended.post("sign-out"), 401)
    for path in paths:
        for visitor in (ended, Visitor(None, token="rpt_wrong"), Visitor(None, token=customer.key)):
            assert (visitor.get(path).status_code, visitor.post(path).status_code) == (401, 401)
        shell = client.get(f"/portal/{path}")
        assert not [text for text in private if text in shell.text + ended.get(path).text]
        assert client.post(f"/portal/{path}").status_code == 401
    assert stored() == before


def test_pages_have_a_strict_policy_and_set_no_cookie(customer, client, settings):
    assert "frame-ancestors 'none'" in client.get("/portal/")["Content-Security-Policy"]
    settings.RELAY_PORTAL_FRAME_ORIGINS = ["https://app.test"]
    for response in (client.get("/portal/"), Visitor(customer.account, links.READ_ONLY).get()):
        policy = response["Content-Security-Policy"]
        assert policy.startswith("default-src 'none'")
        assert policy.endswith("frame-ancestors https://app.test")
        assert (response["Referrer-Policy"], response["Cache-Control"]) == ("no-referrer", "no-store")
        assert ("unsafe" in policy, "X-Frame-Options" in response, bool(response.cookies)) == (False, False, False)
