"""Lets the last release write every kind of data that it stores, and saves that for `test_upgrade.py`.

It uses that release's own code and test helpers. Run it in a checkout of cfb0435 (1.1.0), once for each server:

    PYTHONPATH=. python path/to/record_data.py path/to/mariadbd path/to/1.1.0/mariadb
    PYTHONPATH=. python path/to/record_data.py path/to/mysqld path/to/1.1.0/mysql

The `.sql` file is the dump. The `.json` file holds the keys and secrets, and what the release itself went on to send.
Each older folder was written by this script as it stood in the release that followed.
"""

import html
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
        from relay.endpoints.sending import notices
        from tests.endpoints.app import App
        from tests.endpoints.platform_api.calls import Platform
        from tests.support.engine import Clock, Engine
        from tests.support.host import Host

        self.site, self.receiver = site, Receiver(site.authority)
        settings.RELAY_ALLOWED_PORTS, settings.SECURE_SSL_REDIRECT = [self.receiver.port], False
        clock.now = self.clock = Clock()
        notices.send_due = lambda: None  # The e-mail about a switch-off stays unsent.
        self.host, self.engine, self.app = Host(), Engine(), App(self.receiver)
        self.platform = Platform(self.receiver)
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

    def freeze(self, *destinations):
        """Keeps what waits for these destinations as it is, until `write_claims` resumes them."""
        from relay.delivery import controls

        for destination in destinations:
            controls.pause(destination, "recording")

    def write_baseline(self):
        from django.core.management import call_command

        from tests.support.host import ago

        self.add_bot(2, "delivered")
        self.host.add_callbacks(2, created_at=ago(days=3))
        self.host.add_tags(2, created_at=ago(days=3))
        call_command("relay_baseline", "--skip-before", "1d")

    def write_catching_up(self):
        """A bot that answers again. Of each channel's failures two are queued, and one is only listed."""
        from django.conf import settings

        from relay.lme.catch_up import scheduler

        settings.RELAY_LME_CATCH_UP, scheduler.BATCH = timedelta(hours=24), 2
        self.add_bot(10, "catching-up", 503)
        self.fail_requests(10, 3)
        self.receiver.answers |= {"/line/catching-up": 200, "/lme/catching-up": 200}
        self.host.add_callbacks(10)
        self.host.add_tags(10, [99])
        self.engine.run()
        self.engine.run_jobs()
        self.freeze("line:10", "lme:10")
        settings.RELAY_LME_CATCH_UP = timedelta()

    def fail_requests(self, bot, count):
        for number in range(count):
            self.host.add_callbacks(bot, [f'{{"events":[], "n":{number}}}'])
            self.host.add_tags(bot, [20 + number])
            self.send_and_wait(3)
            self.engine.write_back()

    def write_replays(self):
        """An operator's replay of both channels, all of it queued."""
        from relay.delivery import replay_jobs

        self.add_bot(11, "replayed", 500)
        self.fail_requests(11, 3)
        self.freeze("line:11", "lme:11")
        failures = replay_jobs.Failures(self.clock() - timedelta(days=1), self.clock(), ("line:11", "lme:11"))
        replay_jobs.start(replay_jobs.create(failures, "operator", skip_superseded=True))

    def write_ordered_work(self):
        """Serial lanes in which the first delivery waits for a retry, and others wait behind it."""
        from django.conf import settings

        settings.RELAY_LME_ORDERED = True
        self.add_bot(9, "ordered", 503)
        hook = self.add_hook("ordered", 503, ordered=True)
        self.host.add_tags(9, [1], action=1)
        self.app.publish(hook.customer, data={"n": 0})
        self.send_and_wait(1)
        self.freeze("lme:9", f"endpoint:{hook.id}")
        self.host.add_tags(9, [1], action=2)
        for number in (1, 2, 3):
            self.app.publish(hook.customer, data={"n": number})
        self.engine.take_in()
        settings.RELAY_LME_ORDERED = False
        self.facts["in_order"] = ["/lme/ordered", "/hook/ordered", "/lme/replayed"]

    def write_platform(self):
        """An application with an endpoint that uses every setting, its messages, portal links and a stored reply."""
        self.receiver.answers["/svix"] = lambda request: request.reply(500 if b"retried" in request.body else 200)
        self.platform.application(metadata={"plan": "gold"})
        settings = {"filterTypes": ["order.*"], "channels": ["eu"], "filter": {"total": {"min": 1}}, "throttleRate": 50}
        self.platform.endpoint("svix", headers={"X-Tenant": "acme", "Authorization": "Bearer theirs"}, **settings)
        for name in ("delivered", "retried"):
            self.platform.message(eventId=name, channels=["eu"], tags=["vip"], payload={"total": 1.50, "is": name})
            self.send_and_wait(1)
        grant = "/auth/app-portal-access/acme"
        links = {"open": {"expiry": 7 * 86400}, "read_only": {"expiry": 86400, "readOnly": True}, "over": {"expiry": 1}}
        tokens = {name: self.platform.expect(200, "POST", grant, body)["token"] for name, body in links.items()}
        created = {"name": "Once", "uid": "once"}
        reply = self.platform.expect(201, "POST", "/app", created, **{"Idempotency-Key": "once"})
        self.platform.expect(201, "POST", "/app", {"name": "No reference"})
        self.platform.application("deleted")
        self.platform.message("deleted")
        self.platform.expect(204, "DELETE", "/app/deleted")
        self.facts["platform"] = {"key": self.platform.key, "links": tokens, "created": created, "reply": reply}
        limited = self.add_hook("limited")
        self.receiver.answers["/hook/limited"] = lambda request: request.reply(429, {"Retry-After": "480"})
        self.app.publish(limited.customer)

    def write_claims(self):
        """Deliveries that a worker had in flight when it died, one of them at the head of a serial lane."""
        from relay.delivery import claims
        from relay.delivery.models import Lane, Pause, Queued

        Pause.objects.filter(by="recording").delete()
        for destination in ("line:7", "lme:7", "lme:9", "lme:11", f"endpoint:{self.hooks['waiting'].id}"):
            first = Queued.objects.filter(destination=destination).order_by("pk")[0]
            assert claims.claim([first.pk], timedelta(seconds=40))
        lanes = set(Queued.objects.values_list("lane", flat=True))
        assert lanes >= set(Lane) - {Lane.STALLED, Lane.LAST_ORDERED}, lanes

    def write_alerts(self):
        """Incidents, alerted outages, and their e-mails, which are not yet sent."""
        from django.conf import settings

        from relay.operations.alerts import incidents, outages

        settings.RELAY_ALERT_EMAILS, settings.RELAY_ALERT_OUTAGE_AFTER = ["ops@example.com"], timedelta(minutes=1)
        incidents.check()
        outages.check()

    def write_history(self):
        """Deliveries that ended and were written back."""
        self.add_bot(1, "failed", 500)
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
        from relay.delivery import controls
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
        from relay.delivery import replay_jobs

        replay_jobs.BATCH = 2
        failures = replay_jobs.Failures(self.clock() - timedelta(hours=1), self.clock(), ("line:1",))
        replay_jobs.create(failures, "operator")
        self.hooks["recovering"].post("recover", {"since": "2020-01-01"})
        replay_jobs.advance_all()

    def write_people(self):
        from django.contrib.auth.models import Group, Permission, User
        from django.test import Client

        operator = User.objects.create_user("operator", password=PASSWORD, is_staff=True)
        operator.groups.add(Group.objects.get(name="Operator"))
        operator.user_permissions.add(Permission.objects.get(codename="view_body"))
        support = Group.objects.create(name="Night shift")
        support.permissions.add(Permission.objects.get(codename="view_replayjob"))
        User.objects.create_user("support", is_staff=True).groups.add(support)
        self.facts["permissions"] = {user.username: sorted(user.get_all_permissions()) for user in User.objects.all()}
        browser = Client()
        browser.post("/admin/login/", {"username": "operator", "password": PASSWORD})
        form = browser.get("/admin/endpoints/eventtype/add/").text
        hidden = {name: html.unescape(value) for name, value in re.findall(r'hidden" name="(\w+)" value="(.*?)"', form)}
        assert browser.post("/admin/endpoints/eventtype/add/", hidden | {"name": "order.refunded"}).status_code == 302

    def note_what_the_api_says(self):
        self.facts |= {"time": self.clock().isoformat(), "platform_key": self.app.key, "app_key": PREVIOUS_APP_KEY}
        self.facts["endpoints"] = {
            name: {"key": hook.customer.key, "secret": hook.secret, "read": hook.get(), "log": hook.deliveries()}
            for name, hook in self.hooks.items()
        }
        paths = ["/app/acme", "/app/acme/endpoint/svix/secret", "/app/acme/endpoint/svix/headers"]
        paths += ["/app/acme/endpoint/svix", "/app/acme/msg/delivered", "/app/acme/attempt/msg/delivered"]
        self.facts["platform"]["read"] = {path: self.platform.get(path) for path in paths}

    def note_what_the_release_does_next(self):
        """The test takes the same steps after the upgrade."""
        from django.conf import settings

        from relay.delivery.models import Pause

        self.receiver.answers.clear()
        self.receiver.requests.clear()
        self.clock.advance(minutes=10)
        self.facts["first"] = self.run_engine()
        Pause.objects.all().delete()
        settings.LARAVEL_PREVIOUS_KEYS = [PREVIOUS_APP_KEY.encode()]
        self.host.sql("UPDATE callback_event SET status = 2")
        self.clock.advance(minutes=30)
        self.facts["then"] = self.run_engine()
        self.facts["flags"] = {table: self.host.flags(table) for table in ("tag_history", "friend_info_history")}
        self.facts["errors"] = self.host.errors()
        settings.RELAY_LME_CATCH_UP, self.facts["caught_up"] = timedelta(hours=24), []
        for _ in range(4):
            self.clock.advance(minutes=16)
            self.engine.run_jobs()
            self.facts["caught_up"] += self.run_engine()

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
                cursor.execute(f"SHOW COLUMNS FROM {table} WHERE extra NOT LIKE '% GENERATED'")
                columns = ", ".join(f"`{column[0]}`" for column in cursor.fetchall())
                cursor.execute(f"SELECT {columns} FROM {table}")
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
        recording.write_baseline()
        recording.write_catching_up()
        recording.write_replays()
        recording.write_ordered_work()
        recording.write_platform()
        recording.write_history()
        recording.write_attempted_work()
        recording.write_waiting_work()
        recording.write_half_done_jobs()
        recording.write_claims()
        recording.write_alerts()
        recording.write_people()
        recording.note_what_the_api_says()
        Path(f"{output}.sql").write_text("\n".join(dump(site.server)) + "\n")
        recording.note_what_the_release_does_next()
        Path(f"{output}.json").write_text(json.dumps(recording.facts, indent=1, ensure_ascii=False) + "\n")
    finally:
        site.close()


if __name__ == "__main__":
    main(*sys.argv[1:])
