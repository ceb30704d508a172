"""Order by key, for endpoints and for channel 2."""

import random
from datetime import timedelta

import pytest
from django.core.management import call_command
from django.db import OperationalError, connection
from django.test.utils import CaptureQueriesContext
from django.utils import timezone

from relay.delivery import sql
from relay.delivery.history import erasure
from relay.delivery.integration.registry import active_channels
from relay.delivery.models import Attempt, Delivery, Queued, ReplayJob, State
from relay.delivery.queue import claims, controls, due, limited_claims, ordering, successors
from relay.delivery.records import bodies
from relay.delivery.replays import recovery, replay_jobs
from relay.delivery.replays.replay import replay
from relay.delivery.scheduling.limits import Candidate
from relay.delivery.worker import claim_round, drain
from relay.endpoints.services import recoveries
from relay.endpoints.services.callers import Caller
from relay.endpoints.subscriptions import switches
from tests.endpoints.app import App
from tests.lme.catch_up.steps import ADD, REMOVE, events, fail_for_good
from tests.support.host import DELIVERED, SKIPPED, TAGS, ago


class Shop:
    """A customer with one endpoint, whose receiver refuses the events whose numbers are in `failing`."""

    def __init__(self, receiver, **fields):
        self.app, self.receiver, self.failing = App(receiver), receiver, set()
        self.customer = self.app.customer()
        self.hook = self.customer.register(**fields)
        receiver.default = lambda request: request.reply(500 if request.json["data"]["n"] in self.failing else 200)

    def publish(self, n, key=None):
        self.app.publish(self.customer, data={"n": n}, **({"ordering_key": key} if key else {}))
        return Delivery.objects.latest("pk").pk

    def take_sent(self):
        requests, self.receiver.requests = self.receiver.requests, []
        return [request.json["data"]["n"] for request in requests]


@pytest.fixture
def shop(db, receiver):
    return Shop(receiver)


def test_a_failure_delays_only_its_key_and_letter_case_counts(shop, engine, clock):
    shop.failing = {1}
    first, second, third = shop.publish(1, "a"), shop.publish(2, "a"), shop.publish(3, "a")
    shop.publish(4, "A"), shop.publish(5)
    engine.send()
    assert sorted(shop.take_sent()) == [1, 4, 5]
    assert ordering.ahead_of([first, second, third]) == {second: first, third: second}
    assert due.all_lanes(clock()) == set()
    shop.failing = set()
    clock.advance(seconds=10)
    engine.send()
    assert shop.take_sent() == [1, 2, 3]
    assert Attempt.objects.count() == 6


@pytest.mark.parametrize("end", [controls.cancel, erasure._erase])
def test_the_next_goes_however_the_one_ahead_ends(shop, engine, end):
    shop.failing = {1}
    first, _ = shop.publish(1, "a"), shop.publish(2, "a")
    engine.send()
    end([first])
    engine.send()
    assert shop.take_sent() == [1, 2]


def test_switching_ordered_on_binds_what_is_in_flight_or_waiting_and_off_frees_it(shop, engine, clock):
    first, second, third = shop.publish(1), shop.publish(2, "a"), shop.publish(3)
    claims.claim([second], timedelta(seconds=30))
    shop.hook.patch(ordered=True)
    engine.send()
    assert shop.take_sent() == []
    shop.failing = {1}
    clock.advance(seconds=31)
    engine.send()
    assert shop.take_sent() == [1]
    assert ordering.ahead_of([second, third]) == {second: first, third: second}
    shop.hook.patch(ordered=False)
    engine.send()
    assert sorted(shop.take_sent()) == [2, 3]


def test_a_replay_goes_before_newer_events_of_its_key_and_is_counted_as_overtaken(shop, engine, clock):
    ids = [shop.publish(n, "a") for n in (1, 2, 3)]
    controls.cancel(ids[:2])
    engine.send()
    assert ordering.count_overtaken(Delivery.objects.all()) == 2
    shop.publish(4, "a")
    replay(ids[1:2], active_channels()), replay(ids[:1], active_channels())
    engine.send()
    assert shop.take_sent() == [3, 1, 2, 4]


def test_a_deep_backlog_behind_a_dead_key_is_parked_in_batches_and_then_read_by_nothing(shop, engine):
    shop.failing = {0}
    shop.publish(0, "dead")
    shop.app.insert(shop.customer, 600, ordering_key="dead")
    engine.take_in()
    shop.publish(1, "alive")
    with CaptureQueriesContext(connection) as statements:
        engine.send()
    assert sorted(shop.take_sent()) == [0, 1]
    assert Queued.objects.filter(due_at=None).count() == 600
    assert len(statements) < 200


