"""A small installation with something in every state, so that each page has rows and each action has work."""

from datetime import timedelta

from axes.models import AccessAttempt, AccessLog
from django.contrib.auth.models import Group, User

from relay.delivery.queue import controls
from relay.delivery.replays import replay_jobs
from relay.lme.resync import resyncs
from tests.operations.history import add_worker, exhaust


def fill(app, host, engine, clock):
    receiver = app.receiver
    receiver.answers |= {"/down": 503, "/gone": 410}
    host.add_bot(1, line=receiver.url("/ok?token=hush"))
    host.add_bot(12, line=receiver.url("/down"), lme=receiver.url("/down"))
    host.add_callbacks(1)
    host.add_callbacks(12)
    host.add_tags(12, [5, 6, 7])
    host.add_tags(1)
    customer = app.customer(name="Yamada Shoten")
    customer.register("/ok")
    recoverable = customer.register("/gone")
    customer.register("/gone", description="The warehouse")
    app.publish(customer)
    app.insert(customer, type="order.piad")
    exhaust(engine, clock)

    recoverable.patch(enabled=True)
    customer.register("/added-later")
    host.change(1, notify_is_enabled=1, notify_endpoint_url=receiver.url("/ok"))
    host.add_callbacks(12)
    engine.run()
    controls.pause("line:1", by="ann")
    host.add_callbacks(1)
    engine.take_in()
    replay_jobs.create(replay_jobs.Failures(clock() - timedelta(hours=1), clock(), ("lme:12",)), "ann")
    list(resyncs.count(resyncs.start(12, 1, "ann").pk))
    add_worker()

    User.objects.create(username="bob", is_staff=True).groups.add(Group.objects.get(name="Viewer"))
    login = {"username": "bob", "ip_address": "203.0.113.5"}
    AccessAttempt.objects.create(**login, failures_since_start=5)
    AccessLog.objects.create(**login)
