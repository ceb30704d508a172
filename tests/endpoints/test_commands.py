import json
from io import StringIO

import pytest
import standardwebhooks
from django.core.management import CommandError, call_command

from relay.delivery.models import Queued
from relay.endpoints.models import Account, EventType
from tests.endpoints.app import Caller


def run(*arguments):
    printed = StringIO()
    call_command(*arguments, stdout=printed, stderr=printed)
    return json.loads(printed.getvalue())


def test_an_account_and_its_key(db):
    made = run("relay_account", " 山田商店 ", "--contract", "HILLS", "--email", "a@b.test", "--brand", "Yamada")
    account = Account.objects.get(pk=made["account_id"])
    assert (account.name, account.contract, account.reference) == ("山田商店", "hills", f"app_{account.pk}")
    assert account.keys.get().scopes == ["webhooks:read", "webhooks:write"]
    assert "relay_event_types --contract hills" in made["hint"]
    assert Caller(made["api_key"]).get("/v1/webhooks") == {"data": []}


@pytest.mark.parametrize(
    ("arguments", "named"),
    [
        ([" "], "name"),
        (["x" * 201], "name"),
        (["a", "--email=no"], "email"),
        (["a", "--brand=A: b"], "brand"),
        (["a", "--contract=x"], "contract"),
    ],
)
def test_a_bad_account_is_refused(db, arguments, named):
    with pytest.raises(CommandError, match=named):
        run("relay_account", *arguments)
    assert not Account.objects.exists()


def test_an_exact_repeat_gives_the_same_account_and_another_customer_is_refused(db):
    first, repeat = (run("relay_account", name, "--reference", "c-1") for name in ("Acme", " Acme "))
    assert repeat["account_id"] == first["account_id"]
    assert all(Caller(made["api_key"]).get("/v1/webhooks") == {"data": []} for made in (first, repeat))
    for other, field in ((["Other"], "name"), (["Acme", "--contract", "hills"], "contract")):
        with pytest.raises(CommandError, match=f"account {first['account_id']}, 'Acme', which has another {field}"):
            run("relay_account", *other, "--reference", "c-1")
    assert Account.objects.get().keys.count() == 2
    assert run("relay_account", "Other", "--reference", "C-1")["account_id"] != first["account_id"]


def test_only_a_platform_key_made_with_manage_manages(db):
    for options, status in (([], 403), (["--manage"], 200)):
        Caller(run("relay_platform_key", *options)["api_key"]).expect(status, "GET", "/api/v1/app")


def test_event_types(db):
    assert run("relay_event_types", "a.b,", "C.d,e.f", "chat.message")["added"] == ["a.b", "C.d", "e.f", "chat.message"]
    assert len(run("relay_event_types", "c.D", "--contract", "hills")["added"]) == 11
    assert EventType.objects.get(name="chat.message").description
    for bad in ("webhook.test", "two words", "*"):
        with pytest.raises(CommandError):
            run("relay_event_types", "new.one", bad)
    assert len(run("relay_event_types")["event_types"]) == 15


def test_keys_rotate_without_losing_a_secret(app, receiver, engine, settings):
    hook = app.customer().register()
    secrets = [hook.secret, hook.post("roll-secret", expect=200)["secret"]]
    first, second = "1" * 32, "2" * 32
    for keys in ([first], [second, first]):
        settings.RELAY_ENCRYPTION_KEYS = keys
        assert run("relay_rotate_keys") == {"encrypted": 1, "unreadable": []}
    settings.RELAY_ENCRYPTION_KEYS, settings.SECRET_KEY = [second], "another"
    hook.post("test")
    engine.run()
    (request,) = receiver.requests
    assert all(standardwebhooks.Webhook(secret).verify(request.body, dict(request.headers)) for secret in secrets)


def test_a_lost_key_holds_deliveries_until_the_secret_is_rolled(app, receiver, engine, settings, clock):
    hook = app.customer().register()
    settings.SECRET_KEY = "another"
    hook.post("test")
    engine.run()
    assert "RELAY_ENCRYPTION_KEYS" in Queued.objects.get().hold_reason
    assert (receiver.requests, hook.get()["failure_count"]) == ([], 0)
    with pytest.raises(CommandError, match="No key opens"):
        run("relay_rotate_keys")
    hook.post("roll-secret", expect=200)
    clock.advance(minutes=1)
    engine.run()
    assert hook.statuses() == ["succeeded"]
