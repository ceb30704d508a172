"""Counts what is in flight, and keeps part of the room free for those who are likely to give it back soon."""

from enum import IntEnum


class Tier(IntEnum):
    """The kinds of request, from the most to the least favoured."""

    EXPRESS = 0
    """To a quick destination that had nothing waiting until now."""
    NEWCOMER = 1
    """The same, to a destination that this worker has not tried yet."""
    QUICK = 2
    UNTRIED = 3
    BACKGROUND = 4
    SLOW_FIRST = 5
    """To a slow destination whose owner has nothing else in flight."""
    SLOW = 6

    @property
    def uses_reserve(self) -> bool:
        """Whether it may use the room that is kept free for new work."""
        return self < Tier.QUICK


SHARES = (1, 15 / 16, 7 / 8, 1 / 2, 15 / 32, 7 / 16, 3 / 8)
"""How much of the room each tier may use, together with all tiers after it."""


class Room:
    """A limited amount of something that requests hold: places in flight, or bytes of memory."""

    def __init__(self, size: int) -> None:
        self._ceilings = [_ceiling(tier, size) for tier in Tier]
        self._used = [0] * len(Tier)

    @property
    def used(self) -> int:
        return sum(self._used)

    def free_for(self, tier: Tier) -> int:
        """Returns how much more this tier may take. It is negative if slow requests hold more than their share."""
        return min(self._ceilings[each] - sum(self._used[each:]) for each in range(tier + 1))

    def take(self, tier: Tier, amount: int) -> None:
        self._used[tier] += amount

    def give_back(self, tier: Tier, amount: int) -> None:
        self._used[tier] -= amount


def _ceiling(tier: Tier, size: int) -> int:
    """Returns a tier's share. Even in a tiny room, every tier can send, and quick destinations two at a time."""
    least = 2 if tier <= Tier.QUICK else 1
    return min(max(int(SHARES[tier] * size), least), size)
