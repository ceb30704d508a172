"""Quick ways to a past that the console can show."""

import io
import json

from django.core.management import call_command

from relay import publish
from relay.delivery import clock as time_source
from relay.delivery.models import Worker
from relay.delivery.queue.enqueue import NewDelivery, enqueue
from relay.endpoints.models import Endpoint, OutboxRow
from relay.endpoints.subscriptions import registry
from tests.support.host import ago


def exhaust(engine, clock):
    """Runs through all three attempts."""
    for _ in range(3):
        engine.run()
        clock.advance(seconds=61)


def add_deliveries(count=1, destination="line:1", cause="", source="callback_event", body=b"{}"):
    """Waiting, or with a cause failed. They have no source rows."""
    return enqueue([NewDelivery(destination, source, 1000 + n, "message", body, cause=cause) for n in range(count)])


def add_errors(host, count=1, **columns):
    row = {"bot_id": 1, "channel": 1, "occurred_at": ago(), "event_type": "message", "error_code": "OTHER"}
    host.insert("webhook_relay_error", [{**row, "queue_id": n + 1, **columns} for n in range(count)])


def add_worker(channels="line, lme, endpoint"):
    now = time_source.now()
    times = {"channels": channels, "started_at": now, "seen_at": now}
    Worker.objects.update_or_create(name="worker-1", defaults=times)


def add_refused_outbox_row():
    OutboxRow.objects.create(account_id=1, type="order.paid", data="{", refused_at=time_source.now())


def publish_to(url, data):
    """Returns the event's id, and the destination of the new account's endpoint."""
    run("relay_event_types", "order.paid")
    account = json.loads(run("relay_account", "Acme <Store>"))["account_id"]
    endpoint = Endpoint(account_id=account, url=url, events=["order.paid"])
    registry.register(endpoint)
    return publish(account, "order.paid", data), endpoint.destination


def run(*arguments):
    call_command(*arguments, stdout=(out := io.StringIO()))
    return out.getvalue()
