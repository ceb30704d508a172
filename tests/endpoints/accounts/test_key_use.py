"""When a key was last used, and revoking one by command."""

import io
import json
from datetime import timedelta

import pytest
from django.core.management import CommandError, call_command

from relay.endpoints.models import ApiKey


def revoke(name):
    call_command("relay_revoke_key", name, stdout=(printed := io.StringIO()))
    return json.loads(printed.getvalue())


def test_a_use_is_written_at_most_once_a_minute(app, clock):
    customer, times = app.customer(), []
    assert customer.key_row.last_used_at is None
    for seconds in (0, 30, 31):
        clock.advance(seconds=seconds)
        customer.get("/v1/webhooks")
        times.append(ApiKey.objects.get(pk=customer.key_row.pk).last_used_at)
    assert times[0] == times[1] < times[2] - timedelta(minutes=1)


def test_a_key_is_revoked_by_its_text_id_or_start(app, monkeypatch):
    customers = [app.customer() for _ in range(4)]
    monkeypatch.setattr("sys.stdin", io.StringIO(f"{customers[3].key}\r\n"))
    names = [f' "{customers[0].key}" ', str(customers[1].key_row.pk), str(customers[2].key_row), "-"]
    for customer, name in zip(customers, names, strict=True):
        customer.get("/v1/webhooks")
        printed = revoke(name)
        assert (printed["account_id"], printed["was_revoked_before"]) == (customer.id, False)
        assert printed["last_used_at"]
        customer.expect(401, "GET", "/v1/webhooks")
    assert revoke(customers[0].key)["was_revoked_before"]
    for name in ("", "rpk_", app.key[:-1], app.key[:10].swapcase(), "鍵"):
        with pytest.raises(CommandError, match="is not the text"):
            revoke(name)
    ApiKey.objects.update(start="rak_same")
    with pytest.raises(CommandError, match="several keys"):
        revoke("rak_same")
    assert revoke(app.key)["account_id"] is None
