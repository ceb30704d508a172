"""No table grows for ever. A new table must either be listed here with its bound, or be filled here and end empty."""

import re
from datetime import timedelta

from django.contrib.sessions.models import Session
from django.db import connection
from django.test import Client
from django.utils import timezone
from django_q.models import Task

from relay import tasks
from relay.delivery import sql
from relay.delivery.replays import replay_jobs
from relay.endpoints.publishing import batch
from relay.lme.models import SkipReason
from relay.lme.resync import resyncs
from relay.operations import alerts
from tests.console.browsing import form_on, log_in
from tests.endpoints.app import App
from tests.endpoints.platform_api.calls import Platform
from tests.operations.history import add_worker, exhaust

BOUNDED_BY = {
    "the release": "auth_permission django_content_type django_migrations django_q_schedule sqlite_sequence"
    " relay_counter relay_incident relay_lease relay_pulse relay_scan relay_timeline",
    "what people have set up": "auth_group auth_group_permissions auth_user auth_user_groups auth_user_user_permissions"
    " relay_account relay_api_key relay_endpoint relay_event_type relay_pause",
    "the accounts, bots or workers": "relay_call_count relay_catch_up_progress relay_newest_taken relay_worker",
    "the number of bots, as is checked below": "relay_skip_reason",
    "the work that waits": "django_q_ormq relay_open_range",
    "a feature of django-axes that is off": "axes_accessattemptexpiration axes_accessfailurelog",
}


def use_l_message(host, receiver, engine, clock, settings):
    settings.RELAY_LME_CATCH_UP = timedelta(hours=1)
    host.add_bot(1, line=receiver.url("/down"), lme=receiver.url("/flaky"))
    host.add_bot(2)
    for is_on in (1, 0, 1):
        host.change(2, is_enabled=is_on, endpoint_url=receiver.url())
        host.add_callbacks(2)
        engine.run()
    host.add_callbacks(1)
    host.add_tags(1, [7, 8])
    exhaust(engine, clock)
    receiver.answers["/flaky"] = 200
    host.add_tags(1, [7], action=2)
    settings.RELAY_FRIEND_INFO_ACTIONS = {1: "set", 4: "point_plus"}
    host.add_friend_info(1, value="1")
    host.add_friend_info(1, action=4, value="1")
    engine.run()
    failures = replay_jobs.Failures(clock() - timedelta(hours=1), clock(), ("lme:1",))
    replay_jobs.create(failures, "ann", skip_superseded=True)
    engine.run()
    engine.run_jobs()
    resyncs.start(1, None, "ann", confirmed=True)


def use_the_apis(receiver, engine, monkeypatch):
    app, platform = App(receiver), Platform(receiver)
    platform.application()
    platform.endpoint("main", throttleRate=100)
    platform.endpoint("down")
    platform.endpoint("deleted")
    platform.expect(204, "DELETE", "/app/acme/endpoint/deleted")
    platform.message(eventId="order-7", orderingKey="order-7", tags=["vip"])
    platform.expect(200, "POST", "/auth/app-portal-access/acme", {}, **{"Idempotency-Key": "once"})
    platform.application("leaving")
    platform.expect(204, "DELETE", "/app/leaving")
    (customer := app.customer()).register()
    customer.register()
    monkeypatch.setattr(batch, "STEP_WEIGHT", 1)
    app.insert(customer)
    report = {"message_id": "1", "client_req_id": "1", "from": "a", "to": None, "status": "SUCCESS", "tracking_id": "1"}
    app.publish(app.customer("zgateway"), "message.delivered", report | {"delivered_at": "2026-08-19T02:35:02.104Z"})
    engine.run()
    return customer


def use_the_admin(customer):
    operator = log_in("Operator")
    page = operator.get(f"/admin/endpoints/endpoint/{customer.register().id}/change/")
    form_on(page).send(operator, description="The warehouse")
    Client().post("/admin/login/", {"username": "ann", "password": "a guess"})
    Session.objects.update(expire_date=timezone.now())  # Django does not follow the test's clock
    Task.objects.create(id="1", started=timezone.now(), stopped=timezone.now(), success=False)


def test_every_table_that_grows_is_emptied_in_time(host, receiver, engine, clock, settings, monkeypatch):
    def note_inserts(execute, statement, *arguments):
        filled.update(re.findall(r"^b?.?INSERT (?:\w+ )*INTO\W+(\w+)", str(statement[:80])))
        return execute(statement, *arguments)

    def let_pass(**span):
        clock.advance(**span)
        add_worker()
        for _ in range(3):
            engine.run_jobs()
            engine.run()
        alerts.check()

    filled, settings.RELAY_ALERT_EMAILS = set(), ["ops@example.com"]
    receiver.answers |= {"/down": 503, "/flaky": 503}
    with connection.execute_wrapper(note_inserts):
        use_l_message(host, receiver, engine, clock, settings)
        use_the_admin(use_the_apis(receiver, engine, monkeypatch))
        for hours in (1, 1, *[24] * 8):  # until the last retry has failed
            let_pass(hours=hours)
    let_pass(days=1000)
    tasks.remove_old()

    tables, bounded = set(connection.introspection.table_names()), set(" ".join(BOUNDED_BY.values()).split())
    assert not tables - bounded - filled, f"nothing here fills {tables - bounded - filled}"
    assert [table for table in sorted(tables - bounded) if sql.select(f"SELECT 1 FROM {table}")] == []
    assert SkipReason.objects.filter(bot=2).count() == 1
