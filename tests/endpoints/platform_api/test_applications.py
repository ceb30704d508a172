from types import SimpleNamespace

import pytest

from relay.endpoints import checks
from relay.endpoints.models import Account, StoredReply
from tests.endpoints.app import together
from tests.endpoints.platform_api.calls import ApiCaller, Platform


def test_an_application_is_an_account(platform, settings):
    settings.RELAY_PLATFORM_CONTRACT = "hills"
    fields = {"email": " ops@acme.test ", "brand": "Acme", "endpointCap": 3, "language": "JA-jp", "rateLimit": 5}
    created = platform.application(metadata={"plan": "gold"}, **fields)
    account = Account.objects.get(pk=created["accountId"])
    assert (account.reference, account.contract, account.email) == ("acme", "hills", "ops@acme.test")
    assert (account.brand, account.endpoint_cap, account.language, account.throttle_rate) == ("Acme", 3, "ja", 5)
    assert platform.get("/app/acme/") == platform.get(f"/app/{created['id']}") == created
    assert (created["metadata"], created["throttleRate"]) == ({"plan": "gold"}, 5)


def test_a_default_contract_that_does_not_exist_is_named(platform, settings):
    settings.RELAY_PLATFORM_CONTRACT = "nonesuch"
    assert "RELAY_PLATFORM_CONTRACT" in platform.expect(409, "POST", "/app", {"name": "A"})["detail"]
    (section,) = checks.sections(SimpleNamespace(migrated=True))
    assert "RELAY_PLATFORM_CONTRACT" in str(list(section.findings))


def test_a_uid_is_unique_and_exact_in_letter_case(platform):
    first, upper, accented = (platform.application(uid) for uid in ("cafe", "CAFE", "café"))
    assert [platform.get(f"/app/{uid}")["id"] for uid in ("cafe", "CAFE", "caf%C3%A9")] == [
        each["id"] for each in (first, upper, accented)
    ]
    assert platform.expect(409, "POST", "/app", {"name": "Other", "uid": "cafe"})["code"] == "conflict"
    assert platform.expect(409, "PATCH", "/app/CAFE", {"uid": "cafe"})["detail"].startswith("uid: 'cafe' already")
    assert platform.expect(200, "POST", "/app?get_if_exists=true", {"name": "Other", "uid": "cafe"}) == first


def test_an_application_with_no_uid_does_not_take_a_number_that_the_app_uses_later(platform):
    nameless = platform.application(None)
    assert nameless["uid"] is None
    numbered = platform.expect(201, "POST", "/app?get_if_exists=true", {"name": "B", "uid": str(nameless["accountId"])})
    assert numbered["id"] != nameless["id"]


@pytest.mark.mysql
@pytest.mark.parametrize(("query", "loser"), [("", 409), ("?get_if_exists=true", 200)])
def test_requests_that_race_for_a_uid_make_one_application(platform, query, loser):
    statuses = together(6, lambda _: platform.call("POST", f"/app{query}", {"name": "A", "uid": "a"}).status_code)
    assert sorted(statuses) == sorted([201] + [loser] * 5)
    assert Account.objects.count() == 1


def test_stored_duplicates_stay_and_naming_them_is_a_conflict(platform):
    first, second = (Account.objects.create(name=name, reference="twin") for name in "AB")
    assert f"several accounts ({first.pk}, {second.pk})" in platform.expect(409, "GET", "/app/twin")["detail"]
    platform.expect(409, "POST", "/app?get_if_exists=true", {"name": "C", "uid": "twin"})
    platform.expect(200, "PUT", f"/app/app_{second.pk}", {"name": "Renamed", "uid": "twin"})
    platform.expect(200, "PATCH", f"/app/app_{second.pk}", {"uid": "other"})
    assert platform.get("/app/twin")["name"] == "A"