def test_sending_goes_on_when_claiming_takes_longer_than_a_route_lasts(db, receiver, engine, monkeypatch):
    shop, load, real_time, late_by = Shop(receiver, ordered=True), claims.load, claim_round.monotonic, [0]

    def slow_load(*args, **kwargs):
        late_by[0] += 2
        return load(*args, **kwargs)

    monkeypatch.setattr(claims, "load", slow_load)
    for module in ("claim_round", "senders"):
        monkeypatch.setattr(f"relay.delivery.worker.{module}.monotonic", lambda: real_time() + late_by[0])
    shop.publish(1), shop.publish(2)
    engine.send()
    assert shop.take_sent() == [1, 2]


def test_a_key_passes_on_with_few_statements_and_stops_at_a_failure_a_pause_and_a_cancel(shop, engine, clock):
    ids = [shop.publish(n, "a") for n in range(40)]
    answer, shop.failing = shop.receiver.default, {30}
    interruptions = {10: lambda: controls.cancel([ids[11]]), 35: controls.pause}

    def interrupt_and_answer(request):
        interruptions.get(request.json["data"]["n"], int)()
        connection.close()
        answer(request)

    shop.receiver.default = interrupt_and_answer
    with CaptureQueriesContext(connection) as statements:
        engine.send()
    assert shop.take_sent() == [*range(11), *range(12, 31)]
    assert len(statements) < 8 * 30
    shop.failing = set()
    clock.advance(seconds=10)
    engine.send()
    assert shop.take_sent() == list(range(30, 36))


def test_what_arrived_before_its_worker_died_is_not_sent_again_after_its_successor(shop, engine, clock):
    first, second = shop.publish(1, "a"), shop.publish(2, "a")
    (claim,) = claims.claim([first], timedelta(seconds=30))
    (successor,) = successors.read_ahead([claim], (), clock())[first]
    assert successors.hand_over([successors.Handover(claim, 204, successor)], 7, timedelta(seconds=30))
    clock.advance(seconds=31)
    engine.send()
    assert shop.take_sent() == [2]
    assert list(Attempt.objects.order_by("pk").values_list("delivery", "http_status")) == [(first, 204), (second, 200)]


def test_one_that_is_woken_while_it_is_being_claimed_is_still_checked(shop, engine, monkeypatch):
    shop.failing = {1}
    _, second, third = (shop.publish(n, "a") for n in (1, 2, 3))
    engine.send()
    mark, route = claims.mark, active_channels()["endpoint"].resolve([shop.hook.id])[shop.hook.id]
    monkeypatch.setattr(claims, "mark", lambda *args: controls.cancel([second]) and mark(*args))
    name = f"endpoint:{shop.hook.id}"
    found_before_it_was_parked = {name: [Candidate(third, 0, 0, has_key=True)]}
    marked = limited_claims.mark(found_before_it_was_parked, {name: route}, timedelta(seconds=30), lambda names: {})
    assert marked.token is None


def test_a_deadlock_while_a_key_passes_on_only_takes_the_longer_way(shop, engine, monkeypatch):
    execute, deadlocks = sql.execute, []

    def deadlock_in_handover(statement, *args, **kwargs):
        if "SET arrived_with" in statement:
            deadlocks.append(statement)
            raise OperationalError(sql.DEADLOCK, "Deadlock found")
        return execute(statement, *args, **kwargs)

    monkeypatch.setattr(sql, "execute", deadlock_in_handover)
    shop.publish(1, "a"), shop.publish(2, "a")
    engine.send()
    assert (shop.take_sent(), len(deadlocks)) == ([1, 2], 1)


@pytest.mark.parametrize("change", ["url", "ordered"])
def test_what_a_change_leaves_to_workers_does_not_refuse_a_recovery(db, receiver, engine, monkeypatch, change):
    shop, since = Shop(receiver, ordered=True), timezone.now().isoformat()
    shop.failing = {1}
    for n in (1, 2, 3):
        shop.publish(n, None)
    engine.send()
    monkeypatch.setattr(recovery, "_BATCH", 2)
    shop.hook.patch(**{change: {"url": receiver.url("/new"), "ordered": False}[change]})
    assert ReplayJob.objects.count() == 1
    shop.customer.expect(202, "POST", f"{shop.hook.path}/recover", {"since": since})


def test_ending_the_order_of_a_long_queue_is_left_to_workers(operator, receiver, engine, monkeypatch):
    shop = Shop(receiver, ordered=True)
    shop.failing = {1}
    for n, key in enumerate(["a", "a", "a", None], 1):
        shop.publish(n, key)
    engine.send()
    monkeypatch.setattr(recovery, "_BATCH", 2)
    for ordered in (False, True, False):
        shop.hook.patch(ordered=ordered)
    assert (Queued.objects.filter(due_at=None).count(), ReplayJob.objects.count()) == (3, 1)
    assert "No replays yet" in operator.get("/admin/relay/replayjob/").text
    while replay_jobs.advance_all():
        engine.send()  # it parks some again, for their own key
    assert shop.take_sent() == [1, 4]


