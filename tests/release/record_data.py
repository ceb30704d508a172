"""Lets release 1.0.0 write every kind of data that it stores, and saves that for `test_upgrade.py`.

It uses that release's own code and test helpers. Run it in a checkout of 415edc4, once for each server:

    PYTHONPATH=. python path/to/record_data.py path/to/mariadbd path/to/1.0.0/mariadb
    PYTHONPATH=. python path/to/record_data.py path/to/mysqld path/to/1.0.0/mysql

The `.sql` file is the dump. The `.json` file holds the keys and secrets, and what the release itself went on to send.
"""

import json
import re
import sys
from datetime import timedelta
from pathlib import Path

from tests.support.receiver import Receiver
from tests.support.site import SECRET, Site

PASSWORD = "a password from the release"
PREVIOUS_APP_KEY = "an app key that was used before."


class Recording:
    def __init__(self, site):
        from django.conf import settings

        from relay.delivery import clock
        from relay.endpoints import notices
        from tests.endpoints.app import App
        from tests.support.engine import Clock, Engine
        from tests.support.host import Host

        self.site, self.receiver = site, Receiver(site.authority)
        settings.RELAY_ALLOWED_PORTS, settings.SECURE_SSL_REDIRECT = [self.receiver.port], False
        clock.now = self.clock = Clock()
        notices.send_due = lambda: None  # The e-mail about a switch-off stays unsent.
        self.host, self.engine, self.app = Host(), Engine(), App(self.receiver)
        self.hooks, self.facts = {}, {"port": self.receiver.port, "password": PASSWORD}

    def add_bot(self, number, name, status=200):
        self.host.add_bot(number, line=self.receiver.url(f"/line/{name}"), lme=self.receiver.url(f"/lme/{name}"))
        self.receiver.answers |= {f"/line/{name}": status, f"/lme/{name}": status}

    def add_rows(self, bot, count=1):
        self.host.add_callbacks(bot, [f'{{"events":[], "bot":{bot}, "text":"寿司 {n}"}}' for n in range(count)])
        self.host.add_tags(bot, [7, 8])
        self.host.add_friend_info(bot, value="東京")

    def add_hook(self, name, status=200, contract="standard", **fields):
        customer = self.app.customer(contract, name=f"株式会社 {name}", reference=f"customer-{name}")
        self.hooks[name] = customer.register(f"/hook/{name}", description=name, **fields)
        self.receiver.answers[f"/hook/{name}"] = status
        return self.hooks[name]

    def send_and_wait(self, times):
        for _ in range(times):
            self.engine.take_in()
            self.engine.send()
            self.clock.advance(seconds=70)

    def write_history(self):
        """A baseline, and deliveries that ended and were written back."""
        from django.core.management import call_command

        from tests.support.host import ago

        self.add_bot(1, "failed", 500)
        self.add_bot(2, "delivered")
        self.host.add_callbacks(2, created_at=ago(days=3))
        self.host.add_tags(2, created_at=ago(days=3))
        call_command("relay_baseline", "--skip-before", "1d")
        self.host.add_callbacks(2, status=100)  # The host has not finished this row, so the cursor leaves it open.
        self.add_rows(1, count=5)
        self.add_rows(2)
        self.app.publish(self.add_hook("gone", 410).customer)
        recovering = self.add_hook("recovering")
        recovering.patch(enabled=False)
        for number in range(5):
            self.app.publish(recovering.customer, data={"n": number})
        event = {"account_id": self.add_hook("delivered").customer.id, "type": "order.paid", "data": {"n": 1.10}}
        answer = self.app.expect(202, "POST", "/v1/events", event, **{"Idempotency-Key": "order-1"})
        self.facts["idempotent"] = {"key": "order-1", "event": event, "id": answer["id"]}
        self.send_and_wait(3)
        self.engine.write_back()
        recovering.patch(enabled=True)

    def write_attempted_work(self):
        """Deliveries that are not yet written back, retrying, held or paused."""
        from relay.delivery.queue import controls
        from relay.demo.encryption import encrypt

        self.add_bot(3, "unreported", 404)
        self.receiver.answers["/lme/unreported"] = 200
        self.add_rows(3)
        self.send_and_wait(2)
        self.add_bot(4, "retrying", 503)
        self.add_bot(5, "held")
        self.host.change(5, signing_secret=encrypt(SECRET, PREVIOUS_APP_KEY.encode()))
        self.add_bot(6, "paused")
        for destination in ("line:6", "lme:6", f"endpoint:{self.add_hook('paused').id}"):
            controls.pause(destination, "operator")
        for bot in (4, 5, 6):
            self.add_rows(bot)
        self.app.publish(self.hooks["paused"].customer)
        self.app.publish(self.add_hook("retrying", 503).customer)
        self.send_and_wait(1)

    def write_waiting_work(self):
        """Deliveries that were never attempted, a refused outbox row, and then rows that are not yet taken in."""
        self.add_bot(7, "waiting")
        self.add_rows(7, count=2)
        rolled = self.add_hook("waiting")
        self.facts["old_secret"], rolled.secret = rolled.secret, rolled.post("roll-secret", expect=200)["secret"]
        self.app.publish(rolled.customer, data={"total": 12.5, "note": "寿司 🍣"})
        self.add_hook("hills", contract="hills", events=["order.paid"]).post("test")
        self.add_hook("tonetify", contract="tonetify", events=["message.created"]).post("test")
        self.add_hook("zgateway", contract="zgateway").post("test")
        self.app.platform_endpoint("/hook/platform", events=["order.sent"])
        self.app.publish(self.hooks["delivered"].customer, "order.sent")
        self.app.insert(rolled.customer, data="not JSON")
        self.engine.take_in()
        self.add_bot(8, "unseen")
        self.add_rows(8)
        self.app.insert(self.add_hook("unseen").customer)

    def write_half_done_jobs(self):
        """Each has queued two of its five deliveries."""
        from relay.endpoints import recovery
        from relay.endpoints.channel import EndpointChannel
        from relay.operations import replays

        replays.BATCH = recovery._BATCH = 2
        failures = replays.Failures(self.clock() - timedelta(hours=1), self.clock(), ("line:1",))
        self.job = replays.create(failures, "operator")
        replays.start(self.job)
        next(replays.steps(self.job.pk))
        self.hooks["recovering"].post("recover", {"since": "2020-01-01"})
        recovery.advance(self.hooks["recovering"].id, EndpointChannel())

    def write_people(self):
        from django.contrib.auth.models import Group, Permission, User
        from django.test import Client

        operator = User.objects.create_user("operator", password=PASSWORD, is_staff=True)
        operator.groups.add(Group.objects.get(name="Operator"))
        operator.user_permissions.add(Permission.objects.get(codename="view_body"))
        support = Group.objects.create(name="Support")
        support.permissions.add(Permission.objects.get(codename="view_replayjob"))
        User.objects.create_user("support", is_staff=True).groups.add(support)
        self.facts["permissions"] = {user.username: sorted(user.get_all_permissions()) for user in User.objects.all()}
        browser = Client()
        browser.post("/admin/login/", {"username": "operator", "password": PASSWORD})
        assert browser.post("/admin/endpoints/eventtype/add/", {"name": "order.refunded"}).status_code == 302

    def note_what_the_api_says(self):
        self.facts |= {"time": self.clock().isoformat(), "platform_key": self.app.key, "app_key": PREVIOUS_APP_KEY}
        self.facts["endpoints"] = {
            name: {"key": hook.customer.key, "secret": hook.secret, "read": hook.get(), "log": hook.deliveries()}
            for name, hook in self.hooks.items()
        }

    def note_what_the_release_does_next(self):
        """The test takes the same steps after the upgrade."""
        from django.conf import settings

        from relay import tasks
        from relay.delivery.models import Pause

        self.receiver.answers.clear()
        self.receiver.requests.clear()
        self.clock.advance(minutes=10)
        tasks.replay(self.job.pk)
        self.facts["first"] = self.run_engine()
        Pause.objects.all().delete()
        settings.LARAVEL_PREVIOUS_KEYS = [PREVIOUS_APP_KEY.encode()]
        self.host.sql("UPDATE callback_event SET status = 2")
        self.clock.advance(minutes=30)
        self.facts["then"] = self.run_engine()
        self.facts["flags"] = {table: self.host.flags(table) for table in ("tag_history", "friend_info_history")}
        self.facts["errors"] = self.host.errors()

    def run_engine(self):
        self.engine.run()
        requests, self.receiver.requests = self.receiver.requests, []
        return [{"target": it.target, "headers": dict(it.headers), "body": it.body.decode()} for it in requests]


