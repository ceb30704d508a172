"""How the room is shared. The clock is simulated, so a wait of one `TICK` is no wait at all."""

import random

import pytest

from relay.delivery.scheduling.room import Tier
from tests.delivery.scheduling.simulation import MEGABYTE, TICK, TIMEOUT, Simulation

AT_ONCE = pytest.approx(TICK)


def add_crowd(simulation, count, seconds, owner=None):
    for number in range(count):
        simulation.add(f"crowd {number}", seconds, owner=owner, backlog=50)


def waits_of_a_healthy_customer(simulation, seconds=40):
    chance, end = random.Random(1), simulation.now + seconds
    while simulation.now < end:
        simulation.publish("healthy")
        simulation.run(chance.uniform(0.1, 0.5))
    assert simulation.left("healthy") == 0
    return simulation.waits["healthy"]


@pytest.mark.parametrize("room", [8, 256, 2048])
@pytest.mark.parametrize(
    ("count", "seconds", "owner"),
    [(5000, TIMEOUT, None), (2500, 8, None), (3000, TIMEOUT, "one account"), (300, 2.5, None)],
    ids=["hanging", "slow", "one account's dead endpoints", "pausing"],
)
def test_a_healthy_customer_never_waits_for_a_crowd(room, count, seconds, owner):
    simulation = Simulation(room)
    add_crowd(simulation, count, seconds, owner)
    simulation.run(1.5)
    simulation.add("healthy", 0.01)
    assert max(waits_of_a_healthy_customer(simulation)) == AT_ONCE
    assert simulation.most_in_flight["all"] <= room


def test_a_customer_who_was_caught_in_a_crowd_leaves_it_with_the_next_event():
    simulation = Simulation(256)
    for number in range(5000):
        simulation.add(f"crowd {number}", TIMEOUT, backlog=1)
    simulation.add("healthy", 0.01, backlog=1)
    simulation.run(2)
    simulation.publish("healthy")
    simulation.run(0.1)
    assert simulation.left("healthy") == 0


@pytest.mark.parametrize("earlier_deliveries", [0, 1])
def test_a_single_event_does_not_wait_while_a_crowd_of_backlogs_arrives(earlier_deliveries):
    simulation = Simulation(256)
    simulation.add("healthy", 0.01, backlog=earlier_deliveries)
    simulation.run(1)
    add_crowd(simulation, 5000, TIMEOUT)
    assert max(waits_of_a_healthy_customer(simulation, seconds=5)) == AT_ONCE


def test_a_single_delivery_does_not_wait_for_quick_backlogs():
    simulation = Simulation(256)
    for number in range(100):
        simulation.add(f"busy {number}", 0.5, backlog=10_000)
    simulation.run(2)
    simulation.add("healthy", 0.01)
    assert max(waits_of_a_healthy_customer(simulation, seconds=5)) == AT_ONCE


def test_owners_hold_the_room_equally_long_however_many_destinations_they_have():
    simulation = Simulation(64)
    add_crowd(simulation, 400, 4, owner="many")
    for number in range(4):
        simulation.add(f"few {number}", 4, owner="few", backlog=1000)
    simulation.run(120)  # until every destination has been tried
    simulation.held.clear()
    simulation.run(120)
    assert simulation.held["many"] == pytest.approx(simulation.held["few"], rel=0.1)


def test_slow_and_dead_owners_hold_the_room_about_equally_long():
    simulation = Simulation(64)
    for number in range(100):
        simulation.add(f"slow {number}", 3, backlog=1000)
        simulation.add(f"dead {number}", TIMEOUT, backlog=1000)
    simulation.run(600)
    slow, dead = (sum(simulation.held[f"{kind} {number}"] for number in range(100)) for kind in ("slow", "dead"))
    assert slow == pytest.approx(dead, rel=0.3)


@pytest.mark.parametrize(("room", "least"), [(1, 1), (2, 2), (4, 3), (8, 7), (32, 28), (2048, 32)])
def test_a_lone_healthy_destination_uses_most_of_a_small_room(room, least):
    simulation = Simulation(room)
    simulation.add("alone", 0.2, backlog=1000)
    simulation.run(10)
    assert least <= simulation.most_in_flight["alone"] <= room


