"""Finds where in a source table a time lies. There is no index on time, but ids rise with it."""

from datetime import datetime
from statistics import median_low

from relay.lme.host import wall_clock
from relay.lme.host.tables import SourceTable

_PRECISION = 2000
_SAMPLE_SIZE = 9


def bisect(table: SourceTable, low: int, high: int, wall_time: str) -> tuple[int, int]:
    """Returns two ids that are close together, between which the table passes this time on its clock."""
    while high - low > _PRECISION:
        middle = (low + high) // 2
        found = time_near(table, middle)
        if found is None or wall_clock.write(found) < wall_time:
            low = middle
        else:
            high = middle
    return low, high


def time_near(table: SourceTable, row: int) -> datetime | None:
    """Returns the median time of a few rows from this id on, so that one wrong date does not mislead the search."""
    sample = table.select("CAST(created_at AS CHAR)", f"WHERE id >= {row:d} ORDER BY id LIMIT {_SAMPLE_SIZE}")
    times = [time for (text,) in sample if (time := wall_clock.read(text))]
    return median_low(times) if times else None
