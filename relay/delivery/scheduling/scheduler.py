"""Shares a worker's room for requests: among owners first, and then among each owner's destinations.

Room is shared by the time for which requests hold it. Whoever has the fewest in flight goes next, and after a request
its owner waits in proportion to the time that it took. So a slow receiver and a dead one are the same case.
"""

from collections import Counter, defaultdict, deque
from collections.abc import Hashable
from math import ceil

from relay.delivery.scheduling.arrivals import Arrivals
from relay.delivery.scheduling.priority_queue import PriorityQueue
from relay.delivery.scheduling.records import (
    FIRST_WINDOW,
    SLOW_SECONDS,
    Answer,
    Destination,
    Grant,
    Owner,
    Slot,
)
from relay.delivery.scheduling.room import Room, Tier

LARGE_BODY = 16 * 1024
"""Only bodies above this size count against the budget for bytes. The limit on requests bounds the smaller ones."""
_FORGET_SECONDS = 3600


class Scheduler:
    """One thread uses it: `set_due`, then `grant`, `start` for each request that was found, and later `finish`."""

    def __init__(self, most_requests: int, most_bytes: int) -> None:
        self._requests, self._bytes = Room(most_requests), Room(most_bytes)
        self._crowd_size = max(most_requests // 16, 4)
        self._doubtful_tiers = deque(tier for tier in Tier if tier > Tier.QUICK)
        self._destinations: dict[str, Destination] = {}
        self._owners: dict[Hashable, Owner] = defaultdict(Owner)
        self._waiting: dict[Tier, PriorityQueue[Owner]] = {tier: PriorityQueue() for tier in Tier}
        self._changed: dict[Destination, None] = {}
        """Destinations whose place in the queues is out of date, in the order in which they changed."""
        self._short_of_bytes: dict[Destination, None] = {}
        self._arrivals = Arrivals(self._crowd_size)
        self._not_yet_slow: list[Slot] = []
        self._forgot_at = 0.0

    @property
    def in_flight(self) -> int:
        return self._requests.used

    @property
    def quick_in_flight(self) -> int:
        """How many requests may be expected to end soon."""
        return sum(not slot.is_finished for slot in self._not_yet_slow)

    def knows(self, name: str) -> bool:
        return name in self._destinations

    def add(self, name: str, owner: Hashable, *, slow: bool = False) -> None:
        speed, window = (Tier.SLOW, 1) if slow else (Tier.UNTRIED, FIRST_WINDOW)
        self._destinations[name] = Destination(name, self._owners[owner], speed, window)

    def set_due(self, name: str, *, background: bool = False) -> None:
        """Notes that a destination has work that is due. `background` means that all of it has low priority."""
        destination = self._destinations[name]
        destination.is_due, destination.is_background = True, background
        self._changed[destination] = None

    def note_arrival(self, name: str, now: float, kind: Hashable) -> None:
        """Notes new work for a destination. It may use the room in reserve, unless many owners get work together."""
        destination = self._destinations[name]
        if destination.in_flight < FIRST_WINDOW and destination.speed is not Tier.SLOW:
            self._arrivals.add(destination, now, kind)

    def note_more_work(self, name: str, now: float, kind: Hashable) -> None:
        """Notes new work behind work that is due. It takes an untried destination out of the crowd that it came in."""
        if self._destinations[name].speed is Tier.UNTRIED:
            self.note_arrival(name, now, (kind, "again"))

    def set_idle(self, name: str) -> None:
        if destination := self._destinations.get(name):
            destination.is_due = False
            self._changed[destination] = None

    def grant(self, now: float, most: int, most_doubtful: int) -> dict[str, Grant]:
        """Chooses who may start requests now.

        `most` limits their number, and `most_doubtful` those among them that are not known to be quick. Express
        requests are outside both limits.
        """
        self._mark_overdue_as_slow(now)
        self._update_queues(now)
        grants: dict[str, Grant] = {}
        for tier in (Tier.EXPRESS, Tier.NEWCOMER):
            self._grant_to(tier, self._crowd_size, grants)
        # These go before quick destinations, which would leave them nothing. They take turns at going first.
        doubtful = min(most_doubtful, ceil(most / 4) if self._waiting[Tier.QUICK] else most)
        self._doubtful_tiers.rotate()
        for tier in self._doubtful_tiers:
            granted = self._grant_to(tier, doubtful, grants)
            most, doubtful = most - granted, doubtful - granted
        self._grant_to(Tier.QUICK, most, grants)
        for name, (requests, tier) in grants.items():  # `start` takes room for those that are really found
            self._requests.give_back(tier, requests)
            self._destinations[name].owner.in_flight -= requests
        self._forget_unused(now)
        return grants

    def start(self, name: str, tier: Tier, size: int) -> Slot | None:
        """Takes room for one granted request. Returns None if its body must wait for memory."""
        destination = self._destinations[name]
        size = size if size > LARGE_BODY else 0
        if size and self._bytes.free_for(tier) <= 0:
            self._short_of_bytes[destination] = None
            return None
        slot = Slot(destination, tier, size)
        self._take(slot)
        destination.in_flight += 1
        destination.owner.in_flight += 1
        if tier < Tier.SLOW_FIRST:
            self._not_yet_slow.append(slot)
        return slot

    def finish(self, slot: Slot, answer: Answer, now: float) -> None:
        """Gives back a request's room. `now` is when the request ended."""
        destination, owner = slot.destination, slot.destination.owner
        slot.is_finished = True
        self._give_back(slot)
        destination.in_flight -= 1
        owner.in_flight -= 1
        self._changed[destination] = None
        if slot.size:
            self._changed |= self._short_of_bytes
            self._short_of_bytes.clear()
        if answer is Answer.NOT_SENT or slot.sent_at is None:
            return
        held = now - slot.sent_at
        destination.learn(answer, held)
        destination.next_turn = now + held
        owner.next_turn = now + (held * self._crowding() if destination.speed is Tier.SLOW else held)

    def _crowding(self) -> float:
        """Returns how long slow owners must wait for each second of room, if all are to hold it equally long."""
        return len(self._waiting[Tier.SLOW_FIRST]) / (self._requests.used + 1)

    def _grant_to(self, tier: Tier, limit: int, grants: dict[str, Grant]) -> int:
        """Adds to `grants`, takes their room for the moment, and returns how many requests it granted."""
        if not (owners := self._waiting[tier]):
            return 0
        left = total = max(min(limit, self._requests.free_for(tier)), 0)
        for_each_owner = ceil(total / len(owners))
        given = Counter[Owner]()
        while left and owners:
            owner, _ = owners.first()
            queue = owner.waiting[_queue_of(tier)]
            portion = max((for_each_owner - given[owner]) // len(queue), 1)
            destination = queue.pop()
            destination.waits_in, destination.came_alone = None, False
            self._changed[destination] = None
            if tier in (Tier.NEWCOMER, Tier.SLOW_FIRST):
                portion = 1
            requests = min(portion, destination.window - destination.in_flight, left)
            grants[destination.name] = Grant(requests, tier)
            self._requests.take(tier, requests)
            owner.in_flight += requests
            given[owner] += requests
            left -= requests
            self._place_owner(owner)
        return total - left

    def _update_queues(self, now: float) -> None:
        for destination in self._arrivals.take_lone(now):
            destination.came_alone = True
            self._changed[destination] = None
        changed, self._changed = self._changed, {}
        for destination in changed:
            self._place_destination(destination)
        for owner in dict.fromkeys(destination.owner for destination in changed):
            self._place_owner(owner)

    def _place_destination(self, destination: Destination) -> None:
        waiting = destination.owner.waiting
        if destination.waits_in is not None:
            waiting[destination.waits_in].remove(destination)
            destination.waits_in = None
        has_room = destination.in_flight < destination.window and destination not in self._short_of_bytes
        if destination.is_due and has_room:
            destination.waits_in = destination.tier
            waiting[destination.waits_in].put(destination, (destination.in_flight, destination.next_turn))

    def _place_owner(self, owner: Owner) -> None:
        """Puts an owner in the queue of each tier in which it has a destination waiting, and in no other."""
        self._leave_reserve_if_busy(owner)
        for tier, queue in list(owner.waiting.items()):
            if tier == Tier.SLOW:
                self._waiting[Tier.SLOW_FIRST if owner.in_flight else Tier.SLOW].remove(owner)
            owners = self._waiting[Tier.SLOW_FIRST if tier == Tier.SLOW and not owner.in_flight else tier]
            if queue:
                owners.put(owner, (owner.in_flight, owner.next_turn))
            else:
                owners.remove(owner)
                del owner.waiting[tier]

    def _leave_reserve_if_busy(self, owner: Owner) -> None:
        """The room kept for new work is not for an owner who has requests in flight already."""
        for tier, most in ((Tier.EXPRESS, FIRST_WINDOW), (Tier.NEWCOMER, 1)):
            while owner.in_flight >= most and owner.waiting.get(tier):
                destination = owner.waiting[tier].pop()
                destination.came_alone = False
                self._place_destination(destination)

    def _mark_overdue_as_slow(self, now: float) -> None:
        """Counts a request as slow as soon as it is, long before it times out."""
        in_flight, self._not_yet_slow = [slot for slot in self._not_yet_slow if not slot.is_finished], []
        for slot in in_flight:
            if slot.sent_at is None or now - slot.sent_at < SLOW_SECONDS:
                self._not_yet_slow.append(slot)
                continue
            self._give_back(slot)
            slot.tier = Tier.SLOW
            self._take(slot)
            destination = slot.destination
            if destination.speed is not Tier.SLOW:
                destination.speed, destination.window = Tier.SLOW, min(destination.window, FIRST_WINDOW)
                self._changed[destination] = None

    def _take(self, slot: Slot) -> None:
        self._requests.take(slot.tier, 1)
        self._bytes.take(slot.tier, slot.size)

    def _give_back(self, slot: Slot) -> None:
        self._requests.give_back(slot.tier, 1)
        self._bytes.give_back(slot.tier, slot.size)

    def _forget_unused(self, now: float) -> None:
        if now - self._forgot_at < _FORGET_SECONDS:
            return
        cutoff, self._forgot_at = self._forgot_at, now
        self._destinations = {
            name: each
            for name, each in self._destinations.items()
            if each.is_due or each.in_flight or each.next_turn >= cutoff
        }
        in_use = {destination.owner for destination in self._destinations.values()}
        for key in [key for key, owner in self._owners.items() if owner not in in_use]:
            del self._owners[key]


def _queue_of(tier: Tier) -> Tier:
    """Returns the key of an owner's queue. Its slow destinations share one, whichever tier the owner waits in."""
    return Tier.SLOW if tier == Tier.SLOW_FIRST else tier