def test_one_that_was_held_and_now_waits_for_its_key_is_no_longer_held(host, receiver, engine, clock):
    host.add_bot(1, lme=receiver.url())
    secret, receiver.default = host.setting(1, "signing_secret"), 500
    host.change(1, signing_secret="unreadable")
    for action in (ADD, REMOVE):
        host.add_tags(1, action=action)
        engine.run()
    host.change(1, signing_secret=secret)
    clock.advance(seconds=61)
    engine.run()
    left = drain.describe([active_channels()["lme"]])
    assert left == ["deliveries due for a later retry: 1", "deliveries waiting for an earlier one: 1"]


@pytest.mark.parametrize("most_sorted", [1, 100])
def test_a_recovery_keeps_the_order_whichever_failed_first(db, receiver, engine, clock, monkeypatch, most_sorted):
    monkeypatch.setattr(recovery, "_BATCH", 2)
    monkeypatch.setattr(recovery, "_MOST_SORTED", most_sorted)
    shop, since = Shop(receiver, ordered=True), clock()
    for pk in reversed([shop.publish(n) for n in range(5)]):
        clock.advance(seconds=1)
        controls.drop([pk], switches.switched_off("By its owner"))
    shop.publish(5)
    engine.send()
    caller = Caller.of_key(shop.customer.key_row, "")
    assert "Overtaken: 5." in " ".join(recoveries.preview(caller, shop.hook.id, since).remarks)
    recoveries.start(caller, shop.hook.id, since)
    while replay_jobs.advance_all():
        engine.send()
    assert shop.take_sent() == [5, 0, 1, 2, 3, 4]


def friends_and_actions(request):
    return [(event["lmessage_friend_id"], event["action"]) for event in request.json["events"]]


def test_rows_are_packed_only_with_rows_that_wait_for_the_same_request(host, receiver, engine, clock):
    host.add_bot(1, lme=receiver.url())
    receiver.default = 500
    for friend in (1, 2):
        host.add_tags(1, line_user_id=friend)
        engine.run()
        clock.advance(seconds=20)
    receiver.default, receiver.requests = 200, []
    for _ in range(2):  # the second round is added to the waiting requests
        for friend in (1, 2, 3):
            host.add_tags(1, line_user_id=friend, action=REMOVE)
        engine.run()
    assert list(map(friends_and_actions, receiver.requests)) == [[(3, "remove")]] * 2
    clock.advance(seconds=25)
    engine.run()
    assert list(map(friends_and_actions, receiver.requests[2:])) == [[(1, "add")], [(1, "remove")] * 2]


@pytest.mark.parametrize("subjects", [1, 300, 4000])
def test_a_burst_keeps_each_subjects_order_in_few_requests(host, receiver, engine, subjects):
    draw = random.Random(subjects)
    host.add_bot(1, lme=receiver.url())
    rows = [(draw.randrange(subjects), str(n)) for n in range(3500)]
    common = {"bot_id": 1, "line_user_id": 1, "action": 1, "created_at": ago()}
    host.insert(
        "friend_info_history",
        [{**common, "friend_information_setting_id": field, "new_value": value} for field, value in rows],
    )
    engine.run()
    sent = [(each["field_id"], each["value"]) for request in receiver.requests for each in request.json["events"]]
    assert sorted(sent, key=lambda row: row[0]) == sorted(rows, key=lambda row: row[0])
    assert len(receiver.requests) <= 4


def test_a_row_that_commits_after_a_newer_one_does_not_undo_it(host, receiver, engine):
    host.add_bot(1, lme=receiver.url())
    host.add_tags(1, [7], id=10, action=REMOVE)
    engine.run()
    host.add_tags(1, [7], id=5, action=ADD)
    host.add_tags(1, [8], id=6, action=ADD)
    engine.run()
    assert events(receiver.requests) == [("remove", 7), ("add", 8)]
    assert host.flags(TAGS) == [SKIPPED, DELIVERED, DELIVERED]


def test_each_attempt_keeps_the_bytes_that_it_sent(host, receiver, engine, clock):
    host.add_bot(1, lme=receiver.url())
    host.add_tags(1, [7, 8])
    failed = fail_for_good(engine, clock, receiver)
    receiver.default = 200
    host.add_tags(1, [7], action=REMOVE)
    engine.run()
    call_command("relay_replay", "--since", "1h", "--yes")
    engine.run()
    sent = bodies.sent_by(list(Attempt.objects.filter(delivery__replays=1).order_by("started_at")))
    assert list(sent.values()) == [*(request.body for request in failed), receiver.requests[-1].body]
    assert events(receiver.requests) == [("remove", 7), ("add", 8)]


def test_a_skipped_request_that_is_sent_after_all_can_fail_with_an_error_row(host, receiver, engine, clock):
    host.add_bot(1, lme=receiver.url())
    host.add_tags(1)
    engine.take_in()
    host.change(1, notify_is_enabled=0)
    engine.run()
    host.change(1, notify_is_enabled=1)
    replay([Delivery.objects.get().pk], active_channels(), never_sent=True)
    fail_for_good(engine, clock, receiver)
    assert (Delivery.objects.get().state, host.flags(TAGS), len(host.errors())) == (State.FAILED, [3], 1)