@pytest.mark.parametrize("room", [1, 2, 3, 4])
@pytest.mark.parametrize("kind", [{"seconds": 0.1}, {"seconds": TIMEOUT}, {"seconds": 0.1, "background": True}])
def test_every_kind_of_work_ends_in_the_smallest_room(room, kind):
    simulation = Simulation(room)
    simulation.add("alone", backlog=6, **kind)
    simulation.run(100)
    assert simulation.left("alone") == 0


def test_a_dead_destination_narrows_to_one_request():
    simulation = Simulation(256)
    simulation.add("dead", TIMEOUT, backlog=1000)
    simulation.run(10 * TIMEOUT)
    assert len(simulation.waits["dead"]) <= 4 + 10


@pytest.mark.parametrize(("seconds", "longest_wait"), [(0.5, 1), (TIMEOUT, TIMEOUT)])
def test_a_slow_customer_does_not_wait_until_a_crowd_has_been_tried(seconds, longest_wait):
    simulation = Simulation(256)
    simulation.add("slow", 3.5, backlog=1)
    simulation.run(4)
    for number in range(3000):
        simulation.add(f"crowd {number}", seconds, owner="one account", backlog=1)
    simulation.run(1.5)
    simulation.publish("slow")
    simulation.run(longest_wait)
    assert simulation.left("slow") == 0


def test_background_work_leaves_room_for_a_live_burst_and_still_moves():
    simulation = Simulation(64)
    for number in range(50):
        simulation.add(f"catching up {number}", 0.5, backlog=1000, background=True)
    simulation.run(3)
    simulation.add("live", 0.1, backlog=1000)
    simulation.run(6)
    assert simulation.left("live") == 0
    assert all(simulation.left(f"catching up {number}") < 1000 for number in range(50))


def test_large_bodies_stay_within_the_budget_and_leave_some_of_it_to_a_newcomer():
    simulation = Simulation(2048)
    for number in range(200):
        simulation.add(f"large {number}", 5, backlog=20, size=MEGABYTE)
    simulation.run(3)
    simulation.add("healthy", 0.01, size=MEGABYTE)
    assert max(waits_of_a_healthy_customer(simulation, seconds=10)) == AT_ONCE
    assert simulation.most_bytes <= 33 * MEGABYTE


@pytest.mark.parametrize("seed", range(10))
def test_a_random_workload_is_all_sent_within_the_limits(seed):
    chance = random.Random(seed)
    room = chance.choice([4, 16, 100, 512])
    simulation, names = Simulation(room, 8 * MEGABYTE), [f"destination {number}" for number in range(40)]
    for name in names:
        simulation.add(
            name,
            chance.choice([0.01, 0.01, 0.3, 0.3, 2, TIMEOUT]),
            owner=f"owner {chance.randrange(12)}",
            size=chance.choice([500, 500, MEGABYTE]),
            background=chance.random() < 0.2,
        )
    for _ in range(40):
        simulation.publish(chance.choice(names), chance.choice([1, 1, 5]))
        simulation.run(chance.random())
    while any(map(simulation.left, names)):
        assert simulation.now < 600
        simulation.run(1)
    simulation.run(TIMEOUT + 1)
    assert simulation.scheduler.in_flight == 0
    assert simulation.most_in_flight["all"] <= room
    assert simulation.most_bytes <= 10 * MEGABYTE


def test_one_late_answer_does_not_put_a_customer_behind_the_dead():
    simulation = Simulation(256)
    add_crowd(simulation, 5000, TIMEOUT)
    simulation.run(1.5)
    simulation.add("healthy", 1.5, backlog=1)
    simulation.run(2)
    simulation.set_speed("healthy", 0.01)
    assert max(waits_of_a_healthy_customer(simulation)) == AT_ONCE


def test_one_accounts_many_endpoints_do_not_make_another_account_part_of_a_crowd():
    simulation = Simulation(256)
    for number in range(3000):
        simulation.add(f"dead {number}", TIMEOUT, owner="large", backlog=1)
    simulation.add("healthy", 0.01, backlog=1)
    grants = simulation.scheduler.grant(simulation.now, most=0, most_doubtful=0)
    assert (grants["healthy"], len(grants)) == ((1, Tier.NEWCOMER), 2)