def dump(server):
    """The relay's database whole, and the rows of the host's tables."""
    for database in ("relay", "main", "callback"):
        yield f"-- database: {database}"
        with server.connect(database) as connection:
            cursor = connection.cursor()
            cursor.execute("SHOW TABLES")
            for (table,) in cursor.fetchall():
                if database == "relay":
                    cursor.execute(f"SHOW CREATE TABLE {table}")
                    yield re.sub(r"\s*\n\s*", " ", cursor.fetchone()[1]) + ";"
                cursor.execute(f"SELECT * FROM {table}")
                columns = ", ".join(f"`{column[0]}`" for column in cursor.description)
                rows = [f"({', '.join(literal(connection, value) for value in row)})" for row in cursor.fetchall()]
                if rows:
                    yield f"INSERT INTO `{table}` ({columns}) VALUES\n" + ",\n".join(rows) + ";"


def literal(connection, value):
    return f"X'{value.hex()}'" if isinstance(value, bytes) else connection.literal(value).decode()


def main(server_binary, output):
    site = Site(server_binary, RELAY_CALLBACK_FLAG_COLUMN="none", ALLOWED_HOSTS="testserver")
    try:
        site.migrate()
        site.reset()
        recording = Recording(site)
        recording.write_history()
        recording.write_attempted_work()
        recording.write_waiting_work()
        recording.write_half_done_jobs()
        recording.write_people()
        recording.note_what_the_api_says()
        Path(f"{output}.sql").write_text("\n".join(dump(site.server)) + "\n")
        recording.note_what_the_release_does_next()
        Path(f"{output}.json").write_text(json.dumps(recording.facts, indent=1, ensure_ascii=False) + "\n")
    finally:
        site.close()


if __name__ == "__main__":
    main(*sys.argv[1:])