def test_put_creates_and_replaces_and_patch_changes_only_what_it_names(platform):
    body = {"name": "Acme", "metadata": {"a": "1"}, "throttleRate": 9, "email": "ops@acme.test"}
    created = platform.expect(201, "PUT", "/app/acme", body)
    patched = platform.expect(200, "PATCH", "/app/acme", {"name": None, "throttleRate": None})
    assert patched == created | {"throttleRate": None, "rateLimit": None, "updatedAt": patched["updatedAt"]}
    assert patched["updatedAt"] > created["updatedAt"]
    replaced = platform.expect(200, "PUT", "/app/acme", {"name": "New"})
    assert (replaced["name"], replaced["metadata"], replaced["uid"]) == ("New", {}, "acme")
    assert replaced["email"] == "ops@acme.test"
    assert platform.expect(200, "PATCH", "/app/acme", {"uid": None})["uid"] is None
    platform.expect(404, "PUT", "/app/app_999999", {"name": "Gone"})
    assert platform.refused("PUT", "/app/new", {"name": "A", "uid": "other"}).startswith("body.uid: differs")


@pytest.mark.parametrize(
    ("field", "value"),
    [
        ("name", " "),
        ("name", "x" * 201),
        ("name", "a\0b"),
        ("uid", "a/b"),
        ("uid", "app_7"),
        ("uid", "u" * 191),
        ("throttleRate", 0),
        ("throttleRate", True),
        ("metadata", {"a": "x" * 5000}),
        ("metadata", {"a": "\ud800"}),
        ("contract", "nonesuch"),
        ("email", "nobody"),
        ("brand", "A\r\nB"),
        ("language", "xx"),
        ("endpointCap", 10**9),
        ("Throttle_Rates", 1),
    ],
    ids=lambda value: ascii(value)[:20],
)
def test_a_bad_field_is_named_and_nothing_is_stored(platform, field, value):
    problem = platform.refused("POST", "/app", {"name": "A", field: value}, **{"Idempotency-Key": "k"})
    assert problem.startswith(f"body.{field}")
    assert not Account.objects.exists()
    assert not StoredReply.objects.exists()


def test_lists_page_both_ways(platform):
    uids = [platform.application(f"u{number}")["uid"] for number in range(5)]
    for order, expected in (("ascending", uids), ("DESCENDING", uids[::-1])):
        pages = [platform.get(f"/app?limit=2&order={order}")]
        while not pages[-1]["done"]:
            pages.append(platform.get(f"/app?limit=2&order={order}&iterator={pages[-1]['iterator']}"))
        assert [item["uid"] for page in pages for item in page["data"]] == expected
        second = platform.get(f"/app?limit=2&order={order}&iterator={pages[2]['prevIterator']}")
        first = platform.get(f"/app?limit=2&order={order}&iterator={second['prevIterator']}")
        assert (first["data"], first["done"], second) == (pages[0]["data"], True, pages[1])
    assert platform.refused("GET", "/app?iterator=x").startswith("query.iterator")
    assert platform.refused("GET", "/app?limit=0").startswith("query.limit")


def test_keys_are_issued_imported_listed_and_revoked(platform):
    platform.application()
    issued = platform.expect(201, "POST", "/app/acme/key", {"name": "CI", "scopes": ["webhooks:read"]})
    imported = platform.expect(201, "POST", "/app/acme/key", {"key": "a-key-from-the-old-gateway"})
    assert platform.ids("/app/acme/key") == [issued["id"], imported["id"]]
    assert issued["key"] not in str(platform.get("/app/acme/key"))
    assert ApiCaller("a-key-from-the-old-gateway").get("/app/acme")["uid"] == "acme"
    platform.expect(409, "POST", "/app/acme/key", {"key": imported["key"]})
    for scopes in (["platform:manage"], ["events:write"], []):
        assert platform.refused("POST", "/app/acme/key", {"scopes": scopes}).startswith("body.scopes")
    platform.expect(204, "DELETE", f"/app/acme/key/{issued['id']}")
    ApiCaller(issued["key"]).expect(401, "GET", "/app/acme")
    assert platform.ids("/app/acme/key") == [imported["id"]]


def test_a_key_that_only_publishes_manages_nothing(platform):
    publisher = Platform(platform.receiver, scopes=())
    assert publisher.expect(403, "GET", "/app")["detail"] == "This key lacks the scope platform:manage"
